"""Classes, and what the codes in a user's files mean."""

from __future__ import annotations

import re
import tomllib
import warnings
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import EdgesegError, UsageError
from ..io.georeference import UNITS

IGNORE, DROP = "ignore", "drop"
MOST_CLASSES = 62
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
    0: "never classified", 1: "other", 2: "ground", 3: "low vegetation", 4: "medium vegetation", 5: "high vegetation",
    6: "building", 7: "low noise", 9: "water", 10: "rail", 11: "road", 13: "wire guard", 14: "wire", 15: "tower",
    17: "bridge", 18: "high noise",
}  # fmt: skip


@dataclass(frozen=True)
class Class:
    name: str
    code: int
    colour: str
    below: list[Any] = field(default_factory=list)  # [height over the ground in metres, name, code, colour], rising

    def outputs(self) -> list[Class]:
        """The class as it is written: one for each of its height bands."""
        bands = [Class(name, code, colour) for _, name, code, colour in self.below]
        return [*bands, replace(self, name=f"high {self.name}" if bands else self.name, below=[])]


@dataclass
class Classified:
    classification: np.ndarray  # (n,) uint8 class codes
    confidence: np.ndarray  # (n,) float32
    height: np.ndarray  # (n,) float32 over the ground; NaN where the model knows no ground


AERIAL = (
    Class("ground", 2, "#c9a26b"),
    Class(
        "vegetation", 5, "#117733", [[0.5, "low vegetation", 3, "#b8de7a"], [1.5, "medium vegetation", 4, "#44aa99"]]
    ),
    Class("building", 6, "#d55e00"),
    Class("water", 9, "#56b4e9"),
    Class("bridge", 17, "#332288"),
    Class("wire", 14, "#f0e442"),
    Class("other", 1, "#999999"),
    Class("noise", 18, "#cc79a7", [[0.0, "low noise", 7, "#882255"]]),
)


def is_room(codes: set[int]) -> bool:
    """Whether these are S3DIS's codes rather than ASPRS's: ceiling, floor and wall, and a door or furniture."""
    return {0, 1, 2} <= codes <= set(range(13)) and (bool(codes & {8, 10, 11}) or {6, 12} <= codes)


def _outputs(classes: list[Class]) -> list[Class]:
    return [output for entry in classes for output in entry.outputs()]


def stored(classes: list[Class]) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in classes]


def restored(entries: list[dict[str, Any]]) -> list[Class]:
    """Raises TypeError or ValueError on entries that `stored` cannot have written."""
    classes = [Class(**entry) for entry in entries]
    for entry in _outputs(classes):
        if not (
            isinstance(entry.name, str) and entry.code in range(256) and re.fullmatch("#[0-9a-fA-F]{6}", entry.colour)
        ):
            raise ValueError(f'the class {entry.name} needs a code from 0 to 255 and a colour such as "#56b4e9"')
    return classes


def palette(classes: list[Class]) -> np.ndarray:
    """(256, 3) colours by code; grey for a code of no class."""
    colours = np.full((256, 3), 128, np.uint8)
    for entry in _outputs(classes):
        colours[entry.code] = list(bytes.fromhex(entry.colour[1:]))
    return colours


def names_by_code(classes: list[Class]) -> dict[int, str]:
    return {entry.code: entry.name for entry in _outputs(classes)}


@dataclass(frozen=True)
class Meanings:
    """What holds for one file."""

    codes: dict[int, list[str]] = field(default_factory=dict)
    units: str | None = None
    site: str | None = None  # files of one site adjoin, and are trained on as one cloud
    weight: float = 1.0

    def allowed(self, codes: np.ndarray, classes: list[Class]) -> np.ndarray:
        """For each code, a bit for each class that it may be: 0 to ignore the point, -1 to drop it.
        A code that is not listed means the class that has it.
        """
        bits = {entry.name: 1 << index for index, entry in enumerate(classes)}
        table = {output.code: bits[entry.name] for entry in classes for output in entry.outputs()}
        table |= {
            code: -1 if names == [DROP] else sum(bits.get(n, 0) for n in set(names))
            for code, names in self.codes.items()
        }
        present, rows = np.unique(codes, return_inverse=True)
        return np.array([table.get(code, 0) for code in present.tolist()], np.int64)[rows]


