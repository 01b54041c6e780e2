"""edgeseg train"""

from __future__ import annotations

from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from . import options as o
from .groups import LearningOptions, with_group

TaskName = StrEnum("TaskName", "edges segment")
EXAMPLES = o.examples(
    "train parts/ --task edges -o mine.safetensors --minutes 60",
    "train tiles/ --task segment --classes mine.toml -o mine.safetensors",
)


@with_group
def train(
    data: o.Data,
    task: Annotated[TaskName, typer.Option(help="What the model is to do.", show_default=False)],
    output: o.ModelOutput,
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Another network than the default, such as a paper's: edcnet or gcn.",
        ),
    ] = None,
    minutes: o.Minutes = 30,
    *,
    shared: LearningOptions,
) -> None:
    """Train a model from nothing. To adapt one that exists, finetune is quicker."""
    settings = o.parsed_settings(shared.settings)
    from .learning import learn, request_for

    request = request_for(data, output, minutes, settings, shared)
    learn(replace(request, task=task.value, arch=arch), shared)
