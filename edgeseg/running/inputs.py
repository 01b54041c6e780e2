"""Which files a command takes, from the paths that it is given."""

from __future__ import annotations

import os
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..errors import EdgesegError
from ..io.folders import expanded, files_under
from ..io.format_table import READABLE
from ..io.formats import own_suffix
from ..io.source import MOST_HEADER, has_mark

STREAM = "-"


def is_own_output(path: Path) -> bool:
    """The mark is in the header of LAS and PLY, and at the end of text. A table of entities has its
    own header.
    """
    from ..products.drawing_files import TABLE_HEADER

    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(MOST_HEADER)
            if head.startswith(TABLE_HEADER):
                return True
            file.seek(max(path.stat().st_size - 4096, 0))
            return has_mark(head) or has_mark(file.read())
    except OSError:
        return False  # it will be reported when it is read


class Input(NamedTuple):
    path: Path
    name: str  # what messages call it
    within: Path  # its path within the folder that was given, or else its name
    in_folder: bool


def find_inputs(
    inputs: list[str], standard_input: Path | None = None, with_results: bool = False
) -> list[Input]:
    """edgeseg's own outputs in a folder are passed over. `with_results`, those of `segment` are
    taken in place of the clouds that they were made from.
    """
    found: dict[Path, Input] = {}
    for given in chain.from_iterable(map(expanded, inputs)):
        if given == STREAM and standard_input:
            within = Path("stdin" + own_suffix(standard_input, "standard input"))
            found[standard_input] = Input(standard_input, "standard input", within, False)
        elif (path := Path(given)).is_dir():
            files = _clouds_in(path, with_results)
            if not files:
                raise EdgesegError(
                    f"{path} holds no point clouds, other than edgeseg's own outputs."
                )
            for file in files:
                found[Path(os.path.abspath(file))] = Input(
                    file, str(file), file.relative_to(path), True
                )
        else:
            found[Path(os.path.abspath(path))] = Input(path, given, Path(path.name), False)
    return list(found.values())


def plain_stem(path: Path) -> str:
    """That a result is named after."""
    return path.stem[: -len(".copc")] if path.stem.lower().endswith(".copc") else path.stem


def _clouds_in(folder: Path, with_results: bool) -> list[Path]:
    files = files_under(folder, READABLE)
    own = {file for file in files if is_own_output(file)}
    if not with_results:
        return [file for file in files if file not in own]
    made_from = {
        file.with_name(file.stem.removesuffix("_classes"))
        for file in own
        if file.stem.endswith("_classes")
    }
    return [
        file
        for file in files
        if file.with_name(plain_stem(file)) not in made_from
        and not (file in own and file.stem.endswith(("_edges", "_labels", "_entities")))
    ]
