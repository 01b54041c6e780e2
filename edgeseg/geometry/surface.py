"""A cloud as a surface: each point's neighbours, unit of length, frame and shape at five scales.

All of it is the same for any pose, unit and density of the cloud.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..compiled import kernel
from .tensors import average, compiled_as, eigen, moments, sorted_neighbours, widen

NEIGHBOURS = 32
FEATURES = 64
LEAST_BREADTH = 0.01  # of a surface
# The spread of each of the five scales on a plane, in spacings.
_SCALE_RADII = (0.8, 1.1, 1.6, 2.5, 4.6)


@dataclass
class Surface:
    points: Tensor  # (m, 3) float64: the distinct points, in spatial order, divided by `scale`
    scale: float  # keeps squared lengths within float32, whatever the file's unit
    inverse: Tensor  # (n,) each input point's row
    knn: Tensor  # (m, 32) nearest first, out to about 3 spacings
    far: Tensor  # (m, 16) a ring at about 6 spacings
    unit: Tensor  # (m,) a first estimate of the spacing
    frame: Tensor  # (m, 3, 3) rows: across the bend, along it, normal
    facet: Tensor  # (m, 3) the normal of the flattest plane through the point, in its frame
    features: Tensor  # (m, 64)
    breadth: Tensor  # (m,) the second axis of the widest neighbourhood, over its first

    @classmethod
    def of(cls, cloud: Tensor) -> Surface:
        """`cloud` is (n, 3) float64, finite, with n > 0."""
        points, inverse, knn = sorted_neighbours(cloud, NEIGHBOURS)
        scale = scale_of(points, knn)
        points = points / scale
        radii, far = rings(points, knn)
        unit, density_features = first_spacing(radii, knn, far)
        scales = _five_scales(points, knn, far)
        values, normals = zip(*map(eigen, scales), strict=True)
        frame, bend_features = _frames(points, knn, scales, values, normals, unit)
        facet, misfit = _flattest(points, knn[:, :16], scales[0], values[0][0], normals[0])
        facet = _upward(_in_frame(frame, facet.T))
        relative_radii = (radii / unit + 0.02).log()

        features = torch.cat(
            [  # stored models depend on this order
                facet,
                bend_features,
                _roughness_features(misfit, unit, knn, far),
                density_features,
                relative_radii[:4],
                *(
                    _shape_features(moment, value, normal, frame, unit * radius)
                    for moment, value, normal, radius in zip(
                        scales, values, normals, _SCALE_RADII, strict=True
                    )
                ),
                relative_radii[4:5] - 1,
            ]
        )
        _, middle, largest = values[-1]
        return cls(
            points=points,
            scale=scale,
            inverse=inverse,
            knn=knn,
            far=far,
            unit=unit,
            frame=frame.permute(2, 0, 1).contiguous(),
            facet=facet.T.contiguous(),
            features=features.nan_to_num_().clamp_(-8, 8).T.contiguous(),
            breadth=(middle / largest.clamp(min=1e-30)).sqrt(),
        )

    def is_spread(self) -> Tensor:
        """False along a line of points, which is no surface."""
        return self.breadth > LEAST_BREADTH


def scale_of(points: Tensor, knn: Tensor) -> float:
    """A power of two near the size of a neighbourhood."""
    typical = float((points[::16] - points[knn[::16, -1]]).abs().amax(1).median())
    return 2.0 ** math.frexp(typical)[1]


def first_spacing(radii: Tensor, knn: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
    """(m,) a first estimate of the spacing, and (4, m) how it differs from narrower and wider ones.

    The k-th neighbour closes a disc of about k spacings squared. Averaging steadies the estimate.
    """
    log_spacings = [(radii[4:].square().mean(0) * (math.pi / 23.5) + 1e-30).log()[:, None] / 2]
    for table in (knn[:, 1:], far, far, far):
        log_spacings.append(average(log_spacings[-1], table))
    own, local, usual, wide, wider = torch.cat(log_spacings, 1).T
    return usual.exp(), torch.stack(
        [own - usual, 3 * (local - usual), 6 * (wide - usual), 6 * (wider - wide)]
    )


def _five_scales(points: Tensor, knn: Tensor, far: Tensor) -> list[Tensor]:
    """The moments of 8, 16 and 32 neighbours, and of two wider neighbourhoods."""
    scales = [moments(points, knn[:, :k]) for k in (8, 16, 32)]
    scales.append(widen(points, scales[-1], knn[:, 17::2].contiguous()))
    scales.append(widen(points, scales[-1], far))
    return scales


def _roughness_features(misfit: Tensor, unit: Tensor, knn: Tensor, far: Tensor) -> Tensor:
    """(3, m) the log of the flattest plane's misfit: the point's own, its neighbours', and farther
    out.
    """
    own = ((misfit.sqrt() / unit + 0.005).log() + 3)[:, None] / 2
    around = average(own, knn)
    return torch.cat([own, around, average(around, far)], 1).T


def _shape_features(
    moment: Tensor, values: Tensor, normal: Tensor, frame: Tensor, radius: Tensor
) -> Tensor:
    """(9, m) for one scale: its spread along three axes, where its mean lies, and how its plane
    tilts.
    """
    spread = values.sqrt() / radius
    thickness = spread[:1]
    return torch.cat(
        [
            ((thickness + 0.005).log() + 2) / 2,
            2 * thickness,
            3 * (spread[1:] - 1),
            _in_frame(frame, moment[:, :3].T) * (3 / radius),
            2 * _upward(_in_frame(frame, normal))[:2],
        ]
    )


def _in_frame(frame: Tensor, vectors: Tensor) -> Tensor:
    """(3, m) vectors in the (3, 3, m) frames."""
    x, y, z = vectors.contiguous()
    return torch.addcmul(torch.addcmul(frame[:, 0] * x, frame[:, 1], y), frame[:, 2], z)


def _upward(normals: Tensor) -> Tensor:
    return normals * torch.ones_like(normals[2]).copysign(normals[2])


def _frames(
    points: Tensor,
    knn: Tensor,
    scales: list[Tensor],
    values: tuple[Tensor, ...],
    normals: tuple[Tensor, ...],
    unit: Tensor,
) -> tuple[Tensor, Tensor]:
    """(3, 3, m) frames, and (4, m) figures for how the surface bends there.

    z is the normal, towards the hollow side. x is the way in which the neighbours' normals vary
    most, towards the rougher side; near an edge, that points at the edge.
    """
    z = eigen(scales[2] + 0.4 * scales[3] + 0.1 * scales[4])[1]
    z = z * torch.ones_like(unit).copysign(((scales[3][:, :3] + scales[4][:, :3]).T * z).sum(0))
    sign = torch.ones_like(unit).copysign(z[2])  # any two tangents, after Duff et al. 2017
    a = -1 / (sign + z[2])
    u = torch.stack([1 + sign * z[0] * z[0] * a, sign * z[0] * z[1] * a, -sign * z[0]])
    v = torch.linalg.cross(z, u, dim=0)

    nx, ny, nz = normals[2]
    xx, yy, zz, xy, xz, yz = average(
        torch.stack([nx * nx, ny * ny, nz * nz, nx * ny, nx * nz, ny * nz], 1), knn[:, 1::2]
    ).T
    scatter = torch.stack([xx, xy, xz, xy, yy, yz, xz, yz, zz]).view(3, 3, -1)
    along_u = _in_frame(scatter, u)
    uu = (along_u * u).sum(0)
    uv = (along_u * v).sum(0)
    vv = (_in_frame(scatter, v) * v).sum(0)
    angle = torch.atan2(2 * uv, uu - vv) / 2
    x = u * angle.cos() + v * angle.sin()

    slope = _slope(points, knn, (values[2][0] / values[2].sum(0).clamp(min=1e-30)).sqrt()).T / unit
    x = x * torch.ones_like(unit).copysign((slope * x).sum(0))
    frame = torch.stack([x, torch.linalg.cross(z, x, dim=0), z])
    variation = torch.stack([(uu + vv).abs(), torch.hypot(2 * uv, uu - vv)]).sqrt() * 3
    return frame, torch.cat([variation, 10 * _in_frame(frame, slope)[:2]])


@kernel
def _compiled_slope(points: np.ndarray, knn: np.ndarray, values: np.ndarray) -> np.ndarray:
    n, k = knn.shape
    out = np.empty((n, 3), np.float32)
    for i in range(n):
        mean = x = y = z = 0.0
        for t in range(k):
            mean += values[np.uint32(knn[i, t])]
        mean /= k
        for t in range(k):
            j = np.uint32(knn[i, t])
            weight = values[j] - mean
            x += weight * (points[j, 0] - points[i, 0])
            y += weight * (points[j, 1] - points[i, 1])
            z += weight * (points[j, 2] - points[i, 2])
        out[i, 0], out[i, 1], out[i, 2] = x / k, y / k, z / k
    return out


@compiled_as(_compiled_slope)
def _slope(points: Tensor, knn: Tensor, values: Tensor) -> Tensor:
    """(m, 3) covariance of `values` with position: the way in which they rise."""
    weights = values[knn] - values[knn].mean(1, keepdim=True)
    return (weights[..., None] * (points[knn] - points[:, None]).float()).mean(1)


_RANKS = (1, 2, 4, 8, 16, 24, 31)


@kernel
def _compiled_rings(points: np.ndarray, knn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(points)
    radii = np.empty((len(_RANKS), n), np.float32)
    far = np.zeros((n, 16), np.int32)
    steps = np.empty(16, np.int32)
    lengths = np.empty(16)
    longest = np.empty(16)
    for i in range(n):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for t in range(len(_RANKS)):
            j = np.uint32(knn[i, _RANKS[t]])
            radii[t, i] = np.sqrt(
                (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2 + (points[j, 2] - z) ** 2
            )
        longest[:] = -1
        for s in range(26, 32):
            for t in range(16):
                j = np.uint32(knn[np.uint32(knn[i, 16 + t]), s])
                steps[t] = j
                lengths[t] = (
                    (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2 + (points[j, 2] - z) ** 2
                )
            # Arithmetic, since a branch here would be mispredicted half the time.
            for t in range(16):
                far[i, t] += (lengths[t] > longest[t] * 1.0001) * (steps[t] - far[i, t])
                longest[t] = max(lengths[t], longest[t])
    return radii, far


@compiled_as(_compiled_rings)
def rings(points: Tensor, knn: Tensor) -> tuple[Tensor, Tensor]:
    """(7, m) distances to some of the neighbours, and the (m, 16) farthest points two
    steps away.
    """
    radii = (points[knn[:, list(_RANKS)]] - points[:, None]).norm(dim=2).float().T
    far = knn[:, 16:]
    longest = torch.full_like(points[:, :1], -1)
    for rank in range(26, 32):
        step = knn[:, rank][knn[:, 16:]]
        length = (points[step] - points[:, None]).square().sum(2)
        far = torch.where(length > longest * 1.0001, step, far)
        longest = torch.maximum(length, longest)
    return radii, far


@kernel
def _compiled_flattest(
    points: np.ndarray,
    knn: np.ndarray,
    moment: np.ndarray,
    variance: np.ndarray,
    normals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    n, k = knn.shape
    facet = np.empty((n, 3), np.float32)
    misfit = np.empty(n, np.float32)
    for i in range(n):
        best = np.uint32(i)
        least = np.inf
        for t in range(k):
            j = np.uint32(knn[i, t])
            height = 0.0
            for axis in range(3):
                height += (points[j, axis] - points[i, axis] + moment[j, axis]) * normals[axis, j]
            cost = variance[j] + height * height
            best = j if cost < least else best
            least = min(cost, least)
        facet[i, 0], facet[i, 1], facet[i, 2] = normals[0, best], normals[1, best], normals[2, best]
        misfit[i] = least
    return facet, misfit


@compiled_as(_compiled_flattest)
def _flattest(
    points: Tensor, knn: Tensor, moment: Tensor, variance: Tensor, normals: Tensor
) -> tuple[Tensor, Tensor]:
    """Of the neighbours' planes, the one that best fits both its own points and this one: its (m,
    3) normal and its squared misfit. Unlike the point's own plane, it is not tilted by a nearby
    edge.
    """
    height = (((points[knn] - points[:, None]).float() + moment[:, :3][knn]) * normals.T[knn]).sum(
        2
    )
    misfit, slot = (variance[knn] + height.square()).min(1)
    return normals.T[knn.gather(1, slot[:, None])[:, 0]], misfit
