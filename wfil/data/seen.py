"""Digests by which a model knows the images that it was taught with, without holding them."""

from collections.abc import Iterable

from wfil.data.examples import Example, pixel_fingerprint
from wfil.data.images import fingerprint

LENGTH = 12  # Hexadecimal digits.


def file_digests(examples: Iterable[Example]) -> list[str]:
    """These need no decoding, which suits a base model's many images, but they know only the same files."""
    return sorted({example.fingerprint[:LENGTH] for example in examples})


def digests(example: Example) -> set[str]:
    """These know the same pixels in any file or array, and Roboflow's augmented copies."""
    found = {pixel_fingerprint(example.image())}
    if ".rf." in example.name:
        found.add(fingerprint(example.photo.encode()))
    return {digest[:LENGTH] for digest in found}


def was_seen(example: Example, seen: set[str]) -> bool:
    return bool(seen) and (example.fingerprint[:LENGTH] in seen or not seen.isdisjoint(digests(example)))
