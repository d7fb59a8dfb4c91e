"""The supports of every fold and seed, as an experiment's supports.yaml lists them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from wfil.errors import WfilError
from wfil.files import read_yaml

BySeed = dict[int, dict[str, Annotated[list[str], Field(min_length=1)]]]


@cache
def _read(path: Path) -> dict[int, BySeed]:
    if not path.is_file():
        raise WfilError(f"supports_file: {path} is not a file. Give the supports.yaml of an experiment.")
    try:
        return TypeAdapter(dict[int, BySeed]).validate_python(read_yaml(path, as_text=True))
    except ValidationError as error:
        fault = error.errors()[0]
        where = " > ".join(map(str, fault["loc"])) or "its start"
        raise WfilError(
            f"{path} should list folds, their seeds, their classes and then images. Correct {where}: {fault['msg']}."
        ) from None


def supports_in(path: Path, fold: int, seeds: Sequence[int]) -> dict[str, dict[str, list[str]]]:
    """By seed, as text, since that is how a wildcard and JSON have it."""
    listed = _read(path.expanduser()).get(fold, {})
    if missing := set(seeds) - listed.keys():
        raise WfilError(f"{path} has no supports for fold {fold}, seed {min(missing)}. Add them, or run the others.")
    return {str(seed): classes for seed, classes in listed.items()}
