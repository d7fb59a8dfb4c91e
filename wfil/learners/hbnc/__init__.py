"""HBNC: CAPL with two more terms in base training (Liu et al., IJCV 2023). docs/baselines.md explains it."""

from wfil.learners.hbnc.settings import HbncSettings
from wfil.learners.registry import Learner, Method

LEARNER = Learner(
    {"HBNC": Method(incremental=False, note="follows its authors' code, which is partial")}, base_settings=HbncSettings
)
