"""From a user's labelled images to a lesson for one model: which classes it teaches, and under which labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wfil.data.examples import Example, Examples, relabelling, showing
from wfil.data.source import BACKGROUND, IGNORE, MAX_CLASSES, Classes, normal, twins
from wfil.errors import WfilError
from wfil.progress import log


def renamed(given: Examples, new_names: Mapping[str, str], where: str) -> Examples:
    """Classes that get the same name are merged."""
    if not new_names:
        return given
    new_names = {normal(old): new for old, new in new_names.items()}
    _require_classes(list(new_names), given, where)
    classes, table = Classes(), relabelling(given.classes, given.classes)
    table[: len(given.classes)] = [classes.label(new_names.get(name, name)) for name in given.classes]
    colours = {new_names.get(name, name): colour for name, colour in given.colours.items()}
    labelled = [example.relabelled(table) for example in given.labelled]
    return replace(given, classes=classes.names, labelled=labelled, colours=colours)


def require_no_twins(known: Sequence[str], names: Sequence[str], where: str) -> None:
    """Names that nearly match would split one class in two."""
    for group in twins([*known, *names]):
        if unknown := [name for name in group[1:] if name not in known]:
            raise WfilError(
                f"{where} has the class '{unknown[0]}', and there is also '{group[0]}'. If they are one class, add "
                f"--rename '{unknown[0]}={group[0]}'. If they are two, rename it to something more distinct."
            )


def lesson_for(
    known: list[str],
    given: Examples,
    where: str,
    only: Sequence[str] = (),
    fully_labelled: bool = False,
    unlabelled: Sequence[Example] = (),
) -> Examples:
    """`known` are the model's classes. `where` is what messages call `given`.

    Masks are taken at their word for the classes that they show, and an empty mask for every class. A list that only
    names a class says nothing: it is often that of a whole project, whose other classes were left unlabelled here.
    """
    taught = _taught_classes(known, given, where, [normal(name) for name in only])
    require_no_twins(known, taught, where)
    classes = list(dict.fromkeys([*known, *taught]))
    if len(classes) - 1 > MAX_CLASSES:
        raise WfilError(f"A model holds at most {MAX_CLASSES} classes. Teach fewer, or start a second model.")
    table = relabelling(given.classes, classes)
    labelled = [replace(example.relabelled(table), fully_labelled=_is_empty(example)) for example in given.labelled]
    if len(classes) == 2 and len(known) == 1 and not showing(labelled, BACKGROUND):
        raise WfilError(f"Nothing in {where} marks background. Label some of it too, with the name 'background'.")
    labels = [classes.index(name) for name in taught]
    return Examples(
        classes, labelled, labels, fully_labelled, unlabelled=unlabelled, depth=given.depth, colours=given.colours
    )


def _is_empty(example: Example) -> bool:
    return example.areas.keys() - {IGNORE} == {BACKGROUND}


def _require_classes(names: Sequence[str], given: Examples, where: str) -> None:
    if unknown := [name for name in names if name not in given.classes[1:]]:
        raise WfilError(f"There is no class '{unknown[0]}' in {where}. Choose from: {', '.join(given.classes[1:])}.")


def _taught_classes(known: list[str], given: Examples, where: str, only: list[str]) -> list[str]:
    """The classes that the examples show, new or known. Empty masks alone correct the known ones."""
    _require_classes(only, given, where)
    wanted = list(dict.fromkeys(only)) or given.classes[1:]
    shown = [name for name in wanted if showing(given.labelled, given.classes.index(name))]
    if not shown and any(map(_is_empty, given.labelled)):
        require_no_twins(known, wanted, where)
        if corrected := [name for name in wanted or known[1:] if name in known]:
            return corrected
    absent = [name for name in wanted if name not in shown]
    if absent and (only or not shown):
        raise WfilError(f"No mask in {where} shows {', '.join(absent)}. Label at least one image for each class.")
    if not shown:
        raise WfilError(f"All masks in {where} are empty. Label at least one object.")
    if new := ", ".join(name for name in absent if name not in known):
        log.warning(f"No mask in {where} shows {new}, so the model does not learn that. Label at least one image.")
    return shown
