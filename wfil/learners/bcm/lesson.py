"""BCM's lesson: map each novel class to the base class that it is taken for, and learn to tell the two apart."""

import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from torch import Tensor

from wfil.data.examples import Examples
from wfil.learners.bcm.head import BcmHead
from wfil.learners.diam.head import LinearHead
from wfil.model.cells import Cells, joined
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.progress import track
from wfil.settings import Settings
from wfil.training.registration import base_head, support_cells
from wfil.training.run import Run

PENALTIES = np.logspace(5, -5, 10)  # Of two that tie, the first wins.
FOLDS = 5
NEVER = -1e4  # The bias of a class of which a regression saw no cell.


@torch.no_grad()
def learn(model: Segmenter, examples: Examples, run: Run, settings: Settings) -> Learnt:
    head = BcmHead(model.encoder.width, model.network).eval()
    head.below = base_head(model, examples, LinearHead)
    supports = support_cells(model, examples, run, LinearHead.decode)
    everything, novel = joined(supports), range(len(model.classes), len(examples.classes))

    predicted = head.below.base_logits(everything.features).argmax(dim=1)
    head.mapping = [int(predicted[everything.labels == label].bincount().argmax()) for label in novel]
    head.saved_mapping = torch.tensor(head.mapping)

    # With K shots, K one-shot models together weigh as much as the full one.
    shots = len(supports) // len(novel)
    members = [everything, *(_one_shot(supports, shot, shots, novel) for shot in range(shots) if shots > 1)]
    head.member_weights = torch.tensor([len(members) - 1 or 1] + [1] * (len(members) - 1)).float()
    head.member_weights /= head.member_weights.sum()
    head.regressions = torch.zeros(len(members), len(examples.classes), everything.features.shape[1] + 1)
    for rows, cells in zip(head.regressions, track(members, "Fitting"), strict=True):
        for labels in head.groups():
            rows[labels] = _regression(cells, labels, run.seed)
    return Learnt(head)


def _one_shot(supports: list[Cells], shot: int, shots: int, novel: range) -> Cells:
    """The protocol lists each class's supports together. Examples in another order may leave a class to be added."""
    chosen = supports[shot::shots]
    for label in novel:
        if not any(label in cells.labels for cells in chosen):
            showing = [cells for cells in supports if label in cells.labels]
            chosen.append(showing[shot % len(showing)])
    return joined(chosen)


def _regression(cells: Cells, labels: list[int], seed: int) -> Tensor:
    """[labels, E + 1]. The first label stands for every cell that has none of the others."""
    inputs = cells.features.sqrt().numpy()
    places = np.zeros(256, int)
    places[labels] = range(len(labels))
    targets = places[cells.labels.numpy()]
    rows, (present, counts) = torch.zeros(len(labels), inputs.shape[1] + 1), np.unique(targets, return_counts=True)
    rows[:, -1] = NEVER
    if len(present) == 1:
        rows[present.tolist(), -1] = 0
        return rows

    penalty = 1.0
    if counts.min() >= FOLDS:
        penalty = max(PENALTIES, key=lambda value: _precision(inputs, targets, value, seed))
    fitted = _fitted(inputs, targets, penalty, seed)
    weights = torch.tensor(np.column_stack([fitted.coef_, fitted.intercept_])).float()
    rows[present.tolist()] = weights if len(present) > 2 else torch.cat([-weights, weights])
    return rows


def _precision(inputs: np.ndarray, targets: np.ndarray, penalty: float, seed: int) -> float:
    """The mean average precision on held-out cells."""
    scores = []
    for fitting, held in StratifiedKFold(FOLDS).split(inputs, targets):
        fitted = _fitted(inputs[fitting], targets[fitting], penalty, seed)
        truth = targets[held, None] == fitted.classes_
        scores.append(average_precision_score(truth, fitted.predict_proba(inputs[held])))
    return float(np.mean(scores))


def _fitted(inputs: np.ndarray, targets: np.ndarray, penalty: float, seed: int) -> LogisticRegression:
    """The other cells are first thinned to the second-largest count."""
    others = np.random.default_rng(seed).permutation(np.flatnonzero(targets == 0))
    kept = np.concatenate([others[: np.sort(np.bincount(targets))[-2]], np.flatnonzero(targets)])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # The authors keep this limit too.
        return LogisticRegression(alpha=penalty).fit(inputs[kept], targets[kept])
