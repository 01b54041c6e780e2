"""Does `finetune --weak` help on a kind of scan that the model never saw? Prints a Markdown table.

Parts from one folder are scanned with bumps and given to it without labels. Parts from another are
scanned the same way, and without bumps, to score the model before and after.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import f1, learn, parts_in, print_table

import edgeseg
from edgeseg import write
from edgeseg.synthetic.scans import scan_whole
from edgeseg.synthetic.truth import Scan

POINTS = 50_000
Rng = np.random.Generator


def cast(scan: Scan, rng: Rng) -> np.ndarray:
    """A surface like a sand casting's: bumps six spacings across, with a spread of 0.6."""
    waves = rng.normal(size=(3, 24))
    phases = scan.points / scan.spacing[0] @ (
        waves * 1.1 / np.linalg.norm(waves, axis=0)
    ) + rng.uniform(0, 7, 24)
    return np.sin(phases).sum(1) * 0.6 / 12**0.5


def scans(folder: Path, count: int, bumpy: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    made = []
    for part in parts_in(folder, count):
        scan = scan_whole(part, rng, POINTS)
        heights = cast(scan, rng) * scan.spacing if bumpy else 0 * scan.spacing
        made.append((scan.points + scan.normal * heights[:, None], scan.distance[:, 0] < 1.5))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unlabelled", type=Path, help="parts to scan and adapt to")
    parser.add_argument("test", type=Path, help="other parts, to score on")
    parser.add_argument("--parts", type=int, default=67, help="how many to score on, at most")
    parser.add_argument(
        "--budget", default="--minutes=10", help="or, for example, --budget=--steps=400"
    )
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        for index, (points, _) in enumerate(scans(args.unlabelled, 20, bumpy=True)):
            write(Path(work, f"{index}.ply"), points)
        adapted = Path(work, "adapted.safetensors")
        learn(adapted, "finetune", work, "--model=edges", "--weak", args.budget)
        rows = []
        for bumpy in (True, False):
            clouds = scans(args.test, args.parts, bumpy)
            scores = [
                f1(
                    (edgeseg.detect_edges(points, model=model, rounding=0).edge, true)
                    for points, true in clouds
                )
                for model in (Path("edges"), adapted)
            ]
            rows.append(["bumpy scans" if bumpy else "exact points", *scores])
    print_table(["F1", "before", "after"], rows)


if __name__ == "__main__":
    main()