@dataclass
class Scheme:
    """A --classes file."""

    classes: list[Class] = field(default_factory=list)
    general: Meanings = field(default_factory=Meanings)
    by_pattern: dict[str, Meanings] = field(default_factory=dict)

    def meanings(self, path: Path) -> Meanings:
        """The last section whose pattern matches the end of the path decides."""
        matches = [meanings for pattern, meanings in self.by_pattern.items() if path.absolute().match(pattern)]
        return matches[-1] if matches else self.general

    def warn_of_unused(self, paths: list[Path]) -> None:
        if unused := [name for name in self.by_pattern if not any(path.absolute().match(name) for path in paths)]:
            warnings.warn(f"no file matches these patterns of the classes file: {', '.join(unused)}", stacklevel=1)

    def completed(self, known: list[Class] | tuple[Class, ...] = ()) -> list[Class]:
        """The classes declared, then one for each other name that a code means. That takes the first code
        that means it alone, and its colour and height bands from a `known` class of the same name.
        """
        classes, by_name = list(self.classes), {entry.name: entry for entry in known}
        listed = [
            (code, names)
            for meanings in (self.general, *self.by_pattern.values())
            for code, names in meanings.codes.items()
        ]
        for name in dict.fromkeys(name for _, names in listed for name in names if name not in (IGNORE, DROP)):
            if all(name != entry.name for entry in classes):
                codes = [code for code, names in listed if names == [name] and code < 256]
                model = by_name.get(name)
                if model and (not codes or model.code in codes):
                    classes.append(model)
                elif codes:
                    classes.append(
                        Class(name, codes[0], model.colour if model else PALETTE[len(classes) % len(PALETTE)])
                    )
                else:
                    raise UsageError(f"no code up to 255 means {name} alone. Give it one under [classes]: {name} = 64")
        codes = [entry.code for entry in _outputs(classes)]
        if len(set(codes)) < len(codes) or len(classes) > MOST_CLASSES:
            raise UsageError(
                f"each class needs a code of its own, and there can be {MOST_CLASSES} at most. "
                "Give them under [classes]."
            )
        return classes


def read_scheme(path: Path | None) -> Scheme:
    if path is None:
        return Scheme()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        declared, sections = table.pop("classes", {}), table.pop("files", {})
        general = _meanings(table, Meanings())
        entries = [{"code": entry} if isinstance(entry, int) else entry for entry in declared.values()]
        entries = [{"colour": entry.pop("color", PALETTE[i % len(PALETTE)])} | entry for i, entry in enumerate(entries)]
        classes = restored([{"name": name} | entry for name, entry in zip(declared, entries, strict=True)])
        return Scheme(classes, general, {pattern: _meanings(section, general) for pattern, section in sections.items()})
    except (ValueError, TypeError, AttributeError) as error:
        raise EdgesegError(f"{path} is not a classes file: {error}. See docs/training.md for the form.") from error


def _meanings(section: dict[str, Any], general: Meanings) -> Meanings:
    if unknown := set(section) - {"codes", "units", "site", "weight"}:
        raise ValueError(f"it has the unknown key {min(unknown)}")
    codes = {
        int(code): names.split("|") if isinstance(names, str) else list(names)
        for code, names in section.get("codes", {}).items()
    }
    codes = {
        code: [n.strip().lower() if n.strip().lower() in (IGNORE, DROP) else n.strip() for n in names]
        for code, names in codes.items()
    }
    units, weight = section.get("units", general.units), float(section.get("weight", 1))
    if units not in (None, *UNITS) or not weight > 0:
        raise ValueError(f"units must be one of {', '.join(UNITS)}, and a weight above 0")
    return Meanings(general.codes | codes, units, section.get("site"), weight)
