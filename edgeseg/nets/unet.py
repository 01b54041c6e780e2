"""The default class network: a graph U-Net over columns for context, feeding one over voxels for
detail.
"""

from __future__ import annotations

from typing import Annotated, cast

import torch
from msgspec import Meta
from torch import Tensor, nn

from ..columns import ColumnFeature, PointFeature
from ..geometry.cells import mean_rows
from ..geometry.node_features import PAIR
from ..geometry.pyramid import VOXEL_FEATURES, Level, Pyramid
from ..geometry.tensors import on_cpu
from .layers import Exchange, in_blocks, is_predicting_on_cpu, padded_rows, perceptron, rectified
from .settings import Settings, Width


class _Stage(nn.Module):
    """One level: rounds on the way down, and one more once the coarser level has answered."""

    def __init__(self, features: int, width: int, finer: int, coarser: int, beside: int) -> None:
        super().__init__()
        message = min(width, 48) // 16 * 16
        self.enter = perceptron(features + finer, width, width)
        self.beside = nn.Linear(beside, width, bias=False) if beside else None
        self.answer = nn.Linear(coarser, width, bias=False) if coarser else None
        self.down, self.up = (Exchange(width, message, PAIR, width * 3 // 2) for _ in range(2))

    def begin(self, features: Tensor, context: Tensor | None, column: Tensor | None) -> Tensor:
        features = padded_rows(features)
        if not self.beside or context is None or column is None:
            return _apply(self.enter, features)
        beside, column = _apply(self.beside, context), padded_rows(column)
        return in_blocks(
            lambda part: self.enter(features[part]).add_(beside.index_select(0, column[part])),
            features,
        )

    def with_answer(self, state: Tensor, coarser: Tensor, owner: Tensor) -> Tensor:
        answer, owner = _apply(cast(nn.Linear, self.answer), coarser), padded_rows(owner)
        return in_blocks(lambda part: answer.index_select(0, owner[part]).add_(state[part]), owner)


class _UNet(nn.Module):
    def __init__(self, features: int, widths: list[int], beside: int = 0) -> None:
        super().__init__()
        finer = [0, *widths[:-1]]
        coarser = [*widths[1:], 0]
        self.stages = nn.ModuleList(
            _Stage(features, *sizes, beside) for sizes in zip(widths, finer, coarser, strict=True)
        )

    def forward(
        self,
        levels: list[Level],
        context: Tensor | None = None,
        columns: list[Tensor] | None = None,
    ) -> Tensor:
        """The state of each finest node, perhaps with rows of padding at the end."""
        stages = cast(list[_Stage], list(self.stages))
        states: list[Tensor] = []
        graphs = [(padded_rows(level.pairs), padded_rows(level.knn)) for level in levels]
        for index, (stage, level) in enumerate(zip(stages, levels, strict=True)):
            features = level.features
            if states:
                pooled = _pooled(states[-1], level.owner, len(features))
                features = torch.cat([features, pooled], 1)
            state = stage.begin(features, context, columns[index] if columns else None)
            states.append(stage.down(state, *graphs[index]))
        for index, stage in reversed(list(enumerate(stages))):
            if stage.answer:
                coarser = states.pop()
                states[index] = stage.with_answer(states[index], coarser, levels[index + 1].owner)
            states[index] = stage.up(states[index], *graphs[index])
        return states[0]


def _pooled(state: Tensor, owner: Tensor, count: int) -> Tensor:
    """The mean state of the nodes that each of `count` coarser ones owns. A column whose points all
    lie on its border may own none.
    """
    state = state[: len(owner)]
    if is_predicting_on_cpu(state):
        return on_cpu(mean_rows)(state, owner, count)
    sums = state.new_zeros(count, state.shape[1], dtype=torch.float32)
    return (
        sums.index_add(0, owner, state.float())
        / owner.bincount(minlength=count).clamp(min=1)[:, None]
    )


def _apply(layer: nn.Module, rows: Tensor) -> Tensor:
    return in_blocks(lambda part: layer(rows[part]), rows)


FourWidths = Annotated[tuple[Width, ...], Meta(min_length=4, max_length=4)]


class PyramidSettings(Settings, frozen=True):
    voxel: Annotated[float, Meta(ge=1e-4, le=100)] = 0.5  # metres
    colour: bool = True
    # In voxels. Of the points in a cell this wide the network sees one; with 0, it sees all.
    cap: Annotated[float, Meta(ge=0, le=1)] = 0
    voxel_widths: FourWidths = (48, 64, 80, 80)
    column_widths: FourWidths = (48, 48, 64, 64)


class PyramidNet(nn.Module):
    def __init__(self, settings: PyramidSettings, classes: int) -> None:
        super().__init__()
        voxel_widths = list(settings.voxel_widths)
        column_widths = list(settings.column_widths)
        self.columns = _UNet(ColumnFeature.COUNT, column_widths)
        self.voxels = _UNet(VOXEL_FEATURES, voxel_widths, beside=column_widths[0])
        self.lift = nn.Linear(voxel_widths[0], 48)
        self.look = nn.Linear(PointFeature.COUNT, 48, bias=False)
        self.heads = nn.ModuleDict(
            {
                "voxel": nn.Linear(voxel_widths[0], classes),
                "point": nn.Linear(48, classes),
                "column": nn.Linear(column_widths[0], classes),
            }
        )

    @torch.no_grad()
    def forget_intensity(self) -> None:
        """Zero the weights that read it. They stay zero for as long as training shows the network
        none.
        """
        self.look.weight[:, PointFeature.INTENSITY] = 0
        for part, inputs in (
            (self.voxels, PointFeature.INTENSITY),
            (self.columns, ColumnFeature.INTENSITY),
        ):
            for stage in part.stages:
                stage.get_parameter("enter.0.weight")[:, inputs] = 0

    @torch.no_grad()
    def forget_colour(self) -> None:
        """For a network that is about to see colour for the first time."""
        self.look.weight[:, PointFeature.COLOUR] = 0
        for stage in self.voxels.stages:
            stage.get_parameter("enter.0.weight")[:, PointFeature.COLOUR] = 0

    def forward(self, pyramid: Pyramid) -> tuple[Tensor, Tensor]:
        """Class logits for each distinct point, and for the lowest point of each of the finest
        columns.
        """
        context = self.columns(pyramid.columns)
        state = self.voxels(pyramid.voxels, context, pyramid.column_of_voxel)
        lifted = _apply(self.lift, state)
        shared = _apply(self.heads["voxel"], state).float()
        features = padded_rows(pyramid.features)
        owner = padded_rows(pyramid.voxels[0].owner)

        def decide(part: slice) -> Tensor:
            hidden = rectified(self.look(features[part]).add_(lifted.index_select(0, owner[part])))
            return self.heads["point"](hidden).float().add_(shared.index_select(0, owner[part]))

        columns = _apply(self.heads["column"], context).float()
        return in_blocks(decide, features)[: len(pyramid.features)], columns[: len(pyramid.lows)]
