"""Reading a STEP file as triangles with their exact normals, through Open CASCADE."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from ..errors import EdgesegError, UsageError

SUFFIXES = (".step", ".stp")
_CHORD_GAP = 0.002  # of a curve's length, between it and a side of a triangle
_CHORD_TURN = 0.15  # radians, from one side to the next


def read_step(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """(t, 3, 3) the corners of the triangles of all solids, and the surface's normal at each."""
    import trimesh

    try:
        import cascadio
    except ImportError as error:
        raise UsageError(f"{path} needs a STEP reader. Run: pip install 'edgeseg[step]'") from error
    glb = cascadio.load(
        path.read_bytes(), tol_linear=_CHORD_GAP, tol_angular=_CHORD_TURN, tol_relative=True
    )
    corners = []
    normals = []
    scene = trimesh.load_scene(io.BytesIO(glb), "glb", process=False) if glb else trimesh.Scene()
    for node in scene.graph.nodes_geometry:
        placing, name = scene.graph[node]
        if isinstance(mesh := scene.geometry[name], trimesh.Trimesh):
            corners.append(trimesh.transform_points(mesh.vertices, placing)[mesh.faces])
            normals.append((mesh.vertex_normals @ placing[:3, :3].T)[mesh.faces])
    if not corners:
        raise EdgesegError(f"{path} is not a STEP file with faces, or is damaged.")
    return np.concatenate(corners), np.concatenate(normals)
