"""Space cut into chunks of about equal numbers of points, each with a halo that follows the
density.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...compiled import inlined, kernel
from ...geometry.halo import Halo
from ...geometry.knn import nearest
from ...geometry.tree import DEPTH, Tree, build_tree

_K = 8
_RUN = 16


@dataclass
class Chunks:
    """A k-d tree over a sample. Runs of its subtrees are the chunks."""

    tree: Tree
    zone: np.ndarray  # (nodes,) the chunk that holds all of a node; -1 above the chunks
    reach: np.ndarray  # (nodes, 6) a box that holds everything that the node's points look at
    count: int
    flat: bool

    @classmethod
    def for_chunks(cls, sample: np.ndarray, share: float, chunk_points: int, halo: Halo) -> Chunks:
        """`sample` is a random `share` of the points."""
        tree = build_tree(sample * [1, 1, not halo.flat])
        gaps = _sample_spacing(tree)
        halos = np.maximum(halo.length, halo.spacings * gaps * share**0.5)
        total = len(tree.points) / share
        chunks = np.ceil(total / chunk_points)
        zone, reach = _cut(
            tree.boxes, tree.links, 2 * gaps * (share < 1), halos, len(tree.points) / chunks
        )
        return cls(tree, zone, reach, int(zone.max()) + 1, halo.flat)

    @classmethod
    def for_probes(
        cls, sample: np.ndarray, share: float, probes: int, size: int
    ) -> tuple[Chunks, np.ndarray]:
        """Boxes that hold about `size` points each, around some of the sample; and
        their centres.
        """
        tree = build_tree(sample)
        leaves = np.flatnonzero(tree.links[:, 0] == 0)
        leaves = leaves[:: -(-len(leaves) // probes)]
        centres = tree.points[tree.links[leaves, 1:].sum(1) // 2]
        half = _sample_spacing(tree)[leaves, None] * (share * size) ** 0.5 / 2
        zone = np.full(len(tree.links), -1)
        reach = np.tile([np.inf] * 3 + [-np.inf] * 3, (len(tree.links), 1))
        zone[leaves] = np.arange(len(leaves))
        reach[leaves] = np.c_[centres - half, centres + half]
        _unite(tree.links, reach)
        return cls(tree, zone, reach, len(leaves), False), centres

    def owners(self, points: np.ndarray) -> np.ndarray:
        return _owners(points, self.tree.boxes, self.tree.links, self.zone)

    def halo_pairs(self, points: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of `points` and zones, one pair for each zone but its owner that has the point in
        its reach.
        """
        return _halo_pairs(
            points, owners, self.reach, self.tree.links, self.zone, self.count, self.flat
        )


def _sample_spacing(tree: Tree) -> np.ndarray:
    """(nodes,) for each leaf, the root mean square of its points' spacings."""
    radii = ((tree.points[nearest(tree, _K + 1)[:, -1]] - tree.points) ** 2).sum(1)
    leaf = tree.links[:, 0] == 0
    first, last = (tree.links[:, 1:] * leaf[:, None]).T
    starts = np.sort(first[leaf])
    sums = np.zeros(len(tree.points))
    sums[starts] = np.add.reduceat(radii, starts)
    return np.sqrt(sums[first] / np.maximum(last - first, 1) * np.pi / _K)


@kernel
def _split(boxes: np.ndarray, node: int) -> tuple[int, float]:
    axis = 0
    for a in (1, 2):
        axis = (
            a
            if boxes[node, a + 3] - boxes[node, a] > boxes[node, axis + 3] - boxes[node, axis]
            else axis
        )
    middle = boxes[node, axis] / 2 + boxes[node, axis + 3] / 2
    return axis, middle if middle < boxes[node, axis + 3] else boxes[node, axis]


@kernel
def _unite(links: np.ndarray, reach: np.ndarray) -> None:
    for node in range(len(links) - 1, -1, -1):
        child = links[node, 0]
        if child:
            for a in range(3):
                reach[node, a] = min(reach[child, a], reach[child + 1, a])
                reach[node, a + 3] = max(reach[child, a + 3], reach[child + 1, a + 3])


