"""From points moved onto edges to chains of nodes between ends and junctions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from ..compiled import inlined, kernel
from ..compiled.lanes import LANES, Lanes, dot, exp, lane_numbers, lane_sums, stack, where
from ..compiled.memory import ALL, aligned, gather, offsets, store_first
from ..geometry import triples
from ..geometry.knn import nearest
from ..geometry.moments import main_directions, products
from ..geometry.tree import build_tree
from ..geometry.triples import minus, row_of

_PEERS = 20  # votes that a node is the mean of
_LAST_PEERS = slice(_PEERS - LANES, _PEERS)
# All in spacings.
_WEIGHTLESS = 10.0  # a vote that is farther away
_NODE = 0.9  # between nodes
_LINK = 3.2  # the longest step within a curve
_GAP = 5.0  # the longest gap that a loose end bridges; twice that straight ahead
_SPUR = 2.6  # a shorter twig is noise, and junctions any closer are one
_MOST_IN_TWIG = 8  # nodes
_SHORTEST = 4.0  # of a curve that stands alone


@dataclass
class Skeleton:
    nodes: np.ndarray  # (m, 3)
    spacing: np.ndarray  # (m,)
    links: list[set[int]]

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
        is_node = _spaced_out(means, local, knn, np.argsort(-support, kind="stable"))
        nodes, local, ways = means[is_node], local[is_node], ways[is_node]
        tree = build_tree(nodes)
        source = np.empty(len(tree.points), int)
        source[tree.inverse] = np.arange(len(nodes))
        nodes = tree.points
        local = local[source]
        ways = ways[source]
        knn = nearest(tree, 32)

        rows = np.repeat(np.arange(len(nodes)), 8)
        others = knn[:, 1:9].ravel()
        steps = (nodes[others] - nodes[rows]) / local[rows, None]
        length = np.linalg.norm(steps, axis=1)
        along = np.maximum((steps * ways[rows]).sum(1) ** 2, (steps * ways[others]).sum(1) ** 2)
        cost = np.sqrt(length**2 + 4 * (length**2 - along).clip(0))
        close = (length > 0) & (cost < _LINK)
        forest = scipy.sparse.csgraph.minimum_spanning_tree(
            scipy.sparse.coo_array(
                (cost[close], (rows[close].astype(np.int32), others[close].astype(np.int32))),
                (len(nodes),) * 2,
            )
        ).tocoo()
        skeleton = cls.linked(nodes, local, np.c_[forest.row, forest.col])
        skeleton._prune(alone=0.5)
        skeleton._bridge(knn)
        skeleton._prune(alone=_SHORTEST)
        skeleton._merge_junctions()
        return skeleton

    @classmethod
    def linked(cls, nodes: np.ndarray, spacing: np.ndarray, pairs: np.ndarray) -> Skeleton:
        skeleton = cls(nodes, spacing, [set() for _ in nodes])
        for a, b in pairs.tolist():
            skeleton._link(a, b)
        return skeleton

    def chains(self) -> list[list[int]]:
        """A loop starts and ends with the same node."""
        chains = self._chains_from(node for node, links in enumerate(self.links) if len(links) != 2)
        seen = set[int]().union(*chains)
        for node, links in enumerate(self.links):
            if links and node not in seen:
                chains.append(loop := self._follow(node, min(links)))
                seen.update(loop)
        return chains

    def _chains_from(self, starts: Iterable[int], most: int = -1) -> list[list[int]]:
        """One that runs between two of them is listed once."""
        ways_back = set()
        chains = []
        for start in starts:
            for step in sorted(self.links[start]):
                if (start, step) not in ways_back:
                    chains.append(chain := self._follow(start, step, most))
                    ways_back.add((chain[-1], chain[-2]))
        return chains

    def length(self, chain: list[int]) -> float:
        return _length(self.nodes, self.spacing, np.array(chain))

    def _follow(self, start: int, step: int, most: int = -1) -> list[int]:
        chain = [start, step]
        links = self.links
        last, node = start, step
        while len(links[node]) == 2 and node != start and len(chain) != most:
            last, node = node, sum(links[node]) - last
            chain.append(node)
        return chain

    def _link(self, a: int, b: int) -> None:
        self.links[a].add(b)
        self.links[b].add(a)

    def _unlink(self, chain: list[int]) -> None:
        for a, b in pairwise(chain):
            self.links[a].discard(b)
            self.links[b].discard(a)

    def _ends(self) -> list[int]:
        return [node for node, links in enumerate(self.links) if len(links) == 1]

    def _prune(self, alone: float) -> None:
        twigs = [self._follow(end, min(self.links[end]), _MOST_IN_TWIG) for end in self._ends()]
        for length, twig in sorted((self.length(twig), twig) for twig in twigs):
            degree = len(self.links[twig[-1]])
            if (degree > 2 and length < _SPUR) or (degree == 1 and length < alone):
                self._unlink(twig)

    def _bridge(self, knn: np.ndarray) -> None:
        for end in self._ends():
            if len(self.links[end]) != 1:
                continue
            way = self.nodes[end] - self.nodes[self._follow(end, min(self.links[end]), 5)[-1]]
            behind = front = {end}
            for _ in range(7):
                front = set[int]().union(*(self.links[node] for node in front)) - behind
                behind = behind | front
            others = [
                other for other in knn[end].tolist() if other not in behind and self.links[other]
            ]
            steps = (self.nodes[others] - self.nodes[end]) / self.spacing[end]
            length = np.linalg.norm(steps, axis=1)
            ahead = steps @ way / (np.linalg.norm(way) + 1e-300)
            loose = np.array([len(self.links[other]) == 1 for other in others], bool)
            cost = (
                np.sqrt(
                    length**2 + np.where(loose, 1, 3) * (length**2 - ahead.clip(0) ** 2).clip(0)
                )
                - loose
            )
            aside = np.sqrt((length**2 - ahead**2).clip(0))
            cost = np.where((ahead > 0) & (aside < 0.8 + 0.1 * ahead), cost / 2, cost)
            if len(others) and cost.min() < _GAP:
                self._link(end, others[cost.argmin()])

    def _merge_junctions(self) -> None:
        junctions = [node for node, links in enumerate(self.links) if len(links) > 2]
        for chain in self._chains_from(junctions, _MOST_IN_TWIG):
            first, last = chain[0], chain[-1]
            if (
                first != last
                and min(len(self.links[first]), len(self.links[last])) > 2
                and chain[1] in self.links[first]
                and self.length(chain) < _SPUR
            ):
                self._unlink(chain)
                self.nodes[first] = (self.nodes[first] + self.nodes[last]) / 2
                for other in list(self.links[last]):
                    self._unlink([last, other])
                    if other != first:
                        self._link(first, other)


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
