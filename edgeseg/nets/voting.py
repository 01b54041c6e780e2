"""The default edge network: points guess where the nearest edge is, then settle it among
neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn

from ..columns import Belief
from ..columns import EdgeOutput as Output
from ..compiled import kernel
from ..compiled.lanes import LANES, dot, sigmoid, single, stack, where
from ..compiled.memory import load_block, store_block
from ..geometry.surface import FEATURES, Surface
from ..geometry.tensors import average, compiled_as, on_cpu
from ..geometry.votes import VOTE, VOTERS, Voters, believe, face_normal
from .layers import (
    Exchange,
    constant,
    in_blocks,
    is_predicting_on_cpu,
    padded_rows,
    perceptron,
    round_up,
)
from .settings import Settings, Width

_WORTH_A_LOOK = -2.5  # the logit of an edge within 3.5 spacings, under which a point is called flat
# Of a neighbourhood, as the mean variance of its answers. Noise of 0.15 spacings gives about this.
_IN_DOUBT = 0.025
# In spacings: more rounding and more noise than thinning leaves of a sharp, quiet edge.
_BLUNT = 1.15
_NOISY = 0.1
# Kernels take constants of the module, not of a class.
_OUTPUTS, _LOGITS = Output.COUNT, Output.CREASE_WITHIN + Output.BEND_WITHIN
_HALF_WIDTH, _ROOT_NOISE = Output.HALF_WIDTH, Output.ROOT_NOISE


@dataclass
class Guess:
    """What some points say after a round. Vectors are in each point's frame and unit."""

    rows: Tensor  # (r,) of the surface
    raw: Tensor  # (r, Output.COUNT)
    facet: Tensor  # (r, 3)

    @property
    def all_logits(self) -> Tensor:
        """(r, 10) of a crease within each of WIDTHS, and of a bend within each of BEND_WIDTHS."""
        return self.raw[:, constant(_LOGITS, self.raw.device)]

    @property
    def edge_near(self) -> Tensor:
        return torch.maximum(self.raw[:, Output.CREASE_NEAR], self.raw[:, Output.BEND_NEAR])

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


def last_word(guesses: list[Guess]) -> Guess:
    """For every point, the guess of the last round that it took part in."""
    first = guesses[0]
    raw = first.raw
    for guess, following in zip_longest(guesses[1:], guesses[2:]):
        if following is None or following.rows is not guess.rows:
            raw = raw.index_copy(0, guess.rows, guess.raw)
    return Guess(first.rows, raw, first.facet)


@kernel
def _signs_of_doubt(raw: np.ndarray) -> np.ndarray:
    """(r, 2) the mean variance of each point's answers, and whether it is blunt or noisy there."""
    signs = np.empty((len(raw), 2), np.float32)
    for first in range(0, len(raw), LANES):
        outputs = load_block(raw, first, _OUTPUTS)
        chances = sigmoid(outputs[_LOGITS])
        noise = outputs[_ROOT_NOISE] * outputs[_ROOT_NOISE] * 0.25
        is_vague = (outputs[_HALF_WIDTH] > _BLUNT) | (noise > _NOISY)
        variance = dot(chances, 1 - chances) * (1 / len(_LOGITS))
        store_block(signs, first, stack(variance, where(is_vague, single(1), 0)))
    return signs


def _in_doubt(guess: Guess, surface: Surface, thinned: bool) -> Tensor:
    """Whole neighbourhoods go on together, since a point learns from those around it."""
    signs = surface.unit.new_zeros(len(surface.points), 2)
    signs.index_copy_(0, guess.rows, on_cpu(_signs_of_doubt)(guess.raw))
    doubt, vagueness = average(signs, surface.knn.index_select(0, guess.rows)).T
    return (doubt > _IN_DOUBT) & ((vagueness > 0) | (not thinned))


