"""Edge F1 on clouds that others labelled, beside their own predictions. Prints Markdown.

Each cloud is an .npz with (n, 3) `points`, an (n,) `truth` that is 1 on an edge, 0 elsewhere and -1
where it is not scored, and perhaps an (n,) `peer_NAME` for each other method.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
from common import f1, print_table

import edgeseg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", type=Path, help="a folder of .npz files")
    parser.add_argument("--model", default="edges")
    parser.add_argument("--width", type=float, default=1.5)
    parser.add_argument("--rounding", type=float)
    args = parser.parse_args()

    rounding: float | Literal["auto"] = "auto" if args.rounding is None else args.rounding
    pairs = defaultdict(list)
    for path in sorted(args.clouds.glob("*.npz")):
        with np.load(path) as cloud:
            found = edgeseg.detect_edges(
                cloud["points"], model=args.model, width=args.width, rounding=rounding
            )
            peers = {key[5:]: cloud[key] for key in cloud if key.startswith("peer_")}
            scored = cloud["truth"] >= 0
            for method, predicted in ({"edgeseg": found.edge} | peers).items():
                pairs[method].append((predicted[scored], cloud["truth"][scored]))

    rows = []
    for method, clouds in pairs.items():
        each = [f1([pair]) for pair in clouds if any(column.any() for column in pair)]
        rows.append([method, len(clouds), float(np.median(each)), f1(clouds)])
    print_table(["F1", "clouds", "of the median cloud", "of all points"], rows)


if __name__ == "__main__":
    main()
