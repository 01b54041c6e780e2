"""Moving an entity to where its two faces would meet.

The points beside a curve are seen in its cross-section, where each face is a ray from the edge. A
face's height over that ray is fitted as a smooth function of the position along the curve and the
distance from it. That covers planes, cylinders and cones exactly, and other surfaces closely.
Points on the rounding take no part. Lengths are in the entity's scale.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..compiled import kernel
from ..geometry.vectors import across, cross, dot, unit
from .entities import Circle, Entity, Line, Polyline, Round
from .primitives import principal_axes, refit
from .robust_fit import robust_fit

FACE_REACH = 7.0  # how far from the edge its faces are looked at
_FIRST_REACH = 3.5  # at first, since a face may be narrow
_BINS = 72  # of directions in the cross-section
_HEADINGS = (np.arange(_BINS) + 0.5) * math.tau / _BINS - math.pi
_CLOSENESS = np.cos(_HEADINGS[:, None] - _HEADINGS)
_SMOOTHING = np.exp(40 * (_CLOSENESS - 1))
_HALF_WIDTHS = np.r_[0, np.geomspace(0.1, 4, 64)]  # of the roundings that are tried
_SHARPEST = math.radians(25)  # faces that enclose less cannot be told apart
_FLATTEST = math.radians(170)
_TRACED_TO = 0.25  # how exact the traced curve is: what the fit falls back on where points are few
_KNOTS_APART = 5.0  # along a free curve
_FEWEST = 6  # points on a face
_PLENTY = 60
_NARROW = 3.0  # in deviations of the noise: on a narrower face, the traced curve knows better
_FARTHEST_MOVE = 0.9  # a fit that moves an entity farther has taken other surfaces for its faces
_ROUNDS = 3


@dataclass
class Faces:
    """An entity with the two faces that meet in it."""

    entity: Entity
    # (2, 2) unit vectors of the cross-section that lead into the faces.
    wings: np.ndarray | None = None

    def sections(self, positions: np.ndarray) -> np.ndarray:
        """(n, 2, 3) the axes of the cross-sections at these positions."""
        entity = self.entity
        tangents = entity.tangents(positions)
        if isinstance(entity, Round):
            reference = entity.axis
        elif isinstance(entity, Line):
            reference = np.eye(3)[np.abs(entity.direction).argmin()]
        else:
            reference = principal_axes(entity.path)[1][2]
        first = unit(across(reference, tangents))
        return np.array([first, cross(tangents, first)]).swapaxes(0, 1)

    def see(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n,) the position of each point along the entity, and (n, 2) its place in the section."""
        positions = self.entity.locate(points)
        steps = (points - self.entity.at(positions)) / self.entity.measures.scale
        if isinstance(self.entity, Line):  # all its sections are the same
            return positions, steps @ self.sections(np.zeros(1))[0].T
        return positions, dot(self.sections(positions), steps[:, None])


@dataclass
class _Face:
    heights: np.ndarray  # coefficients of the basis along the curve: the face's height at the edge
    slope: float
    residuals: np.ndarray


def fit_to_faces(entity: Entity, points: np.ndarray, spacing: float) -> Faces:
    """`points` are those of the full cloud that lie nearer to this entity than to any other, and
    `spacing` is the cloud's there. Where no two faces are found, the entity stays as it is.
    """
    faces = Faces(entity)
    scale = entity.measures.scale
    positions, section = faces.see(points)
    is_beside = (
        np.ones(len(points), bool)
        if entity.closed
        else (positions > 0) & (positions < entity.length)
    )
    points, positions, section = points[is_beside], positions[is_beside], section[is_beside]
    radius = np.nan_to_num(entity.measures.rounding) / scale
    first_wings = _first_wings(section, min(radius, 2.0))
    if first_wings is None:
        return faces
    wings = first_wings

    noise = 0.25
    for attempt in range(_ROUNDS):
        half_width = radius * _tangent_of_half_turn(wings)
        nearest = 1.25 * min(half_width, 3.0) + 1.5 * noise + (0.15 if attempt else 0.4)
        # Of a blur's tail too, where the face is wide enough.
        clear = 2.1 * half_width + 2.5 * noise
        farthest = FACE_REACH if attempt else _FIRST_REACH + nearest
        basis = _basis(faces.entity, positions)
        along, over = _along_and_over(section, wings)
        side = np.where(along[0] > along[1], 0, 1)
        fits = []
        for index in (0, 1):
            rows = (side == index) & (along[index] > nearest) & (along[index] < farthest)
            rows &= np.abs(over[index]) < 3 * noise + 0.3 + 0.25 * along[index]
            is_clear = rows & (along[index] > clear)
            is_wide = attempt and is_clear.sum() > max(_PLENTY, 0.4 * rows.sum())
            rows, start = (is_clear, clear) if is_wide else (rows, nearest)
            fits.append(_fit_face(basis[rows], along[index, rows], over[index, rows], start))
        if not any(fits):
            break
        first, second = (fit or _Face(np.zeros(basis.shape[1]), 0.0, np.empty(0)) for fit in fits)
        noise = max(_spread(np.append(first.residuals, second.residuals)), 1e-4)
        faces = _moved(faces.entity, wings, first, second)
        moved = _quantile(entity.gaps(faces.entity.samples(faces.entity.length / 8)), 0.5) / scale
        if faces.wings is None or moved > _FARTHEST_MOVE:
            return Faces(
                entity.measured(angle=math.degrees(_enclosed(wings)), residual=noise * scale),
                first_wings,
            )
        wings = faces.wings
        positions, section = faces.see(points)
        radius = _rounding(section, wings, noise, spacing / scale)
        faces.entity = faces.entity.measured(rounding=radius * scale, residual=noise * scale)
    faces.wings = wings
    if isinstance(faces.entity, Round):
        faces.entity = _without_swelling(faces.entity)
    faces.entity = faces.entity.measured(angle=math.degrees(_enclosed(wings)))
    return faces


