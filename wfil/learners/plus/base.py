"""wfil-plus's base model: a classifier for the base classes, and a bank of regions in place of their images."""

from wfil.data.examples import Examples, showing, thinned
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.linear import fit_classifier
from wfil.learners.plus.reader import MAX_IMAGES, Reader, bank_size
from wfil.model.cells import joined
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.progress import track
from wfil.settings import Settings
from wfil.training.run import Run

MIN_IMAGES_PER_CLASS = 25
DECAY, BALANCE = 1e-3, 0.2


def train_base(start: Segmenter, examples: Examples, run: Run, settings: Settings) -> Head:
    head = PlusHead(start.encoder.width, start.network, len(examples.classes) - 1)
    reader = Reader(start.with_head(head, examples.classes), run)
    by_class = (thinned(showing(examples.labelled, label), MIN_IMAGES_PER_CLASS) for label in examples.taught)
    chosen = set(thinned(examples.labelled, MAX_IMAGES)).union(*by_class)
    images = [example for example in examples.labelled if example in chosen]
    head.centre = reader.find_centre(images or examples.unlabelled)

    regions = joined([head.bank.regions(), *(reader.regions(example) for example in track(images, "Base images"))])
    if images:
        head.base_classifier = fit_classifier(regions, len(examples.classes), DECAY, BALANCE, iterations=40)
        reader.head.base_classifier = head.base_classifier.to(run.compute.device)
    head.bank.keep(joined([regions, *reader.unlabelled_regions(examples.unlabelled)]).compressed(bank_size(head)))
    return head
