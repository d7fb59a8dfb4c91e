"""DIaM: distilled information maximisation (Hajimiri et al., CVPR 2023). docs/baselines.md explains it."""

from wfil.learners.diam.settings import DiamSettings, LinearSettings
from wfil.learners.registry import Learner, Method

LEARNER = Learner(
    {"DIaM": Method(DiamSettings, incremental=False, note="transductive: it trains on each image that it predicts")},
    base_settings=LinearSettings,
)
