"""Running the voting network on one cloud, at one scale."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..columns import BEND_WIDTHS, WIDTHS
from ..geometry.borders import open_borders
from ..geometry.surface import Surface
from ..model import Model
from ..nets.layers import mixed_precision
from ..nets.voting import last_word
from .found import REACH, Prediction

FEWEST = 12  # distinct points, under which there is no surface to have an edge
# Where the network is less often right, the best F1 lies at a probability under a half. So its
# logits lean towards an edge under noise: by this much, from this noise in spacings on.
_LEAN = 0.5
_FULL_LEAN_AT = 0.4


@torch.no_grad()
def predict(
    points: np.ndarray, model: Model, width: float = 1.5, thinned: bool = False
) -> Prediction:
    """Run the voting network at the cloud's own scale. `points` is (n, 3), finite, and
    not empty. They are `thinned` if a finer copy will be looked at too.
    """
    surface = Surface.of(torch.from_numpy(np.array(points, np.float64, order="C")).to(model.device))
    with mixed_precision(model.device):
        guess = last_word(model.net(surface, thinned))
    is_no_surface = ~surface.is_spread() | (len(surface.points) < FEWEST)

    lean = _LEAN * (guess.root_noise.square() / _FULL_LEAN_AT).clamp_(max=1)
    logits = guess.logits.T.contiguous().add_(lean)
    for wider in range(1, len(WIDTHS)):  # a wider band holds all that a narrower one does
        torch.maximum(logits[wider], logits[wider - 1], out=logits[wider])
    logits.masked_fill_(is_no_surface, -20)
    score = torch.sigmoid(_at_width(logits, width))
    bend_logit = guess.bend_logits[:, BEND_WIDTHS.index(1.5)].masked_fill(is_no_surface, -20)

    unit = (surface.unit.double() * surface.scale).float()
    spacing = unit * guess.log_spacing.clamp(-2, 2).exp()
    offset = (
        sum(guess.offset[:, axis, None] * surface.frame[:, axis] for axis in range(3))
        * unit[:, None]
    )

    columns = {
        "score": score,
        "distance": _median_width(logits) * spacing,
        "offset": offset,
        "spacing": spacing,
        "border": torch.zeros_like(is_no_surface),
        "bend_score": torch.sigmoid(bend_logit),
        "nearby": torch.sigmoid(guess.edge_near),
        "half_width": guess.half_width.clamp(min=0) * spacing,
        "radius": guess.log_radius.clamp(0, 5).expm1() * spacing,
        "noise": guess.root_noise.square() * spacing,
    }
    return Prediction(
        **{
            name: column.index_select(0, surface.inverse).cpu().numpy()
            for name, column in columns.items()
        }
    )


def mark_borders(points: np.ndarray, seen: Prediction, width: float) -> None:
    """Where there is no crease."""
    border, inward = open_borders(points, width)
    seen.border = border & (seen.score <= 0.5)
    seen.offset[seen.border] = inward[seen.border]


def _at_width(logits: Tensor, width: float) -> Tensor:
    """Between the widths that the network answers for, its logits are interpolated."""
    above = min(max(int(np.searchsorted(WIDTHS, width)), 1), len(WIDTHS) - 1)
    return logits[above - 1].lerp(
        logits[above], (width - WIDTHS[above - 1]) / (WIDTHS[above] - WIDTHS[above - 1])
    )


def _median_width(logits: Tensor) -> Tensor:
    """The width, in spacings, at which an edge becomes more likely than not."""
    width = WIDTHS[0] * torch.sigmoid(-logits[0]).mul_(2).clamp_(max=1)
    for index in range(1, len(WIDTHS)):
        share = (-logits[index - 1] / (logits[index] - logits[index - 1] + 1e-9)).clamp_(0, 1)
        width += share * (WIDTHS[index] - WIDTHS[index - 1])
    return width.clamp_(max=REACH)
