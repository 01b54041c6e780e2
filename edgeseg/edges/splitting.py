"""Splitting a chain of nodes into as few lines and arcs as describe it. Lengths are in
its scale.
"""

from __future__ import annotations

from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from ..compiled import inlined, kernel, lanes
from ..compiled.lanes import LANES, Lanes, double, in_frame, larger, row_sum, stack, where
from ..compiled.memory import broadcast, load_block, store
from ..geometry.moments import principal, products
from ..geometry.triples import Triple, across, length, minus, row_of, unit
from ..geometry.vectors import lengths
from .entities import Arc, Entity, Measures, Polyline
from .primitives import fit_line, fit_round
from .robust_fit import quantile

_SCATTER = (0.07, 0.35)  # the least and most that nodes are taken to stray from their curve
# In squared scatters: what an entity must save to be worth having.
_LINE_COST = 14.0
_ARC_COST = 22.0
WARP = 6e-4  # real edges leave their ideal by this much for each unit of length
_MOST_CUTS = 100  # places that are tried; the ends of entities are found exactly later
_SUMS = 15  # from which the misfits of any run follow
_SMALLEST_RADIUS = 1.2
_AT_JUNCTION = (0.05, 0.2, 0.6)  # weights of a chain's last nodes, which stray towards other curves
# Entities that are shorter, and run smoothly into one another, stand for a free curve.
_SHORT = 14.0
_SMOOTH = np.cos(np.radians(22))
_SMOOTHED_OVER = 0.8  # nodes of a free curve, as a standard deviation


