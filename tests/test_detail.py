"""Thin things, scale and boxes, with a small untrained encoder on pictures that colour alone explains."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import wfil
from tests.blots import CLASSES, blots
from wfil.data.examples import Example
from wfil.learners.plus import trust
from wfil.learners.plus.detail import DetailNetwork
from wfil.model.encoders import create_encoder
from wfil.model.fitting import fitted

SIDE = 128
RED, BLUE = (220, 30, 30), (30, 30, 220)


def scratched(seed, colour=RED):
    """Lines of two pixels, where a patch has sixteen."""
    random, mask = np.random.default_rng(seed), Image.new("L", (SIDE, SIDE))
    for _ in range(3):
        ImageDraw.Draw(mask).line(random.integers(SIDE, size=4).tolist(), 1, 2)
    pixels = np.where(np.array(mask)[..., None], colour, 125) + random.normal(0, 8, (SIDE, SIDE, 3))
    return pixels.clip(0, 255).astype(np.uint8), np.array(mask)


def spotted(seed):
    random, mask = np.random.default_rng(seed), Image.new("L", (SIDE, SIDE))
    left, top = random.integers(SIDE - 80, size=2).tolist()
    ImageDraw.Draw(mask).polygon([(left, top), (left + 79, top), (left, top + 79)], 1)
    pixels = np.where(np.array(mask)[..., None], RED, 125) + random.normal(0, 8, (SIDE, SIDE, 3))
    return pixels.clip(0, 255).astype(np.uint8), np.array(mask), wfil.Box(1, left, top, left + 80, top + 80)


def learn(pairs, classes=("background", "a"), **options):
    return wfil.learn(pairs, classes=classes, **{"encoder": "test_vit", "working_size": SIDE} | options)


def iou(model, pairs, name="a"):
    return model.evaluate(pairs, classes=["background", name])[name]


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr("wfil.api.create_encoder", lambda name, pretrained: create_encoder(name))


def test_lines_thinner_than_a_patch_are_drawn_saved_and_kept_by_later_lessons(tmp_path, monkeypatch):
    monkeypatch.setattr("wfil.learners.plus.lesson.detail.MIN_ITERATIONS", 100)
    examples, tests = [scratched(0), scratched(1)], [scratched(seed) for seed in range(10, 14)]
    model = learn(examples)
    assert iou(model, tests) > 55 > 2 * iou(learn(examples, method="wfil-plus-no-detail"), tests)
    model.save(tmp_path / "model")
    assert np.array_equal(wfil.load(tmp_path / "model").probabilities(tests[0][0]), model.probabilities(tests[0][0]))
    later = model.learn([scratched(2, BLUE), scratched(3, BLUE)], classes=["background", "b"])
    assert iou(later, tests) > 50 and iou(later, [scratched(20, BLUE)], "b") > 50


def test_a_box_is_not_taken_for_its_objects_shape():
    model = learn([(image, [box]) for image, _, box in map(spotted, range(6))])
    assert iou(model, [spotted(seed)[:2] for seed in range(10, 14)]) > 70  # A filled box has 50.


def test_the_order_of_lessons_hardly_matters():
    def taught(names):
        model = wfil
        for name in names:
            pairs = [(image, mask == CLASSES.index(name)) for image, mask in map(blots, range(100, 112))]
            first = {"encoder": "test_vit", "working_size": 96} if model is wfil else {}
            model = model.learn([pair for pair in pairs if pair[1].any()][:2], classes=["background", name], **first)
        scores = model.evaluate(list(map(blots, range(600, 612))), classes=CLASSES)
        return np.array([scores[name] for name in sorted(names)])

    forwards, backwards = taught(["rust", "leaf", "frost"]), taught(["frost", "leaf", "rust"])
    assert forwards.min() > 60 and np.abs(forwards - backwards).mean() < 10


def test_a_told_scale_is_obeyed_and_an_image_like_the_examples_needs_no_evidence():
    model = learn([spotted(0)[:2]])
    usual, large = (Example.unlabelled(Image.new("RGB", (side, side))) for side in (SIDE + 9, 4 * SIDE))
    assert fitted(model._predictor, usual) == ("scene", SIDE, False)
    assert fitted(model._predictor, large, "scene") == ("scene", SIDE, False)
    assert fitted(model._predictor, large, "pixels") == ("pixels", 4 * SIDE, False)
    assert fitted(model._predictor, large).by_evidence
    with pytest.raises(wfil.WfilError, match="Choose from auto"):
        model.predict(spotted(0)[0], scale="large")


def test_a_detail_network_leaves_what_only_other_lessons_showed_to_the_coarse_head():
    def pairs(name):
        return [
            (image, mask == CLASSES.index(name))
            for image, mask in map(blots, range(4, 40))
            if set(mask.flat) == {0, CLASSES.index(name)}
        ]

    first = wfil.learn(pairs("leaf"), classes=["background", "leaf"], encoder="test_vit", working_size=48)
    model = first.learn(pairs("sand"), classes=["background", "sand"], method="wfil-plus-no-detail")._segmenter
    [network] = model.head.networks
    network.by_pixel.bias.data[1], network.weights = 100, model.head.examples[1:2].float()  # It sees leaf everywhere.
    network.classifier, network.first_labels = model.head.lesson_classifier, network.labels
    for name, expected in {"leaf": 1, "sand": 2}.items():
        image, mask = pairs(name)[0]
        assert np.mean(wfil.Model(model).predict(image)[mask] == expected) > 0.8


def test_a_detail_network_takes_only_from_classes_that_its_images_showed():
    network = DetailNetwork()
    network.labels = torch.tensor([3])
    shown = torch.tensor([10.0, 60, 0, 30])  # Background, steel, a stranger, and its own rust.
    assert trust.beside_strangers(network, shown, torch.eye(4)).tolist() == [1, 1, 0, 1]
