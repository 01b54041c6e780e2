"""The recipe of the judge of scenes: python judge.py ABOVE STREETS PARTS OUTPUT

ABOVE and STREETS are folders of LAZ files in metres, and PARTS is a folder of CAD parts. Separate
several folders with commas. Interiors are all generated.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

import edgeseg
from edgeseg.geometry.upright import UP_AXES
from edgeseg.semantic.scene_features import SceneFeatures
from edgeseg.semantic.scene_judge import KINDS
from edgeseg.synthetic.part import log_uniform, random_rotation, rotation_about_z
from edgeseg.synthetic.sampling import scatter
from edgeseg.synthetic.scenes.buildings import random_building
from edgeseg.synthetic.scenes.streets import random_street
from edgeseg.synthetic.sensors import terrestrial
from edgeseg.training import generated

Rng = np.random.Generator
_NETWORKS = 5
_WIDTH = 64
_STEPS = 3000
_SMALLEST_CROP = {"airborne": 15.0, "street": 7.0, "interior": 2.5, "object": np.inf}  # metres


def clouds(above: str, streets: str, parts: str, rng: Rng) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each with its kind, and the number of variants to make of it."""

    def files(folders: str, pattern: str) -> list[Path]:
        return sorted(path for folder in folders.split(",") for path in Path(folder).rglob(pattern))

    for kind, folders in (("airborne", above), ("street", streets)):
        for path in files(folders, "*.laz"):
            points = edgeseg.read(path).points
            yield kind, points[rng.random(len(points)) < 250_000 / len(points)], 9
    for _ in range(30):
        yield "airborne", generated.from_above(rng).points, 6
    for _ in range(100):
        spots = rng.uniform(-1, 1, (60_000, 2)) * log_uniform(rng, 10, 4000)
        yield "airborne", generated.open_land(spots, rng).points, 1
    for _ in range(260):
        street = generated.street(rng, 70_000)
        is_ground = np.isin(street.names, ["ground", "lawn"])[street.classes]
        # Some scans are cut down to the ground, or hardly saw it.
        ground, rest = [(1, 1), (1, 0.002), (0.03, 1)][rng.choice(3, p=(0.8, 0.05, 0.15))]
        kept = rng.random(len(is_ground)) < np.where(is_ground, ground, rest)
        yield "street", street.points[kept], 3
    for _ in range(520):
        yield "interior", generated.interior(rng, 90_000).points, 2
    for path in files(parts, "*.npz")[::3]:
        part = np.load(path)
        corners = part["vertices"][part["triangles"]].astype(float)
        area = np.linalg.norm(np.cross(*np.diff(corners, axis=1).transpose(1, 0, 2)), axis=1).sum()
        points = scatter(corners, 60_000 / area, rng)[0]
        points = points @ random_rotation(rng) if rng.random() < 0.4 else points
        yield "object", points / np.ptp(points, axis=0).max(), 1


def complete_scans(rng: Rng) -> Iterator[tuple[str, np.ndarray, int]]:
    """Rooms and forest plots from many stations, evenly thinned: no shadow tells which
    way is up.
    """
    for _ in range(420):
        size = rng.uniform((2.5, 2), (6.5, 4.5))
        world, (room, *_) = random_building(rng, 1, size)
        spots = np.c_[room.spots, rng.uniform(1, 2, len(room.spots))]
        rays = terrestrial.tripod(spots[:12], 70_000, rng)
        found = terrestrial.scan(world.blocks(), rays, rng)
        found = found[(np.abs(found.points[:, :2] - size / 2) < size / 2 + 0.3).all(1)]
        yield "interior", terrestrial.one_per_cube(found, rng.uniform(0.03, 0.06), rng).points, 1
    for _ in range(50):
        world = random_street(rng, "forest")
        half = rng.uniform(7, 18)
        stations = rng.uniform((45 - half, -half, 1.5), (45 + half, half, 1.8), (8, 3))
        found = terrestrial.scan(world.blocks(), terrestrial.tripod(stations, 120_000, rng), rng)
        is_ground = found.points[:, 2] < 0.2
        kept = (np.abs(found.points[:, :2] - (45, 0)) < half).all(1)
        kept &= ~is_ground | (rng.random(len(kept)) < log_uniform(rng, 0.005, 1))
        points = terrestrial.one_per_cube(found[kept], rng.uniform(0.1, 0.3), rng).points
        yield "street", points * [1, 1, rng.uniform(1, 1.6)], 3


