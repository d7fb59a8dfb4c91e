"""SLURM jobs outlive a killed Snakemake. They are cancelled before the same work is submitted again."""

import subprocess
import sys
import time
from pathlib import Path

from wfil.errors import WfilError

PATIENCE_SECONDS = 300


def cancel_leftovers(rules: list[str]) -> None:
    """The caller holds this folder's lock, so no living run owns these jobs. They resume from their checkpoints."""
    if not (jobs := _jobs_of_this_folder(rules)):
        return
    print(f"Cancelling jobs that an interrupted run left behind: {' '.join(jobs)}", file=sys.stderr)
    subprocess.run(["scancel", *jobs], check=False)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while jobs := _jobs_of_this_folder(rules):
        if time.monotonic() > deadline:
            raise WfilError(f"The SLURM jobs {' '.join(jobs)} have not ended. Run again when they have.")
        time.sleep(1)


def _jobs_of_this_folder(rules: list[str]) -> list[str]:
    """Only Snakemake's jobs for wfil's rules: the user's own may run in the same folder."""
    listing = subprocess.run(["squeue", "--me", "--noheader", "--format=%i\t%k\t%Z"], capture_output=True, text=True)
    if listing.returncode:
        raise WfilError(f"squeue failed: {listing.stderr.strip()} Run again when the cluster answers.")
    rows = (line.split("\t") for line in listing.stdout.splitlines())
    comments = tuple(f"rule_{rule}_wildcards_" for rule in rules)
    return [row[0] for row in rows if row[1].startswith(comments) and Path(row[-1]).resolve() == Path.cwd()]
