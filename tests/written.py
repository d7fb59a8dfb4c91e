"""Writes datasets for tests: any files, or one scene of rectangles in each format."""

import io
import json
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.small import indexed


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray | Image.Image):
            (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)
        else:
            content = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def read(tmp_path):
    def read(files, folder="data", **options):
        return indexed(write(tmp_path / folder, files), tmp_path, **options)

    return read


def tiff(values, **options):
    tifffile.imwrite(stream := io.BytesIO(), values, **options)
    return stream.getvalue()


class Patch(NamedTuple):
    value: int
    left: int
    top: int
    right: int
    bottom: int

    def corners(self, inset=0.0):
        left, top, right, bottom = self.left + inset, self.top + inset, self.right - inset, self.bottom - inset
        return [[left, top], [right, top], [right, bottom], [left, bottom]]


class Scene(NamedTuple):
    stem: str
    pixels: np.ndarray
    patches: list[Patch]

    @property
    def size(self):
        return self.pixels.shape[:2]

    def mask(self, only=None):
        values = np.zeros(self.size, np.uint8)
        for value, left, top, right, bottom in self.patches:
            values[top:bottom, left:right] = value if only is None else 255 * (value == only)
        return values


def random_dataset(random):
    """Names, and scenes of one size. Every class is in the first, and no two patches touch."""
    pool = ["crack", "no", "#8 bar", "pièce", "007", "red rust", "裂缝", "a-b"]
    names = random.choice(pool, random.integers(2, 4), replace=False).tolist()
    height, width, scenes = int(random.integers(20, 40)), int(random.integers(40, 60)), []
    for stem in random.choice(["a", "b 1", "c.v2", "é", "10"], 3, replace=False).tolist():
        values = random.integers(1, len(names) + 1, 3).tolist() if scenes else range(1, len(names) + 1)
        patches = []
        for column, value in enumerate(values):
            left, top, across, down = random.integers((0, 0, 3, 3), (4, 10, 9, 10)).tolist()
            patches.append(Patch(value, 13 * column + left, top, 13 * column + left + across, top + down))
        scenes.append(Scene(stem, random.integers(256, size=(height, width, 3), dtype=np.uint8), patches))
    return names, scenes


def images(scenes, folder="images/"):
    return {f"{folder}{scene.stem}.png": scene.pixels for scene in scenes}


def as_folders(names, scenes):
    masks = {f"masks/{scene.stem}.png": scene.mask() for scene in scenes}
    return images(scenes) | masks | {"classes.txt": "\n".join(["background", *names])}


def as_voc(names, scenes):
    masks = {f"SegmentationClass/{scene.stem}.png": scene.mask() for scene in scenes}
    return images(scenes, "JPEGImages/") | masks | {"class_names.txt": "\n".join(["_background_", *names])}


def as_roboflow(names, scenes):
    rows = "".join(f"{value}, {name}\n" for value, name in enumerate(["background", *names]))
    masks = {f"{scene.stem}_mask.png": scene.mask() for scene in scenes}
    return images(scenes, "") | masks | {"_classes.csv": "Pixel Value, Class\n" + rows}


def _layers(names, scenes, pattern):
    # In a path, a number might count objects rather than name a class.
    listed = {"classes.txt": "\n".join(names)} if "007" in names and "task" not in pattern else {}
    return listed | {
        pattern.format(stem=scene.stem, task=task, name=name): scene.mask(only=value)
        for task, scene in enumerate(scenes, 1)
        for value, name in enumerate(names, 1)
        if scene.mask(only=value).any()
    }


def as_class_folders(names, scenes):
    return images(scenes) | _layers(names, scenes, "masks/{name}/{stem}.png")


def as_class_suffixes(names, scenes):
    return images(scenes) | _layers(names, scenes, "masks/{stem}_{name}.png")


def as_label_studio(names, scenes):
    tasks = [
        {"id": task, "annotations": [], "data": {"image": f"/data/upload/1/0f3a9c1e-{scene.stem}.png"}}
        for task, scene in enumerate(scenes, 1)
    ]
    brushes = _layers(names, scenes, "task-{task}-annotation-7{task}-by-1-tag-{name}-0.png")
    return images(scenes) | brushes | {"project.json": tasks}


def as_coco(names, scenes):
    document = {
        "images": [
            {"id": number, "file_name": f"images\\{scene.stem}.png", "height": scene.size[0], "width": scene.size[1]}
            for number, scene in enumerate(scenes)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [
            {"image_id": number, "category_id": patch.value - 1, "segmentation": [np.ravel(patch.corners()).tolist()]}
            for number, scene in enumerate(scenes)
            for patch in scene.patches
        ],
    }
    return images(scenes) | {"result.json": document}


def as_labelme(names, scenes):
    documents = {
        f"{scene.stem}.json": {
            "imagePath": f"{scene.stem}.png",
            "shapes": [{"label": names[patch.value - 1], "points": patch.corners(0.5)} for patch in scene.patches],
        }
        for scene in scenes
    }
    return images(scenes, "") | documents


def as_cvat(names, scenes):
    text = ""
    for scene in scenes:
        text += f'<image name="{scene.stem}.png" height="{scene.size[0]}" width="{scene.size[1]}">'
        for patch in scene.patches:
            points = ";".join(f"{x},{y}" for x, y in patch.corners())
            text += f'<polygon label={quoteattr(names[patch.value - 1])} points="{points}"/>'
        text += "</image>"
    return images(scenes) | {"annotations.xml": f"<annotations>{text}</annotations>"}


def as_yolo(names, scenes):
    files = images(scenes) | {"classes.txt": "\n".join(names)}
    for scene in scenes:
        rows = ([patch.value - 1, *(np.array(patch.corners()) / scene.size[::-1]).flat] for patch in scene.patches)
        files[f"labels/{scene.stem}.txt"] = "\n".join(" ".join(map(str, row)) for row in rows)
    return files


WRITERS = [
    as_folders,
    as_voc,
    as_roboflow,
    as_class_folders,
    as_class_suffixes,
    as_label_studio,
    as_coco,
    as_labelme,
    as_cvat,
    as_yolo,
]
