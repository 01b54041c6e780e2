"""Finding files in folders, so that each one is either listed or accounted for."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterator
from pathlib import Path


def walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str] | None]]:
    """As `os.walk`, in order and without hidden names. It follows links, into each folder once. The
    files are None for a folder that cannot be listed.
    """
    seen = set()
    waiting = [folder]
    while waiting:
        parent = waiting.pop()
        if (real := os.path.realpath(parent)) in seen:
            continue
        seen.add(real)
        try:
            names = sorted(name for name in os.listdir(parent) if not name.startswith("."))
        except OSError:
            yield parent, [], None
            continue
        folders = [name for name in names if os.path.isdir(parent / name)]
        yield parent, folders, sorted(set(names) - set(folders))
        # Real folders go first, so that a link to one of them is what counts as seen.
        waiting += sorted(
            (parent / name for name in reversed(folders)), key=lambda path: not path.is_symlink()
        )


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """At any depth. Dangling links and closed folders are listed too, and fail when they are
    opened.
    """
    found = []
    for parent, _, names in walk(folder):
        found += [parent] if names is None else []
        paths = (parent / name for name in names or ())
        found += [
            path
            for path in paths
            if path.suffix.lower() in suffixes or (not path.suffix and not os.path.exists(path))
        ]
    return sorted(found)


def expanded(path: str) -> list[str]:
    """Windows's shells leave patterns such as *.las to the program."""
    if os.name != "nt" or os.path.exists(path):
        return [path]
    return sorted(glob.glob(path)) or [path]
