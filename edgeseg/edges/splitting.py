"""Splitting a chain of nodes into as few lines and arcs as describe it. Lengths are in
its scale.
"""

from __future__ import annotations

from itertools import groupby, pairwise

import numpy as np
import scipy

from ..geometry.moments import MOMENTS, eigen
from ..geometry.vectors import cross, dot, lengths
from .entities import Arc, Entity, Measures, Polyline
from .primitives import fit_line, fit_round

_SCATTER = (0.07, 0.35)  # the least and most that nodes are taken to stray from their curve
# In squared scatters: what an entity must save to be worth having.
_LINE_COST = 14.0
_ARC_COST = 22.0
WARP = 6e-4  # real edges leave their ideal by this much for each unit of length
_MOST_CUTS = 100  # places that are tried; the ends of entities are found exactly later
_SMALLEST_RADIUS = 1.2
_AT_JUNCTION = (0.05, 0.2, 0.6)  # weights of a chain's last nodes, which stray towards other curves
# Entities that are shorter, and run smoothly into one another, stand for a free curve.
_SHORT = 14.0
_SMOOTH = np.cos(np.radians(22))


def split_chain(nodes: np.ndarray, measures: Measures, closed: bool) -> list[Entity]:
    """`nodes` are in order. Those of a closed chain end with the first."""
    scaled = (nodes - nodes.mean(0)) / measures.scale
    weights = np.ones(len(nodes))
    if not closed:
        for index, weight in enumerate(_AT_JUNCTION[: len(nodes) // 2]):
            weights[[index, -1 - index]] = weight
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


def _scatter(nodes: np.ndarray) -> float:
    """From how far each node lies off the curve through two nodes on either side."""
    if len(nodes) < 9:
        return 2 * _SCATTER[0]
    bends = nodes[2:-2] - (nodes[:-4] + nodes[4:]) / 2
    chords = nodes[4:] - nodes[:-4]
    bends -= chords * ((bends * chords).sum(1) / (chords * chords).sum(1).clip(1e-12))[:, None]
    return float(np.clip(0.9 * np.median(lengths(bends[2:] - bends[:-2])), *_SCATTER))


def _cheapest_runs(
    nodes: np.ndarray, weights: np.ndarray, scatter: float
) -> list[tuple[int, int, bool]]:
    """The first and last node of each entity, and whether it is an arc; by dynamic programming."""
    cuts = np.unique(
        np.r_[np.linspace(0, len(nodes) - 1, _MOST_CUTS).round(), _corners(nodes)]
    ).astype(int)
    first, last = np.triu_indices(len(cuts), 1)
    line_misfit, arc_misfit = _misfits(nodes, weights, cuts[first], cuts[last])
    count = cuts[last] - cuts[first] + 1
    variance = scatter**2 + (WARP * count) ** 2
    as_line = line_misfit / variance + _LINE_COST
    as_arc = np.where(count >= 5, arc_misfit / variance + _ARC_COST, np.inf)
    cost = np.full((len(cuts), len(cuts)), np.inf)
    is_arc = np.zeros(cost.shape, bool)
    cost[first, last] = np.minimum(as_line, as_arc)
    is_arc[first, last] = as_arc < as_line

    total = np.zeros(len(cuts))
    previous = np.zeros(len(cuts), int)
    for end in range(1, len(cuts)):
        previous[end] = (total[:end] + cost[:end, end]).argmin()
        total[end] = total[previous[end]] + cost[previous[end], end]
    path = [len(cuts) - 1]
    while path[-1]:
        path.append(previous[path[-1]])
    return [(int(cuts[a]), int(cuts[b]), bool(is_arc[a, b])) for a, b in pairwise(path[::-1])]


def _corners(nodes: np.ndarray) -> np.ndarray:
    """In a long chain, the nodes that lie farthest off the chord of their surroundings."""
    if len(nodes) <= _MOST_CUTS:
        return np.empty(0)
    bulge = lengths(nodes[3:-3] - (nodes[:-6] + nodes[6:]) / 2)
    peaks = (
        np.flatnonzero(
            (bulge[1:-1] > bulge[:-2]) & (bulge[1:-1] >= bulge[2:]) & (bulge[1:-1] > 0.7)
        )
        + 1
    )
    return peaks[bulge[peaks].argsort()[-_MOST_CUTS:]] + 3


def _misfits(
    nodes: np.ndarray, weights: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each run of nodes, the sums of squared distances from its best line and its
    best circle.
    """
    terms = np.c_[np.ones(len(nodes)), nodes, (nodes**2).sum(1)]
    products = weights[:, None, None] * terms[:, :, None] * terms[:, None]
    running = products.cumsum(0) - products / 2  # a node at a cut counts half for either side
    sums = running[last] - running[first]
    count = sums[:, 0, 0]
    mean = sums[:, 0, 1:] / count[:, None]
    covariance = sums[:, 1:, 1:] - count[:, None, None] * mean[:, :, None] * mean[:, None]
    spread, plane = _spreads_and_planes(covariance[:, :3, :3])
    spread = spread.clip(1e-9)

    # On a circle, the squared distance from the run's mean is linear in the coordinates of its
    # plane.
    centre = mean[:, :3]
    with_squares = covariance[:, :3, 3]
    scatter_of_centre = np.einsum("nij,nj->ni", covariance[:, :3, :3], centre)
    own_with_squares = with_squares - 2 * scatter_of_centre
    own_variance = covariance[:, 3, 3] - 4 * (centre * (with_squares - scatter_of_centre)).sum(1)
    in_plane = dot(plane, own_with_squares[:, None])
    slopes = in_plane / spread[:, 1:]
    squared_radius = (slopes**2).sum(1) / 4 + spread.sum(1) / count
    radial = (own_variance - (slopes * in_plane).sum(1)).clip(0) / (4 * squared_radius)
    arc = np.where(squared_radius > _SMALLEST_RADIUS**2, radial + spread[:, 0], np.inf)
    return spread[:, :2].sum(1), arc


def _spreads_and_planes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 3) eigenvalues, smallest first, and (n, 2, 3) the eigenvectors of the larger two. LAPACK
    would take several times as long.
    """
    moment = np.zeros((len(covariance), MOMENTS))
    moment[:, 3:] = covariance[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    spread, normals = eigen(moment)
    moment *= -1
    moment[:, 3:6] += 2 * spread[2, :, None]  # the largest eigenvalue is now the smallest
    longest = eigen(moment)[1].T
    return spread.T.astype(float), np.stack([cross(normals.T, longest), longest], 1)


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
            loop = scipy.ndimage.gaussian_filter1d(nodes[:-1], 0.8, axis=0, mode="wrap")
            result.append(Polyline(entities[0].measures, np.r_[loop, loop[:1]]))
        else:
            points = nodes[runs[indices[0]][0] : runs[indices[-1]][1] + 1]
            smoothed = scipy.ndimage.gaussian_filter1d(points, 0.8, axis=0, mode="nearest")
            result.append(
                Polyline(entities[0].measures, np.r_[points[:1], smoothed[1:-1], points[-1:]])
            )
    return result


def _may_be_free(entity: Entity) -> bool:
    size = entity.length / entity.measures.scale
    return size < _SHORT / 2 or (isinstance(entity, Arc) and entity.sweep < 2.2)
