# Ask for a file of an experiment in config.yaml, such as results/pascal/table1.csv. docs/workflow.md lists them.
from pathlib import Path

from wfil.workflow.pipeline import Pipeline
from wfil.workflow.settings import EXPERIMENT_NAME


configfile: Path(workflow.basedir, "config.yaml")


# When the workflow is run from another folder, that folder's experiments join the built-in ones.
if Path("config.yaml").exists() and not Path.cwd().samefile(workflow.basedir):

    configfile: "config.yaml"


pipeline = Pipeline(workflow)


wildcard_constraints:
    experiment=EXPERIMENT_NAME,
    key="[0-9a-f]{16}",


rule all:
    default_target: True
    input:
        "results/demo/table1.csv",


include: "rules/data.smk"  # images and labels, checked and indexed; supports
include: "rules/base.smk"  # weights, cached features, the base model
include: "rules/increment.smk"  # one step for each subset of classes
include: "rules/evaluate.smk"  # scores after each step
include: "rules/report.smk"  # tables, the sweep, the report and the model


onstart:
    pipeline.start()


onsuccess:
    pipeline.finish()


onerror:
    pipeline.explain_failure()
