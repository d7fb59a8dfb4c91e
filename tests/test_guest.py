"""wfil inside somebody else's program."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import wfil
from tests.blots import CLASSES, blots, write_blots
from wfil.model.encoders import create_encoder

HOST = """
import ctypes, gc, logging, os, random, signal, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy, scipy.ndimage, scipy.spatial, timm, torch, torch._dynamo
from PIL import Image

def returns_freed_memory():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    return libc.malloc(31 << 20) % 4096 == 16  # A block of its own begins just after a page's start.

def state():
    with ThreadPoolExecutor(1) as pool:
        threads = [torch.get_num_threads(), pool.submit(torch.get_num_threads).result()]
    generators = [torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate()]
    switches = [torch.is_grad_enabled(), gc.isenabled(), gc.get_freeze_count(), Image.MAX_IMAGE_PIXELS]
    hooks = [logging.root.handlers[:], logging.getLogger("wfil").handlers[:], signal.getsignal(signal.SIGINT)]
    return threads, generators, switches, hooks, dict(os.environ), warnings.filters[:], returns_freed_memory()

torch.set_num_threads(4)
before = state()
import wfil, wfil.api
from wfil.model.encoders import create_encoder
from wfil.learners.plus.lesson import detail
wfil.api.create_encoder = lambda name, pretrained: create_encoder(name)
detail.ITERATIONS = detail.MIN_ITERATIONS = 5
with ThreadPoolExecutor(2) as pool:
    models = list(pool.map(lambda _: wfil.learn("data", encoder="test_vit", working_size=64), range(2)))
    list(pool.map(lambda number: wfil.predict(models[0], "data", f"out{number}"), range(2)))
models[0].evaluate("data")
assert [number for number, pair in enumerate(zip(before, state())) if pair[0] != pair[1]] == []
"""


@pytest.fixture
def learn(monkeypatch):
    monkeypatch.setattr("wfil.api.create_encoder", lambda name, pretrained: create_encoder(name))
    pairs = [blots(number) for number in range(8)]
    return lambda **options: wfil.learn(pairs, classes=CLASSES, encoder="test_vit", working_size=96, **options)


def test_nothing_process_wide_changes(tmp_path):
    write_blots(tmp_path / "data", 8, 4)
    subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, check=True)


def test_two_threads_may_predict_at_once(learn):
    model, images = learn(), [blots(number)[0][: 20 + number] for number in range(24)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(model.predict, images))
    assert all((mask == model.predict(image)).all() for mask, image in zip(together, images, strict=True))


def test_long_calls_report_progress_and_can_be_cancelled_from_there(learn, tmp_path):
    write_blots(tmp_path / "data", 2, 3)
    heard = []
    model = learn(progress=lambda *news: heard.append(news))
    model.evaluate(tmp_path / "data", progress=lambda *news: heard.append(news))
    wfil.predict(model, tmp_path / "data/train", tmp_path / "out", progress=lambda *news: heard.append(news))
    assert [done for label, done, _ in heard if label == "Reading examples"] == list(range(9))
    assert {("Scoring", 3, 3), ("Predicting", 4, 4)} < set(heard)
    with pytest.raises(ZeroDivisionError):
        learn(progress=lambda *_: 1 / 0)
