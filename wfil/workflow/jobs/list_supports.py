import yaml

from wfil.files import read_json, write_bytes
from wfil.workflow.job import Job

HEADING = "# Fold, seed, class, and its support images. The setting supports_file reads such a file.\n"


def run(job: Job) -> None:
    listed: dict[int, dict[int, dict[str, list[str]]]] = {}
    for (fold, seed), file in zip(job.settings["draws"], job.inputs("supports"), strict=True):
        listed.setdefault(fold, {})[seed] = {item["class"]: item["images"] for item in read_json(file)}
    write_bytes(job.output("listed"), (HEADING + yaml.safe_dump(listed, sort_keys=False, allow_unicode=True)).encode())
