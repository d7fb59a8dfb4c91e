from wfil.learners.interface import blank_model
from wfil.model.encoders import create_encoder
from wfil.model.store import save_model
from wfil.settings import Network
from wfil.workflow.job import Job


def run(job: Job) -> None:
    name = job.settings["encoder"]
    save_model(
        blank_model(Network(encoder=name), create_encoder(name, job.settings["pretrained"])), job.output("model")
    )
