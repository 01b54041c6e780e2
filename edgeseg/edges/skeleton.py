"""From points moved onto edges to chains of nodes between ends and junctions."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import LANES, Lanes, dot, exp, lane_numbers, lane_sums, stack, where
from ..compiled.memory import ALL, aligned, gather, offsets, store_first
from ..geometry import graphs, triples
from ..geometry.graphs import Links, follow, link, unlink
from ..geometry.knn import nearest
from ..geometry.moments import main_directions, products
from ..geometry.tree import build_tree
from ..geometry.triples import minus, row_of

_PEERS = 20  # votes that a node is the mean of
_LAST_PEERS = slice(_PEERS - LANES, _PEERS)
_NEXT = 8  # nearest nodes, of which one may be the next on a curve
_BEHIND = 7  # links from a loose end, within which a node is of its own curve
_MOST_IN_TWIG = 8  # nodes
# All in spacings.
_WEIGHTLESS = 10.0  # a vote that is farther away
_NODE = 0.9  # between nodes
_LINK = 3.2  # the longest step within a curve
_GAP = 5.0  # the longest gap that a loose end bridges; twice that straight ahead
_SPUR = 2.6  # a shorter twig is noise, and junctions any closer are one
_SPECK = 0.5  # a curve that stands alone, and is too short to bridge from
_SHORTEST = 4.0  # of a curve that stands alone


class Skeleton(NamedTuple):
    nodes: np.ndarray  # (m, 3)
    spacing: np.ndarray  # (m,)
    chains: list[np.ndarray]  # rows of the nodes; a loop starts and ends with the same

    @classmethod
    def through(cls, votes: np.ndarray, spacing: np.ndarray) -> Skeleton:
        """A spanning forest gives the curves without rungs between close ones. Its loose ends close
        the loops.
        """
        tree = build_tree(votes)
        local = np.empty(len(tree.points))
        local[tree.inverse] = spacing
        knn = nearest(tree, _PEERS)
        copies = np.bincount(tree.inverse).astype(np.float32)
        shifts, support, ways = _agreement(aligned(tree.points, 1.0), local, knn, copies)
        means = tree.points + shifts * local[:, None]
        is_node = _spaced_out(means, local, knn, (-support).argsort())
        nodes, local, ways = means[is_node], local[is_node], ways[is_node]
        tree = build_tree(nodes)
        source = tree.first_rows()
        nodes, local, ways = tree.points, local[source], ways[source]
        knn = nearest(tree, 32)

        pairs, costs = _likely_steps(nodes, local, ways, knn)
        forest = graphs.spanning_forest(pairs, costs, len(nodes))
        return cls(nodes, local, _tidy_chains(nodes, local, knn, forest))


@kernel
def _likely_steps(
    nodes: np.ndarray, spacing: np.ndarray, ways: np.ndarray, knn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of nodes, and their costs. A step aside from the ways of both costs more."""
    pairs = np.empty((_NEXT * len(nodes), 2), np.int64)
    costs = np.empty(len(pairs))
    count = 0
    for node in range(len(nodes)):
        for other in knn[node, 1 : _NEXT + 1]:
            step = _step(nodes, spacing, node, other)
            square = triples.dot(step, step)
            along = max(
                triples.dot(step, row_of(ways, node)) ** 2,
                triples.dot(step, row_of(ways, other)) ** 2,
            )
            pairs[count, 0], pairs[count, 1] = node, other
            costs[count] = square + 4 * max(square - along, 0.0)
            count += 0 < costs[count] < _LINK**2
    return pairs[:count], costs[:count]


@inlined
def _step(nodes: np.ndarray, spacing: np.ndarray, node: int, other: int) -> triples.Triple:
    """In the spacing of the node that it starts from."""
    return triples.times(minus(row_of(nodes, other), row_of(nodes, node)), 1 / spacing[node])


@kernel
def _tidy_chains(
    nodes: np.ndarray, spacing: np.ndarray, knn: np.ndarray, forest: np.ndarray
) -> list[np.ndarray]:
    """Those of the forest, once twigs are cut and gaps bridged. Junctions may move."""
    links = graphs.linked(forest, len(nodes))
    _prune(nodes, spacing, links, _SPECK)
    for end in _ends(links):
        if len(links[end]) == 1:
            _bridge(nodes, spacing, links, end, knn[end])
    _prune(nodes, spacing, links, _SHORTEST)
    _merge_junctions(nodes, spacing, links)
    return graphs.all_chains(links)


@kernel
def _ends(links: Links) -> list[int]:
    return [node for node, others in enumerate(links) if len(others) == 1]


@kernel
def _cut(links: Links, chain: np.ndarray) -> None:
    for place in range(1, len(chain)):
        unlink(links, chain[place - 1], chain[place])


@kernel
def _prune(nodes: np.ndarray, spacing: np.ndarray, links: Links, alone: float) -> None:
    """The shortest twigs go first, so that the longest at a fork becomes the curve's end."""
    twigs = [follow(links, end, links[end][0], _MOST_IN_TWIG) for end in _ends(links)]
    by_length = [(_length(nodes, spacing, twig), index) for index, twig in enumerate(twigs)]
    heapq.heapify(by_length)
    while by_length:
        length, index = heapq.heappop(by_length)
        degree = len(links[twigs[index][-1]])
        if (degree > 2 and length < _SPUR) or (degree == 1 and length < alone):
            _cut(links, twigs[index])


