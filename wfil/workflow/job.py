"""A job as it is frozen on disk before it is submitted. It reads nothing from the configuration after that."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from wfil.recipes import Group

JOB = "job.json"
RECORD = "record.json"
"""Written last, with the resolved settings and versions. It is the proof that a stage's files are whole."""
DONE = "done"
"""What Snakemake is told to expect. It deletes declared outputs freely, and this one costs nothing to make again."""
FAILURE = "failure.txt"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Job:
    folder: Path
    title: str
    code: dict[str, str]
    settings: dict[str, Any]
    inputs: dict[str, str]
    """Other stages' folders, relative to the store."""
    options: dict[str, Any]
    """What cannot change the result, and so is no part of the key: where the data lies, threads and the like."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, **json.loads((folder / JOB).read_bytes()))

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    @property
    def store(self) -> Path:
        return self.folder.parents[1]

    @property
    def published(self) -> list[Path]:
        """The files that this job writes into an experiment's folder, if it is such a job."""
        return [Path(path) for path in self.options.get("publish", [])]

    @property
    def record(self) -> Path:
        return self.published[0].with_suffix(".json") if self.published else self.folder / RECORD

    def is_finished(self) -> bool:
        if not self.published:
            return self.record.exists()
        present = all(path.exists() for path in (self.record, *self.published))
        return present and json.loads(self.record.read_bytes())["key"] == self.folder.name

    def discard(self) -> None:
        """The proofs go first, so that a half-deleted stage never counts as finished."""
        for name in (DONE, RECORD):
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.folder)

    def input(self, name: str) -> Path:
        return self.store / self.inputs[name]

    def read(self, group: type[Group]) -> Group:
        return group(**{name: self.settings[name] for name in group.model_fields if name in self.settings})

    def remedy(self, name: str) -> str:
        return f"Delete {self.input(name)}, and it will be made again."
