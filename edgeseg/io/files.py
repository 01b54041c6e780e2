"""Opening and writing a file of any format."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..errors import EdgesegError
from .additions import Additions, Results
from .atomic import whole_or_nothing
from .e57 import E57Source
from .las import LasSource
from .las_writer import write_las
from .meshes import MeshSource
from .pcd import PcdSource
from .ply import PlySource
from .ply_writer import write_ply
from .source import Loaded, Source
from .suffixes import MESHES, READABLE, TEXT
from .text import TextSource, write_text


def open_source(path: Path, name: str | None = None) -> Source:
    """A file's first bytes decide its format where they can, and else its extension."""
    name, suffix = name or str(path), path.suffix.lower()
    if not path.is_file():
        raise EdgesegError(f"{name} {'is not a file' if path.exists() else 'does not exist'}.")
    with open(path, "rb") as file:
        head = file.read(16)
    if not head:
        raise EdgesegError(f"{name} is empty: it has no bytes at all.")
    if head.startswith(b"LASF"):
        return LasSource(path, name)
    if head.removeprefix(b"\xef\xbb\xbf").split()[:1] == [b"ply"]:
        return PlySource(path, name)
    if head.startswith(b"ASTM-E57"):
        return E57Source(path, name)
    if suffix == ".pcd" or head.startswith(b"# .PCD"):
        return PcdSource(path, name)
    if suffix in MESHES:
        return MeshSource(path, name, suffix[1:])
    if suffix in TEXT or not suffix:
        return TextSource(path, name)
    if suffix in READABLE:
        raise EdgesegError(
            f"{name} does not begin as a {suffix[1:].upper()} file does. It is damaged, or of another format."
        )
    raise EdgesegError(f"{name} is of no format that edgeseg reads. Those are: {' '.join(READABLE)}")


def read_whole(source: Source) -> Cloud:
    batches = list(source.batches())
    fields = {
        name: np.concatenate([batch.fields[name] for batch in batches] or [np.empty(0, kind)])
        for name, kind in source.types.items()
    }
    return source.cloud(fields)


def write(source: Source, path: Path, additions: Additions, results: Results) -> None:
    """Write all of `source` with the new fields, in the format of the path's extension."""
    suffix = path.suffix.lower()
    with whole_or_nothing(path) as draft:
        if suffix == ".ply":
            write_ply(source, draft, additions, results)
        elif suffix in TEXT:
            write_text(source, draft, additions, results, suffix)
        else:
            write_las(source, draft, additions, results, compress=suffix == ".laz")


def save_points(path: Path, points: np.ndarray, **fields: np.ndarray) -> None:
    """Write arrays as a new file that holds no results, and so carries no mark."""
    source = from_arrays(points, fields, str(path))
    write(source, path, Additions({}, {}, ""), ((cloud, {}) for cloud in source.batches()))


def from_arrays(points: np.ndarray, fields: dict[str, np.ndarray], name: str = "the cloud") -> Source:
    source = Loaded(Path(), name)
    source.format = "arrays"
    source.hold(dict(zip("xyz", points.T, strict=True)) | fields)
    return source


@contextmanager
def standard_input(wanted: bool) -> Iterator[Path | None]:
    """A copy in a file, since it is read more than once. Its extension follows from its content."""
    if not wanted:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="edgeseg-") as folder:
        with open(path := Path(folder, "input"), "wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield path.rename(path.with_suffix("." + open_source(path, "standard input").format))
