"""Points with their named fields, and what the usual names mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

COLOURS = ("red", "green", "blue")

# For each meaning, the names that exporters give it, in the form that `plain_name` leaves.
_NAMES = {
    "x": ("x", "easting", "east", "e", "longitude", "lon", "long", "lng"),
    "y": ("y", "northing", "north", "n", "latitude", "lat"),
    # A height over the ground that edgeseg added is the last resort.
    "z": (
        "z", "elevation", "elev", "h", "altitude", "alt", "ht", "hgt", "rl", "orthometricheight",
        "orthoheight", "ellipsoidalheight", "ellipsoidheight", "origheight", "height",
    ),
    "red": ("red", "r", "diffusered", "colorred", "rf"),
    "green": ("green", "g", "diffusegreen", "colorgreen", "gf"),
    "blue": ("blue", "b", "diffuseblue", "colorblue", "bf"),
    "classification": ("classification", "class", "label", "labels"),
    "intensity": ("intensity", "i", "reflectance"),
    "return_number": ("returnnumber",),
    "number_of_returns": ("numberofreturns",),
    "gps_time": ("gpstime",),
    "withheld": ("withheld", "withheldflag"),
    "edge": ("edge",),
    "edge_score": ("edgescore",),
}  # fmt: skip


_UNITS = {
    "m": "m", "metres": "m", "meters": "m", "cm": "cm", "mm": "mm", "in": "in", "ft": "ft",
    "feet": "ft", "usft": "us-ft", "ftus": "us-ft", "deg": "degrees",
    "dd": "degrees", "degrees": "degrees",
}  # fmt: skip
_UNIT_AT_END = re.compile(rf"[\s_./-]({'|'.join(_UNITS)})$")
_AROUND_AN_AXIS = re.compile(
    r"^(cartesian|point|position|pos|utm|coord)(?=[xyzen]$|easting|northing)|(?<=^[xyz])coord(inate)?$"
)


def plain_name(name: str) -> str:
    """Without letter case, punctuation, a unit, or the words that exporters put around it."""
    name = _UNIT_AT_END.sub("", name.lower().strip())
    return _AROUND_AN_AXIS.sub("", re.sub(r"^scalar_|[(\[].*[)\]]|[^a-z0-9]", "", name))


def unit_in_name(name: str) -> str | None:
    """Of a column such as "Easting (ft)" or "x_mm"."""
    ending = _UNIT_AT_END.search(name.lower())
    in_brackets = re.sub(r"[^a-z]", "", "".join(re.findall(r"[(\[].*", name.lower())))
    return _UNITS.get(ending[1] if ending else in_brackets)


def name_for(meaning: str, names: Iterable[str]) -> str | None:
    """Which of `names` holds `meaning`."""
    names = list(names)
    if meaning in names:
        return meaning
    plain = {plain_name(name): name for name in reversed(names)}
    return next((plain[alias] for alias in _NAMES[meaning] if alias in plain), None)


def is_finite(points: np.ndarray) -> np.ndarray:
    """Values that exporters use for "no point", such as 3.4e38, count as not finite."""
    x, y, z = (np.abs(axis) < 1e18 for axis in points.T)
    return x & y & z


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest coordinates. Axis by axis is several times faster."""
    lowest = [axis.min(initial=np.inf) for axis in points.T]
    return np.array(lowest), np.array([axis.max(initial=-np.inf) for axis in points.T])


def is_inside(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Along as many axes as the limits have."""
    inside = np.ones(len(points), bool)
    for axis, first, last in zip(points.T, low, high, strict=False):
        inside &= (axis >= first) & (axis <= last)
    return inside


def joint_bounds(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Infinite where there is no point."""
    each = np.array([bounds(points) for points in batches]).reshape(-1, 2, 3)
    return each[:, 0].min(0, initial=np.inf), each[:, 1].max(0, initial=-np.inf)


@dataclass
class Cloud:
    points: np.ndarray  # (n, 3) float64
    # As stored, coordinates included.
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    faces: np.ndarray | None = None  # (t, 3) a whole mesh's triangles

    def __len__(self) -> int:
        return len(self.points)

    def get(self, meaning: str) -> np.ndarray | None:
        """The numeric field that holds `meaning`, under whatever name."""
        name = name_for(meaning, self.fields)
        values = None if name is None else self.fields[name]
        return values if values is not None and values.dtype.kind in "biuf" else None

    def codes(self) -> np.ndarray | None:
        """The class of each point; -1 where the field holds no whole number."""
        values = self.get("classification")
        if values is None:
            return None
        if values.dtype.kind == "u" and values.itemsize < 4:
            return values.astype(np.int64)
        is_whole = (values == np.round(values)) & (values >= 0) & (values < 2**31)
        return np.where(is_whole, values, np.int64(-1)).astype(np.int64)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of one type in one array, copied as `take` does."""
    raw = np.dtype((np.void, parts[0].itemsize))
    return np.concatenate([part.view(raw) for part in parts]).view(parts[0].dtype)


def take(rows: np.ndarray, which: np.ndarray) -> np.ndarray:
    """`rows[which]`, copied as raw bytes: field by field is several times slower."""
    raw = rows.view(np.dtype((np.void, rows.itemsize)))
    return (raw.compress(which) if which.dtype == bool else raw.take(which)).view(rows.dtype)
