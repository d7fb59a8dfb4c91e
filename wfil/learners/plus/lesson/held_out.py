"""Cross-validation. Each image's regions and views are found once, so a fold costs only its fitting."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from wfil.data.examples import Example, showing, thinned
from wfil.learners.plus.head import PlusHead
from wfil.model.predict import Predictor
from wfil.training.run import MIN_TO_HOLD_OUT, Run

FOLDS = 5
MAX_TILES = 12  # Scoring should not take much longer than learning.
MIN_IMAGES = 3


@dataclass(frozen=True)
class HeldOut:
    predictor: Predictor
    examples: list[Example]
    taught: Sequence[int]
    zoom: float | None
    run: Run

    def score(self, taught_without: Callable[[Collection[str]], PlusHead]) -> None:
        """Hands the run each chosen example, with what a head that was taught without its photo predicts."""
        chosen = self._chosen() if self.run.held_out else []
        # Copies of one photo would vouch for each other, so they are held out together.
        photos = list(dict.fromkeys(example.photo for example in chosen))
        for fold in range(min(FOLDS, len(photos))):
            held = set(photos[fold::FOLDS])
            if self.run.held_out and any(example.photo not in held for example in self.examples):
                predictor = self.predictor.with_head(taught_without(held))
                for example in (example for example in chosen if example.photo in held):
                    self.run.held_out(example, predictor.labels(example))

    def _chosen(self) -> list[Example]:
        shown = [showing(self.examples, label) for label in self.taught]
        if not (firsts := {found[0] for found in shown if len(found) >= MIN_TO_HOLD_OUT}):
            return []
        model = self.predictor.model
        tiles_an_image = ((self.zoom or 1) * model.working_size / model.network.image_size) ** 2
        wanted = firsts.union(thinned(self.examples, max(round(MAX_TILES / tiles_an_image), MIN_IMAGES)))
        return [example for example in self.examples if example in wanted]
