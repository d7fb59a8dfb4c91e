"""The command line and the Python interface, with a small untrained encoder on pictures that colour alone explains."""

import csv
import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import wfil
from tests.small import RESNET, VIT, small_model
from wfil.cli import main
from wfil.data.examples import Example, Examples
from wfil.learners.interface import load_model
from wfil.learners.plus.head import PlusHead
from wfil.model.encoders import create_encoder
from wfil.model.scale import MAX_ZOOM, choose_working_size
from wfil.model.store import save_model
from wfil.model.tiles import Tiles

COLOURS = {"=rust": (200, 40, 20), "moss <b>": (20, 180, 40), "frost": (30, 60, 230)}
SMALL = ["--encoder", "test_vit", "--working-size", "192"]


def scene(seed, names):
    """All three kinds of blot, of which only `names` are labelled."""
    random = np.random.default_rng(seed)
    pixels, labels = random.normal(120, 6, (96, 128, 3)), np.zeros((96, 128), np.uint8)
    for place, name in zip(random.permutation(3), COLOURS, strict=True):
        top = random.integers(50)
        area = np.s_[top : top + 40, 3 + 42 * place : 39 + 42 * place]
        pixels[area] += np.array(COLOURS[name]) - 120
        labels[area] = names.index(name) + 1 if name in names else 0
    return pixels.clip(0, 255).astype(np.uint8), labels


def labelled(folder, names, seeds):
    for kind in ("images", "masks"):
        Path(folder, kind).mkdir(parents=True)
    Path(folder, "classes.txt").write_text("\n".join(["background", *names]))
    for seed in seeds:
        for kind, array in zip(("images", "masks"), scene(seed, names), strict=True):
            Image.fromarray(array).save(Path(folder, kind, f"private-{seed}.png"))
    return folder


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wfil.api.create_encoder", lambda name, pretrained: create_encoder(name))


@cache
def first_model():
    run("learn", "rust", "-o", "first", *SMALL)
    return Path("first").read_bytes()


@pytest.fixture
def model():
    labelled("rust", ["=rust"], range(4))
    Path("first").write_bytes(first_model())
    return "first"


def test_classes_are_added_again_and_again_without_old_data_or_labels(model):
    before = Path(model).read_bytes()
    shutil.rmtree("rust")
    output = run("learn", labelled("moss", ["moss <b>"], range(4, 7)), "--model", model, "-o", "second")
    assert float(output.split()[-1]) > 60
    assert "too few" in run("learn", labelled("frost", ["frost"], [8]), "--model", "second", "-o", "third")
    scores = wfil.load("third").evaluate(labelled("test", list(COLOURS)[::-1], range(20, 24)))
    assert list(scores) == ["background", *COLOURS] and min(scores.values()) > 60
    assert "Mean: " in run("evaluate", "third", "test") and "wfil-plus, 3 images" in run("info", "third")
    assert Path(model).read_bytes() == before and b"private" not in Path("third").read_bytes()


def test_python_gives_what_the_command_does(model):
    torch.manual_seed(0)
    wfil.learn("rust", encoder="test_vit", working_size=192).save("again")
    assert Path("again").read_bytes() == Path(model).read_bytes()
    assert wfil.predict("again", "rust/images", "out") == [] and len(table("out/areas.csv")) == 8


def test_examples_in_memory_give_what_a_folder_does(model):
    pairs = [scene(seed, ["=rust"]) for seed in range(4)]
    pairs[1] = (Image.fromarray(pairs[1][0]), pairs[1][1] > 0)
    pairs[2] = ("rust/images/private-2.png", "rust/masks/private-2.png")
    taught = wfil.learn(pairs, classes=["background", "=rust"], encoder="test_vit", working_size=192)
    taught.save("again")
    assert Path("again").read_bytes() == Path(model).read_bytes()
    assert taught.evaluate(pairs, classes=taught.classes) == taught.evaluate("rust")
    probabilities = taught.probabilities(pairs[0][0])
    assert np.allclose(probabilities.sum(axis=0), 1, atol=1e-3)
    assert (probabilities.argmax(axis=0) == taught.predict(pairs[0][0])).mean() > 0.999


@pytest.mark.parametrize(
    ("change", "message"),
    [(np.transpose, "shape"), (lambda mask: mask * 7, "holds 7"), (lambda mask: mask * 255, "pass `mask > 0`")],
)
def test_a_mask_in_memory_that_does_not_fit_is_named(change, message):
    pixels, labels = scene(0, ["=rust"])
    with pytest.raises(wfil.WfilError, match=message):
        wfil.learn([(pixels, change(labels))], classes=["background", "rust"])


def test_fully_labelled_masks_are_taken_at_their_word():
    """The model's base classifier calls everything `a`, which these masks leave as background."""
    base = small_model(VIT, ["background", "a"])
    base.head = PlusHead(base.encoder.width, VIT, 1)
    base.head.base_classifier[1, -1] = 9
    examples = labelled("moss", ["moss <b>"], range(2))
    trusting, literal = (
        wfil.Model(base).learn(examples, fully_labelled=flag)._segmenter.head.supports for flag in (False, True)
    )
    assert 1 in trusting.label and 1 not in literal.label


