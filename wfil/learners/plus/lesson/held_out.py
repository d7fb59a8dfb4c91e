"""Cross-validation, which is cheap here: each image's regions are found once, and fitting takes a moment."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wfil.data.examples import Example, showing, thinned
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.lesson.teach import Shown
from wfil.model.predict import Predictor
from wfil.progress import track
from wfil.training.run import MIN_TO_HOLD_OUT

FOLDS = 5
MAX_TILES = 100  # Scoring should not take much longer than learning.


def predict_held_out(
    predictor: Predictor, shown: list[Shown], taught: Sequence[int], taught_from: Callable[[list[Shown]], PlusHead]
) -> Iterator[tuple[Example, np.ndarray]]:
    """Examples, each with the labels that a head which was taught without it predicts."""
    examples, model = [example for example, _ in shown], predictor.model
    firsts = {found[0] for label in taught if len(found := showing(examples, label)) >= MIN_TO_HOLD_OUT}
    if not firsts:
        return
    tiles_an_image = (model.working_size / model.network.image_size) ** 2
    wanted = firsts.union(thinned(examples, max(round(MAX_TILES / max(tiles_an_image, 4)), 1)))
    chosen = [example for example in examples if example in wanted]
    # Copies of one photo would vouch for each other, so they are held out together.
    photos = list(dict.fromkeys(example.photo for example in chosen))
    for fold in track(range(min(FOLDS, len(photos))), "Scoring held-out examples"):
        held = set(photos[fold::FOLDS])
        if rest := [each for each in shown if each.example.photo not in held]:
            model.head = taught_from(rest).to(predictor.compute.device)
            yield from ((example, predictor.labels(example)) for example in chosen if example.photo in held)
