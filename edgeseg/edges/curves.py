"""Tracing edges as polylines: straight runs are single segments, and lines meet exactly at their
corners.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from .skeleton import Skeleton

_TOLERANCE = 0.42  # spacings by which a segment may stray from its nodes
_LOOSE = 1.2  # and from any single one
_ROUNDED = 3.0  # spacings from a corner within which nodes may cut it
_CORNER = np.radians(25)


@dataclass
class _Run:
    """Nodes that one straight segment stands for, and the line that fits them."""

    nodes: list[int]
    centre: np.ndarray
    way: np.ndarray
    length: float  # in spacings, like the two below
    stray: float  # the most that the smoothed nodes leave the line by
    ends: float  # the most that any node leaves it by
    bow: float  # the height of the arc that fits them

    @classmethod
    def of(cls, skeleton: Skeleton, nodes: list[int]) -> _Run:
        points, spacing = skeleton.nodes[nodes], skeleton.spacing[nodes].mean()
        chord = points[-1] - points[0]
        inner = points[2:-2] if len(nodes) > 8 else points[1:-1] if len(nodes) > 4 else points
        centre = inner.mean(0)
        inner = (inner - centre) / spacing
        way = np.linalg.eigh(inner.T @ inner)[1][:, 2]
        way = way if way @ chord >= 0 else -way
        along = inner @ way
        aside = inner - np.outer(along, way)
        window = min(len(aside) // 3 + 1, 7)
        sums = np.r_[np.zeros((1, 3)), aside.cumsum(0)]
        stray = np.linalg.norm(sums[window:] - sums[:-window], axis=1).max() / window
        length, bend = float(np.linalg.norm(chord) / spacing), along**2 - (along**2).mean()
        bow = (
            np.linalg.norm(bend @ aside) / (bend @ bend + 1e-9) * length**2 / 4
            if len(aside) > 3
            else np.inf
        )
        ends = np.linalg.norm(np.cross(points - centre, way), axis=1).max() / spacing
        return cls(nodes, centre, way, length, float(stray), float(ends), float(bow))


def trace_curves(votes: np.ndarray, spacing: np.ndarray) -> list[np.ndarray]:
    """Polylines (k, 3) through points that were moved onto edges. A closed one ends where it
    starts.
    """
    if len(votes) < 4:
        return []
    skeleton = Skeleton.through(votes, spacing)
    chains = [runs for chain in skeleton.chains() if (runs := _straighten(skeleton, chain))]
    meeting: dict[int, list[_Run]] = defaultdict(list)
    for run in (run for runs in chains for run in runs):
        meeting[run.nodes[0]].append(run)
        meeting[run.nodes[-1]].append(run)
    vertices = {
        node: _meet(skeleton.nodes[node], skeleton.spacing[node], runs)
        for node, runs in meeting.items()
    }
    _close_up(meeting, vertices, skeleton.spacing)
    pieces = (
        piece
        for runs in chains
        for piece in _split_at_corners(runs, free=len(meeting[runs[0].nodes[0]]) == 2)
    )
    return [
        np.array([vertices[piece[0].nodes[0]], *(vertices[run.nodes[-1]] for run in piece)])
        for piece in pieces
    ]


def _straighten(skeleton: Skeleton, chain: list[int]) -> list[_Run]:
    """Split where the chain leaves its chord most, then join again what one line fits after all."""
    # Near a junction, nodes stray towards the other curves.
    if chain[0] != chain[-1] and len(chain) > 14:
        first, last = (3 if len(skeleton.links[end]) > 2 else 0 for end in (chain[0], chain[-1]))
        runs = _join(skeleton, _split(skeleton, chain[first : len(chain) - last]), 1)
        runs[0].nodes[0], runs[-1].nodes[-1] = chain[0], chain[-1]
        return runs
    runs = _split(skeleton, chain)
    if loop := chain[0] == chain[-1]:
        if len(runs) < 3:
            return []
        # Start at the sharpest bend, not wherever the walk began.
        if len(skeleton.links[chain[0]]) == 2:
            sharpest = min(
                range(len(runs)), key=lambda index: runs[index - 1].way @ runs[index].way
            )
            runs = runs[sharpest:] + runs[:sharpest]
    return _join(skeleton, runs, 3 if loop else 1)


def _join(skeleton: Skeleton, runs: list[_Run], fewest: int) -> list[_Run]:
    for stubs in (False, True, False):
        index = 0
        while index + 1 < len(runs) and len(runs) > fewest:
            first, second = runs[index : index + 2]
            joined = _Run.of(skeleton, first.nodes + second.nodes[1:])
            short, long = sorted((first.length, second.length))
            stub = (
                stubs and short < 2 * _ROUNDED and long > 4 * short and joined.ends < 1.4 * _LOOSE
            )
            straight = (
                joined.stray < _TOLERANCE and joined.bow < 1.2 * _TOLERANCE and joined.ends < _LOOSE
            )
            aligned = (
                first.way @ second.way > 0.997
                and joined.bow < _TOLERANCE
                and joined.stray < 2 * _TOLERANCE
            )
            if (
                straight
                or aligned
                or (stub and joined.bow < 1.5 * _TOLERANCE and joined.stray < 2 * _TOLERANCE)
            ):
                runs[index : index + 2] = [joined]
                index = max(index - 1, 0)
            else:
                index += 1
    return runs


def _split(skeleton: Skeleton, chain: list[int]) -> list[_Run]:
    runs, todo = [], [chain]
    while todo:
        nodes = todo.pop()
        steps = (skeleton.nodes[nodes] - skeleton.nodes[nodes[0]]) / skeleton.spacing[nodes].mean()
        share = np.clip(steps @ steps[-1] / (steps[-1] @ steps[-1] + 1e-12), 0, 1)
        gaps = np.linalg.norm(steps - np.outer(share, steps[-1]), axis=1)
        if gaps.max() < _TOLERANCE:
            runs.append(_Run.of(skeleton, nodes))
        else:
            todo += [nodes[gaps.argmax() :], nodes[: gaps.argmax() + 1]]
    return runs


def _meet(node: np.ndarray, spacing: float, runs: list[_Run]) -> np.ndarray:
    """The point nearest to all the lines. A slight pull to the node settles it where they are
    parallel.
    """
    across = [
        (np.eye(3) - np.outer(run.way, run.way)) * min(run.length / 8, 1) ** 2 for run in runs
    ]
    step = np.linalg.solve(
        sum(across, 0.03 * np.eye(3)),
        sum(a @ (run.centre - node) for a, run in zip(across, runs, strict=True)),
    )
    return node + step * min(1, _ROUNDED * spacing / (np.linalg.norm(step) + 1e-300))


def _close_up(
    meeting: dict[int, list[_Run]], vertices: dict[int, np.ndarray], spacing: np.ndarray
) -> None:
    """A loose end that stops short of a corner on its own line runs on to it."""
    corners = [
        node
        for node, runs in meeting.items()
        if len(runs) > 2 or (len(runs) == 2 and _is_corner(*runs))
    ]
    search = cKDTree(np.reshape([vertices[node] for node in corners], (-1, 3)))
    for node, (run, *others) in meeting.items():
        for index in (
            []
            if others
            else search.query_ball_point(vertices[node], 2.5 * _ROUNDED * spacing[node])
        ):
            step = (vertices[corners[index]] - vertices[node]) / spacing[node]
            ahead = step @ run.way * (1 if node == run.nodes[-1] else -1)
            if (
                corners[index] not in run.nodes
                and ahead > -1
                and step @ step - ahead**2 < _LOOSE**2
            ):
                vertices[node] = vertices[corners[index]]
                break


def _is_corner(before: _Run, after: _Run) -> bool:
    """On an arc, a segment that turns by some angle bows by an eighth of its length times that
    angle.
    """
    angle = np.arccos(np.clip(before.way @ after.way, -1, 1))
    longer = max(before, after, key=lambda run: run.length)
    straight = all(run.bow < 0.05 * run.length * angle for run in (before, after))
    return bool(
        angle > _CORNER and (straight or (angle > 2.6 * _CORNER and longer.length > 2 * _ROUNDED))
    )


def _split_at_corners(runs: list[_Run], free: bool) -> list[list[_Run]]:
    """`free` says that nothing else meets the chain's start."""
    cuts = [
        0,
        *(index for index in range(1, len(runs)) if _is_corner(runs[index - 1], runs[index])),
        len(runs),
    ]
    pieces = [runs[start:end] for start, end in pairwise(cuts)]
    if (
        free
        and len(pieces) > 1
        and runs[0].nodes[0] == runs[-1].nodes[-1]
        and not _is_corner(runs[-1], runs[0])
    ):
        pieces[0] = pieces.pop() + pieces[0]
    return pieces
