"""From an experiment to the store's folders. Each gets only the settings that it reads, so only those are in its key.

data -> index -> supports ------------.
             `-> (features) -> base -> step 1 -> step 2 -> ...
weights -----'                  |        |         |
                             evaluate evaluate  evaluate
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from wfil.data.manifest import Manifest, file_digest, read_manifest
from wfil.learners.registry import Learner, find_learner, find_method, methods
from wfil.settings import BaseSettings, Network
from wfil.workflow.job import STATE
from wfil.workflow.settings import Config, Experiment
from wfil.workflow.store import Folders, Store, specify
from wfil.workflow.supports_file import supports_in

DATA_THREADS = 8
READERS = {"pascal": "voc", "coco": "coco", None: "folders"}  # For data that is not there yet.


@dataclass(frozen=True)
class Chain:
    """One method's way from the base model to all classes, as folders below the store."""

    method: str
    increment: int | str
    fold: int
    seed: int
    base: str
    supports: str
    steps: list[str]
    scores: dict[int, str]
    """By step. Step 0 is the base model."""


def steps_of_model(steps: list[str], method: str) -> list[str]:
    """Those whose updates make up the model after the last of `steps`."""
    return steps[-1:] if find_method(method)[1].restarts else steps


_model_digest = cache(file_digest)


@cache
def _manifest(root: Path, classes: tuple[str, ...], benchmark: str | None) -> Manifest:
    return read_manifest(root, classes, benchmark, STATE)


