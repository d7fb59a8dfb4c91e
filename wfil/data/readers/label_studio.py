"""Label Studio's "Brush labels to PNG". Its COCO and YOLO exports are read as those formats."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from wfil.data.listing import is_image
from wfil.data.readers.layers import Layer, add_layers
from wfil.data.readers.pairing import ImageFinder
from wfil.data.source import Source, split_of
from wfil.errors import WfilError
from wfil.files import read_json

SUFFIXES = (".json",)
# After "by" come the annotator, the tool's name, the class, and a count.
BRUSH = re.compile(r"task-(?P<task>\d+)-annotation-(?P<annotation>\d+)-by-[^-]*-[^-]+-(?P<name>.+)-\d+")


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    brushes = {file: match for file in files if is_image(file) and (match := BRUSH.fullmatch(file.stem))}
    if not brushes:
        return None
    source = Source("Label Studio brush masks", own_names=True)
    tasks = defaultdict(list)
    for file, match in brushes.items():
        tasks[match["task"]].append(file)
    stated = {file.stem[5:]: (file.name, root) for file in files if is_image(file) and file.stem.startswith("task-")}
    stated |= _images_of_tasks(files, source)
    if stated.keys().isdisjoint(tasks):
        raise WfilError(
            f"{root} holds Label Studio's brush masks, whose names give a task but no image. "
            "Export the project as JSON too, and put that file and the images in this folder."
        )
    finder = ImageFinder(files)
    for task, masks in tasks.items():
        try:
            if len({brushes[mask]["annotation"] for mask in masks}) > 1:
                raise WfilError(f"Task {task} has several annotations, such as {masks[0]}. Keep the files of one.")
            if task not in stated:
                raise WfilError(f"{masks[0]} belongs to task {task}, which no JSON file lists. Export the JSON again.")
            image = finder.find(*stated[task])
            layers = [Layer(brushes[mask]["name"], mask) for mask in masks]
            add_layers(source, image, split_of(image, root), layers, soft=True)
        except WfilError as error:
            source.problems.append(str(error))
    return source


def _images_of_tasks(files: list[Path], source: Source) -> dict[str, tuple[str, Path]]:
    """From exports as JSON or JSON-MIN: each task's image, and the file that says so."""
    stated: dict[str, tuple[str, Path]] = {}
    for path in (file for file in files if file.suffix.lower() == ".json"):
        document = read_json(path)
        for task in document if isinstance(document, list) else []:
            if not isinstance(task, dict) or "id" not in task:
                continue
            for image in (text for text in task.get("data", task).values() if is_image(Path(str(text)))):
                if stated.setdefault(str(task["id"]), (image, path))[0] != image:
                    raise WfilError(f"{path} gives task {task['id']} a second image, {image}. Keep one for each task.")
        source.legends.append(path)
    return stated
