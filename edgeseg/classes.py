"""The classes that points can have, and the well-known schemes of codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

Code = Annotated[int, Meta(ge=0, le=255)]
Colour = Annotated[str, Meta(pattern="^#[0-9a-fA-F]{6}$")]
Role = Literal["ground", "water", "noise"]  # heights are measured from ground, or else from water
SchemeName = Literal["asprs", "s3dis", "other"]

MOST_CLASSES = 62
NOISE_CODES = (7, 18)  # in ASPRS's scheme
OVERLAP_CODE = 12
GROUND = 2
VEGETATION = (3, 4, 5)
BUILDING = 6
WATER = 9
WIRE = 14
# Okabe and Ito's colours, then Paul Tol's: both sets stay apart under colour blindness.
PALETTE = [
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#f0e442",
    "#0072b2",
    "#d55e00",
    "#cc79a7",
    "#999999",
    "#332288",
    "#88ccee",
    "#44aa99",
    "#117733",
    "#999933",
    "#ddcc77",
    "#cc6677",
    "#882255",
    "#aa4499",
]
ASPRS_NAMES = {
    0: "never classified", 1: "other", 2: "ground", 3: "low vegetation", 4: "medium vegetation",
    5: "high vegetation", 6: "building", 7: "low noise", 9: "water", 10: "rail", 11: "road",
    13: "wire guard", 14: "wire", 15: "pole", 17: "bridge", 18: "high noise", 64: "vehicle",
    65: "fence",
}  # fmt: skip
S3DIS = [
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa",
    "bookcase", "board", "clutter",
]  # fmt: skip
NAMES_BY_SCHEME: dict[SchemeName, dict[int, str]] = {
    "asprs": ASPRS_NAMES,
    "s3dis": dict(enumerate(S3DIS)),
    "other": {},
}


class Band(NamedTuple):
    """What a class is written as below some height over the ground, in metres."""

    height: float
    name: str
    code: Code
    colour: Colour


class Class(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    code: Code
    colour: Colour
    below: tuple[Band, ...] = ()  # rising
    role: Role | None = None

    def outputs(self) -> list[Class]:
        """The class as it is written: one for each of its height bands."""
        bands = [Class(band.name, band.code, band.colour, role=self.role) for band in self.below]
        return [
            *bands,
            Class(
                f"high {self.name}" if bands else self.name, self.code, self.colour, role=self.role
            ),
        ]


@dataclass
class Classified:
    classification: np.ndarray  # (n,) uint8 class codes
    confidence: np.ndarray  # (n,) float32
    height: np.ndarray  # (n,) float32 over the ground; NaN where the model knows no ground


AERIAL = (
    Class("ground", 2, "#c9a26b", role="ground"),
    Class(
        "vegetation",
        5,
        "#117733",
        (Band(0.5, "low vegetation", 3, "#b8de7a"), Band(1.5, "medium vegetation", 4, "#44aa99")),
    ),
    Class("building", 6, "#d55e00"),
    Class("water", 9, "#56b4e9", role="water"),
    Class("bridge", 17, "#332288"),
    Class("wire", 14, "#f0e442"),
    Class("other", 1, "#999999"),
    Class("noise", 18, "#cc79a7", (Band(0.0, "low noise", 7, "#882255"),), "noise"),
)


STREET = (
    *(entry for entry in AERIAL if entry.name not in ("water", "bridge")),
    Class("pole", 15, "#aa4499"),
    Class("vehicle", 64, "#0072b2"),
    Class("fence", 65, "#88ccee"),
)


def role_by_name(name: str) -> Role | None:
    """The role of a new class for which the user gives none."""
    roles: dict[str, Role] = {"ground": "ground", "water": "water", "noise": "noise"}
    return roles.get(name)


def scheme_of(classes: Sequence[Class]) -> SchemeName:
    """Which scheme new classes keep to."""
    by_code = {entry.code: entry for entry in outputs_of(classes)}
    keeps_noise = all("noise" in by_code[code].name for code in NOISE_CODES if code in by_code)
    if 2 in by_code and by_code[2].role == "ground" and keeps_noise:
        return "asprs"
    return (
        "s3dis"
        if classes and names_by_code(classes).items() <= NAMES_BY_SCHEME["s3dis"].items()
        else "other"
    )


def outputs_of(classes: Sequence[Class]) -> list[Class]:
    return [output for entry in classes for output in entry.outputs()]


def palette(classes: Sequence[Class]) -> np.ndarray:
    """(256, 3) colours by code; grey for a code of no class."""
    colours = np.full((256, 3), 128, np.uint8)
    for entry in outputs_of(classes):
        colours[entry.code] = list(bytes.fromhex(entry.colour[1:]))
    return colours


def names_by_code(classes: Sequence[Class]) -> dict[int, str]:
    return {entry.code: entry.name for entry in outputs_of(classes)}
