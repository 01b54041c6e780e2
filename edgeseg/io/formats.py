"""The table of formats, and opening or writing a file of any of them."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..errors import EdgesegError
from .additions import Additions, Results
from .atomic import whole_or_nothing
from .e57 import E57Source
from .gltf import GlbSource
from .las import LasSource
from .las_writer import write_las
from .meshes import MeshSource
from .pcd import PcdSource
from .ply import PlySource
from .ply_writer import write_ply
from .source import Loaded, Source
from .spool import scratch_file
from .text import TextSource
from .text_writer import write_text


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    read: Callable[[Path, str], Source]  # from the file, and what messages call it
    # The last is the suffix.
    write: Callable[[Source, Path, Additions, Results, str], None] | None = None
    # A pattern for the first bytes of a file, if all files of the format match it.
    signature: bytes | None = None
    hint: bytes | None = None  # the same, if only some do
    # It may be read while another thread imports torch. SciPy fails on a half-imported torch.
    reads_without_scipy: bool = False


FORMATS = (
    Format(
        (".ply",),
        PlySource,
        write_ply,
        signature=rb"(\xef\xbb\xbf)?\s*ply\s",
        reads_without_scipy=True,
    ),
    Format((".las", ".laz"), LasSource, write_las, signature=rb"LASF", reads_without_scipy=True),
    Format((".xyz", ".txt", ".csv", ".asc", ".pts"), TextSource, write_text),
    Format((".pcd",), PcdSource, hint=rb"# \.PCD"),
    Format((".e57",), E57Source, signature=rb"ASTM-E57"),
    Format((".obj", ".stl", ".off"), MeshSource),
    Format((".glb",), GlbSource, signature=rb"glTF"),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
READABLE = tuple(_BY_SUFFIX)
READ_AHEAD = tuple(suffix for suffix, format in _BY_SUFFIX.items() if format.reads_without_scipy)
WRITABLE = tuple(suffix for suffix, format in _BY_SUFFIX.items() if format.write)


def open_source(path: Path, name: str | None = None, columns: str | None = None) -> Source:
    """`columns` says what those of a text file are."""
    name = name or str(path)
    format = _format_of(path, name)
    return TextSource(path, name, columns) if format.read is TextSource else format.read(path, name)


def own_suffix(path: Path, name: str) -> str:
    """For a file that has none."""
    return (
        ".xyz"
        if _format_of(path, name).read is TextSource
        else f".{open_source(path, name).format}"
    )


def _format_of(path: Path, name: str) -> Format:
    """A file's first bytes decide its format where they can, and else its extension."""
    if os.path.isdir(path):
        raise EdgesegError(
            f"{name} is a "
            f"folder{'' if os.access(path, os.R_OK | os.X_OK) else ' that may not be read'}."
        )
    if os.path.islink(path) and not os.path.exists(path):
        raise EdgesegError(f"{name} is a link to {os.readlink(path)}, which does not exist.")
    if not path.is_file():
        raise EdgesegError(f"{name} {'is not a file' if path.exists() else 'does not exist'}.")
    with open(path, "rb") as file:
        head = file.read(16)
    if not head:
        raise EdgesegError(f"{name} is empty: it has no bytes at all.")
    for format in FORMATS:
        if (pattern := format.signature or format.hint) and re.match(pattern, head):
            return format
    suffix = path.suffix.lower() or ".xyz"
    if suffix not in _BY_SUFFIX:
        raise EdgesegError(
            f"{name} is of no format that edgeseg reads. Those are: {' '.join(READABLE)}"
        )
    if _BY_SUFFIX[suffix].signature:
        raise EdgesegError(
            f"{name} does not begin as a {suffix[1:].upper()} file does. "
            "It is damaged, or of another format."
        )
    return _BY_SUFFIX[suffix]


def read_whole(source: Source) -> Cloud:
    batches = list(source.batches())
    fields = {
        name: np.concatenate([batch.fields[name] for batch in batches] or [np.empty(0, kind)])
        for name, kind in source.types.items()
    }
    cloud = source.cloud(fields)
    cloud.faces = triangles if len(triangles := source.triangles()) else None
    return cloud


def write(source: Source, path: Path, suffix: str, additions: Additions, results: Results) -> None:
    """Write all of `source` with the new fields to a new file, in the format that `suffix` stands
    for.
    """
    writer = _BY_SUFFIX[suffix.lower()].write
    assert writer, "outputs are planned with WRITABLE"
    writer(source, path, additions, results, suffix.lower())


def save_points(path: Path, source: Source, overwrite: bool = True) -> None:
    """Write a cloud that holds no results, and so carries no mark."""
    with whole_or_nothing(path, overwrite) as draft:
        write(
            source,
            draft,
            path.suffix,
            Additions({}, {}, ""),
            ((cloud, {}) for cloud in source.batches()),
        )


def from_arrays(
    points: np.ndarray,
    fields: dict[str, np.ndarray],
    name: str = "the cloud",
    triangles: np.ndarray | None = None,
) -> Source:
    source = Loaded(Path(), name)
    source.format = "arrays"
    source.hold(dict(zip("xyz", points.T, strict=True)) | fields, triangles)
    return source


@contextmanager
def standard_input(wanted: bool) -> Iterator[Path | None]:
    """A copy in a file, since it is read more than once."""
    if not wanted:
        yield None
        return
    with scratch_file() as path:
        with open(path, "wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield path
