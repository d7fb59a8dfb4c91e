"""The store: one folder for each distinct computation, named by a key of all that decides its result."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wfil.errors import WfilError
from wfil.files import digest, write_json
from wfil.workflow.code import code_digest

RESULTS = Path("results")
DEFAULT_STORE = RESULTS / "_store"
SPEC = "spec.json"

Folders = dict[str, list[str]]
"""By role, the folders of other jobs below the store. They may hold the wildcard {seed}."""


@dataclass(frozen=True)
class Spec:
    """What the jobs of one folder compute. Their fold, seed and step are wildcards below it."""

    rule: str
    name: str
    settings: dict[str, Any]
    modules: list[str]
    code: str
    needs: Folders
    after: Folders
    """What must come first but cannot change the result, such as the feature cache."""
    options: dict[str, Any]
    """What cannot change the result, such as where the data lies."""

    @property
    def key(self) -> str:
        return digest([self.rule, self.settings, self.code, self.needs])

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.key}"

    @property
    def inputs(self) -> Folders:
        return self.needs | self.after


def specify(
    rule: str,
    name: str,
    settings: dict[str, Any],
    needs: Folders | None = None,
    after: Folders | None = None,
    modules: Sequence[str] = (),
    **options: Any,
) -> Spec:
    """`modules` are those that the rule's own module finds by name, such as a learner's."""
    modules = [f"wfil.workflow.jobs.{rule}", *modules]
    return Spec(rule, name, settings, modules, code_digest(modules), needs or {}, after or {}, options)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._specs: dict[str, Spec] = {}

    def add(self, spec: Spec) -> str:
        return self._specs.setdefault(spec.key, spec).folder

    def spec(self, folder_or_key: str) -> Spec:
        """As planned, or else as an earlier process froze it. So editing the settings cannot affect a queued job."""
        key = folder_or_key.partition("/")[0].rpartition("-")[2]
        if key not in self._specs:
            if not (files := list(self.path.glob(f"*-{key}/{SPEC}"))):
                raise WfilError(f"{self.path} holds nothing with the key {key}. Ask for a file of an experiment.")
            self._specs[key] = Spec(**json.loads(files[0].read_bytes()))
        return self._specs[key]

    def all_before(self, spec: Spec) -> set[str]:
        """The folders that `spec` needs, and those that they need."""
        found, waiting = set[str](), [spec]
        while waiting:
            specs = (self.spec(folder) for folders in waiting.pop().inputs.values() for folder in folders)
            new = {each.folder: each for each in specs if each.folder not in found}
            found |= new.keys()
            waiting += new.values()
        return found

    def freeze(self, folders: Iterable[str]) -> None:
        for folder in folders:
            write_json(self.path / folder / SPEC, asdict(self.spec(folder)))
