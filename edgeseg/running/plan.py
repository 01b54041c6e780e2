"""Which files go in and where each result goes, settled before any work is done."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..errors import EdgesegError, UsageError
from ..io.folders import expanded, files_under
from ..io.formats import READABLE, WRITABLE, own_suffix
from ..io.source import MOST_HEADER, has_mark
from ..products.drawing_files import TABLE_HEADER
from .delivery import Order, paths_beside

STREAM = "-"


@dataclass(frozen=True)
class Destination:
    output: str | None = None  # a file, a folder, "-", or None for beside each input
    format: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    products: Order = field(default_factory=dict)


@dataclass
class Item:
    input: Path
    name: str  # what messages call the input
    output: Path | None  # None for standard output
    in_folder: bool = False  # found there, rather than named
    skip: bool = False
    may_replace: list[Path] = field(default_factory=list)  # of its output and products
    is_rerun: bool = False  # a worker died over it, perhaps just after its files had appeared

    def files(self, products: Order) -> list[Path]:
        return [self.output, *paths_beside(self.output, products)] if self.output else []


def is_own_output(path: Path) -> bool:
    """The mark is in the header of LAS and PLY, and at the end of text. A table of entities has its
    own header.
    """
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
        if file.with_suffix("") not in made_from
        and not (file in own and file.stem.endswith(("_edges", "_labels", "_entities")))
    ]


def plan(
    inputs: list[str],
    ending: str,
    destination: Destination,
    standard_input: Path | None = None,
    with_results: bool = False,
) -> list[Item]:
    if destination.overwrite and destination.skip_existing:
        raise UsageError("--overwrite and --skip-existing rule each other out.")
    found = find_inputs(inputs, standard_input, with_results)
    items = [
        Item(
            path,
            name,
            _output(path, within, ending, destination, len(found), path == standard_input),
            in_folder,
        )
        for path, name, within, in_folder in found
    ]
    _refuse_clashes(items, destination)
    for folder in {
        item.output.parent
        for item in items
        if item.output and not item.skip and os.path.exists(item.input)
    }:
        check_folder(folder, create=bool(destination.output and is_folder(destination.output)))
    return items


def check_folder(folder: Path, create: bool = False) -> None:
    try:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        # Tempfile may retry for ever on Windows.
        trial = folder / f".edgeseg-{secrets.token_hex(6)}.part"
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise UsageError(
            f"nothing can be written in {folder}: {error.strerror}. Give another place with -o."
        ) from error


def check_target(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to write a single file over an input, over something else unasked, or where it cannot
    go.
    """
    _refuse_existing(
        path, {_identity(other): str(other) for other in inputs if other.exists()}, overwrite
    )
    check_folder(path.parent)


def is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir()


def _output(
    path: Path, within: Path, ending: str, destination: Destination, inputs: int, piped: bool
) -> Path | None:
    output = destination.output or (STREAM if piped else None)
    if output and (output == STREAM or not is_folder(output)):
        if inputs > 1 and destination.output:
            raise UsageError(
                f"{inputs} inputs cannot all go to {output}. Give a folder, such as: -o results/"
            )
        if output == STREAM and destination.products:
            raise UsageError(
                "--lines and --report write files beside the output, so they need -o with a file "
                "or a folder."
            )
        if output == STREAM:
            return None
        if Path(output).suffix.lower() not in WRITABLE:
            raise UsageError(
                f"edgeseg cannot write {output}. "
                f"End it in one of {' '.join(WRITABLE)}, or in / for a folder."
            )
        if output.lower().endswith(".copc.laz"):
            raise UsageError(
                f"edgeseg writes plain LAZ, not COPC. Leave .copc out of {output}; "
                "PDAL or untwine can index it."
            )
        return Path(output)
    suffix = (
        f".{destination.format}"
        if destination.format
        else within.suffix
        if within.suffix.lower() in WRITABLE
        else ".ply"
    )
    stem = within.stem[:-5] if within.stem.lower().endswith(".copc") else within.stem
    return (Path(output) / within.parent if output else path.parent) / f"{stem}{ending}{suffix}"


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_existing(path: Path, inputs: dict[tuple[int, int], str], overwrite: bool) -> None:
    if path.exists() and _identity(path) in inputs:
        raise UsageError(
            f"{path} is the input {inputs[_identity(path)]}, and edgeseg never writes to an input. "
            "Give another name with -o."
        )
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is in the way, and is not a file.")
    if os.path.lexists(path) and not overwrite:
        raise UsageError(f"{path} exists. Add --overwrite to replace it.")


def _refuse_clashes(items: list[Item], destination: Destination) -> None:
    """An output is written after its companions, so one that exists is a finished piece of work."""
    inputs = {_identity(item.input): item.name for item in items if os.path.exists(item.input)}
    claimed: dict[str, Item] = {}
    for item in items:
        item.skip = bool(destination.skip_existing and item.output and item.output.is_file())
        for path in item.files(destination.products):
            if (other := claimed.setdefault(os.path.realpath(path).casefold(), item)) is not item:
                raise UsageError(
                    f"{other.name} and {item.name} would both be written to {path}. "
                    "Rename one, or run them apart."
                )
            resumed = destination.skip_existing and (item.skip or is_own_output(path))
            _refuse_existing(path, inputs, destination.overwrite or resumed)
            if destination.overwrite or resumed:
                item.may_replace.append(path)
