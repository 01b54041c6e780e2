"""Training the voting network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.surface import Surface
from ..io.model_file import Description
from ..nets.layers import mixed_precision
from ..nets.voting import WIDTHS, Guess
from ..synthetic.part import random_turn
from ..synthetic.scans import Scan
from .edge_data import EdgeData
from .optimisers import muon_and_adam, warm_hold_decay

_POINTS = 4500  # in a batch, at least
_EMPHASIS = (0.5, 1.5, 1.0, 3.0, 1.0, 1.0, 0.7, 0.3)  # on each of WIDTHS


@dataclass
class Batch:
    """A surface with its truth, in each point's frame and unit. NaN stands for not known."""

    surface: Surface
    distance: Tensor  # (m, 2) least and most
    offset: Tensor
    normal: Tensor
    foot: Tensor  # (m, 3) the step onto the face
    log_spacing: Tensor

    @classmethod
    def of(cls, scans: list[Scan], rng: np.random.Generator, device: torch.device) -> Batch:
        apart = 10 * max(np.abs(scan.points).max() for scan in scans)
        scan = Scan.joined([s.moved(random_turn(rng), np.array([i * apart, 0, 0])) for i, s in enumerate(scans)])
        surface = Surface.of(torch.from_numpy(scan.points).to(device))
        source = np.empty(len(surface.points), int)
        source[surface.place.cpu().numpy()] = np.arange(len(scan.points))
        length = (surface.unit * surface.scale)[:, None]

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values[source]).float().to(device)

        def turned(vectors: np.ndarray) -> Tensor:
            return (surface.frame * tensor(vectors)[:, None]).sum(2)

        normal = turned(scan.normal)
        foot = normal * (normal * turned(scan.clean - scan.points)).sum(1, keepdim=True) / length
        log_spacing = (tensor(scan.spacing) / length[:, 0]).log()
        return cls(surface, tensor(scan.distance), turned(scan.edge - scan.points) / length, normal, foot, log_spacing)


class VotingTask:
    def __init__(self, net: nn.Module, description: Description, data: EdgeData, learning_rate: float) -> None:
        self.net, self.description, self.data, self.learning_rate = net, description, data, learning_rate
        self.device = next(net.parameters()).device

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.net, self.learning_rate, ends=("heads", "flat"))

    def rate(self, share: float) -> float:
        return warm_hold_decay(share)

    def draw(self, rng: np.random.Generator) -> Batch:
        scans: list[Scan] = []
        while sum(len(scan.points) for scan in scans) < _POINTS:
            scans.append(self.data.draw(rng))
        return Batch.of(scans, rng, self.device)

    def loss(self, net: nn.Module, batch: Batch) -> Tensor:
        with mixed_precision(self.device):
            first, *middle, last = net(batch.surface)
        widths = batch.distance.new_tensor(WIDTHS)
        within = batch.distance[:, 1:] <= widths
        weight = (within | (batch.distance[:, :1] >= widths)) * widths.new_tensor(_EMPHASIS)
        near = (batch.distance[:, 1] < 4.5) & batch.offset[:, 0].isfinite()
        known = [near, *(values.isfinite() for values in (batch.normal[:, 0], batch.log_spacing))]
        truth = [
            within.float(),
            weight,
            *known,
            *(t.nan_to_num() for t in (batch.offset, batch.normal, batch.foot, batch.log_spacing)),
        ]
        rest = [values.index_select(0, last.rows) for values in truth]
        total = 0.4 * _loss(first, *truth) + _loss(last, *rest) + sum(0.2 * _loss(guess, *rest) for guess in middle)
        return total / (4 * _POINTS)

    @cached_property
    def _held_out(self) -> dict[str, list[Batch]]:
        rng = np.random.default_rng(0)
        return {
            name: [Batch.of(scans[i : i + 8], rng, self.device) for i in range(0, len(scans), 8)]
            for name, scans in self.data.held_out().items()
        }

    def validate(self) -> dict[str, float]:
        scores = {}
        for name, batches in self._held_out.items():
            width = 0.5 if name == "mesh" else 1.5
            hits = total = 0
            for batch in batches:
                with mixed_precision(self.device):
                    first, *_, last = self.net(batch.surface)
                said = first.logits.index_copy(0, last.rows, last.logits)[:, WIDTHS.index(width)] > 0
                true, false = batch.distance[:, 1] <= width, batch.distance[:, 0] >= width
                hits += int((said & true).sum())
                total += int((said & (true | false)).sum() + true.sum())
            scores[name] = round(2 * hits / max(total, 1), 4)
        return {"score": round(float(np.mean(list(scores.values()))), 4), **scores}


def _length(vectors: Tensor, floor: float) -> Tensor:
    return (vectors.square().sum(1) + floor**2).sqrt()


def _loss(
    guess: Guess,
    within: Tensor,
    weight: Tensor,
    near: Tensor,
    has_normal: Tensor,
    has_spacing: Tensor,
    offset: Tensor,
    normal: Tensor,
    foot: Tensor,
    log_spacing: Tensor,
) -> Tensor:
    said = guess.normal
    tilt = (1.0004 - (said * normal).sum(1).square()).clamp(min=1e-4).sqrt()
    face = tilt + 0.7 * _length(said * guess.depth[:, None] - foot, 0.03)
    return (
        functional.binary_cross_entropy_with_logits(guess.logits, within, weight, reduction="sum")
        + 0.8 * (_length(guess.offset - offset, 0.05) * near).sum()
        + (face * has_normal).sum()
        + 2 * ((guess.log_spacing - log_spacing).abs() * has_spacing).sum()
    )
