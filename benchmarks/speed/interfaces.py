"""The same workload through Snakemake, the command line and the public Python interface."""

import json
import shutil
from collections import defaultdict

import wfil
from benchmarks.speed.measure import Cost, cost_of_command, cost_of_work

REPORT = "results/timed/report.html"
JOBS = {"index": "index", "features": "features", "base": "base", "step": "WFIL", "evaluate": "scores", "report": None}


def snakemake(workload):
    """Each kind of job as its record gives it, loading and saving included. Then whole runs, by the clock."""
    whole, jobs = cost_of_command("run", REPORT, folder=workload.folder), defaultdict(list)
    for kind, name in JOBS.items():
        records = (workload.folder / "results/_store").glob(f"{name}-*/**/record.json") if name else []
        jobs[kind] = [json.loads(record.read_bytes()) for record in records]
    jobs["report"].append(json.loads((workload.folder / REPORT).with_suffix(".json").read_bytes()))
    # Of the two evaluations, the one after the step is the slower, and is what the other interfaces time.
    costs = {kind: max(Cost(job["seconds"], job["peak_gib"]) for job in jobs[kind]) for kind in JOBS if jobs[kind]}
    return costs | {
        "all": Cost(whole.seconds, whole.gib + max(cost.gib for cost in costs.values())),
        "nothing": cost_of_command("run", REPORT, folder=workload.folder),
    }


def command_line(workload):
    model, data, folder = workload.model_file, workload.data, workload.folder
    return {
        "check": cost_of_command("check", data, folder=folder),
        "learn": cost_of_command(
            "learn", data, "--model", model, "--only", workload.names[-1], "-o", "taught.safetensors", folder=folder
        ),
        "evaluate": cost_of_command("evaluate", model, data, folder=folder),
        "predict": cost_of_command("predict", model, *_photos(workload), "-o", "predicted", folder=folder),
    }


def python(workload):
    """With torch imported and the model loaded, as in a notebook."""
    return {call: cost_of_work(_prepared, call, workload) for call in ("learn", "evaluate", "predict")}


def _prepared(call, workload):
    model, output = wfil.load(workload.model_file), workload.folder / "predicted"
    shutil.rmtree(output, ignore_errors=True)
    return {
        "learn": lambda: model.learn(workload.data, only=workload.names[-1:]),
        "evaluate": lambda: model.evaluate(workload.data),
        "predict": lambda: wfil.predict(model, _photos(workload), output),
    }[call]


def _photos(workload):
    return sorted(workload.data.glob("val/*.jpg"))
