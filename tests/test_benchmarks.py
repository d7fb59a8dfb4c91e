"""The benchmark's ratios mean something only if both sides do the same work. No time is asserted here."""

import numpy as np
import pytest

from benchmarks.speed import workload as workload_module
from benchmarks.speed.__main__ import ROWS
from benchmarks.speed.stages import Plain, Wfil, prepared
from benchmarks.speed.workload import SHORT, Workload

SMALL = {"ResNet-50": "test_resnet", "DINOv2-S": "test_vit2"}


@pytest.mark.parametrize("encoder", SMALL)
def test_every_stage_runs_and_both_ways_agree(encoder, tmp_path, monkeypatch):
    small = {"encoder": SMALL[encoder], "width": 24, "image_size": 64, "crop_size": 64, "scale_range": [0.15, 0.2]}
    monkeypatch.setattr(workload_module, "SHORT", SHORT | small)
    workload = Workload(encoder, 21, "small", False, tmp_path)
    workload.write()
    own = {key: prepared(Wfil, key, workload, "fp32")() for _, key, _ in ROWS["engine"]}
    plain = {key: prepared(Plain, key, workload, "fp32")() for _, key, same in ROWS["engine"] if same == [key]}
    assert (own["inference"] == plain["inference"][0]).float().mean() > 0.9
    assert len(own["merge"][0]) == len(plain["merge"])
    confusion = own["evaluation"].confusion.ravel()
    assert confusion.sum() == plain["evaluation"].sum() == 4 * 500 * 375
    assert np.abs(confusion - plain["evaluation"]).sum() < 0.1 * confusion.sum()
