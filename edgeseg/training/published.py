"""Training the two published networks, with their papers' losses and optimisers."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ..machine import threads_to_use
from ..model import Model
from ..nets.edcnet import BAND, chamfer_loss, features_graph, weighted_cross_entropy
from ..nets.gcn import BLOCK, DROPPED, as_block, scaled_laplacian
from ..nets.layers import mixed_precision
from ..reporting.metrics import ClassCounts
from ..synthetic.part import rotation_about_z
from .class_data import ClassData
from .class_task import set_losses, site_scores
from .edge_data import EdgeData
from .optimisers import warm_hold_decay
from .sites import Site

# Points, what the network takes with or for them, and the truth.
Batch = tuple[Tensor, Tensor, Tensor]
Rng = np.random.Generator
_PATCHES = 32  # in a step of EDC-Net, over all threads
_BLOCKS = 8  # in each thread's batch of the GCN; with fewer, batch normalisation is erratic
_FEW = 50  # points with one label in a batch, under which their weight grows little more


def balancing_weights(allowed: Tensor) -> Tensor:
    """For each point, with a sum of 1. A label counts by the root of its number of points."""
    _, label, counts = allowed.unique(return_inverse=True, return_counts=True)
    weights = (counts + _FEW).rsqrt()[label] * (allowed > 0)
    return weights / weights.sum().clamp(min=1e-9)


class _Published:
    def __init__(self, model: Model, learning_rate: float) -> None:
        self.net = model.net
        self.description = model.description
        self.settings = model.settings
        self.device = model.device
        self.learning_rate = learning_rate

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.net.parameters(), self.learning_rate, weight_decay=1e-5)]


class EdcNetTask(_Published):
    def __init__(self, model: Model, data: EdgeData, learning_rate: float, tuning: bool) -> None:
        super().__init__(model, learning_rate)
        self.data, self.tuning = data, tuning

    def rate(self, share: float) -> float:
        return 0.55 + 0.45 * math.cos(math.pi * share)

    def _batch(self, rng: Rng, count: int, held_out: bool) -> Batch:
        size = self.settings.points
        patches = [
            self.data.even_patch(rng, size, BAND * size**0.5, held_out) for _ in range(count)
        ]
        points, edge = (
            torch.from_numpy(np.stack(column)).to(self.device)
            for column in zip(*patches, strict=True)
        )
        return points, features_graph(points, self.settings.k), edge

    def draw(self, rng: Rng) -> Batch:
        return self._batch(rng, max(_PATCHES // threads_to_use(), 1), held_out=False)

    def loss(self, net: nn.Module, batch: Batch) -> Tensor:
        points, graph, edge = batch
        if self.tuning:
            # The inputs' scaling stays as it was learned, or new data would undo the old at once.
            self.net.eval()
        with mixed_precision(self.device):
            logits = net(graph)
        alpha, gamma = self.settings.alpha, self.settings.gamma
        return alpha * chamfer_loss(
            points, logits.sigmoid(), edge
        ) + gamma * weighted_cross_entropy(logits, edge)

    @cached_property
    def _held_out(self) -> list[Batch]:
        return [self._batch(np.random.default_rng(seed), 8, held_out=True) for seed in range(12)]

    def validate(self) -> dict[str, float]:
        _, graphs, edges = zip(*self._held_out, strict=True)
        with mixed_precision(self.device):
            predicted, true = torch.cat([self.net(graph) > 0 for graph in graphs]), torch.cat(edges)
        return {
            "score": round(
                2 * int((predicted & true).sum()) / max(int(predicted.sum() + true.sum()), 1), 4
            )
        }


class GcnTask(_Published):
    def __init__(self, model: Model, data: ClassData, learning_rate: float, tuning: bool) -> None:
        super().__init__(model, learning_rate)
        self.data, self.learned = data, False

    def rate(self, share: float) -> float:
        return warm_hold_decay(share)

    def _batch(self, sites: list[Site], rng: Rng, turned: bool) -> Batch:
        blocks, labels, size = [], [], self.settings.points
        for site in sites:
            block = site.window(
                site.anchor(rng, balance=0.7) + np.r_[rng.uniform(-0.45, 0.45, 2) * BLOCK, 0],
                BLOCK / 2,
                1.0,
            )
            block = block[rng.permutation(max(len(block), size))[:size] % len(block)]
            turn = rotation_about_z(rng.integers(4) * np.pi / 2) * [1, rng.choice([-1, 1]), 1]
            turn = (
                turn * np.r_[rng.uniform(0.9, 1.1, 2), rng.uniform(0.98, 1.02)]
                if turned
                else np.eye(3)
            )
            blocks.append(
                as_block(
                    torch.from_numpy(block.points @ turn),
                    torch.zeros(3, dtype=torch.float64),
                    BLOCK,
                )
            )
            labels.append(torch.from_numpy(block.allowed))
        points = torch.stack(blocks).to(self.device)
        return points, scaled_laplacian(points, self.settings.k), torch.cat(labels).to(self.device)

    def draw(self, rng: Rng) -> tuple[Batch, Tensor]:
        """With its dropout, which thus follows the seed whichever thread runs first."""
        kept = 1 - self.settings.dropout
        dropout = torch.from_numpy(rng.random((_BLOCKS, 1, DROPPED)) < kept).to(self.device) / kept
        return self._batch([self.data.site(rng) for _ in range(_BLOCKS)], rng, turned=True), dropout

    def loss(self, net: nn.Module, batch: tuple[Batch, Tensor]) -> Tensor:
        (points, laplacian, allowed), dropout = batch
        self.learned = True
        with mixed_precision(self.device):
            logits = net(points, laplacian, dropout).flatten(0, 1)
        return (set_losses(logits, allowed) * balancing_weights(allowed)).sum()

    def _settle_norms(self) -> None:
        """Measure their statistics anew, without dropout: the running ones lag behind
        the weights.
        """
        self.net.train()
        for index in range(12):
            for norm in self.net.modules():
                if isinstance(norm, nn.BatchNorm1d):
                    norm.momentum = 1 / (index + 1)
            (points, laplacian, _), _ = self.draw(np.random.default_rng(index))
            with mixed_precision(self.device):
                self.net(points, laplacian)
        self.net.eval()

    @cached_property
    def _held_out(self) -> list[Batch]:
        rng, sites = np.random.default_rng(0), self.data.validation
        return [self._batch([sites[index % len(sites)]], rng, turned=False) for index in range(128)]

    def validate(self) -> dict[str, float]:
        if self.learned and self.settings.norm == "batch":
            self._settle_norms()
        batches = self._held_out  # their graphs are made in full precision
        with mixed_precision(self.device):
            predicted = torch.cat(
                [self.net(points, laplacian)[0].argmax(1) for points, laplacian, _ in batches]
            )
        allowed = torch.cat([batch[2] for batch in batches])
        return site_scores(
            {
                "all": ClassCounts.of(
                    [entry.name for entry in self.data.classes],
                    allowed.cpu().numpy(),
                    predicted.cpu().numpy(),
                )
            }
        )
