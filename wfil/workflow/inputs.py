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
from wfil.workflow.prediction import Prediction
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
        self.experiments: dict[str, Targets | Prediction] = {}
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
        if name not in self.experiments and name in self._config.predictions:
            self.experiments[name] = Prediction(self._config, name, self.store)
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

        def files(wildcards: Any) -> list[str]:
            spec = self.spec(wildcards, of)
            folders = [folder.replace("{seed}", wildcards.get("seed", "")) for folder in spec.inputs.get(role, [])]
            paths = [self.store.path / folder / file for folder in folders]
            if of or not folders or self._will_run(spec, wildcards):
                return [self._checked(path) for path in paths]
            maker = self.store.spec(folders[0])
            if role in spec.needs and (maker.rule not in REPEATABLE or self._is_forced(maker)):
                return [self._checked(path) for path in paths]
            # What is left is no reason for a finished job to run. `ancient` says so only of a file that stays as it is.
            if not self._is_forced(maker) and all(_is_whole(path.with_name(RECORD)) for path in paths):
                return [ancient(str(path)) for path in paths]
            self.left_out[spec.key, role] = list(map(str, paths))
            return []

        return files

    def gpus(self, wildcards: Any) -> int:
        """How many a job asks a cluster for."""
        options = self.spec(wildcards).options
        return 0 if options["device"] == "cpu" else options.get("gpus", 1)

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

    def _is_forced(self, spec: Spec) -> bool:
        """Whether --forcerun names its rule, or one that it follows."""
        earlier = (self.store.spec(folders[0]) for folders in spec.needs.values())
        forced = {rule.name for rule in self._workflow.dag.forcerules}
        return bool(forced) and (spec.rule in forced or any(map(self._is_forced, earlier)))

    def _will_run(self, spec: Spec, wildcards: Any) -> bool:
        """A cluster job has nothing to decide, and must not wait for a file that was left out."""
        places = [f"{name}{wildcards.get(name)}" for name in ("fold", "seed", "step") if wildcards.get(name)]
        record = self.store.path.joinpath(spec.folder, *places, RECORD)
        return self._workflow.is_main_process and (self._is_forced(spec) or not _is_whole(record))

    def _checked(self, path: Path) -> str:
        """Snakemake notices neither a truncated file, nor a missing one whose successors are there."""
        record = path.with_name(RECORD)
        if self._workflow.is_main_process and not _is_whole(record) and (record.exists() or path.exists()):
            self._workflow.dag.forcefiles.add(str(record))
        return str(path)


_is_whole = cache(is_whole)
