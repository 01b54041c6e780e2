"""Reading PLY in its three encodings. Vertices are streamed; of other elements, only the place is
noted.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import plyfile

from ..cloud import Cloud
from ..geometry.polygons import triangulate
from .source import MOST_HEADER, Source
from .spool import Piece, Spool

TYPE_NAMES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: np.dtype(code) for code, name in TYPE_NAMES.items()} | {
    np.dtype(code).name: np.dtype(code) for code in TYPE_NAMES
}
# Not standard, but some exporters write them.
_TYPES |= {"int64": np.dtype("i8"), "uint64": np.dtype("u8")}
ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}


@dataclass
class Element:
    name: str
    count: int
    lines: list[str]  # of the header
    types: dict[str, np.dtype] = field(default_factory=dict)
    lengths: dict[str, np.dtype] = field(default_factory=dict)  # the type of each list's length
    start: int = 0  # in bytes
    end: int = 0


class PlySource(Source):
    format = "ply"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        self.elements: list[Element] = []
        self.info: list[str] = []
        self._spool = Spool()
        self._pieces = list[Piece]()
        with open(path, "rb") as file:
            self._read_header(file)
            self.vertex = next(
                (element for element in self.elements if element.name == "vertex"),
                Element("", 0, []),
            )
            self.count = self.vertex.count
            self.types = {
                name: np.dtype(object) if name in self.vertex.lengths else kind
                for name, kind in self.vertex.types.items()
            }
            self.check_limits(self.count, len(self.types))
            self.find_axes(name for name in self.types if name not in self.vertex.lengths)
            for element in self.elements:
                element.start = file.tell()
                (self._pass_text if self.encoding == "ascii" else self._pass_binary)(file, element)
                element.end = file.tell()
        self.extras = [
            f"the {e.count:,} {e.name} elements"
            for e in self.elements
            if e is not self.vertex and e.count
        ]

    def batches(self) -> Iterator[Cloud]:
        size = self.batch_size()
        whole = self.parsed()["vertex"].data if self.vertex.lengths else None
        for index, start in enumerate(range(0, self.count, size)):
            if whole is not None:
                rows = whole[start : start + size]
            elif self.encoding == "ascii":
                rows = self._spool.get(self._pieces[index])
            else:
                kind = self._row(self.vertex)
                rows = np.fromfile(
                    self.path,
                    kind,
                    min(size, self.count - start),
                    offset=self.vertex.start + start * kind.itemsize,
                )
            yield self.cloud({name: rows[name] for name in self.types})

    def triangles(self) -> np.ndarray:
        face = next(
            (element for element in self.elements if element.name == "face" and element.count), None
        )
        name = next(
            (name for name in ("vertex_indices", "vertex_index") if face and name in face.lengths),
            None,
        )
        if not (face and name and self.count):
            return super().triangles()
        triangle_size = (
            sum(kind.itemsize for kind in (*face.types.values(), *face.lengths.values()))
            + 2 * face.types[name].itemsize
        )
        if self.encoding != "ascii" and face.end - face.start == face.count * triangle_size:
            corners = np.array(self.parsed({"face": {name: 3}})["face"][name]).ravel()
            sizes = np.full(face.count, 3)
        else:
            polygons = self.parsed()["face"][name]
            corners = np.concatenate(polygons)
            sizes = np.fromiter(map(len, polygons), int)
        self.check_faces(corners, self.count)
        return triangulate(
            np.concatenate([cloud.points for cloud in self.batches()]), corners, sizes
        )

    def parsed(self, list_lengths: dict[str, dict[str, int]] | None = None) -> plyfile.PlyData:
        """The whole file in memory, with its lists. Those of known lengths are read far faster."""
        try:
            return plyfile.PlyData.read(self.path, known_list_len=list_lengths or {})
        except (plyfile.PlyParseError, ValueError, OverflowError) as error:
            raise self.error(f"is damaged ({error}).") from error

    def _row(self, element: Element) -> np.dtype:
        return np.dtype(
            [
                (name, kind.newbyteorder(ORDERS[self.encoding]))
                for name, kind in element.types.items()
            ]
        )

    def _read_header(self, file: BinaryIO) -> None:
        self.encoding = ""
        file.readline(MOST_HEADER)
        while (
            line := file.readline(MOST_HEADER).decode("utf-8", "surrogateescape")
        ).strip() != "end_header":
            if not line or file.tell() > MOST_HEADER:
                raise self.error(
                    "has no end to its header within 1 MiB. It is cut off, or is not PLY."
                )
            match line.split():
                case []:
                    pass
                case ["comment", *_]:
                    self.read_comments([line.strip()[8:]])
                case ["obj_info", *_]:
                    self.info.append(line.strip())
                case ["format", encoding, _] if encoding in ORDERS:
                    self.encoding = encoding
                case ["element", name, count] if count.isdecimal() and len(count) < 20:
                    self.elements.append(Element(name, int(count), [line.strip()]))
                case ["property", *kinds, name] if (
                    self.elements and name not in self.elements[-1].types and _known(kinds)
                ):
                    self.elements[-1].lines.append(line.strip())
                    self.elements[-1].types[name] = _TYPES[kinds[-1]]
                    if kinds[0] == "list":
                        self.elements[-1].lengths[name] = _TYPES[kinds[1]]
                case _:
                    raise self.error(
                        "has a header line that is not PLY, or repeats a name: "
                        f"{line.strip()[:80]!r}."
                    )
        if not self.encoding:
            raise self.error("names no encoding in its header.")

    def _things(self, element: Element) -> str:
        return "points" if element is self.vertex else f"{element.name} elements"

    def _pass_text(self, file: BinaryIO, element: Element) -> None:
        lines = filter(bytes.strip, iter(lambda: file.readline(MOST_HEADER), b""))
        size = self.batch_size()
        for start in range(0, element.count if element.types else 0, size):
            rows = list(islice(lines, min(size, element.count - start)))
            if start + len(rows) < min(start + size, element.count):
                raise self.cut_off(start + len(rows), element.count, self._things(element))
            if element is self.vertex and not element.lengths:
                self._pieces.append(self._spool.put(self._parse(rows, start)))

    def _parse(self, lines: list[bytes], start: int) -> np.ndarray:
        kind = self._row(self.vertex)
        try:
            return np.loadtxt(lines, kind, comments=None, ndmin=1)
        except ValueError:  # perhaps only a whole number written as 255.0
            rows = np.empty(len(lines), kind)
        for index, line in enumerate(lines):
            try:
                numbers = list(zip(map(float, line.split()), self.types.values(), strict=True))
                if any(
                    to.kind != "f"
                    and not (v.is_integer() and np.iinfo(to).min <= v <= np.iinfo(to).max)
                    for v, to in numbers
                ):
                    raise ValueError("out of range")
                rows[index] = tuple(value for value, _ in numbers)
            except ValueError as error:
                shown = line.strip()[:80].decode(errors="replace")
                raise self.error(
                    "has a vertex that does not fit its header: "
                    f"number {start + index + 1:,}, {shown!r}."
                ) from error
        return rows

    def _pass_binary(self, file: BinaryIO, element: Element) -> None:
        left = self.path.stat().st_size - element.start
        if not element.lengths:
            size = self._row(element).itemsize
            found = min(element.count, left // size) if size else element.count
            length = element.count * size
        else:
            from .ply_lists import measure_rows

            layout = [
                (element.lengths[name].itemsize if name in element.lengths else 0, kind.itemsize)
                for name, kind in element.types.items()
            ]
            data = np.memmap(self.path, mode="r")[element.start :]
            found, length = measure_rows(
                np.asarray(data),
                np.array(layout),
                min(element.count, left + 1),
                self.encoding.endswith("big_endian"),
            )
        if found < element.count:
            raise self.cut_off(found, element.count, self._things(element))
        file.seek(length, 1)


def _known(kinds: list[str]) -> bool:
    if len(kinds) == 3 and kinds[0] == "list":
        return kinds[1] in _TYPES and _TYPES[kinds[1]].kind != "f" and kinds[2] in _TYPES
    return len(kinds) == 1 and kinds[0] in _TYPES
