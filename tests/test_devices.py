"""Choosing a device, and keeping every tensor on it, without a GPU at hand."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from tests.pretend import pretend_gpu
from tests.small import CROPS, EXACT, RESNET, VIT, base_model, lesson
from wfil.cli import main
from wfil.errors import WfilError
from wfil.evaluation import device_check
from wfil.learners.registry import find_learner, learners
from wfil.model import devices
from wfil.model.compute import Compute
from wfil.model.predict import Predictor
from wfil.startup import peak_gib
from wfil.training.gpus import free_gpus
from wfil.training.loop import fit
from wfil.training.run import Run
from wfil.workflow import hardware

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]


@pytest.fixture
def nvidia(monkeypatch):
    def plug_in(capability=(8, 9), builds=CUDA_13, count=1, starts=True, version="13.0"):
        answers = {"device_count": count, "is_available": starts, "current_device": 0, "get_device_name": "GPU"}
        for name, answer in (answers | {"get_device_capability": capability, "get_arch_list": builds}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        monkeypatch.setattr(torch.version, "cuda", version)

    return plug_in


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ({}, "cuda:0 in bf16"),
        ({"capability": (7, 5)}, "cuda:0 in fp16"),
        ({"capability": (6, 1), "builds": CUDA_12}, "cuda:0 in fp32"),
        ({"capability": (12, 0), "builds": ["sm_90a", "compute_90"]}, "cuda:0 in bf16"),
    ],
)
def test_each_gpu_gets_the_precision_that_it_has(nvidia, gpu, expected):
    nvidia(**gpu)
    assert str(Compute.choose()) == expected


@pytest.mark.parametrize(
    ("gpu", "message"),
    [
        ({"starts": False}, "needs a driver for CUDA 13.0.*cu126"),
        ({"capability": (7, 0)}, "no kernels.*cu126"),
        ({"capability": (12, 0), "builds": CUDA_12}, "no kernels.*cu132"),
        ({"count": 0, "starts": False, "version": None}, "built without CUDA.*cu126"),
    ],
)
def test_a_gpu_that_torch_cannot_use_stops_the_work_and_names_the_wheel(nvidia, gpu, message, monkeypatch, tmp_path):
    nvidia(**gpu)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", tmp_path)
    with pytest.raises(WfilError, match=f"(?s){message}.*--device cpu"):
        Compute.choose()
    assert Compute.choose(device="cpu").device == devices.CPU


@pytest.mark.parametrize("option", ["--device=tpu", "--device=cuda:99", "--precision=fp8"])
def test_unknown_hardware_is_refused_before_the_data_is_read(option, tmp_path):
    result = CliRunner().invoke(main, ["learn", str(tmp_path), "-o", str(tmp_path / "model"), option])
    assert result.exit_code == 1 and any(word in result.output for word in ("device", "precision"))


def test_the_page_refuses_an_unknown_device_before_it_opens(tmp_path):
    assert "The device is 'tpu'" in CliRunner().invoke(main, ["label", str(tmp_path), "--device=tpu"]).output


def test_fp32_is_not_tf32(nvidia, monkeypatch):
    nvidia()
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    Compute.choose("fp32")
    assert not torch.backends.cudnn.allow_tf32


def test_a_mac_uses_its_gpu_and_counts_memory_in_bytes(monkeypatch):
    on_linux = peak_gib()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert str(Compute.choose()) == "mps in fp32" and peak_gib() == pytest.approx(on_linux / 1024, rel=0.1)


@pytest.mark.parametrize("command", ["run", "prune", "label ."])
def test_windows_is_told_what_cannot_run_there(command, monkeypatch):
    monkeypatch.setattr("wfil.locks.sys", type("sys", (), {"platform": "win32"}))
    assert "WSL" in CliRunner().invoke(main, command.split()).output


@pytest.mark.parametrize(("seats", "wanted", "most"), [([1, 1], 1, 2), ([3], 1, 3), ([1, 1, 1], 2, 2)])
def test_jobs_fill_the_seats_on_the_gpus_and_no_more(seats, wanted, most, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6")
    busy, seen = [], []

    def job(_):
        with free_gpus(seats, wanted) as numbers:
            busy.extend(numbers)
            time.sleep(0.2)
            seen.append(list(busy))
            for number in numbers:
                busy.remove(number)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(job, range(5)))
    assert max(map(len, seen)) == most
    assert all(numbers.count(gpu) <= seats[gpu] for numbers in seen for gpu in numbers)


def test_small_jobs_share_a_gpu_and_a_team_takes_whole_ones(nvidia, monkeypatch, tmp_path):
    nvidia(count=2)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=8e9))

    def devices_for(**options):
        return hardware._devices(SimpleNamespace(options={"device": "auto", "gpu_gb": 3} | options))

    with devices_for() as first, devices_for() as second, devices_for() as third, devices_for(device="cpu") as fourth:
        assert first + second + third + fourth == ["cuda:0", "cuda:1", "cuda:0", "cpu"]
    with devices_for(gpus=2) as both:
        assert both == ["cuda:0", "cuda:1"]
    with pytest.raises(WfilError, match="gpus is 4, but this job sees 2"), devices_for(gpus=4):
        pass


def test_the_pretend_gpu_notices_a_misplaced_tensor():
    with pretend_gpu() as gpu:
        there = torch.ones(2).to(gpu) * 2
        for fault in (
            lambda: there + torch.ones(2),
            there.numpy,
            there.double,
            lambda: torch.ones(2)[there.long() - 1],
        ):
            with pytest.raises(AssertionError):
                fault()
        assert there.cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize(
    ("learner", "method", "network"),
    [
        *(
            (name, next(iter(learner.methods)), RESNET if name in ("capl", "pop") else VIT)
            for name, learner in learners().items()
        ),
        ("pop", "WFIL", VIT),
    ],
)
def test_no_tensor_is_misplaced(learner, method, network, task):
    learner = find_learner(learner).base_of or learner
    with nullcontext(devices.find_device()) if torch.cuda.is_available() else pretend_gpu() as gpu:
        run = Run(Compute(gpu, torch.float32))
        model = lesson(base_model(task, learner, network, run, base_batch=32), task, 2, method, run, step_epochs=1)
        image = task.for_scoring(model.classes).labelled[0]
        found = Predictor(model, run.compute).with_confidence(image, min_confidence=0.2)
        assert all(tensor.is_cpu for tensor in model.state_dict().values())
    assert np.mean(found == Predictor(model, EXACT).with_confidence(image, min_confidence=0.2)) > 0.95


def test_small_gradients_survive_fp16():
    runs = [Run(EXACT), Run(replace(EXACT, dtype=torch.float16))]
    moved = []
    for run in runs:
        layer = torch.nn.Linear(4, 1, bias=False)
        torch.nn.init.zeros_(layer.weight)
        layer.register_forward_hook(lambda _layer, _inputs, output: 1e-8 * output.float().sum())  # 0 in fp16.
        fit(layer, torch.optim.SGD(layer.parameters(), 1e6), lambda _: torch.ones(4), 3, run)
        moved.append(layer.weight.detach())
    torch.testing.assert_close(moved, [torch.full((1, 4), -0.03)] * 2, rtol=0.01, atol=0)


def test_a_batch_in_parts_trains_as_a_whole_one(task):
    whole, in_parts = (base_model(task, network=VIT, batch_parts=parts) for parts in (1, 4))
    torch.testing.assert_close(in_parts.state_dict(), whole.state_dict(), atol=1e-5, rtol=1e-4)
    steps = (lesson(whole, task, 2, batch_parts=parts) for parts in (1, 3))
    torch.testing.assert_close(*(step.state_dict() for step in steps), atol=1e-4, rtol=1e-3)


def test_the_check_passes_a_sound_device_and_names_the_stages_of_a_faulty_one(monkeypatch):
    monkeypatch.setattr(device_check, "RESNET", RESNET)
    monkeypatch.setattr(device_check, "VIT", VIT)
    monkeypatch.setattr(device_check, "BRIEF", device_check.BRIEF | CROPS)
    command = ["check-device", "--precision", "bf16"]
    assert "Every stage agrees" in CliRunner().invoke(main, command).output

    exact = Predictor.probabilities
    faulty = lambda self, example: exact(self, example)[:: 1 if self.compute == EXACT else -1]  # noqa: E731
    monkeypatch.setattr(Predictor, "probabilities", faulty)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 1 and "CPU: ResNet-50: prediction; DINOv2-S: prediction." in result.output
