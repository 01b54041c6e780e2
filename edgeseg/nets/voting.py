"""The default edge network: points guess where the nearest edge is, then settle it among
neighbours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta

from ..columns import Belief
from ..columns import EdgeOutput as Output
from ..compiled import kernel
from ..compiled.lanes import LANES, dot, sigmoid, single, stack, where
from ..compiled.memory import load_block, prefetch_row, store_block
from ..geometry.moments import average
from ..geometry.surface import FEATURES, Surface
from ..geometry.votes import LARGEST_VOTE, VOTE, VOTERS, Voters
from .backend import Array, Backend
from .settings import Settings, Width

_WORTH_A_LOOK = -2.5  # the logit of an edge within 3.5 spacings, under which a point is called flat
# Likewise of a point that is not wanted. It lies by a cut in the cloud, which looks suspect.
_WORTH_HEARING = -1.0
# Of a neighbourhood, as the mean variance of its answers. Noise of 0.15 spacings gives about this.
_IN_DOUBT = 0.025
# In spacings: more rounding and more noise than thinning leaves of a sharp, quiet edge.
_BLUNT = 1.15
_NOISY = 0.1
# After one round the noise is not yet sure, and a lone blunt point is a slip.
_PERHAPS_NOISY = 0.04
_VAGUE_SHARE = 0.2  # of a neighbourhood
# Kernels take constants of the module, not of a class.
_OUTPUTS, _LOGITS = Output.COUNT, Output.CREASE_WITHIN + Output.BEND_WITHIN
_HALF_WIDTH, _ROOT_NOISE = Output.HALF_WIDTH, Output.ROOT_NOISE


@dataclass
class Guess:
    """What some points say after a round. Vectors are in each point's frame and unit."""

    rows: Array  # (r,) of the surface
    raw: Array  # (r, Output.COUNT)


def last_word(guesses: Iterable[Guess]) -> Array:
    """For every point, the outputs of the last round that it took part in. They replace those of
    the first guess.
    """
    later = iter(guesses)
    raw = next(later).raw
    for guess, following in pairwise(chain(later, [None])):
        if guess and (following is None or following.rows is not guess.rows):
            raw[guess.rows] = guess.raw
    return raw


@kernel
def _signs_of_doubt(raw: np.ndarray, noisy: float) -> np.ndarray:
    """(r, 2) the mean variance of each point's answers, and whether it is blunt or noisy there."""
    signs = np.empty((len(raw), 2), np.float32)
    for first in range(0, len(raw), LANES):
        outputs = load_block(raw, first, _OUTPUTS)
        chances = sigmoid(outputs[_LOGITS])
        noise = outputs[_ROOT_NOISE] * outputs[_ROOT_NOISE] * 0.25
        is_vague = (outputs[_HALF_WIDTH] > _BLUNT) | (noise > noisy)
        variance = dot(chances, 1 - chances) * (1 / len(_LOGITS))
        store_block(signs, first, stack(variance, where(is_vague, single(1), 0)))
    return signs


def _goes_on(
    raw: np.ndarray, rows: np.ndarray, knn: np.ndarray, is_late: bool, thinned: bool
) -> np.ndarray:
    """Whole neighbourhoods go on together, since a point learns from those around it."""
    signs = np.zeros((len(knn), 2), np.float32)
    signs[rows] = _signs_of_doubt(raw, _NOISY if is_late else _PERHAPS_NOISY)
    doubt, vagueness = average(signs, knn.take(rows, 0)).T
    if is_late:
        return (doubt > _IN_DOUBT) & ((vagueness > 0) | (not thinned))
    return vagueness > _VAGUE_SHARE


