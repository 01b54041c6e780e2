"""Which files go in and where each result goes, settled before any work is done."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError
from ..io.format_table import WRITABLE
from ..products.table import Requested
from .delivery import joins_tiles, paths_beside
from .inputs import STREAM, find_inputs, is_own_output, plain_stem


@dataclass(frozen=True)
class Destination:
    output: str | None = None  # a file, a folder, "-", or None for beside each input
    format: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    products: Requested = field(default_factory=dict)
    mosaic: bool = False


@dataclass
class Item:
    input: Path
    name: str  # what messages call the input
    output: Path | None  # None for standard output
    in_folder: bool = False  # found there, rather than named
    skip: bool = False
    may_replace: list[Path] = field(default_factory=list)  # of its output and products
    is_rerun: bool = False  # a worker died over it, perhaps just after its files had appeared

    def files(self, products: Requested) -> list[Path]:
        return [self.output, *paths_beside(self.output, products)] if self.output else []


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
    if destination.skip_existing:
        _skip_finished(items, destination)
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
        try:
            trial.touch(exist_ok=False)
        finally:  # also after an interrupt
            trial.unlink(missing_ok=True)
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
                f"--{next(iter(destination.products)).option} writes files beside the output, "
                "so it needs -o with a file or a folder."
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
    folder = Path(output) / within.parent if output else path.parent
    return folder / f"{plain_stem(within)}{ending}{suffix}"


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


def _skip_finished(items: list[Item], destination: Destination) -> None:
    """An output is written after its companions, so one that exists is a finished piece of work.
    But where a product joins the tiles of a mosaic, none is finished until all are.
    """
    finished = [item for item in items if item.output and item.output.is_file()]
    if len(finished) == len(items) or not (
        destination.mosaic and joins_tiles(destination.products)
    ):
        for item in finished:
            item.skip = True


def _refuse_clashes(items: list[Item], destination: Destination) -> None:
    inputs = {_identity(item.input): item.name for item in items if os.path.exists(item.input)}
    claimed: dict[str, Item] = {}
    for item in items:
        files = item.files(destination.products)
        if len({str(path).casefold() for path in files}) < len(files):
            raise UsageError(f"two outputs of {item.name} would have one name. Change -o.")
        for path in files:
            if (other := claimed.setdefault(os.path.realpath(path).casefold(), item)) is not item:
                raise UsageError(
                    f"{other.name} and {item.name} would both be written to {path}. "
                    "Rename one, or run them apart."
                )
            resumed = destination.skip_existing and (item.skip or is_own_output(path))
            _refuse_existing(path, inputs, destination.overwrite or resumed)
            if destination.overwrite or resumed:
                item.may_replace.append(path)
