"""Comparing results with the truth, point for point and batch by batch."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from ...classes import SchemeName
from ...cloud import Cloud, is_finite
from ...edges.parts import read_part
from ...errors import EdgesegError, UsageError, explained
from ...io.datasets import open_labelled
from ...io.formats import from_arrays
from ...io.georeference import Georeference
from ...io.las import LasSource
from ...io.source import Source
from ...io.spool import Spool
from ...reporting.metrics import EdgeCounts
from ...reporting.preview import Preview
from ...semantic.classes_file import DROP, Meanings, Scheme
from ...semantic.schemes import scheme_in
from ...synthetic.scans import scan_whole
from ..inputs import is_own_output
from ..jobs.edge_job import EdgeJob
from ..jobs.segment_job import SegmentJob
from ..plan import Item
from ..processing import Advance, FileRun
from ..threads import Lost, on_threads

# Points, truth, result, score.
Batches = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]]
_PREVIEWED = 6_000_000  # points of all files together, kept to show the errors of the worst
PAIRS = 258  # codes from -1 to 256; the two ends stand for all that are no class's


@dataclass
class Tally:
    """One file's counts. Codes are paired as they are, and get their meanings once all files are
    in.
    """

    name: str
    path: Path  # of the truth
    scheme: SchemeName
    edges: EdgeCounts | None = None
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)
    # Its code is 1 where the two differ; its colour holds the truth and the result.
    preview: Preview | None = None

    @classmethod
    def of(cls, name: str, truth: Source, task: str, batches: Batches, look: bool) -> Tally:
        tally = cls(
            name,
            truth.path,
            "other" if task == "edges" else scheme_in(truth),
            EdgeCounts() if task == "edges" else None,
            preview=Preview(300_000) if look else None,
        )
        found, true = [np.empty((0, 3))], [np.empty((0, 3))]
        for batch in batches:
            scored = is_finite(batch[0])
            points, actual, predicted = (values[scored] for values in batch[:3])
            score = None if batch[3] is None else batch[3][scored]
            if tally.edges:
                actual, predicted = actual > 0, predicted > 0
                tally.edges += EdgeCounts.of(actual, predicted, score)
                found.append(points[predicted])
                true.append(points[actual])
            else:
                actual = actual.clip(-1, 256)
                predicted = predicted.astype(np.int64).clip(-1, 256)
                sizes = np.bincount((actual + 1) * PAIRS + predicted + 1)
                tally.pairs.update(
                    {
                        (key // PAIRS - 1, key % PAIRS - 1): int(sizes[key])
                        for key in np.flatnonzero(sizes).tolist()
                    }
                )
            if tally.preview:
                tally.preview.add(
                    points,
                    (predicted != actual).astype(np.uint8),
                    np.ones(len(points)),
                    [actual, predicted],
                )
        if tally.edges and min(map(len, sets := (np.concatenate(found), np.concatenate(true)))):
            tally.edges.gaps += [
                cKDTree(b, balanced_tree=False).query(a, workers=-1)[0].sum()
                for a, b in (sets, sets[::-1])
            ]
        elif tally.edges and max(map(len, sets)):
            tally.edges.gaps += np.inf
        return tally


def truth_for(result: Path, truths: list[Path], only: bool) -> Path:
    """The truth with the result's name, less edgeseg's ending. Folder names settle ties."""
    if only:
        return truths[0]
    stem = re.sub(r"_(edges|classes|labels)$", "", result.stem).casefold()
    matches = [
        truth
        for truth in truths
        if truth.stem.removesuffix(".copc").casefold() in (stem, result.stem.casefold())
        and not truth.samefile(result)
    ]
    matches = [truth for truth in matches if truth.parent.name == result.parent.name] or matches
    if len(matches) != 1:
        raise EdgesegError(
            f"{result} has {len(matches) or 'no'} truth files named {stem}. "
            "Give the one with --truth."
        )
    return matches[0]


def compare(result_path: Path, truth_path: Path, task: str | None, look: bool) -> Tally:
    result = open_labelled(result_path)
    truth = open_labelled(truth_path)
    if result.count != truth.count:
        raise result.error(
            f"has {result.count:,} points and its truth {truth.name} has {truth.count:,}. "
            "They must match point for point."
        )
    has_edges = ["edge" in map(str.lower, source.types) for source in (result, truth)]
    only_edges = "edge" in result.written and "classification" not in result.written
    task = task or (
        "edges"
        if only_edges or (all(has_edges) and "classification" not in result.written)
        else "segment"
    )
    slack = sum(
        (
            source.header.scales * 0.501
            for source in (result, truth)
            if isinstance(source, LasSource)
        ),
        np.zeros(3),
    )
    single = any(
        source.types[axis].itemsize < 8 for source in (result, truth) for axis in source.axes
    )

    def batches() -> Batches:
        done = 0
        for (points, predicted, score), (places, actual, _) in zip(
            _columns(result, task), _columns(truth, task), strict=True
        ):
            tolerance = (
                slack
                + np.abs(places) * (2e-7 if single else 1e-12)
                + 1e-6 * np.nan_to_num(np.nanstd(places, axis=0) if is_finite(places).any() else 0)
            )
            if len(apart := np.flatnonzero((np.abs(points - places) > tolerance).any(1))):
                raise result.error(
                    f"and its truth {truth.name} differ in the coordinates of point "
                    f"{done + apart[0] + 1:,}. "
                    "They must hold the same points in the same order."
                )
            done += len(points)
            yield places, actual, predicted, None if np.isnan(score).all() else score

    return Tally.of(result.name, truth, task, batches(), look)


def _labels(source: Source, cloud: Cloud, task: str) -> np.ndarray:
    values = cloud.get("edge") if task == "edges" else cloud.codes()
    if values is None:
        raise source.error(
            f"has no numeric field named {'edge' if task == 'edges' else 'classification'} to "
            "compare."
        )
    return values


def _scored(cloud: Cloud) -> np.ndarray:
    """The points, with NaN for the withheld ones, which are not scored."""
    withheld = cloud.get("withheld")
    return (
        cloud.points if withheld is None else np.where(withheld[:, None] != 0, np.nan, cloud.points)
    )


def _columns(source: Source, task: str, size: int = 200_000) -> Iterator[list[np.ndarray]]:
    """Points, labels and scores in batches of one size, whatever the format's own."""
    held: list[np.ndarray] = []
    for cloud in source.batches():
        score = cloud.get("edge_score")
        new = [
            _scored(cloud),
            _labels(source, cloud, task),
            np.full(len(cloud), np.nan) if score is None else score,
        ]
        held = [np.concatenate(pair) for pair in zip(held, new, strict=True)] if held else new
        while len(held[0]) >= size:
            yield [column[:size] for column in held]
            held = [column[size:] for column in held]
    if held and len(held[0]):
        yield held


