"""Whose codes a file's classes are. An output of edgeseg says so; other files are judged by their
points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..classes import NOISE_CODES, OVERLAP_CODE, S3DIS, SchemeName
from ..cloud import is_finite
from ..geometry.knn import nearest
from ..geometry.moments import eigen, moments
from ..geometry.tree import build_tree
from ..io.source import Source
from .scene_judge import FEWEST, is_interior

_SAMPLE = 60_000
_MOST_NOISE = 0.02  # the share of the points from which noise is looked at more closely
_NEIGHBOURS = 12


class Verdict(NamedTuple):
    scheme: SchemeName
    reason: str | None = None  # why a LAS file's codes are not ASPRS's, where the user should know


def judge_scheme(points: np.ndarray, codes: np.ndarray) -> Verdict:
    """For another program's LAS file, from a sample in metres and in random order."""
    depends_on_it = np.isin(codes, (*NOISE_CODES, OVERLAP_CODE)).any() or (
        codes.min(initial=1) == 0 < codes.max()
    )
    if len(points) < FEWEST or not depends_on_it:
        return Verdict("asprs")
    for code in NOISE_CODES:
        if _is_a_surface(points, codes == code):
            return Verdict(
                "other", f"its class {code} is a whole surface, so is not taken for noise"
            )
    if not is_interior(points):
        return Verdict("asprs")
    ceiling, floor = (points[codes == S3DIS.index(name), 2] for name in ("ceiling", "floor"))
    if len(ceiling) and len(floor) and np.median(ceiling) > np.median(floor) + 1.5:
        return Verdict("s3dis" if codes.max() < len(S3DIS) else "other")
    return Verdict("other", "it is an interior, so its classes are not taken for ASPRS's")


def _is_a_surface(points: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether these points are many, flat, and among their own kind. Noise is scattered."""
    if chosen.sum() < max(FEWEST, _MOST_NOISE * len(points)):
        return False
    tree = build_tree(points)
    is_chosen = np.bincount(tree.inverse, chosen) > 0
    knn = nearest(tree, _NEIGHBOURS)
    values = eigen(moments(tree.points, knn))[0]
    is_surface = (values[0] < 0.02 * values.sum(0)) & (is_chosen[knn].mean(1) > 0.7)
    return bool(is_surface[is_chosen].mean() > 0.5)


def scheme_in(source: Source) -> SchemeName:
    if source.scheme or source.format not in ("las", "laz"):
        return source.scheme or "other"
    step = max(1, source.count // _SAMPLE)
    rows = [
        np.c_[cloud.points, cloud.fields["classification"]][::step] for cloud in source.batches()
    ]
    sample = np.concatenate([np.empty((0, 4)), *rows])
    sample = np.random.default_rng(0).permutation(sample[is_finite(sample[:, :3])])
    if not len(sample):
        return "asprs"
    points = source.georeference.about(sample[0]).to_metres(sample[:, :3])
    return judge_scheme(points, sample[:, 3]).scheme
