"""What the Snakefile calls around its jobs, and to run one."""

import logging
import multiprocessing
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from wfil.data.listing import mark_as_output
from wfil.errors import WfilError
from wfil.evaluation.tables import as_text
from wfil.files import digest, write_bytes
from wfil.locks import require_posix
from wfil.workflow import cluster, estimate
from wfil.workflow.execute import execute
from wfil.workflow.inputs import Inputs, shown_plainly
from wfil.workflow.job import STATE, Job
from wfil.workflow.launch import STOPPED, launch
from wfil.workflow.prune import claim, lock_results
from wfil.workflow.settings import Config
from wfil.workflow.store import RESULTS
from wfil.workflow.targets import Targets

WITHOUT_TORCH = {"download", "unpack", "generate", "index", "supports", "list_supports", "runs", "table", "sweep"}
FAILURES = STATE / "failures"
OURS = {"wfil": True}


class Pipeline:
    @shown_plainly()
    def __init__(self, workflow: Any) -> None:
        require_posix("The workflow")
        # A cluster job parses the Snakefile again, but reads only its frozen settings.
        raw = {key: value for key, value in workflow.config.items() if workflow.is_main_process or key == "cache_dir"}
        self._workflow, self.inputs = workflow, Inputs(workflow, Config(raw))
        self._done, self._is_warm, self._stopping = count(1), False, False

    @shown_plainly()
    def start(self) -> None:
        """Runs once before the first job, and never in a dry run."""
        self._lock, store = lock_results(), self.inputs.store
        if self._workflow.executor_plugin.name == "slurm":
            cluster.cancel_leftovers([rule.name for rule in self._workflow.rules])
        shutil.rmtree(FAILURES, ignore_errors=True)
        for folder in (RESULTS, store.path):
            mark_as_output(folder)
        store.freeze(self._claim(finished=False))
        for targets in self.inputs.experiments.values():
            targets.remove_outdated()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler) and isinstance(handler, logging.StreamHandler):
                handler.addFilter(self._is_worth_a_line)
        if self._workflow.local_exec:
            self._warn_if_slow()

    def finish(self) -> None:
        self._claim(finished=True)
        for (experiment, stem), spec in self.inputs.requested.items():
            if spec.rule == "table" and (path := RESULTS / experiment / f"{stem}.csv").exists():
                print(f"\n{as_text(path)}")

    def explain_failure(self) -> None:
        """Repeats the cause last, where it is seen, even if the job ran on another computer."""
        if causes := _failures():
            logger.error(causes)

    def attempt(self, wildcards: Any, attempt: int) -> int:
        """Retries are for pre-emption and time limits. A fault that would only recur ends the run here."""
        if attempt > 1 and (causes := _failures()):
            raise WorkflowError(causes)
        return attempt

    def run(self, rule: str, wildcards: Any, input: Any, output: Any, log: Any, threads: int) -> None:
        spec = self.inputs.spec(wildcards, "" if wildcards.get("key") else Path(output.record).stem)
        files = {role: [value] if isinstance(value, str) else list(value) for role, value in input.items()}
        files |= {role: paths for (key, role), paths in self.inputs.left_out.items() if key == spec.key}
        title = _title(rule, wildcards, output)
        job = Job(title, spec.key, asdict(spec), dict(wildcards), files, dict(output), log[0], threads)

        self._is_warm |= spec.rule not in WITHOUT_TORCH
        started = time.monotonic()
        failure = STOPPED if self._stopping else launch(execute, job, forked=self._is_warm)
        if not failure:
            progress = f"[{next(self._done)}/{len(self._workflow.dag)}] " if self._workflow.local_exec else ""
            logger.info(f"{progress}{title}: {time.monotonic() - started:.1f} s", extra=OURS)
            return
        message = f"\nError in {title}: {failure.message}\nIts log is {job.log}\n"
        if not failure.may_pass:
            with suppress(WfilError):
                write_bytes(FAILURES / f"{digest(job.log)}.txt", message.encode())
        raise WorkflowError(message)

    def _claim(self, finished: bool) -> set[str]:
        store, claimed = self.inputs.store, set()
        for (experiment, stem), spec in self.inputs.requested.items():
            claimed |= (folders := store.all_before(spec))
            made = finished and (RESULTS / experiment / f"{stem}.json").exists()  # Not so after --until.
            claim(store.path, experiment, stem, folders, made)
        return claimed

    def _stop(self, *_: Any) -> NoReturn:
        """After SIGTERM, Snakemake would wait for its jobs to finish."""
        logger.warning(STOPPED.message)
        self._stopping = True
        for child in multiprocessing.active_children():
            child.terminate()
        raise KeyboardInterrupt

    def _is_worth_a_line(self, record: logging.LogRecord) -> bool:
        """On one computer, each job's one line stands for Snakemake's many, which its log and --verbose keep."""
        if self._workflow.output_settings.verbose:
            return True
        is_news = record.levelno >= logging.WARNING or hasattr(record, "wfil") or not self._workflow.local_exec
        return is_news and not self._stopping

    def _warn_if_slow(self) -> None:
        for name, targets in self.inputs.experiments.items():
            if isinstance(targets, Targets) and (alternative := targets.plan.experiment.cpu_alternative):
                store, requested = self.inputs.store, self.inputs.requested
                own = set().union(*(store.all_before(spec) for (each, _), spec in requested.items() if each == name))
                jobs = [job.wildcards for job in self._workflow.dag.needrun_jobs() if job.wildcards.get("key")]
                steps = [(store.spec(job.key), int(job.get("step", 0))) for job in jobs]
                if pixels := estimate.pixels_to_encode(targets.plan, (s for s in steps if s[0].folder in own)):
                    encoder, device = targets.plan.experiment.encoder, targets.plan.experiment.device
                    launch(estimate.announce, encoder, device, alternative, pixels, self._workflow.cores, forked=True)


def _failures() -> str:
    return "".join(file.read_text(encoding="utf-8") for file in sorted(FAILURES.glob("*.txt")))


def _title(rule: str, wildcards: Any, output: Any) -> str:
    if not wildcards.get("key"):
        return output[0]
    names = "-".join(filter(None, map(wildcards.get, ("learner", "method", "increment"))))
    places = [f"{name} {wildcards.get(name)}" for name in ("fold", "seed", "step") if wildcards.get(name)]
    return " ".join(filter(None, [rule, names, *places]))
