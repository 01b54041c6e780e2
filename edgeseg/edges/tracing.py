"""From the points on edges to a drawing: trace, split into lines and arcs, fit, join, and tidy."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..cloud import take
from ..geometry.cells import by_group
from ..geometry.knn import closest
from ..geometry.thinning import position_hashes
from ..geometry.tree import build_tree
from .bundle import Bundle
from .convexity import Obstacles, look_around
from .corners import Corners
from .entities import Arc, Entity, Line, Measures
from .faces import FACE_REACH, Faces, fit_to_faces
from .found import Edges
from .joining import join_pieces
from .primitives import is_all_but_straight
from .robust_fit import quantile
from .scraps import without_scraps, without_stubs
from .skeleton import Skeleton
from .splitting import split_chain

# What tracing needs to know of a point.
ROW = np.dtype(
    [
        ("point", "f8", 3),
        ("edge", "?"),
        ("border", "?"),
        ("code", "i2"),  # its class
        ("offset", "f4", 3),
        ("spacing", "f4"),
        ("scale", "f4"),
        ("rounding", "f4"),
    ]
)
_LEAST_SWEEP = 0.3  # radians; an arc that turns by more is small, not straight
_MOST_BESIDE = 6000  # points that one entity's faces are fitted to
_AT_ONCE = 300_000  # points
_RUN = 16  # entities for a thread
_NOISY = 0.5  # the residual, in its scale, from which more of them are worth the time


class _Cloud(NamedTuple):
    """All the points, which faces are fitted to."""

    points: np.ndarray  # distinct, and in spatial order
    lots: np.ndarray
    spacing: float
    obstacles: Obstacles

    @classmethod
    def of(cls, rows: np.ndarray) -> _Cloud:
        points = _in_spatial_order(rows["point"])
        spacing = float(np.median(rows["spacing"]))
        return cls(points, position_hashes(points), spacing, Obstacles.of(points, spacing))


def _in_spatial_order(points: np.ndarray) -> np.ndarray:
    """The distinct ones. Slab by slab, since a tree takes 100 bytes a point while it is built."""
    sample = points[:: 1 + len(points) // 10_000]
    axis = np.ptp(sample, axis=0).argmax()
    slabs = 1 + len(points) // _AT_ONCE
    cuts = np.quantile(sample[:, axis], np.arange(1, slabs) / slabs)
    order, starts = by_group(cuts.searchsorted(points[:, axis]), slabs)
    ordered = np.empty(points.shape)
    count = 0
    for slab in np.split(order, starts[1:-1]):
        distinct = build_tree(points[slab]).points
        ordered[count : count + len(distinct)] = distinct
        count += len(distinct)
    return ordered[:count]


def rows_to_trace(points: np.ndarray, edges: Edges) -> np.ndarray:
    rows = np.zeros(len(points), ROW)
    rows["point"] = points
    rows["code"] = -1
    for name in ("edge", "border", "offset", "spacing", "scale", "rounding"):
        rows[name] = getattr(edges, name)
    return rows


def trace_pieces(
    rows: np.ndarray, borders: bool, pool: Executor, class_names: dict[int, str] | None = None
) -> list[Entity]:
    """The edges, or the borders, among some rows. `finish` makes a drawing of such pieces.

    It waits for the `pool`, so must not run on it.
    """
    voters = take(rows, rows["border" if borders else "edge"] & (rows["scale"] > 0))
    votes, voter_of = _distinct_votes(voters)
    if len(votes) < 4:
        return []
    skeleton = Skeleton.through(votes, voters["scale"][voter_of])
    # Only now: beside the skeleton it would take more memory, and splitting leaves a core idle.
    cloud = None if borders else pool.submit(_Cloud.of, rows)
    roundings = voters["rounding"][voter_of[closest(votes, skeleton.nodes)[1]]]
    entities = _voted_for(_split(skeleton, roundings.astype(float), borders), votes)
    if cloud:
        entities = _fitted(entities, cloud, pool)
    if entities and class_names:
        entities = _named(entities, voters, class_names)
    return entities


def finish(pieces: list[Entity]) -> list[Entity]:
    """Exact creases stay as they are."""
    drawing = [entity for entity in pieces if entity.measures.exact]
    for borders in (False, True):
        entities = [e for e in pieces if not e.measures.exact and e.measures.border == borders]
        entities = join_pieces(entities, tidy=without_scraps)
        closed_up = Corners.of(entities).closed_up()
        drawing += [_straightened(entity) for entity in closed_up if entity.length > 0]
    return drawing


def _straightened(entity: Entity) -> Entity:
    """Moving its ends into the corners may have taken the last curvature out of an arc."""
    if isinstance(entity, Arc) and entity.sweep < _LEAST_SWEEP and is_all_but_straight(entity):
        return Line(entity.measures, entity.start, entity.end)
    return entity


def _distinct_votes(voters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points on the edges, and for each a row that votes for it."""
    votes = voters["point"] + voters["offset"]
    # The points around a vote of a thinned cloud all repeat it, but for rounding errors.
    grain = 2.0 ** np.floor(np.log2(voters["scale"] / 256))[:, None]
    distinct = build_tree((votes / grain).round() * grain)
    return distinct.points, distinct.first_rows()


