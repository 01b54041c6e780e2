"""What a file's coordinates mean, and how they become metres."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import EdgesegError, UsageError
from ..geometry.upright import as_it_lay, upright

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}
_GEOGRAPHIC_CRS = 2048
_PROJECTED_CRS = 3072
_LINEAR_UNIT = 3076
_VERTICAL_CRS = 4096
_VERTICAL_UNIT = 4099
_UNKNOWN_HEIGHT = 'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'
_MODEL_TYPE = 1024
_MODEL_GEOGRAPHIC = 2


@dataclass(frozen=True)
class Georeference:
    crs: str | None = None  # as pyproj takes it
    horizontal: float | None = None  # metres per unit; None where the file does not say
    vertical: float | None = None
    degrees: bool = False  # x and y are longitude and latitude
    centre: tuple[float, float] = (0.0, 0.0)  # of the projection used for degrees
    height_crs: str | None = None  # where it is given apart from `crs`
    stretch: float = 1.0  # of lengths in plan by the projection, where it is undone
    up: str = "z"  # the file's axis that `to_metres` turns upwards

    @classmethod
    def from_records(cls, wkt: str | None, keys: Mapping[int, int]) -> Georeference:
        """From a WKT string, or else from GeoTIFF keys, whose units outrank those of their EPSG
        codes.
        """
        if crs := _parse(wkt):
            return _of(crs, wkt)
        projected = keys.get(_MODEL_TYPE) != _MODEL_GEOGRAPHIC and (
            _PROJECTED_CRS in keys or _LINEAR_UNIT in keys or _MODEL_TYPE in keys
        )
        code = f"EPSG:{keys.get(_PROJECTED_CRS if projected else _GEOGRAPHIC_CRS)}"
        found = (
            _of(crs, code)
            if keys and (crs := _parse(code))
            else cls(degrees=keys.get(_MODEL_TYPE) == _MODEL_GEOGRAPHIC)
        )
        if (
            _VERTICAL_CRS in keys
            and (height := _parse(f"EPSG:{keys[_VERTICAL_CRS]}"))
            and height.is_vertical
        ):
            vertical = height.axis_info[0].unit_conversion_factor
            found = replace(found, height_crs=height.srs)
        else:
            vertical = None
        horizontal = None if found.degrees else _metres(keys.get(_LINEAR_UNIT)) or found.horizontal
        if horizontal != found.horizontal and vertical == found.horizontal:
            vertical = None  # this writer names metric CRSs for data in feet
        return replace(
            found, horizontal=horizontal, vertical=_metres(keys.get(_VERTICAL_UNIT)) or vertical
        )

    @property
    def is_geocentric(self) -> bool:
        return bool((crs := _parse(self.crs)) and crs.is_geocentric)

    def agrees_with(self, other: Georeference) -> bool:
        """Whether x and y can mean the same. A missing CRS agrees with any."""
        if self.crs != other.crs and self.crs and other.crs:
            ours, theirs = (_parse(crs).to_2d() for crs in (self.crs, other.crs))
            if not ours.equals(theirs, ignore_axis_order=True) and ours.to_epsg(50) != (
                theirs.to_epsg(50) or 0
            ):
                return False
        return self.describe() == other.describe()

    def in_units(self, units: str | None) -> Georeference:
        """With the user's word on the units. Degrees stay degrees."""
        if units is None:
            return self
        if units not in UNITS:
            raise UsageError(f"the units must be one of {', '.join(UNITS)}.")
        return replace(
            self, horizontal=None if self.degrees else UNITS[units], vertical=UNITS[units]
        )

    def about(self, point: np.ndarray) -> Georeference:
        return (
            replace(self, centre=(round(float(point[0]), 1), round(float(point[1]), 1)))
            if self.degrees
            else self
        )

    def true_to_scale(self, point: np.ndarray) -> Georeference:
        """Without the stretch that Mercator's projection has there: twofold at 60 degrees."""
        crs = _parse(self.crs)
        operation = crs and crs.to_2d().coordinate_operation
        if (
            not operation
            or "Mercator" not in operation.method_name
            or "Transverse" in operation.method_name
        ):
            return self
        import pyproj

        projection = pyproj.Proj(crs.to_2d())
        stretch = projection.get_factors(
            *projection(point[0], point[1], inverse=True)
        ).parallel_scale
        return replace(self, stretch=round(stretch, 2)) if 1.02 < stretch < 20 else self

    @property
    def is_local(self) -> bool:
        """Whether `to_metres` depends on where the cloud lies."""
        return self.degrees or self.stretch != 1

    @property
    def scales(self) -> np.ndarray:
        horizontal = self.horizontal or (1.0 if self.degrees else self.vertical or 1.0)
        return np.array([horizontal, horizontal, self.vertical or horizontal])

    @property
    def plan_unit(self) -> float:
        """The metres on the ground in one unit of x or y."""
        return float(self.scales[0] / self.stretch)

    def to_metres(self, points: np.ndarray) -> np.ndarray:
        if self.degrees:
            points = np.c_[(*self._projection()(points[:, 0], points[:, 1]), points[:, 2])]
        scales = self.scales / (self.stretch, self.stretch, 1)
        return upright(points if (scales == 1).all() else points * scales, self.up)

    def from_metres(self, points: np.ndarray) -> np.ndarray:
        points = as_it_lay(points, self.up) * (self.stretch, self.stretch, 1) / self.scales
        if self.degrees:
            points = np.c_[
                (*self._projection()(points[:, 0], points[:, 1], inverse=True), points[:, 2])
            ]
        return points

    def to_wgs84(self, points: np.ndarray) -> np.ndarray:
        """Longitude, latitude and the unchanged height in metres, from what `to_metres` gave. Needs
        a CRS.
        """
        import pyproj

        crs = pyproj.CRS(self.crs).to_2d()
        own = (
            self.from_metres(points)
            if self.degrees
            else points * self.stretch / crs.axis_info[0].unit_conversion_factor
        )
        try:
            if crs.is_geocentric:
                return np.stack(
                    pyproj.Transformer.from_crs(crs, 4979, always_xy=True).transform(*own.T), 1
                )
            return np.c_[
                (
                    *pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(
                        own[:, 0], own[:, 1]
                    ),
                    points[:, 2],
                )
            ]
        except pyproj.exceptions.ProjError as error:
            raise EdgesegError(
                f"the CRS {crs.name} has no place on the globe, which GeoJSON needs. "
                "Use --lines dxf."
            ) from error

    def wkt(self) -> str | None:
        """The CRS in the units that the coordinates really have, as LAS 1.4 wants it."""
        import pyproj

        if not (crs := _parse(self.crs)):
            return None
        across, _, up = self.scales
        if crs.is_projected and not (crs.is_compound or crs.is_bound):
            crs = _in_unit(crs, across)
        if len(crs.axis_info) == 2 and (self.height_crs or up != across):
            height = _in_unit(pyproj.CRS(self.height_crs or _UNKNOWN_HEIGHT), up)
            crs = pyproj.crs.CompoundCRS(f"{crs.name} + {height.name}", [crs, height])
        try:
            return crs.to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:  # such as a geographic CRS with heights
            return crs.to_wkt()

    def describe(self) -> str:
        """The units in words."""
        across, _, up = (
            next((n for n, m in UNITS.items() if abs(m / s - 1) < 1e-7), f"{s:g} m")
            for s in self.scales
        )
        across = "degrees" if self.degrees else across
        return across if across == up else f"{across} across, {up} up"

    def _projection(self) -> Any:
        import pyproj

        return pyproj.Proj(
            proj="tmerc",
            lon_0=self.centre[0],
            lat_0=max(min(self.centre[1], 90), -90),
            ellps="WGS84",
        )


def _in_unit(crs: Any, metres: float) -> Any:
    if abs(crs.axis_info[0].unit_conversion_factor / metres - 1) < 1e-9:
        return crs
    names = {1.0: "metre", UNITS["ft"]: "foot", UNITS["us-ft"]: "US survey foot"}
    name = next(
        (name for size, name in names.items() if abs(size / metres - 1) < 1e-9), f"{metres:g} m"
    )
    description = crs.to_json_dict()
    description.pop("id", None)
    for axis in description["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return crs.from_json_dict(description)


def _parse(text: str | None) -> Any:
    if not text:
        return None
    import pyproj

    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return None


def _of(crs: Any, text: str | None) -> Georeference:
    up = [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"]
    across = [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction != "up"]
    horizontal = across[0] if across and not crs.is_geographic else None
    return Georeference(text, horizontal, up[0] if up else None, crs.is_geographic)


def _metres(unit_code: int | None) -> float | None:
    if unit_code is None:
        return None
    import pyproj

    units = pyproj.database.get_units_map("EPSG", "linear").values()
    return next((unit.conv_factor for unit in units if unit.code == str(unit_code)), None)
