from pathlib import Path

from wfil.data.download import matches
from wfil.data.unpack import derive_trainaug, unpack
from wfil.errors import WfilError
from wfil.files import filling
from wfil.workflow.job import Job


def run(job: Job) -> None:
    given = [Path(path) for path in job.options["given"]]
    for path in given:
        if not matches(path, checksum := job.settings["checksums"][path.name]):
            raise WfilError(f"{path} does not have the checksum {checksum}. Move it away, so that it is downloaded.")
    with filling(job.output("data")) as folder:
        unpack(given + job.inputs("archives"), folder)
        if expected := job.settings["trainaug_size"]:
            derive_trainaug(folder, expected)
