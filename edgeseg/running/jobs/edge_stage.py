"""What `detect-edges` and `label` share."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...classes import NOISE_CODES
from ...edges.found import EDGE_COLOURS, REACH
from ...errors import UsageError
from .field_stage import FieldStage
from .findings import Findings

EDGE_FIELDS: dict[str, np.dtype] = {"edge": np.dtype("u1"), "edge_score": np.dtype("f4")}


def check_width(width: float) -> None:
    if not 0 < width <= REACH:
        raise UsageError(
            f"--width must be above 0, and {REACH:g} spacings at most: "
            "no edge is seen from farther away."
        )


class EdgeStage(FieldStage):
    palette = EDGE_COLOURS
    supersedes = ("edge_score", "edge_distance", "border")

    def __init__(self, findings: Findings) -> None:
        super().__init__()
        self.names = {0: "not edge", 1: "edge"}
        self.left_out = NOISE_CODES if findings.verdict.scheme == "asprs" else ()
        self.assumptions += filter(None, [findings.verdict.reason])

    def counts(self, fields: dict[str, np.ndarray]) -> Counter[str]:
        counts = super().counts(fields)
        if "border" in fields:
            counts["border"] = int(fields["border"].sum())
        return counts
