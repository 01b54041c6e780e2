"""Delaunay triangulation in plan, and its heights at the centres of a raster's cells.

SciPy's, by Qhull, takes over ten times as long, which would be most of a terrain model's time.
"""

from __future__ import annotations

import numpy as np

from ..cloud import bounds
from ..compiled import inlined, kernel
from .thinning import position_hashes

# Metres. Surveys round their coordinates, so many points lie on one line or circle. A nudge that
# depends on the point alone breaks such ties the same way in every chunk.
_NUDGE = 2e-5
_FRAME = 4  # corners, far around the points, from which the triangulation starts


def triangulate(points: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n + 4, 2) places measured from `origin`, and (t, 3) anticlockwise triangles of them.

    The last four places are the frame. Of points at one place, only the first is used.
    """
    plan = np.array(points, order="C")
    plan[:, 2] = 0
    places = _nudged(plan, origin, position_hashes(plan))
    low, high = bounds(places)
    size = (high - low).max() + 1
    frame = (low + high) / 2 + 20 * size * np.array([[-1, -1.1], [1.2, -1], [1, 1.3], [-1.4, 1]])
    return (places := np.r_[places, frame]), _insert_all(
        places, _insertion_order(places, low, size)
    )


@kernel
def _nudged(points: np.ndarray, origin: np.ndarray, lots: np.ndarray) -> np.ndarray:
    places = np.empty((len(points), 2))
    for i, lot in enumerate(lots):
        places[i, 0] = points[i, 0] - origin[0] + lot * _NUDGE
        places[i, 1] = points[i, 1] - origin[1] + (lot * 4099 - np.floor(lot * 4099)) * _NUDGE
    return places


def _insertion_order(places: np.ndarray, low: np.ndarray, size: float) -> np.ndarray:
    """A few points from all over, then more, then all: each round along a snaking path."""
    count = len(places) - _FRAME
    rounds = []
    for step in (256, 16, 1):
        rows = np.arange(0, count, step)
        rows = rows if step == 256 else rows[rows % (16 * step) > 0]
        strips = max(int((len(rows) / 6) ** 0.5), 1)
        strip, along = ((places[rows] - low) * (strips / size)).astype(np.int64).T
        stations = strip * 2 * strips + np.where(strip & 1, -along, along)
        rounds.append(rows[(stations * count + rows).argsort()])  # ties go by the points' order
    return np.concatenate(rounds)


@inlined
def _turn(places: np.ndarray, a: int, b: int, c: int) -> float:
    """Positive where c lies to the left of the way from a to b."""
    ax, ay = places[a, 0] - places[c, 0], places[a, 1] - places[c, 1]
    return ax * (places[b, 1] - places[c, 1]) - ay * (places[b, 0] - places[c, 0])


@inlined
def _in_circle(places: np.ndarray, a: int, b: int, c: int, d: int) -> bool:
    ax, ay = places[a, 0] - places[d, 0], places[a, 1] - places[d, 1]
    bx, by = places[b, 0] - places[d, 0], places[b, 1] - places[d, 1]
    cx, cy = places[c, 0] - places[d, 0], places[c, 1] - places[d, 1]
    lifted = (ax * ax + ay * ay) * (bx * cy - cx * by) + (bx * bx + by * by) * (cx * ay - ax * cy)
    return lifted + (cx * cx + cy * cy) * (ax * by - bx * ay) > 0


@inlined
def _next(side: int) -> int:
    return side - 2 if side % 3 == 2 else side + 1


@inlined
def _link(twins: np.ndarray, side: int, other: int) -> None:
    twins[side] = other
    if other >= 0:
        twins[other] = side


@inlined
def _locate(
    places: np.ndarray, starts: np.ndarray, twins: np.ndarray, first: int, point: int
) -> int:
    """The first side of the triangle that holds the point, by walking from the one at `first`."""
    for _ in range(len(starts)):
        for side in range(first, first + 3):
            if _turn(places, starts[side], starts[_next(side)], point) < 0:
                first = twins[side] - twins[side] % 3
                break
        else:
            break
    return first


@kernel
def _insert_all(places: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Lawson's method. Sides 3t to 3t + 2 are triangle t's; each has a start, and a twin in the
    triangle beyond it.
    """
    frame = len(places) - _FRAME
    starts = np.empty(6 * len(places), np.int32)
    twins = np.full(len(starts), -1, np.int32)
    starts[:6] = frame + np.array([0, 1, 2, 0, 2, 3])
    _link(twins, 2, 3)
    suspects = np.empty(len(starts), np.int32)
    used = 6
    first = 0
    for point in order:
        first = _locate(places, starts, twins, first, point)
        a, b, c = starts[first], starts[first + 1], starts[first + 2]
        is_new = True
        for corner in (a, b, c):
            is_new &= places[corner, 0] != places[point, 0] or places[corner, 1] != places[point, 1]
        if not is_new:
            continue

        # Three triangles, each with the new point last, so that its first side faces outwards.
        _link(twins, used, twins[first + 1])
        _link(twins, used + 3, twins[first + 2])
        for side, following, start, end in (
            (first, used, a, b),
            (used, used + 3, b, c),
            (used + 3, first, c, a),
        ):
            starts[side] = start
            starts[side + 1] = end
            starts[side + 2] = point
            _link(twins, side + 1, following + 2)
        suspects[0] = first
        suspects[1] = used
        suspects[2] = used + 3
        used += 6

        count = 3
        while count:
            count -= 1
            side = suspects[count]
            twin = twins[side]
            if twin < 0:
                continue
            a = starts[side]
            b = starts[side + 1]
            far = starts[_next(_next(twin))]
            if not _in_circle(places, a, b, point, far):
                continue
            other = twin - twin % 3
            beyond_a = twins[_next(twin)]
            beyond_b = twins[_next(_next(twin))]
            beside = twins[side + 1]
            starts[side + 1] = far
            starts[other] = far
            starts[other + 1] = b
            starts[other + 2] = point
            _link(twins, side, beyond_a)
            _link(twins, other, beyond_b)
            _link(twins, other + 1, beside)
            _link(twins, side + 1, other + 2)
            suspects[count] = side
            suspects[count + 1] = other
            count += 2
    return starts[:used].reshape(-1, 3)


