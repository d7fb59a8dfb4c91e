"""Options and output that several commands share."""

import re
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
    """Split at commas, but not at those inside a colour such as rust:200,30,30."""
    return [name.strip() for name in re.findall(r"[^,]+:\s*\d+,\s*\d+,\s*\d+\b|[^,]+", text) if name.strip()]


def numbers(text: str) -> list[int]:
    return [int(number) for number in names(text)]


def renaming(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    """A name may itself begin with an equals sign."""
    matches = [re.fullmatch("(.+?)=(.+)", pair) for pair in pairs]
    if not all(matches):
        raise click.BadParameter("Write OLD=NEW, as in Crack=crack.")
    return {match[1].strip(): match[2].strip() for match in matches if match}


def image_options(command: Callable[..., None]) -> Callable[..., None]:
    bands = "Which one to three bands to use, counted from 1, such as 3,2,1. A model remembers them."
    values = "The values that are black and white in images of more than 8 bits. The default is measured."
    command = click.option("--value-range", type=(float, float), metavar="LOW HIGH", help=values)(command)
    return click.option("--bands", type=numbers, default="", metavar="NUMBERS", help=bands)(command)


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    meaning = (
        "What the masks' values 0, 1, 2... mean, such as background,crack,rust. The default is the folder's own list."
    )
    command = click.option("--skip-bad", is_flag=True, help="Go on without faulty files.")(command)
    return click.option("--classes", type=names, default="", metavar="NAMES", help=meaning)(command)


device_option = click.option(
    "--device", default="auto", metavar="NAME", help="cpu, cuda, cuda:1 or mps. The default is a GPU if there is one."
)


def hardware_options(command: Callable[..., None]) -> Callable[..., None]:
    meaning = "auto, fp32, bf16, fp16 or int8. The default is the fastest that the device has."
    return device_option(click.option("--precision", default="auto", metavar="NAME", help=meaning)(command))


rename_option = click.option(
    "--rename", multiple=True, callback=renaming, metavar="OLD=NEW", help="Give one of the data's classes another name."
)


def show(title: str, values: Mapping[str, Any]) -> None:
    width = max(map(len, values), default=0)
    lines = (
        f"  {name:{width}}  {f'{value:5.1f}' if isinstance(value, float) else value}" for name, value in values.items()
    )
    click.echo("\n".join([title, *lines]))


def describe(dataset: Dataset) -> None:
    from wfil.data.findings import findings

    found = findings(dataset)
    sizes = ", ".join(f"{len(dataset.rows(part))} {part}" for part in ("train", "validation"))
    click.echo(f"Format: {dataset.format}")
    click.echo(f"Images: {found['images']} ({sizes}{'' if dataset.own_split else '; split by wfil'})")
    for words in dataset.depth.in_words():
        click.echo(words)
    if dataset.meanings:
        click.echo("\n  ".join(["In the masks:", *dataset.meanings]))

    pixels = {"background": found["background_pixels"], **found["pixels"], "ignored pixels": found["ignored_pixels"]}
    rows = {}
    for name, count in pixels.items():
        rows[name] = f"{count / sum(pixels.values()):7.2%}"
        rows[name] += f"  in {found['images_by_class'][name]} images" if name in found["pixels"] else ""
        rows[name] += f", with {found['boxes'][name]} boxes" if name in found["boxes"] else ""
    show("Share of all pixels:", rows)
    for note in dataset.notes:
        click.echo(f"Note: {note}")
