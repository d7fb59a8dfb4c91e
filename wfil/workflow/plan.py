"""From an experiment to its stages. Each stage is given only the settings that it reads, so only those are in its key.

data -> index -> split ---------------.
             `-> (features) -> base -> step 1 -> step 2 -> ...
weights -----'                  |        |         |
                             evaluate evaluate  evaluate
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from wfil.recipes import METHODS, PLUS_LEARNER, AdapterRecipe, BaseRecipe, Network, Settings, StepRecipe
from wfil.workflow.hashing import digest, file_digest, manifest
from wfil.workflow.settings import FOLDS, Config, Experiment
from wfil.workflow.stage import Stage

DATA_THREADS = 8


@dataclass(frozen=True)
class Chain:
    """One method's way from the base model to all classes."""

    method: str
    increment: int | str
    fold: int
    seed: int
    models: list[dict[str, Stage]]
    """The stages that make up the base model, and then the model after each step."""
    evaluations: list[Stage]
    """One for each of those."""

    @property
    def steps(self) -> list[Stage]:
        return list(self.models[-1].values())[1:]

    @property
    def title(self) -> str:
        return f"{self.method}, increment {self.increment}, fold {self.fold}, seed {self.seed}"


@cache
def _local_content(root: Path, store: Path) -> tuple[str, int]:
    files = manifest(root, store / "manifests")
    return digest(files), sum(name.lower().endswith((".jpg", ".jpeg")) for name in files)


