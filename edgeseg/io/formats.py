"""Opening or writing a file of any format."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from ..cloud import Cloud
from ..errors import EdgesegError
from .additions import Additions, Results
from .atomic import whole_or_nothing
from .format_table import BY_SUFFIX, FORMATS, READABLE, TEXT, Format
from .source import Loaded, Source
from .spool import scratch_file


def open_source(path: Path, name: str | None = None, columns: str | None = None) -> Source:
    """`columns` says what those of a text file are."""
    name = name or str(path)
    format = _format_of(path, name)
    source = resolve_name(format.source)
    return source(path, name, columns) if format is TEXT else source(path, name)


def own_suffix(path: Path, name: str) -> str:
    """For a file that has none."""
    return ".xyz" if _format_of(path, name) is TEXT else f".{open_source(path, name).format}"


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
    if suffix not in BY_SUFFIX:
        raise EdgesegError(
            f"{name} is of no format that edgeseg reads. Those are: {' '.join(READABLE)}"
        )
    if BY_SUFFIX[suffix].signature:
        raise EdgesegError(
            f"{name} does not begin as a {suffix[1:].upper()} file does. "
            "It is damaged, or of another format."
        )
    return BY_SUFFIX[suffix]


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
    writer = BY_SUFFIX[suffix.lower()].writer
    assert writer, "outputs are planned with WRITABLE"
    resolve_name(writer)(source, path, additions, results, suffix.lower())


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
