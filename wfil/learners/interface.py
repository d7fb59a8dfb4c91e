"""Training a base model, learning a lesson and loading the result, whatever the learner.

The workflow, the commands and the Python interface all come through here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wfil.data.examples import Examples
from wfil.data.seen import digests, file_digests
from wfil.learners.registry import DEFAULT_METHOD, find_learner, find_method
from wfil.model.edit import EditedHead
from wfil.model.encoders import Encoder
from wfil.model.head import Head
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.store import read_model
from wfil.model.update import Update
from wfil.settings import Network, settings_from
from wfil.training.run import Run


def blank_model(network: Network, encoder: Encoder) -> Segmenter:
    return Segmenter(network, encoder, Head(encoder.width, network), ["background"]).eval()


def train_base(start: Segmenter, examples: Examples, learner: str, settings: Mapping[str, Any], run: Run) -> Segmenter:
    """A base model on the encoder of `start`, which the learner may train in place."""
    declared = find_learner(learner)
    head = declared.module("base").train_base(start, examples, run, settings_from(declared.base_settings, settings))
    model = start.with_head(head, examples.classes)
    model.lessons = [Lesson("base", examples.counts(), seen=file_digests(examples.labelled), sides=examples.sides())]
    model.depth = examples.depth
    return model


def learn(
    model: Segmenter,
    examples: Examples,
    method: str = DEFAULT_METHOD,
    settings: Mapping[str, Any] | None = None,
    run: Run | None = None,
) -> Update:
    """One lesson. It leaves `model` as it is: `update.applied_to(model)` gives the new one."""
    (learner, declared), run = find_method(method), run or Run()
    own = settings_from(declared.settings, settings or {})
    run = replace(run, cache=run.cache.up_to(model.encoder.first_of_last(own.changed_blocks())))
    learnt = learner.module("lesson").learn(model, examples, run, own, **declared.switches)
    seen = sorted({digest for example in examples.labelled for digest in digests(example)})
    lesson = Lesson(method, examples.counts(), learnt.layers, seen, examples.sides())
    return Update(examples.classes, lesson, learnt.head, learnt.factors)


def load_model(path: Path, updates: Sequence[Path] = ()) -> Segmenter:
    model = read_model(path, head_of)
    for update in updates:
        model = Update.read(update, model, head_of).applied_to(model)
    return model


def head_of(learner: str) -> type[Head]:
    for own in (Head, EditedHead):
        if learner == own.learner:
            return own
    defined = vars(find_learner(learner).module("head")).values()
    return next(kind for kind in defined if isinstance(kind, type) and getattr(kind, "learner", None) == learner)
