import os
from pathlib import Path

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from hypothesis import settings

from tests.project import BRIEF_DETAIL, CHECKOUT, TABLE, Project, set_constants, shorten_detail_training
from tests.small import indexed
from wfil.api import DEFAULT_ENCODER
from wfil.data.demo import write_demo
from wfil.data.task import Task

# Tests run side by side, so the threads of a command must not spin while they wait for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _brief_detail_training(request, monkeypatch):
    """The default encoder is for real pictures, which need all of it."""
    if "default_encoder" not in request.fixturenames:
        for name, value in BRIEF_DETAIL.items():
            monkeypatch.setattr(f"wfil.learners.plus.lesson.detail.{name}", value)


@pytest.fixture
def quick_fine_fit(tmp_path_factory, monkeypatch):
    """The page's fine fit is a process of its own, which would train at length and give way to all other tests."""
    folder = tmp_path_factory.mktemp("brief")
    (CHECKOUT / "wfil").copy_into(folder, preserve_metadata=True)
    shorten_detail_training(folder)
    set_constants(folder / "wfil/label/fine.py", NICENESS=os.nice(0))
    monkeypatch.setattr("wfil.label.fine.NICENESS", os.nice(0))
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture(scope="session")
def real_data():
    if "WFIL_DATA" not in os.environ:
        pytest.skip("WFIL_DATA does not name a folder of real data")
    return Path(os.environ["WFIL_DATA"])


@pytest.fixture
def default_encoder(monkeypatch):
    if not try_to_load_from_cache(f"timm/{DEFAULT_ENCODER}", "model.safetensors"):
        pytest.skip("the default encoder's weights are not cached; any `wfil learn` downloads them")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    root = tmp_path_factory.mktemp("shapes")
    write_demo(root, 100, 20)
    return root


@pytest.fixture(scope="session")
def task(shapes, tmp_path_factory):
    return Task(indexed(shapes, tmp_path_factory.mktemp("index")), list(range(6, 21)))


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project whose table is made. Tests that change it use `project`."""
    project = Project.create(tmp_path_factory.mktemp("finished"))
    project.run(TABLE, "results/tiny/model.safetensors")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path / "a copy")


@pytest.fixture
def fresh(tmp_path):
    return Project.create(tmp_path)
