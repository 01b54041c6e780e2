"""edgeseg finetune"""

from __future__ import annotations

from typing import Annotated

import typer

from . import options as o

EXAMPLES = o.examples(
    "finetune corrected/ --model aerial -o mine.safetensors --minutes 5",
    "finetune unlabelled/ --model edges --weak -o mine.safetensors",
)


def finetune(
    data: o.Data,
    model: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="The model to start from.", show_default=False)
    ],
    output: o.ModelOutput,
    weak: Annotated[
        bool, typer.Option("--weak", help="The data has no labels: make them by model.")
    ] = False,
    minutes: o.Minutes = 5,
    classes: o.Classes = None,
    validate: o.Validate = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    report: o.Report = False,
    json: o.Json = False,
    settings: o.Settings = None,
    scene: o.Scene = None,
    steps: o.Steps = None,
    seed: o.Seed = 0,
    generated: o.Generated = None,
    no_intensity: o.NoIntensity = False,
    learning_rate: o.LearningRate = None,
    credit: o.Credit = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Adapt a model to your own scans or classes, in minutes."""
    from edgeseg.io.datasets import find_data
    from edgeseg.running.training_run import Request
    from edgeseg.training.loop import Budget

    from .learning import learn

    request = Request(
        find_data(data),
        output,
        Budget(minutes, steps, seed),
        start=model,
        weak=weak,
        settings=o.parsed_settings(settings),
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
