"""What is found out about each point's nearest edge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

REACH = 5.0  # in spacings: no edge is seen from farther away
# Neither, edge, border.
COLOURS = np.array([[170, 170, 170], [220, 20, 30], [0, 114, 178]], np.uint8)


@dataclass
class Edges:
    edge: np.ndarray  # (n,) uint8: 1 within the width of a sharp edge
    score: np.ndarray  # (n,) float32: the probability of that
    distance: np.ndarray  # (n,) to the nearest edge, in the cloud's unit, REACH spacings at most
    offset: np.ndarray  # (n, 3) the step onto that edge
    spacing: np.ndarray  # (n,)
    border: np.ndarray  # (n,) uint8: 1 on an open border; all 0 unless asked for
