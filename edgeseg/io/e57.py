"""Reading E57, whole."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import COLOURS
from .source import Loaded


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
        self.georeference = self.georeference.in_units("m")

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
        points = points @ header.rotation_matrix.T + header.translation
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
