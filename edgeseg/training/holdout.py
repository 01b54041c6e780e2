"""Which files are kept out of training, to validate on."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from ..errors import UsageError

_FEWEST_FAMILIES = 5


def families(paths: list[Path]) -> list[str]:
    """Files that are likely variants of one thing share a name: its leading number or first word.
    Where that leaves too few families, each file is its own.
    """
    names = [
        (re.search(r"^\d{6,}|[a-z]{3,}", path.stem.lower()) or [path.stem])[0] for path in paths
    ]
    return names if len(set(names)) >= _FEWEST_FAMILIES else [str(path) for path in paths]


def balanced(groups: list[str]) -> np.ndarray:
    """A chance for each member, such that a group counts by the square root of its size."""
    sizes = Counter(groups)
    weights = np.array([sizes[group] ** -0.5 for group in groups])
    return weights / weights.sum()


def split(paths: list[Path], patterns: list[str], share: float) -> tuple[list[Path], list[Path]]:
    """Training and validation files: those that match `patterns`, or else whole families up to
    `share` of the files. A single file has to serve as both.
    """
    if patterns:
        held = {path for path in paths if any(path.match(pattern) for pattern in patterns)}
        if not held or len(held) == len(paths):
            raise UsageError(
                f"--validate matches {len(held)} of the {len(paths)} files. "
                "It must match some, not all."
            )
    elif len(paths) == 1:
        return paths, paths
    else:
        names = families(paths)
        held = set()
        for name in sorted(set(names), key=lambda name: zlib.crc32(Path(name).name.encode())):
            members = {path for path, family in zip(paths, names, strict=True) if family == name}
            if len(held) + len(members) <= max(1, share * len(paths)):
                held |= members
        held = held or {paths[-1]}
    return [path for path in paths if path not in held], [path for path in paths if path in held]
