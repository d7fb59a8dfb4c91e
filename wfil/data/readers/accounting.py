"""What holds for every format: no image is labelled twice, and no file that looks like data goes unmentioned."""

from collections import Counter, defaultdict
from pathlib import Path

from wfil.data.listing import IMAGE_SUFFIXES
from wfil.data.source import Source, twins
from wfil.errors import WfilError
from wfil.files import read_json

LOOK_LIKE_DATA = (*IMAGE_SUFFIXES, ".json", ".xml")


def account_for(files: list[Path], root: Path, source: Source) -> None:
    _note_unused(files, root, source)
    _drop_labelled_twice(source)
    for group in twins(source.classes.names):
        source.notes.append(f"'{group[0]}' and '{group[1]}' look like one class, but are spelt differently.")


def _drop_labelled_twice(source: Source) -> None:
    counts = Counter(entry.image for entry in source.entries)
    documents = defaultdict(list)
    for entry in source.entries:
        if counts[entry.image] > 1:
            documents[entry.image].append(str(entry.label_file))
    for image, names in documents.items():
        source.problems.append(f"{image} is labelled {len(names)} times, in {' and '.join(names)}. Keep one of them.")
    source.entries = [entry for entry in source.entries if counts[entry.image] == 1]


def _note_unused(files: list[Path], root: Path, source: Source) -> None:
    used = {file for entry in source.entries for file in (entry.image, entry.label_file)} | set(source.legends)
    reported = "\n".join(source.problems)
    unused = defaultdict(list)
    for file in files:
        if file not in used and file.name.lower().endswith(LOOK_LIKE_DATA) and str(file) not in reported:
            unused[file.relative_to(root).parent.parts[:1]].append(file.relative_to(root))
    for first, *others in unused.values():
        source.notes.append(
            f"{first}{f' and {len(others)} more' if others else ''}: not used, since no label or image goes with that."
        )


def unreadable_documents(files: list[Path]) -> list[str]:
    """Why no format was recognised, if a broken JSON file is the cause."""
    problems = []
    for file in (file for file in files if file.suffix.lower() == ".json"):
        try:
            read_json(file)
        except WfilError as error:
            problems.append(str(error))
    return problems
