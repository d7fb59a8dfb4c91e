"""The digests that keys are made of: of settings, of the code that a stage runs, and of data on disk."""

import ast
import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from wfil.data.listing import walk
from wfil.data.readers import DATA_SUFFIXES
from wfil.errors import WfilError
from wfil.files import write_bytes
from wfil.progress import track

SOURCE_ROOT = Path(__file__).parents[2]
# These cannot change a result. Settings enter a key by their values.
NEUTRAL_MODULES = {"wfil.errors", "wfil.progress", "wfil.recipes", "wfil.workflow.job", "wfil.workflow.hashing"}
SETTLED_NS = 2 * 10**9  # File systems with coarse clocks can hide a second edit within this time.


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def code_digest(module: str) -> str:
    """Covers the module and all that it imports from wfil, but not comments, docstrings or layout."""
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in digests and name not in NEUTRAL_MODULES:
            digests[name], imports = _parsed(name)
            waiting += imports
    return digest(digests)


def code_has_changed(digests: dict[str, str]) -> bool:
    """Reads the modules again, since this may be the process that planned the job."""
    code_digest.cache_clear()
    _parsed.cache_clear()
    return any(code_digest(module) != planned for module, planned in digests.items())


def _source(module: str) -> Path | None:
    path = SOURCE_ROOT.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    path = _source(module)
    assert path
    tree, imports = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "wfil":
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            imports += [name if name.islower() and _source(name) else node.module for name in inner]
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
    if path.name == "__init__.py":  # A package may find its modules by itself, as the readers' does.
        imports += [f"{module}.{file.stem}" for file in path.parent.glob("[!_.]*.py")]
    templates = [file.read_text(encoding="utf-8") for file in path.parent.glob(f"{path.stem}.html")]
    return digest([ast.unparse(tree), templates]), imports


def file_digest(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise WfilError(f"{path} cannot be read ({error.strerror}). Restore the file, or correct the path.") from None


def manifest(root: Path, memory: Path) -> dict[str, str]:
    """The digest of each data file, by its path below `root`.

    Sizes and times, remembered in the folder `memory`, decide only whether a file is read again.
    """
    root = root.resolve()
    memo = memory / f"{digest(str(root))}.json"
    known = json.loads(memo.read_bytes()) if memo.exists() else {}
    stamps, settled, prefix = {}, time.time_ns() - SETTLED_NS, len(str(root)) + 1
    for entry in walk(root, DATA_SUFFIXES):
        status = entry.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        stamps[entry.path[prefix:]] = stamp if status.st_ctime_ns < settled else ""
    changed = [name for name, stamp in stamps.items() if not stamp or known.get(name, [""])[0] != stamp]
    if changed:
        with ThreadPoolExecutor(4) as pool:
            digests = track(pool.map(file_digest, (root / name for name in changed)), f"Reading {root}", len(changed))
            known |= {name: [stamps[name], content] for content, name in zip(digests, changed, strict=True)}
        write_bytes(memo, json.dumps({name: known[name] for name in stamps}).encode())
    return {name: known[name][1] for name in stamps}
