"""Labelled data, also in the layouts that the papers' data sets are downloaded in."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ..classes import S3DIS
from ..cloud import COLOURS, Cloud
from ..errors import EdgesegError
from . import step
from .folders import expanded, walk
from .format_table import READABLE
from .formats import open_source
from .source import Loaded, Source
from .text import TextSource

SEMANTIC3D = [
    "man-made terrain",
    "natural terrain",
    "high vegetation",
    "low vegetation",
    "buildings",
    "hardscape",
    "scanning artefacts",
    "cars",
]
_DATA_SUFFIXES = (*READABLE, ".npz", *step.SUFFIXES)
_NOT_DATA = ("readme", "synsetoffset2category", "alignmentangle")


def find_data(paths: list[Path]) -> list[Path]:
    """The clouds, meshes and parts at or under these paths. An S3DIS room is a folder."""
    found = []
    for path in (Path(match) for given in paths for match in expanded(str(given))):
        if not path.exists():
            raise EdgesegError(f"{path} does not exist.")
        found += _data_under(path) if path.is_dir() else [path]
    if not found:
        raise EdgesegError(f"{', '.join(map(str, paths))} holds no clouds, meshes or parts.")
    return list(dict.fromkeys(found))


def _data_under(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in walk(folder):
        if names is None:
            raise EdgesegError(f"{parent} is a folder that may not be read.")
        if "Annotations" in folders:
            folders.clear()
            found.append(parent)
        else:
            files = (
                parent / name
                for name in names
                if not any(word in name.lower() for word in _NOT_DATA)
            )
            found += [file for file in files if file.suffix.lower() in _DATA_SUFFIXES]
    return found


def class_names(path: Path) -> dict[int, str]:
    """Of the data set whose layout `path` is in; none for an ordinary file."""
    return (
        dict(enumerate(S3DIS))
        if path.is_dir()
        else dict(enumerate(SEMANTIC3D, 1))
        if path.with_suffix(".labels").is_file()
        else {}
    )


def open_labelled(path: Path) -> Source:
    if path.is_dir():
        return _Room(path, str(path))
    return _Street(path, str(path)) if path.with_suffix(".labels").is_file() else open_source(path)


class _Room(Loaded):
    """S3DIS: a file of `x y z r g b` for each object, with its class in the file's name."""

    format = "xyz"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        objects = sorted((path / "Annotations").glob("*_*.txt"))
        tables = [self._read(file) for file in objects]
        kinds = [file.stem.rpartition("_")[0] for file in objects]
        codes = np.array(
            [S3DIS.index(kind if kind in S3DIS else "clutter") for kind in kinds], np.uint8
        )
        table = np.concatenate([np.empty((0, 6)), *tables])
        self.hold(
            dict(zip(("x", "y", "z", *COLOURS), table.T, strict=True))
            | {"classification": np.repeat(codes, [len(t) for t in tables])}
        )
        self.georeference = self.georeference.in_units("m")

    def _read(self, file: Path) -> np.ndarray:
        rows = []
        for number, line in enumerate(file.read_bytes().splitlines(), 1):
            try:
                x, y, z, red, green, blue = map(float, line.split())
                rows.append((x, y, z, red, green, blue))
            except ValueError:
                if line.strip():
                    warnings.warn(
                        f"line {number:,} of {file} is damaged, and was skipped", stacklevel=1
                    )
        return np.reshape(rows, (-1, 6))


class _Street(TextSource):
    """Semantic3D: rows of `x y z intensity r g b`, and a file beside them with a class for each."""

    def batches(self) -> Iterator[Cloud]:
        labels = self.path.with_suffix(".labels")
        with open(labels, "rb") as file:
            for cloud in super().batches():
                words = [line.strip() for line in islice(file, len(cloud))]
                if len(words) < len(cloud) or not all(map(bytes.isdigit, words)):
                    raise self.error(
                        f"needs a whole number for each of its {self.count:,} rows in {labels}."
                    )
                yield Cloud(
                    cloud.points,
                    {**cloud.fields, "classification": np.array(list(map(int, words)))},
                )


def abc_curves(mesh: Path) -> list[np.ndarray] | None:
    """For ABC's obj/<id>/*_trimesh_*.obj, the vertex numbers along each sharp curve; None for other
    meshes.
    """
    features = (
        mesh.absolute().parent.parent.parent
        / "feat"
        / mesh.parent.name
        / mesh.with_suffix(".yml").name.replace("_trimesh_", "_features_")
    )
    if not features.is_file():
        return None
    import yaml

    try:
        curves = yaml.load(features.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))[
            "curves"
        ]
        return [np.array(curve["vert_indices"], np.int64) for curve in curves if curve["sharp"]]
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise EdgesegError(f"{features} is not an ABC features file.") from error
