"""Ordinary sequences of commands: no class is split or swapped, no score flatters, and no example is dropped."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wfil
from tests.project import BRIEF_DETAIL
from tests.test_commands import _offline as _offline
from tests.test_commands import labelled, run, scene, table
from tests.written import write
from wfil.data.depth import Depth
from wfil.data.folder import opened
from wfil.data.lesson import lesson_for
from wfil.data.memory import read_pairs
from wfil.model.encoders import create_encoder

RUST, MOSS = "=rust", "moss <b>"
KNOWN = ["background", RUST]


@pytest.fixture(scope="module")
def taught():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wfil.api.create_encoder", lambda name, pretrained: create_encoder(name))
        for name, value in BRIEF_DETAIL.items():
            patch.setattr(f"wfil.learners.plus.lesson.detail.{name}", value)
        pairs = [scene(seed, [RUST]) for seed in range(4)]
        return wfil.learn(pairs, classes=KNOWN, encoder="test_vit", working_size=192)


@pytest.fixture
def model(taught):
    taught.save("model")
    return "model"


def test_a_score_leaves_out_taught_images_or_says_that_it_could_not(model, taught, caplog):
    assert "taught with all 4" in run("evaluate", model, labelled("same", [RUST], range(4)))
    mixed = taught.evaluate(labelled("mixed", [RUST], range(6)))
    assert mixed == taught.evaluate(labelled("fresh", [RUST], range(4, 6))) and "Left out 4" in caplog.text


def test_held_out_scores_come_from_no_image_that_the_model_remembers(taught):
    assert taught.learn(labelled("one more", [RUST], range(5))).held_out == {RUST: None}
    scores = taught.learn(labelled("both", [RUST, MOSS], range(4))).held_out
    assert scores[RUST] is None and scores[MOSS] > 60


def test_a_list_without_background_is_refused_in_memory_too():
    with pytest.raises(wfil.WfilError, match=r"'background' first.*'crack:0'"):
        wfil.learn([scene(0, [RUST])], classes=["crack", "rust"])


def test_unnamed_and_nearly_named_classes_are_asked_about(model):
    Path(labelled("examples", [RUST], [5]), "classes.txt").unlink()
    learn = ("learn", "examples", "--model", model, "-o", "second")
    assert "--classes background,NAME" in run(*learn, code=1)
    assert "--rename '=Rust==rust'" in run(*learn, "--classes", "background,=Rust", code=1)
    assert "knows: =rust\n" in run(*learn, "--classes", "background,=Rust", "--rename", "=Rust==rust")


def look_alike():
    """An image without rust, in which the model sees some."""
    pixels = np.random.default_rng(0).normal(120, 6, (96, 128, 3))
    pixels[:, :60] += np.array((215, 75, 10)) - 120
    return pixels.clip(0, 255).astype(np.uint8), np.zeros((96, 128), np.uint8)


def false_alarm(model):
    return model.probabilities(look_alike()[0])[1, :, :40].mean()


def test_empty_masks_alone_correct_the_model(taught):
    image, mask = look_alike()
    corrected = taught.learn(write(Path("empty"), {"images/a.png": image, "masks/a.png": mask}))
    assert corrected.classes == KNOWN and false_alarm(corrected) < false_alarm(taught) - 0.1


def test_a_lesson_takes_empty_masks_and_shown_classes_at_their_word():
    def lesson(names, **options):
        given = read_pairs([scene(5, names), look_alike()], ["background", MOSS, RUST], Depth())
        return lesson_for(KNOWN, given, "", **options)

    both, moss = lesson([MOSS, RUST]), lesson([MOSS])
    assert sorted(both.taught) == [1, 2] and both.labelled[0].areas.keys() == {0, 1, 2} and moss.taught == [2]
    assert [example.fully_labelled for example in moss.labelled] == [False, True]


def test_empty_masks_correct_the_model_beside_a_new_class(taught):
    moss, classes = scene(5, [MOSS]), ["background", MOSS]
    alone, corrected = (taught.learn(pairs, classes=classes) for pairs in ([moss], [moss, look_alike()]))
    assert false_alarm(corrected) < false_alarm(alone) - 0.1


def test_new_examples_of_a_known_class_are_used_beside_a_new_class(model):
    run("learn", labelled("both", [MOSS, RUST], [5, 6]), "--model", model, "-o", "second")
    assert "4 images; then wfil-plus, 2 images" in run("info", "second")


@pytest.mark.parametrize("copied", [False, True])
def test_predictions_are_read_back(model, copied):
    run("predict", model, Path(labelled("photos", [], [7, 8]), "images"), "-o", "out", "--min-confidence", 0.7)
    if copied:
        shutil.move("photos/images", "out/images")
        Path("out/.wfil-output").unlink()
    corrected = np.array(Image.open("out/masks/private-7.png"))
    corrected[:9] = 1
    Image.fromarray(corrected).save("out/masks/private-7.png")
    with opened(Path("out")) as dataset:
        assert dataset.classes == KNOWN and 255 in corrected and (dataset.labels(0) == corrected).all()
        assert np.array_equal(dataset.image(1), scene(8, [])[0])
    assert "knows: =rust\n" in run("learn", "out", "--model", model, "-o", "second")


def test_assigning_to_a_models_classes_is_an_error(taught):
    with pytest.raises(TypeError, match=r"edit\(rename"):
        taught.classes[1] = "x"


def test_predict_names_what_it_passes_over_with_the_true_cause(model):
    files = {"a.jfif": b"", "film.mp4": b"\0\0\0 ftypisom", "b.NEF": b"II*\0"}
    output = run("predict", model, write(Path("photos"), files), "-o", "out", code=1)
    assert all(cause in output for cause in ("a.jfif is damaged", "film.mp4 is a video", "b.NEF is in a format"))


def test_a_known_class_without_examples_is_not_said_to_be_left_out(caplog):
    lesson_for(KNOWN, read_pairs([scene(5, [MOSS])], ["background", MOSS, RUST, "soot"], Depth()), "here")
    assert "soot" in caplog.text and RUST not in caplog.text


def test_evaluate_gives_precision_recall_and_the_worst_image_first(model, taught):
    pixels, labels = scene(20, [RUST])
    files = {"images/=good.png": pixels, "masks/=good.png": labels, "classes.txt": RUST}
    write(Path("test"), files | dict(zip(("images/bad.png", "masks/bad.png"), look_alike(), strict=True)))
    predicted = [taught.predict(image) == 1 for image in (pixels, look_alike()[0])]
    hits = (predicted[0] & (labels == 1)).sum()
    precision, recall = 100 * hits / np.sum(predicted), 100 * hits / labels.sum()
    assert f"{precision:11.1f}{recall:11.1f}" in run("evaluate", model, "test", "--csv", "scores.csv")
    bad, good = table("scores.csv")
    assert (bad["image"], bad["iou"], bad["recall"]) == ("images/bad.png", "0.0", "")
    assert float(good["recall"]) == round(recall, 2) and good[f"iou {RUST}"] == good["iou"]
    assert "does not overwrite" in run("evaluate", model, "test", "--csv", "scores.csv", code=1)


def test_check_says_how_it_read_the_masks_in_words_and_as_json():
    pixels, labels = scene(0, [RUST])
    write(Path("data"), {"images/a.png": pixels, "masks/a.png": labels * 255, "classes.txt": "rust"})
    words = run("check", "data")
    assert "255 is 'rust'" in words and "11.72%  in 1 images" in words
    found, _ = json.JSONDecoder().raw_decode(run("check", "data", "--json"))
    assert found["pixels"] == {"rust": 1440} and found["faults"] == []
    Path("data/classes.txt").unlink()
    found, _ = json.JSONDecoder().raw_decode(run("check", "data", "--json", code=1))
    assert "nothing says" in found["faults"][0]
