"""Files of the kinds that users bring, which must give the right result or a clear refusal."""

import os
import struct
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path
from shlex import split

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import EDGESEG, classes, cube, make_las, vertices, with_keys, write_ply

import edgeseg
from edgeseg.io.additions import Additions
from edgeseg.io.formats import open_source, write
from edgeseg.running.jobs.edge_job import EdgeJob
from edgeseg.synthetic.examples import example_interior

POINTS = (cube(300)[0] * 10 + [2000, 5000, 100]).round(3)


def rows(pattern, points=POINTS):
    return "".join(
        pattern.format(*p, i=i + 1, t=345600 + i / 100) + "\n" for i, p in enumerate(points)
    )


@pytest.fixture
def strip(tile):
    some = tile[0][:, 0] < 500_040
    return tile[0][some], {name: values[some] for name, values in tile[1].items()}


def description(name, data_type, options=0):
    return struct.pack("<2xBB32s", data_type, options, name).ljust(192, b"\0")


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([b"a", b"b", b"H\xf6he", b"edge", b"intensity", b""]),
            st.integers(0, 20),
        ),
        max_size=5,
    ),
    st.integers(0, 20),
    st.booleans(),
    st.sampled_from([".las", ".laz"]),
)
def test_whatever_extra_bytes_go_in_come_out(fields, undescribed, apart, suffix):
    """A size of 0 stands for a 16-bit number."""
    descriptions = [
        description(name, 0, size) if size else description(name, 3) for name, size in fields
    ]
    total = sum(size or 2 for _, size in fields) + undescribed
    extra = np.random.default_rng(0).integers(256, size=(5, total), dtype="u1")
    las = make_las(POINTS[:5])
    for data in descriptions if apart else [b"".join(descriptions)]:
        las.vlrs.append(laspy.VLR("LASF_Spex", 4, "", data))
    with tempfile.TemporaryDirectory() as folder:
        las.write(path := Path(folder, "in.las"))
        data = bytearray(path.read_bytes().replace(b"LASF_Spex", b"LASF_Spec"))
        struct.pack_into("<H", data, 105, 30 + total)
        path.write_bytes(
            data[:-150] + np.c_[np.frombuffer(data[-150:], "u1").reshape(5, 30), extra].tobytes()
        )
        source = open_source(path)
        output = Path(folder, "out" + suffix)
        results = ((cloud, {"edge": np.ones(5, "u1")}) for cloud in source.batches())
        write(source, output, suffix, Additions.to(source, {"edge": np.dtype("u1")}), results)
        new = laspy.read(output)
        np.testing.assert_array_equal(new.points.array.view("u1").reshape(5, -1)[:, 30:-1], extra)
        assert new.edge.all() and len(edgeseg.read(output).fields) == len(source.types) + 1


def test_las_that_pdal_reads_is_not_called_damaged(cli):
    las = make_las(POINTS, 1, "1.2")
    las.vlrs.append(laspy.VLR("Mueller", 7, "", b"mine"))
    las.write("in.las")
    data = bytearray(Path("in.las").read_bytes().replace(b"Mueller", b"M\xfcller\0"))
    data[25] = 3
    Path("in.las").write_bytes(data)
    cli("label", "in.las")
    assert b"M\xfcller\0" in Path("in_labels.las").read_bytes()
    np.testing.assert_allclose(edgeseg.read("in_labels.las").points, POINTS)


def test_laz_from_before_chunks_is_named(cli):
    make_las(POINTS, 1, "1.2").write("in.laz")
    data = bytearray(Path("in.laz").read_bytes())
    data[data.index(b"laszip encoded") + 52] = 1
    Path("in.laz").write_bytes(data)
    assert "before chunks" in cli("info", "in.laz", status=1).err


