"""Running the spatial GCN over a whole cloud, a square block at a time."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..geometry.cells import columns, lowest
from ..geometry.density_cap import capped
from ..model import Model
from ..nets.gcn import as_block, scaled_laplacian
from ..nets.precision import mixed_precision
from ..nets.published_settings import BLOCK
from .segmenter import Logits

_SHIFTS = ((0, 0, 0), (0.5, 0, 0), (0, 0.5, 0), (0.5, 0.5, 0))  # of the grid, in blocks


@torch.no_grad()
def block_logits(
    model: Model, points: np.ndarray, attributes: np.ndarray, overview: np.ndarray | None
) -> Logits:
    """The network looks at coordinates alone, and no farther than its block."""
    inverse, points, _ = capped(points, attributes, 0)
    logits = _over_all_grids(torch.from_numpy(points).to(model.device), model).cpu().numpy()
    lows = lowest(points, *columns(points, BLOCK), 1.0)
    return Logits(inverse, points, logits, points[lows], logits[lows])


def _over_all_grids(points: Tensor, model: Model) -> Tensor:
    """(n, classes) for distinct points in voxels. Four overlapping grids vote, and a block counts
    for most in its middle, where it sees all that stands around a point.
    """
    votes = torch.zeros(len(points), len(model.description.classes), device=points.device)
    for shift in _SHIFTS:
        shifted = points + points.new_tensor(shift) * BLOCK
        inward = 1.05 - (shifted[:, :2] % BLOCK * (2 / BLOCK) - 1).abs()
        votes += _on_one_grid(shifted, model).softmax(1) * inward.prod(1, keepdim=True)
    return votes.log()


def _on_one_grid(points: Tensor, model: Model) -> Tensor:
    """A block with more points than the network takes is dealt into hands by a hash of position, so
    the points' order does not matter.
    """
    block = torch.from_numpy(columns(points.cpu().numpy(), BLOCK)[0]).to(points.device)
    dealt = ((points * points.new_tensor([1291.0, 4513.0, 7841.0])).sum(1) % 1).argsort()
    dealt = dealt[block[dealt].argsort(stable=True)]
    logits = torch.empty(len(points), len(model.description.classes), device=points.device)
    for rows in dealt.split(block.bincount().tolist()):
        placed = as_block(
            points[rows], ((points[rows[0]] / BLOCK + 1e-5).floor() + 0.5) * BLOCK, BLOCK
        )
        hands = -(-len(rows) // model.settings.points)
        for hand, some in zip(placed.tensor_split(hands), rows.tensor_split(hands), strict=True):
            laplacian = scaled_laplacian(hand[None], model.settings.k)
            with mixed_precision(points.device):
                logits[some] = model.net(hand[None], laplacian)[0]
    return logits
