"""edgeseg train"""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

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
            metavar="NAME",
            help="voting or edcnet for edges; pyramid or gcn for segment. Default: the first.",
        ),
    ] = None,
    settings: o.Settings = None,
    scene: o.Scene = None,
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
    chosen = o.parsed_settings(settings)
    from edgeseg.io.datasets import find_data
    from edgeseg.running.training_run import Request
    from edgeseg.training.loop import Budget

    from .learning import learn

    request = Request(
        find_data(data),
        output,
        Budget(minutes, steps, seed),
        task.value,
        arch,
        settings=chosen,
        scene=scene,
        classes=classes,
        validate=validate or [],
        generated=generated,
        learning_rate=learning_rate,
        intensity=not no_intensity,
        resume=resume,
        device=device.value,
        credit=credit,
    )
    learn(request, overwrite, report, json, quiet)
