"""A step of aerial's recipe: python narrow.py SURVEYS COPY [MODEL]

Some surveys leave roofs, trees and wires under one code. This copies the surveys, and gives such a
point a class of its own where the survey allows it and a model is sure of it from every side. These
points are model-labelled, and get codes of their own, which aerial.toml lists.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import laspy
import numpy as np
from scipy import ndimage

import edgeseg
from edgeseg.semantic.classes_file import read_scheme
from edgeseg.synthetic.part import rotation_about_z

_SAID = {"vegetation": 5, "building": 6, "wire": 14, "other": 1}  # low plants are too like ground
_CODES = {"vegetation": 21, "building": 22, "wire": 23, "other": 24}
# The model that the recipe starts from is wrong on dense scans, and takes pylons for trees.
_LEFT_AS_THEY_ARE = ("mx-santa-fe", "hn-tegucigalpa", "nl-powerline")
_GROUND = 25
_CELL = 0.5  # metres
_WIDEST_BUMP = 11  # cells
_ON_THE_LAND = 0.18  # metres
_TURNS = (0.0, 2.0, 4.0)
_SURE = 0.75


def narrowed(las: laspy.LasData, vague: dict[int, list[str]], units: str, model: str) -> np.ndarray:
    codes = np.array(las.classification)
    points = las.xyz - las.header.mins
    views = [
        edgeseg.segment(
            points @ rotation_about_z(angle),
            model=model,
            units=units,
            return_number=las.return_number,
            number_of_returns=las.number_of_returns,
        )
        for angle in _TURNS
    ]
    confidence = np.mean([view.confidence for view in views], axis=0) >= _SURE
    for name, predicted in _SAID.items():
        agreed = np.all([view.classification == predicted for view in views], axis=0)
        allowed = np.isin(codes, [code for code, names in vague.items() if name in names])
        codes[confidence & agreed & allowed] = _CODES[name]
    return codes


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
        if path.parent.name == "ar-jujuy":  # it has no ground class
            las = laspy.read(path)
            las.classification[bare_earth(las)] = _GROUND
            las.write(path)
        elif path.parent.name in _LEFT_AS_THEY_ARE:
            continue
        elif vague := {
            code: names
            for code, names in meanings.codes.items()
            if {"building", "vegetation"} <= set(names)
        }:
            las = laspy.read(path)
            las.classification = codes = narrowed(las, vague, meanings.units or "m", model)
            las.write(path)
            print(path, {name: int((codes == code).sum()) for name, code in _CODES.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