@kernel
def circumradii(places: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Infinite for the triangles of the frame."""
    radii = np.full(len(triangles), np.inf)
    for row in range(len(triangles)):
        a, b, c = triangles[row, 0], triangles[row, 1], triangles[row, 2]
        if max(a, b, c) < len(places) - _FRAME:
            product = 1.0
            for i, j in ((a, b), (b, c), (c, a)):
                product *= (places[i, 0] - places[j, 0]) ** 2 + (places[i, 1] - places[j, 1]) ** 2
            radii[row] = np.sqrt(product) / (2 * abs(_turn(places, a, b, c)))
    return radii


@kernel
def rasterise(
    places: np.ndarray, heights: np.ndarray, triangles: np.ndarray, raster: np.ndarray
) -> None:
    """Fills the NaN cells of a raster [x, y] whose centres are at whole `places`."""
    for row in range(len(triangles)):
        a, b, c = triangles[row, 0], triangles[row, 1], triangles[row, 2]
        ax, bx, cx = places[a, 0], places[b, 0], places[c, 0]
        ay, by, cy = places[a, 1], places[b, 1], places[c, 1]
        per_area = 1 / _turn(places, a, b, c)
        x_end = min(int(np.floor(max(ax, bx, cx))) + 1, raster.shape[0])
        y_end = min(int(np.floor(max(ay, by, cy))) + 1, raster.shape[1])
        for x in range(max(int(np.ceil(min(ax, bx, cx))), 0), x_end):
            for y in range(max(int(np.ceil(min(ay, by, cy))), 0), y_end):
                of_a = ((bx - x) * (cy - y) - (by - y) * (cx - x)) * per_area
                of_b = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) * per_area
                of_c = 1 - of_a - of_b
                if min(of_a, of_b, of_c) > -1e-9 and np.isnan(raster[x, y]):
                    raster[x, y] = of_a * heights[a] + of_b * heights[b] + of_c * heights[c]
