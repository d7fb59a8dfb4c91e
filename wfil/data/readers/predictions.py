"""wfil's own predictions, perhaps corrected by hand: `masks/` and `overlays/` beside `classes.csv`."""

from collections.abc import Sequence
from pathlib import Path

from wfil.data.ledger import Ledger, Line
from wfil.data.legend import chosen_legend
from wfil.data.listing import is_image
from wfil.data.readers.masks import Pair, add_pairs
from wfil.data.source import Source, normal, split_of
from wfil.errors import WfilError

SUFFIXES = (".csv",)


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    present = set(files)
    tables = [file for file in files if file.name == "classes.csv" and _is_beside_predictions(file, present)]
    if not tables:
        return None
    source = Source("wfil's predictions")
    outputs = [table.with_name(folder) for table in tables for folder in ("masks", "overlays")]
    images = [file for file in files if is_image(file) and not any(map(file.is_relative_to, outputs))]
    by_name = _by_name(images, root)
    for table in tables:
        folder, written, pairs = table.with_name("masks"), Ledger(table.parent).lines(), []
        for mask in (file for file in files if is_image(file) and file.is_relative_to(folder)):
            name = normal(mask.relative_to(folder).with_suffix("").as_posix())
            try:
                image = _image_of(mask, by_name.get(name, []), written.get(mask), table.parent)
                pairs.append(Pair(image, mask, split_of(mask, root)))
            except WfilError as error:
                source.problems.append(str(error))
        add_pairs(source, pairs, chosen_legend(names, [table], source), root)
    return source


def _is_beside_predictions(table: Path, files: set[Path]) -> bool:
    made_by_wfil = table.with_name("areas.csv") in files or table.with_name("overlays").is_dir()
    return made_by_wfil and table.with_name("masks").is_dir()


def _by_name(images: list[Path], root: Path) -> dict[str, list[Path]]:
    """Under every name that a mask of each could have: any end of its path, with or without the suffix."""
    found: dict[str, list[Path]] = {}
    for image in images:
        for parts in (image.relative_to(root).parts, image.relative_to(root).with_suffix("").parts):
            for start in range(len(parts)):
                found.setdefault(normal("/".join(parts[start:])), []).append(image)
    return found


def _image_of(mask: Path, namesakes: list[Path], record: Line | None, folder: Path) -> Path:
    """A copy among the data, or else the image where it lay when it was predicted."""
    if record:
        candidates = [*namesakes, folder / record.image]
        namesakes = [image for image in candidates if record.was_made_from(image)][:1]
    if len(namesakes) > 1:
        raise WfilError(f"{mask} could belong to {namesakes[0]} or to {namesakes[1]}. Keep one of them.")
    if not namesakes:
        raise WfilError(f"The image that {mask} was made from is missing or changed. Copy it to {folder / 'images'}.")
    return namesakes[0]
