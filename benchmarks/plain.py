"""The plain formulation, written straight from the equations. Tests and benchmarks compare the product with it."""

import copy

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from wfil.model.decoders import BINS


class PlainPyramid(nn.Module):
    """Pool, reduce, upsample, concatenate, convolve. Takes its weights from the product's decoder."""

    def __init__(self, decoder):
        super().__init__()
        self.bins, self.finish = copy.deepcopy(decoder.bins), copy.deepcopy(decoder.finish)
        self.fuse = nn.Parameter(joined([layer.weight for layer in (*decoder.fuse_bins, decoder.fuse_features)]))

    def forward(self, features):
        bins = [
            F.interpolate(reduce(F.adaptive_avg_pool2d(features, side)), features.shape[2:], mode="bilinear")
            for side, reduce in zip(BINS, self.bins, strict=True)
        ]
        return self.finish(F.conv2d(torch.cat([*bins, features], dim=1), self.fuse, padding=1))


def joined(parts):
    """The product's split weights, or their gradients, as those of one 3×3 conv."""
    *taps, kernel = parts
    return torch.cat([*(tap.unflatten(0, (3, 3, -1)).permute(2, 3, 0, 1) for tap in taps), kernel], dim=1).detach()


class PlainHead(nn.Module):
    """One feature map for each class, each through the scorer."""

    def __init__(self, head):
        super().__init__()
        head = copy.deepcopy(head)
        self.decoder = PlainPyramid(head.decoder) if hasattr(head.decoder, "bins") else head.decoder
        self.base_prototypes, self.novel_prototypes = head.base_prototypes, head.novel_prototypes
        self.base_scorer, self.novel_scorer = head.base_scorer, head.novel_scorer

    def forward(self, features):
        q = self.decoder(features).permute(0, 2, 3, 1)
        u = F.normalize(torch.cat([self.base_prototypes, self.novel_prototypes]), dim=1)
        components = (q @ u.T)[..., None] * u  # [B, h, w, C, E]
        base = len(self.base_prototypes)
        f, g = self.base_scorer, self.novel_scorer if len(u) > base else self.base_scorer
        logits = [g(q - components.sum(3)), f(components[..., :base, :])[..., 0], g(components[..., base:, :])[..., 0]]
        return torch.cat(logits, dim=3).permute(0, 3, 1, 2)

    def overlap(self):
        u = F.normalize(torch.cat([self.base_prototypes, self.novel_prototypes]), dim=1)
        first = len(self.base_prototypes) if len(self.novel_prototypes) else 0
        pairs = [(i, j) for i in range(first, len(u)) for j in range(i)]
        return (u @ u.T)[tuple(torch.tensor(pairs).T)].abs().mean() if pairs else 0


class PlainAdapter(nn.Module):
    """W + BA − B₀A₀, from a full SVD."""

    def __init__(self, weight, threshold):
        super().__init__()
        u, s, vh = torch.linalg.svd(weight.detach().flatten(1), full_matrices=False)
        r = int((s >= threshold * s[0]).sum())
        self.register_buffer("b0", u[:, :r] * s[:r].sqrt())
        self.register_buffer("a0", s[:r, None].sqrt() * vh[:r])
        self.b, self.a = nn.Parameter(self.b0.clone()), nn.Parameter(self.a0.clone())

    def forward(self, weight):
        return weight + (self.b @ self.a - self.b0 @ self.a0).view_as(weight)


def plain_rank(weight, threshold):
    s = torch.linalg.svdvals(weight.flatten(1).double())
    return int((s >= threshold * s[0]).sum())


class PlainModel(nn.Module):
    """The product's weights, with nothing folded, cached or reordered."""

    def __init__(self, model):
        super().__init__()
        self.encoder, self.head = copy.deepcopy(model.encoder), PlainHead(model.head)
        self.eval()

    def forward(self, pixels, size):
        logits = self.head(self.encoder.as_grid(self.encoder(pixels), pixels.shape[2:]))
        return F.interpolate(logits.float(), size, mode="bilinear", align_corners=self.encoder.corners_aligned)

    def adapt(self, threshold, blocks="all"):
        """Leaves only the adapters, the novel prototypes and their scorer trainable."""
        self.requires_grad_(False)
        for layer in list(self.encoder.stages[self.encoder.first_of_last(blocks) :].modules()):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                parametrize.register_parametrization(layer, "weight", PlainAdapter(layer.weight, threshold))
        self.head.novel_prototypes.requires_grad_(True)
        self.head.novel_scorer.requires_grad_(True)

    @torch.no_grad()
    def merged(self, threshold):
        """W + δ·ΔW for each adapted layer."""
        weights = []
        for layer in filter(parametrize.is_parametrized, self.encoder.modules()):
            weight, adapter = layer.parametrizations.weight.original, layer.parametrizations.weight[0]
            s = torch.linalg.svdvals(layer.weight.flatten(1))
            rank_change = abs(int((s >= threshold * s[0]).sum()) - len(adapter.a))
            weights.append(weight + (layer.weight - weight) / (1 + rank_change))
        return weights

    def loss(self, pixels, labels, unknown):
        """`unknown` marks the pixels that are background in a base image."""
        logits, labels = self(pixels, labels.shape[1:]), labels.long()
        if len(self.head.novel_prototypes):
            rivals = logits.detach().clone()
            rivals[:, 1 : 1 + len(self.head.base_prototypes)] = -torch.inf
            labels = torch.where(unknown, rivals.argmax(dim=1), labels)
        return F.cross_entropy(logits, labels, ignore_index=255) + 10 * self.head.overlap()
