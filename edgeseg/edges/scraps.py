"""Leaving out of a drawing what no draughtsman would put in. Lengths are in the entities' scale."""

from __future__ import annotations

import numpy as np

from ..geometry.graphs import components
from .corners import NO_CORNER, Corners
from .entities import Entity

_STUB = 4.5  # an entity with a loose end is noise if it is shorter
_LINK = 3.2
_ALONE = 8.0  # and so is a group of entities that is smaller, and no loop
# The share of loose ends from which an open scan is of a scene, not of a part. Among few entities
# it takes more, since the rim of a part's scan alone leaves some.
_UNTIDY = ((50, 200), (0.22, 0.14))
_IN_A_SCENE = 14.0  # the shortest edge that is drawn there, unless it links two others
_OF_THE_SCENE = 0.012  # or this share of the scene's size, if that is more


def without_scraps(entities: list[Entity]) -> list[Entity]:
    """A part's edges close up, and all of them count. In a scene, edges break off at shadows and
    clutter, and only those count that are long and lie between two faces.
    """
    entities = _without_cut_corners(without_stubs(entities))
    if not entities:
        return entities
    corners = Corners.of(entities)
    sizes = np.array([entity.length / entity.measures.scale for entity in entities])
    is_loose = corners.degrees() == 1
    kinds = {entity.measures.cloud for entity in entities}
    is_untidy = is_loose.mean() > np.interp(len(entities), *_UNTIDY)
    if "interior" in kinds or (is_untidy and kinds != {"solid"}):
        return _of_a_scene(corners, sizes)
    group = _groups(corners)
    is_scrap = (np.bincount(group, sizes) < _ALONE) & (np.bincount(group, is_loose.any(1)) > 0)
    return [entity for entity, scrap in zip(entities, is_scrap[group], strict=True) if not scrap]


def without_stubs(entities: list[Entity]) -> list[Entity]:
    is_loose = (Corners.of(entities).degrees() == 1).any(1)
    return [
        entity
        for entity, loose in zip(entities, is_loose, strict=True)
        if not loose or entity.length > _STUB * entity.measures.scale
    ]


def _without_cut_corners(entities: list[Entity]) -> list[Entity]:
    """Tracing may cut a rounded corner. A link is no edge if all that it links meet without it."""
    is_link = np.array([entity.length < _LINK * entity.measures.scale for entity in entities], bool)
    others = np.flatnonzero(~is_link)
    without_links = np.full((len(entities), 2), NO_CORNER)
    without_links[others] = Corners.of([entities[index] for index in others]).numbers
    corners = Corners.of(entities)

    def is_needless(link: int) -> bool:
        ends = [end for number in corners.numbers[link] for end in corners.members.get(number, ())]
        return len({without_links[end] for end in ends} - {NO_CORNER}) == 1

    return [
        entity
        for index, entity in enumerate(entities)
        if not (is_link[index] and is_needless(index))
    ]


def _groups(corners: Corners) -> np.ndarray:
    links = [(ends[0][0], index) for ends in corners.members.values() for index, _ in ends[1:]]
    return components(np.array(links), len(corners.entities))


def _of_a_scene(corners: Corners, sizes: np.ndarray) -> list[Entity]:
    entities = corners.entities
    middles = np.array([entity.ends.mean(0) for entity in entities])
    extent = np.linalg.norm(np.subtract(*np.percentile(middles, [98, 2], axis=0)))
    is_plain = [entity.kind in ("line", "circle") for entity in entities]  # clutter is curved
    is_long = (sizes > _IN_A_SCENE * np.where(is_plain, 1, 2.5)) & np.array(
        [entity.length > _OF_THE_SCENE * extent for entity in entities]
    )
    has_faces = np.array([e.measures.border or np.isfinite(e.measures.residual) for e in entities])
    is_sound = is_long & has_faces
    anchored = np.zeros((len(entities), 2), bool)
    for ends in corners.members.values():
        for end in ends:
            anchored[end] = any(is_sound[index] for index, _ in ends if index != end[0])
    return [
        entity for entity, kept in zip(entities, is_sound | anchored.all(1), strict=True) if kept
    ]
