"""Fitting another format's points into LAS 1.4: a scale, an offset, and a place for each field."""

from __future__ import annotations

import re

import laspy
import numpy as np

from .. import __version__
from ..cloud import COLOURS, Cloud, is_finite, name_for
from .additions import Additions
from .source import Source, unique_name

_LARGEST = {"intensity": 65535, "classification": 255, "return_number": 15, "number_of_returns": 15}
_WEEK = 604_800  # seconds. A GPS time beyond it is an adjusted standard one
_PTS_INTENSITY = 2048  # either side of 0
_DECIMALS = range(2, 10)


class Fitted:
    def __init__(self, source: Source, additions: Additions) -> None:
        carried = {
            name: new for name, new in additions.carried(source).items() if name not in source.axes
        }
        numeric = {name: new for name, new in carried.items() if source.types[name].kind in "biuf"}
        additions.report_lost(
            source,
            "LAS",
            [*source.extras, *(f"the field {name}" for name in carried if name not in numeric)],
        )
        additions.report_lost(source, "LAS", ["the comments"] * bool(source.comments))

        point_format = laspy.PointFormat(7)
        free = [
            name
            for name in point_format.dimension_names
            if name not in additions.types and name not in "XYZ"
        ]
        names = [name for name in numeric if name not in additions.kept_as]
        self.native = {name: name for name in free if name in names}
        self.native |= {
            m: n
            for m in (*_LARGEST, *COLOURS, "gps_time")
            if m in free and (n := name_for(m, names))
        }
        shades = {colour: self.native[colour] for colour in COLOURS if colour in self.native}
        intensity = self.native.get("intensity")
        low, high, decimals, missing = self._scan(source, point_format)
        # An intensity that LAS's own field cannot hold is scaled into it, and kept exactly beside
        # it.
        if (
            intensity
            and source.types[intensity].kind == "f"
            and 0 < self._largest.get("intensity", 0) <= 1
        ):
            self.native.pop("intensity", None)
        self.scaled_intensity = None if "intensity" in self.native else intensity
        # Colours from 0 to 1 are scaled into LAS's own fields, and kept exactly beside them.
        unit = all(
            source.types[name].kind == "f" and self._largest.get(colour, 2) <= 1
            for colour, name in shades.items()
        )
        self.shades = shades if unit else {}
        self.native = {
            dimension: name
            for dimension, name in self.native.items()
            if dimension not in self.shades
        }
        self.bright = 257 if all(self._largest.get(colour, 256) < 256 for colour in COLOURS) else 1

        self.names: dict[str, str] = {}
        for name, new in numeric.items():
            if name not in self.native.values():
                taken = [
                    *point_format.dimension_names,
                    "bit_fields",
                    "classification_flags",
                    *additions.types,
                    *self.names.values(),
                ]
                self.names[name] = unique_name(re.sub(r"[^ -~]", "_", new)[:28] or "field", taken)
        self.extra = {
            new: np.dtype(source.types[name].str.replace(">", "<").replace("b1", "u1"))
            for name, new in self.names.items()
        }

        coloured = additions.paints or any(
            colour in self.native | self.shades for colour in COLOURS
        )
        self.header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
        self.header.generating_software = f"edgeseg {__version__}"
        self.header.global_encoding.wkt = True
        if wkt := source.georeference.wkt():
            self.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
        if (
            "gps_time" in self.native
            and not 0 <= self._least.get("gps_time", 0) <= self._largest.get("gps_time", 0) <= _WEEK
        ):
            self.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
        finest = 10.0 ** np.ceil(np.log10(np.maximum(high - low, 1e-30) / 2e9))
        finest = np.maximum(
            finest, 10.0 ** np.floor(np.log10(np.maximum(np.abs([low, high]).max(0), 1e-9)) - 15)
        )
        self.header.scales = np.maximum(
            finest, [10.0 ** -min(exact, default=99) for exact in decimals]
        )
        step = self.header.scales * 1e6
        self.header.offsets = np.round((low / 2 + high / 2) / step) * step
        rounded = [
            scale
            for scale, exact in zip(self.header.scales, decimals, strict=True)
            if not exact or scale > 2 * 10.0 ** -min(exact)
        ]
        if rounded and max(rounded) > 1e-4 * self._bulk > 0:
            raise source.error(
                "has stray points so far out that LAS would round all coordinates to the nearest "
                f"{max(rounded):g}. "
                "Remove them, or write PLY."
            )
        if source.count and rounded:
            additions.notes.append(f"LAS holds the coordinates to the nearest {max(rounded):g}")
        if missing:
            additions.notes.append(
                "LAS cannot hold NaN or no-data coordinates: "
                f"{missing:,} points lie at the centre, flagged withheld"
            )

    def _scan(
        self, source: Source, point_format: laspy.PointFormat
    ) -> tuple[np.ndarray, np.ndarray, list[set[int]], int]:
        """The bounds, the numbers of decimals that hold each axis exactly, and the count of NaN
        points. Fields whose values LAS's own dimension cannot hold lose their claim to it.
        """
        low = np.full(3, np.inf)
        high = np.full(3, -np.inf)
        missing = 0
        decimals = [set(_DECIMALS) for _ in "xyz"]
        self._largest: dict[str, float] = {}
        self._least: dict[str, float] = {}
        middles = []
        claims = dict(self.native)
        for cloud in source.batches():
            points = cloud.points[is_finite(cloud.points)]
            middles += (
                list(np.quantile(points, [0.1, 0.9], axis=0, method="nearest"))
                if len(points)
                else []
            )
            missing += len(cloud) - len(points)
            low = np.minimum(low, points.min(0, initial=np.inf))
            high = np.maximum(high, points.max(0, initial=-np.inf))
            for axis, exact in zip(points.T, decimals, strict=True):
                while (
                    exact and (np.abs(axis.round(min(exact)) - axis) > 4e-16 * np.abs(axis)).any()
                ):
                    exact.remove(min(exact))
            for dimension, name in claims.items():
                values = cloud.fields[name]
                limits = point_format.dimension_by_name(dimension)
                known = values[np.isfinite(values)]
                self._largest[dimension] = max(
                    self._largest.get(dimension, 0), float(known.max(initial=0))
                )
                self._least[dimension] = min(
                    self._least.get(dimension, 0), float(known.min(initial=0))
                )
                whole = (
                    (values == np.round(values)).all()
                    and limits.min <= values.min()
                    and values.max() <= limits.max
                )
                if not (whole or (dimension == "gps_time" and values.dtype.kind == "f")):
                    for lost in COLOURS if dimension in COLOURS else (dimension,):
                        self.native.pop(lost, None)
        # The cloud's size without its strays.
        self._bulk = np.ptp(middles, axis=0).max() if middles else 0.0
        return np.where(low <= high, low, 0), np.where(low <= high, high, 0), decimals, missing

    def _intensity_range(self) -> tuple[float, float]:
        """A usual range where one fits, so that the tiles of a survey are scaled alike."""
        least = self._least.get("intensity", 0)
        largest = self._largest.get("intensity", 0)
        usual = ((0, 1), (-1, 1), (0, 255), (-_PTS_INTENSITY, _PTS_INTENSITY - 1), (0, 65535))
        return next(
            ((low, high) for low, high in usual if low <= least and largest <= high),
            (least, largest),
        )

    def fill(self, record: laspy.PackedPointRecord, cloud: Cloud) -> None:
        record["return_number"] = record["number_of_returns"] = np.ones(len(cloud), np.uint8)
        for dimension, name in self.native.items():
            values = (
                cloud.fields[name]
                if dimension == "gps_time"
                else cloud.fields[name].astype(np.int64)
            )
            record[dimension] = values * self.bright if dimension in COLOURS else values
        for colour, name in self.shades.items():
            record[colour] = (
                (np.nan_to_num(cloud.fields[name]).clip(0, 1) * 65535).round().astype(np.int64)
            )
        if self.scaled_intensity:
            low, high = self._intensity_range()
            shares = (
                np.nan_to_num(cloud.fields[self.scaled_intensity].astype(float), nan=low) - low
            ) / (high - low)
            record["intensity"] = (shares.clip(0, 1) * 65535).round().astype(np.int64)
        for name, new in self.names.items():
            record.array[new] = cloud.fields[name]
        finite = is_finite(cloud.points)
        steps = np.where(
            finite[:, None], (cloud.points - self.header.offsets) / self.header.scales, 0
        ).round()
        record["X"], record["Y"], record["Z"] = steps.T.astype(np.int32)
        record["withheld"] = np.asarray(record["withheld"]) | ~finite
