"""What the Snakefile's rules call. This is the only module that knows Snakemake."""

import functools
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from snakemake.exceptions import WorkflowError

from wfil.data.listing import mark_as_output
from wfil.errors import WfilError
from wfil.workflow import cluster
from wfil.workflow.estimate import workload
from wfil.workflow.execute import execute
from wfil.workflow.job import DONE, FAILURE, JOB, RECORD, Job
from wfil.workflow.launch import launch
from wfil.workflow.prune import claim, lock_results
from wfil.workflow.settings import Config
from wfil.workflow.stage import Stage
from wfil.workflow.targets import RESULTS, Targets

P = ParamSpec("P")
T = TypeVar("T")

TRIVIAL = {"runs", "table"}  # Starting a process would take longer than the job.
WITHOUT_TORCH = {"download", "unpack", "sweep"}
DEFAULT_TIME_LIMIT = 240


def _shown_plainly(function: Callable[P, T]) -> Callable[P, T]:
    """Snakemake shows its own kind of error without a traceback."""

    @functools.wraps(function)
    def wrapped(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*arguments, **keywords)
        except WfilError as error:
            raise WorkflowError(str(error)) from None

    return wrapped


class Pipeline:
    @_shown_plainly
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        # A cluster job parses the Snakefile again, but reads only its frozen settings.
        raw = workflow.config
        self._config = Config(
            raw if workflow.is_main_process else {key: raw[key] for key in raw.keys() & {"cache_dir"}}
        )
        self._store = self._config.cache_dir
        self._targets: dict[str, Targets] = {}
        self._planned: dict[tuple[str, str], Stage] = {}
        self._frozen: set[str] = set()
        self._one_log = threading.Lock()

    def done(self, kind: str) -> str:
        """The output of a rule whose files go to the store."""
        return str(self._store / kind).replace("{", "{{").replace("}", "}}") + f"/{{key}}/{DONE}"

    def needs(self, kind: str) -> Callable[[Any], list[str]]:
        """The inputs of such a rule. A finished stage has none: its key vouches for it, whatever the files' times."""

        def inputs(wildcards: Any) -> list[str]:
            job = self._job(kind, wildcards)
            return [] if job.is_finished() else self._input_files(job)

        return inputs

    def request(self, stem: str) -> Callable[[Any], list[str]]:
        """The inputs of a rule that writes into an experiment's folder. Plans all that it needs."""

        def inputs(wildcards: Any) -> list[str]:
            job = self._plan(wildcards.experiment, stem.format(**wildcards))
            if job.is_finished():
                return []
            (job.folder / JOB).touch()  # Being newer than the old file, it makes Snakemake write a new one.
            return [str(job.folder / JOB), *self._input_files(job)]

        return inputs

    @_shown_plainly
    def _plan(self, experiment: str, stem: str) -> Job:
        if experiment not in self._targets:
            mark_as_output(RESULTS)
            mark_as_output(self._store)
            asked = [Path(target) for target in self._workflow.dag_settings.targets]
            stems = {path.stem for path in asked if path.parent.name == experiment}
            self._targets[experiment] = Targets(self._config, experiment, stems)
        if (experiment, stem) not in self._planned:
            self._planned[experiment, stem] = self._targets[experiment].stage(stem)
            for stage in self._planned[experiment, stem].with_all_before(self._frozen):
                stage.freeze(self._store)
        return Job.load(self._store / self._planned[experiment, stem].name)

    def _job(self, kind: str, wildcards: Any) -> Job:
        return Job.load(self._store / kind / wildcards.key)

    def _input_files(self, job: Job) -> list[str]:
        # Only a cluster needs a chain's jobs in single file. Here, an evaluation can run beside the next step.
        roles = [role for role in job.inputs if role != "previous" or not self._workflow.local_exec]
        inputs = (Job.load(job.input(role)) for role in roles)
        return [str(other.published[0] if other.published else other.folder / DONE) for other in inputs]

    def threads(self, kind: str) -> Callable[[Any], int]:
        return lambda wildcards: self._job(kind, wildcards).options.get("threads", 1)

    def minutes(self, kind: str) -> Callable[[Any, int], int]:
        """A job's share of the site's time limit. The shares of a group's jobs add up."""

        def runtime(wildcards: Any, attempt: int) -> int:
            job = self._job(kind, wildcards)
            # Retries are for pre-emption and time limits. A fault that would only recur ends the run here.
            if attempt > 1 and (job.folder / FAILURE).exists():
                raise WorkflowError((job.folder / FAILURE).read_text(encoding="utf-8"))
            site = self._workflow.resource_settings.default_resources
            limit = (site and site.get("runtime").value) or DEFAULT_TIME_LIMIT
            return max(limit // job.options.get("chain_jobs", 1), 1)

        return runtime

    @_shown_plainly
    def start(self) -> None:
        """Runs once before the first job, and never in a dry run."""
        self._lock = lock_results()
        if not self._workflow.local_exec:
            cluster.cancel_leftovers()
        for stage in self._planned.values():
            job = Job.load(self._store / stage.name)
            claim(job)
            # If this run fails, no file made with other settings may pass for its result.
            if not job.is_finished():
                for path in (job.record, *job.published):
                    path.unlink(missing_ok=True)
        for name in self._frozen:
            (self._store / name / FAILURE).unlink(missing_ok=True)
        if self._workflow.local_exec:
            for name in self._targets:
                self._warn_if_slow(name)

    def finish(self) -> None:
        for stage in self._planned.values():
            claim(Job.load(self._store / stage.name), finished=True)

    def explain_failure(self) -> None:
        """Repeats the cause last, where it is seen, even if the job ran on another computer."""
        failures = (self._store / name / FAILURE for name in sorted(self._frozen))
        for failure in filter(Path.exists, failures):
            print(f"\nError in {failure.read_text(encoding='utf-8')}\n", file=sys.stderr)

    def _warn_if_slow(self, name: str) -> None:
        plan, seen = self._targets[name].plan, set[str]()
        if plan.experiment.cpu_alternative:
            wanted = (stage for (experiment, _), stage in self._planned.items() if experiment == name)
            stages = [stage for target in wanted for stage in target.with_all_before(seen)]
            pixels = workload(plan, [stage for stage in stages if not (self._store / stage.name / RECORD).exists()])
            if pixels:
                arguments = (name, plan.experiment, pixels, self._workflow.cores)
                launch("wfil.workflow.estimate:announce", *arguments, forked=True)

    @_shown_plainly
    def run(self, output: Any, threads: int = 1) -> None:
        path = Path(output[0])
        folder = path.parent if path.name == DONE else self._plan(path.parent.name, path.stem).folder
        if (kind := folder.parent.name) in TRIVIAL:
            with self._one_log:
                execute(folder, threads)
        else:
            launch("wfil.workflow.execute:execute", folder, threads, forked=kind not in WITHOUT_TORCH)