def _without_swelling(entity: Round) -> Entity:
    """Noise along a circle takes points outwards, by its variance over the diameter on average."""
    factor = 1 - min(np.nan_to_num(entity.measures.residual / entity.radius) ** 2 / 2, 0.1)
    return refit(
        entity, entity.centre + factor * (entity.samples(entity.length / 16) - entity.centre)
    )


def _enclosed(wings: np.ndarray) -> float:
    return math.acos(min(max(wings[0] @ wings[1], -1), 1))


def _tangent_of_half_turn(wings: np.ndarray) -> float:
    return math.tan((math.pi - _enclosed(wings)) / 2)


def _normals(wings: np.ndarray) -> np.ndarray:
    """Each wing turned by a quarter."""
    return wings[:, ::-1] * [-1, 1]


def _along_and_over(section: np.ndarray, wings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return wings @ section.T, _normals(wings) @ section.T


def _spread(residuals: np.ndarray) -> float:
    return 1.48 * _quantile(np.abs(residuals), 0.5)


def _quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's, without the checks that take most of its time on so few. NaN if there is none."""
    if not len(values):
        return math.nan
    ordered = np.sort(values)
    row, rest = divmod(share * (len(values) - 1), 1)
    return float(ordered[int(row)] * (1 - rest) + ordered[int(row) + (rest > 0)] * rest)


def _first_wings(section: np.ndarray, radius: float) -> np.ndarray | None:
    """The two directions in which most points lie."""
    distance = np.hypot(*section.T)
    rows = (distance > 0.6 + 0.5 * radius) & (distance < _FIRST_REACH + radius)
    if rows.sum() < 4:
        return None
    angles = np.arctan2(section[rows, 1], section[rows, 0])
    bins = ((angles + math.pi) * (_BINS / math.tau)).astype(int) % _BINS
    density = _SMOOTHING @ np.bincount(bins, minlength=_BINS)
    first = density.argmax()
    is_peak = (density >= np.roll(density, 1)) & (density > np.roll(density, -1))
    # Where a thin wall meets a ceiling, the ceiling runs on beyond it.
    is_angled = (_CLOSENESS[first] < math.cos(_SHARPEST)) & (
        _CLOSENESS[first] > math.cos(_FLATTEST - 0.05)
    )
    others = np.where(is_peak & is_angled, density, 0)
    if others.max() < max(1.0, 0.04 * density[first]):
        return None
    directions = _HEADINGS[[first, others.argmax()]]
    return np.c_[np.cos(directions), np.sin(directions)]


def _basis(entity: Entity, positions: np.ndarray) -> np.ndarray:
    """(n, b) the ways in which a face may leave the entity along its course."""
    share = positions / entity.length
    if isinstance(entity, Circle):
        return np.array([np.ones_like(share), np.cos(math.tau * share), np.sin(math.tau * share)]).T
    if isinstance(entity, Line):
        return np.array([np.ones_like(share), 2 * share - 1]).T
    if isinstance(entity, Round):
        angles = (share - 0.5) * entity.sweep
        rise = (1 - np.cos(angles)) / (1 - math.cos(entity.sweep / 2))
        return np.c_[
            np.ones_like(share),
            np.sin(angles) / math.sin(min(entity.sweep, math.pi) / 2),
            rise - 0.5,
        ]
    knots = min(max(round(entity.length / entity.measures.scale / _KNOTS_APART), 2), 60)
    steps = np.abs(share[:, None] * knots - np.arange(knots + (not entity.closed)))
    return (1 - (np.minimum(steps, np.abs(knots - steps)) if entity.closed else steps)).clip(0)


def _fit_face(
    basis: np.ndarray, along: np.ndarray, over: np.ndarray, nearest: float
) -> _Face | None:
    """Robust least squares, in which the points by the edge decide which of the others belong."""
    if len(along) < _FEWEST:
        return None
    ways = basis.shape[1]
    # The face may twist along the curve, and curve away from it, if the points insist.
    twist = (basis[:, 1:] if ways <= 3 else basis) * along[:, None]
    terms = np.column_stack([basis, along, twist, along**2])
    doubt = np.full(terms.shape[1], 0.01 if ways <= 3 else 0.1)
    doubt[:ways] = _TRACED_TO
    doubt[ways] = 0.3
    doubt[-1] = 1e-5
    weights = np.where(along < nearest + 2, 1.0, 0.02)
    by_the_edge = along <= max(nearest + 2.5, _quantile(along, 0.5))
    solution, residuals, noise = robust_fit(
        np.ascontiguousarray(terms), over, weights, doubt, by_the_edge
    )
    inliers = weights > 0
    if _quantile(along[inliers], 0.95) < nearest + _NARROW * noise:  # its rim would pull it askew
        solution[:] = 0
    return _Face(solution[:ways], float(solution[ways]), residuals[inliers])


def _moved(entity: Entity, wings: np.ndarray, first: _Face, second: _Face) -> Faces:
    """The entity through the points where the fitted faces meet."""
    before = Faces(entity)
    positions = (
        entity.positions if isinstance(entity, Polyline) else np.linspace(0, entity.length, 17)
    )
    basis = _basis(entity, positions)
    slopes = np.array([[first.slope], [second.slope]])
    new_wings = unit(wings + slopes * _normals(wings))
    if not _SHARPEST < _enclosed(new_wings) < _FLATTEST:
        return before
    heights = np.array([basis @ first.heights, basis @ second.heights])
    shifts = np.linalg.solve(_normals(wings) - slopes * wings, heights).T.clip(-1.5, 1.5)
    sections = before.sections(positions)
    points = (
        entity.at(positions) + np.einsum("ni,nij->nj", shifts, sections) * entity.measures.scale
    )
    after = Faces(refit(entity, points))
    middle = len(positions) // 2
    new_section = after.sections(after.entity.locate(points[middle, None]))[0]
    after.wings = unit(new_wings @ sections[middle] @ new_section.T)
    return after


def _rounding(section: np.ndarray, wings: np.ndarray, noise: float, spacing: float) -> float:
    """The radius of the arc that the points at the edge lie on; 0 if it is too small to tell."""
    bisector = unit(wings.sum(0))
    half_turn = (math.pi - _enclosed(wings)) / 2
    sine = math.sin(half_turn)
    cosine = math.cos(half_turn)
    is_close = np.hypot(*section.T) < _FIRST_REACH + 1
    step = max(1, int(is_close.sum()) // 500)
    inward = section[is_close][::step] @ bisector
    aside = np.abs(section[is_close][::step] @ _normals(bisector[None])[0])
    misfits = _misfits_of_roundings(inward, aside, sine, cosine, 3 * noise + 0.1)
    half_width = float(_HALF_WIDTHS[misfits.argmin()])
    return half_width * cosine / sine if half_width > max(0.6 * spacing, 1.5 * noise) else 0.0


@kernel
def _misfits_of_roundings(
    inward: np.ndarray, aside: np.ndarray, sine: float, cosine: float, limit: float
) -> np.ndarray:
    """For each of the half-widths, the sum of the points' squared gaps, each up to a limit."""
    misfits = np.zeros(len(_HALF_WIDTHS))
    for i in range(len(inward)):
        along = aside[i] * cosine + inward[i] * sine
        off_face = inward[i] * cosine - aside[i] * sine
        for index in range(len(misfits)):
            half_width = _HALF_WIDTHS[index]
            from_centre = np.sqrt(aside[i] ** 2 + (inward[i] - half_width / sine) ** 2)
            gap = half_width * cosine / sine - from_centre if along < half_width else off_face
            misfits[index] += min(gap * gap, limit * limit)
    return misfits