class Plan:
    def __init__(self, config: Config, experiment: Experiment, store: Store) -> None:
        self.experiment, self.dataset, self.store = experiment, config.dataset(experiment), store
        self._own_root = self.dataset.root and self.dataset.root.expanduser().resolve()
        self.manifest = self._own_root and _manifest(
            self._own_root, tuple(self.dataset.classes), self.dataset.benchmark
        )

    def novel(self, fold: int) -> list[int] | list[str]:
        return self.experiment.novel_classes(fold, self.dataset.benchmark)

    def task(self, fold: int) -> dict[str, Any]:
        return {"novel": self.novel(fold), **self.experiment.values("score_on", "novel_in_base")}

    @cached_property
    def data(self) -> Folders:
        """Where the data is made, unless the user has a copy."""
        if self._own_root:
            return {}
        if not (archives := self.dataset.archives):
            assert self.dataset.generate
            return {"data": [self.store.add(specify("generate", "generated", self.dataset.generate.model_dump()))]}
        downloads, given = [], {archive.name: self.store.path / "archives" / archive.name for archive in archives}
        for archive in (archive for archive in archives if not given[archive.name].exists()):
            options: dict[str, Any] = {
                "urls": archive.urls,
                "own": str(given.pop(archive.name)),
                "dataset": self.experiment.dataset,
            }
            downloads.append(self.store.add(specify("download", "download", {"checksum": archive.checksum}, **options)))
        checksums = {archive.name: archive.checksum for archive in archives}
        settings = {"checksums": checksums, "trainaug_size": self.dataset.trainaug_size}
        spec = specify("unpack", "unpacked", settings, after={"archives": downloads}, given=[*map(str, given.values())])
        return {"data": [self.store.add(spec)]}

    @property
    def root(self) -> str:
        return str(self._own_root or self.store.path / self.data["data"][0] / "data")

    @cached_property
    def index(self) -> Folders:
        settings = self.dataset.model_dump(
            include={"classes", "bands", "value_range", "skip_bad", "split_seed", "benchmark"}
        )
        reader = f"wfil.data.readers.{READERS[self.dataset.benchmark]}"
        if self.manifest:
            settings |= {"content": self.manifest.content, "refused": self.manifest.has_faults > self.dataset.skip_bad}
            reader = self.manifest.reader
        spec = specify("index", "index", settings, self.data, modules=[reader], root=self.root, threads=DATA_THREADS)
        return {"index": [self.store.add(spec)]}

    def _on_data(
        self, rule: str, name: str, settings: dict[str, Any], needs: Folders, after: Folders, **more: Any
    ) -> str:
        options = (
            self.experiment.values("threads", "checkpoint_seconds", "device", "gpu_gb") | {"root": self.root} | more
        )
        return self.store.add(specify(rule, name, settings, self.index | needs, self.data | after, **options))

    def supports(self, fold: int, seed: int | str = "{seed}") -> Folders:
        settings = self.task(fold) | self.experiment.values("shots", "min_area", "supports")
        file = self.experiment.supports_file
        settings["from_file"] = supports_in(file, fold, self.experiment.seeds) if file else {}
        folder = self._on_data("supports", "supports", settings, {}, {}, file=str(file), device="cpu")
        return {"supports": [f"{folder}/fold{fold}/seed{seed}"]}

    def _checked(self, fold: int) -> Folders:
        """Drawing supports checks the fold against the data, which should come before any long job."""
        return self.supports(fold, self.experiment.seeds[0])

    def _start(self, fold: int) -> str:
        """The given base model, or else the encoder's first weights."""
        if not (path := self.experiment.given_model(fold)):
            return self.store.add(specify("weights", "weights", self.experiment.values("encoder", "pretrained")))
        return self._on_data(
            "adopt", "given", self.task(fold) | {"content": _model_digest(path)}, {}, {}, path=str(path), device="cpu"
        )

    @cached_property
    def _trains_encoder(self) -> bool:
        return self.experiment.base_encoder_share > 0 and not self.experiment.base_model

    def _features(self, fold: int) -> Folders:
        if self._trains_encoder:
            return {}
        experiment = self.experiment
        settings = experiment.values("encoder", "decoder", "image_size", "precision", "cache_gb")
        settings["parts"] = [experiment.score_on] if experiment.augment else ["validation", "train"]
        changed = {experiment.only(method.settings).changed_blocks() for _, method in methods().values()}
        settings["changed_blocks"] = sorted(changed | {0}, key=str)
        start, checked = {"start": [self._start(fold)]}, self._checked(fold)
        return {"features": [self._on_data("features", "features", settings, start, checked, threads=DATA_THREADS)]}

    def _base(self, learner: Learner, fold: int) -> str:
        if learner.base_of:
            return self._base(find_learner(learner.base_of), fold)
        if self.experiment.base_model and not learner.encoder_of:
            return self._start(fold)
        start = self._start(fold)
        if learner.encoder_of and self._trains_encoder:
            start = self._base(find_learner(learner.encoder_of), fold)
        settings = self.task(fold) | self.experiment.values(Network, learner.base_settings, "precision")
        after, name = self._checked(fold) | self._features(fold), f"base-{learner.name}"
        gpus = self.experiment.gpus if issubclass(learner.base_settings, BaseSettings) else 1  # Only SGD is shared.
        options: dict[str, Any] = {"gpus": gpus, "threads": gpus * self.experiment.threads}
        folder = self._on_data(
            "base", name, settings, {"start": [start]}, after, modules=learner.base_modules(), **options
        )
        return f"{folder}/fold{fold}"

    def _evaluation(self, name: str, fold: int, model: Folders, changed_blocks: int | str = 0) -> str:
        settings, after = self.task(fold) | self.experiment.values("precision"), self._features(fold)
        folder = self._on_data("evaluate", f"scores-{name}", settings, model, after, changed_blocks=changed_blocks)
        return f"{folder}/fold{fold}"

    def _chains(self, method: str, increment: int | str, fold: int) -> list[Chain]:
        (learner, declared), name, novel = find_method(method), f"{method}-{increment}", len(self.novel(fold))
        size, own = increment if isinstance(increment, int) else novel, self.experiment.only(declared.settings)
        settings = self.task(fold) | self.experiment.values(declared.settings, "precision")
        settings |= {"method": method, "increment": increment, "learnt": [*range(size, novel, size), novel]}

        base, modules = {"base": [self._base(learner, fold)]}, learner.lesson_modules(settings)
        steps = self._on_data("step", name, settings, base | self.supports(fold), self._features(fold), modules=modules)
        before = self._evaluation(learner.base_of or learner.name, fold, base)
        after = self._evaluation(name, fold, base | {"steps": [f"{steps}/fold{fold}"]}, own.changed_blocks())
        chains, numbers = [], range(1, len(settings["learnt"]) + 1)
        scored = numbers if self.experiment.score_every_step else numbers[-1:]
        for seed in self.experiment.seeds:
            updates = [f"{steps}/fold{fold}/seed{seed}/step{number}" for number in numbers]
            scores = {0: before} | {number: f"{after}/seed{seed}/step{number}" for number in scored}
            [supports] = self.supports(fold, seed)["supports"]
            chains.append(Chain(method, increment, fold, seed, base["base"][0], supports, updates, scores))
        return chains

    def chains(self, names: list[str]) -> list[Chain]:
        return [
            chain
            for method in names
            for increment in (self.experiment.increments if find_method(method)[1].incremental else ["all"])
            for fold in self.experiment.chosen_folds
            for chain in self._chains(method, increment, fold)
        ]
