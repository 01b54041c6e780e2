"""The tables and ablations of EDC-Net's paper, on your own parts and shapes. Prints Markdown."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
from common import f1, learn, parts_in, print_table

import edgeseg
from edgeseg.geometry.farthest import farthest_points
from edgeseg.io.model_file import locate
from edgeseg.nets.edcnet import BAND
from edgeseg.synthetic.part import random_rotation
from edgeseg.synthetic.sampling import distances_to, normals_of, scatter
from edgeseg.training.pseudo_labels import by_eigenvalues

SIZES = (1024, 2048)
NOISES = (0.0, 0.02, 0.05, 0.08, 0.12)
LOSSES = ((0.0, 1.0), (0.6, 0.4), (0.9, 0.1), (1.0, 0.0))
NEIGHBOURS = (10, 20, 40)
Clouds = list[tuple[np.ndarray, np.ndarray]]


def patches(folder: Path, size: int, noise: float = 0.0) -> Clouds:
    """Four from each part. In the paper's unit, a patch is 4,096 points that lie 0.02 apart, an
    edge reaches 0.1 to each side, and noise moves a point along its normal by up to `noise`.
    """
    rng = np.random.default_rng(0)
    made = []
    for part in parts_in(folder, 200):
        unit = np.sqrt(part.areas.sum() / 100_000) / 0.02
        dense, face = scatter(part.corners, 400_000 / part.areas.sum(), rng)
        for centre in dense[:4]:
            near = ((dense - centre) ** 2).sum(1).argpartition(4 * 4096)[: 4 * 4096]
            kept = near[farthest_points(dense[near], size)]
            points = dense[kept]
            normals = normals_of(part.corners[face[kept]])
            edge = distances_to(points, part.segments) < 0.1 * unit
            made.append(
                (
                    (points + normals * rng.uniform(-1, 1, (size, 1)) * noise * unit)
                    @ random_rotation(rng),
                    edge,
                )
            )
    return made


def shapes(folder: Path, size: int) -> Clouds:
    """Whole shapes. They have no truth, so the eigenvalue method stands in for it."""
    rng = np.random.default_rng(0)
    made = []
    for part in parts_in(folder, 200):
        dense = scatter(part.corners, 6 * size / part.areas.sum(), rng)[0]
        points = dense[farthest_points(dense, size)]
        made.append((points, by_eigenvalues(points, BAND * size**0.5)))
    return made


def found(points: np.ndarray, model: str | Path) -> np.ndarray:
    width = BAND * len(points) ** 0.5
    if model == "label":
        return edgeseg.label(points, width=width).edge
    return edgeseg.detect_edges(points, model=model, width=width, rounding=0, device="cpu").edge


def score(clouds: Clouds, model: str | Path) -> float:
    return f1((found(points, model), true) for points, true in clouds)


def weakly_tuned(model: str | Path, name: str, steps: int, args: argparse.Namespace) -> Path:
    tuned = args.work / f"{name}-weak.safetensors"
    learn(
        tuned, "finetune", args.shapes / "train", "--weak", f"--model={model}", f"--steps={steps}"
    )
    return tuned


def accuracy(args: argparse.Namespace) -> None:
    tuned = weakly_tuned("edcnet", "edcnet", args.steps, args)
    sets = [patches(args.parts / "test", size) for size in SIZES]
    sets += [shapes(args.shapes / "test", size) for size in SIZES]
    models: dict[str, str | Path] = {
        "edges": "edges",
        "edcnet": "edcnet",
        "weakly tuned": tuned,
        "label": "label",
    }
    print_table(
        ["F1", *(f"{kind}, {size}" for kind in ("parts", "shapes") for size in SIZES)],
        [[name, *(score(clouds, model) for clouds in sets)] for name, model in models.items()],
    )


def noise(args: argparse.Namespace) -> None:
    rows = []
    for size in SIZES:
        sets = [patches(args.parts / "test", size, level) for level in NOISES]
        rows += [
            [f"{m}, {size}", *(score(clouds, m) for clouds in sets)]
            for m in ("edges", "edcnet", "label")
        ]
    print_table(["F1 with noise of", *map(str, NOISES)], rows)


def cost(args: argparse.Namespace) -> None:
    clouds = patches(args.parts / "test", SIZES[0])
    rows = []
    for model in ("edcnet", "edges"):
        found(clouds[0][0], model)
        start = time.perf_counter()
        score(clouds, model)
        rows.append(
            [model, (time.perf_counter() - start) / len(clouds), locate(model).stat().st_size / 1e6]
        )
    print_table(["", "seconds a patch", "MB"], rows)


def ablations(args: argparse.Namespace) -> None:
    parts = patches(args.parts / "test", SIZES[0])
    whole = shapes(args.shapes / "test", SIZES[0])

    def trained(alpha: float, gamma: float, k: int) -> tuple[Path, list[dict[str, float]]]:
        model = args.work / f"alpha{alpha}-k{k}.safetensors"
        settings = [
            f"--set={name}={value}"
            for name, value in (("alpha", alpha), ("gamma", gamma), ("k", k))
        ]
        options = "--task=edges", "--arch=edcnet", f"--steps={args.steps}"
        return model, learn(model, "train", args.parts / "train", *options, *settings)

    rows: list[list[object]] = []
    for alpha, gamma in LOSSES:
        model, log = trained(alpha, gamma, 20)
        rows.append(
            [
                f"{alpha}, {gamma}",
                log[len(log) // 2]["score"],
                log[-1]["score"],
                score(parts, model),
            ]
        )
    print_table(["alpha, gamma", "validation, halfway", "validation, at the end", "parts"], rows)
    rows = []
    for k in NEIGHBOURS:
        model = trained(0.6, 0.4, k)[0]
        tuned = weakly_tuned(model, model.stem, args.steps // 2, args)
        rows.append([k, score(parts, model), score(whole, model), score(whole, tuned)])
    print_table(["k", "parts", "shapes", "shapes, weakly tuned"], rows)


def main() -> None:
    tables = {table.__name__: table for table in (accuracy, noise, cost, ablations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument(
        "--parts", type=Path, default=Path("parts"), help="holds train/ and test/, with CAD parts"
    )
    parser.add_argument(
        "--shapes", type=Path, default=Path("shapes"), help="holds train/ and test/, with meshes"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("runs"), help="for the models that are trained"
    )
    parser.add_argument("--steps", type=int, default=90, help="of a short run")
    args = parser.parse_args()
    tables[args.table](args)


if __name__ == "__main__":
    main()
