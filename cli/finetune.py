"""edgeseg finetune"""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import typer

from . import options as o
from .groups import LearningOptions, with_group

EXAMPLES = o.examples(
    "finetune corrected/ --model aerial -o mine.safetensors --minutes 5",
    "finetune unlabelled/ --model edges --weak -o mine.safetensors",
)


@with_group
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
    *,
    shared: LearningOptions,
) -> None:
    """Adapt a model to your own scans or classes, in minutes."""
    settings = o.parsed_settings(shared.settings)
    from .learning import learn, request_for

    request = request_for(data, output, minutes, settings, shared)
    learn(replace(request, start=model, weak=weak), shared)
