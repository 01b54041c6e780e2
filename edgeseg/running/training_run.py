"""From a user's request to a trained model file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import numpy as np
import torch

from .. import __version__
from ..architectures import ARCHITECTURES, build_model, load_model, read_model
from ..classes import AERIAL, NAMES_BY_SCHEME, S3DIS, STREET, Class, scheme_of
from ..device import keep_torch_to_one_thread, pick_device
from ..errors import EdgesegError, UsageError
from ..io.datasets import class_names, open_labelled
from ..io.model_file import Description, Scene, describe, locate
from ..io.spool import Spool
from ..model import Model
from ..semantic.classes_file import Scheme, read_scheme
from ..semantic.schemes import scheme_in
from ..synthetic.labels import class_for
from ..training.class_data import ClassData, read_sites
from ..training.edge_data import EdgeData
from ..training.holdout import split
from ..training.loop import Budget, Progress, checkpoint_path, fit

# The generated share in fine-tuning, without which classes that the files lack are forgotten.
_REHEARSAL = 0.2
_GENERATED_CLASSES = {
    "airborne": {entry.name for entry in AERIAL},
    "street": {entry.name for entry in STREET},
    "interior": set(S3DIS),
}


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
    settings: dict[str, object] = field(default_factory=dict)
    scene: Scene | None = None
    generated: float | None = None  # the share of generated data
    learning_rate: float | None = None
    intensity: bool = True
    weak: bool = False
    resume: bool = False
    device: str = "auto"
    credit: str | None = None


def train(request: Request, watch: Callable[[Progress], None] | None = None) -> Progress:
    device = pick_device(request.device)
    keep_torch_to_one_thread()
    torch.manual_seed(request.budget.seed)
    start = read_model(locate(request.start), device) if request.start else None
    description = _description(request, start)
    if request.weak and description.task != "edges":
        raise UsageError(
            "--weak is for edge models. Classes need labelled points, though only some."
        )
    training, validation = split(
        request.files, request.validate, 0.05 if len(request.files) > 200 else 0.2
    )
    description.provenance = {
        "edgeseg": __version__,
        "training files": len(training),
        "validation files": len(validation),
        "seed": request.budget.seed,
        **({"credit": request.credit} if request.credit else {}),
        **({"started from": start.description.provenance} if start else {}),
    }
    scheme = read_scheme(request.classes)
    if description.task == "segment":
        _choose_classes(description, request, scheme)
    model = build_model(description, device)
    if start:
        _inherit(model, start)

    data: EdgeData | ClassData
    if description.task == "edges":
        data = _edge_data(request, model, training, validation)
    else:
        data = _class_data(request, model, start, scheme, training, validation)
    architecture = model.architecture
    rate = request.learning_rate or (
        architecture.tuning_rate if start else architecture.learning_rate
    )
    task = resolve_name(architecture.trainer)(model, data, rate, start)
    return fit(task, request.output, request.budget, request.resume, watch)


def _description(request: Request, start: Model | None) -> Description:
    if start:
        description = msgspec.structs.replace(start.description)
    else:
        fitting = [
            name
            for name, architecture in ARCHITECTURES.items()
            if architecture.task == request.task
        ]
        if (arch := request.arch or fitting[0]) not in fitting:
            raise UsageError(
                f"--arch must be one of {', '.join(fitting)} for --task {request.task}."
            )
        description = Description("edges" if request.task == "edges" else "segment", arch)
        if request.resume and (checkpoint := checkpoint_path(request.output)).is_file():
            begun = describe(checkpoint)  # perhaps by a release with other defaults
            description.settings = begun.settings if begun.arch == arch else {}
    architecture = ARCHITECTURES[description.arch]
    try:
        settings = msgspec.convert(description.settings | request.settings, architecture.settings)
    except ValueError as error:
        defaults = ", ".join(
            f"{name}={value!r}" for name, value in _as_stored(architecture.settings()).items()
        )
        raise UsageError(
            f"--set does not fit {description.arch}: {error}. Its settings are: {defaults}"
        ) from error
    description.settings = _as_stored(settings)
    description.features = architecture.features
    return description


def _as_stored(settings: msgspec.Struct) -> dict[str, object]:
    return msgspec.json.decode(msgspec.json.encode(settings))


def _edge_data(
    request: Request, model: Model, training: list[Path], validation: list[Path]
) -> EdgeData:
    if model.architecture.published:
        return EdgeData(training, validation, weak=request.weak)
    generated = (0.85 if request.weak else 0.3) if request.generated is None else request.generated
    teacher = load_model(request.start, request.device) if request.start and request.weak else None
    return EdgeData(training, validation, generated, request.weak, teacher)


def _choose_classes(description: Description, request: Request, scheme: Scheme) -> None:
    """Sets the model's classes, and what follows from them."""
    scheme.warn_of_unused(request.files)
    known = [] if scheme.classes else description.classes or _classes_found(request.files, scheme)
    roles = {entry.name: entry.role for entry in description.classes}
    description.classes = [
        msgspec.structs.replace(entry, role=entry.role or roles.get(entry.name))
        for entry in scheme.completed(known, description.classes or AERIAL)
    ]
    if len(description.classes) < 2:
        raise EdgesegError(
            "the files have fewer than two classes to tell apart. "
            "They go in a field named classification."
        )
    description.scheme = scheme_of(description.classes)
    has_ground = any(entry.role == "ground" for entry in description.classes)
    usual: Scene = (
        "interior" if description.scheme == "s3dis" else "airborne" if has_ground else "any"
    )
    description.scene = request.scene or (
        usual if description.scene == "any" else description.scene
    )


