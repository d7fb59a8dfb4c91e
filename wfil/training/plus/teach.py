"""A lesson of wfil-plus: remember the examples' regions, find the same classes in the bank, and fit the classifier.

Shapes: N regions, D feature width, C classes.
"""

from collections.abc import Collection, Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.source import BACKGROUND
from wfil.model.plus import PlusHead, logits
from wfil.model.regions import Regions, group_sum, joined, spread, unit
from wfil.training.plus.examples import Example
from wfil.training.plus.linear import fit_classifier

MAX_SUPPORT_REGIONS = 4000
SUPPORT_WEIGHT = 30.0  # Of a support's patch, against a base image's.
WHITENING = 0.15  # How far matching discounts what the supports' surroundings look like.
MATCH_QUANTILE = 0.975  # A match is closer to its prototype than this share of random pairs are to each other.
DOUBT = 0.4  # Regions between this share of the match threshold and the threshold sit out the first round.
CONFIDENT, PLAUSIBLE = 0.8, 0.3  # In later rounds, the probability that changes a label, and the one that keeps it.
ROUNDS = 4
PROTOTYPE_WEIGHT = 4.0  # Of the plain prototype scores, which are added to the fitted ones.
FEW_SHOT_BIAS = 1.0  # A class of k examples gains this / k, since its unseen instances score lower than its seen ones.
# The decay, which is divided by the number of regions, and the class balance.
WITH_BANK, WITHOUT_BANK = (12.0, 0.5), (25.0, 1.0)
MAX_DECAY = 0.1


def teach(
    head: PlusHead, examples: Iterable[Example], classes: int, taught: Collection[int], without: str | None = None
) -> None:
    """`taught` are the labels that this lesson is about, among `classes` in all. `without` names a part to ablate."""
    more = (0, classes - len(head.examples))
    counts, first_lesson, supports = F.pad(head.examples, more), F.pad(head.first_lesson, more), head.supports.regions()
    lesson = max(supports.lesson.tolist() + first_lesson.tolist()) + 1
    for regions, shown in examples:
        counts[[label for label in shown if label in taught or counts[label]]] += 1
        supports = joined([supports, regions._replace(lesson=torch.full_like(regions.label, lesson))])
        if len(supports.label) > MAX_SUPPORT_REGIONS:
            supports = supports.compressed(MAX_SUPPORT_REGIONS // 2)
    head.supports.keep(supports)
    head.examples, head.first_lesson = counts, first_lesson.masked_fill((counts > 0) & (first_lesson == 0), lesson)
    head.votes, head.refines = torch.tensor(without != "voting"), torch.tensor(without != "refinement")
    _refit(head, without)


def _refit(head: PlusHead, without: str | None) -> None:
    regions, has_bank = joined([head.supports.regions(), head.bank.regions()]), bool(len(head.bank.regions().label))
    label, classes = regions.label[:, None], len(head.examples)
    closeness, prototypes = _match(head, regions, 0 if without == "whitening" else WHITENING)
    # [N, C]. A class may hide in a region that was labelled before the class was known, if that region is background
    # or is more like the class than like its own.
    hidden = (regions.lesson[:, None] < head.first_lesson) & (
        (label == BACKGROUND) | (closeness > closeness.gather(1, label))
    )
    trusted = (regions.lesson > 0) & ~hidden.any(dim=1)
    regions = regions._replace(area=regions.area * torch.where(trusted, SUPPORT_WEIGHT, 1))

    decay, balance = WITH_BANK if has_bank else WITHOUT_BANK
    score, best = closeness.masked_fill(~hidden, -1).max(dim=1)
    found, kept, classifiers = score > 1, score < DOUBT, []
    for _ in range(ROUNDS if hidden.any() else 1):
        used = kept & ~found if without == "mining" else kept | found
        mined = regions._replace(label=best.where(found, regions.label)).take(used)
        classifiers.append(fit_classifier(mined, classes, min(decay / len(label), MAX_DECAY), balance, iterations=20))
        probabilities = logits(classifiers[-1], regions.direction).softmax(dim=1)
        score, best = (probabilities * hidden).max(dim=1)
        found, kept = score > CONFIDENT, ~hidden.any(dim=1) | (probabilities.gather(1, label)[:, 0] > PLAUSIBLE)

    classifier = torch.stack(classifiers).mean(dim=0)  # Steadier than the last round, which has fed on its own errors.
    if has_bank and without != "prototypes":  # The threshold needs random pairs, which a few supports cannot give.
        prototypes = PROTOTYPE_WEIGHT * prototypes
        prototypes[:, -1] += FEW_SHOT_BIAS / head.examples.clamp(min=1)
        classifier += prototypes * (head.examples > 0)[:, None]
    head.lesson_classifier, head.remembered = classifier, regions.label.bincount(minlength=classes) > 0


def _match(head: PlusHead, regions: Regions, whitening: float) -> tuple[Tensor, Tensor]:
    """Each region's cosine to each class's prototype, as a multiple of the match threshold [N, C]; and the prototypes
    as a classifier that gives zero at the threshold [C, D + 1]."""
    supports = head.supports.regions()
    around = supports.direction[head.examples[supports.label] == 0]
    width = around.shape[1]
    values, vectors = torch.linalg.eigh(torch.eye(width) + whitening * width * around.T @ around / max(len(around), 1))
    whiten = vectors * values.rsqrt()
    whitened = regions.direction @ whiten
    length, directions = whitened.norm(dim=1).median(), unit(whitened)
    prototypes = unit(group_sum(directions * regions.area[:, None], regions.label, len(head.examples)))
    sample = directions[spread(len(directions), 1000)]
    threshold = float((sample @ sample.T).fill_diagonal_(0).quantile(MATCH_QUANTILE).clamp(min=1e-3))
    return directions @ prototypes.T / threshold, F.pad(prototypes @ whiten.T / length, (0, 1), value=-threshold)
