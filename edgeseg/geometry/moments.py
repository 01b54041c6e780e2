"""Means and covariances of neighbourhoods, and their eigenvalues.

A row of moments holds the mean's offset from the point, then the covariance as xx, yy, zz, xy, xz,
yz.
"""

from __future__ import annotations

import numpy as np

from ..compiled import LANES, kernel, load, splat, store


@kernel
def moments(points: np.ndarray, knn: np.ndarray) -> np.ndarray:
    """(n, 9) moments of the points in each row of `knn`."""
    n, k = knn.shape
    out = np.empty((n, 9), np.float32)
    for i in range(n):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for t in range(k):
            j = np.uint32(knn[i, t])
            x, y, z = points[j, 0] - px, points[j, 1] - py, points[j, 2] - pz
            sx, sy, sz = sx + x, sy + y, sz + z
            xx = xx + x * x
            yy = yy + y * y
            zz = zz + z * z
            xy = xy + x * y
            xz = xz + x * z
            yz = yz + y * z
        share = 1 / k
        x, y, z = sx * share, sy * share, sz * share
        out[i, 0] = x
        out[i, 1] = y
        out[i, 2] = z
        out[i, 3], out[i, 4], out[i, 5] = xx * share - x * x, yy * share - y * y, zz * share - z * z
        out[i, 6], out[i, 7], out[i, 8] = xy * share - x * y, xz * share - x * z, yz * share - y * z
    return out


@kernel
def average(values: np.ndarray, knn: np.ndarray) -> np.ndarray:
    """(n, c) mean of `values` over each row of `knn`."""
    n, k = knn.shape
    width = values.shape[1]
    # Sixteen columns are summed at once, so both arrays have room to run past their last row.
    padded = np.zeros(values.size + LANES, np.float32)
    for at, value in enumerate(values.flat):
        padded[at] = value
    out = np.empty(n * width + LANES, np.float32)
    for i in range(n):
        for c in range(0, width, LANES):
            total = splat(0)
            for t in range(k):
                total = total + load(padded, knn[i, t] * width + c)
            store(out, i * width + c, total * splat(1 / k))
    return out[: n * width].reshape(n, width)


@kernel
def eigen(moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues (3, n), smallest first, and the unit eigenvector (3, n) of the smallest.

    The closed form for a symmetric 3 x 3 matrix, with Newton steps on 4c^3 - 3c = r in place of
    cos(acos(r) / 3), so that the loop has no calls and is vectorised.
    """
    n = len(moment)
    values = np.empty((3, n), np.float32)
    normals = np.empty((3, n), np.float32)
    for i in range(n):
        trace = np.float64(moment[i, 3]) + moment[i, 4] + moment[i, 5] + 1e-37
        unit = 1 / trace
        a = moment[i, 3] * unit - 1 / 3
        b = moment[i, 4] * unit - 1 / 3
        c = moment[i, 5] * unit - 1 / 3
        d, e, f = moment[i, 6] * unit, moment[i, 7] * unit, moment[i, 8] * unit
        p = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6) + 1e-30
        r = -(a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)) / (2 * p * p * p)
        r = min(max(r, -1.0), 1.0)
        root = np.sqrt((1 + r) / 2)
        cosine = 0.5 + root * (0.5769 + root * (-0.1071 + root * 0.0302))
        for _ in range(2):
            cosine -= (4 * cosine**3 - 3 * cosine - r) / (12 * cosine * cosine - 3 + 1e-9)
        least = -2 * p * cosine
        spread = p * np.sqrt(max(3 - 3 * cosine * cosine, 0.0))
        values[0, i] = max(least + 1 / 3, 0.0) * trace
        values[1, i] = max(1 / 3 - least / 2 - spread, 0.0) * trace
        values[2, i] = (1 / 3 - least / 2 + spread) * trace

        # Every column of the adjugate lies along the eigenvector; the one with the largest diagonal
        # is safest.
        a, b, c = a - least, b - least, c - least
        aa, bb, cc = b * c - f * f, a * c - e * e, a * b - d * d
        ab, ac, bc = e * f - d * c, d * f - e * b, d * e - a * f
        x, y, z = (aa, ab, ac) if aa >= bb else (ab, bb, bc)
        x, y, z = (x, y, z) if max(aa, bb) > cc else (ac, bc, cc + 1e-30)
        length = 1 / np.sqrt(x * x + y * y + z * z + 1e-90)
        normals[0, i], normals[1, i], normals[2, i] = x * length, y * length, z * length
    return values, normals
