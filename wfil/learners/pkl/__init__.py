"""PKL+OFP: kernels that follow the image, and a foreground bias (Huang et al., ICCV 2023). See docs/baselines.md."""

from wfil.learners.pkl.settings import PklSettings
from wfil.learners.registry import Learner, Method
from wfil.settings import BaseSettings

LEARNER = Learner(
    {"PKL": Method(PklSettings, incremental=False, note="a reconstruction of PKL+OFP, which has no public code")},
    base_settings=BaseSettings,
)
