from pathlib import Path

from wfil.data.dataset import Dataset
from wfil.data.depth import Depth
from wfil.data.index import write_index
from wfil.data.manifest import read_manifest
from wfil.data.readers import read_source
from wfil.errors import WfilError
from wfil.progress import log
from wfil.workflow.job import STATE, Job


def run(job: Job) -> None:
    root, settings, index = Path(job.options["root"]), job.settings, job.output("index")
    reading = (root, settings["classes"], settings["benchmark"])
    options = {name: settings[name] for name in ("skip_bad", "split_seed")}
    options["depth"] = Depth().overridden(settings["value_range"], settings["bands"])
    write_index(read_source(*reading), root, index, workers=job.threads, **options)
    if "content" in settings and read_manifest(*reading, STATE).content != settings["content"]:
        raise WfilError(f"{root} changed while the run was under way. Run the same command again.")
    for note in Dataset(index, root).remarks():
        log.info(note)
