"""Reading GLB, whole, through trimesh."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np

from ..cloud import COLOURS
from .source import Loaded

_PACKED = (b"KHR_draco_mesh_compression", b"EXT_meshopt_compression")


class GlbSource(Loaded):
    """All meshes and clouds of the scene as one, each in its place. glTF is in metres,
    with y up.
    """

    format = "glb"

    def __init__(self, path: Path, name: str) -> None:
        import trimesh

        super().__init__(path, name)
        try:
            with open(path, "rb") as file:
                (length,) = struct.unpack("<12xI4x", file.read(20))
                description = file.read(length)
                if any(extension in description for extension in _PACKED):
                    raise self.error(
                        "is compressed with Draco or meshopt. Export it without compression."
                    )
                file.seek(0)
                # An empty resolver keeps it from opening other files that this one names.
                scene = trimesh.load_scene(
                    file, "glb", resolver={}, process=False, skip_materials=True
                )
                parts = [
                    part
                    for part in scene.dump()
                    if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)
                ]
        except (ValueError, KeyError, IndexError, TypeError, AssertionError, struct.error) as error:
            raise self.error(
                f"is cut off or damaged ({error}). Copy or export it again."
            ) from error
        if not parts:
            raise self.error("holds no mesh and no points.")

        starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = [
            part.faces + start
            for part, start in zip(parts, starts, strict=False)
            if isinstance(part, trimesh.Trimesh)
        ]
        fields = dict(zip("xyz", np.concatenate([part.vertices for part in parts]).T, strict=True))
        if all(part.visual is not None and part.visual.kind == "vertex" for part in parts):
            colours = np.concatenate([part.visual.vertex_colors for part in parts])  # type: ignore[union-attr]
            fields |= dict(zip(COLOURS, colours.T, strict=False))
        self.hold(fields, np.concatenate(faces) if faces else None)
        self.extras += ["the textures"] * (b'"images"' in description)
        self.extras += ["the normals"] * (b'"NORMAL"' in description)
        self.georeference = self.georeference.in_units("m")
