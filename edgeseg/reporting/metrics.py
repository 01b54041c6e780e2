"""Scores from counts, which add up over chunks and files."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

CURVE_STEPS = 50


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


@dataclass
class EdgeCounts:
    # [true, said].
    confusion: np.ndarray = field(default_factory=lambda: np.zeros((2, 2), np.int64))
    # [true, score's bin].
    by_score: np.ndarray = field(default_factory=lambda: np.zeros((2, CURVE_STEPS), np.int64))
    # Summed: found to true edge points, and back.
    gaps: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(
        cls, true: np.ndarray, predicted: np.ndarray, score: np.ndarray | None = None
    ) -> EdgeCounts:
        counts = cls(np.bincount(2 * true.astype(int) + predicted, minlength=4).reshape(2, 2))
        if score is not None:
            bins = np.clip(np.nan_to_num(score) * CURVE_STEPS, 0, CURVE_STEPS - 1).astype(int)
            counts.by_score += np.bincount(
                CURVE_STEPS * true.astype(int) + bins, minlength=2 * CURVE_STEPS
            ).reshape(2, -1)
        return counts

    def __add__(self, other: EdgeCounts) -> EdgeCounts:
        return EdgeCounts(
            self.confusion + other.confusion, self.by_score + other.by_score, self.gaps + other.gaps
        )

    def scores(self) -> dict[str, Any]:
        """`chamfer` is the mean distance from found edge points to true ones plus that in the other
        direction, in the file's units; None if either set is empty.
        """
        (neither, false), (missed, hits) = self.confusion.tolist()
        found, true = hits + false, hits + missed
        chamfer = _ratio(self.gaps[0], found) + _ratio(self.gaps[1], true)
        return {
            "points": neither + false + missed + hits,
            "precision": _ratio(hits, found),
            "recall": _ratio(hits, true),
            "f1": _ratio(2 * hits, found + true),
            "iou": _ratio(hits, hits + false + missed),
            "mcc": _ratio(
                hits * neither - false * missed,
                math.sqrt(found * true * (neither + false) * (neither + missed)),
            ),
            "chamfer": chamfer if found and true and math.isfinite(chamfer) else None,
        }

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision at each threshold on the score that leaves any point."""
        false, hits = self.by_score[:, ::-1].cumsum(1)
        some = hits + false > 0
        return hits[some] / max(hits[-1], 1), hits[some] / (hits + false)[some]


@dataclass
class ClassCounts:
    """A point whose code stands for several classes is an error for a class outside them, and a hit
    for none.
    """

    names: list[str]
    confusion: np.ndarray  # [true, said]; the last column is for a code of no class
    vague: np.ndarray  # [right or wrong, said] for the points of several classes

    @classmethod
    def of(
        cls,
        names: list[str],
        allowed: np.ndarray,
        predicted: np.ndarray,
        times: np.ndarray | None = None,
    ) -> ClassCounts:
        """`allowed` has a bit for each class that a point may be; `said` is a class's index, or
        len(names). `times` says for how many points each entry stands.
        """
        times = np.ones((allowed > 0).sum()) if times is None else times[allowed > 0]
        size = len(names)
        predicted = predicted[allowed > 0].astype(np.int64)
        allowed = allowed[allowed > 0]
        certain = allowed & (allowed - 1) == 0
        true = np.log2(allowed[certain]).round().astype(int)
        confusion = np.bincount(
            true * (size + 1) + predicted[certain], times[certain], size * (size + 1)
        ).astype(np.int64)
        wrong = 1 - (allowed[~certain] >> predicted[~certain] & 1)
        vague = np.bincount(
            wrong * (size + 1) + predicted[~certain], times[~certain], 2 * (size + 1)
        ).astype(np.int64)
        return cls(names, confusion.reshape(size, -1), vague.reshape(2, -1))

    def __add__(self, other: ClassCounts) -> ClassCounts:
        return ClassCounts(self.names, self.confusion + other.confusion, self.vague + other.vague)

    def scores(self) -> dict[str, Any]:
        """The means are over the classes that the truth holds."""
        hits = np.diag(self.confusion)
        true = self.confusion.sum(1)
        predicted = (self.confusion.sum(0) + self.vague[1])[:-1]
        classes = {
            name: {
                "points": int(t),
                "iou": _ratio(h, t + s - h),
                "precision": _ratio(h, s),
                "recall": _ratio(h, t),
            }
            for name, h, t, s in zip(self.names, hits, true, predicted, strict=True)
            if t or s
        }
        present = [row for row in classes.values() if row["points"]]
        points = int(true.sum() + self.vague.sum())
        return {
            "points": points,
            "miou": _ratio(sum(row["iou"] for row in present), len(present)),
            "accuracy": _ratio(hits.sum() + self.vague[0].sum(), points),
            "mean_accuracy": _ratio(sum(row["recall"] for row in present), len(present)),
            "classes": classes,
            "confusion": {
                "true": self.names,
                "said": [*self.names, "no class"],
                "counts": self.confusion.tolist(),
            },
        }
