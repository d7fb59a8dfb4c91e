"""What a user might write in wfil's place: timm's own DINOv2-S on a folder of photos, with no head and no output.

python -m benchmarks.bare PHOTOS bfloat16|float32
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

folder, dtype = Path(sys.argv[1]), getattr(torch, sys.argv[2])
encoder = timm.create_model("vit_small_patch14_reg4_dinov2.lvd142m", pretrained=True, dynamic_img_size=True)
encoder.eval().to(dtype)
mean, std = (255 * torch.tensor(encoder.pretrained_cfg[name]) for name in ("mean", "std"))
with torch.inference_mode():
    for file in sorted(folder.iterdir()):
        photo = Image.open(file).convert("RGB")
        photo = photo.resize(
            [14 * round(32 * side / max(photo.size)) for side in photo.size], Image.Resampling.BILINEAR
        )
        pixels = (torch.from_numpy(np.array(photo)) - mean) / std
        encoder.forward_features(pixels.permute(2, 0, 1)[None].to(dtype))
