"""From the counts of each file to scores per file and pooled."""

from __future__ import annotations

from functools import reduce
from operator import add

import numpy as np

from ..errors import EdgesegError
from ..io.layouts import class_names
from ..reporting.metrics import ClassCounts
from ..reporting.scores import Scores
from ..semantic.classes import AERIAL, ASPRS_NAMES, MOST_CLASSES, PALETTE, Class, Scheme, is_room
from .evaluation import Tally


def score(tallies: list[Tally], scheme: Scheme, model_classes: list[Class] | None) -> Scores:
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
        if glimpse := (worst := tallies[scores.worst()[0]]).glimpse:
            glimpse.rows["code"] = glimpse.rows["colour"][:, :2] @ [2, 1]
            scores.errors = worst.name, glimpse, {0: "no edge", 1: "false edge", 2: "missed edge", 3: "edge found"}
        return scores

    classes = scheme.completed(model_classes or AERIAL) or model_classes or _classes_seen(tallies)
    names = [entry.name for entry in classes]
    said_as = {
        output.code: names.index(entry.name)
        for entry in model_classes or classes
        if entry.name in names
        for output in entry.outputs()
    }

    def meanings(tally: Tally, true: np.ndarray, said: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        index = np.array([said_as.get(code, len(names)) for code in range(-1, 257)])
        return scheme.meanings(tally.path).allowed(true, classes), index[said + 1]

    counts = []
    for tally in tallies:
        true, said = np.array(list(tally.pairs), int).reshape(-1, 2).T
        counts.append(ClassCounts.of(names, *meanings(tally, true, said), np.array(list(tally.pairs.values()))))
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
    if glimpse := (worst := tallies[scores.worst()[0]]).glimpse:
        allowed, said = meanings(worst, *glimpse.rows["colour"][:, :2].astype(int).T)
        glimpse.rows["code"] = np.where(allowed > 0, 1 - (allowed >> said & 1), 2)
        scores.errors = worst.name, glimpse, {0: "right", 1: "wrong", 2: "not scored"}
    return scores


def _classes_seen(tallies: list[Tally]) -> list[Class]:
    """Each code is a class of its own. In LAS, 0 means never classified, unless the file holds a room."""
    true = {pair[0] for tally in tallies for pair in tally.pairs} & set(range(256))
    codes = true | {pair[1] for tally in tallies for pair in tally.pairs} & set(range(256))
    asprs = all(tally.is_las for tally in tallies) and not is_room(true)
    names = class_names(tallies[0].path) or (ASPRS_NAMES if asprs else {})
    codes -= {0} if asprs or (names and 0 not in names) else set()
    if len(codes) > MOST_CLASSES:
        raise EdgesegError(
            f"the files hold {len(codes)} different codes, and {MOST_CLASSES} classes can be scored. "
            "Group them with --classes."
        )
    return [Class(f"{code} {names.get(code, '')}".strip(), code, PALETTE[0]) for code in sorted(codes)]
