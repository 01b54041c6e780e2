"""Pictures of clouds, drawn into a depth buffer without a display or any GL library."""

from __future__ import annotations

import io

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import ndimage
from scipy.spatial import cKDTree

from ..geometry.extent import frame

_BACKGROUND = 255


def view_axes(turn: float, tilt: float) -> np.ndarray:
    """Rows: right, up, and towards the viewer, who stands `turn` degrees round z and `tilt` degrees
    up.
    """
    turn, tilt = np.radians([turn, tilt])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    towards = np.array([np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)])
    return np.array([right, np.cross(towards, right), towards])


def render_curves(
    curves: dict[str, list[np.ndarray]],
    colours: dict[str, np.ndarray],
    turn: float,
    tilt: float,
    width: int = 1200,
    height: int = 900,
) -> np.ndarray:
    """A (height, width, 3) image of (k, 3) polylines, by their layers. Farther ones are paler."""
    axes = view_axes(turn, tilt)
    seen = {
        layer: np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in lines]) @ axes.T
        for layer, lines in curves.items()
    }
    ends = np.concatenate(list(seen.values())).reshape(-1, 3)
    figure = Figure(figsize=(width / 100, height / 100), dpi=100)
    canvas = FigureCanvasAgg(figure)
    plot = figure.add_axes((0.03, 0.03, 0.94, 0.94), aspect="equal", adjustable="datalim")
    for layer, segments in seen.items():
        nearness = (segments[:, :, 2].mean(1) - ends[:, 2].min()) / (np.ptp(ends[:, 2]) or 1)
        shades = np.c_[
            np.tile(colours[layer] / 255, (len(segments), 1)), 0.35 + 0.65 * nearness.clip(0, 1)
        ]
        plot.add_collection(LineCollection(list(segments[:, :, :2]), colors=shades, linewidths=1.3))
    plot.autoscale()
    plot.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def render(
    points: np.ndarray,
    colours: np.ndarray,
    width: int = 1200,
    height: int = 900,
    turn: float = 30,
    tilt: float = 35,
) -> np.ndarray:
    """A (rows, width, 3) image of at most `height` rows. Points are discs of about their spacing,
    and are darkened where nearer ones stand beside them, which shows shape without normals.
    """
    if not len(points):
        return np.full((height, width, 3), _BACKGROUND, np.uint8)
    seen = (points - np.median(points, axis=0)) @ view_axes(turn, tilt).T
    low, high = frame(seen[:, :2])
    scale = 0.92 / max((high[0] - low[0]) / width, (high[1] - low[1]) / height, 1e-30)
    height = int(min(height, (high[1] - low[1]) * scale + 0.08 * height))
    x = np.clip((seen[:, 0] - (low[0] + high[0]) / 2) * scale + width / 2, -1, width).astype(int)
    y = np.clip(((low[1] + high[1]) / 2 - seen[:, 1]) * scale + height / 2, -1, height).astype(int)

    order = seen[:, 2].argsort()
    order = order[((x >= 0) & (x < width) & (y >= 0) & (y < height))[order]]
    nearest = np.full((height, width), -1)
    np.maximum.at(nearest, (y[order], x[order]), np.arange(len(order)))
    some = seen[:: max(1, len(seen) // 2000)]
    gaps = cKDTree(seen, balanced_tree=False).query(some, min(7, len(seen) + 1))[0][:, -1]
    radius = float(np.clip(np.median(np.nan_to_num(gaps, posinf=0)) * scale * 0.75, 0.5, 7))
    reach = np.arange(-int(radius), int(radius) + 1)
    nearest = ndimage.maximum_filter(nearest, footprint=np.hypot(reach[:, None], reach) <= radius)

    drawn = nearest >= 0
    depth = np.where(drawn, np.r_[seen[order, 2], 0][nearest] * scale, -np.inf)
    step = int(radius) + 2
    shadow = np.zeros(depth.shape)
    for shift in ((step, 0), (-step, 0), (0, step), (0, -step), (step, -step)):
        shadow[drawn] += np.clip(np.roll(depth, shift, (0, 1))[drawn] - depth[drawn], 0, 6 * step)
    light = 0.45 + 0.6 * np.exp(-ndimage.uniform_filter(shadow, step) / (7 * step))
    image = np.r_[colours[order], np.zeros((1, 3))][nearest] * light[..., None]
    return np.where(drawn[..., None], image.clip(0, 255), _BACKGROUND).astype(np.uint8)


def as_png(image: np.ndarray, legend: dict[str, np.ndarray] | None = None) -> bytes:
    """The image pixel for pixel, with a legend of names and colours under it."""
    columns = max(1, min(len(legend or ()), image.shape[1] // 190))
    strip = 12 + 24 * -(-len(legend) // columns) if legend else 0
    figure = Figure(figsize=(image.shape[1] / 100, (image.shape[0] + strip) / 100), dpi=100)
    figure.figimage(image, yo=strip)
    if legend:
        patches = [Patch(color=np.asarray(colour) / 255) for colour in legend.values()]
        # Neither mathematics nor a hidden entry.
        names = [" " + name.replace("$", r"\$") for name in legend]
        figure.legend(patches, names, loc="lower center", ncols=columns, frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png", metadata={"Software": None})
    return buffer.getvalue()


def to_bytes(colours: np.ndarray) -> np.ndarray:
    """From 0 to 1, 255 or 65535, whichever they seem to run to."""
    colours = np.nan_to_num(colours)
    white = next((limit for limit in (1, 255) if colours.max(initial=0) <= limit), 65535)
    return (colours * (255 / white)).round().clip(0, 255).astype(np.uint8)
