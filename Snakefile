# Ask for a file of an experiment in config.yaml, such as results/pascal/table1.csv. docs/workflow.md lists them.
from pathlib import Path

from wfil.files import read_yaml
from wfil.workflow.pipeline import Pipeline
from wfil.workflow.settings import EXPERIMENT_NAME


configfile: Path(workflow.basedir, "config.yaml")


# When the workflow is run from another folder, that folder's experiments join the built-in ones.
if Path("config.yaml").exists() and not Path.cwd().samefile(workflow.basedir):

    configfile: "config.yaml"


pipeline = Pipeline(workflow)
BUILT_IN = read_yaml(Path(workflow.basedir, "config.yaml"))["experiments"]
OWN_EXPERIMENTS = [name for name in config["experiments"] if name not in BUILT_IN]
OWN_TARGETS = [f"results/{name}/table1.csv" for name in OWN_EXPERIMENTS]
OWN_TARGETS += [f"results/{name}/predictions/areas.csv" for name in config.get("predictions", {})]
# Each folder in the store ends in a key: a hash of the settings, inputs and code that decide what it holds.
STORE = pipeline.inputs.store.path
# needs("base", "model.safetensors") is that file of the job which the plan gives the role "base".
needs = pipeline.inputs.needs
allowed_threads = lambda wildcards: pipeline.inputs.spec(wildcards).options["threads"]
gpus = pipeline.inputs.gpus


wildcard_constraints:
    experiment=EXPERIMENT_NAME,
    key="[0-9a-f]{16}",
    learner=r"\w+",
    method="[^/]+",
    increment=r"\d+|all",
    fold=r"\d+",
    seed=r"\d+",
    step=r"\d+",
    number=r"\d+",
    which="model|base",


rule all:
    default_target: True
    input:
        OWN_TARGETS or "results/demo/table1.csv",


include: "rules/data.smk"  # images and labels, checked and indexed; supports
include: "rules/base.smk"  # weights, cached features, base models
include: "rules/increment.smk"  # one step for each subset of classes
include: "rules/evaluate.smk"  # scores after each step
include: "rules/report.smk"  # tables, the sweep, the report and the model
include: "rules/predict.smk"  # a saved model on a folder, in shards


onstart:
    pipeline.start()


onsuccess:
    pipeline.finish()


onerror:
    pipeline.explain_failure()
