"""Reading E57."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import COLOURS, Cloud
from .georeference import Georeference
from .source import BATCH, Source
from .spool import Piece, Spool

_BATCH = BATCH // 2  # since every field is decoded as a double
_NORMALS = [f"nor:normal{axis}" for axis in "XYZ"]


class E57Source(Source):
    """All scans of the file as one cloud, each moved by its pose. Which fields it has, and their
    types, are known only at its end, so it is decoded once and put aside.
    """

    format = "e57"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        try:
            import pye57
        except ImportError as error:
            raise self.error("needs the E57 reader. Run: pip install 'edgeseg[e57]'") from error
        self.count = 0
        self.types = dict.fromkeys("xyz", np.dtype("f8"))
        self._spool = Spool()
        self._batches: list[dict[str, Piece]] = []
        try:
            with pye57.E57(str(path)) as file:
                for index in range(file.scan_count):
                    for fields in self._read_scan(pye57.libe57, file, index):
                        if file.scan_count > 1:
                            fields["scan"] = np.full(len(fields["x"]), index, np.uint16)
                        self._keep(fields)
                root = file.root
                if root.isDefined("images2D") and len(root["images2D"]):
                    self.extras = ["the images"]
                has_crs = root.isDefined("coordinateMetadata")
                crs = root["coordinateMetadata"].value().strip() if has_crs else ""
        except pye57.libe57.E57Exception as error:
            raise self.error(
                f"is cut off or damaged ({str(error).splitlines()[0]}). Copy or download it again."
            ) from error
        for field in self.types:  # a scan that lacks a field has NaN in it
            if any(field not in batch for batch in self._batches):
                self.types[field] = np.dtype("f8")
        self.georeference = Georeference.from_records(crs, {}).in_units("m")
        if crs and not self.georeference.crs:
            self.comments.append(f"coordinateMetadata: {crs}")

    def batches(self) -> Iterator[Cloud]:
        for batch in self._batches:
            missing = np.full(batch["x"].rows, np.nan)
            yield self.cloud(
                {
                    name: self._spool.get(batch[name]).astype(kind, copy=False)
                    if name in batch
                    else missing
                    for name, kind in self.types.items()
                }
            )

    def _keep(self, fields: dict[str, np.ndarray]) -> None:
        self.count += len(fields["x"])
        self._batches.append({name: self._spool.put(values) for name, values in fields.items()})
        for name, values in fields.items():
            self.types[name] = np.result_type(self.types.get(name, values.dtype), values.dtype)
        self.check_limits(self.count, len(self.types))

    def _read_scan(self, library: Any, file: Any, index: int) -> Iterator[dict[str, np.ndarray]]:
        header = file.get_header(index)
        names = header.point_fields
        self.check_limits(header.point_count, len(names))
        if header.point_count > 8 * self.path.stat().st_size:
            raise self.error("promises more points than it holds. Copy or download it again.")
        if not header.point_count:
            return
        size = min(header.point_count, _BATCH * 16 // max(len(names), 16))
        columns = {name: np.empty(size) for name in names}
        buffers = library.VectorSourceDestBuffer()
        for name, column in columns.items():
            buffers.append(
                library.SourceDestBuffer(file.image_file, name, column, size, True, True)
            )
        pose = _pose(header.node)
        reader = header.points.reader(buffers)
        try:
            while count := reader.read():
                yield _placed(
                    {name: column[:count].copy() for name, column in columns.items()}, *pose
                )
        finally:
            reader.close()


def _placed(
    fields: dict[str, np.ndarray], rotation: np.ndarray, translation: np.ndarray
) -> dict[str, np.ndarray]:
    """A scan's fields in the file's coordinates, and under the usual names."""
    if "cartesianX" in fields:
        points = np.stack([fields.pop(f"cartesian{axis}") for axis in "XYZ"], 1)
    else:
        reach, turn, rise = (
            fields[f"spherical{part}"] for part in ("Range", "Azimuth", "Elevation")
        )
        ways = np.c_[np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
        points = reach[:, None] * ways
    points = points @ rotation.T + translation
    invalid = fields.get("cartesianInvalidState", fields.get("sphericalInvalidState"))
    if invalid is not None:
        points[invalid != 0] = np.nan
    if all(name in fields for name in _NORMALS):
        fields |= dict(zip(_NORMALS, rotation @ [fields[name] for name in _NORMALS], strict=True))
    if "returnIndex" in fields and "returnCount" in fields:  # under the names that LAS has
        fields["return_number"] = fields["returnIndex"] + 1
        fields["number_of_returns"] = fields["returnCount"]
    for colour in COLOURS:
        if (values := fields.pop(f"color{colour.title()}", None)) is not None:
            fits_a_byte = (values == values.clip(0, 255).round()).all()
            fields[colour] = values.astype(np.uint8) if fits_a_byte else values
    return dict(zip("xyz", points.T, strict=True)) | fields


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """A rotation matrix and a translation. The standard names their parts, and leaves the order
    open.
    """
    from scipy.spatial.transform import Rotation

    def parts(name: str, defaults: dict[str, float]) -> list[float]:
        if not (scan.isDefined("pose") and scan["pose"].isDefined(name)):
            return list(defaults.values())
        node = scan["pose"][name]
        return [
            node[part].value() if node.isDefined(part) else value
            for part, value in defaults.items()
        ]

    quaternion = parts("rotation", {"x": 0, "y": 0, "z": 0, "w": 1})
    rotation = Rotation.from_quat(quaternion).as_matrix() if any(quaternion) else np.eye(3)
    return rotation, np.array(parts("translation", {"x": 0, "y": 0, "z": 0}))
