from wfil.data.download import download
from wfil.errors import WfilError
from wfil.workflow.job import Job


def run(job: Job) -> None:
    try:
        download(job.options["urls"], job.settings["checksum"], job.output("archive"))
    except WfilError as error:
        raise WfilError(
            f"{error}\nIf you have that archive, put it at {job.options['own']}. "
            f"If you have the unpacked dataset, pass --config {job.options['dataset']}_root=PATH. "
            "To try wfil without any download, ask for results/demo/table1.csv."
        ) from None
