"""Training the pyramid network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ..columns import ColumnFeature, Overview, PointFeature
from ..geometry.cells import columns, lowest
from ..geometry.density_cap import capped
from ..geometry.overview import as_overview
from ..geometry.pyramid import COLUMN_SIZES, Pyramid
from ..geometry.tensors import moved
from ..model import Model
from ..nets.precision import mixed_precision
from ..reporting.metrics import ClassCounts
from .class_data import ClassData
from .optimisers import muon_and_adam, warm_hold_decay
from .sites import Points, Window
from .task import Draw

_WINDOWS = 4  # in a batch
_HELD_POINTS = 60_000  # in a batch of held-out windows, at least
_APART = 4096  # voxels between them
_SMALL = 1000  # points, under which a window counts for less
# 0 would count all points alike, and 1 all labels. A wrong ground or wall costs more than a rare
# class gains.
_BALANCE = {"airborne": 0.15, "street": 0.25, "interior": 0.0, "any": 0.25}
_RAREST = 0.005  # the share of a window under which a label's weight stops growing
_ENOUGH = 1000  # points of a class at a site, for its IoU there to count in full


@dataclass
class Batch:
    pyramid: Pyramid
    allowed: Tensor  # (p,) for each distinct point
    weight: Tensor
    column_allowed: Tensor  # for the lowest point of each of the finest columns

    @classmethod
    def of(cls, windows: list[Window], cap: float, balance: float = 0) -> Batch:
        inner = [_capped(window.inner, cap) for window in windows]
        around = [window.around for window in windows]
        points, attributes, allowed = _side_by_side(inner)
        far, far_attributes, far_allowed = _side_by_side(around)
        stands_for = [
            window.around_weight * len(kept) / len(window.inner)
            for window, kept in zip(windows, inner, strict=True)
        ]
        rows = as_overview(far, far_attributes)
        rows[:, Overview.SUMS] *= np.repeat(stands_for, [len(part) for part in around])[:, None]
        overview = np.concatenate([as_overview(points, attributes), rows])
        pyramid = Pyramid.of(points, attributes, overview).with_figures()

        everything = np.concatenate([pyramid.lows, points, far])
        ids, count = columns(everything, COLUMN_SIZES[0])
        lows = len(pyramid.lows)
        low = lowest(everything[lows:], ids[lows:], count, 1.0)[ids[:lows]]
        weight = np.concatenate([_weights(part.allowed, balance) for part in inner]) / len(windows)
        arrays = allowed, weight.astype(np.float32), np.concatenate([allowed, far_allowed])[low]
        return cls(pyramid, *map(torch.from_numpy, arrays))


def _capped(part: Points, cap: float) -> Points:
    inverse, points, attributes = capped(np.ascontiguousarray(part.points), part.attributes, cap)
    allowed = np.empty(len(points), part.allowed.dtype)
    allowed[inverse] = part.allowed
    return Points(points, attributes, allowed)


def _side_by_side(parts: list[Points]) -> list[np.ndarray]:
    points = [part.points + np.array([i * _APART, 0, 0]) for i, part in enumerate(parts)]
    fields = points, [part.attributes for part in parts], [part.allowed for part in parts]
    return [np.concatenate(field) for field in fields]


def _weights(allowed: np.ndarray, balance: float) -> np.ndarray:
    """Of a window's points in the loss. A label that is rare in it counts for more."""
    _, label, counts = np.unique(allowed, return_inverse=True, return_counts=True)
    weights = (counts / len(allowed) + _RAREST)[label] ** -balance
    return weights / weights.mean() / max(len(allowed), _SMALL)


def set_losses(logits: Tensor, allowed: Tensor) -> Tensor:
    """Minus the log of the probability of each point's *set* of classes; 0 where it has none."""
    inside = (allowed[:, None] >> torch.arange(logits.shape[1], device=logits.device)) & 1
    return -((logits.softmax(1) * inside).sum(1) + 1e-6).log() * (allowed > 0)


def site_scores(counts: dict[str, ClassCounts]) -> dict[str, float]:
    """Each class's IoU averaged over the sites that have it. The score is the mean over all pairs
    of site and class, in which a pair with few points counts for less, so that luck does not choose
    the weights.
    """
    by_class: dict[str, list[tuple[float, float]]] = {}
    for site in counts.values():
        for name, row in site.scores()["classes"].items():
            if row["points"]:
                by_class.setdefault(name, []).append((row["iou"], min(row["points"], _ENOUGH)))

    def mean(pairs: list[tuple[float, float]]) -> float:
        return round(
            sum(iou * weight for iou, weight in pairs) / max(sum(weight for _, weight in pairs), 1),
            4,
        )

    return {
        "score": mean([pair for pairs in by_class.values() for pair in pairs]),
        **{f"iou {name}": mean(pairs) for name, pairs in by_class.items()},
    }


@torch.no_grad()
def _forget(net: nn.Module, of_points: slice, of_columns: slice) -> None:
    """Zero the weights that read some features. They stay zero for as long as those are."""
    net.get_parameter("look.weight")[:, of_points] = 0
    for part, inputs in (("voxels", of_points), ("columns", of_columns)):
        for stage in net.get_submodule(f"{part}.stages").children():
            stage.get_parameter("enter.0.weight")[:, inputs] = 0


class PyramidTask:
    size_on_gpu = 4

    def __init__(
        self, model: Model, data: ClassData, learning_rate: float, start: Model | None
    ) -> None:
        if not data.intensity:
            _forget(model.net, PointFeature.INTENSITY, ColumnFeature.INTENSITY)
        if start and not start.settings.colour:  # it is about to see colour for the first time
            _forget(model.net, PointFeature.COLOUR, slice(0))
        self.net = model.net
        self.description = model.description
        self.device = torch.device(model.device)
        self.cap = model.settings.cap
        self.data = data
        self.learning_rate = learning_rate

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.net, self.learning_rate, ends=("heads",))

    def rate(self, share: float) -> float:
        return warm_hold_decay(share)

    def draw(self, draw: Draw) -> Batch:
        data = self.data.at(draw, _WINDOWS)
        windows = [data.draw(draw.rng) for _ in range(_WINDOWS * draw.size)]
        return Batch.of(windows, self.cap, _BALANCE[data.scene])

    def loss(self, net: nn.Module, batch: Batch) -> Tensor:
        with mixed_precision(self.device):
            points, columns = net(batch.pyramid)
        return (set_losses(points, batch.allowed) * batch.weight).sum() + 0.3 * set_losses(
            columns, batch.column_allowed
        ).mean()

    @cached_property
    def _held_out(self) -> list[tuple[str, Batch]]:
        groups: list[tuple[str, list[Window]]] = []
        for site, window in self.data.held_out():
            if not len(window.inner):
                continue
            last_site, last = groups[-1] if groups else ("", [])
            if site == last_site and sum(len(other.inner) for other in last) < _HELD_POINTS:
                last.append(window)
            else:
                groups.append((site, [window]))
        return [(site, moved(Batch.of(some, self.cap), self.device)) for site, some in groups]

    def validate(self) -> dict[str, float]:
        names = [entry.name for entry in self.data.classes]
        counts = dict[str, ClassCounts]()
        for site, batch in self._held_out:
            with mixed_precision(self.device):
                predicted = self.net(batch.pyramid)[0].argmax(1)
            new = ClassCounts.of(names, batch.allowed.cpu().numpy(), predicted.cpu().numpy())
            counts[site] = counts[site] + new if site in counts else new
        return site_scores(counts)
