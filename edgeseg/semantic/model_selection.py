"""Which shipped model suits a cloud, which way is up, and whether its unit can be right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..errors import EdgesegError
from ..geometry.upright import UP_AXES, upright
from ..io.georeference import UNITS
from .scene_features import SceneFeatures
from .scene_judge import SCENES, chances

MODELS = {"airborne": "aerial", "street": "street", "interior": "indoor"}
_LOOKS = {
    "airborne": "land seen from above",
    "street": "a scan from the ground, outdoors",
    "interior": "an interior",
}
# The log odds that another axis needs over z. Of the others, y is by far the most usual.
_HANDICAP = dict.fromkeys(UP_AXES, 6.0) | {"z": 0.0, "y": 3.0, "-y": 4.5}
_LIKELY = 0.5
_UNLIKELY = 0.1
_SURE = 0.8


@dataclass(frozen=True)
class Evidence:
    """What is known beside the points."""

    name: str
    unit: float  # the metres that one unit of the file was taken for
    unit_is_named: bool  # by the user
    is_surveyed: bool  # it has a CRS, or several returns of a pulse: it is no single object
    up: str | None  # where it need not be found
    scene: str | None  # that of a model which the user named


class Choice(NamedTuple):
    scene: str
    up: str
    chance: float  # that the cloud is a scene at all, this way up and in its unit

    @property
    def reason(self) -> str:
        return f"it looks {'' if self.chance > _LIKELY else 'most '}like {_LOOKS[self.scene]}"


def choose(sample: np.ndarray, evidence: Evidence) -> Choice:
    """For a sample in metres. Raises where no model fits, unless the user named one."""
    features = SceneFeatures(sample)
    choice = _best(features, evidence, 1.0)
    if choice.chance > _UNLIKELY or evidence.scene:
        return choice

    extent = np.ptp(np.percentile(upright(sample, choice.up), [0.5, 99.5], axis=0), axis=0)
    size = " x ".join(f"{length:.4g}" for length in extent)
    others = {
        name: _best(features, evidence, UNITS[name] / evidence.unit)
        for name in (() if evidence.unit_is_named else ("m", "mm", "cm", "ft"))
    }
    is_object = chances(features)["object"] > _LIKELY and not evidence.is_surveyed
    for name, other in sorted(others.items(), key=lambda entry: -entry[1].chance):
        if other.chance > _SURE and not is_object:
            raise EdgesegError(
                f"{evidence.name} would measure {size} m, which fits no model. "
                f"In {name}, {other.reason}: give --units {name}, or the unit that it has."
            )
    if evidence.is_surveyed or (evidence.unit_is_named and not is_object):
        return choice
    raise EdgesegError(
        f"{evidence.name} looks like {'a single object, and ' * is_object}neither land, a street "
        f"nor an interior: it measures {size} m. Give --units or --up if they are wrong, or choose "
        "a --model anyway. For the edges of a part, use detect-edges."
    )


def _best(features: SceneFeatures, evidence: Evidence, unit: float) -> Choice:
    choices = []
    for up in [evidence.up] if evidence.up else UP_AXES:
        found = chances(features, up, unit)
        choice = Choice(max(SCENES, key=found.__getitem__), up, sum(map(found.__getitem__, SCENES)))
        if up == "z" and choice.chance > _SURE:
            return choice
        if up == "z" or evidence.up or choice.chance > _LIKELY:
            choices.append(choice)
    return max(choices, key=lambda one: logit(np.clip(one.chance, 1e-4, 0.999)) - _HANDICAP[one.up])
