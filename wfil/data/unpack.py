"""From the official archives to the layouts that the readers know."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from PIL import Image
from scipy.io import loadmat

from wfil.errors import WfilError
from wfil.files import read_lines
from wfil.progress import track


def unpack(archives: Iterable[Path], folder: Path) -> None:
    """Nothing lands outside `folder`: tar's data filter refuses such members, and zipfile strips their paths."""
    for archive in archives:
        try:
            if not tarfile.is_tarfile(archive):
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(folder, track(zipped.namelist(), "Unpacking"))
            else:
                with tarfile.open(archive) as tarred:
                    tarred.extractall(folder, filter="data")
        except (tarfile.TarError, zipfile.BadZipFile) as error:
            raise WfilError(f"{archive} cannot be unpacked safely: {error}. Use the official archive.") from None


def derive_trainaug(folder: Path, expected: int) -> None:
    """trainaug is VOC's training set and all of SBD, less VOC's validation set, which SBD overlaps."""
    voc, sbd = folder / "VOCdevkit/VOC2012", folder / "benchmark_RELEASE/dataset"
    lists = voc / "ImageSets/Segmentation"
    train, val = set(read_lines(lists / "train.txt")), set(read_lines(lists / "val.txt"))
    names = sorted(train.union(read_lines(sbd / "train.txt"), read_lines(sbd / "val.txt")) - val)
    if len(names) != expected:
        raise WfilError(f"The archives give {len(names)} training images, not {expected}. Use the official archives.")
    (voc / "SegmentationClassAug").mkdir(exist_ok=True)
    for name in track([name for name in names if name not in train], "Converting SBD's masks"):
        labels = loadmat(sbd / f"cls/{name}.mat")["GTcls"][0]["Segmentation"][0]
        Image.fromarray(labels.astype("uint8")).save(voc / f"SegmentationClassAug/{name}.png")
    (lists / "trainaug.txt").write_text("\n".join(names) + "\n")
    shutil.rmtree(sbd.parent)
