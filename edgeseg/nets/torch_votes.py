"""The kernels of `geometry/votes.py` for tensors, with their twins in plain torch for a GPU."""

from __future__ import annotations

import torch
from torch import Tensor

from ..columns import Belief
from ..columns import EdgeOutput as Output
from ..geometry import votes as kernels
from ..geometry.tensors import compiled_as


@compiled_as(kernels.votes)
def votes(
    points: Tensor, unit: Tensor, frame: Tensor, beliefs: Tensor, rows: Tensor, knn: Tensor
) -> Tensor:
    def turned(vectors: Tensor) -> Tensor:
        return (frame[rows, :, None] * vectors[:, None]).sum(3)

    def soft(value: Tensor) -> Tensor:
        return value / (value.abs() + 0.05).sqrt()

    own = beliefs[rows, None]
    theirs = beliefs[knn]
    per = 1 / unit[rows, None, None]
    step = (points[knn] - points[rows, None])[..., :3].float()
    normal, foot = own[..., Belief.NORMAL], own[..., Belief.FOOT]
    confidence = theirs[:, None, :, Belief.CONFIDENCE]
    height = soft((normal * (step - foot)).sum(2)[:, None] * per)
    cosine = (theirs[..., Belief.NORMAL] * normal).sum(2, keepdim=True)
    other = torch.where(cosine >= 0, theirs[..., Belief.NORMAL], -theirs[..., Belief.NORMAL])
    tilt = other - cosine.abs() * normal
    sideways = turned(tilt)[:, :2]
    sine2 = tilt.square().sum(2)[:, None]
    gap = (other * (step + theirs[..., Belief.FOOT] - foot)).sum(2)[:, None] * per
    edge = step + theirs[..., Belief.EDGE]
    weight = 0.5 * per * confidence
    figures = [
        turned(step) * per / 3,
        height,
        height.abs(),
        2 * sideways,
        2 * sine2.sqrt(),
        soft(gap),
    ]
    figures += [
        0.5 * gap / (sine2 + 0.02) * sideways,
        turned(edge) * weight,
        edge.norm(dim=2)[:, None] * weight,
        confidence,
    ]
    return torch.cat(figures, 1).clamp_(-kernels.LARGEST_VOTE, kernels.LARGEST_VOTE)


def face_normal(tilt: Tensor, trust: Tensor, facet: Tensor) -> Tensor:
    """A network's unit normal. The facet is exact on clean planes and worthless under noise, so the
    network says how far to trust it.
    """
    normal = 0.25 * tilt + torch.sigmoid(trust)[:, None] * facet
    return normal * (normal.square().sum(1, keepdim=True) + 1e-12).rsqrt()


@compiled_as(kernels.believe)
def believe(
    raw: Tensor, facet: Tensor, frame: Tensor, unit: Tensor, rows: Tensor, beliefs: Tensor
) -> None:
    frame, unit = frame[rows], unit[rows]
    own = face_normal(raw[:, Output.TILT], raw[:, Output.TRUST], facet[rows])
    normal = (own[..., None] * frame).sum(1)
    foot = normal * (raw[:, Output.DEPTH] / 4 * unit)[:, None]
    offset = (raw[:, Output.OFFSET, None] * frame).sum(1) * unit[:, None]
    logit = torch.maximum(raw[:, Output.CREASE_NEAR], raw[:, Output.BEND_NEAR])
    beliefs[rows] = torch.cat([normal, foot, offset, torch.sigmoid(logit)[:, None]], 1)
