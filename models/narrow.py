"""A step of aerial's recipe: python narrow.py SURVEYS COPY [MODEL]

Some surveys leave roofs, trees, cars and wires under one code, and some have no classes at all.
This copies the surveys, and gives such a point a class of its own where the survey allows it and
the evidence is clear. These points are model-labelled, and get codes of their own, which
aerial.toml lists.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import laspy
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

import edgeseg
from edgeseg.semantic.classes_file import read_scheme
from edgeseg.synthetic.part import rotation_about_z

# The codes that the model gives, and those that are written. Low plants are too like ground.
_PREDICTED = {"ground": 2, "vegetation": 5, "building": 6, "wire": 14, "other": 1}
_CODES = {"ground": 25, "vegetation": 21, "building": 22, "wire": 23, "other": 24}
# The model is unreliable there: on melted walls, and among pylons.
_LEFT_AS_THEY_ARE = ("mx-santa-fe", "hn-tegucigalpa", "nl-powerline")
_CELL = 0.5  # metres
_WIDEST_BUMP = 11  # cells
_ON_THE_LAND = 0.18  # metres
_TURNS = (0.0, 2.0, 4.0)
_SURE = 0.75
_TALLEST_OTHER = 2.5  # metres. The model gives that class to some odd roofs too.
# The least and the most of a car, or of several parked close together, in metres.
_CAR_LENGTH = (3.2, 60)
_CAR_WIDTH = (1.3, 25)
_CAR_HEIGHT = (1.25, 1.95)
_CAR_POINTS = 35  # with fewer, its shape says too little


def _colours(las: laspy.LasData) -> np.ndarray:
    has_colour = "red" in las.point_format.dimension_names
    return np.c_[las.red, las.green, las.blue] if has_colour else np.zeros((len(las), 3))


def _is_green(las: laspy.LasData) -> np.ndarray:
    return _colours(las).argmax(1) == 1


def narrowed(las: laspy.LasData, vague: dict[int, list[str]], units: str, model: str) -> np.ndarray:
    """The codes, with a class where the model is sure of it from every side."""
    codes = np.array(las.classification)
    points = las.xyz - las.header.mins
    views = [
        edgeseg.segment(
            points @ rotation_about_z(angle),
            model=model,
            units=units,
            up="z",
            return_number=las.return_number,
            number_of_returns=las.number_of_returns,
            colours=_colours(las),
        )
        for angle in _TURNS
    ]
    is_sure = np.mean([view.confidence for view in views], axis=0) >= _SURE
    plausible = {
        # A survey's own ground stands, and to a camera a thicket looks like ground.
        "ground": ~_is_green(las) & (codes != _PREDICTED["ground"]).all(),
        "other": views[0].height < _TALLEST_OTHER,
    }
    for name, predicted in _PREDICTED.items():
        agreed = np.all([view.classification == predicted for view in views], axis=0)
        allowed = np.isin(codes, [code for code, names in vague.items() if name in names])
        codes[is_sure & agreed & allowed & plausible.get(name, True)] = _CODES[name]
    return codes


def cars(las: laspy.LasData) -> np.ndarray:
    """The points of code 1 in things that stand alone, are as tall as a car, and are not leafy."""
    points = las.xyz - las.header.mins
    ground = points[las.classification == 2]
    heights = points[:, 2] - ground[cKDTree(ground[:, :2]).query(points[:, :2])[1], 2]
    rows = np.flatnonzero((las.classification == 1) & (heights > 0.5) & (heights < 3))
    cells = tuple((points[rows, :2] / _CELL).astype(int).T)
    covered = np.zeros((points[:, :2].max(0) / _CELL).astype(int) + 1, bool)
    covered[cells] = True
    things = ndimage.label(covered, np.ones((3, 3)))[0][cells]
    is_leafy = (np.asarray(las.return_number) < np.asarray(las.number_of_returns)) | _is_green(las)
    found = np.zeros(len(points), bool)
    for (members,) in ndimage.value_indices(things).values():
        thing = rows[members]
        if len(thing) < _CAR_POINTS or is_leafy[thing].mean() > 0.25:
            continue
        plan = points[thing, :2] - points[thing, :2].mean(0)
        width, length = np.ptp(plan @ np.linalg.eigh(plan.T @ plan)[1], axis=0)
        height = np.percentile(heights[thing], 95)
        sizes = ((length, _CAR_LENGTH), (width, _CAR_WIDTH), (height, _CAR_HEIGHT))
        found[thing] = all(least < size < most for size, (least, most) in sizes)
    return found


def bare_earth(las: laspy.LasData) -> np.ndarray:
    """The points of a drone survey's code 1 that lie on the land once all bumps are planed off."""
    vague = np.array(las.classification) == 1
    cells = tuple(((las.xyz - las.header.mins)[:, :2] / _CELL).astype(int).T)
    lowest = np.full(np.max(cells, axis=1) + 1, np.inf)
    np.minimum.at(lowest, cells, np.where(vague, las.z, np.inf))
    nearest = ndimage.distance_transform_edt(np.isinf(lowest), return_indices=True)[1]
    land = ndimage.grey_opening(lowest[tuple(nearest)], _WIDEST_BUMP)
    return vague & (np.abs(las.z - land[cells]) < _ON_THE_LAND)


def main(surveys: str, copy: str, model: str = "aerial") -> None:
    scheme = read_scheme(Path(__file__).with_name("aerial.toml"))
    shutil.copytree(surveys, copy, copy_function=shutil.copyfile)
    for path in sorted(Path(copy).glob("*/*.laz")):
        meanings = scheme.meanings(path)
        las = laspy.read(path)
        given = np.array(las.classification)
        vague = {
            code: names
            for code, names in meanings.codes.items()
            if {"building", "vegetation"} <= set(names)
        }
        if path.parent.name == "ar-jujuy":  # it has no ground class
            las.classification[bare_earth(las)] = _CODES["ground"]
        elif path.parent.name == "nl-delft":  # elsewhere, boulders and hedges pass for cars too
            las.classification[cars(las)] = _CODES["other"]
        elif np.isin(given, list(vague)).any() and path.parent.name not in _LEFT_AS_THEY_ARE:
            las.classification = narrowed(las, vague, meanings.units or "m", model)
        codes = np.array(las.classification)
        if (codes != given).any():
            las.write(path)
            print(path, {name: int((codes == code).sum()) for name, code in _CODES.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
