"""The figures of the reports, as PNG."""

from __future__ import annotations

import io

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

_DOUBTS = 8  # places marked on a map


def as_png(figure: Figure) -> bytes:
    figure.savefig(
        buffer := io.BytesIO(),
        format="png",
        dpi=100,
        bbox_inches="tight",
        metadata={"Software": None},
    )
    return buffer.getvalue()


def _text(name: str) -> str:
    return name.replace("$", r"\$")  # or matplotlib would read it as mathematics


def doubt_map(
    points: np.ndarray, colours: np.ndarray, confidence: np.ndarray, weights: np.ndarray
) -> tuple[bytes, list[tuple[np.ndarray, float]]]:
    """The tile from above, beside the model's doubt, and the places with most doubt and their
    confidence. `weights` says for how many points each one stands.
    """
    low, high = np.percentile(points[:, :2], [0.01, 99.99], axis=0)
    cell = max(np.sqrt(np.prod(high - low) * 3 / len(points)), (high - low).max() / 600, 1e-9)
    shape = ((high - low) / cell).astype(int) + 1
    at = tuple(((points[:, :2] - low) / cell).astype(int).clip(0, shape - 1).T)
    order = points[:, 2].argsort()
    top = np.full(shape, -1)
    np.maximum.at(top, (at[0][order], at[1][order]), np.arange(len(order)))
    picture = np.r_[colours[order], [[255, 255, 255]]][top].astype(np.uint8)
    sums = np.zeros((2, *shape))
    np.add.at(sums[0], at, weights * (1 - confidence))
    np.add.at(sums[1], at, weights)
    blur = max(shape) / 120
    doubt, mass = (ndimage.gaussian_filter(layer, blur) for layer in sums)
    doubt /= mass + 0.05 * mass.mean() + 1e-12

    figure = Figure(
        figsize=(11, float(np.clip(5.2 * shape[1] / shape[0], 2, 8))), layout="constrained"
    )
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    extent = (0, shape[0] * cell, 0, shape[1] * cell)
    left.imshow(picture.transpose(1, 0, 2), origin="lower", extent=extent)
    figure.colorbar(
        right.imshow(
            np.ma.masked_where(mass < 0.02 * mass.mean(), 1 - doubt).T,
            origin="lower",
            extent=extent,
            cmap="magma",
            vmin=0.5,
            vmax=1,
        ),
        label="mean confidence",
        shrink=0.8,
    )
    peaks = np.argwhere(
        (doubt == ndimage.maximum_filter(doubt, int(14 * blur) + 1)) & (doubt > 0.1)
    )
    peaks = peaks[np.argsort(-doubt[tuple(peaks.T)])[:_DOUBTS]]
    for axes in (left, right):
        axes.set_xlabel("metres from the south-west corner")
        for number, peak in enumerate(peaks, 1):
            axes.annotate(
                str(number),
                (peak + 0.5) * cell,
                (14, 14),
                textcoords="offset points",
                ha="center",
                va="center",
                size=9,
                bbox={"boxstyle": "circle", "fc": "white"},
                arrowprops={"arrowstyle": "->"},
            )
    return as_png(figure), [
        (low + (peak + 0.5) * cell, float(1 - doubt[tuple(peak)])) for peak in peaks
    ]


def precision_recall(
    recall: np.ndarray, precision: np.ndarray, chosen: tuple[float, float]
) -> bytes:
    axes = (figure := Figure(figsize=(5, 4.4))).subplots()
    axes.plot(recall, precision, label="any threshold on edge_score")
    axes.plot(*chosen, "o", label="the edge field")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return as_png(figure)


def confusion(predicted: list[str], rows: list[list]) -> bytes:
    """Each row is a true class's name, then its counts."""
    counts = np.array([row[1:] for row in rows], float)
    shares = counts / counts.sum(1, keepdims=True)
    axes = (
        figure := Figure(figsize=(2 + 0.55 * len(predicted), 1.5 + 0.45 * len(rows)))
    ).subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(predicted)), map(_text, predicted), rotation=40, ha="right")
    axes.set_yticks(range(len(rows)), [_text(row[0]) for row in rows])
    axes.set(xlabel="said", ylabel="true")
    for row, column in np.argwhere(shares >= 0.005):
        axes.text(
            column,
            row,
            f"{shares[row, column]:.0%}",
            ha="center",
            va="center",
            size=9,
            color="white" if shares[row, column] > 0.6 else "black",
        )
    return as_png(figure)


def learning_curves(history: list[dict[str, float]]) -> bytes:
    loss, scores = (figure := Figure(figsize=(11, 4), layout="constrained")).subplots(1, 2)
    steps = [row["step"] for row in history]
    loss.plot(steps[1:], [row["loss"] for row in history[1:]], ".-")
    loss.set(xlabel="step", title="training loss")
    for name in [name for name in history[-1] if name not in ("step", "minutes", "loss")]:
        style = {"color": "black", "linewidth": 2.5} if name == "score" else {"linewidth": 1}
        scores.plot(
            steps, [row.get(name, np.nan) for row in history], ".-", label=_text(name), **style
        )
    scores.set(xlabel="step", title="held-out scores")
    scores.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return as_png(figure)
