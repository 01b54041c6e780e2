"""What a point's neighbours believe about the surface and its edges, seen from that
point's frame.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..columns import Belief
from ..columns import EdgeOutput as Output
from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    clip,
    dot,
    from_frame,
    in_frame,
    larger,
    sigmoid,
    sqrt,
    stack,
    where,
)
from ..compiled.memory import (
    broadcast,
    gather,
    load,
    load_block,
    offsets,
    prefetch,
    store,
    store_block,
    store_first,
)
from .spacing import INNER

VOTERS = LANES  # neighbours that a point hears in a round
VOTE = 16  # figures for each pair of points
LARGEST_VOTE = 4

# Kernels take constants of the module, not of a class.
_OFFSET, _TILT, _DEPTH, _TRUST = Output.OFFSET, Output.TILT, Output.DEPTH, Output.TRUST
_CREASE_NEAR, _BEND_NEAR, _OUTPUTS = Output.CREASE_NEAR, Output.BEND_NEAR, Output.COUNT
_NORMAL, _FOOT, _EDGE = Belief.NORMAL, Belief.FOOT, Belief.EDGE
_CONFIDENCE, _BELIEFS = Belief.CONFIDENCE, Belief.COUNT


class Voters(NamedTuple):
    """What votes are made from, as tensors or as arrays."""

    points: Any  # these three as in `Surface`
    unit: Any
    frame: Any
    beliefs: Any  # (m, 10)
    rows: Any  # (r,) the points that listen
    knn: Any  # (r, 16) their neighbours


@inlined
def _soft(value: Lanes) -> Lanes:
    return value / sqrt(abs(value) + 0.05)


@inlined
def votes_of_row(voters: Voters, row: int) -> Lanes:
    """One row of `votes`."""
    i = np.int64(np.uint32(voters.rows[row]))
    frame = broadcast(voters.frame, 9 * i, 9)
    own = broadcast(voters.beliefs, _BELIEFS * i, _BELIEFS)
    theirs = gather(voters.beliefs, voters.knn, row, INNER, _BELIEFS)
    per = np.float32(1) / voters.unit[i]
    step = offsets(voters.points, voters.knn, row, INNER, i)
    height = _soft(dot(own[_NORMAL], step - own[_FOOT]) * per)
    cosine = dot(theirs[_NORMAL], own[_NORMAL])
    other = where(cosine >= 0, theirs[_NORMAL], -theirs[_NORMAL])
    tilt = other - abs(cosine) * own[_NORMAL]
    sideways = in_frame(frame, tilt)[:2]
    sine2 = dot(tilt, tilt)
    gap = dot(other, step + theirs[_FOOT] - own[_FOOT]) * per
    edge = step + theirs[_EDGE]
    weight = theirs[_CONFIDENCE] * per * 0.5
    figures = stack(
        in_frame(frame, step) * per * (1 / 3),
        height,
        abs(height),
        2 * sideways,
        2 * sqrt(sine2),
        _soft(gap),
        0.5 * gap / (sine2 + 0.02) * sideways,
        in_frame(frame, edge) * weight,
        sqrt(dot(edge, edge)) * weight,
        theirs[_CONFIDENCE],
    )
    return clip(figures, LARGEST_VOTE)


@kernel
def votes(
    points: np.ndarray,
    unit: np.ndarray,
    frame: np.ndarray,
    beliefs: np.ndarray,
    rows: np.ndarray,
    knn: np.ndarray,
) -> np.ndarray:
    """(r, 16, 16) figures for the points `rows` and their (r, 16) neighbours: where the neighbour
    is, its height over this point's face, how its face tilts, where the two faces meet, and where
    it puts the edge.
    """
    out = np.empty((len(rows), VOTE, LANES), np.float32)
    voters = Voters(points, unit, frame, beliefs, rows, knn)
    for row in range(len(rows)):
        store(out, row * VOTE * LANES, votes_of_row(voters, row))
    return out


@kernel
def believe(
    raw: np.ndarray,
    facet: np.ndarray,
    frame: np.ndarray,
    unit: np.ndarray,
    rows: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    """Set the `beliefs` of some rows of a surface from a network's outputs for them."""
    listed = np.empty((1, LANES), np.int32)
    made = np.empty((LANES, LANES), np.float32)
    for first in range(0, len(raw), LANES):
        for lane in range(LANES):
            listed[0, lane] = rows[min(first + lane, len(raw) - 1)]
            coming = rows[min(first + lane + 2 * LANES, len(raw) - 1)]
            prefetch(frame, 9 * coming)
            prefetch(beliefs, _BELIEFS * coming)
        outputs = load_block(raw, first, _OUTPUTS)
        axes = gather(frame, listed, 0, INNER, 9)
        length = gather(unit, listed, 0, INNER, 1)
        own = 0.25 * outputs[_TILT] + sigmoid(outputs[_TRUST]) * gather(facet, listed, 0, INNER, 3)
        normal = from_frame(axes, own) * (1 / sqrt(dot(own, own) + 1e-12))
        foot = normal * (0.25 * outputs[_DEPTH] * length)
        offset = from_frame(axes, outputs[_OFFSET]) * length
        confidence = sigmoid(larger(outputs[_CREASE_NEAR], outputs[_BEND_NEAR]))
        store_block(made, 0, stack(normal, foot, offset, confidence))
        for lane in range(LANES):
            store_first(beliefs, listed[0, lane] * _BELIEFS, load(made, lane * LANES), _BELIEFS)
