"""Reading E57, whole."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import COLOURS
from .georeference import Georeference
from .source import Loaded

_NORMALS = [f"nor:normal{axis}" for axis in "XYZ"]


class E57Source(Loaded):
    """All scans of the file as one cloud, each moved by its pose."""

    format = "e57"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        try:
            import pye57
        except ImportError as error:
            raise self.error("needs the E57 reader. Run: pip install 'edgeseg[e57]'") from error
        try:
            with pye57.E57(str(path)) as file:
                scans = [
                    self._read_scan(pye57.libe57, file, index) for index in range(file.scan_count)
                ]
                self.extras = ["the images"] * bool(
                    file.root.isDefined("images2D") and len(file.root["images2D"])
                )
                crs = (
                    file.root["coordinateMetadata"].value().strip()
                    if file.root.isDefined("coordinateMetadata")
                    else ""
                )
        except pye57.libe57.E57Exception as error:
            raise self.error(
                f"is cut off or damaged ({str(error).splitlines()[0]}). Copy or download it again."
            ) from error
        names = dict.fromkeys(["x", "y", "z", *(name for scan in scans for name in scan)])
        fields = {
            n: np.concatenate(
                [s.get(n, np.full(len(s["x"]), np.nan)) for s in scans] or [np.empty(0)]
            )
            for n in names
        }
        if len(scans) > 1:
            fields["scan"] = np.repeat(
                np.arange(len(scans), dtype=np.uint16), [len(scan["x"]) for scan in scans]
            )
        self.hold(fields)
        self.georeference = Georeference.from_records(crs, {}).in_units("m")
        if crs and not self.georeference.crs:
            self.comments.append(f"coordinateMetadata: {crs}")

    def _read_scan(self, library: Any, file: Any, index: int) -> dict[str, np.ndarray]:
        header = file.get_header(index)
        count = header.point_count
        self.check_limits(count, len(header.point_fields))
        if count > 8 * self.path.stat().st_size:
            raise self.error("promises more points than it holds. Copy or download it again.")
        fields, buffers = {}, library.VectorSourceDestBuffer()
        for name in header.point_fields:
            fields[name] = np.empty(count)
            buffers.append(
                library.SourceDestBuffer(file.image_file, name, fields[name], count, True, True)
            )
        if count:
            reader = header.points.reader(buffers)
            reader.read()
            reader.close()
        if "cartesianX" in fields:
            points = np.stack([fields.pop(f"cartesian{axis}") for axis in "XYZ"], 1)
        else:
            reach, turn, rise = (
                fields[f"spherical{part}"] for part in ("Range", "Azimuth", "Elevation")
            )
            points = (
                reach[:, None]
                * np.c_[np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
            )
        rotation, translation = _pose(header.node)
        points = points @ rotation.T + translation
        if all(name in fields for name in _NORMALS):
            fields |= dict(
                zip(_NORMALS, rotation @ [fields[name] for name in _NORMALS], strict=True)
            )
        if "returnIndex" in fields and "returnCount" in fields:  # under the names that LAS has
            fields["return_number"] = fields["returnIndex"] + 1
            fields["number_of_returns"] = fields["returnCount"]
        points[
            fields.get(
                "cartesianInvalidState", fields.get("sphericalInvalidState", np.zeros(count))
            )
            != 0
        ] = np.nan
        for colour in COLOURS:
            if (values := fields.pop(f"color{colour.title()}", None)) is not None:
                fields[colour] = (
                    values.astype(np.uint8)
                    if (values == values.clip(0, 255).round()).all()
                    else values
                )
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
