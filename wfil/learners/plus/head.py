"""The head of wfil-plus: a frozen classifier for the base classes, and one that every lesson fits again.

Shapes: N patches, D feature width, B base classes with background, C all classes. A classifier is [classes, D + 1],
with the bias last.
"""

import torch
from torch import Tensor

from wfil.learners.plus.refine import refine
from wfil.learners.plus.regions import Memory, unit
from wfil.model.compute import in_fp32
from wfil.model.head import Head, Inputs
from wfil.settings import Network

SMOOTHING_TEMPERATURE = 0.1  # Of the cosine between two patches of one image.
VOTING_TEMPERATURE = 0.2
VOTING_POWER = 1.5
MAX_PEERS = 1100  # Comparing all patches with all others is quadratic, which a ResNet's fine grid cannot afford.
TINY = 1e-12


def logits(classifier: Tensor, embeddings: Tensor) -> Tensor:
    return embeddings @ classifier[:, :-1].T + classifier[:, -1]


def _peers(values: Tensor) -> Tensor:
    return values[:: -(-len(values) // MAX_PEERS)]


class PlusHead(Head):
    """Starts as a head that calls everything background. A head below it takes the base classifier's place."""

    learner = "plus"
    reads_pixels = True
    centre: Tensor  # [D] the mean feature.
    base_classifier: Tensor
    lesson_classifier: Tensor
    examples: Tensor  # [C] how many examples taught each class. 0 for a base class that none did.
    first_lesson: Tensor  # [C] when each class was first taught.
    remembered: Tensor  # [C] whether the last fit saw regions of the class.
    votes: Tensor  # This and `refines` are switches for the ablation.
    refines: Tensor

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.bank, self.supports = Memory(encoder_width), Memory(encoder_width)
        self.register_buffer("centre", torch.zeros(encoder_width))
        for name in ("base_classifier", "lesson_classifier"):
            self.register_buffer(name, torch.zeros(1 + classes, encoder_width + 1))
        for name, kind in {"examples": torch.long, "first_lesson": torch.long, "remembered": torch.bool}.items():
            self.register_buffer(name, torch.zeros(1 + classes, dtype=kind))
        for name in ("votes", "refines"):
            self.register_buffer(name, torch.tensor(True))

    def embed(self, features: Tensor) -> Tensor:
        """[D, h, w] -> [N, D]: centred, of unit length, and each averaged with the patches like it."""
        patches = unit(features.flatten(1).T.float() - self.centre)
        return unit(((patches / SMOOTHING_TEMPERATURE @ _peers(patches).T).softmax(dim=1) @ _peers(patches)).float())

    def base_probabilities(self, features: Tensor, embeddings: Tensor) -> Tensor:
        if self.below:
            return self.below.probabilities(self.below(features[None]))[0].flatten(1).T
        with in_fp32(embeddings):
            return logits(self.base_classifier, embeddings).softmax(dim=1)  # [N, B]

    def classify(self, features: Tensor, embeddings: Tensor) -> Tensor:
        """[N, C]. A base class shares its probability with the taught classes, and never with another base class."""
        base = self.base_probabilities(features, embeddings)
        with in_fp32(embeddings):
            itself = torch.eye(base.shape[1], len(self.examples), device=base.device) > 0
            # A class of which no region is remembered cannot be told from the taught ones, so it gives nothing away.
            yields = self.remembered[: base.shape[1], None] | itself[:, :1]
            may_become = (itself | (yields & (self.examples > 0))).float()  # [B, C]
            claims = logits(self.lesson_classifier, embeddings).softmax(dim=1) + 1e-9
            return claims * (base / (claims @ may_become.T) @ may_become)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([self._one_image(image).T.unflatten(1, image.shape[1:]) for image in features])

    def _one_image(self, features: Tensor) -> Tensor:
        embeddings = self.embed(features)
        probabilities = self.classify(features, embeddings)
        if probabilities.shape[1] <= 2:
            return probabilities
        # Like patches agree on which class an object is. How much is background stays as it was.
        background, objects = probabilities[:, :1], probabilities[:, 1:]
        likeness = (((embeddings @ _peers(embeddings).T).float() - 1) / VOTING_TEMPERATURE).exp()
        votes = (likeness @ _peers(objects)).float() + TINY
        objects = objects * (votes / votes.amax(dim=1, keepdim=True)) ** (VOTING_POWER * self.votes) + TINY
        return torch.cat([background, objects / objects.sum(dim=1, keepdim=True) * (1 - background)], dim=1)

    def sharpen(self, scores: Tensor, inputs: Inputs) -> Tensor:
        assert inputs.pixels is not None
        if not torch.compiler.is_exporting() and not self.refines:
            return scores
        with in_fp32(scores):
            pairs = zip(scores, inputs.pixels, strict=True)
            return torch.stack([refine(coarse, pixels, inputs.frame.corners_aligned) for coarse, pixels in pairs])

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores
