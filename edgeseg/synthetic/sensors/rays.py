"""Casting rays into a world of blocks."""

from __future__ import annotations

import numpy as np

from ...compiled import inlined, kernel

Rng = np.random.Generator
_IN_LEAF = 3  # blocks in a leaf of the hierarchy
_TOUCH = 0.002  # metres from a surface at which a ray has met it
_MOST_STEPS = 40


def cast(
    blocks: np.ndarray, origins: np.ndarray, ways: np.ndarray, reach: float, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """How far each ray goes along its unit vector, and the block that it meets; -1 for none."""
    extent = (np.abs(blocks["axes"]) * blocks["half"][:, :, None]).sum(1)
    bounds = np.c_[blocks["centre"] - extent, blocks["centre"] + extent]
    order, boxes, spans = _hierarchy(bounds)
    distances, hit = _cast(blocks[order], boxes, spans, origins, ways, reach, rng)
    return distances, np.where(hit < 0, -1, order[hit])


@kernel
def _hierarchy(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of the blocks, each node's box, and its first block, its end and its first child."""
    order = np.arange(len(bounds))
    boxes = np.empty((2 * len(bounds), 6))
    spans = np.zeros((2 * len(bounds), 3), np.int64)
    spans[0, 1] = len(bounds)
    node = 0
    count = 1
    while node < count:
        start, end = spans[node, 0], spans[node, 1]
        own = bounds[order[start:end]]
        widest = 0
        spreads = np.empty(6)
        for side in range(6):
            boxes[node, side] = own[:, side].min() if side < 3 else own[:, side].max()
            spreads[side] = own[:, side].std()
            widest = side if spreads[side] > spreads[widest] else widest
        if end - start > _IN_LEAF:
            order[start:end] = order[start:end][own[:, widest].argsort()]
            middle = (start + end) // 2
            spans[node, 2] = count
            spans[count, 0] = start
            spans[count, 1] = middle
            spans[count + 1, 0] = middle
            spans[count + 1, 1] = end
            count += 2
        node += 1
    return order, boxes, spans


@inlined
def _narrowed(near: float, far: float, low: float, high: float, per: float) -> tuple[float, float]:
    """The part of a ray that also lies between two planes, given as offsets from its origin."""
    return max(near, min(low * per, high * per)), min(far, max(low * per, high * per))


@inlined
def _gap(block: np.void, x: float, y: float, z: float) -> float:
    """No more than the distance to the block's surface; negative inside."""
    half, taper, rounding = block["half"], block["taper"], block["rounding"]
    up = min(max(0.5 + 0.5 * z / half[2], 0.0), 1.0)
    wide = half[0] * (1 + (taper[0] - 1) * up)
    deep = half[1] * (1 + (taper[1] - 1) * up)
    corner = min(block["corner"], wide, deep)
    u, v = abs(x) - wide + corner, abs(y) - deep + corner
    side = np.sqrt(max(u, 0) ** 2 + max(v, 0) ** 2) + min(max(u, v), 0) - corner
    slope = max(half[0] * (1 - taper[0]), half[1] * (1 - taper[1])) / (2 * half[2])
    u = side / np.sqrt(1 + slope * slope) + rounding
    v = abs(z) - half[2] + rounding
    return np.sqrt(max(u, 0) ** 2 + max(v, 0) ** 2) + min(max(u, v), 0) - rounding


@inlined
def _along(axis: np.ndarray, x: float, y: float, z: float) -> float:
    return axis[0] * x + axis[1] * y + axis[2] * z


@inlined
def _meet(block: np.void, origin: np.ndarray, way: np.ndarray, reach: float, rng: Rng) -> float:
    """The distance at which the ray meets the block, or `reach`."""
    centre, axes, half = block["centre"], block["axes"], block["half"]
    a, b, c = origin[0] - centre[0], origin[1] - centre[1], origin[2] - centre[2]
    x, y, z = _along(axes[0], a, b, c), _along(axes[1], a, b, c), _along(axes[2], a, b, c)
    a, b, c = way[0], way[1], way[2]
    dx, dy, dz = _along(axes[0], a, b, c), _along(axes[1], a, b, c), _along(axes[2], a, b, c)
    near, far = _narrowed(0.0, reach, -half[0] - x, half[0] - x, 1 / dx)
    near, far = _narrowed(near, far, -half[1] - y, half[1] - y, 1 / dy)
    near, far = _narrowed(near, far, -half[2] - z, half[2] - z, 1 / dz)
    if near >= far or (block["clear"] and rng.random() < block["clear"]):
        return reach
    for _ in range(_MOST_STEPS):
        if block["leaves"]:
            near -= np.log(rng.random() + 1e-12) / block["leaves"]
        if near > far:
            break
        gap = _gap(block, x + near * dx, y + near * dy, z + near * dz)
        if gap < _TOUCH:
            return near
        near += gap
    return reach


@kernel
def _cast(
    blocks: np.ndarray,
    boxes: np.ndarray,
    spans: np.ndarray,
    origins: np.ndarray,
    ways: np.ndarray,
    reach: float,
    rng: Rng,
) -> tuple[np.ndarray, np.ndarray]:
    distances = np.empty(len(ways))
    hit = np.full(len(ways), -1)
    stack = np.empty(64, np.int64)
    for ray in range(len(ways)):
        origin, way = origins[ray], ways[ray]
        x, y, z = origin[0], origin[1], origin[2]
        per_x, per_y, per_z = 1 / way[0], 1 / way[1], 1 / way[2]
        best = reach
        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = stack[top]
            near, far = _narrowed(0.0, best, boxes[node, 0] - x, boxes[node, 3] - x, per_x)
            near, far = _narrowed(near, far, boxes[node, 1] - y, boxes[node, 4] - y, per_y)
            near, far = _narrowed(near, far, boxes[node, 2] - z, boxes[node, 5] - z, per_z)
            if near > far:
                continue
            if spans[node, 2]:
                stack[top] = spans[node, 2]
                stack[top + 1] = spans[node, 2] + 1
                top += 2
                continue
            for row in range(spans[node, 0], spans[node, 1]):
                distance = _meet(blocks[row], origin, way, best, rng)
                if distance < best:
                    best = distance
                    hit[ray] = row
        distances[ray] = best
    return distances, hit
