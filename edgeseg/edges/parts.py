"""Reading a part with known edges: a CAD part in STEP or .npz, a mesh, or a mesh of ABC."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from ..errors import EdgesegError
from ..io import step
from ..io.datasets import abc_curves
from ..io.formats import open_source
from ..synthetic.part import Part


def read_part(path: Path) -> Part | None:
    """None for a cloud without faces, or with edge labels of its own."""
    if path.suffix.lower() == ".npz":
        part = _stored(path)
    elif path.suffix.lower() in step.SUFFIXES:
        part = Part.from_normals(*step.read_step(path))
    elif (
        path.suffix.lower() not in (".obj", ".stl", ".off", ".ply", ".glb")
        or (mesh := _mesh(path)) is None
    ):
        return None
    elif (curves := abc_curves(path)) is None:
        part = Part.from_mesh(*mesh)
    else:
        vertices, triangles = mesh
        pairs = np.concatenate(
            [np.empty((0, 2), int), *(np.c_[curve[:-1], curve[1:]] for curve in curves)]
        )
        pairs = pairs[((pairs >= 0) & (pairs < len(vertices))).all(1)]
        part = Part(vertices[triangles], vertices[pairs], np.full(len(pairs), 90.0))
    if not (0 < part.areas.sum() < np.inf and np.isfinite(part.segments).all()):
        raise EdgesegError(f"{path} has no surface to sample, or vertices that are not numbers.")
    return part


def _stored(path: Path) -> Part:
    try:
        with np.load(path) as file:
            if "edge_segments" not in file:
                return Part.from_mesh(
                    file["vertices"].reshape(-1, 3), file["triangles"].reshape(-1, 3)
                )
            segments = file["edge_segments"].astype(float).reshape(-1, 2, 3)
            angles = (
                file["edge_angle"].reshape(len(segments))
                if "edge_angle" in file
                else np.full(len(segments), 90.0)
            )
            return Part(
                file["vertices"].astype(float)[file["triangles"]].reshape(-1, 3, 3),
                segments,
                angles,
            )
    except (KeyError, IndexError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise EdgesegError(
            f"{path} is not a part: it needs the arrays vertices and triangles."
        ) from error


def _mesh(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    source = open_source(path)
    if "edge" in source.types or not len(triangles := source.triangles()):
        return None
    return np.concatenate([cloud.points for cloud in source.batches()]), triangles
