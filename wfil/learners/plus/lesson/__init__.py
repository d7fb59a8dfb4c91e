"""A lesson of wfil-plus. It needs nothing but the model and the new examples."""

import copy

from wfil.data.examples import Examples
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.lesson.held_out import predict_held_out
from wfil.learners.plus.lesson.teach import Shown, teach
from wfil.learners.plus.reader import BANK_SIZE, Reader
from wfil.learners.plus.regions import joined
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.progress import track
from wfil.settings import Settings
from wfil.training.run import Run


def learn(model: Segmenter, examples: Examples, run: Run, settings: Settings, without: str | None = None) -> Learnt:
    """`without` names a part to leave out, for the ablation."""
    head = _teachable_head(model)
    reader = Reader(model.with_head(head, examples.classes), run)
    # An image counts once, and the order in which images come does not matter.
    images = [example for _, example in sorted({example.name: example for example in examples.labelled}.items())]
    if not head.centre.any():
        head.centre = reader.find_centre(images)

    # People label the class that they care about, so their background may well hide the others.
    known = [] if examples.fully_labelled else range(1, len(model.classes))
    filled_in = [label for label in known if label not in examples.taught]
    shown = [Shown(example, reader.regions(example, filled_in)) for example in track(images, "Reading examples")]
    if examples.unlabelled:
        regions = [head.bank.regions(), *reader.unlabelled_regions(examples.unlabelled)]
        head.bank.keep(joined(regions).compressed(BANK_SIZE))

    def taught_from(some: list[Shown]) -> PlusHead:
        trial = copy.deepcopy(head)
        teach(trial, some, len(examples.classes), examples.taught, without)
        return trial

    if run.held_out:
        for example, predicted in predict_held_out(reader.predictor, shown, examples.taught, taught_from):
            run.held_out(example, predicted)
    return Learnt(taught_from(shown))


def _teachable_head(model: Segmenter) -> PlusHead:
    if isinstance(model.head, PlusHead):
        return copy.deepcopy(model.head)
    head = PlusHead(model.encoder.width, model.network, len(model.classes) - 1)
    if model.head.learner:
        head.below = model.head
    return head.eval()
