"""Small inputs, written by other libraries than the one under test."""

import sys

import laspy
import numpy as np
from plyfile import PlyData, PlyElement

EDGESEG = [sys.executable, "-m", "edgeseg"]


def cube(count=3000, noise=0.0, seed=0):
    """Points on a cube of side 2, and their distances to its edges in spacings."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), rng.integers(3, size=count)] = rng.choice([-1, 1], count)
    spacing = (24 / count) ** 0.5
    return points + rng.normal(size=points.shape) * noise * spacing, (
        1 - np.sort(np.abs(points), 1)[:, 1]
    ) / spacing


def f1(predicted, true):
    return 2 * np.sum((predicted > 0) & (true > 0)) / (np.sum(predicted > 0) + np.sum(true > 0))


def iou(predicted, true):
    return np.sum(predicted & true) / np.sum(predicted | true)


def write_ply(path, points, extra=(), options=None, **fields):
    columns = dict(zip("xyz", np.asarray(points).T, strict=True)) | fields
    vertex = np.rec.fromarrays(list(columns.values()), names=list(columns))
    PlyData([PlyElement.describe(vertex, "vertex"), *extra], **options or {}).write(path)


def vertices(path):
    return PlyData.read(path)["vertex"].data


def make_las(points, point_format=6, version="1.4", scale=0.001, **fields):
    las = laspy.LasData(laspy.LasHeader(point_format=point_format, version=version))
    las.header.scales = np.broadcast_to(scale, 3).astype(float)
    las.header.offsets = np.floor(points.min(0)) if len(points) else np.zeros(3)
    las.x, las.y, las.z = points.T
    for name, values in fields.items():
        las[name] = values
    return las


def with_keys(las, **keys):
    """GeoTIFF keys, given as k3072=32632."""
    entries = [(1, 1, 0, len(keys)), *((int(key[1:]), 0, 1, value) for key, value in keys.items())]
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()))
    return las


def classes(path):
    return np.asarray(laspy.read(path).classification)
