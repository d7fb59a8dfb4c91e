from wfil.files import read_json, write_json
from wfil.learners.interface import learn, load_model
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of
from wfil.workflow.jobs.running import training


def run(job: Job) -> None:
    model = load_model(job.input("base"), job.inputs("updates"))
    learnt = job.settings["learnt"][int(job.wildcards["step"]) - 1]
    supports = [item["rows"] for item in read_json(job.input("supports"))[:learnt]]
    examples = task_of(job).for_lesson(supports, known=len(model.classes))
    with training(job, model) as run:
        update = learn(model, examples, job.settings["method"], job.settings, run)
        update.save(job.output("change"), model)
        write_json(job.output("layers"), update.lesson.layers)
