"""HTML reports: one file each, which opens offline and loads nothing."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps

from ..geometry.extent import frame
from ..io.atomic import whole_or_nothing
from ..io.georeference import Georeference
from ..io.source import mark
from . import charts
from .pictures import as_png, render, to_bytes, view_axes
from .preview import Preview
from .scores import Scores, shown

_MOST_SEGMENTS = 100_000
_THUMBNAIL_BYTES = 8 << 20  # of an index; later files go without
_MOST_CARDS = 5000
_MOST_ENTITIES = 2000
_ERROR_COLOURS = np.array([[190, 190, 190], [213, 94, 0], [0, 114, 178], [60, 60, 60]], np.uint8)


def write_result(
    path: Path,
    preview: Preview,
    names: dict[int, str],
    palette: np.ndarray,
    counts: dict[str, int],
    facts: dict[str, Any],
    notes: list[str],
    curves: list[np.ndarray],
    place: Georeference | None,
    entities: Sequence[dict[str, Any]] = (),
) -> tuple[bytes, list[tuple[np.ndarray, float]]]:
    """With a `place`, the cloud is a tile and gets a map. Returns a thumbnail, and the least sure
    places with their confidence.
    """
    rows = preview.rows
    total = max(sum(count for name, count in counts.items() if name != "border"), 1)
    tables: list[Any] = [
        (
            "Counts",
            ["", "points", "share"],
            [[name, count, f"{count / total:.2%}"] for name, count in counts.items()],
        )
    ]
    figures = []
    spots: list[tuple[np.ndarray, float]] = []
    if place and len(rows) > 100:
        png, spots = charts.doubt_map(
            rows["point"],
            palette[rows["code"]],
            rows["confidence"],
            1 / preview.limits[rows["code"]],
        )
        figures.append(
            (
                "Where to check",
                "Classes from above, and the model's confidence. "
                "Numbers mark where it is least sure.",
                png,
            )
        )
        where = [
            [
                number,
                *(
                    f"{v:.7f}" if place.degrees else f"{v:.1f}"
                    for v in place.from_metres(np.r_[spot, 0][None])[0, :2]
                ),
                confidence,
            ]
            for number, (spot, confidence) in enumerate(spots, 1)
        ]
        tables[:0] = [("Least sure places", ["", "x", "y", "confidence"], where)] if where else []
    tables += [_entity_table(entities)] if entities else []
    tables.append(
        ("Model and settings", None, [[name, str(value)] for name, value in facts.items()])
    )
    modes = ["result", "confidence", "height", *(["original"] if rows["colour"].any() else [])]
    _write(
        path,
        title=Path(facts["input"]).name,
        notes=notes,
        scene=_scene(rows, names, palette, modes, curves),
        figures=figures,
        tables=tables,
    )
    some = rows[rows["chance"] < preview.limits.min()][:: max(1, len(rows) // 60_000)]
    return as_png(render(some["point"], palette[some["code"]], 240, 170)), spots


def write_map(path: Path, picture: bytes, facts: dict[str, Any], notes: list[str]) -> None:
    table = ("Settings", None, [[name, str(value)] for name, value in facts.items()])
    figure = ("From above", "North is up.", picture)
    _write(path, title=Path(facts["output"]).name, notes=notes, figures=[figure], tables=[table])


def _entity_table(entities: Sequence[dict[str, Any]]) -> tuple[str, list[str], list[list[Any]]]:
    """The longest first."""

    def triple(row: dict[str, Any], name: str) -> str | None:
        values = [row[f"{name}_{axis}"] for axis in "xyz"]
        return None if None in values else "  ".join(map(shown, values))

    names = ["id", "kind", "length", "diameter", "angle", "rounding", "residual"]
    longest = sorted(entities, key=lambda row: -row["length"])[:_MOST_ENTITIES]
    rows = [
        [*(row[name] for name in names), row["layer"], triple(row, "centre"), triple(row, "axis")]
        for row in longest
    ]
    title = (
        "Entities" if len(longest) == len(entities) else f"The {len(longest):,} longest entities"
    )
    return title, [*names, "layer", "centre", "axis"], rows


def write_index(path: Path, outcomes: list[dict[str, Any]]) -> None:
    """Failures come first, and then doubtful results."""
    outcomes = sorted(outcomes, key=lambda one: (one["status"] != "failed", not one["doubtful"]))
    cards = []
    room = _THUMBNAIL_BYTES
    for outcome in outcomes[:_MOST_CARDS]:
        report = Path(outcome["output"]).with_suffix(".html") if outcome["output"] else None
        link = (
            os.fsencode(Path(os.path.relpath(report, path.parent)).as_posix())
            if report and report.exists()
            else None
        )
        room -= len(outcome["thumbnail"])
        cards.append(
            outcome
            | {
                "link": link and link.decode(errors="replace"),
                "thumbnail": outcome["thumbnail"] if room > 0 else b"",
            }
        )
    states = [outcome["status"] for outcome in outcomes]
    notes = [
        ", ".join(f"{states.count(state):,} {state}" for state in ("done", "skipped", "failed"))
    ]
    notes += [f"The first {_MOST_CARDS:,} are listed; --json gives them all."] * (
        len(outcomes) > _MOST_CARDS
    )
    _write(path, title=f"{len(outcomes):,} files", notes=notes, cards=cards)


def write_evaluation(path: Path, scores: Scores) -> None:
    tables = scores.tables(scores.worst()[:200])
    pooled = scores.pooled
    tables[0] = ("Files, worst first", *tables[0][1:])
    figures: list[tuple[str, str | None, bytes]]
    if scores.curve:
        figures = [
            (
                "Precision and recall",
                None,
                charts.precision_recall(*scores.curve, (pooled["recall"], pooled["precision"])),
            )
        ]
    else:
        figures = (
            [
                (
                    "Confusion",
                    "Shares of each true class.",
                    charts.confusion(tables[2][1][1:], tables[2][2]),
                )
            ]
            if tables[2][2]
            else []
        )
    view = {}
    if scores.errors:
        name, preview, names = scores.errors
        view = {
            "scene_title": f"Errors in the worst file, {name}",
            "scene": _scene(preview.rows, names, _ERROR_COLOURS, ["result", "height"], []),
        }
    measure = "F1" if scores.task == "edges" else "mIoU"
    title = f"{measure} {pooled[scores.headline]:.3f} on {pooled['points']:,} points"
    _write(path, title=title, figures=figures, tables=tables, **view)


def write_training(
    path: Path, model: str, history: list[dict[str, float]], best: dict[str, float]
) -> None:
    names = list(history[-1])
    table = ("Validations", names, [[row.get(name) for name in names] for row in history])
    notes = [
        f"The model holds the weights of step {best['step']:,}, whose held-out score is "
        f"{best['score']:.3f}."
    ]
    _write(
        path,
        title=f"Training of {model}",
        notes=notes,
        figures=[("Curves", None, charts.learning_curves(history))],
        tables=[table],
    )


def _scene(
    rows: np.ndarray,
    names: dict[int, str],
    palette: np.ndarray,
    modes: list[str],
    curves: list[np.ndarray],
) -> dict[str, Any] | None:
    """Coordinates go into 16 bits, across twice the box that holds nearly all points."""
    if not len(rows):
        return None
    low, high = frame(rows["point"])
    scale = 32767 / max((high - low).max(), 1e-30)

    def packed(points: np.ndarray) -> np.ndarray:
        return ((points - (low + high) / 2) * scale).round().clip(-32767, 32767).astype("<i2")

    points = packed(rows["point"])
    segments = np.concatenate(
        [
            np.empty((0, 2, 3)),
            *(np.stack([line[:-1], line[1:]], 1) for line in sorted(curves, key=len, reverse=True)),
        ]
    )
    arrays = {
        "points": points,
        "curves": packed(segments[:_MOST_SEGMENTS]),
        "codes": rows["code"],
        "confidence": (rows["confidence"] * 255).clip(0, 255).astype(np.uint8),
        "heights": ((rows["point"][:, 2] - low[2]) * (255 / (high[2] - low[2] or 1)))
        .clip(0, 255)
        .astype(np.uint8),
        "original": to_bytes(rows["colour"] if "original" in modes else rows["colour"][:0]),
        "ramp": colormaps["viridis"](np.arange(256), bytes=True)[:, :3],
    }
    legend = [
        {"code": code, "name": names.get(code, f"class {code}"), "colour": palette[code].tolist()}
        for code in np.unique(rows["code"]).tolist()
    ]
    extent = 2.15 * np.abs(frame(points[::7] @ view_axes(30, 37)[:2].T)).max(0) + 1
    return {key: _base64(array.tobytes()) for key, array in arrays.items()} | {
        "count": len(rows),
        "modes": modes,
        "legend": legend,
        "extent": extent.tolist(),
    }


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeseg.reporting"), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"base64": _base64, "shown": shown}
    return environment.get_template("page.html")


def _write(path: Path, **parts: Any) -> None:
    with whole_or_nothing(path) as draft:
        draft.write_text(
            _template().render(mark=mark(["report"]), **parts), "utf-8", "backslashreplace"
        )
