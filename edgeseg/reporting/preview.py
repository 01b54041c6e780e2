"""A thinned copy of a result, small enough to draw, in which edges and rare classes survive."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..cloud import Cloud
from ..io.georeference import Georeference
from ..io.source import Source

MOST_POINTS = 600_000
ROW = np.dtype(
    [
        ("point", "f8", 3),
        ("code", "u1"),
        ("confidence", "f4"),
        ("colour", "f4", 3),
        ("chance", "f4"),
    ]
)


@dataclass
class Preview:
    """Each code keeps the points whose random chance is under its limit. Only the commonest codes
    get one.
    """

    most: int = MOST_POINTS
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, ROW))
    limits: np.ndarray = field(default_factory=lambda: np.ones(256, np.float32))
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(
        self,
        points: np.ndarray,
        code: np.ndarray,
        confidence: np.ndarray,
        colours: list[np.ndarray] | None = None,
    ) -> None:
        chance = self.rng.random(len(points), np.float32)
        kept = (chance < self.limits[code]) & (np.abs(points) < 1e18).all(1)
        rows = np.zeros(kept.sum(), ROW)
        rows["point"] = points[kept]
        rows["code"] = code[kept]
        rows["confidence"] = confidence[kept]
        rows["chance"] = chance[kept]
        for channel, values in enumerate(colours or ()):
            rows["colour"][:, channel] = values[kept]
        self.rows = np.concatenate([self.rows, rows])
        self.thin(self.most)

    def thin(self, most: int) -> None:
        if len(self.rows) > most:
            sizes = np.bincount(self.rows["code"], minlength=256)
            ordered = np.sort(sizes)
            room = (most - np.r_[0, ordered.cumsum()[:-1]]) / np.arange(
                256, 0, -1
            )  # for each of the rest, if these stay whole
            share = room[np.argmax(ordered > room)] * 0.98
            self.limits *= np.minimum(1, share / np.maximum(sizes, 1)).astype(np.float32)
            self.rows = self.rows[self.rows["chance"] < self.limits[self.rows["code"]]]


def result_rows(
    source: Source, cloud: Cloud, georeference: Georeference, fields: dict[str, np.ndarray]
) -> np.ndarray:
    """A batch with its new fields, as a preview shows it."""
    rows = np.zeros(len(cloud), ROW)
    rows["point"] = georeference.to_metres(cloud.points)
    if "classification" in fields:
        rows["code"] = fields["classification"]
        rows["confidence"] = fields["confidence"]
    else:
        rows["code"] = fields["edge"] + 2 * fields.get("border", np.uint8(0))
        rows["confidence"] = np.maximum(fields["edge_score"], 1 - fields["edge_score"])
    for channel, name in enumerate(source.real_colours()):
        rows["colour"][:, channel] = cloud.fields[name]
    return rows
