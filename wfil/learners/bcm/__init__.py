"""BCM: base-class mining (Sakai et al., NeurIPS 2024). docs/baselines.md explains it."""

from wfil.learners.registry import Learner, Method

LEARNER = Learner({"BCM": Method(incremental=False)}, base_of="diam")
