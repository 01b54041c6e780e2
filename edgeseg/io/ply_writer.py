"""Writing PLY. A PLY input keeps its encoding, and its other elements are copied byte for byte."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .additions import Additions, Results
from .numbers import as_lines
from .ply import ORDERS, TYPE_NAMES, Element, PlySource
from .source import FACES, Source, unique_name


def write_ply(
    source: Source, path: Path, additions: Additions, results: Results, suffix: str
) -> None:
    original = source if isinstance(source, PlySource) else None
    names, types = _columns(source, additions)
    lengths = (
        {names[name]: kind for name, kind in original.vertex.lengths.items()} if original else {}
    )
    vertex = Element("vertex", source.count, [f"element vertex {source.count}"])
    for name, kind in types.items():
        as_list = f"list {_type_name(lengths[name])} " if name in lengths else ""
        vertex.lines.append(f"property {as_list}{_type_name(kind)} {name}")
    elements = (
        [vertex if element is original.vertex else element for element in original.elements]
        if original
        else [vertex]
    )
    triangles = np.empty((0, 3)) if original else source.triangles()
    encoding = original.encoding if original else "binary_little_endian"
    comments = [
        f"comment {' '.join(comment.splitlines())}"
        for comment in (*source.comments, additions.mark)
        if comment
    ]
    header = ["ply", f"format {encoding} 1.0", *comments, *(original.info if original else [])]
    header += [*(line for element in elements for line in element.lines)]
    if len(triangles):
        header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
    if not original:
        additions.report_lost(source, "PLY", (extra for extra in source.extras if extra != FACES))

    with open(path, "wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode("utf-8", "surrogateescape"))
        for element in elements:
            if element is not vertex:
                _copy(source.path, element, file)
                continue
            for cloud, values in results:
                columns = {new: cloud.fields[name] for name, new in names.items()} | values
                file.write(_encode(columns, types, lengths, encoding))
        faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
        faces["count"] = 3
        faces["corners"] = triangles
        file.write(faces.tobytes())


def _type_name(kind: np.dtype) -> str:
    return TYPE_NAMES.get(kind.str[1:], kind.name)


def _columns(source: Source, additions: Additions) -> tuple[dict[str, str], dict[str, np.dtype]]:
    """The output's name for each input field that PLY can hold, and the type of every
    output field.
    """
    carried = additions.carried(source)
    if isinstance(source, PlySource):
        return carried, {
            new: source.vertex.types[name] for name, new in carried.items()
        } | additions.types
    names = dict(zip(source.axes, "xyz", strict=True))
    for name, new in carried.items():
        if name not in names and source.types[name].kind in "biuf":
            names[name] = unique_name(
                re.sub(r"[^!-~]", "_", new) or "field", [*names.values(), *additions.types]
            )
    additions.report_lost(
        source, "PLY", (f"the text field {name}" for name in carried if name not in names)
    )
    types = {
        new: source.types[name] if source.types[name].str[1:] in TYPE_NAMES else np.dtype("f8")
        for name, new in names.items()
    }
    wide = [name for name in names if source.types[name].str[1:] in ("i8", "u8")]
    large = {
        name
        for cloud in (source.batches() if wide else ())
        for name in wide
        if (np.abs(cloud.fields[name]) > 2**53).any()
    }
    additions.report_lost(source, "PLY", (f"the last digits of {name}" for name in sorted(large)))
    return names, types | additions.types


def _encode(
    columns: dict[str, np.ndarray],
    types: dict[str, np.dtype],
    lengths: dict[str, np.dtype],
    encoding: str,
) -> bytes | memoryview:
    order = ORDERS[encoding]
    if encoding == "ascii":
        for name in lengths:
            columns[name] = np.array(
                [" ".join(map(str, [len(row), *row])) for row in columns[name]]
            )
        return as_lines([columns[name] for name in types], " ").encode()
    if not lengths:
        rows = np.empty(
            len(columns[next(iter(types))]),
            [(name, kind.newbyteorder(order)) for name, kind in types.items()],
        )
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


def _copy(path: Path, element: Element, target: BinaryIO) -> None:
    with open(path, "rb") as file:
        file.seek(element.start)
        for at in range(element.start, element.end, 1 << 24):
            target.write(file.read(min(1 << 24, element.end - at)))
