"""The classes file: what the codes in a user's files mean."""

from __future__ import annotations

import difflib
import tomllib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from ..classes import (
    AERIAL,
    MOST_CLASSES,
    PALETTE,
    Band,
    Class,
    Code,
    Colour,
    Role,
    names_by_code,
    outputs_of,
    role_by_name,
)
from ..errors import EdgesegError, UsageError
from ..io.georeference import UNITS

IGNORE = "ignore"
DROP = "drop"


class _ClassEntry(msgspec.Struct, forbid_unknown_fields=True):
    code: Code
    colour: Colour | None = None
    color: Colour | None = None
    below: tuple[Band, ...] = ()
    role: Role | None = None


class _Section(msgspec.Struct, forbid_unknown_fields=True):
    codes: dict[int, str | list[str]] = {}
    units: str | None = None
    site: str | None = None
    weight: Annotated[float, msgspec.Meta(gt=0)] = 1.0


class _File(_Section):
    classes: dict[str, Code | _ClassEntry] = {}
    files: dict[str, _Section] = {}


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
        matches = [
            meanings
            for pattern, meanings in self.by_pattern.items()
            if path.absolute().match(pattern)
        ]
        return matches[-1] if matches else self.general

    def warn_of_unused(self, paths: list[Path]) -> None:
        if unused := [
            name
            for name in self.by_pattern
            if not any(path.absolute().match(name) for path in paths)
        ]:
            warnings.warn(
                f"no file matches these patterns of the classes file: {', '.join(unused)}",
                stacklevel=1,
            )

    def listed_codes(self) -> set[int]:
        return {
            code
            for meanings in (self.general, *self.by_pattern.values())
            for code in meanings.codes
        }

    def classes_for(self, codes: set[int], names: dict[int, str]) -> list[Class]:
        """A class for each code that the file gives no meaning. `names` are the usual
        ones of some.
        """
        sections = (self.general, *self.by_pattern.values())
        meant = {
            name for meanings in sections for listed in meanings.codes.values() for name in listed
        }
        classes = []
        for code in sorted(codes - self.listed_codes()):
            name = names.get(code, f"class {code}")
            whole = next(
                (entry for entry in AERIAL if name in names_by_code([entry]).values()), None
            )
            if whole and whole.name in meant:  # low vegetation, where other codes mean vegetation
                classes += [whole] * (whole not in classes)
            else:
                classes.append(
                    Class(name, code, PALETTE[len(classes) % len(PALETTE)], role=role_by_name(name))
                )
        return classes

    def completed(
        self, known: Sequence[Class] = (), templates: Sequence[Class] = ()
    ) -> list[Class]:
        """The classes declared, or without a [classes] section those `known` already; then one for
        each other name that a code means. That takes the first code that means it alone, and its
        colour and height bands from the one of the same name among `known` and `templates`.
        """
        classes = list(self.classes or known)
        by_name = {entry.name: entry for entry in (*templates, *known)}
        sections = (self.general, *self.by_pattern.values())
        listed = [(code, names) for meanings in sections for code, names in meanings.codes.items()]
        for name in dict.fromkeys(
            name for _, names in listed for name in names if name not in (IGNORE, DROP)
        ):
            if all(name != entry.name for entry in classes):
                _refuse_misspelling(name, [entry.name for entry in classes], list(by_name))
                codes = [code for code, names in listed if names == [name] and code < 256]
                classes.append(_new_class(name, codes, by_name.get(name), len(classes)))
        codes = [entry.code for entry in outputs_of(classes)]
        if len(set(codes)) < len(codes) or len(classes) > MOST_CLASSES:
            raise UsageError(
                f"each class needs a code of its own, and there can be {MOST_CLASSES} at most. "
                "Give them under [classes]."
            )
        return classes


def _refuse_misspelling(name: str, present: list[str], usual: list[str]) -> None:
    if name in usual:
        return
    spellings = {other.casefold(): other for other in (*usual, *present, IGNORE, DROP)}
    for close in difflib.get_close_matches(name.casefold(), spellings, 1, cutoff=0.8):
        if not any(char.isdigit() for char in name):  # "zone 1" and "zone 2" are meant to differ
            raise UsageError(
                f'the classes file has "{name}", which is no class. '
                f'Did you mean "{spellings[close]}"? '
                "If it is a new class, give it under [classes]."
            )


def _new_class(name: str, codes: list[int], template: Class | None, number: int) -> Class:
    if template and (not codes or template.code in codes):
        return template
    if not codes:
        raise UsageError(
            f"no code up to 255 means {name} alone. Give it one under [classes]: {name} = 64"
        )
    colour = template.colour if template else PALETTE[number % len(PALETTE)]
    return Class(name, codes[0], colour, role=role_by_name(name))


def read_scheme(path: Path | None) -> Scheme:
    if path is None:
        return Scheme()
    try:
        file = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _File, str_keys=True)
        general = _meanings(file, Meanings())
        by_pattern = {
            pattern: _meanings(section, general) for pattern, section in file.files.items()
        }
    except ValueError as error:
        raise EdgesegError(
            f"{path} is not a classes file: {error}. See docs/training.md for the form."
        ) from error
    classes = []
    for number, (name, given) in enumerate(file.classes.items()):
        entry = _ClassEntry(given) if isinstance(given, int) else given
        colour = entry.colour or entry.color or PALETTE[number % len(PALETTE)]
        classes.append(
            Class(name, entry.code, colour, entry.below, entry.role or role_by_name(name))
        )
    return Scheme(classes, general, by_pattern)


def _meanings(section: _Section, general: Meanings) -> Meanings:
    def tidied(name: str) -> str:
        return name.strip().lower() if name.strip().lower() in (IGNORE, DROP) else name.strip()

    codes = {
        code: [tidied(name) for name in (names.split("|") if isinstance(names, str) else names)]
        for code, names in section.codes.items()
    }
    units = section.units or general.units
    if units not in (None, *UNITS):
        raise ValueError(f"units must be one of {', '.join(UNITS)}")
    return Meanings(general.codes | codes, units, section.site, section.weight)