@dataclass(frozen=True)
class _Blind(SegmentJob):
    """The model never sees the true classes, nor the points that they say to drop."""

    dropped: tuple[int, ...] = ()

    def rows(self, source: Source, cloud: Cloud, georeference: Georeference) -> np.ndarray:
        rows = super().rows(source, cloud, georeference)
        rows["point"][np.isin(rows["code"], self.dropped)] = np.nan
        rows["code"] = -1
        return rows


@dataclass(frozen=True)
class Trial:
    """How a model is run on labelled data."""

    model: str
    task: str
    device: str = "auto"
    width: float = 1.5
    points: int = 50_000  # sampled from each mesh or part
    noise: float = 0.0  # added to those, in spacings
    look: bool = False

    def run(self, path: Path, meanings: Meanings, pool: Executor, advance: Advance) -> Tally:
        rounding = None
        if self.task == "edges" and (part := read_part(path)):
            rounding = 0.0  # a part's truth is its sharp creases
            scan = scan_whole(part, np.random.default_rng(0), self.points, self.noise)
            source = from_arrays(scan.points, {"edge": scan.distance[:, 0] < self.width}, str(path))
        elif path.suffix.lower() == ".npz":
            raise UsageError(
                f"{path} is a part with edges, and the model {self.model} gives classes."
            )
        else:
            source = open_labelled(path)
        job: EdgeJob | SegmentJob = EdgeJob(self.model, self.width, rounding, device=self.device)
        if self.task == "segment":
            job = _Blind(
                self.model,
                (),
                units=meanings.units,
                device=self.device,
                dropped=tuple(c for c, names in meanings.codes.items() if names == [DROP]),
            )
        job.check()
        for cloud in source.batches():
            _labels(source, cloud, self.task)
            break
        spool = Spool()
        main = "edge" if self.task == "edges" else "classification"
        marked = FileRun.start(job, source, spool, pool, advance).batches
        batches = (
            (_scored(cloud), _labels(source, cloud, self.task), new[main], new.get("edge_score"))
            for cloud, new, *_ in marked
        )
        return replace(Tally.of(str(path), source, self.task, batches, self.look), path=path)


def evaluate_files(
    files: list[Path],
    against: Trial | list[Path],
    scheme: Scheme,
    task: str | None,
    look: bool,
    jobs: int | None,
    advance: Advance,
) -> Iterator[Tally | EdgesegError]:
    """Run a trial on each file, or compare each with its truth among those given."""
    if isinstance(against, list) and len(files) > 1:  # results may lie beside their truth
        files = [
            path for path in files if not (path in against and not is_own_output(path))
        ] or files

    def one(item: Item, pool: Executor, watch: Advance) -> Tally | EdgesegError:
        try:
            with explained(item.name):
                if isinstance(against, Trial):
                    return against.run(item.input, scheme.meanings(item.input), pool, watch)
                watch(0, 0)
                return compare(
                    item.input, truth_for(item.input, against, len(against) == 1), task, look
                )
        except UsageError:
            raise
        except EdgesegError as error:
            return error

    with on_threads(jobs, advance) as each:
        for tally in each(one, [Item(path, str(path), None) for path in files]):
            if isinstance(tally, Tally) and tally.preview and len(files) > 1:
                tally.preview.thin(max(_PREVIEWED // len(files), 5000))
            assert not isinstance(tally, Lost)
            yield tally
