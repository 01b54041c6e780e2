"""Which shipped model suits a cloud, which way is up, and whether its unit can be right."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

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
_HANDICAP = dict.fromkeys(UP_AXES, 5.0) | {"z": 0.0, "y": 1.2, "-y": 4.5}
_GUESSES = {"m": 0.0, "mm": 0.0, "cm": 2.0, "ft": 1.0}  # the same for units
# A wood from a drone is much like one from tripods. The judge's odds for a street reach 1.2 on the
# first, and start at 3 on the second, where `aerial` would take trunks for poles.
_PRIOR = {"airborne": 2.0, "street": 1.0, "interior": 1.0}
_SPARSE = 0.6  # metres between points in plan. Only a survey from above is sparser.
_SURE = 0.75  # with z up, so that no other axis is tried
_PLAUSIBLE = 0.35  # what another axis or unit must reach
_UNLIKELY = 0.1  # under this, other units are tried, and a result is doubtful
_HOPELESS = 0.01


@dataclass(frozen=True)
class Evidence:
    """What is known beside the points."""

    name: str
    unit: float  # the metres that one unit of the file was taken for
    spacing: float  # of the points in plan, in metres
    unit_is_named: bool  # by the user
    is_surveyed: bool  # it has a CRS, or several returns of a pulse: it is no single object
    z_is_up: bool  # so that no other axis is tried
    scene: str | None  # that of a model which the user named


class Choice(NamedTuple):
    scene: str
    up: str
    chance: float  # that the cloud is a scene at all, this way up and in its unit

    @property
    def is_doubtful(self) -> bool:
        return self.chance < _UNLIKELY

    @property
    def reason(self) -> str:
        return f"it looks {'' if self.chance > _PLAUSIBLE else 'most '}like {_LOOKS[self.scene]}"


def choose(sample: np.ndarray, evidence: Evidence) -> Choice:
    """For a sample in metres. Raises where no model fits, unless the user named one."""
    features = SceneFeatures(sample)
    is_object = not evidence.is_surveyed and all(
        chances(features, up)["object"] > 0.4 for up in "zy"
    )
    choice = _best(features, replace(evidence, z_is_up=True) if is_object else evidence, 1.0)
    if evidence.scene or not (choice.is_doubtful or is_object):
        return choice

    extent = np.ptp(np.percentile(upright(sample, choice.up), [0.5, 99.5], axis=0), axis=0)
    size = " x ".join(f"{length:,.4g}" if length < 1000 else f"{length:,.0f}" for length in extent)
    if not (evidence.unit_is_named or is_object):
        others = {name: _best(features, evidence, UNITS[name] / evidence.unit) for name in _GUESSES}
        name = max(others, key=lambda name: _odds(others[name]) - _GUESSES[name])
        if others[name].chance > _PLAUSIBLE:
            raise EdgesegError(
                f"{evidence.name} would measure {size} m, which fits no model. "
                f"In {name}, {others[name].reason}: give --units {name}, or the unit that it has."
            )
    is_vouched_for = evidence.unit_is_named or evidence.is_surveyed
    if not is_object and (choice.chance > _HOPELESS or is_vouched_for):
        return choice
    raise EdgesegError(
        f"{evidence.name} looks like {'a single object, and ' * is_object}neither land, a street "
        f"nor an interior: it measures {size} m. Give --units or --up if they are wrong, or choose "
        "a --model anyway. For the edges of a part, use detect-edges."
    )


def _best(features: SceneFeatures, evidence: Evidence, unit: float) -> Choice:
    choices = []
    scenes = ("airborne",) if evidence.spacing * unit > _SPARSE else SCENES
    for up in ["z"] if evidence.z_is_up else UP_AXES:
        found = chances(features, up, unit)
        choice = Choice(
            max(scenes, key=lambda scene: found[scene] * _PRIOR[scene]),
            up,
            sum(map(found.__getitem__, SCENES)),
        )
        if up == "z" and choice.chance > _SURE:
            return choice
        if up == "z" or choice.chance > _PLAUSIBLE:
            choices.append(choice)
    return max(choices, key=_odds)


def _odds(choice: Choice) -> float:
    chance = np.clip(choice.chance, 1e-4, 0.999)
    return float(np.log(chance / (1 - chance))) - _HANDICAP[choice.up]
