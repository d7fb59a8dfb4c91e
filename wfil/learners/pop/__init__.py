"""The paper's learner: POP's prototypes, with WFIL's adapters and merge. docs/method.md explains it."""

from wfil.learners.pop.settings import AdapterSettings, MergeSettings, StepSettings
from wfil.learners.registry import Learner, Method
from wfil.settings import BaseSettings

LEARNER = Learner(
    methods={
        "POP": Method(StepSettings, incremental=False),
        "IL": Method(StepSettings),
        "IL+LoRA": Method(AdapterSettings, {"start": "random"}),
        "IL+LoRA+SVD": Method(AdapterSettings),
        "WFIL": Method(MergeSettings),
    },
    base_settings=BaseSettings,
    ablations={"table2": ["IL", "IL+LoRA", "IL+LoRA+SVD", "WFIL"]},
    choices={"merge_rule": "lesson.merge_rules"},
)
