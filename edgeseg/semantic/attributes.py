"""What a scanner recorded beside the coordinates, in a form that means the same in every file."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..cloud import Cloud
from ..columns import Attribute
from ..io.source import Source

RAW = np.dtype([("intensity", "f4"), ("returns", "u1", 2), ("colour", "f2", 3)])
# Each float16 by its bits, with 0 for what is no colour. Looking up is quicker than converting.
_AS_FLOAT32 = np.nan_to_num(np.arange(2**16, dtype="u2").view("f2")).astype("f4").clip(0)


def raw_attributes(source: Source, cloud: Cloud) -> np.ndarray:
    raw = np.zeros(len(cloud), RAW)
    with np.errstate(all="ignore"):
        if (intensity := cloud.get("intensity")) is not None:
            raw["intensity"] = intensity
        returns = cloud.get("return_number"), cloud.get("number_of_returns")
        for column, values in enumerate(
            returns if returns[0] is not None and returns[1] is not None else ()
        ):
            raw["returns"][:, column] = values
        for column, name in enumerate(source.real_colours()):
            raw["colour"][:, column] = cloud.fields[name] / np.float32(16)  # so that 65535 fits
    return raw


@dataclass(frozen=True)
class Calibration:
    """How one file's raw attributes are scaled. An attribute that never varies in it counts as
    missing.
    """

    darkest: float = 0.0
    typical: float = 0.0  # intensity above the darkest; 0 where there is none
    has_returns: bool = False
    white: float = 0.0  # 0 where there is no colour

    @classmethod
    def of(cls, sample: np.ndarray) -> Calibration:
        """From a random sample of the file. 8-bit colour in 16-bit fields is recognised here."""
        if not len(sample):
            return cls()
        low, middle, high = np.percentile(np.nan_to_num(sample["intensity"]), [1, 50, 99]).tolist()
        darkest = min(low, 0.0)
        colour = np.nan_to_num(sample["colour"].astype(np.float32)) * 16
        white = (
            next((limit for limit in (1, 256) if colour.max() <= limit), 65536)
            if (colour != colour[0]).any()
            else 0
        )
        typical = max(middle - darkest, (high - darkest) / 50) if high > low else 0.0
        return cls(darkest, typical, bool((sample["returns"][:, 1] > 1).any()), white)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """The columns of `Attribute`."""
        attributes = np.zeros((len(raw), Attribute.COUNT), np.float32)
        if self.typical:
            ratio = (np.nan_to_num(raw["intensity"]) - np.float32(self.darkest)) / np.float32(
                self.typical
            )
            attributes[:, Attribute.INTENSITY] = np.log(ratio.clip(0, 12) + np.float32(0.08))
            attributes[:, Attribute.HAS_INTENSITY] = 1
        if self.has_returns:
            number, count = raw["returns"].T
            attributes[:, Attribute.NOT_LAST_RETURN] = number < count
            attributes[:, Attribute.SEVERAL_RETURNS] = count > 1
            attributes[:, Attribute.HAS_RETURNS] = 1
        if self.white:
            for channel, values in enumerate(raw["colour"].T, Attribute.RGB.start):
                shades = _AS_FLOAT32.take(values.view(np.uint16))
                attributes[:, channel] = shades * (64 / self.white) - 2
            attributes[:, Attribute.HAS_COLOUR] = 1
        return attributes


def colour_attributes(colours: np.ndarray) -> np.ndarray:
    """The attributes of points that have nothing but (n, 3) colours from 0 to 1."""
    attributes = np.zeros((len(colours), Attribute.COUNT), np.float32)
    attributes[:, Attribute.RGB] = colours * 4 - 2
    attributes[:, Attribute.HAS_COLOUR] = 1
    return attributes
