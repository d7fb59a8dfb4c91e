from wfil.settings import BaseSettings, Positive


class CaplSettings(BaseSettings):
    capl_head_share: Positive = 1
    """The learning rate of CAPL's decoder and head, as a multiple of `base_rate`."""
