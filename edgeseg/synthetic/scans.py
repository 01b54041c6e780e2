"""Patches of a part, sampled and spoiled the way real scans are, with exact truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from ..geometry.thinning import OWN_ROUNDING, means, position_hashes, thin
from ..geometry.vectors import across, dot, unit
from .faults import filmed, loose_points, noisy
from .part import Part, log_uniform, random_rotation
from .rounding import Rounding
from .sampling import cast_rays, crop, distances_to, keep_apart, normals_of, scatter, split_segments
from .truth import WIDEST_FILLET, Outline, Scan

Rng = np.random.Generator
SAMPLINGS = {
    "random": 0.41,
    "even": 0.1,
    "mesh": 0.12,
    "grid": 0.03,
    "scanner": 0.27,
    "camera": 0.07,
}
_DENSE_SAMPLINGS = {"random": 0.5, "grid": 0.05, "scanner": 0.35, "camera": 0.1}
_FEWEST = 64  # points, under which a patch is not worth spoiling


@dataclass
class _Sample:
    points: np.ndarray
    normals: np.ndarray
    spacing: np.ndarray
    ray: np.ndarray | None = None  # the scanner's line of sight

    @classmethod
    def joined(cls, views: list[_Sample], ray: np.ndarray | None) -> _Sample:
        columns = zip(*((view.points, view.normals, view.spacing) for view in views), strict=True)
        points, normals, spacing = map(np.concatenate, columns)
        return cls(points, normals, spacing, ray)

    def __getitem__(self, rows: np.ndarray) -> _Sample:
        return _Sample(self.points[rows], self.normals[rows], self.spacing[rows], self.ray)


def scan_patch(
    part: Part,
    rng: Rng,
    whole: float,
    size: int,
    sampling: str | None = None,
    noise: float | None = None,
    half_width: float = 0.0,
    level: int = 0,
    squash: float = 1.0,
) -> Scan:
    """About `size` points around a random spot, at the density that `whole` points on all of the
    part would have. Unless `noise` is given, faults of every kind are drawn.

    The edges are rounded by `half_width` spacings. At a `level` above 0, the points are what is
    left of a denser scan that was thinned so many times; `noise` is in the spacings of that scan.
    The part is first scaled by `squash` along one of its axes.
    """
    zoom = 2**level
    spacing = np.sqrt(part.areas.sum() / whole) / zoom
    centre = _spot(part, rng)
    scale = np.full(3, 1 / spacing)
    if squash < 1:
        scale[rng.integers(3)] *= squash
    corners, radius = _surface_around((part.corners - centre) * scale, size * zoom**2, rng)
    reach = radius + 2 * half_width * zoom
    segments = crop((part.segments - centre) * scale, reach, 4 * zoom)

    chances = _DENSE_SAMPLINGS if level or half_width else SAMPLINGS
    sampling = sampling or str(rng.choice(list(chances), p=list(chances.values())))
    sample, is_partial = _sample(
        corners, segments, radius, sampling, rng, flawless=noise is not None
    )
    if len(sample.points) < _FEWEST:
        return Scan.bounded(np.empty((0, 3)), np.empty(0), np.empty(0))
    is_seen = (
        _seen_from_both_sides(segments, sample, zoom)
        if is_partial
        else np.ones(len(segments), bool)
    )

    rounding = Rounding.of(sample.points, corners, segments, half_width * zoom, rng)
    sample = sample[rounding.survives]
    surface = sample.points + rounding.moves[rounding.survives]
    crowded = rounding.crowded[rounding.survives]
    points = _measured(surface, sample, sampling, noise, zoom, rng)
    loose = loose_points(points / zoom, rng) * zoom if noise is None else points[:0]

    errors = points - surface
    for _ in range(level):
        kept, groups = thin(points, position_hashes(points))
        drift = across(means(sample.points, groups) - sample.points[kept], sample.normals[kept])
        sample = _Sample(
            sample.points[kept] + drift, sample.normals[kept], 2 * sample.spacing[kept]
        )
        points = means(points, groups)
        errors = means(errors, groups)
        crowded = crowded[kept]

    fillets, fillet_radii = part.fillets
    is_tight = fillet_radii * squash**2 < WIDEST_FILLET * zoom * spacing
    fillets = crop((fillets[is_tight] - centre) * scale, radius, radius)
    half_widths = np.hypot(rounding.half_widths / zoom, OWN_ROUNDING * bool(level))
    outline = Outline(segments[is_seen], half_widths[is_seen], rounding.radii[is_seen], fillets)
    scan = outline.truth(sample.points, sample.normals, sample.spacing, crowded)
    scan.points = points
    scan.noise[:] = np.sqrt(
        np.mean((dot(errors, np.nan_to_num(sample.normals)) / sample.spacing) ** 2)
    )
    if sampling == "camera" and noise is None:  # its blur is not known
        scan.half_width[:] = scan.radius[:] = np.nan
    loose_truth = outline.truth(
        loose, np.nan * loose, np.full(len(loose), np.median(sample.spacing))
    )
    least, most = loose_truth.distance.T
    return Scan.joined([scan, Scan.bounded(loose, least, most, loose_truth.bend_distance)])


def scan_whole(part: Part, rng: Rng, count: int, noise: float = 0.0) -> Scan:
    """About `count` random points on all of a part, in its own coordinates, with noise
    in spacings.
    """
    spacing = np.sqrt(part.areas.sum() / count)
    points, face = scatter(part.corners, spacing**-2, rng)
    scan = Outline.sharp(part.segments).truth(
        points, normals_of(part.corners)[face], np.full(len(points), spacing)
    )
    scan.points = points + rng.normal(size=points.shape) * noise * spacing
    return scan


def _surface_around(corners: np.ndarray, size: int, rng: Rng) -> tuple[np.ndarray, float]:
    """The triangles in a ball about the origin that holds about `size` points, and its radius."""
    radius = 1.1 * np.sqrt(size / np.pi)
    corners = crop(corners, radius, 16)
    rough = np.linalg.norm(scatter(corners, 0.25, rng)[0], axis=1)
    if len(rough) > size // 4:
        radius = min(radius, np.partition(rough, size // 4)[size // 4])
    return crop(corners, radius, 16), radius


def _sample(
    corners: np.ndarray,
    segments: np.ndarray,
    radius: float,
    sampling: str,
    rng: Rng,
    flawless: bool,
) -> tuple[_Sample, bool]:
    """Exact points, and whether parts of the surface are missing from them."""
    if not len(corners):
        return _Sample(np.empty((0, 3)), np.empty((0, 3)), np.empty(0)), False
    if caster := {"scanner": _scanned, "camera": _framed, "grid": _gridded}.get(sampling):
        sample = caster(corners, radius, rng)
    else:
        sample = _spread(
            corners, segments, radius, sampling, rng, uneven=not flawless and rng.random() < 0.35
        )
    sample = sample[np.linalg.norm(sample.points, axis=1) < radius]
    is_cut = not flawless and rng.random() < 0.12
    if is_cut:
        sample = sample[sample.points @ unit(rng.normal(size=3)) < rng.uniform(0, radius / 2)]
    return sample, is_cut or sample.ray is not None


def _measured(
    surface: np.ndarray, sample: _Sample, sampling: str, noise: float | None, zoom: int, rng: Rng
) -> np.ndarray:
    """Where a scanner puts the points of `surface`."""
    if noise is not None:
        return surface + rng.normal(size=surface.shape) * noise * sample.spacing[:, None]
    if sampling == "camera" and sample.ray is not None:
        return filmed(surface, sample.ray, rng)
    gain = zoom ** rng.uniform(0, 1.4)
    return noisy(surface, np.nan_to_num(sample.normals), sample.spacing, sample.ray, gain, rng)


def _spot(part: Part, rng: Rng) -> np.ndarray:
    """Anywhere on the surface, or on an edge: more often a shallow one, since those are rare and
    hard.
    """
    if part.lengths.sum() > 0 and rng.random() < 0.4:
        weight = part.lengths * np.where(part.angles < 60, 4, 1)
        return (
            rng.dirichlet([1, 1]) @ part.segments[rng.choice(len(weight), p=weight / weight.sum())]
        )
    return (
        rng.dirichlet([1, 1, 1])
        @ part.corners[rng.choice(len(part.areas), p=part.areas / part.areas.sum())]
    )


def _spread(
    corners: np.ndarray, segments: np.ndarray, radius: float, sampling: str, rng: Rng, uneven: bool
) -> _Sample:
    """Random points, evenly spread ones, or the vertices of a mesher that starts from the edges."""
    way = unit(rng.normal(size=3))
    contrast = rng.uniform(0, 0.45) * uneven
    blur = radius if sampling != "random" or rng.random() < 0.8 else 0.1

    def spacing_at(points: np.ndarray) -> np.ndarray:
        return np.exp(contrast * np.tanh(points @ way / blur))

    excess = {"random": 1, "even": 8, "mesh": 8}[sampling]
    points, face = scatter(corners, excess * np.exp(2 * contrast), rng)
    sample = _Sample(points, normals_of(corners)[face], spacing_at(points))
    chance = rng.random(len(points)) * np.exp(2 * contrast) * sample.spacing**2
    sample = sample[(chance < 1) & (np.linalg.norm(points, axis=1) < radius)]
    if sampling == "random" or not len(sample.points):
        return sample
    if sampling == "even":
        passes = 0.76 * np.array([2, 1.6, 1.35, 1.18, 1.08, 1] if rng.random() < 0.75 else [1.0])
        even = sample[keep_apart(sample.points, 0 * sample.normals, sample.spacing, passes, 0)]
    else:
        even = _meshed(sample, segments, spacing_at(segments[:, 0]), radius, rng)
    even.spacing = even.spacing * np.sqrt(len(sample.points) / excess / len(even.points))
    return even


def _meshed(
    dense: _Sample, segments: np.ndarray, spacing: np.ndarray, radius: float, rng: Rng
) -> _Sample:
    """Vertices right on the curves, then rows that advance from them."""
    pitch = rng.uniform(0.8, 1.15)
    counts = np.round(
        np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) / (pitch * spacing)
    ).astype(int)
    order = np.argsort(counts == 0, kind="stable")
    pieces = np.maximum(counts[order], 1)
    curve = split_segments(segments[order], pieces).reshape(-1, 3)
    local = np.repeat(spacing[order], 2 * pieces)
    if len(curve):
        gaps = local * np.repeat(np.where(counts[order] > 0, 0.3, 0.8 * pitch), 2 * pieces)
        kept = keep_apart(curve, 0 * curve, gaps, np.ones(1), 0) & (
            np.linalg.norm(curve, axis=1) < radius
        )
        curve, local = curve[kept], local[kept]
    front = distances_to(dense.points, segments) if len(curve) else dense.points[:, 0]
    dense = dense[np.argsort(front + rng.random(len(front)) * log_uniform(rng, 0.05, 2))]
    points = np.concatenate([curve, dense.points])
    normals = np.concatenate([0 * curve, dense.normals])
    both = _Sample(
        points, np.concatenate([np.nan * curve, dense.normals]), np.r_[local, dense.spacing]
    )
    return both[
        keep_apart(points, normals, both.spacing * rng.uniform(0.78, 0.9), np.ones(1), len(curve))
    ]


def _cast(
    corners: np.ndarray, axes: np.ndarray, pitch: np.ndarray, radius: float, hidden: bool, rng: Rng
) -> _Sample:
    """Hits of rays along -axes[2], `pitch` apart along the other two axes."""
    size = np.r_[pitch, 1]
    phase = np.r_[rng.random(2), 0]
    hits, face = cast_rays(corners @ axes.T / size + phase, int(radius / pitch.min()) + 1, hidden)
    normals = normals_of(corners)[face]
    spacing = np.sqrt(pitch.prod() / np.maximum(np.abs(normals @ axes[2]), 0.05))
    return _Sample((hits - phase) * size @ axes, normals, spacing, axes[2])


def _sight(corners: np.ndarray, rng: Rng) -> np.ndarray:
    facing = normals_of(corners)[np.linalg.norm(corners.mean(1), axis=1).argmin()]
    return unit(facing + rng.normal(size=3) * rng.uniform(0.2, 0.7))


def _framed(corners: np.ndarray, radius: float, rng: Rng) -> _Sample:
    """A depth camera's square pixels."""
    ray = _sight(corners, rng)
    across = unit(np.cross(ray, rng.normal(size=3)))
    view = _cast(
        corners,
        np.array([across, np.cross(ray, across), ray]),
        np.full(2, 0.85),
        radius,
        False,
        rng,
    )
    return view[np.abs(view.normals @ ray) > rng.uniform(0.15, 0.3)]


