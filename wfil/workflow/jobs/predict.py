from pathlib import Path

from wfil.data.calibration import PixelSize
from wfil.data.folder import Naming
from wfil.data.manifest import file_digest
from wfil.errors import WfilError, may_pass
from wfil.evaluation.predictions import Choices, predict_files
from wfil.files import filling, write_json
from wfil.learners.interface import load_model
from wfil.model.predict import Predictor
from wfil.workflow.job import Job
from wfil.workflow.jobs.running import compute_of


def run(job: Job) -> None:
    settings, path = job.settings, Path(job.options["model"])
    model, naming = load_model(path), Naming(Path(settings["home"]), settings["keeps_suffix"])
    if file_digest(path) != settings["model"]:
        raise WfilError(f"{path} changed while the run was under way. Run the same command again.")
    depth = model.depth.overridden(settings["value_range"], settings["bands"])
    pixel = PixelSize.parse(settings["pixel_size"]) if settings["pixel_size"] else None
    choices = Choices(depth, settings["scale"], settings["min_confidence"], "masks", pixel, is_a_shard=True)
    files = [naming.home / name for name in settings["files"]]
    with filling(job.output("predicted")) as folder:
        failures = predict_files(Predictor(model, compute_of(job)), files, naming, folder, choices)
        if passing := [error for error in map(WfilError, failures) if may_pass(error)]:
            raise passing[0]
    write_json(job.output("failures"), failures)
