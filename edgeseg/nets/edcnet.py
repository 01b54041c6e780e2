"""EDC-Net (Bazazian and Parés, 2021): a features graph, capsules with attention, and routing to two
EdgeCaps.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.tensors import eigen, neighbours
from .published_settings import EdcNetSettings

# An edge's half-width in spacings, for each square root of a patch's points: 2.5 at 1024.
BAND = 5 / 64
_CAPSULES = 4
_POSE = 16


class Graph(NamedTuple):
    features: Tensor  # (n, k, 12)
    knn: Tensor  # (n, k) the neighbours in space


def features_graph(patch: Tensor, settings: EdcNetSettings, growth: float = 1) -> Graph:
    """For each of (n, 3) points: the steps to k neighbours in space, its place, the steps to its k
    nearest in the space of covariance eigenvalues, and its eigenvalues. For a patch with `growth`
    times the points, a neighbourhood has as many times the points, and so keeps its size.

    In the frame of the "patch", steps and places are along the patch's principal axes, and it has a
    radius of 1. The network must then learn every heading of an edge anew, and a place tells it
    nothing. In that of the "point", steps are along the principal axes of its own neighbourhood,
    and the eigenvalues of those neighbours stand for its place.
    """
    k = settings.k
    patch = patch.double() - patch.double().mean(0)
    # On the CPU, since CUDA's solver is not safe to start from two threads.
    axes = torch.linalg.eigh((patch.T @ patch).cpu())[1].to(patch.device)
    patch = patch @ axes / patch.norm(dim=1).max().clamp(min=1e-300)
    if settings.frame == "point":  # so that not even ties between neighbours depend on the pose
        patch = patch * torch.ones_like(patch[0]).copysign((patch**3).sum(0))
    around = neighbours(patch, round(k * growth * settings.span))
    variances, normals = eigen(_exact_moments(patch, around[:, : round(k * growth)]))
    variances = variances.T.double()
    total = variances.sum(1).mean().clamp(min=1e-30)
    # By their roots, since the small ones that mark a band's rim are else learned slowly.
    values = (variances / total).sqrt()

    knn = around[:, _ranks(k, around.shape[1], growth)].long()
    steps = (patch[knn] - patch[:, None]).float()
    if settings.frame == "point":
        in_space = [_along_own_axes(steps, normals.T) / total.sqrt().float(), values[knn]]
    else:
        in_space = [steps, patch[:, None].expand(-1, k, -1)]
    alike = values[neighbours(values, k)] - values[:, None]
    parts = [*in_space, alike, values[:, None].expand(-1, k, -1)]
    return Graph(torch.cat([part.float() for part in parts], 2), knn)


def _exact_moments(patch: Tensor, knn: Tensor) -> Tensor:
    """Summed in float64, so that points with the same neighbours get the very same eigenvalues, and
    count as one where the graph joins points that are alike.
    """
    around = patch[knn]
    centres = around.mean(1)
    steps = around - centres[:, None]
    covariance = (steps.mT @ steps).flatten(1) / knn.shape[1]
    return torch.cat([centres - patch, covariance[:, [0, 4, 8, 1, 2, 5]]], 1).float()


def _ranks(k: int, count: int, growth: float) -> list[int]:
    """k of the `count` nearest: closely at first, and ever more thinly."""
    shares = [index / (k - 1) for index in range(k)]
    close = growth * (k - 1)
    return [round(close * share + (count - 1 - close) * share**1.5) for share in shares]


def _along_own_axes(steps: Tensor, normals: Tensor) -> Tensor:
    """(n, k, 3) steps along the normal, the direction in which the surface bends most, and the one
    in which it bends least. Each axis points to the side where the neighbours lie, so that neither
    pose nor mirroring matters.
    """
    heights = steps @ normals[..., None]
    flat = steps - heights * normals[:, None]
    # Any two directions in the tangent plane serve to measure headings from.
    first = functional.normalize(flat[:, -1], dim=1)
    second = torch.linalg.cross(normals, first)
    u, v = (flat @ torch.stack([first, second], 2)).unbind(2)
    rise = heights[..., 0] - heights.mean(1)
    rise = rise * (rise * (u * u + v * v)).sum(1, keepdim=True).sign()
    heading = torch.atan2((2 * rise * u * v).sum(1), (rise * (u * u - v * v)).sum(1))[:, None] / 2
    cosine = heading.cos()
    sine = heading.sin()
    local = torch.stack([heights[..., 0], u * cosine + v * sine, v * cosine - u * sine], 2)
    return local * local.sum(1, keepdim=True).sign()


def squash(vectors: Tensor) -> Tensor:
    """v = |s|^2 / (1 + |s|^2) * s / |s|, along the last axis."""
    square = vectors.square().sum(-1, keepdim=True)
    return vectors * (square + 1e-12).sqrt() / (1 + square)


class EdcNet(nn.Module):
    def __init__(self, settings: EdcNetSettings, classes: int = 0) -> None:
        super().__init__()
        self.routing = settings.routing
        self.balance = nn.BatchNorm1d(12)
        self.convolution = nn.Linear(12, _CAPSULES * _POSE)
        self.hop = nn.Linear(_CAPSULES * _POSE, _CAPSULES * _POSE) if settings.hops > 1 else None
        # Three wide along the neighbours, which are in order of distance: along the points, file
        # order would matter.
        self.primary = nn.Conv2d(_CAPSULES * _POSE, _CAPSULES * _POSE, (1, 3))
        self.attention = nn.Sequential(
            nn.Linear(_CAPSULES * _POSE, settings.attention),
            nn.ReLU(),
            nn.Linear(settings.attention, _CAPSULES),
        )
        # One transform for each pair of capsules. Without them, both EdgeCaps would stay equal for
        # ever.
        self.transforms = nn.Parameter(torch.randn(2 * _CAPSULES, _POSE, 2 * _POSE) * 0.04)

    def forward(self, graphs: list[Graph], rows: Tensor | None = None) -> Tensor:
        """(b, n) logits of an edge, from the lengths of the two EdgeCaps; or of these `rows` of
        each patch.
        """
        features = torch.stack([graph.features for graph in graphs])
        features = self.balance(features.flatten(0, 2)).view_as(features)
        logits = []
        for own, graph in zip(features, graphs, strict=True):
            hidden = self.convolution(own)
            local = _pooled(hidden).relu()
            chosen = torch.arange(len(own), device=own.device) if rows is None else rows
            hidden = hidden.index_select(0, chosen)
            if self.hop:
                knn = graph.knn.index_select(0, chosen).flatten()
                hidden = hidden + self.hop(local).index_select(0, knn).view_as(hidden)
            logits.append(self._route(self._capsules(hidden.relu(), local.index_select(0, chosen))))
        return torch.stack(logits)

    def _capsules(self, hidden: Tensor, local: Tensor) -> Tensor:
        """(p, 8, 16): four attended primary capsules, and four of local features."""
        primary = self.primary(hidden[:, None].permute(0, 3, 1, 2))
        primary = _pooled(primary.permute(0, 2, 3, 1)[:, 0])
        attended = (
            primary.view(-1, _CAPSULES, _POSE) * self.attention(primary).softmax(1)[..., None]
        )
        return torch.cat([attended, local.view(-1, _CAPSULES, _POSE)], 1)

    def _route(self, capsules: Tensor) -> Tensor:
        predictions = (
            torch.einsum("pic,icd->pid", capsules, self.transforms).float().unflatten(2, (2, _POSE))
        )
        agreement = torch.zeros_like(predictions[..., 0])
        for _ in range(self.routing):
            outputs = squash((agreement.softmax(2)[..., None] * predictions).sum(1))
            agreement = agreement + (predictions * outputs[:, None]).sum(3)
        other, edge = (outputs.norm(dim=2) + 1e-6).log().T
        return 2 * (edge - other)


def _pooled(features: Tensor) -> Tensor:
    """(p, k, c) -> (p, c) maxima. As a pooling layer, its gradient is far quicker than `amax`'s."""
    image = features[:, None].permute(0, 3, 1, 2)
    return functional.max_pool2d(image, (1, features.shape[1])).flatten(1)


