"""What `wfil check` reports about a dataset."""

from typing import Any

from wfil.data.dataset import Dataset
from wfil.data.folder import image_counts
from wfil.data.source import BACKGROUND, IGNORE


def findings(dataset: Dataset) -> dict[str, Any]:
    """docs/commands.md describes the keys."""
    pixels, objects = dataset.pixels(), dict(enumerate(dataset.classes[1:], 1))
    boxes = [box.label for example in dataset.examples("all").values() for box in example.boxes]
    return {
        "format": dataset.format,
        "classes": dataset.classes,
        "images": len(dataset.rows("all")),
        "validation": [dataset.name(row) for row in dataset.rows("validation")],
        "own_split": dataset.own_split,
        "values": dataset.meanings,
        "images_by_class": image_counts(dataset),
        "pixels": {name: pixels.get(label, 0) for label, name in objects.items()},
        "background_pixels": pixels.get(BACKGROUND, 0),
        "ignored_pixels": pixels.get(IGNORE, 0),
        "boxes": {name: boxes.count(label) for label, name in objects.items() if label in boxes},
        "value_range": dataset.depth.value_range,
        "bands": dataset.depth.bands,
        "notes": dataset.notes,
        "faults": dataset.skipped,
    }
