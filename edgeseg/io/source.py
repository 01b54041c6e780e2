"""What every format's reader provides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from .. import __version__
from ..classes import NAMES_BY_SCHEME, SchemeName
from ..cloud import COLOURS, Cloud, name_for
from ..errors import EdgesegError
from .georeference import Georeference
from .spool import Spool

BATCH = 300_000
MOST_POINTS = 4_000_000_000
MOST_FIELDS = 1000
MOST_HEADER = 1 << 20  # bytes in a text or PLY header, and in a line of text
FACES = "the faces"  # among the extras
_MARK = "written by edgeseg"


class Source:
    """A file of points that can be read batch by batch, any number of times, with the
    same batches.
    """

    format: str
    count: int
    types: dict[str, np.dtype]  # of every field, in the file's order
    axes: tuple[str, ...] = ("x", "y", "z")  # the fields that hold the coordinates

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name  # what messages call it
        self.georeference = Georeference()
        self.written: set[str] = set()  # the fields that an earlier edgeseg run wrote
        self.scheme: SchemeName | None = None  # of its classes, if an earlier run named it
        self.comments: list[str] = []
        self.extras: list[str] = []  # what only this format can hold, in words
        self.notes: list[str] = []  # for the user
        self.assumptions: list[str] = []  # notes that decide the result

    def batches(self) -> Iterator[Cloud]:
        raise NotImplementedError

    def triangles(self) -> np.ndarray:
        """(t, 3) rows of the whole cloud, if it is a mesh."""
        return np.empty((0, 3), np.int64)

    def check_faces(self, corners: np.ndarray, vertices: int) -> None:
        if corners.size and not 0 <= corners.min() <= corners.max() < vertices:
            raise self.error(
                "has a face with a vertex that it does not hold. It is cut off or damaged."
            )

    def will_reread(self, spool: Spool | None = None) -> None:
        """A hint that the batches are wanted twice, for a format that is slow to decode. It may
        keep them in the spool.
        """

    def will_read_classes_alone(self) -> None:
        """A hint, likewise, that only coordinates, classes and their flags are wanted."""

    def error(self, cause: str) -> EdgesegError:
        return EdgesegError(f"{self.name} {cause}")

    def cut_off(self, found: int, promised: int, things: str = "points") -> EdgesegError:
        return self.error(
            f"ends after {found:,} of the {promised:,} {things} in its header. "
            "Copy or download it again."
        )

    def check_limits(self, points: int, fields: int) -> None:
        if points > MOST_POINTS:
            raise self.error(
                f"claims {points:,} points, and the limit is {MOST_POINTS:,}. Split it into tiles."
            )
        if fields > MOST_FIELDS:
            raise self.error(f"has {fields:,} fields, and the limit is {MOST_FIELDS:,}.")

    def find_axes(self, names: Iterable[str]) -> None:
        names = list(names)
        self.axes = tuple(name for axis in "xyz" if (name := name_for(axis, names)))
        if len(self.axes) < 3:
            raise self.error(
                f"has no x, y and z coordinates. Its fields are: {', '.join(names[:20]) or 'none'}."
            )

    def read_comments(self, comments: Iterable[str]) -> None:
        for comment in comments:
            if comment.startswith(_MARK):
                words = set(comment.partition(":")[2].split())
                self.written |= {word for word in words if "=" not in word}
                self.scheme = next(
                    (name for name in NAMES_BY_SCHEME if f"scheme={name}" in words), None
                )
            else:
                self.comments.append(comment)

    def batch_size(self) -> int:
        return max(1000, BATCH * 32 // max(len(self.types), 32))

    def cloud(self, fields: Mapping[str, np.ndarray]) -> Cloud:
        points = np.empty((len(fields[self.axes[0]]), 3))
        with np.errstate(invalid="ignore"):  # a signalling NaN
            for axis, name in enumerate(self.axes):
                points[:, axis] = fields[name]
        return Cloud(points, fields)

    def real_colours(self) -> list[str]:
        """The fields with the scan's own colours, never painted ones; none if it has none."""
        if "red" in self.written:
            kept = [f"orig_{colour}" for colour in COLOURS]
            if all(name in self.types for name in kept):
                return kept
        names = [
            name_for(colour, (name for name in self.types if name not in self.written))
            for colour in COLOURS
        ]
        found = [name for name in names if name and self.types[name].kind in "iuf"]
        return found if len(found) == 3 else []


class Loaded(Source):
    """A source whose fields are all in memory."""

    def hold(self, fields: dict[str, np.ndarray], triangles: np.ndarray | None = None) -> None:
        self.find_axes(fields)
        self.fields = fields
        self.count = len(fields[self.axes[0]])
        self.types = {name: values.dtype for name, values in fields.items()}
        self.check_limits(self.count, len(fields))
        self._triangles = np.empty((0, 3), np.int64) if triangles is None else triangles
        self.check_faces(self._triangles, self.count)
        self.extras += [FACES] * bool(len(self._triangles))

    def triangles(self) -> np.ndarray:
        return self._triangles

    def batches(self) -> Iterator[Cloud]:
        size = self.batch_size()
        for start in range(0, self.count, size):
            yield self.cloud(
                {name: values[start : start + size] for name, values in self.fields.items()}
            )


def mark(written: Iterable[str], scheme: SchemeName | None = None) -> str:
    """The comment that tells a later run which fields are results, and whose codes the
    classes are.
    """
    words = sorted(written) + ([f"scheme={scheme}"] if scheme else [])
    return f"{_MARK} {__version__}: {' '.join(words)}"


def has_mark(data: bytes) -> bool:
    return _MARK.encode() in data


def unique_name(name: str, taken: Iterable[str]) -> str:
    taken = {other.lower() for other in taken}
    return next(
        new
        for n in range(1, len(taken) + 2)
        if (new := name if n == 1 else f"{name}_{n}").lower() not in taken
    )
