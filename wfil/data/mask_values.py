"""Decides, for a dataset as a whole, what each value of its masks means. Where there are two meanings, it asks."""

from collections.abc import Iterable

from wfil.data.legend import Legend
from wfil.data.mask_files import COLOUR, WHITE, listed
from wfil.data.source import BACKGROUND, IGNORE, reserved
from wfil.errors import WfilError

WHITES = {255, 65535}
MANY_VALUES = 5

Meanings = dict[int, str]  # A mask's code -> the class's name.


def settled(legend: Legend, masks: Iterable[set[int]], where: object) -> Meanings:
    """`masks` gives the codes of each mask, with greys as numbers. It is read only as far as is needed."""
    names = legend.names
    if legend.spans:
        found = set[int]().union(*masks)
        return {code: name for span, name in legend.spans.items() for code in sorted(found) if code in span} | names
    if legend.stated or any(code & COLOUR for code in names):
        return _as_stated(legend, masks, where)

    objects = {value: name for value, name in names.items() if reserved(name) is None}
    starts_with_background = reserved(names.get(0, "")) == BACKGROUND
    found, mixed = set[int](), False
    for codes in masks:
        found |= codes
        mixed |= len(codes - {0}) > 1
        if starts_with_background and len(objects) > 1 and {0, max(objects)} <= found:
            return names

    if found <= {0} and (not names or len(objects) == len(names)):
        return {0: "background"} | dict(enumerate(objects.values(), 1))
    if not names:
        raise unnamed_error(f"The masks in {where} hold {_spelt(found)}, and nothing says what that means.", found)
    if not found & {0, IGNORE} and found == {value + 1 for value in names} and len(names) > 1:
        return {value + 1: name for value, name in names.items()}
    if len(objects) == 1 and list(names) == ([0, 1] if starts_with_background else [0]):
        return _one_class(next(iter(objects.values())), found, mixed, where)
    _require_clear_start(legend, found, where)
    _require_clear_white(legend, objects, found, where)
    return names


def _as_stated(legend: Legend, masks: Iterable[set[int]], where: object) -> Meanings:
    """A list that gives values or colours is believed, unless the masks are black and white and it omits white."""
    if not legend.names.keys().isdisjoint({IGNORE, WHITE}):
        return legend.names
    found = set[int]()
    for codes in masks:
        if (found := found | codes) - {0, IGNORE}:
            return legend.names
    objects = {value: name for value, name in legend.names.items() if reserved(name) is None and not value & COLOUR}
    if IGNORE in found and len(objects) == 1 and 0 not in objects:
        return legend.names | dict.fromkeys([IGNORE], *objects.values())
    _require_clear_white(legend, objects, found, where)
    return legend.names


def _one_class(name: str, found: set[int], mixed: bool, where: object) -> Meanings:
    """`mixed` says that some mask holds two values other than 0."""
    values = found - {0}
    if len(values) <= 1 or (not mixed and values <= {1, *WHITES}):  # Some files may be 0/1, and others 0/255.
        return {0: "background"} | dict.fromkeys(sorted(values) or [1], name)
    if 1 in values and len(values) < MANY_VALUES:  # 255 is unlabelled, and any other value is its file's fault.
        return {0: "background", 1: name}
    raise unnamed_error(f"The masks in {where} hold {_spelt(found)}, but only '{name}' is named.", found, name)


def _require_clear_start(legend: Legend, found: set[int], where: object) -> None:
    first, last = legend.names[0], max(legend.names)
    if reserved(first) == BACKGROUND and found and not found & {0, IGNORE} and not max(found) & COLOUR:
        raise WfilError(
            f"No mask in {where} holds 0, which is '{first}' in {legend.origin}. If the values count from 1, "
            f"write the first name as '{first}:1'. If the images show no background, write '{first}:0'."
        )
    ends_with_void = reserved(legend.names[last]) == IGNORE and last in found - {IGNORE}
    if reserved(first) is None and not ends_with_void:
        raise WfilError(
            f"The masks in {where} hold {_spelt(found)}, and {legend.origin} begins with '{first}'. "
            f"Put 'background' first if 0 is background. If 0 is '{first}', write the first name as '{first}:0'."
        )


def _require_clear_white(legend: Legend, objects: Meanings, found: set[int], where: object) -> None:
    """255 is unlabelled, unless it looks as if it stood in for a class."""
    absent = [value for value in objects if value not in found]
    if IGNORE not in found or IGNORE in legend.names or not absent or found - legend.names.keys() - {IGNORE}:
        return
    if absent == [max(objects)] or found <= {0, IGNORE}:
        name = objects[absent[-1]]
        raise WfilError(
            f"The masks in {where} hold 255, but no {absent[-1]}, which is '{name}' in {legend.origin}. "
            f"If 255 is a class, write it as in '{name}:255'. If it marks unlabelled pixels, add 'void:255'."
        )


def _spelt(found: set[int]) -> str:
    if any(code & COLOUR for code in found):
        colours = (code if code > 255 else COLOUR | code * 0x010101 for code in found)
        return f"the colours {listed(colours)}"
    return f"the values {listed(found)}"


def unnamed_error(problem: str, found: set[int], name: str = "NAME") -> WfilError:
    """With the way to name these values, by what they look like."""
    values = found - {0, IGNORE}
    if len(found - {0}) == 1:
        return WfilError(f"{problem} Name the class with --classes background,{name}, or in a classes.txt.")
    if any(code & COLOUR for code in found):
        return WfilError(
            f"{problem} Add a classes.txt with one line for each colour, such as 'rust:200,30,30'. "
            "If smoothed edges made some of them, export the masks without smoothing."
        )
    if IGNORE in found and len(values) >= MANY_VALUES and len(values) < max(values) > 127:
        return WfilError(
            f"{problem} Their edges look smoothed, as after resizing. Export them without smoothing, "
            f"or cut them halfway with --classes background:0-127,{name}:128-255."
        )
    if len(values) >= MANY_VALUES:
        return WfilError(
            f"{problem} If these are numbered objects of one class, merge them with --classes background,{name}:1- "
            "(1 and above). Otherwise name each value, in --classes or on the lines of a classes.txt."
        )
    return WfilError(
        f"{problem} Name each value in a classes.txt, or as in --classes background:0,"
        f"{','.join(f'NAME{value}:{value}' for value in sorted(values))}. Unless you name it, 255 is ignored. "
        f"If they are numbered objects of one class, give --classes background,{name}:1- instead."
    )
