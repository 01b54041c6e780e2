"""From a user's request to a trained model file."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch

from .. import __version__
from ..io.model_file import Description
from ..nets.voting import VotingNet
from .edge_data import EdgeData
from .edge_task import VotingTask
from .holdout import split
from .loop import Budget, Progress, fit


def train(data: list[Path], output: Path, budget: Budget, resume: bool, watch: Callable[[Progress], None]) -> Progress:
    torch.set_num_threads(1)
    torch.manual_seed(budget.seed)
    training, validation = split(sorted(path for folder in data for path in folder.rglob("*.npz")), [], 0.05)
    settings = {"width": 64, "message": 48, "hidden": 128, "rounds": "mnfmfn"}
    provenance = {"edgeseg": __version__, "files": len(training), "held_out": [path.name for path in validation], "seed": budget.seed}
    description = Description("edges", "voting", settings, [], provenance)
    task = VotingTask(VotingNet(**settings), description, EdgeData(training, validation), 0.003)
    return fit(task, output, budget, resume, watch)
