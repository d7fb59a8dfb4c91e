from pydantic import Field

from wfil.settings import Settings


class PklSettings(Settings):
    pkl_bias: float = Field(default=0.5, ge=0)
    """b: what PKL adds to the novel logits where it sees foreground."""
