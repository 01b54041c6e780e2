"""A cloud as a surface: each point's neighbours, unit of length, frame and shape at five scales.

All of it is the same for any pose, unit and density of the cloud.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compiled import inlined, kernel
from ..compiled.lanes import (
    LANES,
    Lanes,
    clip,
    copysign,
    cross,
    dot,
    in_frame,
    lane_min,
    lane_numbers,
    lane_sum,
    larger,
    log,
    lowest_bit,
    row_sum,
    sqrt,
    stack,
    true_lanes,
    where,
)
from ..compiled.matrices import lined_up
from ..compiled.memory import (
    gather,
    load,
    load_block,
    load_rows,
    offsets,
    prefetch_row,
    store,
    store_block,
)
from .moments import MOMENTS, average, central, powers, principal, products, store_means
from .spacing import INNER, NEIGHBOURS, OUTER, Neighbourhoods

FEATURES = 64
LEAST_BREADTH = 0.01  # of a surface
# The spread of each of the five scales on a plane, in spacings.
_SCALE_RADII = (0.8, 1.1, 1.6, 2.5, 4.6)
_ALTERNATE_OUTER = slice(17, 32, 2)  # of the neighbours
_SHAPE_FEATURES = 9  # of each scale
_FIRST_OF_SHAPE = 18
_NORMAL, _PLANE_HEIGHT, _VARIANCE = slice(0, 3), 3, 4  # the columns of `_planes`
_ROUGHNESS = 3  # the last of `_orientations`
_UNIT, _AS_THEY_ARE, _RADII, _MEASURES = 0, slice(1, 8), slice(8, 13), 13  # the rows of `_measures`


@dataclass
class Surface:
    points: (
        np.ndarray
    )  # (m, 4) float64: the distinct points in spatial order, `aligned` over `scale`
    scale: float  # keeps squared lengths within float32, whatever the file's unit
    inverse: np.ndarray  # (n,) each input point's row
    knn: np.ndarray  # (m, 32) nearest first, out to about 3 spacings
    far: np.ndarray  # (m, 16) a ring at about 6 spacings
    unit: np.ndarray  # (m,) a first estimate of the spacing
    frame: np.ndarray  # (m, 3, 3) rows: across the bend, along it, normal
    facet: np.ndarray  # (m, 3) the normal of the flattest plane through the point, in its frame
    features: np.ndarray  # (m, 64)
    breadth: np.ndarray  # (m,) the second axis of the widest neighbourhood, over its first
    lopsided: np.ndarray  # (m,) how many spacings aside the centre of the neighbours lies

    @classmethod
    def of(cls, cloud: np.ndarray) -> Surface:
        """`cloud` is (n, 3), finite, with n > 0."""
        near = Neighbourhoods.of(cloud)
        points, knn, far, unit = near.points, near.knn, near.far, near.unit
        scales = _five_scales(points, knn, far)
        flattest = _flattest(points, knn, _planes(scales[0]))
        bends = _bends(points, knn, _orientations(scales[2]))
        measures = _measures(near, unit, misfit=flattest[:, 3])
        features = lined_up((len(points), FEATURES))
        frame, facet, (breadth, lopsided) = _describe(scales, flattest, bends, measures, features)
        return cls(
            points=points,
            scale=near.scale,
            inverse=near.inverse,
            knn=knn,
            far=far,
            unit=unit,
            frame=frame.reshape(-1, 3, 3),
            facet=facet,
            features=features,
            breadth=breadth,
            lopsided=lopsided,
        )

    def is_spread(self) -> np.ndarray:
        """False along a line of points, which is no surface."""
        return self.breadth > LEAST_BREADTH


def _five_scales(points: np.ndarray, knn: np.ndarray, far: np.ndarray) -> np.ndarray:
    """(5, m, 9) the moments of 8, 16 and 32 neighbours, and of two wider neighbourhoods."""
    scales = np.empty((5, len(points), MOMENTS), np.float32)
    _three_narrow_scales(points, knn, scales[0], scales[1], scales[2])
    _widen(points, scales[2], knn, False, scales[3])
    _widen(points, scales[3], far, True, scales[4])
    return scales


@kernel
def _three_narrow_scales(
    points: np.ndarray, knn: np.ndarray, of_8: np.ndarray, of_16: np.ndarray, of_32: np.ndarray
) -> None:
    for i in range(len(points)):
        inner = powers(offsets(points, knn, i, INNER, i))
        store_means(of_8, i, where(lane_numbers() < 8, inner, 0), 8)
        store_means(of_16, i, inner, 16)
        store_means(of_32, i, inner + powers(offsets(points, knn, i, OUTER, i)), 32)
    for means in (of_8, of_16, of_32):
        central(means)


@kernel
def _widen(
    points: np.ndarray, moment: np.ndarray, knn: np.ndarray, is_ring: bool, out: np.ndarray
) -> None:
    """The moments of the neighbours' neighbourhoods taken together: a wider scale without a wider
    search. They are those of the far ring, or else every other of the outer neighbours.
    """
    for i in range(len(points)):
        if is_ring:
            steps = offsets(points, knn, i, INNER, i)
            theirs = gather(moment, knn, i, INNER, MOMENTS)
        else:
            steps = offsets(points, knn, i, _ALTERNATE_OUTER, i)
            theirs = gather(moment, knn, i, _ALTERNATE_OUTER, MOMENTS)
        centres = steps + theirs[:3]
        store_means(out, i, stack(centres, products(centres) + theirs[3:]), 16 if is_ring else 8)
    central(out)


@kernel
def _planes(moment: np.ndarray) -> np.ndarray:
    """(m, 8) each neighbourhood's normal, its plane's height over the point, and the variance
    about that plane. The other columns make the rows quicker to gather.
    """
    out = np.zeros((len(moment), 8), np.float32)
    for first in range(0, len(moment), LANES):
        block = load_block(moment, first, MOMENTS)
        values, normal = principal(block[3:])
        store_block(out, first, stack(normal, dot(block[:3], normal), values[0]))
    return out


@kernel
def _flattest(points: np.ndarray, knn: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """(m, 4) of the neighbours' planes, the one that best fits both its own points and this one:
    its normal and its squared misfit. Unlike the point's own plane, it is not tilted by a nearby
    edge.
    """
    out = np.empty((len(points), 4), np.float32)
    for i in range(np.uint64(len(points))):
        theirs = gather(planes, knn, i, INNER, 8)
        height = dot(offsets(points, knn, i, INNER, i), theirs[_NORMAL]) + theirs[_PLANE_HEIGHT]
        misfits = theirs[_VARIANCE] + height * height
        least = lane_min(misfits)
        rank = lowest_bit(true_lanes(misfits == least) | 1 << 15)
        best = np.uint32(knn[i, rank])
        out[i, 0], out[i, 1], out[i, 2] = planes[best, 0], planes[best, 1], planes[best, 2]
        out[i, 3] = least
    return out


@kernel
def _orientations(moment: np.ndarray) -> np.ndarray:
    """(m, 4) each neighbourhood's normal, and how rough it is."""
    out = np.empty((len(moment), 4), np.float32)
    for first in range(0, len(moment), LANES):
        values, normal = principal(load_block(moment, first, MOMENTS)[3:])
        store_block(out, first, stack(normal, sqrt(values[0] / larger(row_sum(values), 1e-30))))
    return out


