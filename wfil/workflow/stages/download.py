"""Downloads one archive."""

from wfil.data.download import download
from wfil.workflow.job import Job


def run(job: Job, threads: int) -> None:
    remedy = (
        f"If you have the unpacked dataset, pass --config {job.options['dataset']}_root=PATH. "
        "To try wfil without any download, ask for results/demo/table1.csv."
    )
    download(job.options["urls"], job.settings["checksum"], job.store / "archives" / job.settings["name"], remedy)
