"""An experiment's own files: tables, the sweep, the report and the model. Each has a key, as the store's folders do."""

from collections.abc import Collection
from functools import cached_property
from itertools import product
from typing import Any

from wfil.errors import WfilError
from wfil.evaluation.tables import row_name
from wfil.learners.registry import ablations, find_method
from wfil.workflow.job import read_record
from wfil.workflow.plan import Chain, Plan, steps_of_model
from wfil.workflow.settings import Config
from wfil.workflow.store import RESULTS, Folders, Spec, Store, specify

MAIN_TABLES = ("table1", "table3")
TABLE_SUFFIXES = [".csv", ".md", ".tex"]
SUFFIXES = {
    "runs": [".csv"],
    "supports": [".yaml"],
    "sweep": [".csv", ".png"],
    "report": [".html"],
    "model": [".safetensors"],
    "base": [".safetensors"],
}


class Targets:
    def __init__(self, config: Config, name: str, store: Store, requested: Collection[str] = ()) -> None:
        """`requested` holds the stems of the files that this run asks for."""
        self._config, self._requested = config, requested
        self.folder, self.plan = RESULTS / name, Plan(config, config.experiment(name), store)
        if (file := self.plan.experiment.supports_file) and file.resolve() == (self.folder / "supports.yaml").resolve():
            raise WfilError(f"supports_file: this run would write {file} anew. Copy it elsewhere, and name the copy.")

    def spec(self, stem: str) -> Spec:
        if stem in ("model", "base"):
            steps = steps_of_model(self._featured.steps, self._featured.method) if stem == "model" else []
            return self._spec("model", {}, {"base": [self._featured.base], "updates": steps})
        if stem == "predictions":
            raise WfilError(
                f"{self.folder.name} is an experiment. Name a prediction under `predictions` in config.yaml."
            )
        if stem == "sweep":
            return self._sweep()
        if stem == "report":
            return self._report()
        if stem == "supports":
            draws = list(product(self.plan.experiment.chosen_folds, self.plan.experiment.seeds))
            folders = [folder for draw in draws for folder in self.plan.supports(*draw)["supports"]]
            return specify("list_supports", self.folder.name, {"draws": draws}, {"supports": folders})
        if stem == "runs":
            return self._spec("runs", {"runs": _runs(self.plan, self._chains)}, _scores(self._chains) | self.plan.index)
        if stem not in (*MAIN_TABLES, *ablations()):
            raise WfilError(f"There is no {stem}. Choose from: {', '.join(sorted([*MAIN_TABLES, *ablations()]))}.")
        chains = self.plan.chains(self._with_baseline(ablations().get(stem, self.plan.experiment.methods)))
        return self._spec("table", {"runs": _runs(self.plan, chains), "published": self._published}, _scores(chains))

    def remove_outdated(self) -> None:
        """No file that was made with other settings, data or code may lie beside this run's, even if that fails."""
        given = {self.plan.experiment.given_model(fold) for fold in self.plan.experiment.chosen_folds}
        for stem, suffixes in (SUFFIXES | dict.fromkeys([*MAIN_TABLES, *ablations()], TABLE_SUFFIXES)).items():
            record = self.folder / f"{stem}.json"
            if record.exists() and read_record(record).get("key") != self.spec(stem).key:
                for path in (*map(record.with_suffix, suffixes), record):
                    if path.resolve() not in given:
                        path.unlink(missing_ok=True)

    def _spec(self, rule: str, settings: dict[str, Any], needs: Folders, after: Folders | None = None) -> Spec:
        settings = settings | {"experiment": self.plan.experiment.deciding_values(), "data": self.plan.index}
        return specify(rule, self.folder.name, settings, needs, after, root=self.plan.root)

    def _with_baseline(self, methods: list[str]) -> list[str]:
        baseline = self.plan.experiment.baseline
        return [baseline, *methods] if baseline and baseline not in methods else methods

    @cached_property
    def _chains(self) -> list[Chain]:
        """The main methods, and each ablation's if it is asked for or already there."""
        methods, store = self._with_baseline(self.plan.experiment.methods), self.plan.store.path
        for table, rows in ablations().items():
            scores = (store / folder / "scores.json" for folder in _scores(self.plan.chains(rows))["scores"])
            if table in self._requested or all(file.exists() for file in scores):
                methods = list(dict.fromkeys([*methods, *rows]))
        return self.plan.chains(methods)

    @cached_property
    def _featured(self) -> Chain:
        """The last method at the first increment, fold and seed. No score takes part in the choice."""
        return self.plan.chains(self.plan.experiment.methods[-1:])[0]

    @property
    def _published(self) -> str | None:
        """Names the setting for which published figures are looked up."""
        experiment, benchmark = self.plan.experiment, self.plan.dataset.benchmark
        if not benchmark or experiment.novel or experiment.supports_file or experiment.score_on != "validation":
            return None
        return f"{benchmark}, {len(self.plan.novel(0))} novel, {experiment.shots}-shot"

    def _sweep(self) -> Spec:
        [setting], points, chains = self.plan.experiment.sweep, [], []
        for experiment in self.plan.experiment.swept():
            plan = Plan(self._config, experiment, self.plan.store)
            chains += (own := plan.chains(experiment.methods))
            points.append({"value": experiment.all_values()[setting], "runs": _runs(plan, own)})
        return self._spec("sweep", {"setting": setting, "points": points}, _scores(chains))

    def _report(self) -> Spec:
        plan, chain = self.plan, self._featured
        settings = plan.task(chain.fold) | plan.experiment.values("precision")
        settings |= {"runs": _runs(plan, self._chains), "published": self._published}
        model = {"base": [chain.base], "updates": steps_of_model(chain.steps, chain.method)}
        shown = {"final": [chain.scores[len(chain.steps)]], "own_supports": [chain.supports]}
        # Each training job, with the title of its plot and its step. A given base model was trained elsewhere.
        bases = {each.base: plan.store.spec(each.base) for each in self._chains}
        jobs = {folder: (spec.name.replace("-", " of ", 1), 0) for folder, spec in bases.items() if spec.rule == "base"}
        for each in self._chains:
            jobs |= {folder: (row_name(each.method, each.increment), step) for step, folder in enumerate(each.steps, 1)}
        trained = {"losses": list(jobs), "layers": [folder for folder, (_, step) in jobs.items() if step]}
        settings |= {"featured": _title(chain), "jobs": list(jobs.values())}
        return self._spec("report", settings, _scores(self._chains) | model | shown | trained | plan.index, plan.data)


