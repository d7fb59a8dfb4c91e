"""One incremental step of wfil-plus."""

import copy

from wfil.model.freeze import frozen_copy
from wfil.model.plus import PlusHead
from wfil.model.segmenter import Segmenter
from wfil.model.update import Update
from wfil.recipes import METHODS
from wfil.training.feed import whole_image
from wfil.training.learner import Step
from wfil.training.plus.examples import Reader, View
from wfil.training.plus.teach import teach


def learn_step(model: Segmenter, step: Step) -> Update:
    """The protocol gives all supports so far, labelled for all classes so far. They replace the remembered ones, so
    the result does not depend on the increment."""
    task, learnt, compute = step.task, len(step.supports), step.run.compute
    reader, head = Reader(frozen_copy(model, compute), compute), copy.deepcopy(model.head)
    assert isinstance(head, PlusHead)
    head.forget_lessons()

    def view(row: int) -> View:
        inputs = whole_image(reader.working, task.dataset, row, step.cache)
        return reader.features(inputs), inputs.frame, task.labels(row, learnt)

    rows = sorted({row for rows in step.supports for row in rows})
    if not len(head.bank.regions().label):
        head.centre = reader.find_centre(view(row)[0] for row in rows)
    examples, classes = (reader.example([view(row)]) for row in rows), 1 + len(task.base) + learnt
    teach(head, examples, classes, range(classes - learnt, classes), METHODS[step.method].without)
    changed = {name: tensor for name, tensor in head.state_dict().items() if not name.startswith(("bank", "base"))}
    return step.update(model, changed)
