from wfil.settings import BaseSettings, Positive


class HbncSettings(BaseSettings):
    hbnc_head_share: Positive = 1
    """The learning rate of HBNC's decoder and head, as a multiple of `base_rate`."""
