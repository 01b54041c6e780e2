"""The courses of many entities in one table, for kernels that go through them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..geometry.triples import put_row, row_of
from . import courses
from .entities import Entity


class Bundle(NamedTuple):
    values: np.ndarray  # one course after the other
    starts: np.ndarray  # (n + 1,) where each starts in them, and where the last ends
    scales: np.ndarray  # (n,)

    @classmethod
    def of(cls, entities: list[Entity]) -> Bundle:
        each = [entity.course for entity in entities]
        return cls(
            np.concatenate([np.empty(0), *each]),
            np.cumsum([0, *map(len, each)]),
            np.array([entity.measures.scale for entity in entities], float),
        )

    @property
    def kinds(self) -> np.ndarray:
        return self.values[self.starts[:-1] + courses.KIND]

    @property
    def lengths(self) -> np.ndarray:
        return self.values[self.starts[:-1] + courses.LENGTH]

    def samples(self, step: float, most: int = 100_000) -> tuple[np.ndarray, np.ndarray]:
        """Points along them all, `step` of their scales apart, and the entity that each lies on."""
        return _samples(self, float(step), most)


@kernel
def course_in(bundle: Bundle, index: int) -> np.ndarray:
    return bundle.values[bundle.starts[index] : bundle.starts[index + 1]]


@kernel
def _samples(bundle: Bundle, step: float, most: int) -> tuple[np.ndarray, np.ndarray]:
    each = [
        courses.samples_apart(course_in(bundle, index), step * scale, most)
        for index, scale in enumerate(bundle.scales)
    ]
    count = sum([len(some) for some in each])
    points, owners = np.empty((count, 3)), np.empty(count, np.int64)
    at = 0
    for owner, some in enumerate(each):
        for row in range(len(some)):
            put_row(points, at, row_of(some, row))
            owners[at] = owner
            at += 1
    return points, owners
