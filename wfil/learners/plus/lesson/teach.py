"""Remember the examples' regions, find the same classes in older regions, and fit the classifier to them all.

Shapes: N regions, D feature width, C classes.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.examples import Example, spread
from wfil.data.source import BACKGROUND, IGNORE
from wfil.learners.plus.head import PlusHead, logits
from wfil.learners.plus.linear import fit_classifier
from wfil.learners.plus.regions import Regions, group_sum
from wfil.model.cells import joined, unit

MAX_SUPPORT_REGIONS = 4000
SUPPORT_WEIGHT = 30.0  # Of a support's patch, against a base image's.
WHITENING = 0.15  # How far matching discounts what the supports' surroundings look like.
MATCH_QUANTILE = 0.975  # A match is closer to its prototype than this share of random pairs are to each other.
DOUBT = 0.4  # Regions between this share of the match threshold and the threshold sit out the first round.
CONFIDENT, PLAUSIBLE = 0.8, 0.3  # In later rounds, the probability that changes a label, and the one that keeps it.
ROUNDS = 4
PROTOTYPE_WEIGHT = 2.0  # Of the plain prototype scores, which are added to the fitted ones.
FEW_SHOT_BIAS = 0.5  # A class of k examples gains this / k, since its unseen instances score lower than its seen ones.
# The decay, which is divided by the number of regions, and the class balance.
WITH_BANK, WITHOUT_BANK = (12.0, 0.5), (25.0, 1.0)
MAX_DECAY = 0.1


class Shown(NamedTuple):
    example: Example
    regions: Regions


class Match(NamedTuple):
    closeness: Tensor
    """[N, C]: each region's cosine to each class's prototype, as a multiple of the match threshold."""
    prototypes: Tensor
    """[C, D + 1]: the prototypes as a classifier that gives zero at the threshold."""


def teach(
    head: PlusHead,
    shown: Iterable[Shown],
    classes: int,
    taught: Collection[int],
    vouched: Collection[int],
    without: str | None = None,
) -> None:
    """`taught` are the labels that this lesson is about, among `classes` in all. None of those that are `vouched` for
    hides in its regions. `without` names a part to ablate."""
    _remember(head, shown, classes, taught, vouched)
    regions = joined([head.supports.regions(), head.bank.regions()])
    has_bank = len(head.bank.regions().label) > 0

    match = _match(head, regions, 0 if without == "whitening" else WHITENING)
    rounds = _mine(regions, match.closeness, head.vouched, has_bank, relabel=without != "mining")
    # The threshold needs random pairs, which a few supports cannot give.
    prototypes = match.prototypes if has_bank and without != "prototypes" else None

    head.lesson_classifier = _combine(rounds, prototypes, head.examples)
    head.remembered = regions.label.bincount(minlength=classes) > 0
    head.votes, head.refines = torch.tensor(without != "voting"), torch.tensor(without != "refinement")


def _remember(
    head: PlusHead, shown: Iterable[Shown], classes: int, taught: Collection[int], vouched: Collection[int]
) -> None:
    """Adds the regions to the head's supports, and counts the examples of each class."""
    new_classes = (0, classes - len(head.examples))
    counts, supports, lesson = F.pad(head.examples, new_classes), head.supports.regions(), len(head.vouched)
    for example, regions in shown:
        labels = example.areas.keys() - {BACKGROUND, IGNORE}
        counts[[label for label in labels if label in taught or counts[label]]] += 1
        supports = joined(
            [supports, regions._replace(lesson=torch.full_like(regions.label, lesson + example.fully_labelled))]
        )
        if len(supports.label) > MAX_SUPPORT_REGIONS:
            supports = supports.compressed(MAX_SUPPORT_REGIONS // 2)
    head.supports.keep(supports)
    head.examples = counts
    # Fully labelled examples count as a lesson of their own.
    own = torch.tensor([[label in vouched for label in range(classes)], [True] * classes])
    head.vouched = torch.cat([F.pad(head.vouched, new_classes), own])


def _match(head: PlusHead, regions: Regions, whitening: float) -> Match:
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
    classifier = F.pad(prototypes @ whiten.T / length, (0, 1), value=-threshold)
    return Match(directions @ prototypes.T / threshold, classifier)


def _may_hide(regions: Regions, closeness: Tensor, vouched: Tensor) -> Tensor:
    """[N, C]. A class may hide in a region whose lesson did not vouch for it, if that region is background or is more
    like the class than like its own."""
    label = regions.label[:, None]
    return ~vouched[regions.lesson] & ((label == BACKGROUND) | (closeness > closeness.gather(1, label)))


def _mine(regions: Regions, closeness: Tensor, vouched: Tensor, has_bank: bool, relabel: bool) -> list[Tensor]:
    """A classifier for each round. The matches label the first round, and each round's classifier the next."""
    # A few examples give no sound threshold. But their classes then weigh the same, so a class outweighs the share of
    # background that is really it.
    hidden = _may_hide(regions, closeness, vouched) & has_bank
    doubtful = hidden.any(dim=1)
    regions = regions._replace(area=regions.area * torch.where((regions.lesson > 0) & ~doubtful, SUPPORT_WEIGHT, 1))
    decay, balance = WITH_BANK if has_bank else WITHOUT_BANK
    decay = min(decay / len(regions.label), MAX_DECAY)

    score, best = closeness.masked_fill(~hidden, -1).max(dim=1)
    found, kept = score > 1, score < DOUBT
    classifiers = []
    for _ in range(ROUNDS if doubtful.any() else 1):
        mined = regions._replace(label=best.where(found, regions.label))
        mined = mined.take(kept | found if relabel else kept & ~found)
        classifiers.append(fit_classifier(mined, vouched.shape[1], decay, balance, iterations=20))

        probabilities = logits(classifiers[-1], regions.direction).softmax(dim=1)
        score, best = (probabilities * hidden).max(dim=1)
        found = score > CONFIDENT
        kept = ~doubtful | (probabilities.gather(1, regions.label[:, None])[:, 0] > PLAUSIBLE)
    return classifiers


def _combine(rounds: list[Tensor], prototypes: Tensor | None, examples: Tensor) -> Tensor:
    classifier = torch.stack(rounds).mean(dim=0)  # Steadier than the last round, which has fed on its own errors.
    if prototypes is None:
        return classifier
    prototypes = PROTOTYPE_WEIGHT * prototypes
    prototypes[:, -1] += FEW_SHOT_BIAS / examples.clamp(min=1)
    return classifier + prototypes * (examples > 0)[:, None]