def variant(kind: str, points: np.ndarray, rng: Rng) -> np.ndarray:
    """A part of the cloud, or many copies side by side; then thinned, turned, and with strays."""
    points = points.take(rng.permutation(len(points)), axis=0)
    points = points - points[0]
    low, high = np.percentile(points[:3000], [3, 97], axis=0)
    width = (high - low)[:2].max()
    chance = rng.random()
    if chance < 0.45 and width > _SMALLEST_CROP[kind]:
        half = [log_uniform(rng, _SMALLEST_CROP[kind], width) / 2 for _ in "xy"]
        points = points[(np.abs(points[:, :2]) < np.minimum(half, 4 * min(half))).all(1)]
    elif chance > 0.78 and kind != "object":
        points = points[((points >= low) & (points <= high))[:, :2].all(1)]
        copies = rng.integers(1, {"street": (12, 2), "interior": (7, 4)}.get(kind, (12, 12)))
        points[:, :2] += rng.integers(copies, size=(len(points), 2)) * (high - low)[:2]
    if rng.random() < 0.45:  # evenly thinned
        cubes = np.floor(
            points / (np.ptp(points[:500], axis=0).max() / rng.uniform(40, 200) + 1e-9)
        )
        points = points[np.sort(np.unique(cubes @ [1e10, 1e5, 1], return_index=True)[1])]
    points = points[: int(log_uniform(rng, 100, 20_000)) if rng.random() < 0.2 else 60_000]
    points = points @ rotation_about_z(rng.choice([0, rng.uniform(0, 7)]))
    points[:, 2] += points[:, :2] @ rng.normal(size=2) * rng.choice([0, 0.03])
    strays = rng.random(len(points)) < rng.choice([0, log_uniform(rng, 1e-3, 0.03)], p=(0.7, 0.3))
    points[strays] += rng.normal(size=(strays.sum(), 3)) * width * log_uniform(rng, 0.05, 5)
    return points


def examples(kind: str, points: np.ndarray, rng: Rng) -> Iterator[tuple[np.ndarray, str]]:
    """The cloud as it is, in wrong units, and on its side."""
    features = SceneFeatures(points)
    if kind == "object":
        for up in rng.choice(list(UP_AXES), 3):
            units = [log_uniform(rng, 0.01, 2.5), log_uniform(rng, rng.choice([2.5, 15, 15]), 3000)]
            yield from ((row, kind) for row in features.rows(up, units))
        return
    largest = {"airborne": 3.3, "street": 1.3, "interior": 1.5}[kind]
    right = [1.0, log_uniform(rng, 0.85, 1.2), log_uniform(rng, 0.85, largest)]
    wrong = [log_uniform(rng, 60, 2000), log_uniform(rng, 5e-4, 0.02)]
    wrong += {"airborne": [], "street": [log_uniform(rng, 15, 60)], "interior": [3.3, 15]}[kind]
    rows = features.rows("z", right + wrong)
    yield from zip(rows, [kind] * len(right) + ["none"] * len(wrong), strict=True)
    for up in ("-z", rng.choice(["x", "-x"]), rng.choice(["y", "-y"])):
        yield from (
            (row, "none")
            for row in features.rows(up, [1.0, rng.choice(right if rng.random() < 0.5 else wrong)])
        )


def train(rows: np.ndarray, kinds: np.ndarray) -> dict[str, np.ndarray]:
    """Several networks at once. Noise on the inputs keeps them from leaning on any one figure."""
    mean = rows.mean(0)
    spread = rows.std(0) + 0.02
    inputs = torch.from_numpy((rows - mean) / spread).clamp(-5, 5)
    labels = torch.from_numpy(kinds)
    sizes = [rows.shape[1], _WIDTH, _WIDTH, len(KINDS)]
    weights = {}
    for layer in range(3):
        shape = (_NETWORKS, sizes[layer], sizes[layer + 1])
        weights[f"weight{layer}"] = (torch.randn(shape) / shape[1] ** 0.5).requires_grad_()
        weights[f"bias{layer}"] = torch.zeros(_NETWORKS, 1, shape[2], requires_grad=True)
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, total_steps=_STEPS)
    balance = torch.bincount(labels).float() ** -0.7
    for _ in range(_STEPS):
        batch = torch.randint(len(inputs), (_NETWORKS, 256))
        state = inputs[batch] + 0.3 * torch.randn(*batch.shape, sizes[0])
        for layer in range(3):
            state = state @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
            state = state if layer == 2 else state.relu()
        loss = torch.nn.functional.cross_entropy(state.mT, labels[batch], balance)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    trained = {name: weight.detach().numpy() for name, weight in weights.items()}
    return trained | {"mean": mean, "spread": spread}


def table(found: Iterator[tuple[str, np.ndarray, int]], rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The rows of features of some clouds' variants, and their kinds."""
    rows, kinds = [], []
    for kind, cloud, count in found:
        for _ in range(count if len(cloud) else 0):
            points = variant(kind, cloud, rng)
            for row, label in examples(kind, points, rng) if len(points) >= 100 else ():
                rows.append(row)
                kinds.append(KINDS.index(label))
    return np.array(rows), np.array(kinds)


def main(above: str, streets: str, parts: str, output: str) -> None:
    first = np.random.default_rng(0)
    second = np.random.default_rng(1)
    tables = (
        table(clouds(above, streets, parts, first), first),
        table(complete_scans(second), second),
    )
    torch.manual_seed(0)
    safetensors.numpy.save_file(train(*map(np.concatenate, zip(*tables, strict=True))), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
