"""A whole round as one kernel: a few points hear their neighbours and think, within the cache."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...compiled import in_place_kernel, inlined
from ...compiled.lanes import LANES, Lanes, clip, larger
from ...compiled.matrices import (
    ROWS,
    as_left_factors,
    as_right_factors,
    lined_up,
    load_tile,
    store_tile,
)
from ...compiled.memory import prefetch, prefetch_row, store
from ...geometry.pairs import Pairs, figures_of_row
from ...geometry.votes import Voters, votes_of_row
from .dense import Dense, Rows, apply, linear, lined_up_copy, outputs, take_rectified, take_rows
from .messages import listen

_Linear = tuple[np.ndarray, np.ndarray]  # its weight and its bias
_FAR_AHEAD = 256  # rows: few of the neighbours in front of a point lie beyond
_LEVEL_OF_ZERO = 128  # the figures of pairs are multiplied as the levels from 1 to 255
_ANY_FIGURE = 32.0  # as the largest, where the levels need not be whole


class Round(NamedTuple):
    send: Dense
    own: Dense
    largest: float  # the figure that has the highest level
    pair: np.ndarray  # (g, c) the factors of the levels
    pair_units: np.ndarray  # (c,) of the products with those
    # The first layer of the thought, in two parts, since their inputs differ in range.
    of_state: Dense
    of_heard: Dense
    second: Dense

    @classmethod
    def of(
        cls,
        own: _Linear,
        send: _Linear,
        pair: np.ndarray,
        first: _Linear,
        second: _Linear,
        factors: np.dtype,
        largest: float,
    ) -> Round:
        largest = _ANY_FIGURE if factors == np.float32 else float(largest)
        pair, units, sums = as_right_factors(pair * (largest / (_LEVEL_OF_ZERO - 1)), factors)
        own_weight, own_bias = own
        first_weight, first_bias = first
        of_state, of_heard = np.split(first_weight, [own_weight.shape[1]], axis=1)
        return cls(
            send=Dense.of(*send, factors),
            own=Dense.of(own_weight, own_bias - _LEVEL_OF_ZERO * sums, factors),
            largest=largest,
            pair=lined_up_copy(pair),
            pair_units=lined_up_copy(units),
            of_state=Dense.of(of_state, first_bias, factors),
            of_heard=Dense.of(of_heard, np.zeros_like(first_bias), factors),
            second=Dense.of(*second, factors),
        )


class _Room(NamedTuple):
    """For what the points at hand have made so far."""

    state_rows: Rows
    own: np.ndarray
    levels: np.ndarray
    heard: np.ndarray
    heard_rows: Rows
    hidden: np.ndarray
    hidden_rows: Rows


def exchange(
    layer: Round,
    state: np.ndarray,
    pairs: Pairs | Voters,
    knn: np.ndarray,
    absent: np.ndarray | None = None,
) -> np.ndarray:
    """As `Backend.exchange` describes it, in place."""
    message = layer.pair.shape[1]
    sent = lined_up((len(state) + 1, message))
    linear(layer.send, state, sent[:-1])
    sent[-1] = 0 if absent is None else absent
    room = _Room(
        layer.own.room_for_inputs(),
        layer.own.room_for_outputs(),
        lined_up((ROWS, len(layer.pair), LANES), layer.pair.dtype),
        lined_up_copy(np.zeros((ROWS, 2 * message), np.float32)),
        layer.of_heard.room_for_inputs(),
        layer.of_state.room_for_outputs(),
        layer.second.room_for_inputs(),
    )
    run = _over_votes if isinstance(pairs, Voters) else _over_pairs
    run(layer, state, sent, knn, pairs, room)
    return state


@in_place_kernel
def _over_pairs(
    layer: Round, state: np.ndarray, sent: np.ndarray, knn: np.ndarray, pairs: Pairs, room: _Room
) -> None:
    for first in range(0, len(state), ROWS):
        for row in range(min(ROWS, len(state) - first)):
            prefetch(pairs.points, (first + row + _FAR_AHEAD) * pairs.points.shape[1])
            prefetch(pairs.planes, (first + row + _FAR_AHEAD) * pairs.planes.shape[1])
            _keep_levels(layer, clip(figures_of_row(pairs, first + row), layer.largest), room, row)
        _hear(layer, state, sent, knn, first, room)
        _think(layer, state, first, room)


@in_place_kernel
def _over_votes(
    layer: Round, state: np.ndarray, sent: np.ndarray, knn: np.ndarray, voters: Voters, room: _Room
) -> None:
    for first in range(0, len(state), ROWS):
        for row in range(min(ROWS, len(state) - first)):
            _fetch_voter(voters, min(first + row + _FAR_AHEAD, len(state) - 1))
            _keep_levels(layer, votes_of_row(voters, np.uint32(first + row)), room, row)
        _hear(layer, state, sent, knn, first, room)
        _think(layer, state, first, room)


@inlined
def _fetch_voter(voters: Voters, row: int) -> None:
    i = voters.rows[row]
    prefetch(voters.knn, row * LANES)
    prefetch(voters.points, i * voters.points.shape[1])
    prefetch(voters.beliefs, i * voters.beliefs.shape[1])
    prefetch(voters.frame, i * 9)


@inlined
def _keep_levels(layer: Round, figures: Lanes, room: _Room, row: int) -> None:
    levels = figures * ((_LEVEL_OF_ZERO - 1) / layer.largest) + _LEVEL_OF_ZERO
    store(room.levels[row], 0, as_left_factors(levels, room.levels))


@inlined
def _hear(
    layer: Round, state: np.ndarray, sent: np.ndarray, knn: np.ndarray, first: int, room: _Room
) -> None:
    take_rows(state, first, room.state_rows)
    apply(layer.own, room.state_rows, room.own, 0)
    for row in range(np.uint32(min(ROWS, len(state) - first))):
        prefetch(knn, (first + row + ROWS) * knn.shape[1])
        prefetch_row(sent, first + row + _FAR_AHEAD)
        near = knn[np.uint32(first + row)]
        listen(
            room.levels[row],
            room.own[row],
            sent,
            layer.pair,
            layer.pair_units,
            near,
            room.heard[row],
        )


@inlined
def _think(layer: Round, state: np.ndarray, first: int, room: _Room) -> None:
    take_rectified(room.heard, room.heard_rows)
    for number in range(len(layer.of_state.squares)):
        store_tile(room.hidden, 0, number * LANES, outputs(layer.of_state, room.state_rows, number))
        both = outputs(layer.of_heard, room.heard_rows, number) + load_tile(
            room.hidden, 0, number * LANES
        )
        store_tile(room.hidden, 0, number * LANES, larger(both, 0))
    take_rectified(room.hidden, room.hidden_rows)
    for number in range(len(layer.second.squares)):
        after = outputs(layer.second, room.hidden_rows, number) + load_tile(
            state, first, number * LANES
        )
        store_tile(state, first, number * LANES, after)
