"""The labelling page's server: what it saves, and whom it answers. test_page.py drives the page itself."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import wfil
from tests.test_commands import _offline, model, run, scene  # noqa: F401
from wfil.data.depth import Depth
from wfil.data.folder import opened
from wfil.label.server import create_app, listen
from wfil.label.session import Session

LABELS, SIZE = Path("photos/wfil-labels"), (96, 128)


def start(old=None):
    return Session(Path("photos"), LABELS, old, None if old else "test_vit", Depth())


@pytest.fixture
def photos():
    Path("photos/val/masks").mkdir(parents=True)
    for seed, name in enumerate(["a.png", "a.bmp", "val/masks/b_mask.png"]):
        Image.fromarray(scene(seed, [])[0]).save(Path("photos", name))


@pytest.fixture
def session(photos):
    with closing(start()) as session:
        session.name_class("=rust: 1,2,3", None, "")
        yield session


def dataset():
    with opened(LABELS) as data:
        return data.classes, {
            each.name: (np.asarray(each.image()), each.labels()) for each in data.examples("all").values()
        }


def test_strokes_are_a_dataset_whatever_the_names_and_the_images_stay_as_they_were(session):
    before = {file: file.read_bytes() for file in session.folder.files.values()}
    for number, key in enumerate(session.folder.files):
        session.stroke(f"{number}", key, 1, 1, [(10, 5 + number), (30, 5 + number)])
    classes, examples = dataset()
    assert classes == ["background", "=rust: 1,2,3"] and len(examples) == 3
    for number, (key, file) in enumerate(session.folder.files.items()):
        image, labels = examples[f"images/{key}{file.suffix}"]
        assert np.array_equal(image, Image.open(file)) and file.read_bytes() == before[file]
        assert (labels[4 + number : 7 + number, 10:31] == 1).all() and (labels != 255).sum() < 70
    Path("photos/val/masks/b_mask.png").unlink()
    with pytest.raises(wfil.WfilError, match="that you painted are in photos/wfil-labels"):
        wfil.learn("photos")


def test_edits_add_up_and_undo_takes_back_only_its_own(session):
    key = next(iter(session.folder.files))
    session.stroke("one tab", key, 1, 0, [(0, 5), (20, 5)])
    session.stroke("another", key, 0, 0, [(10, 0), (10, 9)])
    session.stroke("one tab", key, 1, 0, [(0, 5), (20, 5)])  # Sent again, as after a lost answer.
    assert np.bincount(session.labels.mask(key, SIZE).ravel())[:2].tolist() == [10, 20]
    session.undo("one tab", key)
    assert np.bincount(session.labels.mask(key, SIZE).ravel())[:2].tolist() == [10, 0]
    session.stroke("erase", key, 255, 20, [(10, 5)])
    assert not list(LABELS.glob("*/*"))
    session.undo("erase", key)
    assert len(dataset()[1]) == 1


def test_a_restart_finds_everything_even_if_the_original_changed(session):
    key, file = next(iter(session.folder.files.items()))
    session.stroke("a", key, 1, 3, [(9, 9)])
    session.name_class("rust", 1, key)
    state, mask = session.state(), session.labels.mask(key, SIZE)
    with pytest.raises(wfil.WfilError, match="Another `wfil label` is using"):
        start()
    session.close()
    Image.new("RGB", (5, 5)).save(file)
    (LABELS / "images/half_saved-0123456789.png").write_bytes(file.read_bytes())
    with closing(start()) as again:
        assert len(dataset()[1]) == 1
        assert (again.state()["classes"], again.state()["labelled"]) == (state["classes"], [key])
        assert np.array_equal(again.labels.mask(key, again.image(key).size[::-1]), mask)
        for name in ("Rust", "void", "background"):
            with pytest.raises(wfil.WfilError, match="taken"):
                again.name_class(name, None, key)


def test_it_never_writes_into_a_folder_of_other_files(photos):
    assert "did not write" in run("label", "photos", "--labels", "photos/val", "--port", 0, code=1)


def test_each_page_of_a_deep_stack_is_labelled_apart():
    Path("photos").mkdir()
    stack = np.random.default_rng(0).integers(4000, 5000, (3, *SIZE), np.uint16)
    tifffile.imwrite("photos/stack.tif", stack, photometric="minisblack")
    with closing(start()) as session:
        [key] = session.folder.files
        session.name_class("cell", None, key)
        session.stroke("a", f"{key}+3", 1, 3, [(9, 9)])
        assert np.array_equal(tifffile.imread(*LABELS.glob("images/*")), stack[2])
        assert (session.labels.mask(key, SIZE) == 255).all() and session.state()["labelled"] == [key]


def dab(session, key, label, truth):
    row, column = np.argwhere(truth).mean(axis=0)
    session.stroke(f"{key} {label} {row}", key, label, 8, [(column, row)])


def iou(session, key, label, truth):
    predicted = session.guesses().labels(key, SIZE, ask_fine=True)[0] == label
    return (predicted & truth).sum() / (predicted | truth).sum()


def test_strokes_teach_the_other_images_and_accepting_keeps_them(session):
    second, first, _ = session.folder.files
    dab(session, first, 1, scene(0, ["=rust"])[1])
    assert iou(session, second, 1, scene(1, ["=rust"])[1] == 1) > 0.7
    session.stroke("a", second, 0, 2, [(0, 0)])
    dab(session, second, 1, frost := scene(1, ["frost"])[1] == 1)
    painted = session.labels.mask(second, SIZE)
    session.accept("b", second)
    accepted = session.labels.mask(second, SIZE)
    assert accepted.max() == 1 and accepted[frost].mean() > 0.8 and (accepted == painted)[painted < 255].all()


def test_an_old_model_shows_at_once_and_the_saved_one_knows_its_classes_too(photos, model, quick_fine_fit):  # noqa: F811
    before = Path(model).read_bytes()
    with closing(start(Path(model))) as session:
        key, (image, truth) = list(session.folder.files)[1], scene(0, ["=rust", "frost"])
        assert iou(session, key, 1, truth == 1) > 0.7
        session.name_class("frost", None, key)
        dab(session, key, 2, truth == 2)
        assert iou(session, key, 1, truth == 1) > 0.7 and iou(session, key, 2, truth == 2) > 0.7
        session.accept("all", key)
        session.fine.start()
        session.fine.save()
        while session.fine.saving:
            time.sleep(0.1)
        assert not session.fine.failure and iou(session, key, 2, truth == 2) > 0.7
    saved = wfil.load(LABELS / "model-1.safetensors")
    assert saved.classes == ["background", "=rust", "frost"] and np.mean(saved.predict(image) == truth) > 0.9
    assert Path(model).read_bytes() == before


def test_only_the_token_from_this_origin_reaches_only_the_folder(photos):
    Image.new("RGB", (9, 9)).save("secret.png")
    Path("photos/link.png").symlink_to(Path("secret.png").resolve())
    with closing(start()) as session:
        client, (key, file) = create_app(session, "token").test_client(), next(iter(session.folder.files.items()))
        stroke = {"edit": "a", "label": 0, "radius": 1, "points": [[1, 1]]}

        def status(path, post=None, **headers):
            return client.open(path, method="POST" if post else "GET", json=post, headers=headers).status_code

        for path in ("", "state", "static/app.js", f"images/{key}"):
            assert (status(f"/token/{path}"), status(f"/{path}"), status(f"/tokem/{path}")) == (200, 403, 403)
        for origin in ("http://example.test", "http://localhost:1", "null"):
            assert status(f"/token/images/{key}/stroke", stroke, Origin=origin) == 403
        assert status("/token/state", Host="example.test") == 400 and not session.labels.version
        assert status(f"/token/images/{key}/stroke", stroke | {"radius": 1e9}) == 400

        assert "link" not in client.get("/token/about").text
        file.unlink()
        file.symlink_to(Path("secret.png").resolve())
        for path in ("images/..%2Fsecret.png", "images/link.png", f"images/{key}", "static/../server.py"):
            assert status(f"/token/{path}") in (400, 404)
        assert status("/token/images/nothing/stroke", stroke, Origin="http://localhost") == 400
    with listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
