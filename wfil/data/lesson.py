"""From a user's labelled images to a lesson for one model: which classes it teaches, and under which labels."""

from collections.abc import Sequence

from wfil.data.examples import Example, Examples, relabelling, showing
from wfil.data.source import MAX_CLASSES, normal
from wfil.errors import WfilError
from wfil.progress import log


def lesson_for(
    known: list[str],
    given: Examples,
    where: str,
    only: Sequence[str] = (),
    fully_labelled: bool = False,
    unlabelled: Sequence[Example] = (),
) -> Examples:
    """`known` are the model's classes. `where` is what messages call `given`."""
    taught = _taught_classes(known, given, where, [normal(name) for name in only])
    classes = list(dict.fromkeys([*known, *taught]))
    if len(classes) - 1 > MAX_CLASSES:
        raise WfilError(f"A model holds at most {MAX_CLASSES} classes. Teach fewer, or start a second model.")
    table = relabelling(given.classes, classes)
    labelled = [example.relabelled(table) for example in given.labelled]
    return Examples(classes, labelled, [classes.index(name) for name in taught], fully_labelled, unlabelled=unlabelled)


def _taught_classes(known: list[str], given: Examples, where: str, only: list[str]) -> list[str]:
    """The new classes that the examples show. If there is none, the examples are more of the known classes."""
    if unknown := [name for name in only if name not in given.classes[1:]]:
        raise WfilError(f"There is no class '{unknown[0]}' in {where}. Choose from: {', '.join(given.classes[1:])}.")
    wanted = list(dict.fromkeys(only)) or given.classes[1:]
    shown = [name for name in wanted if showing(given.labelled, given.classes.index(name))]
    if absent := ", ".join(name for name in wanted if name not in shown):
        if only or not shown:
            raise WfilError(f"No mask in {where} shows {absent}. Label at least one image for each class.")
        log.warning(f"No mask in {where} shows {absent}. They are left out; to teach them, label at least one image.")
    if not shown:
        raise WfilError(f"All masks in {where} are empty. Label at least one object.")
    return shown if only else [name for name in shown if name not in known] or shown
