"""Reading PCD, whole."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np

from ..cloud import COLOURS
from .open3d_loader import import_open3d
from .source import MOST_HEADER, Loaded, unique_name


class PcdSource(Loaded):
    """Open3D drops fields and NaN rows from some PCD files, so it only unpacks the
    compressed ones.
    """

    format = "pcd"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        try:
            fields = self._read()
        except (KeyError, IndexError, ValueError, TypeError, OverflowError, struct.error) as error:
            raise self.error(
                f"is not a PCD file, or is damaged ({str(error).partition(';')[0]})."
            ) from error
        for packed in {"rgb", "rgba"} & set(fields):
            if fields[packed].itemsize == 4:
                blue, green, red, alpha = (
                    np.ascontiguousarray(fields.pop(packed)).view(np.uint8).reshape(-1, 4).T
                )
                fields |= {"red": red, "green": green, "blue": blue} | (
                    {"alpha": alpha} if packed == "rgba" else {}
                )
        self.hold(fields)

    def _read(self) -> dict[str, np.ndarray]:
        header: dict[str, list[str]] = {}
        with open(self.path, "rb") as file:
            while "DATA" not in header:
                if not (line := file.readline(MOST_HEADER)) or file.tell() > MOST_HEADER:
                    raise ValueError("no DATA line")
                key, *header[key] = line.decode("ascii", "replace").split() or ["#"]
            count = int(header["POINTS"][0])
            counts = list(map(int, header.get("COUNT", ["1"] * len(header["FIELDS"]))))
            self.check_limits(count, sum(map(abs, counts)))
            columns: dict[str, str] = {}
            for name, letter, size, n in zip(
                header["FIELDS"], header["TYPE"], header["SIZE"], counts, strict=True
            ):
                for element in range(n):
                    columns[unique_name(name if n == 1 else f"{name}_{element}", columns)] = (
                        f"<{letter.lower()}{size}"
                    )
            kind = np.dtype(list(columns.items()))
            self.comments = [
                f"{key} {' '.join(header[key])}"
                for key in ("WIDTH", "HEIGHT", "VIEWPOINT")
                if key in header
            ]
            data = file.read()
        if header["DATA"] == ["binary_compressed"]:
            return self._unpack(data, count, kind)
        if header["DATA"] == ["ascii"]:
            rows = (
                np.loadtxt(data.splitlines(), kind, ndmin=1) if data.strip() else np.empty(0, kind)
            )
        else:
            rows = np.frombuffer(data, kind, len(data) // kind.itemsize)[:count]
        if len(rows) < count:
            raise self.cut_off(len(rows), count)
        return {name: rows[name] for name in columns if name.strip("_0123456789")}  # "_" is padding

    def _unpack(self, data: bytes, count: int, kind: np.dtype) -> dict[str, np.ndarray]:
        packed, size = struct.unpack_from("<II", data)
        if packed + 8 > len(data) or size != count * kind.itemsize or size > 100 * packed:
            raise ValueError("its compressed block does not fit its header")
        cloud = import_open3d().t.io.read_point_cloud(str(self.path), format="pcd")
        if cloud.is_empty():
            raise ValueError("it cannot be unpacked")
        groups = {
            "positions": "xyz",
            "normals": ("normal_x", "normal_y", "normal_z"),
            "colors": COLOURS,
        }
        fields: dict[str, np.ndarray] = {}
        for key in sorted(cloud.point, key=lambda key: key != "positions"):
            fields |= dict(
                zip(groups.get(key, [key]), cloud.point[key].numpy().T.copy(), strict=False)
            )
        self.extras = [
            f"the field {n}"
            for n in kind.names or ()
            if n not in fields and n not in ("rgb", "rgba") and n[0] != "_"
        ]
        return fields
