"""From the counts of each file to scores per file and pooled."""

from __future__ import annotations

from functools import reduce
from operator import add

import numpy as np

from ...classes import AERIAL, MOST_CLASSES, NAMES_BY_SCHEME, PALETTE, Class
from ...errors import EdgesegError
from ...io.datasets import class_names
from ...reporting.metrics import ClassCounts
from ...reporting.scores import Scores
from ...semantic.classes_file import Scheme
from .comparison import Tally


def score(tallies: list[Tally], scheme: Scheme, model_classes: list[Class]) -> Scores:
    edges = [tally.edges for tally in tallies if tally.edges]
    if 0 < len(edges) < len(tallies):
        raise EdgesegError("some of the files hold edges and others classes. Choose with --task.")
    if edges:
        pooled = reduce(add, edges)
        scores = Scores(
            "edges",
            [{"file": t.name, **counts.scores()} for t, counts in zip(tallies, edges, strict=True)],
            pooled.scores(),
            pooled.curve(),
        )
        if preview := (worst := tallies[scores.worst()[0]]).preview:
            preview.rows["code"] = preview.rows["colour"][:, :2] @ [2, 1]
            scores.errors = (
                worst.name,
                preview,
                {0: "no edge", 1: "false edge", 2: "missed edge", 3: "edge found"},
            )
        return scores

    known = [] if scheme.classes else model_classes or _classes_seen(tallies, scheme)
    classes = scheme.completed(known, model_classes or AERIAL)
    names = [entry.name for entry in classes]
    predicted_as = {
        output.code: names.index(entry.name)
        for entry in model_classes or classes
        if entry.name in names
        for output in entry.outputs()
    }

    def meanings(
        tally: Tally, true: np.ndarray, predicted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        index = np.array([predicted_as.get(code, len(names)) for code in range(-1, 257)])
        return scheme.meanings(tally.path).allowed(true, classes), index[predicted + 1]

    counts = []
    for tally in tallies:
        true, predicted = np.array(list(tally.pairs), int).reshape(-1, 2).T
        counts.append(
            ClassCounts.of(
                names, *meanings(tally, true, predicted), np.array(list(tally.pairs.values()))
            )
        )
    scores = Scores(
        "segment",
        [{"file": t.name, **c.scores()} for t, c in zip(tallies, counts, strict=True)],
        reduce(add, counts).scores(),
    )
    if not scores.pooled["points"]:
        raise EdgesegError(
            f"the truth has no points of any class ({', '.join(names) or 'there are none'}). "
            "Say what its codes mean with --classes."
        )
    scores.unscored = sum(tally.pairs.total() for tally in tallies) - scores.pooled["points"]
    if preview := (worst := tallies[scores.worst()[0]]).preview:
        allowed, predicted = meanings(worst, *preview.rows["colour"][:, :2].astype(int).T)
        preview.rows["code"] = np.where(allowed > 0, 1 - (allowed >> predicted & 1), 2)
        scores.errors = worst.name, preview, {0: "right", 1: "wrong", 2: "not scored"}
    return scores


def _classes_seen(tallies: list[Tally], scheme: Scheme) -> list[Class]:
    """Each code is a class of its own. To ASPRS, 0 means never classified."""
    codes = {code for tally in tallies for pair in tally.pairs for code in pair} & set(range(256))
    if len(codes) > MOST_CLASSES and not scheme.listed_codes():
        raise EdgesegError(
            f"the files hold {len(codes)} different codes, and {MOST_CLASSES} classes can be "
            "scored. "
            "Group them with --classes."
        )
    is_asprs = all(tally.scheme == "asprs" for tally in tallies)
    names = (
        class_names(tallies[0].path) or NAMES_BY_SCHEME["asprs" if is_asprs else tallies[0].scheme]
    )
    if is_asprs or (names and 0 not in names):
        codes -= {0}
    if scheme.listed_codes():
        return scheme.classes_for(codes, names)
    return [
        Class(f"{code} {names.get(code, '')}".strip(), code, PALETTE[0]) for code in sorted(codes)
    ]
