"""The benchmark's ratios mean something only if both sides do the same work. No time is asserted here."""

import numpy as np
import pytest

from benchmarks.speed import workload as workload_module
from benchmarks.speed.__main__ import ROWS
from benchmarks.speed.stages import Plain, Wfil, prepared
from benchmarks.speed.workload import SHORT, Workload
from wfil.learners.pop.lesson.merge import merge
from wfil.model.compute import Compute
from wfil.model.segmenter import Lesson
from wfil.model.update import Update

SMALL = {"ResNet-50": "test_resnet", "DINOv2-S": "test_vit2"}


def largest_difference_after_merging(workload):
    """Both ways merge the same large update. Scaling B does not depend on the signs of the singular vectors."""
    own, plain = (way(workload, Compute.choose("fp32")) for way in (Wfil, Plain))
    (_, adapters), reference = own.factorise(), plain.factorise()
    for module in (*adapters.values(), *reference.modules()):
        if hasattr(module, "b0"):
            module.b.data *= 0.9
    factors, layers = merge(adapters, own.model.encoder, "scaled", own.settings.rank_threshold)
    assert any(layer["scale"] < 1 for layer in layers)
    merged = Update([], Lesson("", {}), own.model.head, factors).applied_to(own.model).encoder
    pairs = zip(factors, reference.merged(own.settings.rank_threshold), strict=True)
    return max((merged.get_parameter(f"{name}.weight") - weight.cpu()).norm() / weight.norm() for name, weight in pairs)


@pytest.mark.parametrize("encoder", SMALL)
def test_every_stage_runs_and_both_ways_agree(encoder, tmp_path, monkeypatch):
    small = {"encoder": SMALL[encoder], "width": 24, "image_size": 64, "crop_size": 64, "scale_range": [0.15, 0.2]}
    monkeypatch.setattr(workload_module, "SHORT", SHORT | small)
    workload = Workload(encoder, 21, "small", False, tmp_path)
    workload.write()
    own = {key: prepared(Wfil, key, workload, "fp32")() for _, key, _ in ROWS["engine"]}
    plain = {key: prepared(Plain, key, workload, "fp32")() for _, key, same in ROWS["engine"] if same == [key]}
    assert (own["inference"] == plain["inference"][0]).float().mean() > 0.9
    assert largest_difference_after_merging(workload) < 1e-3
    confusion = own["evaluation"].confusion.ravel()
    assert confusion.sum() == plain["evaluation"].sum() == 4 * 500 * 375
    assert np.abs(confusion - plain["evaluation"]).sum() < 0.1 * confusion.sum()
