import json
import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.vlrlist import VLRList
from samples import classes, cube, make_las, vertices, with_keys, write_ply

from edgeseg.io.formats import open_source

POINTS = cube(600)[0] * 10 + [500_000, 5_400_000, 100]
COLOURED = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}


def filled(point_format, version, channels=4):
    """Every dimension random, flag bits included."""
    las = make_las(POINTS, point_format, version)
    rng = np.random.default_rng(0)
    for dimension in list(las.point_format.dimensions)[3:]:
        top = min(dimension.max, channels - 1 if dimension.name.endswith("channel") else 120)
        las[dimension.name] = rng.integers(0, top + 1, len(POINTS))
    return las


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    ("version", "point_format"),
    [
        ("1.1", 0),
        ("1.2", 1),
        ("1.2", 2),
        ("1.2", 3),
        ("1.3", 4),
        ("1.3", 5),
        *(("1.4", n) for n in (1, 6, 7, 8, 9, 10)),
    ],
)
def test_every_dimension_survives(cli, version, point_format, suffix):
    filled(point_format, version, 1 if suffix == ".laz" and point_format > 8 else 4).write(
        f"in{suffix}"
    )
    told = cli("label", f"in{suffix}").err
    old = laspy.read(f"in{suffix}")
    new = laspy.read(f"in_labels{suffix}")
    assert new.point_format.id == COLOURED.get(point_format, point_format)
    assert ("point format" in told) == (point_format in COLOURED)
    for name in old.point_format.dimension_names:
        np.testing.assert_array_equal(
            new[f"orig_{name}" if name in ("red", "green", "blue") else name], old[name], name
        )
    assert (new.header.scales == old.header.scales).all() and (
        new.header.offsets == old.header.offsets
    ).all()


def test_waveforms_of_several_channels_are_not_garbled_into_laz(cli):
    filled(9, "1.4").write("in.las")
    assert "--format las" in cli("label", "in.las", "--format", "laz", status=1).err


def test_version_1_0_stays_when_the_format_does(cli):
    make_las(POINTS, 1, "1.1").write("in.las")
    data = bytearray(Path("in.las").read_bytes())
    data[25] = 0
    Path("in.las").write_bytes(data)
    cli("label", "in.las", "--keep-colors")
    assert str(laspy.read("in_labels.las").header.version) == "1.0"


def test_extra_bytes_records_and_the_crs_survive(cli):
    las = make_las(POINTS)
    las.add_extra_dim(
        laspy.ExtraBytesParams("depth", "i2", scales=[0.01], offsets=[5], no_data=[-999])
    )
    las.points.array["depth"] = np.arange(600) - 999
    las.header.add_crs(pyproj.CRS(25832))
    las.vlrs.append(laspy.VLR("someone", 7, "", b"short"))
    las.evlrs = VLRList([laspy.VLR("someone", 8, "", b"long" * 20_000)])
    las.write("in.laz")
    cli("segment", "in.laz")
    new = laspy.read("in_classes.laz")
    np.testing.assert_array_equal(new.points.array["depth"], np.arange(600) - 999)
    assert bytes(new.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0]) == bytes(
        laspy.read("in.laz").vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0]
    )
    assert new.header.parse_crs().to_epsg() == 25832
    assert new.vlrs.get_by_id("someone")[0].record_data == b"short"
    assert new.evlrs[0].record_data == b"long" * 20_000


def test_waveforms_inside_the_file_are_still_pointed_at(cli):
    make_las(POINTS, 4, "1.3").write("in.las")
    data = bytearray(Path("in.las").read_bytes())
    waves = b"waves" * 40
    struct.pack_into("<Q", data, 227, len(data))
    Path("in.las").write_bytes(data + waves)
    cli("label", "in.las")
    assert (
        Path("in_labels.las").read_bytes()[
            laspy.read("in_labels.las").header.start_of_waveform_data_packet_record :
        ]
        == waves
    )


def test_copc_becomes_plain_laz_under_a_plain_name(cli):
    las = make_las(POINTS)
    las.vlrs.append(laspy.VLR("copc", 1, "", bytes(160)))
    las.write("in.copc.laz")
    cli("label", "in.copc.laz")
    assert "copc" not in [record.user_id for record in laspy.read("in_labels.laz").vlrs]


