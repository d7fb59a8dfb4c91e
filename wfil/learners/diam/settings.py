from wfil.settings import BaseSettings, Positive, Settings


class LinearSettings(BaseSettings):
    linear_head_share: Positive = 1
    """The learning rate of the decoder and classifier that DIaM and BCM share, as a multiple of `base_rate`."""


class DiamSettings(Settings):
    diam_rate: Positive = 0.00125
    """The learning rate with which DIaM adapts to each image."""