class Plan:
    def __init__(self, config: Config, experiment: Experiment) -> None:
        self.experiment, self.dataset = experiment, config.dataset(experiment)
        self._store = config.cache_dir
        self._root = self.dataset.root and self.dataset.root.expanduser().resolve()
        self._options = self._values("threads", "checkpoint_seconds") | {"root": self._root and str(self._root)}

    def _values(self, *wanted: str | type[Settings]) -> dict[str, Any]:
        names = {name for item in wanted for name in ([item] if isinstance(item, str) else item.model_fields)}
        return self.experiment.model_dump(mode="json", include=names)

    @property
    def local_photos(self) -> int | None:
        return _local_content(self._root, self._store)[1] if self._root else None

    def novel(self, fold: int) -> list[int] | list[str]:
        """A benchmark's classes go by number, since their spellings vary."""
        if self.experiment.novel:
            return self.experiment.novel[fold]
        labels = range(1, 81 if self.dataset.benchmark == "coco" else 21)
        in_fold = labels[fold::FOLDS] if self.dataset.benchmark == "coco" else labels[5 * fold : 5 * fold + 5]
        return [label for label in labels if (label in in_fold) == (self.experiment.fold_classes == "novel")]

    @cached_property
    def _data(self) -> dict[str, Stage]:
        """The stage that makes the data, unless the user has a copy."""
        name = self.experiment.dataset
        if self._root:
            return {}
        if self.dataset.generate:
            return {"data": Stage("generate", f"generate {name}", self.dataset.generate.model_dump())}
        archives: dict[str, Stage] = {}
        for archive in self.dataset.archives:
            archives[archive.name] = Stage(
                "download",
                f"download {archive.name}",
                archive.model_dump(exclude={"urls"}),
                after=dict(archives),  # One at a time, so that a dead network is reported once and soon.
                options={"urls": archive.urls, "dataset": name},
            )
        settings = {"archives": {a.name: a.checksum for a in self.dataset.archives}}
        return {
            "data": Stage(
                "unpack", f"unpack {name}", settings | {"trainaug_size": self.dataset.trainaug_size}, after=archives
            )
        }

    @cached_property
    def _index(self) -> Stage:
        settings = self.dataset.model_dump(include={"classes", "skip_bad", "split_seed", "benchmark"})
        settings["content"] = self._root and _local_content(self._root, self._store)[0]
        options = self._options | {"threads": DATA_THREADS}
        return Stage("index", f"index {self.experiment.dataset}", settings, self._data, options=options)

    def on_data(
        self,
        kind: str,
        title: str,
        settings: dict[str, Any],
        inputs: dict[str, Stage] | None = None,
        after: dict[str, Stage] | None = None,
        **options: Any,
    ) -> Stage:
        """A stage that reads the dataset."""
        inputs = {"index": self._index, **(inputs or {})}
        return Stage(kind, title, settings, inputs, self._data | (after or {}), self._options | options)

    def task(self, fold: int) -> dict[str, Any]:
        return {"novel": self.novel(fold), **self._values("score_on", "novel_in_base")}

    def split(self, fold: int, seed: int) -> Stage:
        settings = self.task(fold) | self._values("shots", "min_area", "supports") | {"seed": seed}
        return self.on_data("split", f"split fold {fold} seed {seed}", settings, threads=1)

    def _checks(self, fold: int) -> dict[str, Stage]:
        """Drawing supports checks the fold against the data, which should come before any long job."""
        return {"check": self.split(fold, self.experiment.seeds[0])}

    @cached_property
    def _weights(self) -> Stage:
        settings = self._values("encoder", "pretrained")
        return Stage("weights", f"weights {self.experiment.encoder}", settings, after={"index": self._index})

    @cached_property
    def _shared_encoder(self) -> dict[str, Stage]:
        """The stage that holds the encoder, if base training leaves it as it is."""
        if self.experiment.base_model:
            return {"base": self._given_base}
        return {"weights": self._weights} if self.experiment.base_encoder_share == 0 else {}

    @cached_property
    def _features(self) -> dict[str, Stage]:
        experiment, fold, source = self.experiment, self.experiment.chosen_folds[0], self._shared_encoder
        if not source:
            return {}
        settings = self._values("encoder", "decoder", "image_size", "adapted_blocks", "precision", "cache_gb")
        settings["parts"] = [experiment.score_on] if experiment.augment else ["validation", "train"]
        return {
            "features": self.on_data("features", "features", settings, source, self._checks(fold), threads=DATA_THREADS)
        }

    @cached_property
    def _given_base(self) -> Stage:
        assert self.experiment.base_model
        path, fold = self.experiment.base_model.expanduser().resolve(), self.experiment.chosen_folds[0]
        settings = self.task(fold) | {"content": file_digest(path)}
        return self.on_data("adopt", f"adopt {path.name}", settings, path=str(path), threads=1)

    def base(self, fold: int) -> Stage:
        if self.experiment.base_model:
            return self._given_base
        settings = self.task(fold) | self._values(Network, BaseRecipe, "precision")
        after = self._checks(fold) | self._features
        return self.on_data("base", f"base fold {fold}", settings, {"weights": self._weights}, after)

    def bank(self, fold: int) -> Stage:
        settings = self.task(fold) | self._values(Network, "precision", "extra_unlabelled")
        source = self._shared_encoder or {"base": self.base(fold)}
        return self.on_data("bank", f"bank fold {fold}", settings, source, self._checks(fold) | self._features)

    def _evaluation(
        self, fold: int, title: str, model: dict[str, Stage], after: dict[str, Stage], **options: Any
    ) -> Stage:
        settings = self.task(fold) | self._values("precision")
        return self.on_data("evaluate", f"evaluate {title}", settings, model, after | self._features, **options)

    def chain(self, method: str, increment: int | str, fold: int, seed: int) -> Chain:
        switches, novel = METHODS[method], len(self.novel(fold))
        size = increment if isinstance(increment, int) else novel
        learnt_counts = [*range(size, novel, size), novel]
        plus = switches.learner == PLUS_LEARNER
        settings = self.task(fold) | self._values("precision") | ({} if plus else self._values(StepRecipe))
        settings |= {"method": method, "switches": switches.model_dump(), "seed": seed}
        options: dict[str, Any] = {"chain_jobs": 2 * len(learnt_counts)}
        if switches.adapters != "none":
            settings |= self._values(AdapterRecipe)
            if not switches.scaled_merge:
                del settings["merge_rule"]
            options["changed_blocks"] = self.experiment.adapted_blocks

        models, split = [{"base": self.bank(fold) if plus else self.base(fold)}], self.split(fold, seed)
        evaluations = [self._evaluation(fold, models[0]["base"].title, models[0], {})]
        # A chain's jobs follow one another, so that a cluster can run them all in one allocation of one GPU.
        previous: dict[str, Stage] = {}
        for number, learnt in enumerate(learnt_counts, 1):
            title = f"{method}-{increment} fold {fold} seed {seed} step {number}/{len(learnt_counts)}"
            inputs, after = models[-1] | {"split": split}, previous | self._features
            step = self.on_data("step", title, settings | {"learnt": learnt}, inputs, after, **options)
            models.append(models[-1] | {f"step {number}": step})
            evaluations.append(self._evaluation(fold, title, models[-1], previous, **options))
            previous = {"previous": evaluations[-1]}
        return Chain(method, increment, fold, seed, models, evaluations)

    def chains(self, methods: list[str]) -> list[Chain]:
        return [
            self.chain(method, increment, fold, seed)
            for method in methods
            for increment in (self.experiment.increments if METHODS[method].incremental else ["all"])
            for fold in self.experiment.chosen_folds
            for seed in self.experiment.seeds
        ]
