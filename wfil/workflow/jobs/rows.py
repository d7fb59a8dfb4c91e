"""The rows of runs.csv that a job's inputs describe."""

from collections.abc import Sequence
from typing import Any

from wfil.evaluation.tables import Row, class_rows
from wfil.files import read_json
from wfil.workflow.job import Job


def rows_of(job: Job, *groups: Sequence[Row]) -> list[list[dict[str, Any]]]:
    """For each group of runs, in the order of the job's inputs."""
    scores, supports = (map(read_json, job.inputs(role)) for role in ("scores", "supports"))
    return [list(class_rows(runs, scores, supports)) for runs in groups]
