"""Which of the store's folders the experiments still use, and the lock that keeps a second run out."""

import os
import shutil
from pathlib import Path
from typing import IO

from wfil.errors import WfilError
from wfil.files import digest, read_json, write_json
from wfil.locks import try_lock
from wfil.workflow.store import RESULTS, SPEC

WANTED = ".wanted.json"  # In each experiment's folder, so it moves with the project.


def lock_results() -> IO[str]:
    if not (lock := try_lock(RESULTS / ".lock")):
        raise WfilError(f"Another run is using {RESULTS.resolve()}. Wait for it to end, or stop it.")
    return lock


def claim(store: Path, experiment: str, stem: str, folders: set[str], finished: bool) -> None:
    """Keeps the folders that a file needs. Those of its earlier requests are given up only once it is finished."""
    wanted = read_json(path) if (path := RESULTS / experiment / WANTED).exists() else {}
    write_json(path, wanted | {stem: sorted(folders.union([] if finished else wanted.get(stem, [])))})
    _tell(store)


def unused_folders(store: Path) -> list[Path]:
    """Deleting an experiment's folder gives up its requests. Other projects keep all that they last claimed."""
    _tell(store)
    used = {folder for file in store.glob("projects/*.json") for folder in read_json(file)["folders"]}
    return sorted(file.parent for file in store.glob(f"*/{SPEC}") if file.parent.name not in used)


def remove(folder: Path) -> None:
    """The description goes last, so that a half-removed folder is still found."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name == SPEC):
        (shutil.rmtree if path.is_dir() else os.unlink)(path)
    folder.rmdir()


def _tell(store: Path) -> None:
    project = os.path.relpath(RESULTS.resolve(), store.resolve())
    # A new project in the place of a moved one must not inherit its claim, and so give it up.
    identity = [project] if project == ".." else [project, RESULTS.stat().st_ino]
    folders = {name for file in RESULTS.glob(f"*/{WANTED}") for names in read_json(file).values() for name in names}
    write_json(store / "projects" / f"{digest(identity)}.json", {"results": project, "folders": sorted(folders)})
