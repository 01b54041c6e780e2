"""Running the voting network on one cloud, at one scale."""

from __future__ import annotations

import numpy as np

from ..columns import BEND_WIDTHS, WIDTHS
from ..columns import EdgeOutput as Output
from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    clip,
    exp,
    from_frame,
    larger,
    sigmoid,
    smaller,
    stack,
    where,
)
from ..compiled.memory import load, load_block, store, store_rows
from ..geometry.borders import open_borders
from ..geometry.surface import Surface
from ..geometry.tree import Tree
from ..model import Model
from .found import REACH, Prediction

FEWEST = 12  # distinct points, under which there is no surface to have an edge
# Where the network is less often right, the best F1 lies at a probability under a half. So its
# logits lean towards an edge under noise: by this much, from this noise in spacings on.
_LEAN = 0.5
_FULL_LEAN_AT = 0.4
_NEVER = -20.0  # a logit
# The first rows that `_read_out` gives. The offset takes three more.
_READ_OUT = (
    "score",
    "distance",
    "spacing",
    "bend_score",
    "nearby",
    "half_width",
    "radius",
    "noise",
)

# Kernels take constants of the module, not of a class.
_OUTPUTS, _CREASE_WITHIN, _OFFSET = Output.COUNT, Output.CREASE_WITHIN, Output.OFFSET
_CREASE_NEAR, _BEND_NEAR = Output.CREASE_NEAR, Output.BEND_NEAR
_BEND = Output.BEND_WITHIN[BEND_WIDTHS.index(1.5)]
_LOG_SPACING, _HALF_WIDTH = Output.LOG_SPACING, Output.HALF_WIDTH
_LOG_RADIUS, _ROOT_NOISE = Output.LOG_RADIUS, Output.ROOT_NOISE


def predict(
    model: Model,
    points: np.ndarray,
    width: float = 1.5,
    wanted: np.ndarray | bool = True,
    thinned: bool = False,
) -> Prediction:
    """Run the voting network at the cloud's own scale. `points` is (n, 3), finite, and
    not empty. Those that are not `wanted` are only the others' surroundings. They are `thinned` if
    a finer copy will be looked at too.
    """
    surface = Surface.of(points)
    is_wanted = np.zeros(len(surface.points), bool)
    is_wanted[surface.inverse] = wanted
    raw = model.net.predict(surface, is_wanted, thinned)
    is_surface = surface.is_spread() & (len(surface.points) >= FEWEST)
    unit = (surface.unit.astype(float) * surface.scale).astype(np.float32)
    frames = surface.frame.reshape(-1, 9)
    rows = _read_out(raw, frames, unit, is_surface.astype(np.float32), _shares_of(width))
    rows = rows.take(surface.inverse, 1)
    return Prediction(
        **dict(zip(_READ_OUT, rows, strict=False)),
        offset=np.ascontiguousarray(rows[len(_READ_OUT) :].T),
        border=np.zeros(len(points), bool),
        lopsided=surface.lopsided.take(surface.inverse),
    )


def _shares_of(width: float) -> np.ndarray:
    """The weight of each of the widths that the network answers for. Between them, and below the
    first, its logits are taken to lie on a line.
    """
    above = min(max(int(np.searchsorted(WIDTHS, width)), 1), len(WIDTHS) - 1)
    shares = np.zeros(len(WIDTHS), np.float32)
    shares[above] = (width - WIDTHS[above - 1]) / (WIDTHS[above] - WIDTHS[above - 1])
    shares[above - 1] = 1 - shares[above]
    return shares


@kernel
def _read_out(
    raw: np.ndarray,
    frames: np.ndarray,
    units: np.ndarray,
    is_surface: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """The network's outputs as rows of probabilities, and of lengths in the cloud's unit."""
    out = np.empty((len(_READ_OUT) + 3, len(raw) + LANES), np.float32)
    logits = np.empty((len(WIDTHS), LANES), np.float32)
    for first in range(0, len(raw), LANES):
        outputs = load_block(raw, first, _OUTPUTS)
        may_be_edge = load_block(is_surface, first, 1) > 0
        unit = load_block(units, first, 1)
        spacing = unit * exp(clip(outputs[_LOG_SPACING] * 0.25, 2))
        noise = outputs[_ROOT_NOISE] * outputs[_ROOT_NOISE] * 0.25
        lean = _LEAN * smaller(noise * (1 / _FULL_LEAN_AT), 1)
        store(logits, 0, where(may_be_edge, outputs[_CREASE_WITHIN] + lean, _NEVER))
        logit, median_width = _over_all_widths(logits, shares)
        figures = stack(
            sigmoid(logit),
            median_width * spacing,
            spacing,
            sigmoid(where(may_be_edge, outputs[_BEND], _NEVER)),
            sigmoid(larger(outputs[_CREASE_NEAR], outputs[_BEND_NEAR])),
            larger(outputs[_HALF_WIDTH], 0) * spacing,
            (exp(smaller(larger(outputs[_LOG_RADIUS], 0), 5)) - 1) * spacing,
            noise * spacing,
            from_frame(load_block(frames, first, 9), outputs[_OFFSET]) * unit,
        )
        store_rows(out, first, figures)
    return out


@inlined
def _over_all_widths(logits: np.ndarray, shares: np.ndarray) -> tuple[Lanes, Lanes]:
    """The logit at the width asked for, and the width, in spacings, at which an edge becomes more
    likely than not.
    """
    narrower = load(logits, 0)
    asked = shares[0] * narrower
    median = WIDTHS[0] * smaller(2 * sigmoid(-narrower), 1)
    for index in range(1, len(WIDTHS)):
        # A wider band holds all that a narrower one does.
        wider = larger(load(logits, index * LANES), narrower)
        asked += shares[index] * wider
        share = smaller(larger(-narrower / (wider - narrower + 1e-9), 0), 1)
        median += share * (WIDTHS[index] - WIDTHS[index - 1])
        narrower = wider
    return asked, smaller(median, REACH)


def mark_borders(tree: Tree, seen: Prediction, width: float) -> None:
    """Where there is no crease. What was `seen` is of the tree's distinct points."""
    border, inward = open_borders(tree, width)
    seen.border = border & (seen.score <= 0.5)
    seen.offset[seen.border] = inward[seen.border]
