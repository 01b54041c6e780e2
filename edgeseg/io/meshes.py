"""Reading OBJ, OFF and STL, whole.

Open3D reads binary STL. Its readers of the text formats round coordinates to float32, reorder an
OBJ's vertices, and fill a cut-off OFF with whatever was in memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from ..cloud import COLOURS
from .open3d_loader import import_open3d
from .source import Loaded

FACES = "the faces"
Rows = Iterator[list[str]]
Mesh = tuple[list[list[float]], list[list[int]]]  # vertices, perhaps with colours, and polygons
_OBJ_EXTRAS = {"vn": "the normals", "vt": "the texture coordinates", "l": "the polylines"}


class MeshSource(Loaded):
    """A mesh's vertices are its cloud. They keep their order, and in OBJ and OFF their number."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        self.format = format = path.suffix.lower()[1:]
        with open(path, "rb") as file:
            binary = format == "stl" and b"\0" in file.read(4096)
        if binary:
            mesh = import_open3d().io.read_triangle_mesh(str(path))
            table, triangles = np.asarray(mesh.vertices), np.asarray(mesh.triangles)
        else:
            with self._rows() as rows:
                vertices, faces = {"obj": self._obj, "off": self._off, "stl": self._stl}[format](
                    rows
                )
            width = 6 if all(len(vertex) == 6 for vertex in vertices) else 3
            table = np.array([vertex[:width] for vertex in vertices])
            fans = [
                (face[0], face[i], face[i + 1]) for face in faces for i in range(1, len(face) - 1)
            ]
            triangles = np.array(fans, float).clip(-1, 2**31).astype(np.int64).reshape(-1, 3)
        if not len(table):
            raise self.error(
                f"has no vertices. It is cut off or empty, or is no {format.upper()} mesh."
            )
        if len(triangles) and not 0 <= triangles.min() <= triangles.max() < len(table):
            raise self.error(
                "has a face with a vertex that it does not hold. It is cut off or damaged."
            )
        if format == "stl":  # which repeats each vertex for every face
            _, first, merged = np.unique(table, axis=0, return_index=True, return_inverse=True)
            table, triangles = (
                table[np.sort(first)],
                np.argsort(np.argsort(first))[merged.ravel()][triangles],
            )
        self.triangles = triangles
        self.extras += [FACES] * bool(len(triangles))
        self.hold(dict(zip(("x", "y", "z", *COLOURS), table.T, strict=False)))

    @contextmanager
    def _rows(self) -> Iterator[Rows]:
        """The words of each line that has any. An error in the block names the line last read."""
        number, line = 0, ""

        def words() -> Rows:
            nonlocal number, line
            for number, line in enumerate(file, 1):  # noqa: B007
                if cells := line.partition("#")[0].split():
                    yield cells

        with open(self.path, encoding="utf-8-sig", errors="replace") as file:
            try:
                yield words()
            except (ValueError, IndexError) as error:
                raise self.error(
                    f"has a bad row on line {number:,}: {line.strip()[:80]!r}."
                ) from error

    def _obj(self, rows: Rows) -> Mesh:
        vertices, faces, kinds = list[list[float]](), [], set()
        for kind, *cells in rows:
            if kind == "v":
                vertices.append(_vertex(cells, cells[3:6]))
            elif kind == "f":
                faces.append(
                    [
                        i - 1 if (i := int(cell.partition("/")[0])) > 0 else len(vertices) + i
                        for cell in cells
                    ]
                )
            kinds.add(kind)
        self.extras = [words for kind, words in _OBJ_EXTRAS.items() if kind in kinds]
        return vertices, faces

    def _off(self, rows: Rows) -> Mesh:
        flags, found, rest = " ".join(next(rows, [])).partition("OFF")
        if not found or flags not in ("", "C", "N", "CN", "NC"):
            raise self.error(
                "does not begin with OFF, COFF or NOFF. It is damaged, or of another format."
            )
        count, face_count = map(int, (rest.split() or next(rows, []))[:2])
        colour = slice(6, 9) if "N" in flags else slice(3, 6)
        vertices = [
            _vertex(cells, cells[colour] if "C" in flags else []) for cells in islice(rows, count)
        ]
        faces = [
            [int(cells[1 + i]) for i in range(int(cells[0]))] for cells in islice(rows, face_count)
        ]
        if len(vertices) < count:
            raise self.cut_off(len(vertices), count)
        if len(faces) < face_count:
            raise self.cut_off(len(faces), face_count, "faces")
        self.extras = ["the normals"] * ("N" in flags)
        return vertices, faces

    def _stl(self, rows: Rows) -> Mesh:
        vertices, last = [], ""
        for kind, *cells in rows:
            if (last := kind.lower()) == "vertex":
                vertices.append(_vertex(cells, []))
        if vertices and (last != "endsolid" or len(vertices) % 3):
            raise self.error("ends before its endsolid line. Copy or download it again.")
        return vertices, [[i, i + 1, i + 2] for i in range(0, len(vertices), 3)]


def _vertex(cells: list[str], colour: list[str]) -> list[float]:
    x, y, z = map(float, cells[:3])
    return [x, y, z, *map(float, colour)]