@kernel
def _graph(
    table: np.ndarray, first: int, step: int, rows: np.ndarray, slot: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    knn = np.empty((len(rows), VOTERS), np.int32)
    slots = np.empty_like(knn)
    for row in range(len(rows)):
        prefetch_row(table, rows[min(row + LANES, len(rows) - 1)])
        for rank in range(np.uint64(VOTERS)):
            knn[row, rank] = j = table[np.uint32(rows[row]), np.uint32(first + step * rank)]
            slots[row, rank] = slot[np.uint32(j)]
    return knn, slots


def _graphs(
    rows: np.ndarray, knn: np.ndarray, far: np.ndarray, placed: Callable[[np.ndarray], Array]
) -> Callable[[str], tuple[Array, ...]]:
    """By their letter, the near, middle or far neighbours of the points that take part in a round:
    as rows of the surface, and as places in `rows`, or past its end if they take no part. Each is
    made when a round first asks for it.
    """
    slot = np.full(len(knn), len(rows), np.int32)
    slot[rows] = np.arange(len(rows))
    ranks = {"n": (knn, 0, 1), "m": (knn, 1, 2), "f": (far, 0, 1)}
    return cache(lambda letter: tuple(map(placed, _graph(*ranks[letter], rows, slot))))


class VotingSettings(Settings, frozen=True):
    width: Width = 64
    message: Annotated[int, Meta(ge=16, le=1024, multiple_of=16)] = 48
    hidden: Width = 128
    # Over near, middle or far neighbours.
    rounds: Annotated[str, Meta(pattern="^[nmf]{1,32}$")] = "mnfmfnmfmn"
    easy: Annotated[int, Meta(ge=0, le=32)] = 4  # rounds after which only doubt goes on; 0: all
    levels: Annotated[int, Meta(ge=1, le=8)] = 6  # the cloud itself, and its ever thinner copies


class VotingNet:
    """A first stage looks at every point alone. Only those that it cannot call flat go on to the
    rounds, which take turns over the 16 nearest points, 16 of the 32 nearest, and a ring twice as
    far out. The later rounds are spent only where the answers are still in doubt: on noise, thin
    walls and shallow creases.
    """

    def __init__(self, settings: VotingSettings, classes: int, backend: Backend) -> None:
        width = settings.width
        count = len(settings.rounds)
        self.settings = settings
        self.backend = backend
        self.embed = backend.perceptron("embed", FEATURES, settings.hidden, width)
        self.rounds = [
            backend.exchange(
                f"rounds.{index}", width, settings.message, settings.hidden, VOTE, LARGEST_VOTE
            )
            for index in range(count)
        ]
        of_bends = Output.COUNT - Output.CREASE_COUNT
        self.heads = [
            backend.head(
                width, {f"heads.{index}": Output.CREASE_COUNT, f"heads_bend.{index}": of_bends}
            )
            for index in range(count + 1)
        ]
        self.flat = backend.table("flat", count, settings.message)  # what one left out sends

    def forward(self, surface: Surface) -> list[Guess]:
        return list(self._guesses(surface, wanted=True, thinned=False))

    def predict(self, surface: Surface, wanted: np.ndarray | bool, thinned: bool) -> np.ndarray:
        """(m, Output.COUNT). Points that are not `wanted` take rounds only by a likely edge. In a
        `thinned` cloud, what is sharp and quiet takes one, and is then left to the finer cloud.
        """
        return self.backend.as_numpy(last_word(self._guesses(surface, wanted, thinned)))

    def _guesses(
        self, surface: Surface, wanted: np.ndarray | bool, thinned: bool
    ) -> Iterator[Guess]:
        """The first stage's guess for every point, then each round's for the points that went on.
        Which those are is always settled on the CPU.
        """
        backend, easy = self.backend, self.settings.easy
        placed = backend.placed
        points, unit, frame, facet = map(
            placed, (surface.points, surface.unit, surface.frame, surface.facet)
        )
        knn, far = map(backend.as_numpy, (surface.knn, surface.far))
        beliefs = placed(np.empty((len(points), Belief.COUNT), np.float32))
        rows = np.arange(len(points))
        state = self.embed(placed(surface.features))
        guess = Guess(placed(rows), self.heads[0](state))
        yield guess

        for index, graph in enumerate(self.settings.rounds):
            backend.believe(guess.raw, facet, frame, unit, guess.rows, beliefs)
            if index in (0, easy) or (thinned and index == 1 < easy):
                if index:
                    raw = backend.as_numpy(guess.raw)
                    goes_on = _goes_on(raw, rows, knn, index == easy, thinned)
                else:
                    least = np.where(wanted, _WORTH_A_LOOK, _WORTH_HEARING)
                    goes_on = backend.as_numpy(_nearby(guess.raw)) > least
                chosen = np.flatnonzero(goes_on)
                state = backend.take(state, placed(chosen))
                rows = rows.take(chosen)
                own = placed(rows)
                graphs = _graphs(rows, knn, far, placed)
            near, slots = graphs(graph)
            voters = Voters(points, unit, frame, beliefs, own, near)
            state = self.rounds[index](state, voters, slots, self.flat[index])
            guess = Guess(own, self.heads[index + 1](state))
            yield guess


def _nearby(raw: Array) -> Array:
    """The logit of any edge within 3.5 spacings."""
    return raw[:, Output.CREASE_NEAR].clip(min=raw[:, Output.BEND_NEAR])
