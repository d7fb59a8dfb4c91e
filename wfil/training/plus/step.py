"""One incremental step of wfil-plus."""

import copy

from wfil.model.freeze import frozen_copy
from wfil.model.plus import PlusHead
from wfil.model.segmenter import Segmenter
from wfil.model.update import Update
from wfil.recipes import METHODS
from wfil.training.feed import whole_image
from wfil.training.learner import Step
from wfil.training.plus.examples import Reader
from wfil.training.plus.teach import teach


def learn_step(model: Segmenter, step: Step) -> Update:
    """The protocol gives all supports so far, labelled for all classes so far. They replace the remembered ones, so
    the result does not depend on the increment."""
    task, learnt, compute = step.task, len(step.supports), step.run.compute
    reader, head = Reader(frozen_copy(model, compute), compute), copy.deepcopy(model.head)
    assert isinstance(head, PlusHead)
    head.supports = type(head.supports)(model.encoder.width)
    head.examples, head.first_lesson = 0 * head.examples, 0 * head.first_lesson

    views = []
    for row in sorted({row for rows in step.supports for row in rows}):
        inputs = whole_image(reader.working, task.dataset, row, step.cache)
        views.append((reader.features(inputs), inputs.frame, task.labels(row, learnt)))
    if not len(head.bank.regions().label):
        head.centre = reader.find_centre(features for features, _, _ in views)
    classes = 1 + len(task.base) + learnt
    teach(
        head,
        (reader.example([view]) for view in views),
        classes,
        range(classes - learnt, classes),
        METHODS[step.method].without,
    )
    changed = {name: tensor for name, tensor in head.state_dict().items() if not name.startswith(("bank", "base"))}
    return step.update(model, changed)
