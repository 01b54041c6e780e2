"""Which of a model's classes takes each label of a generated scene."""

from __future__ import annotations

from collections.abc import Sequence

from ..classes import Class

# Tried in turn where no class has the label's own name. Those of two words, "hardscape" and "car"
# are Semantic3D's.
_STAND_INS = {
    "ground": ("man-made terrain",),
    "lawn": ("natural terrain", "ground"),
    "vegetation": ("high vegetation",),
    "shrub": ("low vegetation", "vegetation"),
    "vehicle": ("car",),
    "pole": ("hardscape",),
    "fence": ("hardscape",),
    "other": ("hardscape",),
    "noise": ("scanning artefact",),
}


def class_for(label: str, classes: Sequence[Class]) -> int | None:
    """Its place among the classes: by name, or else by role. None if no class takes it."""
    names = [entry.name for entry in classes]
    roles = [str(entry.role) for entry in classes]
    for column in (names, roles):
        for name in (label, *_STAND_INS.get(label, ())):
            if name in column:
                return column.index(name)
    return None
