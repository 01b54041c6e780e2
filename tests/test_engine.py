"""No seams, whatever the chunks, the files, the memory or the machines."""

import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import laspy
import numpy as np
import pytest
import torch
from plyfile import PlyElement
from samples import EDGESEG, classes, cube, make_las, vertices, write_ply

from edgeseg.geometry.halo import Halo
from edgeseg.io import source, spool
from edgeseg.running.tiling import survey
from edgeseg.running.tiling.chunks import Chunks
from edgeseg.running.tiling.devices import halving


def from_a_tripod():
    """The inside of a box, scanned from near one corner: the density varies a thousandfold."""
    rays = np.random.default_rng(0).normal(size=(60_000, 3))
    station = np.array([0.85, 0.8, -0.7])
    return station + rays * ((np.sign(rays) - station) / rays).min(1, keepdims=True)


def gridded():
    return np.unique((cube(200_000)[0] * 35).round(), axis=0)


@pytest.fixture
def as_if_huge(monkeypatch):
    """Many batches, a thin sample, and everything on disk."""

    def apply():
        monkeypatch.setattr(source, "BATCH", 7000)
        monkeypatch.setattr(survey, "SAMPLE", 3000)
        monkeypatch.setattr("edgeseg.running.jobs.edge_levels.SAMPLE", 3000)
        monkeypatch.setattr("edgeseg.running.delivery.SMALL_SAMPLE", 3000)
        monkeypatch.setattr(spool.Spool.__init__, "__defaults__", (1,))

    return apply


@pytest.mark.parametrize("command", [["label", "-k", 30, "--threshold", 0.04], ["detect-edges"]])
@pytest.mark.parametrize("cloud", [from_a_tripod, gridded, lambda: cube(40_000, noise=0.4)[0]])
def test_edges_have_no_seams(cli, as_if_huge, command, cloud):
    write_ply("in.ply", cloud())
    cli(*command, "in.ply", "-o", "whole.ply")
    as_if_huge()
    cli(*command, "in.ply", "-o", "chunks.ply", "--chunk-points", 4000)
    whole = vertices("whole.ply")
    chunks = vertices("chunks.ply")
    assert whole["edge"].sum() > 1000
    assert (whole["edge"] == chunks["edge"]).mean() >= 0.999


def test_classes_have_no_seams(cli, as_if_huge, tile):
    make_las(tile[0], **tile[1]).write("in.las")
    cli("segment", "in.las", "-o", "whole.las")
    as_if_huge()
    cli("segment", "in.las", "-o", "chunks.las", "--chunk-points", 8000)
    assert (classes("whole.las") == classes("chunks.las")).mean() >= 0.995


def test_a_dropped_piece_gives_its_room_in_memory_back():
    rows = np.arange(100.0)
    store = spool.Spool(1.5 * rows.nbytes)
    first, second = store.put(rows), store.put(rows)
    assert first.held is not None and second.held is None
    del first
    third = store.put(-rows)
    assert third.held is not None
    np.testing.assert_array_equal(store.get(second, third), np.r_[rows, -rows])


def test_memory_follows_the_chunk_and_not_the_cloud(cli, as_if_huge, monkeypatch):
    as_if_huge()
    monkeypatch.setattr("edgeseg.running.processing.Spool", lambda _: spool.Spool(1))
    peaks = []
    for count in (1000, 50_000, 400_000):  # the first loads the code
        write_ply("in.ply", cube(count)[0])
        tracemalloc.start()
        cli("label", "in.ply", "--chunk-points", 10_000, "--jobs", 1, "--overwrite")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 350_000 * 12, "less than half of the added coordinates"


