"""Which stored stages the experiments still use, and the lock that keeps two runs out of one folder."""

import os
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from wfil.errors import WfilError
from wfil.files import read_json, write_json
from wfil.workflow.hashing import digest
from wfil.workflow.job import JOB, Job
from wfil.workflow.targets import RESULTS

WANTED = ".wanted.json"  # In each experiment's folder, so it moves with the project.


def lock_results() -> AcquireReturnProxy:
    """The system releases this lock however its holder ends, so it never needs removing by hand."""
    lock = FileLock(RESULTS / ".lock", thread_local=False)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        raise WfilError(f"Another run is using {RESULTS.resolve()}. Wait for it to end, or stop it.") from None


def claim(job: Job, finished: bool = False) -> None:
    """Keeps the stages that a file needs. Those of its earlier requests are given up only once it is finished."""
    target = job.published[0]
    wanted = read_json(path) if (path := target.with_name(WANTED)).exists() else {}
    earlier = [] if finished else wanted.get(target.name, [])
    write_json(path, wanted | {target.name: sorted({*earlier, f"{job.kind}/{job.folder.name}"})})
    _tell_store(job.store)


def unused_stages(store: Path) -> list[Path]:
    """Deleting an experiment's folder gives up its stages. Other projects keep all that they last claimed."""
    _tell_store(store)
    waiting = [store / name for file in store.glob("claims/*.json") for name in read_json(file)["stages"]]
    used = set()
    while waiting:
        if (folder := waiting.pop()) not in used and (folder / JOB).exists():
            used.add(folder)
            waiting += [store / name for name in Job.load(folder).inputs.values()]
    return sorted({file.parent for file in store.glob(f"*/*/{JOB}")} - used)


def _tell_store(store: Path) -> None:
    project = os.path.relpath(RESULTS.resolve(), store.resolve())
    # A new project in the place of a moved one must not inherit its claim, and so give it up.
    identity = [project] if project == ".." else [project, RESULTS.stat().st_ino]
    stages = [name for file in RESULTS.glob(f"*/{WANTED}") for names in read_json(file).values() for name in names]
    write_json(store / "claims" / f"{digest(identity)}.json", {"project": project, "stages": stages})
