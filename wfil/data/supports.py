"""The K labelled images from which each novel class is learnt."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from wfil.data.source import normal
from wfil.data.task import Task
from wfil.errors import WfilError


def draw_supports(task: Task, shots: int, seed: int, min_area: int) -> list[list[int]]:
    """Rows for each novel class. Drawn one shot at a time across the classes, so fewer shots are a prefix of more."""
    candidates = [_candidates(task, label, seed, min_area) for label in task.novel]
    supports: list[list[int]] = [[] for _ in task.novel]
    used: set[int] = set()
    for _ in range(shots):
        for rows, chosen in zip(candidates, supports, strict=True):
            # An unused image if there is one, or else the one that this class has used least.
            row = next((row for row in rows if row not in used), None)
            chosen.append(min(rows, key=chosen.count) if row is None else row)
            used.add(chosen[-1])
    return supports


def _candidates(task: Task, label: int, seed: int, min_area: int) -> list[int]:
    """Images where the class is large enough, shuffled, and then the others from the largest down."""
    areas = task.training_areas(label)
    large = [row for row, area in areas.items() if area >= min_area]
    small = sorted((row for row, area in areas.items() if area < min_area), key=lambda row: -areas[row])
    return np.random.default_rng([seed, label]).permutation(large).tolist() + small


def listed_supports(task: Task, label: int, names: Sequence[str]) -> list[int]:
    """Rows of the images that a user listed for a class, by path, file name or stem."""
    rows: dict[str, list[int]] = {}
    for row in task.training_areas(label):
        path = PurePosixPath(normal(task.dataset.name(row)))
        for spelling in {str(path), path.name, path.stem}:
            rows.setdefault(spelling, []).append(row)
    found = [rows.get(normal(name).replace("\\", "/"), []) for name in names]
    if unclear := [name for name, matches in zip(names, found, strict=True) if len(matches) != 1]:
        raise WfilError(
            f"supports: {', '.join(unclear)} should each name one training image that shows "
            f"'{task.dataset.classes[label]}'. Give its path below {task.dataset.root}."
        )
    return [row for (row,) in found]


def require_examples(task: Task) -> None:
    if missing := [task.dataset.classes[label] for label in task.novel if not task.training_areas(label)]:
        raise WfilError(
            f"No training image in {task.dataset.root} shows {', '.join(missing)}. "
            "Label at least one for each, or take them off the novel classes."
        )


def require_whole_list(task: Task, listed: Iterable[str], where: str) -> None:
    """A file of supports must fit the fold, or its classes' supports would be drawn without a word."""
    if odd := set(map(normal, listed)) ^ {task.dataset.classes[label] for label in task.novel}:
        raise WfilError(f"{where} must list the fold's novel classes. Add or remove: {', '.join(sorted(odd))}.")


def choose_supports(
    task: Task, shots: int, seed: int, min_area: int, listed: Mapping[str, Sequence[str]]
) -> list[list[int]]:
    """Drawn supports, but for the classes whose supports are listed."""
    require_examples(task)
    supports = draw_supports(task, shots, seed, min_area)
    for name, images in listed.items():
        if (label := task.dataset.label(name)) in task.novel:
            supports[task.novel.index(label)] = listed_supports(task, label, images)
    return supports
