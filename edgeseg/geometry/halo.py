"""How much of a chunk's surroundings a piece of work needs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Halo:
    """The larger of a length and a number of local spacings."""

    length: float = 0.0
    spacings: float = 0.0
    overview: float = 0.0  # how far the work looks at overviews, which stand in for the points
    flat: bool = False  # measured from above, so that chunks are columns
