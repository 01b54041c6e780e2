"""Scanners at ground level: on cars and tripods, carried by hand, and in phones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...geometry.knn import nearest
from ...geometry.tree import build_tree
from ..part import log_uniform, rotation_about_z, undulation
from .rays import cast

Rng = np.random.Generator
_BLIND = 0.3  # metres, nearer than which no scanner measures
_TWIST = 0.05  # radians by which a pose is off, for each metre


@dataclass
class Rays:
    """What a scanner sends out. Rays of one sweep or station share an error of its pose."""

    poses: np.ndarray  # (s, 3) where each sweep was made
    ways: np.ndarray  # (s, n, 3) unit vectors
    reach: float
    noise: float  # along a ray
    misalignment: float  # of the sweeps


@dataclass
class Scan:
    points: np.ndarray
    blocks: np.ndarray  # the one that each point is on

    def __getitem__(self, rows: np.ndarray) -> Scan:
        return Scan(self.points[rows], self.blocks[rows])


def scan(blocks: np.ndarray, rays: Rays, rng: Rng) -> Scan:
    sweep = np.repeat(np.arange(len(rays.poses)), rays.ways.shape[1])
    ways = rays.ways.reshape(-1, 3)
    distances, hit = cast(blocks, rays.poses[sweep], ways, rays.reach, rng)
    met = (hit >= 0) & (distances > _BLIND)
    hit = hit[met]
    distances = distances[met] + rng.normal(size=len(hit)) * rays.noise
    believed = rays.poses + rng.normal(size=rays.poses.shape) * rays.misalignment * [1, 1, 0.5]
    twists = rng.normal(size=rays.poses.shape) * rays.misalignment * _TWIST
    ways = ways[met] + np.cross(twists[sweep[met]], ways[met])
    points = believed[sweep[met]] + ways * distances[:, None]
    rough = np.flatnonzero(blocks["rough"][hit])
    lumps = np.stack([undulation(rng, 5, 3)(points[rough]) for _ in range(3)], 1)
    lumps += rng.normal(size=lumps.shape) * 0.6
    points[rough] += lumps * blocks["rough"][hit[rough], None]
    leafy = np.flatnonzero(blocks["leaves"][hit])  # no crown is as round as its block
    sway = np.stack([undulation(rng, 1.6, 3)(points[leafy]) for _ in range(3)], 1)
    points[leafy] += sway * np.minimum(0.5 / blocks["leaves"][hit[leafy], None], 0.22)
    return Scan(points, hit)


def _ways(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    azimuth, elevation = np.broadcast_arrays(azimuth, elevation)
    level = np.cos(elevation)
    ways = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
    return ways.reshape(len(ways), -1, 3) + 1e-9


def spinning(path: np.ndarray, count: int, rng: Rng) -> Rays:
    """A fan of beams that turns about the vertical, at a few or many spots of a (p, 3) path."""
    beams, low, high = [
        (64, -24.8, 2),
        (64, -25, 15),
        (32, -30, 10),
        (128, -22, 22),
        (16, -15, 15),
    ][rng.choice(5, p=(0.4, 0.2, 0.15, 0.17, 0.08))]
    sweeps = int(rng.choice([1, 4, 10, 20], p=(0.1, 0.2, 0.45, 0.25)))
    share = min(sweeps * rng.uniform(0.004, 0.025), 1)
    poses = path[
        np.linspace(0.5 - share / 2, 0.5 + share / 2, sweeps).dot(len(path) - 1).astype(int)
    ]
    steps = min(count // (beams * sweeps), 2000)
    azimuth = (np.arange(steps) + rng.random((sweeps, beams, 1))) * 2 * np.pi / steps
    elevation = np.radians(np.linspace(low, high, beams))[:, None]
    sway = rng.normal(size=(sweeps, 1, 1)) * 0.004 * np.cos(azimuth)
    return Rays(
        poses,
        _ways(azimuth, elevation + sway),
        reach=rng.uniform(30, 70),
        noise=rng.uniform(0.008, 0.04),
        misalignment=rng.choice([0, rng.uniform(0.01, 0.05)], p=(0.3, 0.7)),
    )


def profiling(path: np.ndarray, count: int, rng: Rng) -> Rays:
    """One beam that turns across the path, or at a slant to it. Some look to one side alone, and
    see little ground.
    """
    profiles = int(np.linalg.norm(path[-1] - path[0]) / log_uniform(rng, 0.05, 0.35))
    along = np.linspace(0, len(path) - 1, profiles)
    poses = np.stack([np.interp(along, np.arange(len(path)), axis) for axis in path.T], 1)
    steps = min(count // profiles, int(log_uniform(rng, 200, 1500)))
    narrow = (-rng.uniform(0.15, 0.9), rng.uniform(0.5, 1.3))
    low, high = [(-np.pi, np.pi), (-1.7, 1.7), narrow][rng.choice(3, p=(0.5, 0.2, 0.3))]
    steps = int(steps * ((high - low) / 2 / np.pi) ** 0.5)
    elevation = np.tile(np.linspace(low, high, steps), (profiles, 1))
    heading = np.full((profiles, 1), rng.choice([-1, 1]) * np.pi / 2)
    slant = rng.choice([0, rng.uniform(0.4, 0.8)])
    heading[:: rng.integers(1, 3)] += 2 * slant
    ways = _ways(heading - slant, elevation)
    return Rays(poses, ways, rng.uniform(25, 70), log_uniform(rng, 0.003, 0.025), 0.002)


def tripod(stations: np.ndarray, count: int, rng: Rng) -> Rays:
    """Even steps of angle from each of the (s, 3) stations."""
    rows = int((count / len(stations) / 2.4) ** 0.5)
    azimuth = (np.arange(int(2.4 * rows)) + rng.random((len(stations), 1, 1))) * np.pi / 1.2 / rows
    elevation = np.linspace(-1.05, 1.5, rows)[:, None]
    return Rays(stations, _ways(azimuth, elevation), 80, log_uniform(rng, 0.001, 0.008), 0.002)


def walking(spots: np.ndarray, count: int, rng: Rng) -> Rays:
    """A SLAM scanner in all directions from many spots. Its drift doubles walls."""
    shape = (len(spots), count // len(spots))
    elevation = np.arcsin(rng.uniform(-0.9, rng.uniform(0.6, 1), shape))
    ways = _ways(rng.uniform(0, 2 * np.pi, shape), elevation)
    noise = rng.uniform(0.005, 0.022)
    return Rays(spots, ways, rng.uniform(15, 50), noise, log_uniform(rng, 0.002, 0.025))


def phone(spots: np.ndarray, count: int, rng: Rng) -> Rays:
    """A depth camera, aimed anywhere from each spot, but mostly downwards."""
    views = (len(spots), 1)
    shape = (len(spots), count // len(spots))
    azimuth = rng.uniform(0, 2 * np.pi, views) + rng.uniform(-0.6, 0.6, shape)
    aim = rng.uniform(-0.9, rng.choice([-0.1, 0.35, 0.9]), views)
    ways = _ways(azimuth, aim + rng.uniform(-0.45, 0.45, shape))
    noise = rng.uniform(0.002, 0.01)
    return Rays(spots, ways, rng.uniform(3.5, 5.5), noise, log_uniform(rng, 0.002, 0.015))


def one_per_cube(found: Scan, size: float, rng: Rng) -> Scan:
    """Thinned as survey software does it."""
    turned = found.points @ rotation_about_z(rng.choice([0, rng.uniform(0, 7)]))
    keys = np.floor(turned / size).astype(np.int64) @ np.array([1 << 40, 1 << 20, 1])
    order = rng.permutation(len(keys))
    return found[order[np.unique(keys[order], return_index=True)[1]]]


def fused(found: Scan, rng: Rng) -> Scan:
    """As the vertices of a phone's mesh: even, smoothed, a little warped, and with holes."""
    found = one_per_cube(found, rng.uniform(0.018, 0.045), rng)
    tree = build_tree(found.points)
    smoothed = tree.points[nearest(tree, int(rng.integers(4, 14)))].mean(1)
    points = smoothed[tree.inverse]
    for wavenumber, most in ((0.6, 0.03), (2, 0.014), (6, 0.006)):
        warp = np.stack([undulation(rng, wavenumber, 3)(points) for _ in range(3)], 1)
        points = points + warp * rng.uniform(0, most)
    is_hole = undulation(rng, rng.uniform(1, 4), 3)(points) > rng.uniform(1.2, 3)
    return Scan(points, found.blocks)[~is_hole]