def _scanned(corners: np.ndarray, radius: float, rng: Rng) -> _Sample:
    """One view, or a few that overlap: scan lines, shadows, and no returns at grazing angles."""
    sight = _sight(corners, rng)
    count = rng.choice([1, 2, 3], p=(0.6, 0.27, 0.13))
    rays = unit(sight + rng.normal(size=(count, 3)) * 0.2 * (count > 1))
    stretch = log_uniform(rng, 1, rng.choice([1, 3, 4.5], p=(0.42, 0.45, 0.13)))
    pitch = 0.8 * count**0.5 * np.array([stretch, 1 / stretch])
    along = rng.normal(size=3)
    returned = 1.0 if rng.random() < 0.6 else rng.uniform(0.6, 1)
    grazing = rng.uniform(0.08, 0.3)
    views = []
    for ray in rays:
        across = unit(np.cross(ray, along + rng.normal(size=3) * rng.choice([0.03, 1])))
        view = _cast(
            corners, np.array([across, np.cross(ray, across), ray]), pitch, radius, False, rng
        )
        view.spacing = np.sqrt(
            pitch.prod() / returned / np.abs(view.normals @ rays.T).sum(1).clip(0.05)
        )
        views.append(
            view[(np.abs(view.normals @ ray) > grazing) & (rng.random(len(view.points)) < returned)]
        )
    return _Sample.joined(views, sight)


