"""What a point's neighbours believe about the surface and its edges, seen from that
point's frame.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..columns import Belief
from ..columns import EdgeOutput as Output
from ..compiled import LANES, inlined, kernel
from .tensors import compiled_as

VOTE = 16  # figures for each pair of points

# Kernels take plain numbers: the first column of each vector.
_OFFSET, _TILT = Output.OFFSET.start, Output.TILT.start
_DEPTH, _TRUST = Output.DEPTH, Output.TRUST
_CREASE_NEAR, _BEND_NEAR = Output.CREASE_NEAR, Output.BEND_NEAR
_NORMAL, _FOOT, _EDGE = Belief.NORMAL.start, Belief.FOOT.start, Belief.EDGE.start
_CONFIDENCE, _BELIEFS = Belief.CONFIDENCE, Belief.COUNT


@inlined
def _soft(value: np.float32) -> np.float32:
    return value / np.sqrt(abs(value) + np.float32(0.05))


@inlined
def _clip(value: np.float32) -> np.float32:
    return min(max(value, np.float32(-4)), np.float32(4))


@kernel
def _compiled_votes(
    points: np.ndarray,
    unit: np.ndarray,
    frame: np.ndarray,
    beliefs: np.ndarray,
    rows: np.ndarray,
    knn: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(rows), VOTE, LANES), np.float32)
    steps = np.empty((3, LANES), np.float32)
    theirs = np.empty((_BELIEFS, LANES), np.float32)
    f = np.float32
    for row in range(len(rows)):
        i = rows[row]
        for t in range(LANES):
            j = np.uint32(knn[row, t])
            for c in range(3):
                steps[c, t] = points[j, c] - points[i, c]
            for c in range(_BELIEFS):
                theirs[c, t] = beliefs[j, c]
        ax, ay, az = frame[i, 0, 0], frame[i, 0, 1], frame[i, 0, 2]
        bx, by, bz = frame[i, 1, 0], frame[i, 1, 1], frame[i, 1, 2]
        cx, cy, cz = frame[i, 2, 0], frame[i, 2, 1], frame[i, 2, 2]
        nx = beliefs[i, _NORMAL]
        ny = beliefs[i, _NORMAL + 1]
        nz = beliefs[i, _NORMAL + 2]
        fx = beliefs[i, _FOOT]
        fy = beliefs[i, _FOOT + 1]
        fz = beliefs[i, _FOOT + 2]
        per = f(1) / unit[i]
        third = f(1 / 3) / unit[i]
        for t in range(LANES):
            x, y, z = steps[0, t], steps[1, t], steps[2, t]
            out[row, 0, t] = _clip((ax * x + ay * y + az * z) * third)
            out[row, 1, t] = _clip((bx * x + by * y + bz * z) * third)
            out[row, 2, t] = _clip((cx * x + cy * y + cz * z) * third)
            height = _clip(_soft((nx * (x - fx) + ny * (y - fy) + nz * (z - fz)) * per))
            out[row, 3, t] = height
            out[row, 4, t] = abs(height)

            mx = theirs[_NORMAL, t]
            my = theirs[_NORMAL + 1, t]
            mz = theirs[_NORMAL + 2, t]
            cosine = mx * nx + my * ny + mz * nz
            sign = f(1) if cosine >= 0 else f(-1)
            mx, my, mz, cosine = mx * sign, my * sign, mz * sign, cosine * sign
            tx, ty, tz = mx - cosine * nx, my - cosine * ny, mz - cosine * nz
            across = ax * tx + ay * ty + az * tz
            along = bx * tx + by * ty + bz * tz
            sine2 = tx * tx + ty * ty + tz * tz
            out[row, 5, t] = f(2) * across
            out[row, 6, t] = f(2) * along
            out[row, 7, t] = f(2) * np.sqrt(sine2)
            gx = x + theirs[_FOOT, t]
            gy = y + theirs[_FOOT + 1, t]
            gz = z + theirs[_FOOT + 2, t]
            gap = (mx * (gx - fx) + my * (gy - fy) + mz * (gz - fz)) * per
            meet = f(0.5) * gap / (sine2 + f(0.02))
            out[row, 8, t] = _clip(_soft(gap))
            out[row, 9, t] = _clip(meet * across)
            out[row, 10, t] = _clip(meet * along)

            x, y, z = x + theirs[_EDGE, t], y + theirs[_EDGE + 1, t], z + theirs[_EDGE + 2, t]
            confidence = theirs[_CONFIDENCE, t]
            weight = f(0.5) * per * confidence
            out[row, 11, t] = _clip((ax * x + ay * y + az * z) * weight)
            out[row, 12, t] = _clip((bx * x + by * y + bz * z) * weight)
            out[row, 13, t] = _clip((cx * x + cy * y + cz * z) * weight)
            out[row, 14, t] = _clip(np.sqrt(x * x + y * y + z * z) * weight)
            out[row, 15, t] = confidence
    return out


@compiled_as(_compiled_votes)
def votes(
    points: Tensor, unit: Tensor, frame: Tensor, beliefs: Tensor, rows: Tensor, knn: Tensor
) -> Tensor:
    """(r, 16, 16) figures for the points `rows` and their (r, 16) neighbours: where the neighbour
    is, its height over this point's face, how its face tilts, where the two faces meet, and where
    it puts the edge.
    """

    def turned(vectors: Tensor) -> Tensor:
        return (frame[rows, :, None] * vectors[:, None]).sum(3)

    def soft(value: Tensor) -> Tensor:
        return value / (value.abs() + 0.05).sqrt()

    own = beliefs[rows, None]
    theirs = beliefs[knn]
    per = 1 / unit[rows, None, None]
    step = (points[knn] - points[rows, None]).float()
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
    return torch.cat(figures, 1).clamp_(-4, 4)


def face_normal(tilt: Tensor, trust: Tensor, facet: Tensor) -> Tensor:
    """A network's unit normal. The facet is exact on clean planes and worthless under noise, so the
    network says how far to trust it.
    """
    normal = 0.25 * tilt + torch.sigmoid(trust)[:, None] * facet
    return normal * (normal.square().sum(1, keepdim=True) + 1e-12).rsqrt()


@kernel
def _compiled_believe(
    raw: np.ndarray, facet: np.ndarray, frame: np.ndarray, unit: np.ndarray
) -> np.ndarray:
    out = np.empty((len(raw), _BELIEFS), np.float32)
    for i in range(len(raw)):
        trust = 1 / (1 + np.exp(-raw[i, _TRUST]))
        x = raw[i, _TILT] / 4 + trust * facet[i, 0]
        y = raw[i, _TILT + 1] / 4 + trust * facet[i, 1]
        z = raw[i, _TILT + 2] / 4 + trust * facet[i, 2]
        per = 1 / np.sqrt(x * x + y * y + z * z + 1e-12)
        for c in range(3):
            normal = (x * frame[i, 0, c] + y * frame[i, 1, c] + z * frame[i, 2, c]) * per
            offset = np.float32(0)
            for axis in range(3):
                offset += raw[i, _OFFSET + axis] * frame[i, axis, c]
            out[i, _NORMAL + c] = normal
            out[i, _FOOT + c] = normal * raw[i, _DEPTH] / 4 * unit[i]
            out[i, _EDGE + c] = offset * unit[i]
        out[i, _CONFIDENCE] = 1 / (1 + np.exp(-max(raw[i, _CREASE_NEAR], raw[i, _BEND_NEAR])))
    return out


@compiled_as(_compiled_believe)
def believe(raw: Tensor, facet: Tensor, frame: Tensor, unit: Tensor) -> Tensor:
    """(r, 10) beliefs from a network's outputs."""
    normal = (face_normal(raw[:, Output.TILT], raw[:, Output.TRUST], facet)[..., None] * frame).sum(
        1
    )
    foot = normal * (raw[:, Output.DEPTH] / 4 * unit)[:, None]
    offset = (raw[:, Output.OFFSET, None] * frame).sum(1) * unit[:, None]
    logit = torch.maximum(raw[:, Output.CREASE_NEAR], raw[:, Output.BEND_NEAR])
    return torch.cat([normal, foot, offset, torch.sigmoid(logit)[:, None]], 1)