def chamfer_loss(patches: Tensor, probability: Tensor, edge: Tensor) -> Tensor:
    """The Chamfer distance between true and predicted edge points, with each point weighted by its
    probability so that it has a gradient. Patches are scaled to a radius of 1; one with no edge
    counts each predicted point as 1 away.
    """
    total = probability.new_zeros(())
    for points, weights, true in zip(patches.float(), probability, edge, strict=True):
        if not true.any():
            total = total + weights.mean()
            continue
        points = points - points.mean(0)
        gaps = torch.cdist(points[true], points).square() / points.square().sum(1).max()
        total = total + (weights * gaps.amin(0)).sum() / (weights.sum() + 1e-6)
        # From a true point: the expected distance to the first predicted one among its nearest.
        nearest, rows = gaps.topk(min(8, len(points)), largest=False)
        none_yet = (
            torch.cat([torch.ones_like(nearest[:, :1]), 1 - weights[rows]], 1)
            .clamp(min=1e-6)
            .cumprod(1)
        )
        total = (
            total
            + (
                (nearest * weights[rows] * none_yet[:, :-1]).sum(1)
                + 4 * nearest[:, -1] * none_yet[:, -1]
            ).mean()
        )
    return total / len(patches)


def weighted_cross_entropy(logits: Tensor, edge: Tensor) -> Tensor:
    """Each class weighs 1 / log(1.02 + its share of the points)."""
    share = edge.float().mean()
    weight = 1 / (1.02 + torch.where(edge, share, 1 - share)).log()
    return functional.binary_cross_entropy_with_logits(logits, edge.float(), weight)