def test_a_second_run_leaves_the_originals_alone(cli):
    old = filled(7, "1.4")
    old.write("in.las")
    cli("segment", "in.las", "--model", "aerial", "-o", "once.las")
    cli("segment", "once.las", "--model", "aerial", "-o", "twice.las")
    cli("label", "twice.las", "-o", "thrice.las")
    new = laspy.read("thrice.las")
    assert list(new.point_format.extra_dimension_names) == [
        "orig_class",
        "orig_red",
        "orig_green",
        "orig_blue",
        "confidence",
        "prev_class",
        "edge",
        "edge_score",
    ]
    np.testing.assert_array_equal(new.orig_red, old.red)
    np.testing.assert_array_equal(new.orig_class, old.classification)


def test_a_users_own_field_of_a_results_name_is_kept(cli):
    las = make_las(POINTS)
    las.add_extra_dim(laspy.ExtraBytesParams("edge", "f8"))
    las.edge = np.arange(600) / 7
    las.write("in.las")
    cli("label", "in.las")
    np.testing.assert_array_equal(laspy.read("in_labels.las").orig_edge, np.arange(600) / 7)


def test_minimal_changes_nothing_but_the_classes(cli):
    old = filled(1, "1.2")
    old.write("in.las")
    cli("segment", "in.las", "--model", "aerial", "--minimal")
    new = laspy.read("in_classes.las")
    assert (classes("in_classes.las") != np.asarray(old.classification)).any()
    new.classification = old.classification
    assert new.points.array.tobytes() == old.points.array.tobytes()


def test_class_40_in_point_format_3_upgrades_the_format(cli):
    old = filled(3, "1.2")
    old.write("in.las")
    write_ply(
        "taught.ply", POINTS, classification=np.where(POINTS[:, 2] > 100, 40, 200).astype("u1")
    )
    cli(
        "finetune",
        "taught.ply",
        "--model",
        "aerial",
        "--classes",
        scheme("[classes]\nup = 40\ndown = 200"),
        "-o",
        "m.safetensors",
        "--steps",
        1,
    )
    assert "became 7" in cli("segment", "in.las", "--model", "m.safetensors").err
    new = laspy.read("in_classes.las")
    assert set(classes("in_classes.las")[np.asarray(old.withheld) == 0]) <= {40, 200}
    np.testing.assert_allclose(np.asarray(new.scan_angle) * 0.006, old.scan_angle_rank, atol=0.004)
    np.testing.assert_array_equal(new.key_point, old.key_point)
    assert (
        "above 31"
        in cli(
            "segment",
            "in.las",
            "--model",
            "m.safetensors",
            "--minimal",
            "-o",
            "fixed.las",
            status=1,
        ).err
    )


def scheme(text):
    Path("classes.toml").write_text(text)
    return "classes.toml"


def test_wrong_bounds_in_the_header_do_no_harm(cli):
    make_las(POINTS).write("in.las")
    data = bytearray(Path("in.las").read_bytes())
    struct.pack_into("<6d", data, 179, *[1e30, -1e30, 0, 0, np.nan, np.nan])
    Path("wrong.las").write_bytes(data)
    cli("label", "in.las", "wrong.las")
    assert Path("in_labels.las").read_bytes() == Path("wrong_labels.las").read_bytes()


def test_survey_coordinates_keep_their_precision_across_formats(cli):
    write_ply("in.ply", POINTS.round(3), intensity=np.arange(600.0), flag=np.full(600, -3, "i1"))
    cli("label", "in.ply", "-o", "out.las")
    las = laspy.read("out.las")
    assert (las.header.scales == 0.001).all()
    np.testing.assert_allclose(las.xyz, POINTS.round(3), rtol=0, atol=1e-8)
    np.testing.assert_array_equal(las.intensity, np.arange(600))
    assert (las.flag == -3).all()
    cli("label", "out.las", "-o", "back.ply")
    np.testing.assert_array_equal(vertices("back.ply")["y"], las.y)