@pytest.mark.parametrize(("held", "times"), [(10_000, 1), (0, 3)])
def test_a_mosaic_decodes_a_tile_once_or_if_it_is_huge_once_for_all_its_neighbours(
    cli, monkeypatch, held, times
):
    points = cube(9000)[0] * 10
    Path("tiles").mkdir()
    octants = (points > 0) @ [1, 2, 4]
    for octant in range(8):
        make_las(points[octants == octant]).write(f"tiles/{octant}.laz")
    decoded = Counter()
    real = laspy.LasReader.chunk_iterator
    monkeypatch.setattr(
        laspy.LasReader,
        "chunk_iterator",
        lambda reader, size: decoded.update([tuple(reader.header.mins)]) or real(reader, size),
    )
    monkeypatch.setattr("edgeseg.running.batch.MOST_HELD", held)
    cli("detect-edges", "tiles", "--mosaic", "-o", "out/")
    assert list(decoded.values()) == [times] * 8


@pytest.mark.parametrize("held", [1_000_000, 0])
def test_a_mosaic_has_the_rounded_edges_of_one_file(cli, monkeypatch, held):
    points = cube(120_000)[0]
    points /= np.abs(points).max()
    core = points.clip(-0.93, 0.93)
    points = core + 0.07 * (points - core) / np.linalg.norm(points - core, axis=1, keepdims=True)
    write_ply("whole.ply", points)
    Path("tiles").mkdir()
    quarters = (points[:, :2] > 0.2) @ [1, 2]
    for quarter in range(4):
        write_ply(f"tiles/{quarter}.ply", points[quarters == quarter])
    monkeypatch.setattr("edgeseg.running.batch.MOST_HELD", held)
    cli("detect-edges", "whole.ply")
    cli("detect-edges", "tiles", "--mosaic", "-o", "out/")
    whole = vertices("whole_edges.ply")["edge"][quarters.argsort(kind="stable")]
    tiles = np.concatenate([vertices(f"out/{quarter}_edges.ply")["edge"] for quarter in range(4)])
    assert whole.sum() > 5000
    assert (whole == tiles).mean() >= 0.999


def test_chunks_follow_the_density():
    points = from_a_tripod()
    zones = Chunks.for_chunks(points[::10], 0.1, 5000, Halo(spacings=10))
    sizes = np.bincount(zones.owners(points))
    assert sizes.min() > 2500 and sizes.max() < 7500
    assert len(zones.halo_pairs(points, zones.owners(points))[0]) < 1.5 * len(points)


@pytest.mark.parametrize("held", [10_000_000, 0])
def test_a_mosaic_agrees_with_one_file_along_its_borders(cli, tile, monkeypatch, held):
    monkeypatch.setattr("edgeseg.running.batch.MOST_HELD", held)
    points, fields = tile
    quarter = (points[:, :2] > [500_080, 5_400_080]) @ [1, 2]
    make_las(points, **fields).write("whole.las")
    Path("tiles").mkdir()
    for index in range(4):
        make_las(
            points[quarter == index],
            **{name: values[quarter == index] for name, values in fields.items()},
        ).write(f"tiles/{index}.laz")
    cli("segment", "whole.las")
    near = (np.abs(points[:, :2] - [500_080, 5_400_080]) < 5).any(1)
    agreement = {}
    for name, options in (("mosaic", ["--mosaic"]), ("apart", [])):
        cli("segment", "tiles", "-o", f"{name}/", *options)
        joined = np.empty(len(points), int)
        for index in range(4):
            joined[quarter == index] = classes(f"{name}/{index}_classes.laz")
        agreement[name] = (joined == classes("whole_classes.las"))[near].mean()
    assert agreement["mosaic"] >= 0.99 and agreement["mosaic"] > agreement["apart"]


def test_a_tile_with_damaged_faces_still_has_its_place_in_a_mosaic_of_classes(cli, tile):
    points = tile[0][tile[0][:, 1] < 5_400_080]
    west = points[:, 0] < 500_080
    faces = np.array([([0, 1, 10**7],)], [("vertex_indices", "i4", 3)])
    Path("tiles").mkdir()
    write_ply("tiles/west.ply", points[west], [PlyElement.describe(faces, "face")])
    write_ply("tiles/east.ply", points[~west])
    write_ply("whole.ply", points)
    cli("segment", "tiles", "--mosaic", "--model", "aerial")
    cli("segment", "whole.ply", "--model", "aerial")
    whole = vertices("whole_classes.ply")["classification"][west]
    assert (vertices("tiles/west_classes.ply")["classification"] == whole).mean() >= 0.995


