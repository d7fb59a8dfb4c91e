"""Joins the shards' outputs into the folder that one `wfil predict` would have written."""

import csv
import os
from pathlib import Path

from wfil.data.ledger import Ledger
from wfil.evaluation.measurements import TABLES, table_bytes
from wfil.files import read_json, write_bytes
from wfil.progress import log, track
from wfil.workflow.job import Job


def run(job: Job) -> None:
    shards, ledger = job.inputs("shards"), Ledger(job.output("areas").parent)
    ledger.clear(None)
    for shard in track(shards, "Gathering"):
        for path, line in Ledger(shard).lines().items():
            if line.image:
                image = Path(os.path.normpath(shard.resolve() / line.image))
                ledger.write(ledger.folder / path.relative_to(shard), path.read_bytes(), image, line.image_fingerprint)
    ledger.write(ledger.folder / "classes.csv", (shards[0] / "classes.csv").read_bytes())
    for table in reversed(TABLES):  # areas.csv marks the folder as finished.
        rows = [row for shard in shards for row in _rows(shard / table)]
        ledger.write(ledger.folder / table, table_bytes(table, rows))

    failures = [failure for file in job.inputs("failures") for failure in read_json(file)]
    write_bytes(job.output("left_out"), "".join(f"{line}\n" for line in failures).encode(errors="backslashreplace"))
    if failures:
        log.warning(f"{len(failures)} files could not be read. {job.output('left_out')} says why.")


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
