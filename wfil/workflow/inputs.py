"""The rules' input functions. They plan an experiment when one of its files is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient

from wfil.errors import WfilError
from wfil.workflow.job import RECORD, is_whole, read_record
from wfil.workflow.plan import steps_of_model
from wfil.workflow.settings import Config
from wfil.workflow.store import Spec, Store
from wfil.workflow.targets import Targets

# What these rules make is the same every time, so making it again is no reason to train again.
REPEATABLE = {"download", "unpack", "generate", "index", "weights", "adopt", "features"}


@contextmanager
def shown_plainly() -> Iterator[None]:
    """Snakemake shows its own kind of error without a traceback."""
    try:
        yield
    except WfilError as error:
        raise WorkflowError(str(error)) from None


class Inputs:
    def __init__(self, workflow: Any, config: Config) -> None:
        self._workflow, self._config, self.store = workflow, config, Store(config.cache_dir)
        self.experiments: dict[str, Targets] = {}
        self.requested: dict[tuple[str, str], Spec] = {}
        """By experiment and stem."""
        self.left_out: dict[tuple[str, str], list[str]] = {}
        """By key and role: inputs that Snakemake was not told of."""

    @shown_plainly()
    def spec(self, wildcards: Any, stem: str = "") -> Spec:
        """Of a job in the store, or of the experiment's file with this stem."""
        if not stem:
            return self.store.spec(wildcards.key)
        name, stem = wildcards.experiment, stem.format(**wildcards)
        if name not in self.experiments:
            asked = [Path(target) for target in self._workflow.dag_settings.targets]
            stems = {path.stem for path in asked if path.parent.name == name}
            self.experiments[name] = Targets(self._config, name, self.store, stems)
        if (name, stem) not in self.requested:
            spec = self.requested[name, stem] = self.experiments[name].spec(stem)
            record = self.experiments[name].folder / f"{stem}.json"
            is_current = read_record(record).get("key") == spec.key and is_whole(record)
            if not is_current and any(record.parent.glob(f"{stem}.*")):
                self._workflow.dag.forcefiles.add(str(record))
        return self.requested[name, stem]

    def needs(self, role: str, file: str, of: str = "") -> Callable[[Any], list[str]]:
        """This file of each job that the plan gives the role. `of` names an experiment's file, as in `spec`."""
        return lambda wildcards: self._files(self.spec(wildcards, of), role, file, wildcards)

    def earlier_updates(self, wildcards: Any) -> list[str]:
        """Those that a step builds on."""
        return self._updates(f"{self.spec(wildcards).folder}/fold{wildcards.fold}", wildcards)[:-1]

    def updates(self, wildcards: Any) -> list[str]:
        """Those that make up the model after a step."""
        return self._updates(self.spec(wildcards).needs["steps"][0], wildcards)

    def _updates(self, folder: str, wildcards: Any) -> list[str]:
        steps = [f"{folder}/seed{wildcards.seed}/step{number + 1}" for number in range(int(wildcards.step))]
        paths = [self.store.path / step / "update.safetensors" for step in steps_of_model(steps, wildcards.method)]
        return [self._checked(path) for path in paths]

    def _files(self, spec: Spec, role: str, file: str, wildcards: Any) -> list[str]:
        folders = [folder.replace("{seed}", wildcards.get("seed", "")) for folder in spec.inputs.get(role, [])]
        paths, forced = [self.store.path / folder / file for folder in folders], self._workflow.dag.forcerules
        rule, forced_rules = folders and self.store.spec(folders[0]).rule, {rule.name for rule in forced}
        if role in spec.needs and (not rule or rule not in REPEATABLE or rule in forced_rules):
            return [self._checked(path) for path in paths]
        # Snakemake runs a job again if even an ancient input is missing, so a finished job must not name one.
        if not all(map(Path.exists, paths)) and spec.rule not in forced_rules and self._is_finished(spec, wildcards):
            self.left_out[spec.key, role] = list(map(str, paths))
            return []
        return [ancient(self._checked(path)) for path in paths]

    def _is_finished(self, spec: Spec, wildcards: Any) -> bool:
        places = [f"{name}{wildcards.get(name)}" for name in ("fold", "seed", "step") if wildcards.get(name)]
        return not self._workflow.is_main_process or _is_whole(self.store.path.joinpath(spec.folder, *places, RECORD))

    def _checked(self, path: Path) -> str:
        """Snakemake notices neither a truncated file, nor a missing one whose successors are there."""
        record = path.with_name(RECORD)
        if self._workflow.is_main_process and not _is_whole(record) and (record.exists() or path.exists()):
            self._workflow.dag.forcefiles.add(str(record))
        return str(path)


_is_whole = cache(is_whole)
