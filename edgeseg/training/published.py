"""Training the two published networks, with their papers' losses and optimisers."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..geometry.tensors import moved
from ..model import Model
from ..nets.edcnet import BAND, Graph, chamfer_loss, features_graph, weighted_cross_entropy
from ..nets.gcn import DROPPED, as_block, scaled_laplacian
from ..nets.precision import mixed_precision
from ..nets.published_settings import BLOCK
from ..reporting.metrics import ClassCounts
from ..synthetic.part import rotation_about_z
from .class_data import ClassData
from .class_task import set_losses, site_scores
from .edge_data import EdgeData
from .optimisers import muon_and_adam, warm_hold_decay
from .sites import Site
from .task import Draw

# The blocks of the GCN, their Laplacian, and the truth.
Batch = tuple[Tensor, Tensor, Tensor]
Rng = np.random.Generator
_PATCHES = 4  # in a batch of EDC-Net
_POOL = 3000  # patches of each size, each of which is seen with many noises
_NOISY = 0.65  # the share of them that get noise
_MOST_NOISE = 2.2  # spacings
_GROWN = 0.25  # the share of batches with twice the points
_BLOCKS = 8  # in each thread's batch of the GCN; with fewer, batch normalisation is erratic
_BLOCKS_IN_A_WINDOW = 8  # a block costs and shows so much less
_SQUARE = 0.8  # the share of a room's blocks that keep to its axes
_FEW = 50  # points with one label in a batch, under which their weight grows little more


def balancing_weights(allowed: Tensor, balance: float) -> Tensor:
    """For each point, with a sum of 1."""
    _, label, counts = allowed.unique(return_inverse=True, return_counts=True)
    weights = ((counts + _FEW) ** -balance)[label] * (allowed > 0)
    return weights / weights.sum().clamp(min=1e-9)


class _Patches(NamedTuple):
    points: Tensor  # (b, r, 3) those that are taught
    graphs: list[Graph]
    rows: Tensor  # (r,) of those points in each graph
    edge: Tensor  # (b, r)


class _Published:
    def __init__(self, model: Model, learning_rate: float) -> None:
        self.net = model.net
        self.description = model.description
        self.settings = model.settings
        self.device = torch.device(model.device)
        self.learning_rate = learning_rate

    def optimisers(self) -> list[torch.optim.Optimizer]:
        if self.settings.optimiser == "muon":
            return muon_and_adam(self.net, self.learning_rate, ends=("heads",))
        return [torch.optim.Adam(self.net.parameters(), self.learning_rate, weight_decay=1e-5)]


class EdcNetTask(_Published):
    size_on_gpu = 2

    def __init__(
        self, model: Model, data: EdgeData, learning_rate: float, start: Model | None
    ) -> None:
        super().__init__(model, learning_rate)
        self.data = data
        self.tuning = start is not None
        self._patches: dict[tuple[int, int, bool], tuple[np.ndarray, ...]] = {}

    def rate(self, share: float) -> float:
        if self.settings.optimiser == "muon":
            return warm_hold_decay(share)
        return 0.55 + 0.45 * math.cos(math.pi * share)

    def _patch(self, seed: int, growth: int, held_out: bool) -> tuple[np.ndarray, ...]:
        """Each is made on first use, since sampling it costs more than learning from it."""
        if (key := (seed, growth, held_out)) not in self._patches:
            size = self.settings.points * growth
            points, edge, normals = self.data.even_patch(
                np.random.default_rng(key), size, BAND * size**0.5, held_out
            )
            centred = points - points.mean(0)  # or float32 would spoil a mesh far from the origin
            self._patches[key] = (centred.astype(np.float32), edge, normals.astype(np.float32))
        return self._patches[key]

    def _batch(self, rng: Rng, growth: int, noises: np.ndarray, held_out: bool) -> _Patches:
        """A patch for each noise, which moves points along their normals by up to so many spacings
        of a patch that has not grown.
        """
        patches, edges = [], []
        for noise in noises:
            points, edge, normals = self._patch(int(rng.integers(_POOL)), growth, held_out)
            moves = rng.uniform(-1, 1, (len(points), 1)) * noise * growth**0.5
            patches.append(points + normals * moves)
            edges.append(edge)
        places, truth = (torch.from_numpy(np.stack(c)) for c in (patches, edges))
        graphs = [features_graph(patch, self.settings, growth) for patch in places]
        # Neighbours teach much the same, so more steps on fewer of them learn faster.
        count = self.settings.points // (1 if held_out else 2)
        rows = torch.from_numpy(rng.permutation(places.shape[1])[:count])
        return _Patches(places[:, rows], graphs, rows, truth[:, rows])

    def draw(self, draw: Draw) -> _Patches:
        rng = draw.rng
        count = _PATCHES * draw.size
        noises = _MOST_NOISE * rng.random(count) ** 2 * (rng.random(count) < _NOISY)
        may_grow = not self.tuning and self.data.fewest_points >= 2 * self.settings.points
        is_grown = may_grow and rng.random() < _GROWN
        return self._batch(rng, 2 if is_grown else 1, noises, held_out=False)

    def loss(self, net: nn.Module, batch: _Patches) -> Tensor:
        points, graphs, rows, edge = batch
        if self.tuning:
            # The inputs' scaling stays as it was learned, or new data would undo the old at once.
            self.net.eval()
        with mixed_precision(self.device):
            logits = net(graphs, rows)
        alpha, gamma = self.settings.alpha, self.settings.gamma
        return alpha * chamfer_loss(
            points, logits.sigmoid(), edge
        ) + gamma * weighted_cross_entropy(logits, edge)

    @cached_property
    def _held_out(self) -> list[_Patches]:
        noises = np.array([0, 0, 0, 0, 0.5, 0.5, 1.25, 1.25])
        batches = [self._batch(np.random.default_rng(seed), 1, noises, True) for seed in range(16)]
        return moved(batches, self.device)

    def validate(self) -> dict[str, float]:
        with mixed_precision(self.device):
            logits = [self.net(batch.graphs, batch.rows) for batch in self._held_out]
        predicted = torch.cat(logits) > 0
        true = torch.cat([batch.edge for batch in self._held_out])
        return {
            "score": round(
                2 * int((predicted & true).sum()) / max(int(predicted.sum() + true.sum()), 1), 4
            )
        }


class GcnTask(_Published):
    size_on_gpu = 4

    def __init__(
        self, model: Model, data: ClassData, learning_rate: float, start: Model | None
    ) -> None:
        super().__init__(model, learning_rate)
        self.data = data
        self.learned = False

    def rate(self, share: float) -> float:
        return warm_hold_decay(share)

    def _block(self, site: Site, rng: Rng, varied: bool) -> tuple[Tensor, Tensor]:
        """Its points as the network takes them, and their labels."""
        # Rare classes are sought out to learn from, but a score takes the points as they come.
        centre = (
            site.anchor(rng, balance=0.7 if varied else 1)
            + np.r_[rng.uniform(-0.3, 0.3, 2) * BLOCK, 0]
        )
        rotation = np.eye(3)
        reach = BLOCK / 2
        if varied:
            # Rooms mostly come squared to their axes, and streets never do.
            is_square = self.data.scene == "interior" and rng.random() < _SQUARE
            heading = rng.integers(4) * np.pi / 2 if is_square else rng.uniform(0, 2 * np.pi)
            stretch = np.r_[rng.uniform(0.9, 1.1, 2), rng.uniform(0.98, 1.02)]
            rotation = rotation_about_z(heading) * stretch * [1, rng.choice([-1, 1]), 1]
            reach *= (abs(np.cos(heading)) + abs(np.sin(heading))) / 0.9
        around = site.window(centre, reach, 1.0)
        around.points = around.points @ rotation
        rows = np.flatnonzero(np.abs(around.points[:, :2]).max(1) < BLOCK / 2)
        size = self.settings.points
        block = around[rows[rng.permutation(max(len(rows), size))[:size] % len(rows)]]
        points = as_block(torch.from_numpy(block.points), torch.zeros(3).double(), BLOCK)
        return points, torch.from_numpy(block.allowed)

    def _batch(self, sites: list[Site], rng: Rng, varied: bool) -> Batch:
        blocks, labels = zip(*(self._block(site, rng, varied) for site in sites), strict=True)
        points = torch.stack(blocks)
        return points, scaled_laplacian(points, self.settings.k), torch.cat(labels)

    def draw(self, draw: Draw) -> tuple[Batch, Tensor]:
        """With its dropout, which thus follows the seed whichever thread runs first."""
        kept = 1 - self.settings.dropout
        rng = draw.rng
        data = self.data.at(draw, _BLOCKS // _BLOCKS_IN_A_WINDOW)
        sites = [data.real_or_generated_site(rng) for _ in range(_BLOCKS * draw.size)]
        dropout = torch.from_numpy(rng.random((len(sites), 1, DROPPED)) < kept) / kept
        return self._batch(sites, rng, varied=True), dropout

    def loss(self, net: nn.Module, batch: tuple[Batch, Tensor]) -> Tensor:
        (points, laplacian, allowed), dropout = batch
        self.learned = True
        with mixed_precision(self.device):
            logits = net(points, laplacian, dropout).flatten(0, 1)
        return (
            set_losses(logits, allowed) * balancing_weights(allowed, self.settings.balance)
        ).sum()

    def _settle_norms(self) -> None:
        """Measure their statistics anew, without dropout: the running ones lag behind
        the weights.
        """
        self.net.train()
        for index, (points, laplacian, _) in enumerate(self._typical):
            for norm in self.net.modules():
                if isinstance(norm, nn.BatchNorm1d):
                    norm.momentum = 1 / (index + 1)
            with mixed_precision(self.device):
                self.net(points, laplacian)
        self.net.eval()

    @cached_property
    def _typical(self) -> list[Batch]:
        return moved([self.draw(Draw(0, 0, number, 2))[0] for number in range(8)], self.device)

    @cached_property
    def _held_out(self) -> list[Batch]:
        rng = np.random.default_rng(0)
        sites = self.data.validation
        sites = (sites * 192)[:192]
        batches = [self._batch(sites[i : i + 8], rng, varied=False) for i in range(0, 192, 8)]
        return moved(batches, self.device)

    def validate(self) -> dict[str, float]:
        if self.learned and self.settings.norm == "batch":
            self._settle_norms()
        batches = self._held_out  # outside mixed precision, for their graphs
        with mixed_precision(self.device):
            predicted = torch.cat(
                [
                    self.net(points, laplacian).argmax(2).flatten()
                    for points, laplacian, _ in batches
                ]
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
