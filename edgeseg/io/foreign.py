"""Formats that are only read, and whole: PCD, meshes and E57."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import COLOURS
from ..errors import EdgesegError
from .source import MOST_HEADER, Loaded, unique_name

FACES = "the faces"


def import_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise EdgesegError(
            f"this needs Open3D, which cannot be loaded ({error}). "
            "On Debian or Ubuntu, run: apt install libgl1 libegl1 libgomp1 libusb-1.0-0"
        ) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d


class PcdSource(Loaded):
    """Open3D drops fields and NaN rows from some PCD files, so it only unpacks the compressed ones."""

    format = "pcd"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        try:
            fields = self._read()
        except (KeyError, IndexError, ValueError, TypeError, OverflowError, struct.error) as error:
            raise self.error(f"is not a PCD file, or is damaged ({error}).") from error
        for packed in {"rgb", "rgba"} & set(fields):
            if fields[packed].itemsize == 4:
                blue, green, red, alpha = np.ascontiguousarray(fields.pop(packed)).view(np.uint8).reshape(-1, 4).T
                fields |= {"red": red, "green": green, "blue": blue} | ({"alpha": alpha} if packed == "rgba" else {})
        self.hold(fields)

    def _read(self) -> dict[str, np.ndarray]:
        header: dict[str, list[str]] = {}
        with open(self.path, "rb") as file:
            while "DATA" not in header:
                if not (line := file.readline(MOST_HEADER)) or file.tell() > MOST_HEADER:
                    raise ValueError("no DATA line")
                key, *header[key] = line.decode("ascii", "replace").split() or ["#"]
            count, counts = int(header["POINTS"][0]), list(map(int, header.get("COUNT", ["1"] * len(header["FIELDS"]))))
            self.check_limits(count, sum(map(abs, counts)))
            columns: dict[str, str] = {}
            for name, letter, size, n in zip(header["FIELDS"], header["TYPE"], header["SIZE"], counts, strict=True):
                for element in range(n):
                    columns[unique_name(name if n == 1 else f"{name}_{element}", columns)] = f"<{letter.lower()}{size}"
            kind = np.dtype(list(columns.items()))
            self.comments = [
                f"{key} {' '.join(header[key])}" for key in ("WIDTH", "HEIGHT", "VIEWPOINT") if key in header
            ]
            data = file.read()
        if header["DATA"] == ["binary_compressed"]:
            return self._unpack(data, count, kind)
        if header["DATA"] == ["ascii"]:
            rows = np.loadtxt(data.splitlines(), kind, ndmin=1) if data.strip() else np.empty(0, kind)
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
        groups = {"positions": "xyz", "normals": ("normal_x", "normal_y", "normal_z"), "colors": COLOURS}
        fields: dict[str, np.ndarray] = {}
        for key in sorted(cloud.point, key=lambda key: key != "positions"):
            fields |= dict(zip(groups.get(key, [key]), cloud.point[key].numpy().T.copy(), strict=False))
        self.extras = [
            f"the field {n}" for n in kind.names or () if n not in fields and n not in ("rgb", "rgba") and n[0] != "_"
        ]
        return fields


class MeshSource(Loaded):
    """A mesh's vertices are its cloud. Those of an OBJ file keep their number and order."""

    def __init__(self, path: Path, name: str, format: str) -> None:
        super().__init__(path, name)
        self.format = format
        vertices, colours, self.triangles = self._read_obj() if format == "obj" else self._read_with_open3d()
        if len(self.triangles) and not 0 <= self.triangles.min() <= self.triangles.max() < len(vertices):
            raise self.error("has a face with a vertex that it does not hold. It is cut off or damaged.")
        self.extras += [FACES] * bool(len(self.triangles))
        self.hold(dict(zip("xyz", vertices.T, strict=True)) | dict(zip(COLOURS, colours.T, strict=False)))

    def _read_obj(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Open3D's reader would reorder and split the vertices, and round them to float32."""
        vertices, triangles, others = list[list[float]](), [], set()
        with open(self.path, encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                kind, *cells = line.partition("#")[0].split() or [""]
                try:
                    if kind == "v":
                        vertices.append(
                            [
                                float(cells[0]),
                                float(cells[1]),
                                float(cells[2]),
                                *map(float, cells[3:6] if cells[5:] else ()),
                            ]
                        )
                    elif kind == "f":
                        face = [
                            i - 1 if (i := int(cell.partition("/")[0])) > 0 else len(vertices) + i for cell in cells
                        ]
                        triangles += [(face[0], face[i], face[i + 1]) for i in range(1, len(face) - 1)]
                except (ValueError, IndexError) as error:
                    raise self.error(f"has a bad row on line {number:,}: {line.strip()[:80]!r}.") from error
                others.add(kind)
        if not vertices:
            raise self.error("has no vertices.")
        kinds = {"vn": "the normals", "vt": "the texture coordinates", "l": "the polylines"}
        self.extras = [words for kind, words in kinds.items() if kind in others]
        coloured = all(len(vertex) == 6 for vertex in vertices)
        table = np.array([vertex[: 6 if coloured else 3] for vertex in vertices])
        return table[:, :3], table[:, 3:], np.array(triangles, float).clip(-1, 2**31).astype(np.int64).reshape(-1, 3)

    def _read_with_open3d(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        with open(self.path, "rb") as file:
            head = file.read(4096)
        size = self.path.stat().st_size
        counts = [int(word) for word in head.split()[1:3] if word.isdigit()] if self.format == "off" else []
        if sum(counts) > size:
            raise self.error("promises more vertices or faces than it holds. Copy or download it again.")
        mesh = import_open3d().io.read_triangle_mesh(str(self.path))
        vertices, triangles = np.asarray(mesh.vertices), np.asarray(mesh.triangles)
        if not len(vertices):
            raise self.error(f"is not a {self.format.upper()} mesh, or is cut off or empty.")
        if self.format == "stl":  # which repeats each vertex for every face
            _, first, merged = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
            vertices, triangles = vertices[np.sort(first)], np.argsort(np.argsort(first))[merged.ravel()][triangles]
        colours = (
            np.asarray(mesh.vertex_colors) if self.format == "off" and mesh.has_vertex_colors() else vertices[:, :0]
        )
        return vertices, colours, triangles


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
                scans = [self._read_scan(pye57.libe57, file, index) for index in range(file.scan_count)]
                self.extras = ["the images"] * bool(file.root.isDefined("images2D") and len(file.root["images2D"]))
        except pye57.libe57.E57Exception as error:
            raise self.error(
                f"is cut off or damaged ({str(error).splitlines()[0]}). Copy or download it again."
            ) from error
        names = dict.fromkeys(["x", "y", "z", *(name for scan in scans for name in scan)])
        fields = {
            n: np.concatenate([s.get(n, np.full(len(s["x"]), np.nan)) for s in scans] or [np.empty(0)]) for n in names
        }
        if len(scans) > 1:
            fields["scan"] = np.repeat(np.arange(len(scans), dtype=np.uint16), [len(scan["x"]) for scan in scans])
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
            buffers.append(library.SourceDestBuffer(file.image_file, name, fields[name], count, True, True))
        if count:
            reader = header.points.reader(buffers)
            reader.read()
            reader.close()
        if "cartesianX" in fields:
            points = np.stack([fields.pop(f"cartesian{axis}") for axis in "XYZ"], 1)
        else:
            reach, turn, rise = (fields[f"spherical{part}"] for part in ("Range", "Azimuth", "Elevation"))
            points = reach[:, None] * np.c_[np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
        points = points @ header.rotation_matrix.T + header.translation
        points[fields.get("cartesianInvalidState", fields.get("sphericalInvalidState", np.zeros(count))) != 0] = np.nan
        for colour in COLOURS:
            if (values := fields.pop(f"color{colour.title()}", None)) is not None:
                fields[colour] = values.astype(np.uint8) if (values == values.clip(0, 255).round()).all() else values
        return dict(zip("xyz", points.T, strict=True)) | fields
