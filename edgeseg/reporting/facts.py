"""What `info` tells of a cloud, a model, and this installation. None of it loads torch."""

from __future__ import annotations

import importlib.metadata
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..classes import names_by_code
from ..device import has_gpu
from ..io.las import LasSource
from ..io.model_file import describe, read_arrays, shipped_models
from ..io.numbers import is_text
from ..io.source import Source
from ..machine import threads_to_use


def about_cloud(source: Source) -> dict[str, Any]:
    classes = Counter[int]()
    edges = missing = 0
    low = np.full(3, np.inf)
    high = np.full(3, -np.inf)
    for cloud in source.batches():
        points = cloud.points[np.isfinite(cloud.points).all(1)]
        low = np.minimum(low, points.min(0, initial=np.inf))
        high = np.maximum(high, points.max(0, initial=-np.inf))
        missing += len(cloud) - len(points)
        if (codes := cloud.codes()) is not None:
            classes.update(
                dict(
                    zip(
                        *(values.tolist() for values in np.unique(codes, return_counts=True)),
                        strict=True,
                    )
                )
            )
        edges += 0 if (edge := cloud.get("edge")) is None else int((edge > 0).sum())
    place = source.georeference
    any_points = source.count > missing
    layout = (
        f" {source.header.version}, point format {source.header.point_format.id}"
        if isinstance(source, LasSource)
        else ""
    )
    return {
        "file": source.name,
        "format": source.format + layout,
        "points": source.count,
        "without coordinates": missing or None,
        "lowest": low.tolist() if any_points else None,
        "highest": high.tolist() if any_points else None,
        "crs": place.crs and (re.search(r'"([^"]*)"', place.crs) or [None, place.crs])[1],
        "units": place.describe()
        if place.horizontal or place.vertical or place.degrees
        else "not named",
        "fields": {
            name: "text" if is_text(kind) else "list" if kind.kind == "O" else kind.name
            for name, kind in source.types.items()
        },
        "classes": {str(code): count for code, count in sorted(classes.most_common(256))},
        "edge points": edges if "edge" in source.types else None,
        "written by edgeseg": sorted(source.written),
        "also holds": source.extras,
        "notes": source.assumptions + source.notes,
    }


def about_model(path: Path) -> dict[str, Any]:
    description = describe(path)
    classes = names_by_code(description.classes)
    return {
        "model": str(path),
        "task": description.task,
        "architecture": description.arch,
        "weights": sum(array.size for array in read_arrays(path).values()),
        "settings": description.settings,
        "classes": {str(code): name for code, name in sorted(classes.items())},
        "ground": [entry.name for entry in description.classes if entry.role == "ground"],
        "scene": description.scene,
        "scheme": description.scheme if classes else None,
        "features": description.features,
        "format": description.format,
        **{name: value for name, value in description.provenance.items() if name != "progress"},
    }


def about_installation() -> dict[str, Any]:
    models = {name: describe(path).task for name, path in shipped_models().items()}
    device = "cuda" if has_gpu() else "cpu"
    return {
        "edgeseg": __version__,
        "torch": importlib.metadata.version("torch"),
        "models": models,
        "device": device,
        "threads": threads_to_use(),
    }
