"""The training loop of every task and architecture."""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, distributed, nn

from ..errors import EdgesegError
from ..io.model_file import describe, read_arrays, write_model
from ..machine import threads_to_use
from .averaging import MeanWeights
from .feeding import on_threads, with_replay
from .task import Draw, Task

# seconds; a longer one means that the machine slept, and is not charged in full.
_LONGEST_STEP = 60.0
_TIE = 0.002  # of scores this close, the later wins: its learning rate has fallen further


@dataclass(frozen=True)
class Budget:
    minutes: float = 10.0
    steps: int | None = None  # in place of minutes, for a run that repeats exactly
    seed: int = 0

    @property
    def validations(self) -> int:
        """One a minute in a short run, one in five minutes in a long one. Each writes a
        checkpoint.
        """
        often, seldom = (
            (self.steps / 100, self.steps / 1250)
            if self.steps
            else (self.minutes, self.minutes / 5)
        )
        return round(max(min(often, 12), seldom, 2))


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    share: float = 0.0  # of the budget
    loss: float = 0.0  # running mean
    best: dict[str, float] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)  # one row for each validation


def checkpoint_path(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def log_path(output: Path) -> Path:
    return output.with_suffix(".log.jsonl")


def is_leader() -> bool:
    """Under torchrun, only the first process prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def fit(
    task: Task,
    output: Path,
    budget: Budget,
    resume: bool = False,
    watch: Callable[[Progress], None] | None = None,
) -> Progress:
    """Train until the budget is spent. `output` always holds the best weights so far."""
    optimisers = task.optimisers()
    mean = MeanWeights(task.net)
    progress = _restore(task, optimisers, mean, checkpoint_path(output)) if resume else Progress()
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    net, rank, threads = _spread(task.net)

    def learn(batch: Any, share: float) -> float:
        loss = task.loss(net, batch) * share
        loss.backward()
        return loss.item()

    def spent() -> float:
        share = (
            progress.step / budget.steps
            if budget.steps
            else progress.seconds / (60 * budget.minutes)
        )
        return min(_agreed(share), 1.0)

    if not progress.history:
        _validate(task, optimisers, mean, progress, output)
    progress.share = spent()
    first = Draw(budget.seed, rank, progress.step)
    on_cpu = task.device.type == "cpu"
    feed = on_threads(task, first, learn, threads) if on_cpu else with_replay(task, first, learn)
    with feed as step:
        while progress.share < 1:
            start = time.monotonic()
            before = progress.share
            task.net.train()
            loss = step()
            for group, rate in groups:
                group["lr"] = rate * task.rate(progress.share)
            if nn.utils.clip_grad_norm_(task.net.parameters(), 1.0).isfinite():
                for optimiser in optimisers:
                    optimiser.step()
                progress.loss += (loss - progress.loss) * max(0.01, 1 / (progress.step + 1))
            task.net.zero_grad()
            mean.follow(progress.step)
            progress.step += 1
            progress.seconds += min(time.monotonic() - start, _LONGEST_STEP)
            progress.share = spent()
            if int(progress.share * budget.validations) > int(before * budget.validations):
                start = time.monotonic()
                _validate(task, optimisers, mean, progress, output)
                progress.seconds += time.monotonic() - start
            if watch:
                watch(progress)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    return progress


def _spread(net: nn.Module) -> tuple[nn.Module, int, int]:
    """The network to call, this process's rank, and how many threads each take a batch
    of a step.
    """
    if "WORLD_SIZE" not in os.environ:
        return net, 0, threads_to_use()
    device = next(net.parameters()).device
    if device.type == "cuda":
        torch.cuda.set_device(device)  # or NCCL would send every process's data by the first card
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return (
        nn.parallel.DistributedDataParallel(net, find_unused_parameters=True),
        distributed.get_rank(),
        1,
    )


def _agreed(share: float) -> float:
    """The leader's clock, so that all processes stop at the same step."""
    box = [share]
    if distributed.is_initialized():
        distributed.broadcast_object_list(box)
    return box[0]


def _validate(
    task: Task,
    optimisers: list[torch.optim.Optimizer],
    mean: MeanWeights,
    progress: Progress,
    output: Path,
) -> None:
    if not is_leader():
        return
    task.net.eval()
    with torch.no_grad(), mean.in_use():
        scores = task.validate()
        weights = _arrays(task.net.state_dict())
    row = {
        "step": progress.step,
        "minutes": round(progress.seconds / 60, 2),
        "loss": round(progress.loss, 5),
        **scores,
    }
    progress.history.append(row)
    seen = [earlier["score"] for earlier in progress.history]
    if len(seen) == 1 or (scores["score"] > seen[0] and scores["score"] >= max(seen) - _TIE):
        progress.best = row
        write_model(
            output,
            replace(task.description, provenance=task.description.provenance | {"validation": row}),
            weights,
        )
    arrays = _arrays(task.net.state_dict(), "net/") | _arrays(mean.values, "mean/")
    for index, optimiser in enumerate(optimisers):
        for number, state in optimiser.state_dict()["state"].items():
            arrays |= _arrays(state, f"{index}/{number}/")
    provenance = task.description.provenance | {"progress": asdict(progress)}
    write_model(checkpoint_path(output), replace(task.description, provenance=provenance), arrays)
    log_path(output).write_text("".join(json.dumps(row) + "\n" for row in progress.history))


def _arrays(tensors: dict[str, Tensor], prefix: str = "") -> dict[str, np.ndarray]:
    return {prefix + name: value.cpu().numpy().copy() for name, value in tensors.items()}


def _restore(
    task: Task, optimisers: list[torch.optim.Optimizer], mean: MeanWeights, path: Path
) -> Progress:
    if not path.is_file():
        raise EdgesegError(
            f"there is no checkpoint {path} to resume from. Leave out --resume to start anew."
        )
    stored = describe(path)
    wanted = task.description
    if (stored.arch, stored.settings, stored.classes) != (
        wanted.arch,
        wanted.settings,
        wanted.classes,
    ):
        raise EdgesegError(
            f"{path} is of another network or other classes. Resume with the options of its run."
        )
    states: dict[str, dict[Any, Any]] = defaultdict(dict)
    for key, array in read_arrays(path).items():
        owner, *number, name = key.split("/")
        (states[owner].setdefault(int(number[0]), {}) if number else states[owner])[name] = (
            torch.from_numpy(array)
        )
    task.net.load_state_dict(states["net"])
    for name, value in mean.values.items():
        # The first release's checkpoints have no means.
        value.copy_((states["mean"] or states["net"])[name])
    for index, optimiser in enumerate(optimisers):
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states[str(index)]})
    return Progress(**stored.provenance["progress"])
