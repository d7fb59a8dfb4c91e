"""Joins the shards' outputs into the folder that one `wfil predict` would have written."""

import csv
import os
from io import StringIO
from pathlib import Path

from wfil.data.ledger import Ledger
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
    for table in ("objects.csv", "to_label.csv", "areas.csv"):
        ledger.write(ledger.folder / table, _joined([shard / table for shard in shards]))

    failures = [failure for file in job.inputs("failures") for failure in read_json(file)]
    write_bytes(job.output("left_out"), "".join(f"{line}\n" for line in failures).encode(errors="backslashreplace"))
    if failures:
        log.warning(f"{len(failures)} files could not be read. {job.output('left_out')} says why.")


def _joined(tables: list[Path]) -> bytes:
    parts = [list(csv.reader(StringIO(table.read_bytes().decode(), newline=""))) for table in tables]
    columns, rows = parts[0][0], [row for part in parts for row in part[1:]]
    if "doubt" in columns:
        rows.sort(key=lambda row: -float(row[columns.index("doubt")]))
    csv.writer(text := StringIO(), lineterminator="\n").writerows([columns, *rows])
    return text.getvalue().encode()
