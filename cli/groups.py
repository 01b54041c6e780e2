"""Groups of options that several commands share, each written once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_type_hints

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
    report: o.Report = False
    json: o.Json = False
    mosaic: o.Mosaic = False
    chunk_points: o.ChunkPoints = None
    device: o.Device = o.DeviceName.auto
    jobs: o.Jobs = None
    scheduler: o.Scheduler = None
    quiet: o.Quiet = False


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
    hints |= get_type_hints(group, include_extras=True)
    defaults = {name: one.default for name, one in inspect.signature(command).parameters.items()}
    del defaults["shared"]
    defaults |= {field.name: field.default for field in fields(group)}

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        shared = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(shared=shared, **values)

    kind = inspect.Parameter.KEYWORD_ONLY
    flat.__annotations__ = hints
    flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, kind, default=default, annotation=hints[name])
            for name, default in defaults.items()
        ]
    )
    return flat
