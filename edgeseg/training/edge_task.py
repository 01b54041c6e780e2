"""Training the voting network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..columns import BEND_WIDTHS, WIDTHS
from ..columns import EdgeOutput as Output
from ..geometry.surface import Surface
from ..geometry.tensors import moved
from ..model import Model
from ..nets.precision import mixed_precision
from ..nets.torch_votes import face_normal
from ..nets.voting import last_word
from ..synthetic.part import random_rotation
from ..synthetic.truth import Scan
from .edge_data import BEND_CONDITIONS, EdgeData
from .optimisers import muon_and_adam, warm_hold_decay
from .task import Draw

_POINTS = 4500  # in a batch, at least
# On each of WIDTHS, then of BEND_WIDTHS.
_EMPHASIS = (0.5, 1.5, 1.0, 3.0, 1.0, 1.0, 0.7, 0.3, 2.0, 0.7)
_IN_REACH = 4.5  # spacings from an edge, within which a point is to know where and how round it is


@dataclass
class Truth:
    """What the network should say of each point, in its frame and unit. NaN stands for
    not known.
    """

    # (m, 10) whether a crease lies within each of WIDTHS, and a bend within each of BEND_WIDTHS.
    within: Tensor
    offset: Tensor
    normal: Tensor
    foot: Tensor  # (m, 3) the step onto the face
    log_spacing: Tensor
    half_width: Tensor
    log_radius: Tensor
    root_noise: Tensor

    def __getitem__(self, rows: Tensor) -> Truth:
        return Truth(*(values.index_select(0, rows) for values in vars(self).values()))


@cache
def _constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Made once, since a copy to a GPU waits for all the work that is queued there."""
    return torch.tensor(values, device=device)


@dataclass
class _Answers:
    """A network's outputs for some points, in the terms of `Truth`."""

    raw: Tensor  # (r, Output.COUNT)
    facet: Tensor  # (r, 3)

    @property
    def all_logits(self) -> Tensor:
        """(r, 10) of a crease within each of WIDTHS, and of a bend within each of BEND_WIDTHS."""
        return self.raw[:, _constant(Output.CREASE_WITHIN + Output.BEND_WITHIN, self.raw.device)]

    @property
    def offset(self) -> Tensor:
        """(r, 3) to the nearest edge."""
        return self.raw[:, Output.OFFSET]

    @property
    def normal(self) -> Tensor:
        """(r, 3) of the point's own face."""
        return face_normal(self.raw[:, Output.TILT], self.raw[:, Output.TRUST], self.facet)

    @property
    def depth(self) -> Tensor:
        """(r,) along the normal to the face: the point's noise, negated."""
        return self.raw[:, Output.DEPTH] / 4

    @property
    def log_spacing(self) -> Tensor:
        return self.raw[:, Output.LOG_SPACING] / 4

    @property
    def half_width(self) -> Tensor:
        return self.raw[:, Output.HALF_WIDTH]

    @property
    def log_radius(self) -> Tensor:
        return self.raw[:, Output.LOG_RADIUS]

    @property
    def root_noise(self) -> Tensor:
        return self.raw[:, Output.ROOT_NOISE] / 2


@dataclass
class Batch:
    surface: Surface
    truth: Truth

    @classmethod
    def of(cls, scans: list[Scan], rng: np.random.Generator) -> Batch:
        apart = 10 * max(np.abs(scan.points).max() for scan in scans)
        scan = Scan.joined(
            [
                s.moved(random_rotation(rng), np.array([i * apart, 0, 0]))
                for i, s in enumerate(scans)
            ]
        )
        surface = Surface.of(scan.points)
        source = np.empty(len(surface.points), int)
        source[surface.inverse] = np.arange(len(scan.points))
        length = torch.from_numpy(surface.unit * surface.scale)[:, None]

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values[source]).float()

        def in_frame(vectors: np.ndarray) -> Tensor:
            return (torch.from_numpy(surface.frame) * tensor(vectors)[:, None]).sum(2)

        in_reach = np.where(scan.bend_distance[:, 1] < _IN_REACH, 1, np.nan)
        normal = in_frame(scan.normal)
        truth = Truth(
            within=tensor(
                np.c_[_within(scan.distance, WIDTHS), _within(scan.bend_distance, BEND_WIDTHS)]
            ),
            offset=in_frame((scan.edge - scan.points) * in_reach[:, None]) / length,
            normal=normal,
            foot=normal
            * (normal * in_frame(scan.clean - scan.points)).sum(1, keepdim=True)
            / length,
            log_spacing=(tensor(scan.spacing) / length[:, 0]).log(),
            half_width=tensor(scan.half_width * in_reach),
            log_radius=tensor(np.log1p(scan.radius) * in_reach),
            root_noise=tensor(np.sqrt(scan.noise)),
        )
        return cls(surface, truth)


def _within(bounds: np.ndarray, widths: tuple[float, ...]) -> np.ndarray:
    least, most = bounds[:, :1], bounds[:, 1:]
    return np.where(most <= widths, 1, np.where(least >= widths, 0, np.nan))


