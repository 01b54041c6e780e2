"""What is known of each point of a generated scan: where its face and its nearest edge are.

A *crease* is a sharp edge. A *bend* is any edge that shows at the scan's scale, sharp or rounded.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from .sampling import distances_to, nearest_on_segments

# Half-widths of a rounding, in spacings, up to which it surely counts and from which it surely does
# not.
_CREASE = (0.75, 1.4)
_BEND = (2.6, 3.5)
WIDEST_FILLET = 5.0  # the radius, in spacings, up to which a part's own fillet may be a bend


@dataclass
class Scan:
    """Points with what is known of them. NaN stands for not known."""

    points: np.ndarray  # (n, 3)
    # (n, 2) least and most, in spacings, from the point's place on its face to a crease.
    distance: np.ndarray
    bend_distance: np.ndarray  # (n, 2) the same to a bend
    spacing: np.ndarray  # (n,)
    noise: np.ndarray  # (n,) in spacings
    half_width: np.ndarray  # (n,) of the nearest bend's rounding, in spacings
    radius: np.ndarray  # (n,) of that rounding
    edge: np.ndarray  # (n, 3) the nearest point of a bend, where its faces would meet
    normal: np.ndarray  # (n, 3)
    clean: np.ndarray  # (n, 3) the point's place on its face, without noise or rounding

    @classmethod
    def bounded(
        cls,
        points: np.ndarray,
        least: np.ndarray,
        most: np.ndarray,
        bend_distance: np.ndarray | None = None,
    ) -> Scan:
        """Points of which only bounds on the distance to an edge are known."""
        distance = np.c_[least, most]
        scalars = np.full((4, len(points)), np.nan)
        vectors = np.full((3, len(points), 3), np.nan)
        return cls(
            points,
            distance,
            distance if bend_distance is None else bend_distance,
            *scalars,
            *vectors,
        )

    @classmethod
    def joined(cls, scans: list[Scan]) -> Scan:
        return cls(
            *(
                np.concatenate([getattr(scan, field.name) for scan in scans])
                for field in fields(cls)
            )
        )

    def moved(self, rotation: np.ndarray, shift: np.ndarray) -> Scan:
        points, edge, clean = (
            places @ rotation + shift for places in (self.points, self.edge, self.clean)
        )
        return replace(self, points=points, edge=edge, normal=self.normal @ rotation, clean=clean)


@dataclass
class Outline:
    """The edges of a patch."""

    segments: np.ndarray  # (s, 2, 3)
    half_widths: np.ndarray  # (s,) in spacings
    radii: np.ndarray  # (s,) in the unit of the points
    fillets: np.ndarray  # (f, 2, 3) along the part's own tight fillets, of which nothing is taught

    @classmethod
    def sharp(cls, segments: np.ndarray) -> Outline:
        return cls(segments, np.zeros(len(segments)), np.zeros(len(segments)), segments[:0])

    def truth(
        self,
        points: np.ndarray,
        normals: np.ndarray,
        spacing: np.ndarray,
        crowded: np.ndarray | None = None,
    ) -> Scan:
        """`points` lie on the sharp part. Where wide roundings crowd each other, the shape is
        anyone's guess.
        """
        is_bend = self.half_widths <= _BEND[0]
        edge, owner = nearest_on_segments(points, self.segments[is_bend])
        to_bend = np.linalg.norm(edge - points, axis=1) / spacing

        def distance_to(chosen: np.ndarray) -> np.ndarray:
            if (chosen == is_bend).all():
                return to_bend
            return distances_to(points, self.segments[chosen]) / spacing

        to_crease = np.c_[
            distance_to(self.half_widths < _CREASE[1]), distance_to(self.half_widths <= _CREASE[0])
        ]
        to_fillet = (distances_to(points, self.fillets) / spacing - 1).clip(0)
        least = np.minimum(distance_to(self.half_widths < _BEND[1]), to_fillet)
        on_wide_rounding = distance_to(~is_bend) < 2 * self.half_widths.max(initial=0)
        if crowded is not None:
            least[crowded & on_wide_rounding] = 0

        half_width = np.r_[self.half_widths[is_bend], 0][owner]
        radius = np.r_[self.radii[is_bend], 0][owner] / spacing
        unknown = np.isinf(to_bend) | (least < to_bend - 1)
        edge[unknown] = half_width[unknown] = radius[unknown] = np.nan
        normals = np.where(on_wide_rounding[:, None], np.nan, normals)
        noise = np.full(len(points), np.nan)
        return Scan(
            points,
            to_crease,
            np.c_[least, to_bend],
            spacing,
            noise,
            half_width,
            radius,
            edge,
            normals,
            points,
        )
