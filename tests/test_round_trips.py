"""Random datasets in every format: they read back as written, and no small fault changes labels without a word."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest

from tests.written import WRITERS, random_dataset
from tests.written import read as read
from wfil.errors import WfilError


def names_of_pixels(dataset):
    """By the image's content, so that a label on the wrong image shows."""
    rows, classes = dataset.rows("all"), np.array(dataset.classes + ["ignored"] * 256)
    return {dataset.image(row).tobytes(): classes[dataset.labels(row)].tolist() for row in rows}


def as_written(names, scenes):
    return {scene.pixels.tobytes(): np.array(["background", *names])[scene.mask()].tolist() for scene in scenes}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_dataset_reads_back_with_the_same_pixels_and_names(read, writer):
    for seed in range(8):
        names, scenes = random_dataset(np.random.default_rng(seed))
        dataset = read(writer(names, scenes), f"data{seed}")
        assert names_of_pixels(dataset) == as_written(names, scenes), seed
        assert sorted(dataset.classes[1:]) == sorted(names) and not dataset.notes


def places(value):
    """Every container and key inside a JSON value."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def changed_json(document, random):
    """An id or a path changes its type, takes a namesake's value, or points nowhere."""
    document = copy.deepcopy(document)
    found = [(home, key) for home, key in places(document) if re.search("id$|file_name|imagePath|^image$", str(key))]
    home, key = found[random.integers(len(found))]
    others = [other[key] for other, name in found if name == key and other is not home]
    # An object that moves to another image or class is a valid annotation.
    taken = [] if key in ("image_id", "category_id") else others
    choices = [str(home[key]), 99 if isinstance(home[key], int) else "lost.png", *taken]
    home[key] = choices[random.integers(len(choices))]
    return document


def changed_text(name, text, random):
    lines = text.split("\n")
    place = random.integers(len(lines) - text.endswith("\n"))
    if name.endswith(".xml"):
        stated = re.findall(r'image name="[^"]*"', text)
        return text.replace(stated[0], random.choice([*stated[1:], 'image name="lost.png"']))
    if name.startswith("labels/"):
        number, *coordinates = lines[place].split()
        lines[place] = " ".join([["9", *coordinates], [number, *coordinates[1:]]][random.integers(2)])
    else:
        del lines[place]
    return "\n".join(lines)


def changed(files, random):
    name = random.choice([name for name in files if not name.endswith("png") or random.random() < 0.3] or list(files))
    content, files = files[name], dict(files)
    if isinstance(content, dict | list):
        files[name] = changed_json(content, random)
    elif isinstance(content, str):
        files[name] = changed_text(name, content, random)
    elif content.ndim == 2 and "task-" not in name and random.random() < 0.5:
        files[name] = content.copy()
        files[name][tuple(np.argwhere(content)[0])] = 77
    else:
        files[str(Path(name).with_stem("lost_mask" if "_mask" in name else "lost"))] = files.pop(name)
    return files


@pytest.mark.parametrize("writer", WRITERS)
def test_one_changed_id_name_path_or_value_never_gives_other_labels_without_a_word(read, writer):
    refusals = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        names, scenes = random_dataset(random)
        try:
            dataset = read(changed(writer(names, scenes), random), f"data{seed}")
        except WfilError:
            refusals += 1
        else:
            assert names_of_pixels(dataset) == as_written(names, scenes) or "lost" in str(dataset.notes), seed
    assert refusals
