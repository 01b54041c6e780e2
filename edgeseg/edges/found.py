"""What is found out about each point's nearest edge."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .entities import Entity

REACH = 5.0  # in spacings: no edge is seen from farther away
# Neither, edge, border.
EDGE_COLOURS = np.array([[170, 170, 170], [220, 20, 30], [0, 114, 178]], np.uint8)


@dataclass
class Prediction:
    """What a network says of a cloud at its own scale. Lengths are in the cloud's unit."""

    score: np.ndarray  # (n,) the probability of a crease within the width asked for
    distance: np.ndarray  # (n,) to the nearest crease, REACH spacings at most
    offset: np.ndarray  # (n, 3) the step onto the nearest edge, or on a border onto that
    spacing: np.ndarray  # (n,)
    border: np.ndarray  # (n,) bool
    # (n,) the probability of any edge, sharp or rounded, within 1.5 spacings.
    bend_score: np.ndarray
    nearby: np.ndarray  # (n,) and within 3.5
    half_width: np.ndarray  # (n,) of that edge's rounding
    radius: np.ndarray  # (n,) of that rounding
    noise: np.ndarray  # (n,)
    lopsided: np.ndarray  # (n,) as in `Surface`

    @classmethod
    def of_nothing(cls, spacing: np.ndarray, noise: np.ndarray) -> Prediction:
        """For points that the network does not look at."""
        score, bend_score, nearby, half_width, radius, lopsided = np.zeros(
            (6, len(spacing)), np.float32
        )
        offset = np.zeros((len(spacing), 3), np.float32)
        return cls(
            score,
            REACH * spacing,
            offset,
            spacing,
            score > 0,
            bend_score,
            nearby,
            half_width,
            radius,
            noise,
            lopsided,
        )


@dataclass
class Edges:
    edge: np.ndarray  # (n,) uint8: 1 within the width of a sharp edge, or on a rounded one
    score: np.ndarray  # (n,) float32: the probability of that
    distance: np.ndarray  # (n,) to the nearest edge, in the cloud's unit, as far as the model sees
    offset: np.ndarray  # (n, 3) the step onto that edge, where its faces would meet
    spacing: np.ndarray  # (n,)
    border: np.ndarray  # (n,) uint8: 1 on an open border; all 0 unless asked for
    scale: np.ndarray  # (n,) the spacing of the thinned cloud in which that edge was found
    rounding: np.ndarray  # (n,) its radius, roughly
    mesh: MeshEdges | None = None


@dataclass
class MeshEdges:
    """What a mesh's faces add to the results for its vertices."""

    creases: list[Entity] = field(default_factory=list)  # exact, and so are their vertices' results
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # on large scanned faces
    sample_edges: Edges | None = None