def split_chain(nodes: np.ndarray, measures: Measures, closed: bool) -> list[Entity]:
    """`nodes` are in order. Those of a closed chain end with the first."""
    scaled = (nodes - nodes.mean(0)) / measures.scale
    weights = np.ones(len(nodes))
    if not closed:
        for index, weight in enumerate(_AT_JUNCTION[: len(nodes) // 2]):
            weights[index] = weights[-1 - index] = weight
    if len(nodes) < 4:
        return [fit_line(nodes, measures)]
    scatter = _scatter(scaled)
    if closed:
        circle = fit_round(nodes[:-1], measures, closed=True)
        misfit = np.sqrt(np.mean(circle.gaps(nodes) ** 2)) / measures.scale
        if circle.closed and misfit < np.hypot(1.3 * scatter, WARP * len(nodes)):
            return [circle]
        cuts = [start for start, *_ in _cheapest_runs(scaled, weights, scatter)]
        order = np.r_[
            np.roll(np.arange(len(nodes) - 1), -cuts[len(cuts) // 2]), cuts[len(cuts) // 2]
        ]
        # The walk began anywhere; this starts at a true end.
        nodes, scaled = nodes[order], scaled[order]

    runs = _cheapest_runs(scaled, weights, scatter)
    entities = []
    for start, end, is_arc in runs:
        run_weights = weights[start : end + 1].copy()
        run_weights[[0, -1]] *= 0.3
        points = nodes[start : end + 1]
        whole_loop = closed and len(runs) == 1
        entities.append(
            fit_round(points, measures, whole_loop, run_weights)
            if is_arc
            else fit_line(points, measures, run_weights)
        )
    return _with_free_curves(entities, runs, nodes, closed)


@kernel
def _scatter(nodes: np.ndarray) -> float:
    """From how far each node lies off the curve through two nodes on either side."""
    if len(nodes) < 9:
        return 2 * _SCATTER[0]
    changes = np.empty(len(nodes) - 6)
    for row in range(len(changes)):
        changes[row] = length(minus(_bend(nodes, row + 4), _bend(nodes, row + 2)))
    return min(max(0.9 * quantile(changes, 0.5), _SCATTER[0]), _SCATTER[1])


@inlined
def _bend(nodes: np.ndarray, row: int) -> Triple:
    """How a node lies off the chord from the second before it to the second after."""
    start = row_of(nodes, row - 2)
    return across(minus(row_of(nodes, row), start), unit(minus(row_of(nodes, row + 2), start)))


def _cheapest_runs(
    nodes: np.ndarray, weights: np.ndarray, scatter: float
) -> list[tuple[int, int, bool]]:
    """The first and last node of each entity, and whether it is an arc; by dynamic programming."""
    cuts = np.arange(len(nodes))
    if len(nodes) > _MOST_CUTS:
        cuts = np.union1d(
            np.linspace(0, len(nodes) - 1, _MOST_CUTS).round().astype(int), _corners(nodes)
        )
    previous, is_arc = _best_last_runs(_running_sums(nodes, weights, cuts), cuts, scatter)
    path = [len(cuts) - 1]
    while path[-1]:
        path.append(previous[path[-1]])
    return [(int(cuts[a]), int(cuts[b]), bool(is_arc[b])) for a, b in pairwise(path[::-1])]


def _corners(nodes: np.ndarray) -> np.ndarray:
    """In a long chain, the nodes that lie farthest off the chord of their surroundings."""
    bulge = lengths(nodes[3:-3] - (nodes[:-6] + nodes[6:]) / 2)
    peaks = (
        np.flatnonzero(
            (bulge[1:-1] > bulge[:-2]) & (bulge[1:-1] >= bulge[2:]) & (bulge[1:-1] > 0.7)
        )
        + 1
    )
    return peaks[bulge[peaks].argsort()[-_MOST_CUTS:]] + 3


@kernel
def _running_sums(nodes: np.ndarray, weights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(cuts, 15) sums up to each cut: of the weights, and of the weighted coordinates, their
    products, their squared length, the coordinates times that, and its square.
    """
    running = np.empty((len(cuts), _SUMS))
    total = np.zeros(_SUMS)
    cut = 0
    for row, weight in enumerate(weights):
        x, y, z = row_of(nodes, row)
        square = x * x + y * y + z * z
        up_to_second_degree = (1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)
        terms = (*up_to_second_degree, square, x * square, y * square, z * square, square * square)
        for column, term in enumerate(terms):
            # A node at a cut counts half for either side.
            running[cut, column] = total[column] + weight * term / 2
            total[column] += weight * term
        cut += row == cuts[cut]
    return running


@kernel
def _best_last_runs(
    running: np.ndarray, cuts: np.ndarray, scatter: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each cut, where the last entity starts on the cheapest way there, and if it is an arc."""
    total = np.zeros(len(cuts))
    previous = np.zeros(len(cuts), np.int64)
    is_arc = np.zeros(len(cuts), np.bool_)
    misfits = np.empty((2, LANES))
    for end in range(1, len(cuts)):
        total[end] = np.inf
        for start in range(end):
            if start % LANES == 0:
                sums = broadcast(running, _SUMS * end, _SUMS) - load_block(running, start, _SUMS)
                store(misfits, 0, _misfits(sums))
            count = cuts[end] - cuts[start] + 1
            variance = scatter**2 + (WARP * count) ** 2
            as_line = misfits[0, start % LANES] / variance + _LINE_COST
            as_arc = misfits[1, start % LANES] / variance + _ARC_COST if count >= 5 else np.inf
            if total[start] + min(as_line, as_arc) < total[end]:
                total[end] = total[start] + min(as_line, as_arc)
                previous[end], is_arc[end] = start, as_arc < as_line
    return previous, is_arc


@inlined
def _misfits(sums: Lanes) -> Lanes:
    """For runs of nodes, the sums of squared distances from the best line and the best circle."""
    count = sums[0]
    centre, mean_square = sums[1:4] / count, sums[10] / count
    covariance = sums[4:10] - count * products(centre)
    values, normal = principal(covariance)
    spread = larger(double(values), 1e-9)
    # The largest eigenvalue becomes the smallest.
    longest = double(principal(stack(2 * spread[2] - covariance[:3], -covariance[3:]))[1])
    sideways = lanes.cross(double(normal), longest)

    # On a circle, the squared distance from the run's mean is linear in the coordinates of its
    # plane.
    with_squares = sums[11:14] - count * centre * mean_square
    scatter_of_centre = in_frame(covariance[0, 3, 4, 3, 1, 5, 4, 5, 2], centre)
    own_with_squares = with_squares - 2 * scatter_of_centre
    own_variance = sums[14] - count * mean_square * mean_square
    own_variance -= 4 * lanes.dot(centre, with_squares - scatter_of_centre)
    in_plane = stack(lanes.dot(sideways, own_with_squares), lanes.dot(longest, own_with_squares))
    slopes = in_plane / spread[1:]
    squared_radius = lanes.dot(slopes, slopes) / 4 + row_sum(spread) / count
    radial = larger(own_variance - lanes.dot(slopes, in_plane), 0) / (4 * squared_radius)
    arc = where(squared_radius > _SMALLEST_RADIUS**2, radial + spread[0], np.inf)
    return stack(spread[0] + spread[1], arc)


def _with_free_curves(
    entities: list[Entity], runs: list[tuple[int, int, bool]], nodes: np.ndarray, closed: bool
) -> list[Entity]:
    """Three or more short entities in a smooth row are no drawing's, but pieces of some other
    curve.
    """
    if len(entities) < 3:
        return entities
    group = [0]
    for before, after in pairwise(entities):
        onward = before.tangents(np.array([before.length]))[0] @ after.tangents(np.zeros(1))[0]
        is_free = onward > _SMOOTH and _may_be_free(before) and _may_be_free(after)
        group.append(group[-1] + (not is_free))
    result: list[Entity] = []
    for _, members in groupby(range(len(entities)), group.__getitem__):
        indices = list(members)
        is_fine = all(
            entities[index].length < _SHORT * entities[index].measures.scale for index in indices
        )
        if len(indices) < (3 if is_fine else 4):
            result += [entities[index] for index in indices]
        elif closed and len(indices) == len(entities):
            loop = _smoothed(nodes[:-1], "wrap")
            result.append(Polyline(entities[0].measures, np.r_[loop, loop[:1]]))
        else:
            points = nodes[runs[indices[0]][0] : runs[indices[-1]][1] + 1]
            smoothed = _smoothed(points, "clip")
            result.append(
                Polyline(entities[0].measures, np.r_[points[:1], smoothed[1:-1], points[-1:]])
            )
    return result


def _smoothed(nodes: np.ndarray, beyond_ends: Literal["wrap", "clip"]) -> np.ndarray:
    steps = np.arange(-3, 4)
    weights = np.exp(-0.5 * (steps / _SMOOTHED_OVER) ** 2)
    around = nodes.take(np.arange(len(nodes))[:, None] + steps, 0, mode=beyond_ends)
    return np.average(around, 1, weights)


def _may_be_free(entity: Entity) -> bool:
    size = entity.length / entity.measures.scale
    return size < _SHORT / 2 or (isinstance(entity, Arc) and entity.sweep < 2.2)
