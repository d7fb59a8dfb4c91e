"""Which stored stages the experiments still use, and the lock that keeps two runs out of one folder."""

import json
import os
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from wfil.errors import WfilError
from wfil.files import write_json
from wfil.workflow.hashing import digest
from wfil.workflow.job import JOB, Job
from wfil.workflow.targets import RESULTS


def lock_results() -> AcquireReturnProxy:
    """The system releases this lock however its holder ends, so it never needs removing by hand."""
    lock = FileLock(RESULTS / ".lock", thread_local=False)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        raise WfilError(f"Another run is using {RESULTS.resolve()}. Wait for it to end, or stop it.") from None


def claim(job: Job) -> None:
    """Notes in the store that an experiment wants this job, so that even an unfinished run's stages are kept."""
    target = job.published[0]
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = os.path.relpath(target.parent.resolve(), job.store.resolve())
    content = {"folder": folder, "job": f"{job.kind}/{job.folder.name}"}
    write_json(job.store / "claims" / f"{digest([folder, target.name])}.json", content)


def unused_stages(store: Path) -> list[Path]:
    """The stages that the latest request for no file needs. Deleting an experiment's folder gives up its requests."""
    claims = [json.loads(file.read_bytes()) for file in store.glob("claims/*.json")]
    waiting = [store / claim["job"] for claim in claims if (store / claim["folder"]).is_dir()]
    used = set()
    while waiting:
        if (folder := waiting.pop()) not in used and (folder / JOB).exists():
            used.add(folder)
            waiting += [store / name for name in Job.load(folder).inputs.values()]
    return sorted({file.parent for file in store.glob(f"*/*/{JOB}")} - used)
