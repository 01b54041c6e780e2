"""The default edge network: points guess where the nearest edge is, then settle it among
neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, NamedTuple

import torch
from msgspec import Meta
from torch import Tensor, nn

from ..columns import EdgeOutput as Output
from ..geometry.surface import FEATURES, Surface
from ..geometry.tensors import average
from ..geometry.votes import VOTE, believe, face_normal, votes
from .layers import Exchange, constant, in_blocks, perceptron, round_up
from .settings import Settings, Width

_WORTH_A_LOOK = -2.5  # the logit of an edge within 3.5 spacings, under which a point is called flat
# Of a neighbourhood, as the mean variance of its answers. Noise of 0.15 spacings gives about this.
_IN_DOUBT = 0.025
# In spacings: more rounding and more noise than thinning leaves of a sharp, quiet edge.
_BLUNT = 1.15
_NOISY = 0.1


@dataclass
class Guess:
    """What some points say after a round. Vectors are in each point's frame and unit."""

    rows: Tensor  # (r,) of the surface
    raw: Tensor  # (r, Output.COUNT)
    facet: Tensor  # (r, 3)

    @property
    def logits(self) -> Tensor:
        """(r, 8) that a crease lies within each of WIDTHS."""
        return self._columns(Output.CREASE_WITHIN)

    @property
    def bend_logits(self) -> Tensor:
        """(r, 2) that a bend lies within each of BEND_WIDTHS."""
        return self._columns(Output.BEND_WITHIN)

    @property
    def all_logits(self) -> Tensor:
        return self._columns(Output.CREASE_WITHIN + Output.BEND_WITHIN)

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

    def _columns(self, columns: tuple[int, ...]) -> Tensor:
        return self.raw[:, constant(columns, self.raw.device)]


def last_word(guesses: list[Guess]) -> Guess:
    """For every point, the guess of the last round that it took part in."""
    first = guesses[0]
    raw = first.raw
    for guess, following in zip_longest(guesses[1:], guesses[2:]):
        if following is None or following.rows is not guess.rows:
            raw = raw.index_copy(0, guess.rows, guess.raw)
    return Guess(first.rows, raw, first.facet)


def _in_doubt(guess: Guess, surface: Surface, thinned: bool) -> Tensor:
    """Whole neighbourhoods go on together, since a point learns from those around it."""
    chances = guess.all_logits.detach().sigmoid()
    is_vague = (guess.half_width > _BLUNT) | (guess.root_noise**2 > _NOISY)
    signs = chances.new_zeros(len(surface.points), 2)
    signs[guess.rows] = torch.stack([(chances * (1 - chances)).mean(1), is_vague.float()], 1)
    doubt, vagueness = average(signs, surface.knn.index_select(0, guess.rows)).T
    return (doubt > _IN_DOUBT) & ((vagueness > 0) | (not thinned))


class _Active(NamedTuple):
    """The points that take part in a round, with some repeated as padding."""

    rows: Tensor
    facet: Tensor
    frame: Tensor
    unit: Tensor
    # Their neighbours as rows of the surface, and as places in `rows`; past its end if left out.
    graphs: dict[str, tuple[Tensor, Tensor]]

    @classmethod
    def of(cls, rows: Tensor, surface: Surface) -> _Active:
        slot = torch.full_like(surface.unit, len(rows), dtype=torch.int32)
        slot[rows] = torch.arange(len(rows), dtype=torch.int32, device=rows.device)
        facet, frame, unit, knn, far = (
            values.index_select(0, rows)
            for values in (surface.facet, surface.frame, surface.unit, surface.knn, surface.far)
        )
        tables = {"n": knn[:, :16].contiguous(), "m": knn[:, 1::2].contiguous(), "f": far}
        graphs = {
            name: (table, slot.index_select(0, table.view(-1)).view_as(table))
            for name, table in tables.items()
        }
        return cls(rows, facet, frame, unit, graphs)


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
        padded = round_up(everyone)
        state = in_blocks(
            lambda part: self.embed(surface.features.index_select(0, padded[part])), padded
        )
        guesses = [Guess(everyone, self._say(0, state)[: len(everyone)], surface.facet)]
        beliefs = believe(guesses[0].raw.detach(), surface.facet, surface.frame, surface.unit)

        for index, graph in enumerate(self.graphs):
            if index in (0, self.easy):
                last = guesses[-1]
                goes_on = (
                    _in_doubt(last, surface, thinned) if index else last.edge_near > _WORTH_A_LOOK
                )
                chosen = goes_on.nonzero()[:, 0]
                state = state.index_select(0, round_up(chosen))
                own = last.rows.index_select(0, chosen)
                rows, facet, frame, unit, graphs = _Active.of(round_up(own), surface)
            state = self._exchange(index, state, surface, beliefs, rows, *graphs[graph])
            raw = self._say(index + 1, state)
            guesses.append(Guess(own, raw[: len(own)], facet[: len(own)]))
            beliefs.index_copy_(0, rows, believe(raw.detach(), facet, frame, unit))
        return guesses

    @torch.no_grad()
    def deepen(self, known: int) -> None:
        """Start the rounds after the `known` ones as rounds that change nothing."""
        for index in range(known, len(self.graphs)):
            for weight in self.get_submodule(f"rounds.{index}.think.2").parameters():
                weight.zero_()
            for heads in (self.heads, self.heads_bend):
                heads[index + 1].load_state_dict(heads[known].state_dict())

    def _exchange(
        self,
        index: int,
        state: Tensor,
        surface: Surface,
        beliefs: Tensor,
        rows: Tensor,
        knn: Tensor,
        slots: Tensor,
    ) -> Tensor:
        layer = self.rounds[index]
        sent = torch.cat([layer.sent(state), self.flat[index, None]])  # type: ignore[operator]

        def hear(part: slice) -> Tensor:
            pairs = votes(
                surface.points, surface.unit, surface.frame, beliefs, rows[part], knn[part]
            )
            return layer(state[part], sent, pairs, slots[part])

        return in_blocks(hear, state)

    def _say(self, index: int, state: Tensor) -> Tensor:
        both = zip(self.heads[index].parameters(), self.heads_bend[index].parameters(), strict=True)
        weight, bias = map(torch.cat, both)
        return in_blocks(
            lambda part: nn.functional.linear(state[part], weight, bias).float(), state
        )