def test_a_mosaic_finds_an_edge_that_lies_between_two_files(cli):
    points = cube(20_000)[0]
    top = points[:, 2] == 1
    write_ply("top.ply", points[top])
    write_ply("rest.ply", points[~top])
    cli("detect-edges", ".", "--mosaic")
    write_ply("whole.ply", points)
    cli("detect-edges", "whole.ply")
    assert (
        vertices("top_edges.ply")["edge"] == vertices("whole_edges.ply")["edge"][top]
    ).mean() > 0.995


def test_running_out_of_gpu_memory_halves_the_chunk():
    rows = np.zeros(9000, [("point", "f8", 3)])
    rows["point"] = cube(9000)[0]
    sizes = []

    def compute(some):
        if len(some) > 4000:
            raise torch.OutOfMemoryError
        sizes.append(len(some))
        return some

    np.testing.assert_array_equal(halving(compute, rows, Halo(spacings=3)), rows)
    assert len(sizes) > 2 and sum(sizes) > 9000


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address=None
    ) as local:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            local.scheduler_address,
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
        ]
        workers = [subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_local_results_though_a_worker_dies(cli, cluster):
    address, workers = cluster
    points = cube(60_000)[0]
    Path("tiles").mkdir()
    for index, part in enumerate(np.array_split(points[points[:, 0].argsort()], 8)):
        write_ply(f"tiles/{index}.ply", part)
    cli("detect-edges", "tiles", "-o", "local/", "--mosaic")
    with subprocess.Popen(
        [*EDGESEG, "detect-edges", "tiles", "-o", "remote/", "--mosaic", "--scheduler", address]
    ) as run:
        while run.poll() is None and not any(Path("remote").glob("*.ply")):
            time.sleep(0.01)
        workers[0].kill()
        assert len(list(Path("remote").glob("*.ply"))) < 8
    assert run.returncode == 0
    for path in Path("local").iterdir():
        assert Path("remote", path.name).read_bytes() == path.read_bytes()


def test_a_file_that_kills_its_worker_fails_alone_and_a_lost_scheduler_is_named(cli, monkeypatch):
    distributed = pytest.importorskip("distributed")
    for name in "abc":
        write_ply(f"{name}.ply", cube(500)[0])
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "scheduler_port": 0}
    result = distributed.Future.result
    deaths = iter([True, False, True, True, False])

    def killed(future):
        if next(deaths):  # a is only in the way of b, which dies alone too
            raise distributed.KilledWorker("task", None, 3)
        return result(future)

    def lost(future):
        raise distributed.client.FutureCancelledError("task", "scheduler-connection-lost")

    with distributed.LocalCluster(**options, protocol="tcp", dashboard_address=None) as local:
        command = ["label", ".", "--json", "--overwrite", "--scheduler", local.scheduler_address]
        monkeypatch.setattr(distributed.Future, "result", killed)
        assert [line["status"] for line in cli(*command, status=1).json] == [
            "done",
            "failed",
            "done",
        ]
        monkeypatch.setattr(distributed.Future, "result", lost)
        assert [
            "is gone" in line["error"] for line in cli(*command, "--mosaic", status=1).json
        ] == [True] * 3


def test_no_chunk_is_much_larger_than_asked_for(cli, monkeypatch):
    from edgeseg.running.jobs import label_job

    sizes = []
    label_edges = label_job.label_edges
    monkeypatch.setattr(
        label_job,
        "label_edges",
        lambda points, k: sizes.append(len(points)) or label_edges(points, k),
    )
    write_ply("in.ply", cube(200_000)[0])
    cli("label", "in.ply", "--chunk-points", 20_000)
    assert sum(sizes) >= 200_000 and max(sizes) < 36_000
