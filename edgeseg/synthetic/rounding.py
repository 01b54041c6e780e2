"""Rounding the sharp edges of a sampled part, as a tool or a scanner's blur does.

A rounding is measured by its half-width: how far from the edge it reaches along each face.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..compiled import inlined, kernel
from ..geometry.vectors import lengths, unit

_BLUR_PER_HALF_WIDTH = 1 / 1.36  # the Gaussian that moves a square edge as far as a fillet does
_MOST_EDGES = 3  # that move one point: those of a corner


@dataclass
class Rounding:
    half_widths: np.ndarray  # (s,) of each segment
    radii: np.ndarray  # (s,)
    moves: np.ndarray  # (n, 3) of each point, onto the rounded surface
    survives: np.ndarray  # (n,) a fillet has less area than the faces that it replaces
    crowded: np.ndarray  # (n,) moved by several edges

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        corners: np.ndarray,
        segments: np.ndarray,
        half_width: float,
        rng: np.random.Generator,
    ) -> Rounding:
        """Roundings of about `half_width`. Now and then they vary, or some edges stay sharp."""
        if not half_width or not len(segments):
            none = np.zeros(len(segments))
            return cls(
                none,
                none,
                np.zeros_like(points),
                np.ones(len(points), bool),
                np.zeros(len(points), bool),
            )
        pulls = _pulls(segments, corners)
        sines = (lengths(pulls) / 2).clip(0.05, 0.95)
        half_widths = half_width * np.exp(unit(pulls) @ rng.normal(size=3) * rng.choice([0, 0.2]))
        is_blur = rng.random() < 0.45
        if not is_blur and rng.random() < 0.3:
            half_widths *= pulls @ rng.normal(size=3) > 0
        moves, density, edges = _moves(points, segments, unit(pulls), sines, half_widths, is_blur)
        survives = rng.random(len(points)) < (1 if is_blur and rng.random() < 0.5 else density)
        return cls(
            half_widths, half_widths * np.sqrt(1 - sines**2) / sines, moves, survives, edges > 1
        )

    @classmethod
    def fillets(
        cls, points: np.ndarray, corners: np.ndarray, segments: np.ndarray, radius: float
    ) -> Rounding:
        """Of one radius, on every edge."""
        pulls = _pulls(segments, corners)
        sines = (lengths(pulls) / 2).clip(0.05, 0.95)
        half_widths = radius * sines / np.sqrt(1 - sines**2)
        moves, _, edges = _moves(points, segments, unit(pulls), sines, half_widths, False)
        return cls(
            half_widths,
            np.full(len(segments), radius),
            moves,
            np.ones(len(points), bool),
            edges > 1,
        )


@kernel
def _pulls(segments: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """For each segment, the sum of the unit vectors that lead from it into its triangles."""
    pulls = np.zeros((len(segments), 3))
    spots = 0.381 * segments[:, 0] + 0.619 * segments[:, 1]  # where no halved triangle has a corner
    for triangle in corners:
        for side in range(3):
            start = triangle[side]
            end = triangle[(side + 1) % 3]
            apex = triangle[(side + 2) % 3]
            for s in range(len(spots)):
                if _squared_gap(spots[s], start, end) < 1e-5:
                    along = end - start
                    wing = (
                        apex
                        - start
                        - along * ((apex - start) * along).sum() / ((along * along).sum() + 1e-30)
                    )
                    pulls[s] += wing / (np.sqrt((wing * wing).sum()) + 1e-30)
    return pulls


@inlined
def _squared_gap(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    along = length = square = 0.0
    for c in range(3):
        along += (point[c] - start[c]) * (end[c] - start[c])
        length += (end[c] - start[c]) ** 2
        square += (point[c] - start[c]) ** 2
    share = min(max(along / (length + 1e-30), 0.0), 1.0)
    return max(square - 2 * share * along + share * share * length, 0.0)


@inlined
def _lift(gap: float, half_width: float, sine: float, is_blur: bool) -> float:
    """How far a point at `gap` from the edge moves along the bisector. The faces turn by twice
    asin(sine).
    """
    if is_blur:
        sigma = half_width * _BLUR_PER_HALF_WIDTH
        t = gap / sigma
        return (
            sine
            * sigma
            * (math.sqrt(2 / math.pi) * math.exp(-t * t / 2) - t * math.erfc(t / math.sqrt(2)))
        )
    cosine = math.sqrt(1 - sine * sine)
    radius = half_width * cosine / sine
    return radius / cosine - math.sqrt(radius**2 - (gap * cosine) ** 2) - gap * sine


@kernel
def _moves(
    points: np.ndarray,
    segments: np.ndarray,
    bisectors: np.ndarray,
    sines: np.ndarray,
    half_widths: np.ndarray,
    is_blur: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's move, the share of such points that keeps the density even, and how many edges
    move it.
    """
    moves = np.zeros((len(points), 3))
    density = np.ones(len(points))
    edges = np.zeros(len(points), np.int64)
    reach = (half_widths * (2.5 if is_blur else 1.0)) ** 2
    gaps = np.empty(len(segments))
    for i in range(len(points)):
        for s in range(len(segments)):
            gap = _squared_gap(points[i], segments[s, 0], segments[s, 1])
            gaps[s] = gap if gap < reach[s] else np.inf
        while edges[i] < _MOST_EDGES and gaps.min() < np.inf:
            own = gaps.argmin()
            moves[i] += bisectors[own] * _lift(
                math.sqrt(gaps[own]), half_widths[own], sines[own], is_blur
            )
            cosine = math.sqrt(1 - sines[own] ** 2)
            density[i] *= cosine + (1 - cosine) * min(gaps[own] / half_widths[own] ** 2, 1)
            edges[i] += 1
            for s in range(len(segments)):  # the other segments of the same edge
                agreement = 0.0
                for c in range(3):
                    agreement += bisectors[s, c] * bisectors[own, c]
                if s == own or agreement > 0.6:
                    gaps[s] = np.inf
    return moves, density, edges
