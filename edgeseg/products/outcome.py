"""What a command tells of each input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Outcome:
    """What became of one input. Products add to it."""

    input: str
    output: str | None = None
    status: str = "done"  # or "skipped" or "failed"
    points: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # notes that decide the result
    doubtful: bool = False  # as a whole; the assumptions say why
    seconds: float = 0.0
    error: str | None = None
    thumbnail: bytes = b""
    parts: dict[str, Any] = field(default_factory=dict)  # of each product, for a mosaic's merge

    def as_json(self) -> dict[str, Any]:
        head = {"input": self.input, "output": self.output, "status": self.status}
        if self.status != "done":
            return head | ({"error": self.error} if self.error else {"notes": self.notes})
        notes = self.assumptions + self.notes
        return head | {
            "points": self.points,
            "counts": self.counts,
            **self.details,
            "doubtful": self.doubtful,
            "notes": notes,
            "seconds": self.seconds,
        }
