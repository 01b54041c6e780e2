"""The default class network: a graph U-Net over columns for context, feeding one over voxels for
detail.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from msgspec import Meta

from ..columns import ColumnFeature, PointFeature
from ..geometry.pairs import LARGEST_PAIR, PAIR
from ..geometry.pyramid import VOXEL_FEATURES, Level, Pyramid
from .backend import Array, Backend
from .settings import Settings, Width

_POINT_WIDTH = 48


class _Stage:
    """One level: a round on the way down, and one more once the coarser level has answered."""

    def __init__(
        self, backend: Backend, name: str, inputs: int, width: int, coarser: int, beside: int
    ) -> None:
        message = min(width, 48) // 16 * 16
        self.enter = backend.perceptron(f"{name}.enter", inputs, width, width)
        if beside:
            self.beside = backend.linear(f"{name}.beside", beside, width, bias=False)
        if coarser:
            self.answer = backend.linear(f"{name}.answer", coarser, width, bias=False)
        self.down, self.up = (
            backend.exchange(f"{name}.{way}", width, message, width * 3 // 2, PAIR, LARGEST_PAIR)
            for way in ("down", "up")
        )


class _UNet:
    def __init__(
        self, backend: Backend, name: str, features: int, widths: tuple[int, ...], beside: int = 0
    ) -> None:
        self.backend = backend
        self.stages = [
            _Stage(backend, f"{name}.stages.{index}", features + finer, width, coarser, beside)
            for index, (finer, width, coarser) in enumerate(
                zip([0, *widths[:-1]], widths, [*widths[1:], 0], strict=True)
            )
        ]

    def forward(
        self, levels: list[Level], context: Array = None, columns: list[Array] | None = None
    ) -> Array:
        """The state of each finest node. The `context` is that of their `columns`."""
        backend = self.backend
        states: list[Array] = []
        for index, (stage, level) in enumerate(zip(self.stages, levels, strict=True)):
            features = level.features
            if states:
                features = backend.with_pooled(features, states[-1], level.owner)
            state = stage.enter(features)
            if columns:
                state = backend.plus_rows(state, stage.beside(context), columns[index])
            states.append(stage.down(state, level.pairs, level.knn))
        for index, stage in reversed(list(enumerate(self.stages))):
            if index + 1 < len(levels):
                answer = stage.answer(states.pop())
                states[index] = backend.plus_rows(states[index], answer, levels[index + 1].owner)
            states[index] = stage.up(states[index], levels[index].pairs, levels[index].knn)
        return states[0]


FourWidths = Annotated[tuple[Width, ...], Meta(min_length=4, max_length=4)]


class PyramidSettings(Settings, frozen=True):
    voxel: Annotated[float, Meta(ge=1e-4, le=100)] = 0.5  # metres
    colour: bool = True
    # In voxels. Of the points in a cell this wide the network sees one; with 0, it sees all.
    cap: Annotated[float, Meta(ge=0, le=1)] = 0
    voxel_widths: FourWidths = (48, 64, 80, 80)
    column_widths: FourWidths = (48, 48, 64, 64)


class PyramidNet:
    def __init__(self, settings: PyramidSettings, classes: int, backend: Backend) -> None:
        voxel_width, column_width = settings.voxel_widths[0], settings.column_widths[0]
        self.backend = backend
        self.columns = _UNet(backend, "columns", ColumnFeature.COUNT, settings.column_widths)
        self.voxels = _UNet(
            backend, "voxels", VOXEL_FEATURES, settings.voxel_widths, beside=column_width
        )
        self.lift = backend.linear("lift", voxel_width, _POINT_WIDTH)
        self.look = backend.entry("look", PointFeature.COUNT, _POINT_WIDTH)
        self.voxel_head = backend.head(voxel_width, {"heads.voxel": classes})
        self.point_head = backend.head(_POINT_WIDTH, {"heads.point": classes})
        self.column_head = backend.head(column_width, {"heads.column": classes})

    def forward(self, pyramid: Pyramid) -> tuple[Array, Array]:
        """Class logits for each distinct point, and for the lowest point of each of the finest
        columns.
        """
        backend = self.backend
        columns, voxels = (
            list(map(backend.placed_level, part)) for part in (pyramid.columns, pyramid.voxels)
        )
        context = self.columns.forward(columns)
        state = self.voxels.forward(
            voxels, context, list(map(backend.placed, pyramid.column_of_voxel))
        )
        lifted = self.lift(state)
        shared = self.voxel_head(state)
        features = backend.placed(pyramid.features)
        owner = voxels[0].owner

        def decide(part: slice) -> Array:
            hidden = backend.plus_rows(self.look(features[part]), lifted, owner[part], rectify=True)
            return backend.plus_rows(self.point_head(hidden), shared, owner[part])

        return backend.in_blocks(decide, len(features)), self.column_head(context)

    def predict(self, pyramid: Pyramid) -> tuple[np.ndarray, ...]:
        return tuple(map(self.backend.as_numpy, self.forward(pyramid)))