def test_an_upgrade_to_las_14_gives_the_crs_as_wkt_in_the_true_units(cli):
    with_keys(make_las(POINTS, 1, "1.2"), k3072=26995, k3076=9003, k4096=5703, k4099=9001).write(
        "in.las"
    )
    cli("label", "in.las", "--las-version", "1.4")
    header = laspy.read("in_labels.las").header
    assert (
        header.point_format.id == 7
        and header.global_encoding.wkt
        and not header.vlrs.get("GeoKeyDirectoryVlr")
    )
    assert [axis.unit_name for axis in header.parse_crs().axis_info] == ["US survey foot"] * 2 + [
        "metre"
    ]


def test_meaning_comes_along_into_las(cli):
    degrees = cube(300)[0] * [1e-4, 1e-4, 8] + [15, 45, 100]
    Path("in.csv").write_text(
        "Lat,Long,Ht,gps_time,intensity\n" + rows("{1:.9f},{0:.9f},{2:.3f},4e8,-1024", degrees)
    )
    cli("label", "in.csv", "-o", "out.las")
    las = laspy.read("out.las")
    np.testing.assert_allclose(las.x, degrees[:, 0], atol=1e-8)
    assert las.header.parse_crs().is_geographic and las.header.global_encoding.gps_time_type == 1
    assert set(las.intensity) == {16388} and set(las.intensity_2) == {-1024}
    assert "COPC" in cli("label", "in.csv", "-o", "out.copc.laz", status=2).err


def test_an_external_waveform_file_is_named(cli):
    las = make_las(POINTS, 4, "1.3")
    las.header.global_encoding.waveform_data_packets_external = True
    las.write("in.las")
    assert "in.wdp" in cli("label", "in.las").err


def test_e57_poses_are_read_by_name_and_turn_the_normals(cli):
    pye57 = pytest.importorskip("pye57")
    lib = pye57.libe57
    columns = {"cartesianX": 1.0, "nor:normalX": 1.0, "returnIndex": 1.0, "returnCount": 2.0}
    columns |= dict.fromkeys(["cartesianY", "cartesianZ", "nor:normalY", "nor:normalZ"], 0.0)
    image = lib.ImageFile("in.e57", "w")
    image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")

    def node(**children):
        made = lib.StructureNode(image)
        for name, child in children.items():
            made.set(name, lib.FloatNode(image, child) if isinstance(child, float) else child)
        return made

    points = lib.CompressedVectorNode(
        image, node(**dict.fromkeys(columns, 0.0)), lib.VectorNode(image, True)
    )
    pose = node(
        rotation=node(z=0.5**0.5, y=0.0, x=0.0, w=0.5**0.5), translation=node(z=7.0, y=0.0, x=100.0)
    )
    image.root().set("coordinateMetadata", lib.StringNode(image, pyproj.CRS(32632).to_wkt()))
    image.root().set("data3D", scans := lib.VectorNode(image, True))
    scans.append(node(pose=pose, points=points))
    arrays = {name: np.full(1, value) for name, value in columns.items()}
    buffers = lib.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(lib.SourceDestBuffer(image, name, array, 1, True, True))
    (writer := points.writer(buffers)).write(1)
    writer.close()
    image.close()
    cli("label", "in.e57", "-o", "out.las")
    las = laspy.read("out.las")
    np.testing.assert_allclose([*las.xyz[0], las["nor:normalY"][0]], [100, 1, 7, 1], atol=1e-6)
    assert (las.return_number[0], las.header.parse_crs().to_epsg()) == (2, 32632)


def test_a_rerun_keeps_corrections_and_leaves_nothing_stale(cli, strip):
    make_las(strip[0], classification=strip[0][:, 2] > 205).write("in.las")
    cli("segment", "in.las", "--model", "aerial", "--height", "-o", "once.las")
    once = laspy.read("once.las")
    np.testing.assert_array_equal(once.orig_class, strip[0][:, 2] > 205)
    once.classification[:100] = 11
    once.red[:100] = 0
    once.write("corrected.las")
    cli("segment", "corrected.las", "--model", "aerial", "--keep-colors", "-o", "twice.las")
    twice = laspy.read("twice.las")
    assert (twice.prev_class[:100] == 11).all() and twice.red[:100].all()
    assert "height" not in set(twice.point_format.dimension_names)
    np.testing.assert_array_equal(twice.orig_class, once.orig_class)
    cli("segment", "twice.las", "--model", "aerial", "-o", "thrice.ply")
    np.testing.assert_array_equal(vertices("thrice.ply")["prev_class"], twice.classification)


