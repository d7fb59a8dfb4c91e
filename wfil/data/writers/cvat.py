"""CVAT for images, version 1.1. Objects are masks, which keep holes and take CVAT's brush."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from wfil.data.colours import Colours, as_hex
from wfil.data.writers.common import Annotated, run_lengths

IMAGES, DOCUMENT = "images", "annotations.xml"


def label_file(image: PurePosixPath) -> None:
    return None


def for_image(image: Annotated, classes: Mapping[int, str]) -> Element:
    element = Element("image", name=str(image.name), width=str(image.size[1]), height=str(image.size[0]))
    for found in image.objects:
        box, inside = found.box, found.inside
        runs = run_lengths(np.flatnonzero(np.diff(inside.ravel(), prepend=False)), inside.size)
        about = {"label": classes[box.label], "source": "auto", "occluded": 0, "rle": ", ".join(map(str, runs))}
        about |= {"left": box.left, "top": box.top, "width": inside.shape[1], "height": len(inside), "z_order": 0}
        SubElement(element, "mask", {key: str(value) for key, value in about.items()})
    return element


def for_folder(images: Sequence[Element], classes: Mapping[int, str], colours: Colours) -> bytes:
    document = Element("annotations")
    SubElement(document, "version").text = "1.1"
    task = SubElement(SubElement(document, "meta"), "task")
    SubElement(task, "size").text, SubElement(task, "mode").text = str(len(images)), "annotation"
    labels = SubElement(task, "labels")
    for label, name in classes.items():
        entry = SubElement(labels, "label")
        for tag, text in {"name": name, "color": as_hex(colours[label]), "type": "any", "attributes": ""}.items():
            SubElement(entry, tag).text = text
    for number, image in enumerate(images):
        image.set("id", str(number))
        document.append(image)
    indent(document)
    return tostring(document, "utf-8", xml_declaration=True)