@kernel
def _bridge(
    nodes: np.ndarray, spacing: np.ndarray, links: Links, end: int, nearby: np.ndarray
) -> None:
    """From a loose end to the best of the nodes nearby: best another end, straight ahead."""
    way = triples.unit(_step(nodes, spacing, follow(links, end, links[end][0], 5)[-1], end))
    behind = _within_links(links, end, _BEHIND)
    best, least = -1, _GAP
    for other in nearby:
        if not len(links[other]) or other in behind:
            continue
        step = _step(nodes, spacing, end, other)
        square, ahead = triples.dot(step, step), max(triples.dot(step, way), 0.0)
        aside = math.sqrt(max(square - ahead**2, 0.0))
        is_loose = len(links[other]) == 1
        cost = math.sqrt(square + aside**2) - 1 if is_loose else math.sqrt(square + 3 * aside**2)
        if ahead > 0 and aside < 0.8 + 0.1 * ahead:
            cost /= 2
        if cost < least:
            best, least = other, cost
    if best >= 0:
        link(links, end, best)


@kernel
def _within_links(links: Links, start: int, count: int) -> list[int]:
    """The nodes that so many links lead to, or fewer."""
    reached = [start]
    front = 0
    for _ in range(count):
        nodes, front = reached[front:], len(reached)
        for node in nodes:
            for other in links[node]:
                if other not in reached:
                    reached.append(other)
    return reached


@kernel
def _merge_junctions(nodes: np.ndarray, spacing: np.ndarray, links: Links) -> None:
    junctions = [node for node, others in enumerate(links) if len(others) > 2]
    for chain in graphs.chains_from(links, junctions, _MOST_IN_TWIG):
        first, last = chain[0], chain[-1]
        if (
            first != last
            and min(len(links[first]), len(links[last])) > 2
            and chain[1] in links[first]
            and _length(nodes, spacing, chain) < _SPUR
        ):
            _cut(links, chain)
            for axis in range(3):
                nodes[first, axis] = (nodes[first, axis] + nodes[last, axis]) / 2
            for other in links[last].copy():
                unlink(links, last, other)
                if other != first:
                    link(links, first, other)


@kernel
def _length(nodes: np.ndarray, spacing: np.ndarray, chain: np.ndarray) -> float:
    total = spacings = 0.0
    for place, node in enumerate(chain):
        total += triples.length(minus(row_of(nodes, node), row_of(nodes, chain[max(place - 1, 0)])))
        spacings += spacing[node]
    return total / (spacings / len(chain))


@kernel
def _agreement(
    votes: np.ndarray, spacing: np.ndarray, knn: np.ndarray, copies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each vote, the step across the edge to the mean of those around it, in its spacing; the
    weight of those; and the direction in which they lie.
    """
    sums = np.empty((len(votes), 10), np.float32)
    for i in range(len(votes)):
        per_spacing = 1 / spacing[i]
        first = _weighted(
            offsets(votes, knn, i, ALL, i) * per_spacing, gather(copies, knn, i, ALL, 1)
        )
        last = _weighted(
            offsets(votes, knn, i, _LAST_PEERS, i) * per_spacing,
            gather(copies, knn, i, _LAST_PEERS, 1),
        )
        both = first + where(lane_numbers() >= 2 * LANES - _PEERS, last, 0)
        store_first(sums, 10 * i, lane_sums(both), 10)
    ways = main_directions(sums)
    shifts = np.empty_like(ways)
    for i in range(len(votes)):
        # Along the edge, votes would bunch up and leave gaps.
        across = triples.across(row_of(sums, i), row_of(ways, i))
        for axis in range(3):
            shifts[i, axis] = across[axis] / sums[i, 9]
    return shifts, sums[:, 9], ways


@inlined
def _weighted(steps: Lanes, copies: Lanes) -> Lanes:
    """The terms of a narrow mean and a wide scatter, as in a row of moments; and the weights."""
    square = dot(steps, steps)
    weight = copies / exp(square * (1 / 0.7))
    terms = stack(steps * weight, products(steps) / exp(square * (1 / 6)), weight)
    return where(square < _WEIGHTLESS**2, terms, 0)


@kernel
def _spaced_out(
    means: np.ndarray, spacing: np.ndarray, knn: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Which of the means to take, in that order, so that they lie about a spacing apart."""
    taken = np.zeros(len(means), np.bool_)
    free = np.ones(len(means), np.bool_)
    for i in order:
        if free[i]:
            taken[i] = True
            for j in knn[i]:
                step = minus(row_of(means, j), row_of(means, i))
                square = triples.dot(step, step)
                free[j] &= square > (_NODE * spacing[i]) ** 2
                if j != i and taken[j] and square < (0.7 * _NODE * spacing[i]) ** 2:
                    taken[i] = False
    return taken