def test_overlap_stays_and_a_ground_that_the_file_lacks_is_not_held_back(cli, strip):
    overlap = np.arange(len(strip[0])) % 3 == 0
    make_las(strip[0], 1, "1.2", classification=np.where(overlap, 12, 1)).write("in.las")
    cli("segment", "in.las", "--model", "aerial", "--minimal")
    np.testing.assert_array_equal(classes("in_classes.las") == 12, overlap)
    cli("segment", "in.las", "--model", "aerial", "--keep-classes", 2, "--overwrite")
    assert (classes("in_classes.las")[strip[1]["classification"] == 2] == 2).mean() > 0.9


def test_code_7_is_noise_only_where_it_is_asprss_and_scattered(cli, strip):
    room, labels = example_interior()
    make_las(room, classification=labels).write("room.las")
    cli("label", "room.las")
    assert laspy.read("room_labels.las").edge[labels == 7].any()
    road = np.where(strip[1]["classification"] == 2, 7, 1)
    make_las(strip[0], classification=road).write("road.las")
    assert "whole surface" in cli("segment", "road.las", "--model", "aerial", "--quiet").err
    assert (classes("road_classes.las")[road == 7] == 2).mean() > 0.9


def test_a_classes_file_adds_to_the_classes_and_a_misspelling_is_named(cli, strip):
    codes = strip[1]["classification"]
    make_las(strip[0], classification=np.where(codes == 5, 26, codes)).write("in.las")
    Path("mine.toml").write_text('[codes]\n26 = "vegetation"\n')
    (scores,) = cli(*split("eval in.las --model aerial --classes mine.toml --json")).json
    assert scores["pooled"]["points"] == len(codes)
    cli(
        *split(
            "finetune in.las --model aerial --classes mine.toml -o m.safetensors --steps 1 "
            "--generated 0"
        )
    )
    assert cli("info", "m.safetensors", "--json").json[0]["ground"] == ["ground"]
    Path("mine.toml").write_text('[codes]\n26 = "vegitation"\n')
    assert (
        '"vegetation"?'
        in cli(*split("eval in.las --model aerial --classes mine.toml"), status=2).err
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time x_m y_m z_m\n" + rows("{t} {} {} {}"), []),
        ("E,N,H,height\n" + rows("{},{},{},1.5"), []),
        ("Point,E,N,Z\n---,---,---,---\n" + rows("#{i},{},{},{}"), []),
        (rows("{i},{1},{0},{2},TREE"), ["--columns", "id,y,x,z,-"]),
        ("Punkt;Hoch;Rechts;Hoehe\n" + rows("{i};{1};{0};{2}"), ["--columns", "id,y,x,z"]),
    ],
    ids=range(5),
)
def test_the_right_columns_are_the_coordinates(cli, text, options):
    Path("in.csv").write_text(text)
    cli("label", "in.csv", *options)
    np.testing.assert_array_equal(edgeseg.read("in_labels.csv").points, POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows("{i},{:.0f},{:.0f},{:.2f}"), "point number"),
        (rows("{t:.2f} {} {} {}"), "time"),
        (rows("P{i},{1},{0},{2}"), "northing"),
        (rows("{1:.8f} {0:.8f} {2:.2f}", POINTS * [1e-5, 1e-5, 1] + [15, 45, 0]), "degrees"),
        ("lat foo bar\n" + rows("{} {} {}"), "which of its columns"),
        ("ncols 3\nnrows 300\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + rows("{} {} {}"), "ESRI"),
    ],
    ids=range(6),
)
def test_columns_that_can_be_read_two_ways_are_refused(cli, text, cause):
    Path("in.txt").write_text(text)
    assert cause in cli("label", "in.txt", status=1).err


