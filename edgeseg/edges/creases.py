"""The edges of a mesh: which of its surfaces are a CAD program's, and the exact creases
of those.
"""

from __future__ import annotations

import numpy as np
import scipy

from ..geometry.graphs import components
from ..geometry.hinges import Hinges, triangle_areas
from ..geometry.vectors import across, dot, lengths, unit

SHARP = 18.0  # degrees by which the surface must turn at a crease
_FACETED = 46.0  # up to this, it may be no crease but one of the steps of a coarse cylinder
_FILLETED = 36.0  # or one of those of a finely meshed fillet
_BESIDE = 12  # hinges around it that are compared with it
_LOOSE_BIT = 0.15  # the length of such a bit at most, over the root of the mesh's area
_FLAT = 0.02  # no scan has two triangles that are this exactly in one plane, but by chance
_LARGE_REGION = 1500  # triangles of a smooth region that is judged by itself


def find_creases(hinges: Hinges) -> np.ndarray:
    """(h,) whether each hinge is a crease."""
    angles = hinges.angles
    doubtful = (angles > SHARP) & (angles < _FACETED)
    return (angles > SHARP) & ~(
        doubtful & (_is_facet_line(hinges, doubtful) | _is_on_a_fillet(hinges))
    )


def _is_facet_line(hinges: Hinges, doubtful: np.ndarray) -> np.ndarray:
    """A curved surface is a row of equal facets, which all turn alike. A chamfer is a
    single one.
    """
    is_line = np.zeros(len(doubtful), bool)
    if not doubtful.any():
        return is_line
    angles = hinges.angles
    facet = hinges.regions(angles < 2)[hinges.faces]
    segments = hinges.segments
    sizes = lengths(segments[:, 1] - segments[:, 0])
    directions = unit(segments[:, 1] - segments[:, 0])
    middles = segments.mean(1)
    rims = np.flatnonzero((angles > 4) & (angles < _FACETED + 1))
    order = facet[rims].ravel().argsort()
    rim_facets = facet[rims].ravel()[order]
    rim_hinges = rims[order // 2]
    rim_sides = order % 2
    for hinge in np.flatnonzero(doubtful).tolist():
        widths = []
        for side in (0, 1):
            first, last = np.searchsorted(rim_facets, facet[hinge, side] + np.arange(2))
            others, sides = rim_hinges[first:last], rim_sides[first:last]
            width = (middles[others] - middles[hinge]) @ hinges.wings[hinge, side]
            bends_alike = dot(hinges.wings[others, 1 - sides], _bulge(hinges, hinge, side)) > 0
            is_opposite = (np.abs(directions[others] @ directions[hinge]) > 0.85) & (
                width > 1e-3 * sizes[hinge]
            )
            is_step = (
                is_opposite & bends_alike & (np.abs(np.log(angles[others] / angles[hinge])) < 0.8)
            )
            widths.append(width[is_step].min(initial=np.inf))
        narrow, wide = sorted(widths)
        is_line[hinge] = (wide < 1.6 * narrow and angles[hinge] < 37) or (
            np.isfinite(wide) and wide < 1.02 * narrow
        )
    return is_line


def _is_on_a_fillet(hinges: Hinges) -> np.ndarray:
    """In a fine mesh, a fillet's hinges have others beside them that turn nearly as much."""
    segments = hinges.segments
    sizes = lengths(segments[:, 1] - segments[:, 0])
    directions = unit(segments[:, 1] - segments[:, 0])
    bent = np.flatnonzero(hinges.angles > SHARP / 2)
    rows = np.flatnonzero(
        (hinges.angles > SHARP) & (hinges.angles < _FILLETED) & (sizes < 6 * hinges.heights.min(1))
    )
    on_fillet = np.zeros(len(sizes), bool)
    if not len(rows) or len(bent) < _BESIDE:
        return on_fillet
    middles = segments.mean(1)
    others = bent[scipy.spatial.cKDTree(middles[bent]).query(middles[rows], _BESIDE)[1]]
    steps = middles[others] - middles[rows, None]
    aside = lengths(across(steps, directions[rows, None]))
    bulges = unit(hinges.wings.sum(1))
    is_beside = (
        aside > 0.6 * np.minimum(lengths(steps), 2 * hinges.heights[rows].min(1, keepdims=True))
    ) & (aside < 1.3 * hinges.heights[rows].max(1, keepdims=True))
    is_alike = (np.abs(dot(directions[others], directions[rows, None])) > 0.8) & (
        dot(bulges[others], bulges[rows, None]) > 0.7
    )
    turns_too = np.abs(np.log(hinges.angles[others] / hinges.angles[rows, None])) < 0.9
    on_fillet[rows] = (is_beside & is_alike & turns_too).any(1)
    return on_fillet


def _bulge(hinges: Hinges, hinge: int, side: int) -> np.ndarray:
    """The way in which the surface leaves the plane of one triangle beyond the hinge."""
    own = hinges.wings[hinge, side]
    other = hinges.wings[hinge, 1 - side]
    return other - own * (own @ other)


def without_loose_bits(hinges: Hinges, is_crease: np.ndarray) -> np.ndarray:
    """Where fillets meet, a fine mesh has creases here and there, which lead nowhere."""
    sizes = lengths(np.diff(hinges.segments, axis=1)[:, 0])
    shortest = _LOOSE_BIT * np.sqrt(triangle_areas(hinges.vertices[hinges.triangles]).sum())
    for kind in (hinges.angles < _FILLETED, True):
        chosen = is_crease & kind
        group = components(hinges.ends[chosen], len(hinges.vertices))[hinges.ends[:, 0]]
        degrees = np.bincount(hinges.ends[is_crease].ravel(), minlength=len(hinges.vertices))
        degrees[hinges.open_sides] = 2
        is_loose = np.bincount(group, chosen & (degrees[hinges.ends] == 1).any(1)) > 0
        is_short = np.bincount(group, chosen * sizes) < shortest
        is_crease = is_crease & ~(chosen & (is_loose & is_short)[group])
    return is_crease


def scanned_triangles(hinges: Hinges, is_crease: np.ndarray) -> np.ndarray:
    """(t,) whether each belongs to a surface that was measured, rather than designed.

    A CAD mesh has triangles that lie exactly in one plane, and long thin ones; or, where it is
    meshed finely, creases that close up. A scan has neither.
    """
    corners = hinges.vertices[hinges.triangles]
    areas = triangle_areas(corners)
    longest = lengths(corners - np.roll(corners, 1, 1)).max(1)
    is_flat = np.bincount(hinges.faces[hinges.angles < _FLAT].ravel(), minlength=len(areas)) > 0
    is_thin = longest**2 > 10 * areas

    def share(chosen: np.ndarray, group: np.ndarray) -> np.ndarray:
        return np.bincount(group, areas * chosen) / np.bincount(group, areas)

    body = hinges.regions(np.ones(len(is_crease), bool))
    is_large = longest**2 > np.bincount(body, areas)[body] / 150
    is_coarse = (share(is_flat, body) > 0.15) & (share(is_thin | is_large, body) > 0.2)
    is_sharp = hinges.angles > _FACETED
    is_designed = (is_coarse | _creases_close_up(hinges, is_sharp, body))[body]

    region = hinges.regions(~is_crease)
    is_rough = (
        (np.bincount(region) > _LARGE_REGION)
        & (share(is_flat, region) < 0.02)
        & (share(is_thin, region) < 0.1)
    )
    return ~is_designed | (is_rough[region] & is_coarse[body])


def _creases_close_up(hinges: Hinges, is_crease: np.ndarray, body: np.ndarray) -> np.ndarray:
    """For each body, whether it has creases, and they run on rather than end or branch at once."""
    degrees = np.bincount(hinges.ends[is_crease].ravel(), minlength=len(hinges.vertices))
    degrees[hinges.open_sides] = 2
    body_of_crease = body[hinges.faces[is_crease, 0]]
    creases = np.bincount(body_of_crease, minlength=body.max() + 1)
    loose, branching = (
        np.bincount(body_of_crease, chosen[hinges.ends[is_crease]].sum(1), len(creases))
        for chosen in (degrees == 1, degrees > 2)
    )
    is_tiny = np.bincount(body) < 100
    return (creases > 0) & (loose < 0.03 * creases) & (is_tiny | (branching < 0.4 * creases))


def are_convex(hinges: Hinges) -> np.ndarray:
    """(h,) by the triangles' winding, once it is made to agree, and to face out of a
    closed body.
    """
    count = len(hinges.triangles)
    triangles = hinges.triangles[hinges.faces]
    following = np.roll(triangles, -1, 2)
    runs_forward = (
        (triangles == hinges.ends[:, None, :1]) & (following == hinges.ends[:, None, 1:])
    ).any(2)
    disagree = runs_forward[:, 0] == runs_forward[:, 1]

    # Each triangle has two sides. Those that are connected make one side of a body.
    first, second = hinges.faces.T
    links = np.r_[
        np.c_[first, second + count * disagree], np.c_[first + count, second + count * ~disagree]
    ]
    front, back = components(links, 2 * count).reshape(2, count)
    sign = np.where(front <= back, 1, -1)
    body = np.minimum(front, back)

    corners = hinges.vertices[hinges.triangles] - hinges.vertices.mean(0)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) * sign[:, None]
    is_open = np.bincount(body, np.bincount(hinges.faces.ravel(), minlength=count) < 3) > 0
    outward = np.where(
        is_open, np.bincount(body, sign), np.bincount(body, dot(normals, corners[:, 0]))
    )
    return dot(normals[first], hinges.wings[:, 1]) * np.where(outward[body[first]] < 0, -1, 1) < 0