def _scores(chains: list[Chain]) -> Folders:
    """In the order of `_runs`, each with all its scored steps."""
    scores = [folder for chain in chains for folder in chain.scores.values()]
    return {"scores": scores, "supports": [chain.supports for chain in chains]}


def _runs(plan: Plan, chains: list[Chain]) -> list[dict[str, Any]]:
    origin = "generated" if plan.dataset.generate else "full" if plan.dataset.benchmark else "own"
    return [
        {
            "method": chain.method,
            "increment": chain.increment,
            "fold": chain.fold,
            "seed": chain.seed,
            "steps": len(chain.steps),
            "scored_steps": list(chain.scores),
            "note": find_method(chain.method)[1].note,
            "protocol": _protocol(plan, chain.method),
            "data": origin,
        }
        for chain in chains
    ]


def _title(chain: Chain) -> str:
    return f"{chain.method}, increment {chain.increment}, fold {chain.fold}, seed {chain.seed}"


def _settings(plan: Plan, method: str) -> Any:
    return plan.experiment.only(find_method(method)[1].settings)


def _protocol(plan: Plan, method: str) -> str:
    experiment = plan.experiment
    parts = [
        f"{experiment.dataset} with {len(plan.novel(experiment.chosen_folds[0]))} novel classes",
        "listed supports" if experiment.supports or experiment.supports_file else f"{experiment.shots}-shot",
        "given base model" if experiment.base_model else experiment.encoder,
        f"folds {' '.join(map(str, experiment.chosen_folds))}",
        f"scored on {experiment.score_on}",
    ]
    if experiment.novel_in_base == "surroundings":
        parts.append("novel objects labelled as their surroundings")
    base = experiment.only(find_method(method)[0].base_settings)
    return "; ".join([*parts, *_settings(plan, method).remarks(), *base.remarks()])
