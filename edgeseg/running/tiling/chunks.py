"""Space cut into chunks of about equal numbers of points, each with a halo that follows the
density.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...compiled import kernel
from ...compiled.lanes import LANES, lowest_bit, true_lanes
from ...compiled.memory import load
from ...geometry.halo import Halo
from ...geometry.knn import nearest
from ...geometry.tree import DEPTH, Tree, build_tree

_K = 8
_SMALLEST, _LARGEST = 0.6, 1.35  # of a chunk, over the size that is aimed at
_SIDE_BY_SIDE = 256  # points that go down the tree together, so that no step waits for the last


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
        zone = np.full(len(tree.links), -1, np.int32)
        reach = np.tile([np.inf] * 3 + [-np.inf] * 3, (len(tree.links), 1))
        zone[leaves] = np.arange(len(leaves))
        reach[leaves] = np.c_[centres - half, centres + half]
        _unite(tree.links, reach)
        return cls(tree, zone, reach, len(leaves), False), centres

    def owners(self, points: np.ndarray) -> np.ndarray:
        return self.zone.take(_zone_nodes(points, self.tree.boxes, self.tree.links, self.zone))

    def halo_pairs(self, points: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of `points` and zones, one pair for each zone but its owner that has the point in
        its reach.
        """
        return _halo_pairs(
            points, owners, self.reach, self.tree.links, self.zone, self.count, self.flat
        )


def box_around(sample: np.ndarray, share: float, halo: Halo) -> np.ndarray:
    """(6,) the corners of a box that holds a cloud with its halo."""
    return Chunks.for_chunks(sample, share, int(len(sample) / share) + 1, halo).reach[0]


def _sample_spacing(tree: Tree) -> np.ndarray:
    """(nodes,) for each leaf, the root mean square of its points' spacings."""
    return _spacing_in_leaves(tree.points, tree.links, nearest(tree, _K + 1))


@kernel
def _spacing_in_leaves(points: np.ndarray, links: np.ndarray, knn: np.ndarray) -> np.ndarray:
    spacings = np.zeros(len(links))
    for node in range(len(links)):
        first, last = (0, 0) if links[node, 0] else (links[node, 1], links[node, 2])
        squares = 0.0
        for i in range(first, last):
            for axis in range(3):
                squares += (points[knn[i, _K], axis] - points[i, axis]) ** 2
        spacings[node] = np.sqrt(squares / max(last - first, 1) * np.pi / _K)
    return spacings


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
    chunk_of = _runs(links, spans, size)
    zone = np.empty(nodes, np.int32)
    for node in range(nodes):
        child = links[node, 0]
        first, last = chunk_of[spans[node, 0]], chunk_of[spans[node, 1] - 1]
        zone[node] = first if first == last else -1
        if child:
            axis, limit = _split(boxes, node)
            for side in range(6):
                cells[child, side] = cells[child + 1, side] = cells[node, side]
            cells[child, axis + 3] = cells[child + 1, axis] = limit
        for a in range(3):
            reach[node, a] = max(boxes[node, a] - unseen[node], cells[node, a]) - halos[node]
            reach[node, a + 3] = (
                min(boxes[node, a + 3] + unseen[node], cells[node, a + 3]) + halos[node]
            )
    _unite(links, reach)
    return zone, reach


@kernel
def _runs(links: np.ndarray, spans: np.ndarray, size: float) -> np.ndarray:
    """The chunk of each of a tree's points. Of the places at which one may end, it takes that which
    parts the largest node: so chunks are compact, and their halos small.
    """
    count = spans[0, 1]
    parted = np.zeros(count + 1, np.int32)  # the size of the node that each place parts
    for node in range(len(links)):
        if links[node, 0]:
            parted[spans[links[node, 0], 1]] = spans[node, 1] - spans[node, 0]
    fewest = max(int(_SMALLEST * size), 1)
    parted[count - fewest + 1 :] = 0  # or the last chunk would be too small
    parted[count] = count + 1
    chunk_of = np.empty(count, np.int32)
    start = chunk = 0
    while start < count:
        end = place = min(start + fewest, count)
        while place < count and (place + 1 <= start + _LARGEST * size or not parted[end]):
            place += 1
            end = place if parted[place] > parted[end] else end
        chunk_of[start:end] = chunk
        start, chunk = end, chunk + 1
    return chunk_of


@kernel
def _zone_nodes(
    points: np.ndarray, boxes: np.ndarray, links: np.ndarray, zone: np.ndarray
) -> np.ndarray:
    """For each point, the first node on its way down that lies in one zone."""
    # A node within a zone leads to itself.
    axes = np.zeros(len(links), np.uint8)
    limits = np.full(len(links), np.inf)
    lower = np.arange(len(links), dtype=np.uint32)
    for node in range(len(links)):
        if zone[node] < 0:
            axes[node], limits[node] = _split(boxes, node)
            lower[node] = links[node, 0]
    nodes = np.zeros(len(points), np.uint32)
    for first in range(0, len(points), _SIDE_BY_SIDE):
        has_moved = True
        while has_moved:
            has_moved = False
            for i in range(np.uint64(first), np.uint64(min(first + _SIDE_BY_SIDE, len(points)))):
                node = nodes[i]
                nodes[i] = lower[node] + (points[i, axes[node]] > limits[node])
                has_moved |= nodes[i] != node
    return nodes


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
    """Runs of points go down the tree together, one in each lane. In a scan's order they mostly
    take the same way.
    """
    rows, seen_by = [np.int32(0)][:0], [np.int32(0)][:0]
    run = np.empty((3, LANES))
    stack = np.empty(DEPTH, np.int32)
    # For each zone, the lanes that it is known to hold in this run. The last stands for zone -1.
    held = np.zeros(zones + 1, np.int64)
    run_of_zone = np.full(zones + 1, -1)
    axes = 2 if flat else 3
    for first in range(0, len(points), LANES):
        count = min(LANES, len(points) - first)
        for lane in range(count):
            for axis in range(3):
                run[axis, lane] = points[first + lane, axis]
            owner = owners[first + lane]
            held[owner] = (held[owner] if run_of_zone[owner] == first else 0) | 1 << lane
            run_of_zone[owner] = first
        run_of_zone[-1] = -1
        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = np.uint32(stack[top])
            number = zone[node]
            known = held[number] if run_of_zone[number] == first else 0
            lanes = ((1 << count) - 1) & ~known
            for axis in range(axes):
                values = load(run, axis * LANES)
                lanes &= true_lanes(values >= reach[node, axis])
                lanes &= true_lanes(values <= reach[node, axis + 3])
            if lanes and links[node, 0]:
                stack[top] = links[node, 0]
                stack[top + 1] = links[node, 0] + 1
                top += 2
            elif lanes:
                held[number] = known | lanes
                run_of_zone[number] = first
                while lanes:
                    rows.append(np.int32(first + lowest_bit(lanes)))
                    seen_by.append(np.int32(number))
                    lanes &= lanes - 1
    return np.array(rows), np.array(seen_by)