@kernel
def _compiled_graph(
    table: np.ndarray, first: int, step: int, rows: np.ndarray, slot: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    knn = np.empty((len(rows), VOTERS), np.int32)
    slots = np.empty_like(knn)
    for row in range(np.uint64(len(rows))):
        for rank in range(np.uint64(VOTERS)):
            knn[row, rank] = j = table[np.uint32(rows[row]), np.uint32(first + step * rank)]
            slots[row, rank] = slot[np.uint32(j)]
    return knn, slots


@compiled_as(_compiled_graph)
def _graph(
    table: Tensor, first: int, step: int, rows: Tensor, slot: Tensor
) -> tuple[Tensor, Tensor]:
    knn = table[rows, first::step][:, :VOTERS]
    return knn, slot[knn]


def _graphs(rows: Tensor, surface: Surface) -> dict[str, tuple[Tensor, Tensor]]:
    """The near, middle and far neighbours of the points that take part in a round: as rows of the
    surface, and as places in `rows`, or past its end if they take no part.
    """
    slot = torch.full_like(surface.unit, len(rows), dtype=torch.int32)
    slot[rows] = torch.arange(len(rows), dtype=torch.int32, device=rows.device)
    return {
        "n": _graph(surface.knn, 0, 1, rows, slot),
        "m": _graph(surface.knn, 1, 2, rows, slot),
        "f": _graph(surface.far, 0, 1, rows, slot),
    }


class VotingSettings(Settings, frozen=True):
    width: Width = 64
    message: Annotated[int, Meta(ge=16, le=1024, multiple_of=16)] = 48
    hidden: Width = 128
    # Over near, middle or far neighbours.
    rounds: Annotated[str, Meta(pattern="^[nmf]{1,32}$")] = "mnfmfnmfmn"
    easy: Annotated[int, Meta(ge=0, le=32)] = 4  # rounds after which only doubt goes on; 0: all
    levels: Annotated[int, Meta(ge=1, le=8)] = 6  # the cloud itself, and its ever thinner copies


class VotingNet(nn.Module):
    """A first stage looks at every point alone. Only those that it cannot call flat go on to the
    rounds, which take turns over the 16 nearest points, 16 of the 32 nearest, and a ring twice as
    far out. The later rounds are spent only where the answers are still in doubt: on noise, thin
    walls and shallow creases.
    """

    def __init__(self, settings: VotingSettings, classes: int = 0) -> None:
        super().__init__()
        width = settings.width
        message = settings.message
        hidden = settings.hidden
        rounds = settings.rounds
        self.graphs = rounds
        self.easy = settings.easy
        self.embed = perceptron(FEATURES, hidden, width)
        self.rounds = nn.ModuleList(Exchange(width, message, VOTE, hidden) for _ in rounds)
        stages = range(len(rounds) + 1)
        self.heads = nn.ModuleList(nn.Linear(width, Output.CREASE_COUNT) for _ in stages)
        self.heads_bend = nn.ModuleList(
            nn.Linear(width, Output.COUNT - Output.CREASE_COUNT) for _ in stages
        )
        self.flat = nn.Parameter(torch.zeros(len(rounds), message))  # what one left out sends

    def forward(self, surface: Surface, thinned: bool = False) -> list[Guess]:
        """The first stage's guess for every point, then each round's for the points
        that went on. In a `thinned` cloud, what is sharp and quiet is left to the finer one.
        """
        everyone = torch.arange(len(surface.points), device=surface.points.device)
        features = padded_rows(surface.features)
        state = in_blocks(lambda part: self.embed(features[part]), features)
        guesses = [Guess(everyone, self._say(0, state)[: len(everyone)], surface.facet)]
        beliefs = surface.unit.new_empty(len(everyone), Belief.COUNT)

        for index, (layer, graph) in enumerate(zip(self.rounds, self.graphs, strict=True)):
            last = guesses[-1]
            believe(
                last.raw.detach(), surface.facet, surface.frame, surface.unit, last.rows, beliefs
            )
            if index in (0, self.easy):
                goes_on = (
                    _in_doubt(last, surface, thinned)
                    if index
                    else last.edge_near.float() > _WORTH_A_LOOK
                )
                chosen = goes_on.nonzero()[:, 0]
                state = state.index_select(0, round_up(chosen))
                own = last.rows.index_select(0, chosen)
                facet = surface.facet.index_select(0, own)
                rows = round_up(own)
                graphs = _graphs(rows, surface)
            knn, slots = graphs[graph]
            voters = Voters(surface.points, surface.unit, surface.frame, beliefs, rows, knn)
            state = layer(state, voters, slots, absent=self.flat[index])
            if last.rows is own and not torch.is_grad_enabled():  # only training asks for it again
                guesses.pop()
            guesses.append(Guess(own, self._say(index + 1, state)[: len(own)], facet))
        return guesses

    @torch.no_grad()
    def deepen(self, known: int) -> None:
        """Start the rounds after the `known` ones as rounds that change nothing."""
        for index in range(known, len(self.graphs)):
            for weight in self.get_submodule(f"rounds.{index}.think.2").parameters():
                weight.zero_()
            for heads in (self.heads, self.heads_bend):
                heads[index + 1].load_state_dict(heads[known].state_dict())

    def _say(self, index: int, state: Tensor) -> Tensor:
        both = zip(self.heads[index].parameters(), self.heads_bend[index].parameters(), strict=True)
        weight, bias = map(torch.cat, both)
        outputs = nn.functional.linear(state, weight, bias)
        return outputs if is_predicting_on_cpu(outputs) else outputs.float()
