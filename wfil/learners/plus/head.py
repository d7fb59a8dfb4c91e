"""The head of wfil-plus: a frozen classifier for the base classes, and one that every lesson fits again.

Shapes: N patches, D feature width, B base classes with background, C all classes. A classifier is [classes, D + 1],
with the bias last.
"""

import re

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.data.source import BACKGROUND
from wfil.learners.plus import trust
from wfil.learners.plus.detail import (
    CELL,
    DetailNetwork,
    Opinion,
    as_features,
    grid_at,
    middle_and_last,
    with_context,
    with_details,
)
from wfil.learners.plus.refine import refine
from wfil.learners.plus.regions import Memory
from wfil.model.cells import unit
from wfil.model.compute import in_fp32, seeded
from wfil.model.encoders import Encoder
from wfil.model.head import Head, Inputs
from wfil.model.resample import Frame, Size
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
    vouched: Tensor  # [lessons + 1, C] whether a lesson labelled all of a class that it showed. Row 0 is the bank.
    base_labels: Tensor  # [B] the label of each base class, which an edit may have changed.
    remembered: Tensor  # [C] whether the last fit saw regions of the class.
    votes: Tensor  # This and `refines` are switches for the ablation.
    refines: Tensor

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.bank, self.supports = Memory(encoder_width), Memory(encoder_width)
        self.details = nn.ModuleList()
        self.register_buffer("centre", torch.zeros(encoder_width))
        for name in ("base_classifier", "lesson_classifier"):
            self.register_buffer(name, torch.zeros(1 + classes, encoder_width + 1))
        self.register_buffer("examples", torch.zeros(1 + classes, dtype=torch.long))
        self.register_buffer("remembered", torch.zeros(1 + classes, dtype=torch.bool))
        self.register_buffer("vouched", torch.ones(1, 1 + classes, dtype=torch.bool))
        self.register_buffer("base_labels", torch.arange(1 + classes))
        for name in ("votes", "refines"):
            self.register_buffer(name, torch.tensor(True))

    @property
    def networks(self) -> list[DetailNetwork]:
        return [network for network in self.details if isinstance(network, DetailNetwork)]

    def make_room(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        with seeded(0):
            self.details.extend(DetailNetwork() for name in tensors if re.fullmatch(r"details\.\d+\.zoom", name))
        if "first_lesson" in tensors:  # In model format 1, each lesson vouched for all classes so far.
            first_lesson, last = tensors.pop("first_lesson"), max(tensors["supports.lesson"].tolist(), default=0)
            tensors["vouched"] = torch.arange(last + 1)[:, None] >= first_lesson
            tensors["base_labels"] = torch.arange(len(tensors["base_classifier"]))
        return tensors

    def relabel(self, table: Tensor) -> None:
        """After an edit: `table` gives each class its new label. The next lesson fits the classifier again."""
        members = F.one_hot(table).bool()  # [C, new C]
        for memory in (self.bank, self.supports):
            memory.keep(memory.regions()._replace(label=table[memory.regions().label]))
        for network in self.networks:
            network.labels = table[network.labels]
        self.details = nn.ModuleList(network for network in self.networks if network.labels.any())
        self.examples = (self.examples[:, None] * members).amax(dim=0) * (torch.arange(members.shape[1]) > 0)
        self.vouched = (self.vouched[:, :, None] | ~members).all(dim=1)
        self.vouched[:, BACKGROUND] = True
        self.base_labels = table[self.base_labels]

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
            itself = self.base_labels[:, None] == torch.arange(len(self.examples), device=base.device)
            # A class of which no region is remembered cannot be told from the taught ones, so it gives nothing away.
            yields = self.remembered[self.base_labels, None] | itself[:, :1]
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

    def predict(self, encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Frame]:
        if not self.details:
            return super().predict(encoder, inputs)
        networks = self.networks
        grids = [grid_at(network.zoom_factor, inputs.frame, encoder) for network in networks]
        plain, encoded = grid_at(1, inputs.frame, encoder), {}
        if plain in grids and inputs.frame.padded == inputs.frame.content:  # One pass of the encoder serves both.
            assert inputs.pixels is not None
            *_, features = layers = middle_and_last(encoder, inputs.pixels)
            encoded[plain] = with_context(as_features(layers, plain))
        else:
            features = encoder.features(inputs.values, inputs.depth, inputs.frame.padded)
        scores, embeddings = self(features), self.embed(features[0])
        likeness = (embeddings @ self.supports.regions().direction.T).float()
        opinions = [self._opinion(*pair, scores[0], embeddings, likeness) for pair in zip(networks, grids, strict=True)]
        return with_details(self.sharpen(scores, inputs)[0], self.examples, opinions, encoder, inputs, encoded)

    def _opinion(
        self, network: DetailNetwork, grid: Size, coarse: Tensor, embeddings: Tensor, likeness: Tensor
    ) -> Opinion:
        """A detail network is frozen, and saw only its own lesson's images. The coarse head knows all lessons."""
        regions = self.supports.regions()
        is_own = trust.own_regions(network, regions, len(self.vouched))
        with in_fp32(embeddings):
            then = logits(network.classifier, embeddings).softmax(dim=1)[:, network.first_labels]
            now = logits(self.lesson_classifier, embeddings).softmax(dim=1)[:, network.labels]
            shown = (regions.area * is_own) @ logits(self.lesson_classifier, regions.direction).softmax(dim=1)
            allowance = trust.after_corrections(then, now) * trust.beside_strangers(network, shown, coarse.flatten(1))
        maps = (allowance, trust.experience(likeness, is_own))
        return Opinion(network, grid, *(each.unflatten(1, coarse.shape[1:]) for each in maps))

    def closest_look(self, encoder: Encoder, frame: Frame) -> Size:
        if not self.details:
            return frame.content
        rows, columns = grid_at(max(network.zoom_factor for network in self.networks), frame, encoder)
        return CELL * rows, CELL * columns

    @property
    def judges_scale(self) -> bool:
        return len(self.supports.regions().label) > 0

    def familiarity(self, features: Tensor) -> float:
        """How well the tile's patches stand in for the examples' regions."""
        return float((self.embed(features) @ self.supports.regions().direction.T).amax(dim=0).float().mean())

    def sharpen(self, scores: Tensor, inputs: Inputs) -> Tensor:
        assert inputs.pixels is not None
        if not torch.compiler.is_exporting() and not self.refines:
            return scores
        with in_fp32(scores):
            pairs = zip(scores, inputs.pixels, strict=True)
            return torch.stack([refine(coarse, pixels, inputs.frame.corners_aligned) for coarse, pixels in pairs])

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores
