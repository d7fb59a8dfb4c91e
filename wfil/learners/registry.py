"""How a learner declares itself, and how learners are found. Planning reads this, so it imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from wfil.errors import WfilError
from wfil.settings import Settings

DEFAULT_METHOD = "wfil-plus"
ENTRY_POINTS = "wfil.learners"


@dataclass(frozen=True)
class Method:
    """One way to run a learner, and one row of a table."""

    settings: type[Settings] = Settings
    """What its lessons read from an experiment."""
    switches: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments for the learner's `learn`."""
    incremental: bool = True
    """Otherwise it learns all novel classes in one step."""
    restarts: bool = False
    """Each step starts from the base model again, with all supports so far. Otherwise it builds on the step before."""
    note: str = ""
    """What a table must say beside its row."""


@dataclass(frozen=True)
class Learner:
    """A package's `LEARNER`. Beside it lie `head`, `base` and `lesson`, as docs/architecture.md shows."""

    methods: Mapping[str, Method]
    base_settings: type[Settings] = Settings
    """What its base training reads from an experiment."""
    base_of: str | None = None
    """The learner whose base model it shares. It then needs no `base`."""
    encoder_of: str | None = None
    """If its base training leaves the encoder as it is: the learner that trains it, where an experiment wants that."""
    ablations: Mapping[str, list[str]] = field(default_factory=dict)
    """Tables of its own, such as `table2`, with their methods."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Settings that choose one module of a subpackage, with that subpackage. The others then affect no result."""
    package: str = ""
    """Filled in when it is found."""

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    def module(self, name: str) -> Any:
        return import_module(f"{self.package}.{name}")

    def base_modules(self) -> list[str]:
        """The code of its base training: its folder, without what only declares it or serves its lessons."""
        declaring = (self.package, f"{self.package}.settings")
        return [name for name in self._modules() if name not in declaring and not self._is_in(name, "lesson")]

    def lesson_modules(self, settings: Mapping[str, Any]) -> list[str]:
        """The code of its lessons: its folder, without the choices that these settings do not make."""
        modules = self._modules()
        for setting, folder in self.choices.items():
            chosen = f"{folder}.{settings.get(setting)}"
            modules = [name for name in modules if self._is_in(name, chosen) or not self._is_in(name, folder)]
        return modules

    def _modules(self) -> list[str]:
        folder = Path(import_module(self.package).__path__[0])
        files = (file.relative_to(folder).with_suffix("") for file in sorted(folder.rglob("[!.]*.py")))
        return [".".join([self.package, *file.parts]).removesuffix(".__init__") for file in files]

    def _is_in(self, module: str, part: str) -> bool:
        return f"{module}.".startswith(f"{self.package}.{part}.")


@cache
def learners() -> dict[str, Learner]:
    """The folders beside this file, and the packages that others register."""
    own = [f"{__package__}.{found.name}" for found in iter_modules([str(Path(__file__).parent)]) if found.ispkg]
    found: dict[str, Learner] = {}
    for package in own + sorted({point.module for point in entry_points(group=ENTRY_POINTS)}):
        learner = replace(import_module(package).LEARNER, package=package)
        for other in found.values():
            if taken := {learner.name} & {other.name} or learner.methods.keys() & other.methods.keys():
                raise WfilError(f"{package} and {other.package} both use the name '{min(taken)}'. Rename one.")
        found[learner.name] = learner
    return found


def methods() -> dict[str, tuple[Learner, Method]]:
    return {name: (learner, method) for learner in learners().values() for name, method in learner.methods.items()}


def ablations() -> dict[str, list[str]]:
    return {table: rows for learner in learners().values() for table, rows in learner.ablations.items()}


def find_method(name: str) -> tuple[Learner, Method]:
    if name not in methods():
        raise WfilError(f"There is no method '{name}'. Choose from {', '.join(methods())}.")
    return methods()[name]


def find_learner(name: str) -> Learner:
    if name not in learners():
        raise WfilError(f"The learner '{name}' is needed, but is not installed. Install the package that provides it.")
    return learners()[name]
