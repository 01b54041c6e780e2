"""edgeseg train"""

from __future__ import annotations

import tomllib
from enum import StrEnum
from typing import Annotated, Any

import typer

from edgeseg.errors import UsageError

from . import options as o

TaskName = StrEnum("TaskName", "edges segment")
EXAMPLES = o.examples(
    "train parts/ --task edges -o mine.safetensors --minutes 60",
    "train tiles/ --task segment --classes mine.toml -o mine.safetensors",
)


def train(
    data: o.Data,
    task: Annotated[TaskName, typer.Option(help="What the model is to do.", show_default=False)],
    output: o.ModelOutput,
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="voting or edcnet for edges; pyramid or gcn for segment. Default: the first."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="A setting of the architecture, such as voxel=0.1.",
            rich_help_panel=o.TUNING,
        ),
    ] = None,
    minutes: o.Minutes = 30,
    classes: o.Classes = None,
    validate: o.Validate = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    report: o.Report = False,
    json: o.Json = False,
    steps: o.Steps = None,
    seed: o.Seed = 0,
    generated: o.Generated = None,
    no_intensity: o.NoIntensity = False,
    learning_rate: o.LearningRate = None,
    credit: o.Credit = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Train a model from nothing. To adapt one that exists, finetune is quicker."""
    chosen = dict(map(_setting, settings or []))
    from edgeseg.io.layouts import find_data
    from edgeseg.training.loop import Budget
    from edgeseg.training.runs import Request

    from .learning import learn

    request = Request(
        find_data(data), output, Budget(minutes, steps, seed), task.value, arch, settings=chosen,
        classes=classes, validate=validate or [], generated=generated, learning_rate=learning_rate,
        intensity=not no_intensity, resume=resume, device=device.value, credit=credit,
    )  # fmt: skip
    learn(request, overwrite, report, json, quiet)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, not {text}.")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value