def test_cells_come_back_as_typed(cli):
    typed = rows("{:.4f},{:.4f},{:.4f},170000000123400{i:03},1.10") + "1.0,2.0,3.0,,-\n"
    Path("in.csv").write_text("x,y,z,id,code\n" + typed)
    cli("label", "in.csv")
    written = [
        ",".join(line.split(",")[:5]) for line in Path("in_labels.csv").read_text().splitlines()
    ]
    assert written[1:-1] == typed.splitlines()
    assert edgeseg.read("in.csv").fields["id"][0] == "170000000123400001"


def test_one_long_cell_costs_only_its_own_length(cli):
    Path("in.csv").write_text(
        "x,y,z,note\n" + rows("{},{},{},a") * 60 + "1,2,3," + "b" * 5000 + "\n"
    )
    tracemalloc.start()
    assert len(edgeseg.read("in.csv").fields["note"][-1]) == 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_a_pts_file_of_several_scans_is_whole(cli):
    Path("in.pts").write_text(2 * ("300\n" + rows("{} {} {}")))
    assert cli("info", "in.pts", "--json").json[0].items() >= {"points": 600, "notes": []}.items()


def test_linked_folders_are_followed_once_and_dangling_links_reported(cli):
    for folder in ("in", "real"):
        Path(folder).mkdir()
        write_ply(f"{folder}/{folder}.ply", POINTS)
    for target, name in (("../real", "linked"), (".", "loop"), ("missing.ply", "gone.ply")):
        os.symlink(target, f"in/{name}")
    results = cli("label", "in", "-o", "out/", "--json", status=1).json
    assert [(result["input"], result["status"]) for result in results] == [
        ("in/gone.ply", "failed"),
        ("in/in.ply", "done"),
        ("in/linked/real.ply", "done"),
    ]


def test_a_folder_that_cannot_be_listed_is_reported(cli, monkeypatch):
    Path("in/closed").mkdir(parents=True)
    write_ply("in/a.ply", POINTS)
    listdir = os.listdir
    monkeypatch.setattr(
        os, "listdir", lambda path: listdir("/none" if "closed" in str(path) else path)
    )
    assert "failed: in/closed" in cli("label", "in", status=1).err


def test_a_file_that_appears_during_the_run_stays_and_no_companion_is_left(cli, monkeypatch):
    write_ply("in.ply", cube(3000)[0])
    fsync = os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda file: Path("in_edges.ply").write_text("mine") and fsync(file)
    )
    assert "appeared" in cli("detect-edges", "in.ply", "--lines", "dxf", status=1).err
    assert (
        sorted(os.listdir()) == ["in.ply", "in_edges.ply"]
        and Path("in_edges.ply").read_text() == "mine"
    )


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="files without names are Linux's")
def test_a_killed_pipeline_leaves_no_copy_of_its_input(cli):
    Path("temp").mkdir()
    with subprocess.Popen(
        [*EDGESEG, "label", "-", "-o", "out.ply"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": "temp"},
    ) as run:
        run.stdin.write(b"1.0 2.0 3.0\n" * 100_000)  # more than a pipe holds, so it is being copied
        run.kill()
    assert os.listdir("temp") == []


def test_a_model_is_loaded_before_a_reader_that_calls_scipy_starts(cli, monkeypatch):
    events = []
    load, open_ = EdgeJob.load, EdgeJob.open

    def slow_load(job):
        time.sleep(0.2)
        events.append("load")
        return load(job)

    monkeypatch.setattr(EdgeJob, "load", slow_load)
    monkeypatch.setattr(EdgeJob, "open", lambda *given: events.append("open") or open_(*given))
    Path("scan.obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in cube(500)[0]))
    cli("detect-edges", "scan.obj")
    assert events.index("load") < events.index("open")
