"""What only a real NVIDIA GPU can show. Other files' tests use it too, wherever they leave the device to wfil."""

import pytest
import torch
from click.testing import CliRunner

from tests.small import EXACT, RESNET, VIT, base_model, lesson
from wfil.cli import main
from wfil.model.compute import Compute
from wfil.training.checkpoint import Checkpoint
from wfil.training.run import Run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")


@pytest.fixture
def gpu():
    return Compute.choose("fp32", "cuda")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_every_stage_agrees_with_the_cpu(precision):
    result = CliRunner().invoke(main, ["check-device", "--device", "cuda", "--precision", precision])
    assert "Every stage agrees" in result.output, result.output


@pytest.mark.parametrize(("learner", "network"), [("pop", RESNET), ("pop", VIT), ("capl", RESNET), ("pkl", RESNET)])
def test_base_training_gives_the_cpus_weights(learner, network, task, gpu):
    there, here = (base_model(task, learner, network, Run(compute), base_batch=32) for compute in (gpu, EXACT))
    torch.testing.assert_close(there.state_dict(), here.state_dict(), atol=2e-3, rtol=1e-2)


def test_a_step_gives_the_cpus_weights(task, gpu):
    base = base_model(task)
    there, here = (lesson(base, task, 2, run=Run(compute)) for compute in (gpu, EXACT))
    torch.testing.assert_close(there.state_dict(), here.state_dict(), atol=2e-3, rtol=1e-2)


def test_training_that_stops_on_the_gpu_resumes_on_the_cpu(task, gpu, tmp_path):
    def trained(compute, checkpoint=None):
        return base_model(task, "capl", run=Run(compute, checkpoint=checkpoint), base_batch=32).state_dict()

    with pytest.raises(KeyboardInterrupt):
        trained(gpu, Checkpoint(tmp_path / "checkpoint", 0, _stopping=True))
    resumed = trained(EXACT, Checkpoint(tmp_path / "checkpoint", 999))
    torch.testing.assert_close(resumed, trained(EXACT), atol=2e-3, rtol=1e-2)
