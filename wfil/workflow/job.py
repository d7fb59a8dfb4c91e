"""One job, as Snakemake hands it over, and the record that it leaves."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

JOB = "job.json"
RECORD = "record.json"
STATE = Path(".snakemake/wfil")  # Nothing here is precious.


@dataclass(frozen=True)
class Job:
    title: str
    key: str
    spec: dict[str, Any]
    wildcards: dict[str, str]
    input_files: dict[str, list[str]]
    output_files: dict[str, str]
    log: str
    threads: int

    @property
    def folder(self) -> Path:
        return Path(self.log).parent

    @property
    def settings(self) -> dict[str, Any]:
        return self.spec["settings"]

    @property
    def options(self) -> dict[str, Any]:
        return self.spec["options"]

    def inputs(self, name: str) -> list[Path]:
        return [Path(file) for file in self.input_files.get(name, [])]

    def input(self, name: str) -> Path:
        [path] = self.inputs(name)
        return path

    def output(self, name: str) -> Path:
        return Path(self.output_files[name])


def read_record(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def is_whole(record: Path) -> bool:
    """Whether the files that a job wrote are all there, at the sizes that its record gives."""
    sizes = read_record(record).get("sizes")
    return sizes is not None and all(size_of(record.parent / name) == size for name, size in sizes.items())


def size_of(path: Path) -> int | None:
    return 0 if path.is_dir() else path.stat().st_size if path.exists() else None