@torch.no_grad()
def _deepen(net: nn.Module, known: int, count: int) -> None:
    """Start the rounds after the `known` ones as rounds that change nothing."""
    for index in range(known, count):
        for weight in net.get_submodule(f"rounds.{index}.think.2").parameters():
            weight.zero_()
        for heads in ("heads", "heads_bend"):
            last_known = net.get_submodule(f"{heads}.{known}").state_dict()
            net.get_submodule(f"{heads}.{index + 1}").load_state_dict(last_known)


class VotingTask:
    size_on_gpu = 12

    def __init__(
        self, model: Model, data: EdgeData, learning_rate: float, start: Model | None
    ) -> None:
        if start:
            _deepen(model.net, len(start.settings.rounds), len(model.settings.rounds))
        self.net = model.net
        self.description = model.description
        self.device = torch.device(model.device)
        self.data = data
        self.data.multiscale = model.settings.levels > 1
        self.learning_rate = learning_rate

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.net, self.learning_rate, ends=("heads", "flat"))

    def rate(self, share: float) -> float:
        return warm_hold_decay(share)

    def draw(self, draw: Draw) -> Batch:
        scans: list[Scan] = []
        while sum(len(scan.points) for scan in scans) < _POINTS * draw.size:
            scans.append(self.data.draw(draw.rng))
        return Batch.of(scans, draw.rng)

    def loss(self, net: nn.Module, batch: Batch) -> Tensor:
        with mixed_precision(self.device):
            guesses = net(batch.surface)
        facet = torch.as_tensor(batch.surface.facet)
        total = 0.4 * _Target(batch.truth).loss(_Answers(guesses[0].raw, facet))
        for _, same_points in groupby(guesses[1:], lambda guess: id(guess.rows)):
            rounds = list(same_points)
            target = _Target(batch.truth[rounds[0].rows])
            own_facet = facet.index_select(0, rounds[0].rows)
            *earlier, last = (target.loss(_Answers(guess.raw, own_facet)) for guess in rounds)
            total = total + last + 0.2 * sum(earlier)
        return total / (5 * len(batch.surface.points))

    @cached_property
    def _held_out(self) -> dict[str, list[Batch]]:
        rng = np.random.default_rng(0)
        return {
            name: [
                moved(Batch.of(scans[i : i + 8], rng), self.device) for i in range(0, len(scans), 8)
            ]
            for name, scans in self.data.held_out().items()
        }

    def validate(self) -> dict[str, float]:
        scores = {}
        for name, batches in self._held_out.items():
            column = WIDTHS.index(0.5 if "mesh" in name else 1.5)
            if name in BEND_CONDITIONS:
                column = len(WIDTHS) + BEND_WIDTHS.index(1.5)
            hits = total = 0
            for batch in batches:
                with mixed_precision(self.device):
                    raw = last_word(self.net(batch.surface))
                predicted = (
                    _Answers(raw, torch.as_tensor(batch.surface.facet)).all_logits[:, column] > 0
                )
                true = batch.truth.within[:, column]
                hits += int((predicted & (true == 1)).sum())
                total += int((predicted & true.isfinite()).sum() + (true == 1).sum())
            scores[name] = round(2 * hits / max(total, 1), 4)
        return {"score": round(float(np.mean(list(scores.values()))), 4), **scores}


def _length(vectors: Tensor, floor: float) -> Tensor:
    return (vectors.square().sum(1) + floor**2).sqrt()


class _Target:
    """The truth with zeros where it is not known, and the weight of each value. Every round is held
    to it.
    """

    def __init__(self, truth: Truth) -> None:
        self.truth = Truth(*(values.nan_to_num() for values in vars(truth).values()))
        self.emphasis = truth.within.isfinite() * _constant(_EMPHASIS, truth.within.device)
        self.has_offset = truth.offset[:, 0].isfinite()
        self.has_face = truth.normal[:, 0].isfinite()
        measures = self._measures(truth)
        self.measures = measures.nan_to_num()
        self.measure_weights = measures.isfinite() * _constant((2, 0.4, 0.3, 0.5), measures.device)

    @staticmethod
    def _measures(of: Truth | _Answers) -> Tensor:
        return torch.stack([of.log_spacing, of.half_width, of.log_radius, of.root_noise], 1)

    def loss(self, guess: _Answers) -> Tensor:
        truth, normal = self.truth, guess.normal
        tilt = (1.0004 - (normal * truth.normal).sum(1).square()).clamp(min=1e-4).sqrt()
        face = tilt + 0.7 * _length(normal * guess.depth[:, None] - truth.foot, 0.03)
        return (
            functional.binary_cross_entropy_with_logits(
                guess.all_logits, truth.within, self.emphasis, reduction="sum"
            )
            + 0.8 * (_length(guess.offset - truth.offset, 0.05) * self.has_offset).sum()
            + (face * self.has_face).sum()
            + ((self._measures(guess) - self.measures).abs() * self.measure_weights).sum()
        )
