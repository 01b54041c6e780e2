"""Graphs that are given as (k, 2) pairs of nodes: their components, forests and chains.

SciPy's graph module has the first two, but takes longer to import than a small drawing to make.
"""

from __future__ import annotations

import numpy as np

from ..compiled import in_place_kernel, kernel

Links = list[list[int]]  # in kernels: the neighbours of each node


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """The connected component of each of `count` nodes, numbered by their first nodes."""
    return _united(_as_pairs(pairs), count)[0]


def spanning_forest(pairs: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """The cheapest of the pairs that connect as much as all do, by Kruskal's method."""
    pairs = _as_pairs(pairs).take(costs.argsort(), 0)
    return pairs.compress(_united(pairs, count)[1], 0)


def chains(pairs: np.ndarray, count: int) -> list[np.ndarray]:
    """The runs of nodes between ends and junctions. A loop starts and ends with the same node."""
    return _chains(_as_pairs(pairs), count)


def _as_pairs(pairs: np.ndarray) -> np.ndarray:
    """In the one form that kernels are compiled for."""
    return np.ascontiguousarray(pairs, np.int64).reshape(-1, 2)


@kernel
def _united(pairs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The components, and which pairs each joined two of them when its turn came."""
    parents = np.arange(count)
    has_joined = np.empty(len(pairs), np.bool_)
    for row in range(len(pairs)):
        first, second = _root(parents, pairs[row, 0]), _root(parents, pairs[row, 1])
        has_joined[row] = first != second
        parents[max(first, second)] = min(first, second)
    numbers = np.empty(count, np.int64)
    found = 0
    for node, parent in enumerate(parents):
        numbers[node] = found if parent == node else numbers[parent]
        found += parent == node
    return numbers, has_joined


@in_place_kernel
def _root(parents: np.ndarray, node: int) -> int:
    """It halves the way there for the next time."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _chains(pairs: np.ndarray, count: int) -> list[np.ndarray]:
    return all_chains(linked(pairs, count))


@kernel
def all_chains(links: Links) -> list[np.ndarray]:
    """As `chains`."""
    count = len(links)
    found = chains_from(links, [node for node in range(count) if len(links[node]) != 2], count + 1)
    is_seen = np.zeros(count, np.bool_)
    for chain in found:
        is_seen[chain] = True
    for node in range(count):
        if len(links[node]) and not is_seen[node]:
            found.append(follow(links, node, links[node][0], count + 1))
            is_seen[found[-1]] = True
    return found


@kernel
def linked(pairs: np.ndarray, count: int) -> Links:
    links = [[0][:0] for _ in range(count)]
    for row in range(len(pairs)):
        link(links, pairs[row, 0], pairs[row, 1])
    return links


@kernel
def link(links: Links, first: int, second: int) -> None:
    """Each node's neighbours stay in order."""
    for node, other in ((first, second), (second, first)):
        others = links[node]
        place = 0
        while place < len(others) and others[place] < other:
            place += 1
        if place == len(others) or others[place] != other:
            others.insert(place, other)


@kernel
def unlink(links: Links, first: int, second: int) -> None:
    if second in links[first]:
        links[first].remove(second)
        links[second].remove(first)


@kernel
def follow(links: Links, start: int, step: int, most: int) -> np.ndarray:
    """The chain that leaves `start` by its neighbour `step`, or its first so many nodes."""
    chain = [start, step]
    while len(links[chain[-1]]) == 2 and chain[-1] != start and len(chain) < most:
        one, other = links[chain[-1]][0], links[chain[-1]][1]
        chain.append(other if one == chain[-2] else one)
    return np.array(chain)


@kernel
def chains_from(links: Links, starts: list[int], most: int) -> list[np.ndarray]:
    """Those that run between the `starts`, each once."""
    found = []
    for start in starts:
        for step in links[start]:
            chain = follow(links, start, step, most)
            if (start, step) < (chain[-1], chain[-2]):
                found.append(chain)
    return found
