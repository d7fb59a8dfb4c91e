"""The stages that write an experiment's own files: tables, the sweep, the report and the model."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from wfil.recipes import ABLATIONS, METHODS, PLUS_LEARNER
from wfil.workflow.job import RECORD
from wfil.workflow.plan import Chain, Plan
from wfil.workflow.settings import Config
from wfil.workflow.stage import Stage

RESULTS = Path("results")


class Targets:
    def __init__(self, config: Config, name: str, requested: Collection[str]) -> None:
        """`requested` holds the stems of the files that this run asks for."""
        self._config, self._name, self._requested = config, name, requested
        self.plan = Plan(config, config.experiment(name))

    def stage(self, stem: str) -> Stage:
        if stem.startswith("table"):
            methods = ABLATIONS.get(stem, self.plan.experiment.methods)
            settings = {"methods": methods, "published": _published_key(self.plan)}
            return self._published("table", [f"{stem}.csv"], settings, {"runs": self._runs})
        if stem in ("model", "base"):
            return self._model(stem)
        return {"runs": lambda: self._runs, "sweep": self._sweep, "report": self._report}[stem]()

    def _published(self, kind: str, files: list[str], settings: dict[str, Any], inputs: dict[str, Stage]) -> Stage:
        paths = [(RESULTS / self._name / file).as_posix() for file in files]
        settings = settings | {"files": paths}
        options: dict[str, Any] = {"publish": paths, "experiment": self.plan.experiment.model_dump(mode="json")}
        if kind == "report":  # Its pictures need the data.
            return self.plan.on_data(kind, paths[0], settings, inputs, **options)
        return Stage(kind, paths[0], settings, inputs, options=options)

    @cached_property
    def _chains(self) -> list[Chain]:
        """The main methods, and each ablation's if it is asked for or already there."""
        methods = self.plan.experiment.methods
        chains = self.plan.chains(methods)
        for table, rows in ABLATIONS.items():
            extra = [method for method in rows if method not in methods]
            if table in self._requested or all(map(self._has_run, extra)):
                chains += self.plan.chains(extra)
        return chains

    def _has_run(self, method: str) -> bool:
        stages = (stage for chain in self.plan.chains([method]) for stage in chain.evaluations)
        return all((self._config.cache_dir / stage.name / RECORD).exists() for stage in stages)

    @cached_property
    def _runs(self) -> Stage:
        runs, inputs = _listed(self.plan, self._chains)
        return self._published("runs", ["runs.csv"], {"runs": runs}, inputs)

    def _sweep(self) -> Stage:
        [setting] = self.plan.experiment.sweep
        points = []
        inputs: dict[str, Stage] = {}
        for experiment in self.plan.experiment.swept():
            plan = Plan(self._config, experiment)
            runs, evaluations = _listed(plan, plan.chains(experiment.methods))
            points.append({"value": experiment.model_dump(mode="json")[setting], "runs": runs})
            inputs |= evaluations
        return self._published("sweep", ["sweep.csv", "sweep.png"], {"setting": setting, "points": points}, inputs)

    @cached_property
    def _featured(self) -> Chain:
        """The last method at the first increment, fold and seed. No score takes part in the choice."""
        return self.plan.chains(self.plan.experiment.methods[-1:])[0]

    def _model(self, stem: str) -> Stage:
        parts = self._featured.models[-1 if stem == "model" else 0]
        return self._published("model", [f"{stem}.safetensors"], {}, parts)

    def _report(self) -> Stage:
        plan, chain = self.plan, self._featured
        runs, inputs = _listed(plan, self._chains)
        inputs |= chain.models[-1] | {"scores": chain.evaluations[-1], "split": plan.split(chain.fold, chain.seed)}
        adapted = next((chain for chain in self._chains if METHODS[chain.method].adapters != "none"), None)
        inputs |= {f"adapted {number}": step for number, step in enumerate(adapted.steps if adapted else [])}
        settings = plan.task(chain.fold) | {
            "runs": runs,
            "published": _published_key(plan),
            "precision": plan.experiment.precision,
            "featured": chain.title,
            "adapted": adapted and adapted.title,
            # A page gets shared, and paths should not be.
            "shown": plan.experiment.model_dump(mode="json", exclude={"base_model"}),
        }
        return self._published("report", ["report.html"], settings, inputs)


def _listed(plan: Plan, chains: list[Chain]) -> tuple[list[dict[str, Any]], dict[str, Stage]]:
    runs = [
        {
            "method": chain.method,
            "increment": chain.increment,
            "fold": chain.fold,
            "seed": chain.seed,
            "evaluations": [stage.name for stage in chain.evaluations],
            "protocol": _protocol(plan, chain.method),
            "origin": "generated" if plan.dataset.generate else "full" if plan.dataset.benchmark else "own",
        }
        for chain in chains
    ]
    return runs, {stage.name: stage for chain in chains for stage in chain.evaluations}


def _protocol(plan: Plan, method: str) -> str:
    experiment = plan.experiment
    parts = [
        f"{experiment.dataset} with {len(plan.novel(experiment.chosen_folds[0]))} novel classes",
        "listed supports" if experiment.supports else f"{experiment.shots}-shot",
        "given base model" if experiment.base_model else experiment.encoder,
        f"folds {' '.join(map(str, experiment.chosen_folds))}",
        f"scored on {experiment.score_on}",
    ]
    if experiment.novel_in_base == "surroundings":
        parts.append("novel objects labelled as their surroundings")
    if experiment.merge_rule != "scaled" and METHODS[method].scaled_merge:
        parts.append(f"merge rule {experiment.merge_rule}")
    if experiment.extra_unlabelled and METHODS[method].learner == PLUS_LEARNER:
        parts.append("with extra unlabelled images")
    return "; ".join(parts)


def _published_key(plan: Plan) -> str | None:
    """Names the setting for which published figures are looked up."""
    experiment = plan.experiment
    if not plan.dataset.benchmark or experiment.novel or experiment.score_on != "validation":
        return None
    return f"{plan.dataset.benchmark}, {len(plan.novel(0))} novel, {experiment.shots}-shot"
