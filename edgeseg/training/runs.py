"""From a user's request to a trained model file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..errors import EdgesegError, UsageError
from ..io.layouts import class_names, open_labelled
from ..io.model_file import Description, describe, locate
from ..io.spool import Spool
from ..model import ARCHITECTURES, Model, build_net, check_settings, pick_device, read_model, voxel_of
from ..nets.unet import PyramidNet
from ..semantic.classes import (
    AERIAL,
    ASPRS_NAMES,
    PALETTE,
    Class,
    Scheme,
    is_room,
    read_scheme,
    restored,
    stored,
)
from .class_data import SCENES, ClassData, read_sites
from .class_task import PyramidTask
from .edge_data import EdgeData
from .edge_task import VotingTask
from .holdout import split
from .loop import Budget, Progress, Task, checkpoint_path, fit
from .published import EdcNetTask, GcnTask

_DEFAULT_ARCH = {"edges": "voting", "segment": "pyramid"}
_REHEARSAL = 0.2  # the generated share in fine-tuning, without which classes that the files lack are forgotten


@dataclass(frozen=True)
class Request:
    files: list[Path]
    output: Path
    budget: Budget = field(default_factory=Budget)
    task: str | None = None  # to train from nothing
    arch: str | None = None
    start: str | None = None  # the model to fine-tune instead
    classes: Path | None = None
    validate: list[str] = field(default_factory=list)  # patterns of the files to hold out
    settings: dict[str, Any] = field(default_factory=dict)
    generated: float | None = None  # the share of generated data
    learning_rate: float | None = None
    intensity: bool = True
    weak: bool = False
    resume: bool = False
    device: str = "auto"
    credit: str | None = None


def train(request: Request, watch: Callable[[Progress], None] | None = None) -> Progress:
    device = pick_device(request.device)
    torch.manual_seed(request.budget.seed)
    start = read_model(locate(request.start), device) if request.start else None
    description = _description(request, start)
    if request.weak and description.task != "edges":
        raise UsageError("--weak is for edge models. Classes need labelled points, though only some.")
    training, validation = split(request.files, request.validate, 0.05 if len(request.files) > 200 else 0.2)
    description.provenance = {
        "edgeseg": __version__,
        "training files": len(training),
        "validation files": len(validation),
        "seed": request.budget.seed,
        **({"credit": request.credit} if request.credit else {}),
        **({"started from": start.description.provenance} if start else {}),
    }
    prepare = _edge_task if description.task == "edges" else _class_task
    task = prepare(request, description, start, training, validation, device)
    return fit(task, request.output, request.budget, request.resume, watch)


def _description(request: Request, start: Model | None) -> Description:
    if start:
        return replace(start.description, settings=start.description.settings | request.settings)
    arch = request.arch or _DEFAULT_ARCH[request.task or "edges"]
    fitting = [name for name, (task, _, _) in ARCHITECTURES.items() if task == request.task]
    if arch not in fitting:
        raise UsageError(f"--arch must be one of {', '.join(fitting)} for --task {request.task}.")
    task, _, defaults = ARCHITECTURES[arch]
    settings = dict(defaults)
    if request.resume and (checkpoint := checkpoint_path(request.output)).is_file():
        begun = describe(checkpoint)  # perhaps by a release with other defaults
        settings |= begun.settings if begun.arch == arch else {}
    for name, value in request.settings.items():
        value = float(value) if isinstance(defaults.get(name), float) and type(value) is int else value
        if type(value) is not type(defaults.get(name)):
            raise UsageError(
                f"--set {name} does not fit {arch}, whose settings are: "
                f"{', '.join(f'{n}={v!r}' for n, v in defaults.items())}"
            )
        settings[name] = value
    try:
        check_settings(description := Description(task, arch, settings))
    except (ValueError, TypeError) as error:
        raise UsageError(f"the settings do not fit {arch}: {error}.") from error
    return description


def _edge_task(
    request: Request,
    description: Description,
    start: Model | None,
    training: list[Path],
    validation: list[Path],
    device: torch.device,
) -> Task:
    net = start.net if start else build_net(description).to(device)
    if description.arch == "edcnet":
        rate = request.learning_rate or (0.0003 if start else 0.001)
        return EdcNetTask(net, description, EdgeData(training, validation, weak=request.weak), rate, tuning=bool(start))
    generated = (0.85 if request.weak else 0.3) if request.generated is None else request.generated
    data = EdgeData(training, validation, generated, request.weak, start, description.settings["levels"] > 1)
    return VotingTask(net, description, data, request.learning_rate or (0.0005 if start else 0.003))


def _class_task(
    request: Request,
    description: Description,
    start: Model | None,
    training: list[Path],
    validation: list[Path],
    device: torch.device,
) -> Task:
    scheme, known = read_scheme(request.classes), restored(description.classes)
    scheme.warn_of_unused(request.files)
    classes = scheme.completed(known or AERIAL) or known or _classes_found(request.files, scheme)
    description.classes = stored(classes)
    net = build_net(description).to(device)
    if start:
        _inherit(net, start.net, [entry.name for entry in classes], [entry.name for entry in known])
    if isinstance(net, PyramidNet) and not request.intensity:
        net.forget_intensity()

    spool, voxel = Spool(256 << 20), voxel_of(description)
    sites = read_sites(training, scheme, classes, voxel, spool)
    if training == validation:
        sites, held = map(list, zip(*(site.cut(0.25) for site in sites), strict=True)) if sites else ([], [])
    else:
        held = read_sites(validation, scheme, classes, voxel, spool)
    if not sites or not held:
        names = ", ".join(f"{entry.code} {entry.name}" for entry in classes)
        raise EdgesegError(
            f"the {'validation' if sites else 'training'} files have no points of any class ({names}). "
            "Say what their codes mean with --classes."
        )
    same = {entry.name for entry in classes} == {entry.name for entry in known} == {entry.name for entry in AERIAL}
    rehearsing = same and request.generated is None and description.arch == "pyramid"
    generated, colour = (
        _REHEARSAL if rehearsing else request.generated or 0.0,
        description.settings.get("colour", False),
    )
    steps = request.budget.steps or 250 * request.budget.minutes
    scenes = min(1 + int(steps / 40), SCENES)
    data = ClassData(
        sites, held, classes, voxel, colour, generated, scenes, rehearsing, request.intensity, request.budget.seed
    )
    if description.arch == "gcn":
        return GcnTask(net, description, data, request.learning_rate or (0.001 if start else 0.005))
    return PyramidTask(net, description, data, request.learning_rate or (0.001 if start else 0.003))


def _classes_found(files: list[Path], scheme: Scheme) -> list[Class]:
    """Without a word from the user, each code is a class. In LAS, 0 means never classified."""
    names = class_names(files[0])
    if not names:
        sources = (cloud.codes() for path in files for cloud in open_labelled(path).batches())
        codes = {code for values in sources if values is not None for code in np.unique(values).tolist()} & set(
            range(256)
        )
        asprs = files[0].suffix.lower() in (".las", ".laz") and not is_room(codes)
        names = {
            code: ASPRS_NAMES[code] if asprs and code in ASPRS_NAMES else f"class {code}"
            for code in sorted(codes)
            if code or not asprs
        }
    classes = [Class(name, code, PALETTE[index % len(PALETTE)]) for index, (code, name) in enumerate(names.items())]
    if len(classes) < 2:
        raise EdgesegError(
            "the files have fewer than two classes to tell apart. They go in a field named classification."
        )
    return replace(scheme, classes=classes).completed()


def _inherit(net: torch.nn.Module, old: torch.nn.Module, names: list[str], old_names: list[str]) -> None:
    """All weights carry over. In the heads, a class takes the row of the one with its name, if any."""
    weights = net.state_dict()
    for key, value in old.state_dict().items():
        if not key.startswith("heads"):
            weights[key].copy_(value)
            continue
        for row, name in enumerate(names):
            weights[key][row] = (
                value[old_names.index(name)] if name in old_names else value.mean(0) + 0.1 * weights[key][row]
            )
