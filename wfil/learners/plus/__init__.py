"""wfil-plus, the default learner. docs/wfil-plus.md explains it."""

from wfil.learners.registry import Learner, Method
from wfil.settings import Settings

PARTS = ("mining", "whitening", "prototypes", "voting", "refinement", "detail")
METHODS = {
    "wfil-plus": Method(restarts=True),
    **{f"wfil-plus-no-{part}": Method(switches={"without": part}, restarts=True) for part in PARTS},
}


class BankSettings(Settings):
    extra_unlabelled: bool = False
    """Also mine the training images that show no base class. This is outside the protocol."""

    def remarks(self) -> list[str]:
        return ["with extra unlabelled images"] if self.extra_unlabelled else []


LEARNER = Learner(METHODS, base_settings=BankSettings, encoder_of="pop", ablations={"table4": list(METHODS)})