def test_more_examples_and_empty_masks_correct_a_known_class(model):
    pixels, _ = scene(30, [])
    pixels[:, :60] = np.random.default_rng(0).normal((215, 75, 10), 3, (96, 60, 3)).clip(0, 255)
    assert wfil.load(model).predict(pixels)[:, :40].mean() > 0.5
    labelled("more", ["=rust"], [9, 10])
    Image.fromarray(pixels[:, :60]).resize((128, 96)).save("more/images/private-10.png")
    Image.new("L", (128, 96)).save("more/masks/private-10.png")
    run("learn", "more", "--model", model, "-o", "second")
    assert "4 images; then wfil-plus, 1 images" in run("info", "second")
    confidence = [
        (wfil.load(name).predict(pixels, min_confidence=0.6)[:, :40] == 1).mean() for name in (model, "second")
    ]
    assert confidence[1] < confidence[0]


def test_a_lesson_encodes_each_image_once_if_memory_allows(monkeypatch):
    passes = []

    def counting_encoder(name, pretrained):
        encoder = create_encoder(name)
        encoder.stages[0].register_forward_hook(lambda *_: passes.append(1))
        return encoder

    def lesson(encoded):
        passes.clear()
        model = wfil.learn(examples, encoder="test_vit", working_size=192, encoded=encoded)
        return len(passes), model.held_out, model.predict(scene(9, [])[0]).tolist()

    monkeypatch.setattr("wfil.api.create_encoder", counting_encoder)
    monkeypatch.setattr("wfil.learners.plus.lesson.DetailLesson.if_needed", lambda *_: None)  # It has views of its own.
    examples, kept = labelled("rust", ["=rust"], range(4)), wfil.Encoded()
    count, *results = lesson(kept)
    assert count == 4 and lesson(kept) == (0, *results) and lesson(wfil.Encoded(max_bytes=0)) == (12, *results)
    wfil.learn(examples, encoder="test_vit2", working_size=192, encoded=kept)
    assert lesson(kept) == (4, *results)


def test_unlabelled_images_are_mined(model):
    labelled("pool", [], range(40, 50))
    run("learn", labelled("moss", ["moss <b>"], [4]), "--model", model, "--unlabelled", "pool/images", "-o", "second")
    assert len(load_model(Path("second")).head.bank.label)
    assert wfil.load("second").evaluate(labelled("test", list(COLOURS), range(20, 24)))["moss <b>"] > 60


def test_a_model_of_the_papers_learner_can_be_taught():
    old = small_model(VIT, ["background", "a", "b"])
    save_model(old, Path("old"))
    run("learn", labelled("rust", ["=rust"], range(4)), "--model", "old", "--fully-labelled", "-o", "new")
    pixels, labels = scene(20, ["=rust"])
    new = load_model(Path("new"))
    assert new.classes == [*old.classes, "=rust"] and torch.equal(
        new.head.below.base_prototypes, old.head.base_prototypes
    )
    assert wfil.load("new").predict(pixels).shape == labels.shape


def test_nothing_is_overwritten(model):
    before = Path(model).read_bytes()
    assert "does not overwrite" in run("learn", "rust", "--model", model, "-o", model, code=1)
    assert "already holds other files" in run("predict", model, "rust/images", "-o", "rust", code=1)
    with pytest.raises(wfil.WfilError, match="overwrite"):
        wfil.load(model).save(model)
    assert Path(model).read_bytes() == before


@pytest.mark.parametrize("change", ["other photos", "corrected mask", "mistyped input"])
def test_predict_replaces_no_mask_that_it_could_not_make_again(model, change):
    photo, mask = "rust/images/private-0.png", Path("out/masks/private-0.png")
    run("predict", model, photo, "-o", "out")
    if change == "other photos":
        Image.fromarray(scene(9, [])[0]).save(photo)
    if change == "corrected mask":
        Image.new("L", (128, 96)).save(mask)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    given = photo.replace("images", "imagse") if change == "mistyped input" else photo
    assert str(mask) in run("predict", model, given, "-o", "out", code=1)
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before


def test_a_class_without_an_example_is_named(caplog):
    Path(labelled("rust", ["=rust"], range(2)), "classes.txt").write_text("background\n=rust\nsoot")
    assert "shows soot" in run("learn", "rust", "--only", "soot", "-o", "model", *SMALL, code=1)
    assert "no class 'smoke'" in run("learn", "rust", "--only", "smoke", "-o", "model", *SMALL, code=1)
    assert "knows: =rust\n" in run("learn", "rust", "-o", "model", *SMALL) and "shows soot" in caplog.text


