"""Reading OBJ, OFF and STL, whole.

Libraries' readers of the text formats round coordinates to float32, reorder an OBJ's vertices, or
fill a cut-off OFF with whatever was in memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..cloud import COLOURS
from ..geometry.polygons import triangulate
from .source import Loaded

_STL_HEADER = 84
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
Rows = Iterator[list[str]]
Mesh = tuple[list[list[float]], list[list[int]]]  # vertices, perhaps with colours, and polygons
_OBJ_EXTRAS = {"vn": "the normals", "vt": "the texture coordinates", "l": "the polylines"}


class MeshSource(Loaded):
    """A mesh's vertices are its cloud. They keep their order, and in OBJ and OFF their number."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        self.format = format = path.suffix.lower()[1:]
        if format == "stl" and self._is_binary_stl():
            table = self._binary_stl()
            corners = np.arange(len(table))
            sizes = np.full(len(table) // 3, 3)
        else:
            with self._rows() as rows:
                vertices, faces = {"obj": self._obj, "off": self._off, "stl": self._stl}[format](
                    rows
                )
            width = 6 if all(len(vertex) == 6 for vertex in vertices) else 3
            table = np.array([vertex[:width] for vertex in vertices])
            corners = (
                np.fromiter(chain.from_iterable(faces), float).clip(-1, 2**31).astype(np.int64)
            )
            sizes = np.array([len(face) for face in faces])
        if not len(table):
            raise self.error(
                f"has no vertices. It is cut off or empty, or is no {format.upper()} mesh."
            )
        self.check_faces(corners, len(table))
        triangles = triangulate(table[:, :3], corners, sizes)
        if format == "stl":  # which repeats each vertex for every face
            _, first, inverse = np.unique(table, axis=0, return_index=True, return_inverse=True)
            table = table[np.sort(first)]
            triangles = np.argsort(np.argsort(first))[inverse.ravel()][triangles]
        self.hold(dict(zip(("x", "y", "z", *COLOURS), table.T, strict=False)), triangles)

    def _is_binary_stl(self) -> bool:
        with open(self.path, "rb") as file:
            return b"\0" in file.read(4096)

    def _binary_stl(self) -> np.ndarray:
        """Some exporters pad the file's end."""
        held = (self.path.stat().st_size - _STL_HEADER) // _STL_FACET.itemsize
        count = int(np.fromfile(self.path, "<u4", 1, offset=_STL_HEADER - 4)[0]) if held >= 0 else 0
        if held < count:
            raise self.cut_off(max(held, 0), count, "faces")
        facets = np.fromfile(self.path, _STL_FACET, count, offset=_STL_HEADER)
        self.extras += ["the facets' colours"] * bool(count and np.ptp(facets["attribute"]))
        return facets["corners"].reshape(-1, 3).astype(float)

    @contextmanager
    def _rows(self) -> Iterator[Rows]:
        """The words of each line that has any. An error in the block names the line last read."""
        number = 0
        line = ""

        def words() -> Rows:
            nonlocal number, line
            begun = ""
            for number, line in enumerate(file, 1):  # noqa: B007
                text = begun + line.partition("#")[0].rstrip()
                begun = text[:-1] + " " if text.endswith("\\") else ""  # an OBJ row goes on
                if not begun and (cells := text.split()):
                    yield cells

        with open(self.path, encoding="utf-8-sig", errors="replace") as file:
            try:
                yield words()
            except (ValueError, IndexError) as error:
                raise self.error(
                    f"has a bad row on line {number:,}: {line.strip()[:80]!r}."
                ) from error

    def _obj(self, rows: Rows) -> Mesh:
        vertices = list[list[float]]()
        faces = []
        kinds = set()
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
        vertices = []
        last = ""
        for kind, *cells in rows:
            if (last := kind.lower()) == "vertex":
                vertices.append(_vertex(cells, []))
        if vertices and (last != "endsolid" or len(vertices) % 3):
            raise self.error("ends before its endsolid line. Copy or download it again.")
        return vertices, [[i, i + 1, i + 2] for i in range(0, len(vertices), 3)]


def _vertex(cells: list[str], colour: list[str]) -> list[float]:
    x, y, z = map(float, cells[:3])
    return [x, y, z, *map(float, colour)]
