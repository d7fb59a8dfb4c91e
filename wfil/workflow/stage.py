"""A node of the graph, and its content key."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wfil.files import write_bytes
from wfil.workflow.hashing import code_digest, digest
from wfil.workflow.job import JOB


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    """The module in `wfil.workflow.stages` that runs it."""
    title: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, "Stage"] = field(default_factory=dict)
    after: dict[str, "Stage"] = field(default_factory=dict)
    """Stages that come first but cannot change the result, such as the feature cache."""
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def code(self) -> dict[str, str]:
        """The digests of its module, and of the learner that it imports by name."""
        learner = [self.settings["switches"]["learner"]] if "switches" in self.settings else []
        return {module: code_digest(module) for module in (f"wfil.workflow.stages.{self.kind}", *learner)}

    @cached_property
    def name(self) -> str:
        """Its folder in the store: the kind, then a hash of the code, the settings and the inputs' keys."""
        inputs = {role: stage.name for role, stage in self.inputs.items()}
        return f"{self.kind}/{digest([self.code, self.settings, inputs])}"

    def with_all_before(self, seen: set[str] | None = None) -> Iterator["Stage"]:
        """This stage and all that it needs, each once and after what it needs."""
        seen = set() if seen is None else seen
        if self.name not in seen:
            seen.add(self.name)
            for stage in (self.inputs | self.after).values():
                yield from stage.with_all_before(seen)
            yield self

    def freeze(self, store: Path) -> None:
        inputs = {role: stage.name for role, stage in (self.inputs | self.after).items()}
        job = {"title": self.title, "code": self.code, "settings": self.settings, "inputs": inputs}
        content, path = json.dumps(job | {"options": self.options}, indent=1).encode(), store / self.name / JOB
        if not path.exists() or path.read_bytes() != content:
            write_bytes(path, content, durable=False)
