"""Several processes train the base model that one would."""

import signal
import time

import pytest
import torch
from torch import distributed as dist

from tests.project import TABLE
from tests.small import DEVICES, RESNET, VIT, base_model, indexed
from wfil.data.task import Task
from wfil.model.compute import Compute
from wfil.model.tensors import load_tensors
from wfil.training.run import Run

LIGHT = RESNET.model_copy(update={"decoder": "light"})
TRAININGS = {
    "pop": {"network": RESNET},
    "pkl": {"network": RESNET, "batch_parts": 2},
    "capl": {"network": RESNET},
    "hbnc": {"network": VIT},
    "diam": {"network": LIGHT, "augment": False, "base_encoder_share": 0},
}


def train_all(task, device):
    run = Run(Compute.choose("fp32", device))
    return {name: base_model(task, name, run=run, base_batch=24, **own).state_dict() for name, own in TRAININGS.items()}


def member(rank, shapes, folder, device):
    torch.set_num_threads(1)
    # NCCL would want a GPU for each.
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), world_size=2, rank=rank)
    torch.save(train_all(Task(indexed(shapes, folder), list(range(6, 21))), device), folder / str(rank))


@pytest.mark.parametrize("device", DEVICES)
def test_two_processes_end_within_rounding_of_one(device, task, shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    team = torch.multiprocessing.spawn(member, (shapes, tmp_path, device), nprocs=2, join=False)
    alone = train_all(task, device)
    while not team.join():
        pass
    torch.testing.assert_close(torch.load(tmp_path / "0"), alone, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(torch.load(tmp_path / "0"), torch.load(tmp_path / "1"), atol=0, rtol=0)


def test_a_run_that_is_killed_with_two_resumes_with_one(fresh):
    settings = ["results/tiny/base.safetensors", "--config", "precision=fp32", "base_epochs=3", "checkpoint_seconds=0"]
    hold = "done = iteration + 1\n            __import__('time').sleep(999 * (done == 5 and together is not objective))"
    fresh.edit("wfil/training/loop.py", "done = iteration + 1", hold)
    run = fresh.start(*settings, "gpus=2")
    while not any(load_tensors(file, "")[1]["done"] == 4 for file in fresh.stored("base-*/*/checkpoint.safetensors")):
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.1)
    run.send_signal(signal.SIGKILL)
    run.communicate(timeout=30)  # It ends only when no process is left that holds the pipe.

    assert "Resuming after iteration 4" in fresh.output(*settings)
    resumed, _ = load_tensors(fresh.folder / settings[0], "")
    assert fresh.run(*settings, "gpus=2", "-n") == {}
    fresh.run(*settings, "--forcerun", "base")
    torch.testing.assert_close(resumed, load_tensors(fresh.folder / settings[0], "")[0], atol=2e-3, rtol=1e-2)


def test_a_helpers_fault_ends_the_run_with_its_cause(fresh):
    fault = "    if team.rank():\n        raise __import__('torch').OutOfMemoryError('CUDA out of memory')\n"
    fresh.edit("wfil/workflow/jobs/base.py", "    with training", f"{fault}    with training")
    assert "CUDA out of memory" in fresh.error(TABLE, "--config", "gpus=2")[-1000:]