def test_predict_writes_masks_overlays_and_areas_and_goes_past_a_bad_file(model):
    pixels, labels = scene(20, ["=rust"])
    Path("photos/sub").mkdir(parents=True)
    for name in ("photos/a é.PNG", "photos/a é.bmp", "photos/sub/a é.PNG"):
        Image.fromarray(pixels).save(name)
    Path("photos/bad.jpg").write_text("not a picture")
    for _ in range(2):  # The second run replaces the first, and does not take its output for input.
        assert "bad.jpg is damaged" in run("predict", model, "photos", "-o", "photos/out", code=1)
    mask = Image.open("photos/out/masks/sub/a é.PNG.png")
    assert mask.mode == "P" and (np.asarray(mask) == labels).mean() > 0.9
    assert (
        Image.open("photos/out/overlays/a é.bmp.jpg").width == 128 and len(list(Path("photos/out").rglob("*.png"))) == 3
    )
    row = table("photos/out/areas.csv")[-1]
    assert (row["image"], row["class"], int(row["pixels"])) == ("sub/a é.PNG", "'=rust", np.asarray(mask).sum())
    colour = f"#{bytes(mask.getpalette()[3:6]).hex()}"
    assert table("photos/out/classes.csv")[1] == {"value": "1", "class": "'=rust", "colour": colour}


def test_predict_takes_paths_images_and_arrays(model):
    loaded, (pixels, _) = wfil.load(model), scene(0, [])
    expected = loaded.predict("rust/images/private-0.png")
    for image in (pixels, Image.fromarray(pixels).convert("RGBA"), pixels / 255, pixels.astype(np.uint16) * 257):
        assert (loaded.predict(image) == expected).all()
    doubtful = [loaded.predict(pixels, min_confidence=least) for least in (0.6, 0.8)]
    assert 0 < (doubtful[0] == 255).sum() < (doubtful[1] == 255).sum()
    assert (doubtful[0] == expected)[doubtful[0] != 255].all()
    with pytest.raises(wfil.WfilError, match="shape"):
        loaded.predict(pixels.transpose(2, 0, 1))


@given(width=st.integers(1, 500), height=st.integers(1, 500), working_size=st.integers(64, 300))
@example(width=1, height=1, working_size=73)
@example(width=3, height=2, working_size=300)
def test_tiles_cover_every_pixel_once(width, height, working_size):
    model, count = small_model(VIT, "ab"), np.zeros((height, width), int)
    model.working_size = working_size
    for tile in Tiles(model, Example.unlabelled(Image.new("RGB", (width, height)))):
        count[tile.core] += 1
        count[tile.area][tile.core_in_area] += 1
        assert max(tile.inputs.frame.content) <= VIT.image_size
    assert (count == 2).all()


def test_the_working_size_grows_only_for_a_class_too_thin_for_the_closest_look():
    labels = np.zeros((3000, 4000), np.uint8)
    labels[100:900, 100:900], labels[1200:1216, 100:3900], labels[2000:2003, 100:3900] = 1, 2, 3
    images = [Example.in_memory("", Image.fromarray(labels), labels)]
    sizes = [choose_working_size(Examples(list("abcd"), images, taught), 448) for taught in ([1], [1, 2], [1, 3])]
    assert sizes == [448, 448, 4000 / MAX_ZOOM]


@pytest.mark.parametrize("learner", ["wfil-plus", "paper"])
def test_onnx_predicts_what_torch_does(model, learner, monkeypatch):
    if learner == "paper":
        save_model(small_model(RESNET, "abc"), Path(model := "paper"))
    else:
        run("learn", labelled("moss", ["moss <b>"], [4]), "--model", model, "-o", model := "second")
    run("export", model, "-o", "model.onnx", "--shape", 128, 96)
    session = onnxruntime.InferenceSession("model.onnx")
    image = np.array(Image.fromarray(scene(20, [])[0]).resize(session.get_inputs()[0].shape[1::-1]))
    monkeypatch.setattr("torch.cpu.get_capabilities", dict)
    assert (session.run(["labels"], {"image": image})[0] == wfil.load(model).predict(image)).mean() > 0.995
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == wfil.load(model).classes
    assert str(Path(wfil.__file__).parent).encode() not in Path("model.onnx").read_bytes()


def test_check_describes_the_data_and_fails_on_faults():
    labelled("data", list(COLOURS), range(5))
    assert "3 is 'frost'" in run("check", "data") and Image.open("wfil-check/overlays.jpg").width > 400
    Path("data/masks/private-0.png").unlink()
    assert "private-0.png has no mask" in run("check", "data", code=1)
    assert "Skipped" in run("check", "data", "--skip-bad")


def test_help_imports_no_heavy_library():
    code = "import sys, wfil.cli; assert not {'torch', 'numpy', 'snakemake', 'pydantic'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_process_that_imported_timm_at_its_start_ends_silently():
    code = "from wfil.startup import tuned_start\nwith tuned_start(): import timm"
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stderr == b""
