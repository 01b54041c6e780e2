"""What a point's neighbours believe about the surface and its edges, seen from that point's frame.

A row of `beliefs` holds, in the cloud's axes: the normal of the point's face, the step from the point
onto that face, the step to the nearest edge, and how sure it is that an edge is near.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..compiled import LANES, inlined, kernel
from .tensors import compiled_as

VOTE = 16  # figures for each pair of points


@inlined
def _soft(value: np.float32) -> np.float32:
    return value / np.sqrt(abs(value) + np.float32(0.05))


@inlined
def _clip(value: np.float32) -> np.float32:
    return min(max(value, np.float32(-4)), np.float32(4))


@kernel
def _compiled_votes(
    points: np.ndarray, unit: np.ndarray, frame: np.ndarray, beliefs: np.ndarray, rows: np.ndarray, near: np.ndarray
) -> np.ndarray:
    out = np.empty((len(rows), VOTE, LANES), np.float32)
    raw = np.empty((13, LANES), np.float32)
    f = np.float32
    for row in range(len(rows)):
        i = rows[row]
        for t in range(LANES):
            j = np.uint32(near[row, t])
            for c in range(3):
                raw[c, t] = points[j, c] - points[i, c]
            for c in range(10):
                raw[3 + c, t] = beliefs[j, c]
        ax, ay, az = frame[i, 0, 0], frame[i, 0, 1], frame[i, 0, 2]
        bx, by, bz = frame[i, 1, 0], frame[i, 1, 1], frame[i, 1, 2]
        cx, cy, cz = frame[i, 2, 0], frame[i, 2, 1], frame[i, 2, 2]
        nx, ny, nz, fx, fy, fz = (
            beliefs[i, 0],
            beliefs[i, 1],
            beliefs[i, 2],
            beliefs[i, 3],
            beliefs[i, 4],
            beliefs[i, 5],
        )
        per, third = f(1) / unit[i], f(1 / 3) / unit[i]
        for t in range(LANES):
            x, y, z = raw[0, t], raw[1, t], raw[2, t]
            out[row, 0, t] = _clip((ax * x + ay * y + az * z) * third)
            out[row, 1, t] = _clip((bx * x + by * y + bz * z) * third)
            out[row, 2, t] = _clip((cx * x + cy * y + cz * z) * third)
            height = _clip(_soft((nx * (x - fx) + ny * (y - fy) + nz * (z - fz)) * per))
            out[row, 3, t], out[row, 4, t] = height, abs(height)

            cosine = raw[3, t] * nx + raw[4, t] * ny + raw[5, t] * nz
            sign = f(1) if cosine >= 0 else f(-1)
            mx, my, mz, cosine = raw[3, t] * sign, raw[4, t] * sign, raw[5, t] * sign, cosine * sign
            tx, ty, tz = mx - cosine * nx, my - cosine * ny, mz - cosine * nz
            across, along, sine2 = ax * tx + ay * ty + az * tz, bx * tx + by * ty + bz * tz, tx * tx + ty * ty + tz * tz
            out[row, 5, t], out[row, 6, t], out[row, 7, t] = f(2) * across, f(2) * along, f(2) * np.sqrt(sine2)
            gap = (mx * (x + raw[6, t] - fx) + my * (y + raw[7, t] - fy) + mz * (z + raw[8, t] - fz)) * per
            meet = f(0.5) * gap / (sine2 + f(0.02))
            out[row, 8, t], out[row, 9, t], out[row, 10, t] = (
                _clip(_soft(gap)),
                _clip(meet * across),
                _clip(meet * along),
            )

            x, y, z, sure = x + raw[9, t], y + raw[10, t], z + raw[11, t], raw[12, t]
            weight = f(0.5) * per * sure
            out[row, 11, t] = _clip((ax * x + ay * y + az * z) * weight)
            out[row, 12, t] = _clip((bx * x + by * y + bz * z) * weight)
            out[row, 13, t] = _clip((cx * x + cy * y + cz * z) * weight)
            out[row, 14, t], out[row, 15, t] = _clip(np.sqrt(x * x + y * y + z * z) * weight), sure
    return out


@compiled_as(_compiled_votes)
def votes(points: Tensor, unit: Tensor, frame: Tensor, beliefs: Tensor, rows: Tensor, near: Tensor) -> Tensor:
    """(r, 16, 16) figures for the points `rows` and their (r, 16) neighbours: where the neighbour is,
    its height over this point's face, how its face tilts, where the two faces meet, and where it puts
    the edge.
    """

    def turned(vectors: Tensor) -> Tensor:
        return (frame[rows, :, None] * vectors[:, None]).sum(3)

    def soft(value: Tensor) -> Tensor:
        return value / (value.abs() + 0.05).sqrt()

    own, theirs, per = beliefs[rows, None], beliefs[near], 1 / unit[rows, None, None]
    step = (points[near] - points[rows, None]).float()
    normal, foot, sure = own[..., :3], own[..., 3:6], theirs[:, None, :, 9]
    height = soft((normal * (step - foot)).sum(2)[:, None] * per)
    cosine = (theirs[..., :3] * normal).sum(2, keepdim=True)
    other = torch.where(cosine >= 0, theirs[..., :3], -theirs[..., :3])
    tilt = other - cosine.abs() * normal
    sideways, sine2 = turned(tilt)[:, :2], tilt.square().sum(2)[:, None]
    gap = (other * (step + theirs[..., 3:6] - foot)).sum(2)[:, None] * per
    edge, weight = step + theirs[..., 6:9], 0.5 * per * sure
    figures = [turned(step) * per / 3, height, height.abs(), 2 * sideways, 2 * sine2.sqrt(), soft(gap)]
    figures += [0.5 * gap / (sine2 + 0.02) * sideways, turned(edge) * weight, edge.norm(dim=2)[:, None] * weight, sure]
    return torch.cat(figures, 1).clamp_(-4, 4)


def face_normal(tilt: Tensor, trust: Tensor, facet: Tensor) -> Tensor:
    """A network's unit normal. The facet is exact on clean planes and worthless under noise, so the
    network says how far to trust it.
    """
    normal = 0.25 * tilt + torch.sigmoid(trust)[:, None] * facet
    return normal * (normal.square().sum(1, keepdim=True) + 1e-12).rsqrt()


@kernel
def _compiled_believe(raw: np.ndarray, facet: np.ndarray, frame: np.ndarray, unit: np.ndarray) -> np.ndarray:
    out = np.empty((len(raw), 10), np.float32)
    for i in range(len(raw)):
        trust = 1 / (1 + np.exp(-raw[i, 8]))
        x, y, z = (
            raw[i, 4] / 4 + trust * facet[i, 0],
            raw[i, 5] / 4 + trust * facet[i, 1],
            raw[i, 6] / 4 + trust * facet[i, 2],
        )
        per = 1 / np.sqrt(x * x + y * y + z * z + 1e-12)
        for c in range(3):
            normal = (x * frame[i, 0, c] + y * frame[i, 1, c] + z * frame[i, 2, c]) * per
            out[i, c], out[i, 3 + c] = normal, normal * raw[i, 7] / 4 * unit[i]
            out[i, 6 + c] = (
                raw[i, 1] * frame[i, 0, c] + raw[i, 2] * frame[i, 1, c] + raw[i, 3] * frame[i, 2, c]
            ) * unit[i]
        out[i, 9] = 1 / (1 + np.exp(-raw[i, 0]))
    return out


@compiled_as(_compiled_believe)
def believe(raw: Tensor, facet: Tensor, frame: Tensor, unit: Tensor) -> Tensor:
    """(r, 10) beliefs from a network's outputs, which start with: the logit of a near edge, the offset,
    the normal's tilt, four times the depth, and the trust in the facet.
    """
    normal = (face_normal(raw[:, 4:7], raw[:, 8], facet)[..., None] * frame).sum(1)
    offset = (raw[:, 1:4, None] * frame).sum(1) * unit[:, None]
    return torch.cat([normal, normal * (raw[:, 7] / 4 * unit)[:, None], offset, torch.sigmoid(raw[:, :1])], 1)
