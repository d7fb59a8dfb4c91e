"""Options and output that several commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from wfil.data.dataset import Dataset

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    meaning = (
        "What the masks' values 0, 1, 2... mean, such as background,crack,rust. The default is the folder's own list."
    )
    command = click.option("--skip-bad", is_flag=True, help="Go on without faulty files.")(command)
    return click.option("--classes", type=names, default="", metavar="NAMES", help=meaning)(command)


def show(title: str, values: Mapping[str, Any]) -> None:
    width = max(map(len, values), default=0)
    lines = (
        f"  {name:{width}}  {f'{value:5.1f}' if isinstance(value, float) else value}" for name, value in values.items()
    )
    click.echo("\n".join([title, *lines]))


def describe(dataset: "Dataset") -> None:
    from wfil.data.folder import image_counts

    sizes = ", ".join(f"{len(dataset.rows(part))} {part}" for part in ("train", "validation"))
    click.echo(f"Format: {dataset.format}")
    click.echo(f"Images: {len(dataset.rows('all'))} ({sizes}{'' if dataset.own_split else '; split by wfil'})")
    show("Images of each class:", {name: count or "none" for name, count in image_counts(dataset).items()})
    for note in dataset.notes:
        click.echo(f"Note: {note}")