@kernel
def _cut(
    boxes: np.ndarray, links: np.ndarray, unseen: np.ndarray, halos: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """A leaf's points lie in its cell, and within `unseen` of its sample's box."""
    nodes = len(links)
    spans = links[:, 1:].copy()
    cells = np.full((nodes, 6), np.inf)
    reach = np.empty((nodes, 6))
    cells[:, :3] = -np.inf
    for node in range(nodes - 1, -1, -1):
        child = links[node, 0]
        if child:
            spans[node, 0], spans[node, 1] = spans[child, 0], spans[child + 1, 1]
    zone = np.full(nodes, -1)
    for node in range(nodes):
        child = links[node, 0]
        if zone[node] < 0 and (not child or spans[node, 1] - spans[node, 0] <= size / 3):
            zone[node] = int((spans[node, 0] + spans[node, 1]) / 2 / size)
        if child:
            axis, limit = _split(boxes, node)
            zone[child : child + 2] = zone[node]
            cells[child], cells[child + 1] = cells[node], cells[node]
            cells[child, axis + 3] = cells[child + 1, axis] = limit
        for a in range(3):
            reach[node, a] = max(boxes[node, a] - unseen[node], cells[node, a]) - halos[node]
            reach[node, a + 3] = (
                min(boxes[node, a + 3] + unseen[node], cells[node, a + 3]) + halos[node]
            )
    _unite(links, reach)
    return zone, reach


@kernel
def _owners(
    points: np.ndarray, boxes: np.ndarray, links: np.ndarray, zone: np.ndarray
) -> np.ndarray:
    axes = np.empty(len(links), np.uint8)
    limits = np.empty(len(links))
    for node in range(len(links)):
        if zone[node] < 0:
            axes[node], limits[node] = _split(boxes, node)
    out = np.empty(len(points), np.int32)
    for i in range(len(points)):
        node = 0
        while zone[node] < 0:
            node = links[node, 0] + (points[i, axes[node]] > limits[node])
        out[i] = zone[node]
    return out


@inlined
def _reaching(
    box: np.ndarray,
    owner: int,
    query: int,
    most: int,
    reach: np.ndarray,
    links: np.ndarray,
    zone: np.ndarray,
    last: np.ndarray,
    stack: np.ndarray,
    found: np.ndarray,
) -> int:
    """List up to `most` zones, the owner aside, that reach the box. `last` holds the last query
    that each met.
    """
    last[owner] = query
    last[-1] = -1
    stack[0] = 0
    top = 1
    count = 0
    while top and count < most:
        top -= 1
        node = stack[top]
        meets = last[zone[node]] != query
        for a in range(3):
            meets &= (reach[node, a] <= box[a + 3]) & (box[a] <= reach[node, a + 3])
        if meets and links[node, 0]:
            stack[top] = links[node, 0]
            stack[top + 1] = links[node, 0] + 1
            top += 2
        elif meets:
            last[zone[node]] = query
            found[count] = zone[node]
            count += 1
    return count


@kernel
def _halo_pairs(
    points: np.ndarray,
    owners: np.ndarray,
    reach: np.ndarray,
    links: np.ndarray,
    zone: np.ndarray,
    zones: int,
    flat: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """In a scan's order, most runs of points lie deep in one zone. A whole run is tried first, as
    one box.
    """
    rows, seen_by = [np.int32(0)][:0], [np.int32(0)][:0]
    # The last entry stands for zone -1.
    last = np.full(zones + 1, -1)
    stack = np.empty(DEPTH, np.int32)
    box = np.zeros(6)
    found = np.empty(zones, np.int32)
    for start in range(0, len(points), _RUN):
        end = min(start + _RUN, len(points))
        alike = True
        for a in range(2 if flat else 3):
            box[a] = box[a + 3] = points[start, a]
            for i in range(start, end):
                box[a], box[a + 3] = min(box[a], points[i, a]), max(box[a + 3], points[i, a])
                alike &= owners[i] == owners[start]
        if alike and not _reaching(
            box, owners[start], -2 - start, 1, reach, links, zone, last, stack, found
        ):
            continue
        for i in range(start, end):
            for a in range(2 if flat else 3):
                box[a] = box[a + 3] = points[i, a]
            for slot in range(
                _reaching(box, owners[i], i, zones, reach, links, zone, last, stack, found)
            ):
                rows.append(np.int32(i))
                seen_by.append(found[slot])
    return np.array(rows), np.array(seen_by)


@kernel
def by_zone(zones: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order of the entries by zone, and where each zone starts in it, and the
    last ends.
    """
    starts = np.zeros(count + 1, np.int64)
    for zone in zones:
        starts[zone + 1] += 1
    starts = starts.cumsum()
    order = np.empty(len(zones), np.int64)
    at = starts.copy()
    for i, zone in enumerate(zones):
        order[at[zone]] = i
        at[zone] += 1
    return order, starts
