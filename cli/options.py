"""Options that several commands share."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgeseg.errors import UsageError
from edgeseg.io.format_table import WRITABLE

OUTPUT = "Output"
RUNNING = "Where and how it runs"
TUNING = "Rarely needed"


def choices(names: Iterable[str]) -> Any:
    """A type that takes one of these names, or of these suffixes without their dots."""
    return StrEnum("Choice", {name.lstrip("."): name.lstrip(".") for name in names})  # type: ignore[misc]


FormatName: Any = choices(WRITABLE)
DeviceName = StrEnum("DeviceName", "auto cpu cuda")

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT", help="Files, folders, or - for standard input.", show_default=False
    ),
]
Output = Annotated[
    str | None,
    typer.Option(
        "-o",
        "--output",
        metavar="PATH",
        help="A file, a folder (end it in /), or - for standard output. Default: beside the input.",
    ),
]
Width = Annotated[
    float, typer.Option(metavar="SPACINGS", help="Half the width of an edge, in point spacings.")
]
Units = Annotated[
    Literal["m", "cm", "mm", "in", "ft", "us-ft"] | None,
    typer.Option(help="Of the coordinates, where the file does not say."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="What a text file's columns are, such as id,y,x,z,-",
        rich_help_panel=TUNING,
    ),
]
LasVersion = Annotated[
    Literal["1.4"] | None,
    typer.Option(
        help="Write LAS 1.4, in point format 6 or higher, with the CRS as WKT.",
        rich_help_panel=OUTPUT,
    ),
]
Format = Annotated[
    FormatName | None,
    typer.Option(
        "--format",
        help="The format where -o names no file. Default: the input's.",
        rich_help_panel=OUTPUT,
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace outputs that exist.", rich_help_panel=OUTPUT)
]
SkipExisting = Annotated[
    bool,
    typer.Option(
        "--skip-existing",
        help="Leave inputs whose output exists: resumes a batch.",
        rich_help_panel=OUTPUT,
    ),
]
KeepColours = Annotated[
    bool,
    typer.Option(
        "--keep-colors",
        help="Leave colours and the LAS point format as they are.",
        rich_help_panel=OUTPUT,
    ),
]
Minimal = Annotated[
    bool,
    typer.Option(
        "--minimal",
        help="As --keep-colors, and write only the class or the edge flag.",
        rich_help_panel=OUTPUT,
    ),
]
Report = Annotated[
    bool,
    typer.Option(
        "--report", help="Also write an HTML report beside the output.", rich_help_panel=OUTPUT
    ),
]
Json = Annotated[
    bool,
    typer.Option(
        "--json", help="Print JSON on standard output, one object a line.", rich_help_panel=OUTPUT
    ),
]
Mosaic = Annotated[
    bool,
    typer.Option(
        "--mosaic",
        help="The inputs are adjoining tiles: each sees its neighbours.",
        rich_help_panel=RUNNING,
    ),
]
ChunkPoints = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Points that a thread works on at once. Bounds memory.",
        rich_help_panel=RUNNING,
    ),
]
Device = Annotated[
    DeviceName, typer.Option(help="auto takes CUDA where there is any.", rich_help_panel=RUNNING)
]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1024,
        metavar="N",
        help="Threads to use. Default: one a core, up to 8.",
        rich_help_panel=RUNNING,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster, which must see the same files.",
        rich_help_panel=RUNNING,
    ),
]
Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet",
        "-q",
        help="Print only errors, and assumptions that decide the result.",
        rich_help_panel=RUNNING,
    ),
]

Data = Annotated[
    list[Path],
    typer.Argument(metavar="DATA", help="Files and folders to learn from.", show_default=False),
]
ModelOutput = Annotated[
    Path,
    typer.Option(
        "-o",
        "--output",
        metavar="MODEL",
        help="The model file to write, such as mine.safetensors.",
        show_default=False,
    ),
]
Minutes = Annotated[
    float,
    typer.Option(min=0.001, metavar="M", help="How long to train. The learning rate follows it."),
]
Classes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A TOML file that says what each code in the data means."),
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the checkpoint beside the output.")
]
Validate = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN",
        help="Hold out the files that match, such as 'site-b/*'. Default: a fifth of them.",
    ),
]
Steps = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Train for this many steps instead, for a run that repeats.",
        rich_help_panel=TUNING,
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        min=0, metavar="N", help="Seeds the weights and the data.", rich_help_panel=TUNING
    ),
]
Generated = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="SHARE",
        help="The share of generated shapes (default 0.3) or towns (default 0; "
        "0.2 to fine-tune aerial's own classes).",
        rich_help_panel=TUNING,
    ),
]
NoIntensity = Annotated[
    bool,
    typer.Option(
        "--no-intensity",
        help="Make a class model that ignores intensity, for use on other scanners.",
        rich_help_panel=TUNING,
    ),
]
LearningRate = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="RATE", help="The highest learning rate.", rich_help_panel=TUNING
    ),
]
Credit = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Whose data it is; stored in the model.", rich_help_panel=TUNING
    ),
]


Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A setting of the architecture, such as voxel=0.1.",
        rich_help_panel=TUNING,
    ),
]
Scene = Annotated[
    Literal["airborne", "street", "interior"] | None,
    typer.Option(
        help="What a class model is for; it decides what data is generated.", rich_help_panel=TUNING
    ),
]


def parsed_codes(text: str | None, option: str) -> tuple[int, ...] | None:
    if text is None:
        return None
    words = text.lower().replace(",", " ").replace(";", " ").split()
    try:
        return tuple(int(code) for code in words if code != "none")
    except ValueError as error:
        raise UsageError(f"{option} takes codes such as 2,7,18; not {text}.") from error


def parsed_settings(texts: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, texts or []))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, not {text}.")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value


def examples(*lines: str) -> str:
    return "\n\n".join(["[bold]Examples[/bold]", *(f"edgeseg {line}" for line in lines)])


def parsed_numbers(text: str | None, option: str) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(float(word) for word in text.split(","))
    except ValueError as error:
        raise UsageError(f"{option} takes numbers with commas between them, not {text}.") from error
