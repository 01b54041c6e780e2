"""The line, arc or circle that fits a run of points best."""

from __future__ import annotations

import numpy as np

from ..geometry.vectors import cross, lengths, unit
from .entities import Arc, Circle, Entity, Line, Measures, Polyline, Round

_LEAST_BULGE = 0.4  # in the entity's scale
_LEAST_BOW = 0.002  # and more for each unit of its length


def principal_axes(
    points: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and three axes as rows from the most spread to the least."""
    mean = _mean(points, weights)
    centred = points - mean
    scatter = centred.T @ (centred if weights is None else centred * weights[:, None])
    return mean, np.linalg.eigh(scatter)[1].T[::-1]


def _mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """On a few values, `np.average` spends most of its time on checks."""
    return values.sum(0) / len(values) if weights is None else weights @ values / weights.sum()


def fit_line(points: np.ndarray, measures: Measures, weights: np.ndarray | None = None) -> Line:
    """From abreast of the first point to abreast of the last."""
    mean, (direction, *_) = principal_axes(points, weights)
    start, end = mean + np.outer((points[[0, -1]] - mean) @ direction, direction)
    return Line(measures, start, end)


def fit_round(
    points: np.ndarray, measures: Measures, closed: bool, weights: np.ndarray | None = None
) -> Entity:
    """An arc or a circle through points that are in order along it. Straight points give a line."""
    mean, axes = principal_axes(points, weights)
    flat = (points - mean) @ axes[:2].T
    circle = _circle_in_plane(flat, np.ones(len(flat)) if weights is None else weights)
    if circle is None:
        return fit_line(points, measures, weights)
    centre, radius = circle
    spokes = flat - centre
    turning = (spokes[:-1, 0] * spokes[1:, 1] - spokes[:-1, 1] * spokes[1:, 0]).sum()
    axis = cross(axes[0], axes[1]) * np.copysign(1, turning)
    start, end = mean + (centre + radius * unit(spokes[[0, -1]])) @ axes[:2]
    centre = mean + centre @ axes[:2]
    return (
        Circle(measures, centre, axis, start) if closed else Arc(measures, centre, axis, start, end)
    )


def _circle_in_plane(flat: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Taubin's fit, which unlike the plain algebraic one does not shrink short arcs."""
    squares = (flat**2).sum(1)
    mean_square = _mean(squares, weights)
    size = np.sqrt(mean_square) + 1e-300
    terms = np.column_stack([(squares - mean_square) / (2 * size), flat])
    curvature, *linear = np.linalg.eigh(terms.T @ (terms * weights[:, None]))[1][:, 0]
    if abs(curvature) < 1e-5:
        return None
    centre = -np.array(linear) * size / curvature
    return centre, float(_mean(lengths(flat - centre), weights))


def is_all_but_straight(entity: Entity) -> bool:
    """An arc that bulges by less than can be told."""
    if not isinstance(entity, Arc):
        return False
    bulge = entity.radius * (1 - np.cos(entity.sweep / 2))
    least = np.hypot(_LEAST_BULGE * entity.measures.scale, entity.measures.doubt)
    return bool(bulge < least + _LEAST_BOW * entity.length)


def refit(like: Entity, points: np.ndarray, weights: np.ndarray | None = None) -> Entity:
    """An entity of the same kind through other points."""
    if isinstance(like, Line):
        return fit_line(points, like.measures, weights)
    if isinstance(like, Round):
        arc = fit_round(points, like.measures, like.closed, weights)
        return fit_line(points, like.measures, weights) if is_all_but_straight(arc) else arc
    return Polyline(like.measures, np.r_[points[:-1], points[:1]] if like.closed else points)
