"""PLY in its three encodings. Vertices are streamed, and other elements are copied byte for byte."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import plyfile

from ..cloud import Cloud
from .additions import Additions, Results
from .foreign import FACES, MeshSource
from .numbers import as_lines
from .source import MOST_HEADER, Source, unique_name
from .spool import Piece, Spool

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "f4": "float", "f8": "double"}
_TYPES = {name: np.dtype(code) for code, name in _NAMES.items()} | {np.dtype(code).name: np.dtype(code) for code in _NAMES}
_TYPES |= {"int64": np.dtype("i8"), "uint64": np.dtype("u8")}  # not standard, but some exporters write them
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _Element:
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
        self.elements: list[_Element] = []
        self.info: list[str] = []
        self._spool, self._pieces = Spool(), list[Piece]()
        with open(path, "rb") as file:
            self._read_header(file)
            self.vertex = next((element for element in self.elements if element.name == "vertex"), _Element("", 0, []))
            self.count = self.vertex.count
            self.types = {name: np.dtype(object) if name in self.vertex.lengths else kind for name, kind in self.vertex.types.items()}
            self.check_limits(self.count, len(self.types))
            self.find_axes(name for name in self.types if name not in self.vertex.lengths)
            for element in self.elements:
                element.start = file.tell()
                (self._pass_text if self.encoding == "ascii" else self._pass_binary)(file, element)
                element.end = file.tell()
        self.extras = [f"the {e.count:,} {e.name} elements" for e in self.elements if e is not self.vertex and e.count]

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
                rows = np.fromfile(self.path, kind, min(size, self.count - start), offset=self.vertex.start + start * kind.itemsize)
            yield self.cloud({name: rows[name] for name in self.types})

    def parsed(self) -> plyfile.PlyData:
        """The whole file in memory, with its lists."""
        try:
            return plyfile.PlyData.read(self.path)
        except (plyfile.PlyParseError, ValueError, OverflowError) as error:
            raise self.error(f"is damaged ({error}).") from error

    def _row(self, element: _Element) -> np.dtype:
        return np.dtype([(name, kind.newbyteorder(_ORDERS[self.encoding])) for name, kind in element.types.items()])

    def _read_header(self, file: BinaryIO) -> None:
        self.encoding = ""
        file.readline(MOST_HEADER)
        while (line := file.readline(MOST_HEADER).decode("utf-8", "surrogateescape")).strip() != "end_header":
            if not line or file.tell() > MOST_HEADER:
                raise self.error("has no end to its header within 1 MiB. It is cut off, or is not PLY.")
            match line.split():
                case []:
                    pass
                case ["comment", *_]:
                    self.read_comments([line.strip()[8:]])
                case ["obj_info", *_]:
                    self.info.append(line.strip())
                case ["format", encoding, _] if encoding in _ORDERS:
                    self.encoding = encoding
                case ["element", name, count] if count.isdecimal() and len(count) < 20:
                    self.elements.append(_Element(name, int(count), [line.strip()]))
                case ["property", *kinds, name] if self.elements and name not in self.elements[-1].types and _known(kinds):
                    self.elements[-1].lines.append(line.strip())
                    self.elements[-1].types[name] = _TYPES[kinds[-1]]
                    if kinds[0] == "list":
                        self.elements[-1].lengths[name] = _TYPES[kinds[1]]
                case _:
                    raise self.error(f"has a header line that is not PLY, or repeats a name: {line.strip()[:80]!r}.")
        if not self.encoding:
            raise self.error("names no encoding in its header.")

    def _things(self, element: _Element) -> str:
        return "points" if element is self.vertex else f"{element.name} elements"

    def _pass_text(self, file: BinaryIO, element: _Element) -> None:
        lines, size = filter(bytes.strip, iter(lambda: file.readline(MOST_HEADER), b"")), self.batch_size()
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
                if any(to.kind != "f" and not (v.is_integer() and np.iinfo(to).min <= v <= np.iinfo(to).max) for v, to in numbers):
                    raise ValueError("out of range")
                rows[index] = tuple(value for value, _ in numbers)
            except ValueError as error:
                shown = line.strip()[:80].decode(errors="replace")
                raise self.error(f"has a vertex that does not fit its header: number {start + index + 1:,}, {shown!r}.") from error
        return rows

    def _pass_binary(self, file: BinaryIO, element: _Element) -> None:
        left = self.path.stat().st_size - element.start
        if not element.lengths:
            size = self._row(element).itemsize
            found, length = min(element.count, left // size) if size else element.count, element.count * size
        else:
            from .ply_lists import measure_rows

            layout = [(element.lengths[name].itemsize if name in element.lengths else 0, kind.itemsize) for name, kind in element.types.items()]
            data = np.memmap(self.path, mode="r")[element.start :]
            found, length = measure_rows(np.asarray(data), np.array(layout), min(element.count, left + 1), self.encoding.endswith("big_endian"))
        if found < element.count:
            raise self.cut_off(found, element.count, self._things(element))
        file.seek(length, 1)


def _known(kinds: list[str]) -> bool:
    if len(kinds) == 3 and kinds[0] == "list":
        return kinds[1] in _TYPES and _TYPES[kinds[1]].kind != "f" and kinds[2] in _TYPES
    return len(kinds) == 1 and kinds[0] in _TYPES


def write_ply(source: Source, path: Path, additions: Additions, results: Results) -> None:
    original = source if isinstance(source, PlySource) else None
    names, types = _columns(source, additions)
    lengths = {names[name]: kind for name, kind in original.vertex.lengths.items()} if original else {}
    vertex = _Element("vertex", source.count, [f"element vertex {source.count}"])
    for name, kind in types.items():
        as_list = f"list {_type_name(lengths[name])} " if name in lengths else ""
        vertex.lines.append(f"property {as_list}{_type_name(kind)} {name}")
    elements = [vertex if element is original.vertex else element for element in original.elements] if original else [vertex]
    triangles = source.triangles if isinstance(source, MeshSource) else np.empty((0, 3))
    encoding = original.encoding if original else "binary_little_endian"
    comments = [f"comment {' '.join(comment.splitlines())}" for comment in (*source.comments, additions.mark) if comment]
    header = ["ply", f"format {encoding} 1.0", *comments, *(original.info if original else [])]
    header += [*(line for element in elements for line in element.lines)]
    if len(triangles):
        header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
    if not original:
        additions.report_lost(source, "PLY", (extra for extra in source.extras if extra != FACES))

    with open(path, "xb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode("utf-8", "surrogateescape"))
        for element in elements:
            if element is not vertex:
                _copy(source.path, element, file)
                continue
            for cloud, values in results:
                columns = {new: cloud.fields[name] for name, new in names.items()} | values
                file.write(_encode(columns, types, lengths, encoding))
        faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
        faces["count"], faces["corners"] = 3, triangles
        file.write(faces.tobytes())


def _type_name(kind: np.dtype) -> str:
    return _NAMES.get(kind.str[1:], kind.name)


def _columns(source: Source, additions: Additions) -> tuple[dict[str, str], dict[str, np.dtype]]:
    """The output's name for each input field that PLY can hold, and the type of every output field."""
    carried = additions.carried(source)
    if isinstance(source, PlySource):
        return carried, {new: source.vertex.types[name] for name, new in carried.items()} | additions.types
    names = dict(zip(source.axes, "xyz", strict=True))
    for name, new in carried.items():
        if name not in names and source.types[name].kind in "biuf":
            names[name] = unique_name(re.sub(r"[^!-~]", "_", new) or "field", [*names.values(), *additions.types])
    additions.report_lost(source, "PLY", (f"the text field {name}" for name in carried if name not in names))
    types = {new: source.types[name] if source.types[name].str[1:] in _NAMES else np.dtype("f8") for name, new in names.items()}
    wide = [name for name in names if source.types[name].str[1:] in ("i8", "u8")]
    large = {name for cloud in (source.batches() if wide else ()) for name in wide if (np.abs(cloud.fields[name]) > 2**53).any()}
    additions.report_lost(source, "PLY", (f"the last digits of {name}" for name in sorted(large)))
    return names, types | additions.types


def _encode(columns: dict[str, np.ndarray], types: dict[str, np.dtype], lengths: dict[str, np.dtype], encoding: str) -> bytes | memoryview:
    order = _ORDERS[encoding]
    if encoding == "ascii":
        for name in lengths:
            columns[name] = np.array([" ".join(map(str, [len(row), *row])) for row in columns[name]])
        return as_lines([columns[name] for name in types], " ").encode()
    if not lengths:
        rows = np.empty(len(columns[next(iter(types))]), [(name, kind.newbyteorder(order)) for name, kind in types.items()])
        for name in types:
            rows[name] = columns[name]
        return rows.view(np.uint8).data
    parts = []
    for row in zip(*(columns[name] for name in types), strict=True):
        for (name, kind), value in zip(types.items(), row, strict=True):
            if name in lengths:
                parts.append(np.array(len(value), lengths[name].newbyteorder(order)).tobytes())
            parts.append(np.array(value, kind.newbyteorder(order)).tobytes())
    return b"".join(parts)


def _copy(path: Path, element: _Element, target: BinaryIO) -> None:
    with open(path, "rb") as file:
        file.seek(element.start)
        for at in range(element.start, element.end, 1 << 24):
            target.write(file.read(min(1 << 24, element.end - at)))