def test_what_the_target_format_cannot_hold_is_named(cli):
    with_keys(make_las(POINTS), k3072=25832).write("in.las")
    assert "CRS" in cli("label", "in.las", "-o", "out.ply").err


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({"k3072": 26995}, "m"),
        ({"k3072": 26995, "k3076": 9003}, "us-ft"),
        ({"k3072": 2994}, "ft"),
        ({"k3072": 25832, "k4099": 9002}, "m across, ft up"),
        ({"k3072": 32767, "k3076": 9002}, "ft"),
        ({"k2048": 4326}, "degrees across, m up"),
    ],
)
def test_unit_keys_outrank_the_epsg_code(tmp_path, keys, units):
    with_keys(make_las(POINTS, 1, "1.2"), **keys).write(tmp_path / "in.las")
    assert open_source(tmp_path / "in.las").georeference.describe() == units


@pytest.mark.parametrize("name", ["in.las", "in.laz"])
@pytest.mark.parametrize("damage", ["cut", "count", "records", "extended"])
def test_a_header_that_promises_too_much_is_refused(cli, name, damage):
    make_las(POINTS).write(name)
    data = bytearray(Path(name).read_bytes())
    if damage != "cut":
        struct.pack_into(
            *{
                "count": ("<Q", data, 247),
                "records": ("<I", data, 100),
                "extended": ("<I", data, 243),
            }[damage],
            3_000_000_000,
        )
    Path(name).write_bytes(data[: len(data) // 2] if damage == "cut" else data)
    assert cli("label", name, status=1).err.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == [name]


def test_a_no_data_row_or_a_far_stray_does_not_coarsen_the_rest(cli):
    write_ply("no-data.ply", np.r_[POINTS, [[3.4e38] * 3]])
    cli("label", "no-data.ply", "-o", "out.las")
    new = laspy.read("out.las")
    assert np.abs(new.xyz[:-1] - POINTS).max() < 1e-6 and new.withheld[-1]
    write_ply("stray.ply", np.r_[POINTS, [[1e12] * 3]])
    assert "stray points" in cli("label", "stray.ply", "-o", "other.las", status=1).err


@pytest.mark.parametrize("shade", [1.0, 0.2])
def test_float_colours_fill_the_range_of_las(cli, shade):
    write_ply("in.ply", POINTS, red=np.zeros(600), green=np.zeros(600), blue=np.full(600, shade))
    cli("label", "in.ply", "-o", "out.las", "--keep-colors")
    assert set(laspy.read("out.las").blue) == {round(shade * 65535)}


def test_extra_fields_with_a_colon_or_a_results_name_come_through(cli):
    las = make_las(POINTS)
    las.add_extra_dims(
        [laspy.ExtraBytesParams("nor:x", "f4"), laspy.ExtraBytesParams("edge", "3u1")]
    )
    las["nor:x"] = np.full(600, 0.5)
    las["edge"] = np.full((600, 3), 7)
    las.write("in.laz")
    cli("label", "in.laz", "-o", "out.las")
    new = laspy.read("out.las")
    assert (new["nor:x"] == 0.5).all() and (new["orig_edge"] == 7).all() and new["edge"].max() == 1


def test_tiles_of_two_zones_are_no_mosaic(cli):
    for zone in (32610, 32611):
        with_keys(make_las(POINTS), k3072=zone).write(f"{zone}.las")
    assert "CRSs" in cli("label", ".", "--mosaic", status=2).err


def test_a_mosaic_takes_its_unit_from_the_tile_that_has_a_crs(cli):
    make_las(POINTS).write("a.las")
    with_keys(make_las(POINTS + 3), k3072=32610).write("b.las")
    assert "no units" not in cli("segment", ".", "--mosaic", "--model", "aerial").err


def test_geocentric_coordinates_are_refused_by_segment_and_placed_by_geojson(cli):
    las = make_las(cube(3000)[0] + pyproj.Transformer.from_crs(4979, 4978).transform(50, 11, 300))
    las.header.add_crs(pyproj.CRS(4978))
    las.write("in.las")
    assert "geocentric" in cli("segment", "in.las", status=1).err
    cli("detect-edges", "in.las", "--lines", "geojson")
    line = json.loads(Path("in_edges.geojson").read_text())["features"][0]["geometry"][
        "coordinates"
    ]
    assert line[0] == pytest.approx([11, 50, 300], rel=0.01)
