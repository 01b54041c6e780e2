"""Groups of options that several commands share, each written once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Annotated, Any, get_type_hints

import typer

from edgeseg.products.table import ProductKind, Requested, products_of, requested

from . import options as o


@dataclass(frozen=True)
class MarkingOptions:
    """Of detect-edges, segment and label."""

    units: o.Units = None
    columns: o.Columns = None
    las_version: o.LasVersion = None
    format: o.Format = None
    overwrite: o.Overwrite = False
    skip_existing: o.SkipExisting = False
    keep_colors: o.KeepColours = False
    minimal: o.Minimal = False
    json: o.Json = False
    mosaic: o.Mosaic = False
    chunk_points: o.ChunkPoints = None
    device: o.Device = o.DeviceName.auto
    jobs: o.Jobs = None
    scheduler: o.Scheduler = None
    quiet: o.Quiet = False
    products: Requested = field(default_factory=dict)  # each has an option, from its table


@dataclass(frozen=True)
class LearningOptions:
    """Of train and finetune."""

    classes: o.Classes = None
    validate: o.Validate = None
    resume: o.Resume = False
    overwrite: o.Overwrite = False
    report: o.Report = False
    json: o.Json = False
    settings: o.Settings = None
    scene: o.Scene = None
    steps: o.Steps = None
    seed: o.Seed = 0
    generated: o.Generated = None
    no_intensity: o.NoIntensity = False
    learning_rate: o.LearningRate = None
    credit: o.Credit = None
    device: o.Device = o.DeviceName.auto
    quiet: o.Quiet = False


def with_group(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of the command's `shared` parameter as options of its own."""
    hints = get_type_hints(command, include_extras=True)
    group = hints.pop("shared")
    assert is_dataclass(group) and isinstance(group, type)
    defaults = {name: one.default for name, one in inspect.signature(command).parameters.items()}
    del defaults["shared"]
    members = {one.name: one.default for one in fields(group) if one.name != "products"}
    command_name = command.__name__.replace("_", "-")
    products = products_of(command_name)
    defaults |= {kind.option: None if kind.suffixes else False for kind in products} | members
    hints |= {kind.option: _option_for(kind) for kind in products}
    hints |= get_type_hints(group, include_extras=True)

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        given = {name: values.pop(name) for name in members}
        suffixes = {
            kind.option: f".{value}" if kind.suffixes else ""
            for kind in products
            if (value := values.pop(kind.option))
        }
        if suffixes:
            given["products"] = requested(command_name, suffixes)
        command(shared=group(**given), **values)

    keyword = inspect.Parameter.KEYWORD_ONLY
    flat.__annotations__ = {name: hints[name] for name in defaults}
    flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, keyword, default=default, annotation=hints[name])
            for name, default in defaults.items()
        ]
    )
    return flat


def _option_for(kind: ProductKind) -> Any:
    option = typer.Option(f"--{kind.option}", help=kind.help)
    return Annotated[(o.choices(kind.suffixes) | None) if kind.suffixes else bool, option]