@kernel
def _bends(points: np.ndarray, knn: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """(m, 9) the way in which the neighbours get rougher, and the scatter of their normals."""
    out = np.empty((len(points), 9), np.float32)
    is_alternate = (lane_numbers() & 1) == 1
    for i in range(len(points)):
        inner = gather(orientations, knn, i, INNER, 4)
        outer = gather(orientations, knn, i, OUTER, 4)
        usual = lane_sum(inner[_ROUGHNESS] + outer[_ROUGHNESS]) / NEIGHBOURS
        slope = offsets(points, knn, i, INNER, i) * (inner[_ROUGHNESS] - usual)
        slope += offsets(points, knn, i, OUTER, i) * (outer[_ROUGHNESS] - usual)
        scatter = where(is_alternate, products(inner[_NORMAL]) + products(outer[_NORMAL]), 0)
        store_means(out, i, stack(slope, 2 * scatter), NEIGHBOURS)
    return out


def _measures(near: Neighbourhoods, unit: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """(13, m) and a little more: the unit, three logs of roughness from the point outwards, how
    the spacing differs from narrower and wider ones, and the distances to five neighbours.
    """
    roughness = (np.log(np.sqrt(misfit) / unit + 0.005) + 3) / 2
    around = average(roughness, near.knn)
    own, local, usual = near.log_spacings
    wide = average(usual, near.far)
    measures = np.ones((_MEASURES, len(unit) + LANES), np.float32)
    rows = (
        unit,
        *(roughness, around, average(around, near.far)),
        *(own - usual, 3 * (local - usual), 6 * (wide - usual)),
        6 * (average(wide, near.far) - wide),
        *near.radii[:5],
    )
    np.stack(rows, out=measures[:, : len(unit)])
    measures[:, len(unit) :] = measures[:, len(unit) - 1, None]
    return measures


@kernel
def _describe(
    scales: np.ndarray,
    flattest: np.ndarray,
    bends: np.ndarray,
    measures: np.ndarray,
    features: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, the facets, and rows of breadth and lopsidedness. Fills in the features; stored
    models need their order.
    """
    n = len(flattest)
    frames = np.empty((n, 9), np.float32)
    facets = np.empty((n, 3), np.float32)
    outline = np.empty((2, n + LANES), np.float32)
    figures = np.empty((FEATURES, LANES), np.float32)
    for first in range(0, n, LANES):
        for i in range(first + LANES, first + 2 * LANES):
            prefetch_row(features, i)
        measured = load_rows(measures, first, _MEASURES)
        per_unit = 1 / measured[_UNIT]
        frame, bend = _frame(_normal(scales, first), load_block(bends, first, 9), per_unit)
        facet = _upward(in_frame(frame, load_block(flattest, first, 3)))
        radii = log(measured[_RADII] * per_unit + 0.02)
        store(figures, 0, stack(facet, bend, measured[_AS_THEY_ARE], radii[:4]))
        for scale in range(len(scales)):
            moment = load_block(scales[scale], first, MOMENTS)
            values, normal = principal(moment[3:])
            shape = _shape(moment, values, normal, frame, per_unit * (1 / _SCALE_RADII[scale]))
            store(figures, (_FIRST_OF_SHAPE + scale * _SHAPE_FEATURES) * LANES, shape)
            store(outline[0], first, sqrt(values[1] / larger(values[2], 1e-30)))
        store(figures, (FEATURES - 1) * LANES, radii[4] - 1)
        aside = in_frame(frame, load_block(scales[2], first, 3))[:2] * per_unit
        store(outline[1], first, sqrt(dot(aside, aside)))

        unchecked = load(figures, 0, FEATURES)
        store_block(features, first, where(unchecked == unchecked, clip(unchecked, 8), 0))
        store_block(frames, first, frame)
        store_block(facets, first, facet)
    return frames, facets, outline[:, :n]


@inlined
def _shape(moment: Lanes, values: Lanes, normal: Lanes, frame: Lanes, per_radius: Lanes) -> Lanes:
    """For one scale: its spread along three axes, where its mean lies, and how its plane tilts."""
    spread = sqrt(values) * per_radius
    thickness = spread[0]
    return stack(
        (log(thickness + 0.005) + 2) * 0.5,
        2 * thickness,
        3 * (spread[1:] - 1),
        in_frame(frame, moment[:3]) * (3 * per_radius),
        2 * _upward(in_frame(frame, normal))[:2],
    )


@inlined
def _upward(normal: Lanes) -> Lanes:
    return normal * copysign(1, normal[2])


@inlined
def _normal(scales: np.ndarray, first: int) -> Lanes:
    """From the three wider scales, towards the hollow side."""
    middle = load_block(scales[2], first, MOMENTS)
    wide = load_block(scales[3], first, MOMENTS)
    widest = load_block(scales[4], first, MOMENTS)
    normal = principal((middle + 0.4 * wide + 0.1 * widest)[3:])[1]
    return normal * copysign(1, dot((wide + widest)[:3], normal))


@inlined
def _frame(z: Lanes, bends: Lanes, per_unit: Lanes) -> tuple[Lanes, Lanes]:
    """Three axes, and four figures for how the surface bends there.

    x is the way in which the neighbours' normals vary most, towards the rougher side; near an edge,
    that points at the edge.
    """
    sign = copysign(1, z[2])  # any two tangents, after Duff et al. 2017
    a = -1 / (sign + z[2])
    u = stack(1 + sign * z[0] * z[0] * a, sign * z[0] * z[1] * a, -sign * z[0])
    v = cross(z, u)

    xx, yy, zz, xy, xz, yz = bends[3], bends[4], bends[5], bends[6], bends[7], bends[8]
    scatter = stack(xx, xy, xz, xy, yy, yz, xz, yz, zz)
    along_u = in_frame(scatter, u)
    uu, vv = dot(along_u, u), dot(in_frame(scatter, v), v)
    # The angle from u to x is half that of this vector.
    cosine, sine = uu - vv, 2 * dot(along_u, v)
    length = sqrt(cosine * cosine + sine * sine)
    x = where(
        cosine >= 0,
        u * (length + cosine + 1e-18) + v * sine,
        u * abs(sine) + v * copysign(length - cosine + 1e-18, sine),
    )

    slope = bends[:3] * per_unit
    x *= copysign(1 / sqrt(dot(x, x)), dot(slope, x))
    frame = stack(x, cross(z, x), z)
    return frame, stack(3 * sqrt(stack(abs(uu + vv), length)), 10 * in_frame(frame, slope)[:2])