def _split(skeleton: Skeleton, roundings: np.ndarray, borders: bool) -> list[Entity]:
    entities = []
    for chain in skeleton.chains:
        rounding = np.nan if borders else quantile(roundings[chain], 0.5)
        measures = Measures(
            quantile(skeleton.spacing[chain], 0.5), rounding=rounding, border=borders
        )
        entities += split_chain(skeleton.nodes[chain], measures, closed=chain[0] == chain[-1])
    return entities


def _voted_for(entities: list[Entity], votes: np.ndarray) -> list[Entity]:
    """The skeleton also bridges the loose ends of edges that run side by side."""
    bundle = Bundle.of(entities)
    samples, owners = bundle.samples(0.5, 60)
    is_near = closest(votes, samples)[0] < bundle.scales[owners]
    shares = np.bincount(owners, is_near) / np.bincount(owners)
    return [
        entity
        for entity, share in zip(entities, shares, strict=True)
        if entity.length > 0.2 * entity.measures.scale and share > 0.55
    ]


def _fitted(entities: list[Entity], cloud: Future[_Cloud], pool: Executor) -> list[Entity]:
    """Pieces are joined first, since a long entity is fitted better than its parts."""
    entities = join_pieces(entities, tidy=without_stubs)
    if not entities:
        return []
    points, lots, spacing, obstacles = cloud.result()

    def fit(entity: Entity, beside: np.ndarray) -> Faces:
        def to_some(count: int) -> Faces:
            rows = beside[lots[beside] * len(beside) < count] if len(beside) > count else beside
            return fit_to_faces(entity, points.take(rows, 0), min(spacing, entity.measures.scale))

        faces = to_some(_MOST_BESIDE)
        is_noisy = faces.entity.measures.residual > _NOISY * entity.measures.scale
        return to_some(8 * _MOST_BESIDE) if is_noisy and len(beside) > _MOST_BESIDE else faces

    def fit_run(start: int) -> list[Faces]:
        run = slice(start, start + _RUN)
        return list(map(fit, entities[run], besides[run]))

    besides = _points_beside(entities, points, pool)
    fitted = [faces for run in pool.map(fit_run, range(0, len(entities), _RUN)) for faces in run]
    two_faced = [faces for faces in fitted if faces.wings is not None]
    if not two_faced:
        return entities
    convex, kind = look_around(two_faced, obstacles, pool)
    concave = {faces.entity for faces in compress(two_faced, ~convex)}
    return [
        faces.entity.measured(cloud=kind, convex=faces.entity not in concave) for faces in fitted
    ]


def _points_beside(entities: list[Entity], points: np.ndarray, pool: Executor) -> list[np.ndarray]:
    """For each entity, the rows within its reach that lie nearer to it than to any other."""
    bundle = Bundle.of(entities)
    samples, owners = bundle.samples(1)
    reaches = FACE_REACH * bundle.scales

    def owners_of(some: np.ndarray) -> np.ndarray:
        gaps, nearest = closest(samples, some, reaches.max())
        owner = owners.take(nearest)
        return np.where(gaps < reaches.take(owner), owner, len(entities))

    parts = np.array_split(points, len(points) // _AT_ONCE + 1)
    order, starts = by_group(np.concatenate(list(pool.map(owners_of, parts))), len(entities) + 1)
    return np.split(order, starts[1:-1])[:-1]


def _named(entities: list[Entity], voters: np.ndarray, class_names: dict[int, str]) -> list[Entity]:
    """Each takes the class of most of the points on it."""
    samples, owners = Bundle.of(entities).samples(1, 50)
    codes = voters["code"][closest(voters["point"], samples)[1]]
    return [
        entity.measured(class_name=class_names.get(int(np.bincount(own + 1).argmax()) - 1))
        for entity, own in zip(
            entities, np.split(codes, np.flatnonzero(np.diff(owners)) + 1), strict=True
        )
    ]