def _class_data(
    request: Request,
    model: Model,
    start: Model | None,
    scheme: Scheme,
    training: list[Path],
    validation: list[Path],
) -> ClassData:
    classes = model.description.classes
    if request.generated:
        _check_generated(model.description)
    spool = Spool(256 << 20)
    sites = read_sites(training, scheme, classes, model.settings.voxel, spool)
    if training == validation:
        halves = [site.cut(0.25) for site in sites]
        sites = [larger for larger, _ in halves]
        held_out = [strip for _, strip in halves]
    else:
        held_out = read_sites(validation, scheme, classes, model.settings.voxel, spool)
    if not sites or not held_out:
        names = ", ".join(f"{entry.code} {entry.name}" for entry in classes)
        raise EdgesegError(
            f"the {'validation' if sites else 'training'} files have no points of any class "
            f"({names}). "
            "Say what their codes mean with --classes."
        )
    old_classes = start.description.classes if start else []
    generated_names = _GENERATED_CLASSES.get(model.description.scene)
    keeps_classes = _names(classes) == _names(old_classes) == generated_names
    rehearsing = keeps_classes and request.generated is None and not model.architecture.published
    return ClassData(
        training=sites,
        validation=held_out,
        classes=classes,
        scene=model.description.scene,
        voxel=model.settings.voxel,
        colour=model.settings.colour,
        generated=_REHEARSAL if rehearsing else request.generated or 0.0,
        rehearsing=rehearsing,
        intensity=request.intensity,
    )


def _check_generated(description: Description) -> None:
    names = _GENERATED_CLASSES.get(description.scene, _GENERATED_CLASSES["airborne"])
    if all(class_for(name, description.classes) is None for name in names):
        raise UsageError(
            f"--generated scenes have none of the model's classes. "
            f"Theirs are: {', '.join(sorted(names))}."
        )


def _names(classes: list[Class]) -> set[str]:
    return {entry.name for entry in classes}


def _classes_found(files: list[Path], scheme: Scheme) -> list[Class]:
    """Without a word from the user, each code is a class. To ASPRS, 0 means never classified."""
    if names := class_names(files[0]):
        return scheme.classes_for(set(names), names)
    batches = (cloud.codes() for path in files for cloud in open_labelled(path).batches())
    codes = {
        code for values in batches if values is not None for code in np.unique(values).tolist()
    }
    found = scheme_in(open_labelled(files[0]))
    return scheme.classes_for(codes & set(range(found == "asprs", 256)), NAMES_BY_SCHEME[found])


def _inherit(model: Model, start: Model) -> None:
    """All weights carry over. In a class model's heads, a class takes the row of the one with its
    name, if any.
    """
    weights = model.net.state_dict()
    old_names = [entry.name for entry in start.description.classes]
    for key, value in start.net.state_dict().items():
        if old_names and key.startswith("heads"):
            for row, entry in enumerate(model.description.classes):
                if entry.name in old_names:
                    weights[key][row] = value[old_names.index(entry.name)]
                else:
                    weights[key][row] = value.mean(0) + 0.1 * weights[key][row]
        elif key in weights and weights[key].shape == value.shape:
            weights[key].copy_(value)
        elif key in weights and value.ndim == 2 and "." not in key:  # a row for each round
            weights[key][: len(value)] = value
        else:
            raise UsageError(
                "--set cannot change the shape of a network that is fine-tuned, "
                "but for adding rounds. Use train."
            )
