"""Typed settings: from Snakemake's merged configuration to checked datasets and experiments."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from wfil.errors import WfilError, bullets
from wfil.learners.registry import learners, methods
from wfil.settings import (
    BaseSettings,
    Network,
    Positive,
    Precision,
    Scale,
    Settings,
    checked,
    settings_from,
    unknown_setting,
)
from wfil.workflow.store import DEFAULT_STORE

EXPERIMENT_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
FOLDS = 4
SECTIONS = ("datasets", "experiments", "predictions")
UNDECIDING = ("sweep", "device", "gpus", "gpu_gb", "threads", "cache_gb", "checkpoint_seconds", "cpu_alternative")
OWN_DATA_RECIPE = "pascal-dinov2"


def _distinct(items: list[Any]) -> list[Any]:
    if not items or len(set(items)) < len(items):
        raise ValueError("give at least one item, and none twice")
    return items


Distinct = AfterValidator(_distinct)
Device = Literal["auto", "cpu", "cuda", "mps"]


class Archive(Settings):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    checksum: str = Field(pattern=r"^(sha256|sha1|md5):[0-9a-f]+$")
    urls: list[str] = Field(min_length=1)


class Generated(Settings):
    training_images: int = Field(ge=1)
    validation_images: int = Field(ge=1)


class DatasetSettings(Settings):
    root: Path | None = None
    """The folder of the data, in any format that wfil reads. `<dataset>_root` at the top level sets it too."""
    classes: list[str] = []
    """What the masks' values 0, 1, 2 and so on mean, where the folder does not say."""
    bands: list[int] = Field(default=[], max_length=3)
    """Which of an image's bands to use, counted from 1."""
    value_range: tuple[float, float] | None = None
    """The values that are black and white in images of more than 8 bits. The default is measured."""
    skip_bad: bool = False
    """Go on without faulty files."""
    split_seed: int = 0
    """Chooses the validation images where the data has no such split."""
    benchmark: Literal["pascal", "coco"] | None = None
    """Read the data by this benchmark's rules, and use its folds."""
    archives: list[Archive] = []
    """What to download when there is no `root`: each has a `name`, a `checksum` and `urls`."""
    trainaug_size: int | None = None
    """Derive Pascal's trainaug from the archives, and expect this many images."""
    generate: Generated | None = None
    """Generate the demo's shapes: `training_images` and `validation_images`."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.generate) == bool(self.root or self.archives) or (self.generate and self.benchmark):
            raise ValueError("give a root or archives; or else generate, which cannot stand for a benchmark")
        return self


class PredictionSettings(Settings):
    model: Path
    """A saved model."""
    images: Path
    """A folder of any size."""
    shard_size: int = Field(default=1000, ge=1)
    """About how many files one job predicts."""
    scale: Scale = "auto"
    min_confidence: float = Field(default=0, ge=0, le=1)
    pixel_size: str | None = None
    bands: list[int] = Field(default=[], max_length=3)
    value_range: tuple[float, float] | None = None
    precision: Precision = "auto"
    device: Device = "auto"
    threads: int = Field(default=8, ge=1)


class Experiment(Network, BaseSettings):
    """Its other settings are those that the learners declare."""

    model_config = ConfigDict(extra="allow")

    dataset: str
    """A name under `datasets`."""
    novel: list[Annotated[list[str], Distinct]] = []
    """The novel classes' names, in the order of learning. A list of such lists makes folds."""
    fold_classes: Literal["base", "novel"] = "novel"
    """Whether a benchmark's fold lists the base classes (the paper's Pascal split) or the novel ones."""
    folds: Annotated[list[Annotated[int, Field(ge=0)]], Distinct] | None = None
    """The folds to run. The default is all."""
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], Distinct] = [0]
    """Each seed draws other supports."""
    shots: int = Field(default=1, ge=1, le=1000)
    """K: labelled images for each novel class."""
    supports: dict[str, Annotated[list[str], Distinct]] = {}
    """For some or all novel classes, the training images to learn from, in place of drawn ones."""
    supports_file: Path | None = None
    """All supports of every fold and seed, as an experiment's supports.yaml lists them."""
    increments: Annotated[list[Annotated[int, Field(ge=1)]], Distinct] = [5, 3]
    """Classes added in a step. Each value gives a row."""
    methods: Annotated[list[str], Distinct] = ["POP", "WFIL", "wfil-plus"]
    """The rows of tables 1 and 3. `model.safetensors` comes from the last."""
    baseline: str | None = None
    """The method from which each row's difference is taken. The default is a table's first."""
    score_every_step: bool = True
    """Otherwise only the base model and the last step are scored, which is all that tables need."""
    score_on: Literal["validation", "tuning"] = "validation"
    """`tuning` holds a fifth of the training images out and scores on those. Choose settings there."""
    novel_in_base: Literal["background", "surroundings"] = "background"
    """What base images' masks call a novel object: background, or the class around it."""
    min_area: int = Field(default=16384, ge=1)
    """Pixels that a class should cover in a support."""
    sweep: dict[str, list[Any]] = Field(default={"rank_threshold": [0.5, 0.7, 0.9]}, min_length=1, max_length=1)
    """One setting and its values, for `sweep.csv`."""
    pretrained: bool = True
    """Start from timm's weights rather than random ones."""
    base_model: Path | None = None
    """A saved model of the fold's base classes, in place of base training. `{fold}` stands for the fold's number."""
    precision: Precision = "auto"
    """`fp32`, `bf16`, `fp16` or `int8`. `auto` is the fastest that the device has."""
    device: Device = "auto"
    """`cpu`, `cuda` or `mps`. `auto` is a GPU if there is one."""
    gpus: int = Field(default=1, ge=1)
    """How many GPUs of one computer train a base model together. Without any, as many processes share the CPU."""
    gpu_gb: Positive | None = None
    """The GPU memory that a job needs, so that several can share a GPU. By default each has one to itself."""
    threads: int = Field(default=8, ge=1)
    """Threads of a training or evaluation job, up to `--cores`."""
    cache_gb: float = Field(default=20, ge=0)
    """The feature cache's size limit. Features past it are computed whenever they are needed."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The most training that a killed job loses."""
    cpu_alternative: str | None = None
    """Marks the recipe as made for a GPU, and names the experiment to suggest on a CPU."""

    @field_validator("novel", mode="before")
    @classmethod
    def _one_fold_needs_no_nesting(cls, novel: Any) -> Any:
        return [novel] if isinstance(novel, list) and novel and not isinstance(novel[0], list) else novel

    @field_validator("methods", "baseline")
    @classmethod
    def _methods_exist(cls, names: list[str] | str | None) -> list[str] | str | None:
        if set([names] if isinstance(names, str) else names or []) - methods().keys():
            raise ValueError(f"choose from {', '.join(methods())}")
        return names

    @model_validator(mode="after")
    def _folds_fit(self) -> Self:
        if max(self.chosen_folds) >= (count := len(self.novel) or FOLDS):
            raise ValueError(f"folds: there are {count}, so choose from 0 to {count - 1}")
        if self.supports and self.supports_file:
            raise ValueError("supports and supports_file both name the supports, so give only one")
        if self.base_model and "{fold}" not in str(self.base_model) and len(self.chosen_folds) > 1:
            raise ValueError(
                "base_model: a base model belongs to one fold, so name it, as in folds=[0], or put {fold} in the path"
            )
        return self

    @model_validator(mode="after")
    def _gpus_fit(self) -> Self:
        if (part := self.base_batch // self.batch_parts) % self.gpus:
            raise ValueError(f"gpus: they share {part} images at a time, so choose a number that divides {part}")
        if self.gpus > 1 and self.base_encoder_share and not self.augment and self.decoder != "pyramid":
            raise ValueError("gpus: an encoder that trains on several needs images of one shape, so set augment=true")
        return self

    @property
    def chosen_folds(self) -> list[int]:
        return self.folds or list(range(len(self.novel) or FOLDS))

    def novel_classes(self, fold: int, benchmark: str | None) -> list[int] | list[str]:
        """A benchmark's classes go by number, since their spellings vary."""
        if self.novel:
            return self.novel[fold]
        labels = range(1, 81 if benchmark == "coco" else 21)
        in_fold = labels[fold::FOLDS] if benchmark == "coco" else labels[5 * fold : 5 * fold + 5]
        return [label for label in labels if (label in in_fold) == (self.fold_classes == "novel")]

    def given_model(self, fold: int) -> Path | None:
        return self.base_model and Path(str(self.base_model).replace("{fold}", str(fold))).expanduser().resolve()

    def only[Group: Settings](self, group: type[Group]) -> Group:
        return settings_from(group, dict(self))

    def values(self, *wanted: str | type[Settings]) -> dict[str, Any]:
        """Of these settings and groups of settings, as JSON has them."""
        values = self.model_dump(mode="json", include={item for item in wanted if isinstance(item, str)})
        groups = (self.only(item).model_dump(mode="json") for item in wanted if not isinstance(item, str))
        return values | {name: value for group in groups for name, value in group.items()}

    def all_values(self) -> dict[str, Any]:
        return self.values(*type(self).model_fields, *learners_settings())

    def deciding_values(self) -> dict[str, Any]:
        """Those that can change a score."""
        return {name: value for name, value in self.all_values().items() if name not in UNDECIDING}

    def swept(self) -> list[Experiment]:
        """This experiment at each value of the sweep."""
        [(setting, values)] = self.sweep.items()
        if not values:
            raise WfilError(f"sweep: give at least one value for {setting}.")
        return [_checked_experiment(dict(self) | {setting: value}, "sweep") for value in values]


def learners_settings() -> list[type[Settings]]:
    of_lessons = [method.settings for _, method in methods().values()]
    return list(dict.fromkeys([*(learner.base_settings for learner in learners().values()), *of_lessons]))


def setting_names() -> list[str]:
    groups: list[type[Settings]] = [Experiment, *learners_settings()]
    return list(dict.fromkeys(name for group in groups for name in group.model_fields))


class Config:
    def __init__(self, raw: Mapping[str, Any]) -> None:
        overrides = dict(raw)
        self.cache_dir = Path(str(overrides.pop("cache_dir", DEFAULT_STORE))).expanduser()
        datasets, experiments, predictions = (_sections(overrides.pop(key, {}), key) for key in SECTIONS)
        # An experiment may describe its dataset in place. It then starts from the recipe that suits any computer.
        for name, section in experiments.items():
            if "root" not in section and (stray := section.keys() & DatasetSettings.model_fields.keys()):
                raise WfilError(f"experiments.{name} has '{min(stray)}', but no root. Add root: the data's folder.")
            if "root" in section:
                if name in datasets:
                    raise WfilError(f"experiments.{name} has a root, but a dataset has that name too. Rename one.")
                datasets[name] = {key: section.pop(key) for key in DatasetSettings.model_fields if key in section}
                experiments[name] = {"extends": OWN_DATA_RECIPE, "dataset": name} | section
        for name, section in datasets.items():
            if (root := overrides.pop(f"{name}_root", None)) is not None:
                section["root"] = str(root)
        allowed = ["cache_dir", *SECTIONS, *(f"{name}_root" for name in datasets)]
        if unknown := [key for key in overrides if key not in setting_names()]:
            raise WfilError(unknown_setting(str(unknown[0]), [*allowed, *setting_names()]))

        self.datasets = {
            name: checked(DatasetSettings, section, f"datasets.{name}") for name, section in datasets.items()
        }
        self._sections = {name: _inherited(name, experiments) for name in experiments}
        self._overrides = overrides
        for name in (*experiments, *predictions):
            if not re.fullmatch(EXPERIMENT_NAME, name):
                raise WfilError(f"'{name}' names a folder, so use only letters, digits, '.', '_' and '-'.")
            if name in experiments and name in predictions:
                raise WfilError(f"predictions.{name}: an experiment has that name too. Rename one.")
        for name in experiments:
            self._checked_experiment(name, self._sections[name])
        shared = {key: value for key, value in overrides.items() if key in PredictionSettings.model_fields}
        self.predictions = {
            name: checked(PredictionSettings, own | shared, f"predictions.{name}") for name, own in predictions.items()
        }

    def experiment(self, name: str) -> Experiment:
        """Overrides are checked only here, since one that suits this experiment need not suit the others."""
        if name not in self._sections:
            raise WfilError(f"There is no experiment '{name}'. Choose from: {', '.join(self._sections)}.")
        return self._checked_experiment(name, self._sections[name] | self._overrides)

    def dataset(self, experiment: Experiment) -> DatasetSettings:
        if experiment.dataset not in self.datasets:
            raise WfilError(f"dataset: '{experiment.dataset}' is not defined. Choose from: {', '.join(self.datasets)}.")
        dataset = self.datasets[experiment.dataset]
        if not (experiment.novel or dataset.benchmark or dataset.generate):
            raise WfilError(f"novel: name the novel classes of '{experiment.dataset}', as in novel: [crack, rust].")
        return dataset

    def _checked_experiment(self, name: str, section: dict[str, Any]) -> Experiment:
        experiment = _checked_experiment(section, f"experiments.{name}")
        self.dataset(experiment)
        return experiment


def _sections(group: Any, key: str) -> dict[str, dict[str, Any]]:
    if not isinstance(group, dict) or not all(isinstance(section, dict) for section in group.values()):
        raise WfilError(f"{key}: give each name its settings, indented below it.")
    return {str(name): dict(section) for name, section in group.items()}


def _inherited(name: str, sections: dict[str, dict[str, Any]], heirs: tuple[str, ...] = ()) -> dict[str, Any]:
    section = dict(sections[name])
    if (parent := section.pop("extends", None)) is None:
        return section
    if str(parent) not in sections or parent in (*heirs, name):
        others = ", ".join(other for other in sections if other not in (*heirs, name))
        raise WfilError(f"experiments.{name}.extends: '{parent}' cannot be extended. Choose from: {others}.")
    return _inherited(str(parent), sections, (*heirs, name)) | section


def _checked_experiment(values: dict[str, Any], where: str) -> Experiment:
    if unknown := [unknown_setting(str(key), setting_names()) for key in values if key not in setting_names()]:
        raise WfilError(f"Correct the settings of {where}:{bullets(unknown)}")
    experiment = checked(Experiment, values, where)
    for group in learners_settings():
        checked(group, {name: value for name, value in experiment if name in group.model_fields}, where)
    return experiment
