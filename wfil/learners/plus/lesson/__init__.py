"""A lesson of wfil-plus. It needs nothing but the model and the new examples."""

import copy
from collections.abc import Collection
from dataclasses import replace

from wfil.data.examples import Examples
from wfil.data.source import BACKGROUND
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.lesson.boxes import with_objects_in_boxes
from wfil.learners.plus.lesson.detail import DetailLesson
from wfil.learners.plus.lesson.held_out import HeldOut
from wfil.learners.plus.lesson.teach import Shown, teach
from wfil.learners.plus.lesson.zoom import thick_enough
from wfil.learners.plus.reader import Reader, bank_size
from wfil.model.cells import joined
from wfil.model.edit import EditedHead
from wfil.model.parallel import meanwhile
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.progress import track
from wfil.settings import Settings
from wfil.training.run import Run

HELD_OUT_EFFORT = 0.15  # Of each detail network that is trained only to be scored.


def learn(model: Segmenter, examples: Examples, run: Run, settings: Settings, without: str | None = None) -> Learnt:
    """`without` names a part to leave out, for the ablation."""
    head = _teachable_head(model)
    reader = Reader(model.with_head(head, examples.classes), run)
    # An image counts once, and the order in which images come does not matter.
    images = [example for _, example in sorted({example.name: example for example in examples.labelled}.items())]
    if not head.centre.any():
        head.centre = reader.find_centre(images)

    labelled = images
    if any(example.boxes for example in images):
        images = with_objects_in_boxes(reader, images)

    # People label the classes that they care about, so their background may well hide the others. The base classifier
    # fills its own classes in now. Taught ones are left to the fit, so that the order of lessons hardly matters.
    base = set(head.base_labels.tolist())
    vouched = set(range(len(examples.classes))) if examples.fully_labelled else {*examples.taught, *base}
    filled_in = set() if examples.fully_labelled else base - {BACKGROUND, *examples.taught}
    shown = [
        Shown(example, reader.regions(example, () if example.fully_labelled else filled_in))
        for example in track(images, "Reading examples")
    ]
    if examples.unlabelled:
        regions = [head.bank.regions(), *reader.unlabelled_regions(examples.unlabelled)]
        head.bank.keep(joined(regions).compressed(bank_size(head)))

    def coarse_head(left_out: Collection[str] = ()) -> PlusHead:
        taught, kept = copy.deepcopy(head), [each for each in shown if each.example.photo not in left_out]
        teach(taught, kept, len(examples.classes), examples.taught, vouched, without)
        return taught

    learnt, detail = coarse_head(), None
    if without != "detail":
        mostly_boxes = 2 * sum(bool(example.boxes) for example in labelled) > len(labelled)
        thick = thick_enough(has_bank=len(head.bank.regions().label) > 0, has_boxes=mostly_boxes)
        detail = DetailLesson.if_needed(
            reader.predictor.with_head(learnt), replace(examples, labelled=images), thick, run
        )

    def with_detail(taught: PlusHead, left_out: Collection[str] = (), effort: float = 1) -> PlusHead:
        if detail:
            detail.add_to(taught, left_out, effort)
        return taught

    held_out = HeldOut(reader.predictor, labelled, examples.taught, detail.zoom if detail else None, run)
    with meanwhile(held_out.score, lambda photos: with_detail(coarse_head(photos), photos, HELD_OUT_EFFORT)):
        return Learnt(with_detail(learnt))


def _teachable_head(model: Segmenter) -> PlusHead:
    if isinstance(model.head, PlusHead):
        return copy.deepcopy(model.head)
    if isinstance(model.head, EditedHead) and isinstance(model.head.below, PlusHead):
        head = copy.deepcopy(model.head.below)
        head.relabel(model.head.table)
        return head
    head = PlusHead(model.encoder.width, model.network, len(model.classes) - 1)
    if model.head.learner:
        head.below = model.head
    return head.eval()
