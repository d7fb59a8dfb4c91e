"""CAPL: context-aware prototype learning (Tian et al., CVPR 2022). docs/baselines.md explains it."""

from wfil.learners.capl.settings import CaplSettings
from wfil.learners.registry import Learner, Method

LEARNER = Learner({"CAPL": Method(incremental=False)}, base_settings=CaplSettings)
