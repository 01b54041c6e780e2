"""From the points on edges to a drawing: trace, split into lines and arcs, fit, join, and tidy."""

from __future__ import annotations

import numpy as np
import scipy

from ..cloud import take
from ..geometry.knn import closest
from ..geometry.thinning import position_hashes
from ..geometry.tree import build_tree
from .convexity import look_around
from .corners import Corners
from .entities import Arc, Entity, Line, Measures
from .faces import FACE_REACH, Faces, fit_to_faces
from .found import Edges
from .joining import join_pieces
from .primitives import is_all_but_straight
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
_NOISY = 0.5  # the residual, in its scale, from which more of them are worth the time


def rows_to_trace(points: np.ndarray, edges: Edges) -> np.ndarray:
    rows = np.zeros(len(points), ROW)
    rows["point"] = points
    rows["code"] = -1
    for name in ("edge", "border", "offset", "spacing", "scale", "rounding"):
        rows[name] = getattr(edges, name)
    return rows


def trace_pieces(
    rows: np.ndarray, borders: bool, class_names: dict[int, str] | None = None
) -> list[Entity]:
    """The edges, or the borders, among some rows. `finish` makes a drawing of such pieces."""
    voters = take(rows, rows["border" if borders else "edge"] & (rows["scale"] > 0))
    entities = _trace(voters, borders)
    if entities and not borders:
        entities = _fitted(entities, rows)
    if entities and class_names:
        entities = _named(entities, voters, class_names)
    return entities


def finish(pieces: list[Entity]) -> list[Entity]:
    """Exact creases stay as they are."""
    drawing = [entity for entity in pieces if entity.measures.exact]
    for borders in (False, True):
        entities = [e for e in pieces if not e.measures.exact and e.measures.border == borders]
        entities = join_pieces(without_scraps(join_pieces(entities)))
        closed_up = Corners.of(entities).closed_up()
        drawing += [_straightened(entity) for entity in closed_up if entity.length > 0]
    return drawing


def _straightened(entity: Entity) -> Entity:
    """Moving its ends into the corners may have taken the last curvature out of an arc."""
    if isinstance(entity, Arc) and entity.sweep < _LEAST_SWEEP and is_all_but_straight(entity):
        return Line(entity.measures, entity.start, entity.end)
    return entity


def _trace(voters: np.ndarray, borders: bool) -> list[Entity]:
    votes = voters["point"] + voters["offset"]
    # The points around a vote of a thinned cloud all repeat it, but for rounding errors.
    grain = 2.0 ** np.floor(np.log2(voters["scale"] / 256))[:, None]
    votes, first = np.unique((votes / grain).round() * grain, axis=0, return_index=True)
    if len(votes) < 4:
        return []
    skeleton = Skeleton.through(votes, voters["scale"][first])
    search = scipy.spatial.cKDTree(votes, balanced_tree=False)
    roundings = voters["rounding"][first][search.query(skeleton.nodes)[1]]
    entities = []
    for chain in skeleton.chains():
        rounding = np.nan if borders else float(np.median(roundings[chain]))
        measures = Measures(
            float(np.median(skeleton.spacing[chain])), rounding=rounding, border=borders
        )
        entities += split_chain(skeleton.nodes[chain], measures, closed=chain[0] == chain[-1])
    return [entity for entity in entities if _is_voted_for(entity, search)]


def _is_voted_for(entity: Entity, votes: scipy.spatial.cKDTree) -> bool:
    """The skeleton also bridges the loose ends of edges that run side by side."""
    scale = entity.measures.scale
    gaps = votes.query(entity.samples(scale / 2, 60))[0]
    return entity.length > 0.2 * scale and np.mean(gaps < scale) > 0.55


def _fitted(entities: list[Entity], rows: np.ndarray) -> list[Entity]:
    """Pieces are joined first, since a long entity is fitted better than its parts."""
    entities = join_pieces(without_stubs(join_pieces(entities)))
    if not entities:
        return []
    points = build_tree(rows["point"]).points
    lots = position_hashes(points)
    spacing = float(np.median(rows["spacing"]))

    def fit(entity: Entity, beside: np.ndarray) -> Faces:
        def to_some(count: int) -> Faces:
            some = points[beside[lots[beside] * len(beside) < count]]
            return fit_to_faces(entity, some, min(spacing, entity.measures.scale))

        faces = to_some(_MOST_BESIDE)
        is_noisy = faces.entity.measures.residual > _NOISY * entity.measures.scale
        return to_some(8 * _MOST_BESIDE) if is_noisy and len(beside) > _MOST_BESIDE else faces

    fitted = list(map(fit, entities, _points_beside(entities, points)))
    two_faced: list[Faces] = [faces for faces in fitted if faces.wings is not None]
    if not two_faced:
        return entities
    convex, kind = look_around(two_faced, points, spacing)
    for faces, is_convex in zip(two_faced, convex, strict=True):
        faces.entity = faces.entity.measured(convex=bool(is_convex))
    return [faces.entity.measured(cloud=kind) for faces in fitted]


def _points_beside(entities: list[Entity], points: np.ndarray) -> list[np.ndarray]:
    """For each entity, the rows within its reach that lie nearer to it than to any other."""
    samples = [entity.samples(entity.measures.scale) for entity in entities]
    owners = np.repeat(np.arange(len(entities)), [len(some) for some in samples])
    reaches = FACE_REACH * np.array([entity.measures.scale for entity in entities])
    gaps, nearest = closest(np.concatenate(samples), points, reaches.max())
    rows = np.flatnonzero(np.isfinite(gaps))
    rows = rows[gaps[rows] < reaches[owners[nearest[rows]]]]
    owner = owners[nearest[rows]]
    order = owner.argsort(kind="stable")
    return np.split(rows[order], np.searchsorted(owner[order], np.arange(1, len(entities))))


def _named(entities: list[Entity], voters: np.ndarray, class_names: dict[int, str]) -> list[Entity]:
    """Each takes the class of most of the points on it."""
    search = scipy.spatial.cKDTree(voters["point"])
    named = []
    for entity in entities:
        codes = voters["code"][search.query(entity.samples(entity.measures.scale, 50))[1]]
        named.append(
            entity.measured(class_name=class_names.get(int(np.bincount(codes + 1).argmax()) - 1))
        )
    return named