def _gridded(corners: np.ndarray, radius: float, rng: Rng) -> _Sample:
    """A regular grid on every side, as voxel filters and tomography leave."""
    axes = np.eye(3) if rng.random() < 0.5 else random_rotation(rng)
    views = []
    for turn in range(3):
        view = _cast(corners, np.roll(axes, turn, 0), np.ones(2), radius, True, rng)
        views.append(view[np.abs(view.normals @ np.roll(axes, turn, 0).T).argmax(1) == 2])
    return _Sample.joined(views, None)


def _seen_from_both_sides(segments: np.ndarray, sample: _Sample, zoom: int) -> np.ndarray:
    """An edge of which only one face was sampled is an open border."""
    some = sample[np.random.default_rng(0).random(len(sample.points)) < zoom**-2]
    if not len(some.points):
        return np.zeros(len(segments), bool)
    distance, near = scipy.spatial.cKDTree(some.points / zoom).query(
        segments.mean(1) / zoom, 24, distance_upper_bound=5
    )
    near = np.where(np.isinf(distance), near[:, :1], near) % len(some.points)
    agreement = np.abs((some.normals[near] * some.normals[near[:, :1]]).sum(2))
    return (agreement < np.cos(np.radians(17))).any(1) & (distance[:, 0] < 2.5)
