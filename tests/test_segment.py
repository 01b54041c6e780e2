"""The shipped class models, on generated towns and rooms."""

import laspy
import numpy as np
import pyproj
import pytest
from samples import classes, iou, make_las, vertices, with_keys, write_ply

import edgeseg
from edgeseg.synthetic.examples import example_interior

rng = np.random.default_rng(0)


def recorded(tile):
    return {name: values for name, values in tile[1].items() if name != "classification"}


@pytest.fixture(scope="module")
def usual(tile):
    return edgeseg.segment(tile[0], **recorded(tile))


@pytest.mark.parametrize("bare", [False, True])
def test_accuracy_on_a_generated_town(tile, usual, bare):
    predicted = (edgeseg.segment(tile[0], model="aerial") if bare else usual).classification
    true = tile[1]["classification"]
    assert iou(predicted == 2, true == 2) > 0.9
    assert iou(np.isin(predicted, (3, 4, 5)), true == 5) > 0.92
    assert iou(predicted == 6, true == 6) > 0.85


def test_vegetation_bands_follow_the_height_over_the_ground(usual):
    for code, low, high in ((3, -np.inf, 0.5), (4, 0.5, 1.5), (5, 1.5, np.inf)):
        heights = usual.height[usual.classification == code]
        assert len(heights) and low <= heights.min() and heights.max() <= high
    assert np.median(np.abs(usual.height[usual.classification == 2])) < 0.08


def test_height_is_in_the_files_units_and_right_over_a_wide_roof(cli):
    points = np.c_[rng.uniform(0, 120, (40_000, 2)), rng.normal(0, 0.02, 40_000)]
    roof = np.abs(points[:, :2] - 60).max(1) < 25
    points[roof, 2] += 9
    write_ply("hall.ply", points / 0.3048)
    cli("segment", "hall.ply", "--units", "ft", "--height", "--chunk-points", 3000)
    found = vertices("hall_classes.ply")
    assert (found["classification"][roof] == 6).mean() > 0.97
    # The level plain around it is no water.
    assert (found["classification"][~roof] == 2).mean() > 0.97
    assert np.percentile(np.abs(found["height"][roof] - 9 / 0.3048), 95) < 0.7


def test_a_far_shift_and_the_order_do_not_matter(tile, usual):
    order = rng.permutation(len(tile[0]))
    shuffled = edgeseg.segment(
        tile[0][order], **{name: values[order] for name, values in recorded(tile).items()}
    )
    assert (shuffled.classification == usual.classification[order]).mean() > 0.999
    shifted = edgeseg.segment(tile[0] + [3_141_592.65, -2_718_281.83, 1234.56], **recorded(tile))
    assert (shifted.classification == usual.classification).mean() > 0.97


def test_feet_mixed_units_and_degrees_give_the_same_classes(cli, tile, usual):
    points = tile[0]
    lon, lat = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(*points[:, :2].T)
    with_keys(make_las(points / 0.3048, **recorded(tile)), k3072=32632, k3076=9002).write(
        "feet.las"
    )
    with_keys(make_las(points / [1, 1, 0.3048], **recorded(tile)), k3072=32632, k4099=9002).write(
        "mixed.las"
    )
    with_keys(
        make_las(np.c_[lon, lat, points[:, 2]], scale=[1e-8, 1e-8, 1e-3], **recorded(tile)),
        k2048=4326,
    ).write("degrees.las")
    for result in cli("segment", ".", "--json").json:
        assert (classes(result["output"]) == usual.classification).mean() > 0.97, result["input"]


def test_duplicates_get_one_class_and_disturb_nothing(tile):
    points = tile[0][tile[0][:, 0] < 500_060]
    crowded = edgeseg.segment(
        np.r_[points, points[[5] * 4000], points[:2000]], model="aerial"
    ).classification
    np.testing.assert_array_equal(
        crowded[len(points) :], np.r_[crowded[[5] * 4000], crowded[:2000]]
    )
    assert (
        crowded[: len(points)] == edgeseg.segment(points, model="aerial").classification
    ).mean() > 0.999


def test_points_far_above_and_below_become_noise_and_leave_the_ground_alone():
    ground = np.c_[rng.uniform(0, 80, (25_000, 2)), rng.normal(0, 0.03, 25_000)]
    strays = ground[:8] + np.outer([-40, -15, -300, -8, 400, 150, 900, 2000], [0, 0, 1])
    predicted = edgeseg.segment(
        np.r_[ground, strays], model="aerial", intensity=rng.normal(100, 9, 25_008)
    ).classification
    assert predicted[-8:].tolist() == [7] * 4 + [18] * 4
    assert (predicted[:-8] == 2).mean() > 0.99


def test_noise_and_withheld_points_keep_their_class(cli, tile):
    given = np.ones(len(tile[0]), np.uint8)
    given[:300] = np.repeat([7, 18, 6], 100)
    make_las(tile[0], classification=given, withheld=given == 6, **recorded(tile)).write("in.las")
    cli("segment", "in.las")
    np.testing.assert_array_equal(classes("in_classes.las")[:300], given[:300])
    cli("segment", "in.las", "--keep-classes", "none", "--overwrite")
    assert not np.isin(classes("in_classes.las")[:200], (7, 18)).all()


def test_a_surveyors_ground_is_kept_and_measured_from(cli, tile):
    given = np.where((tile[1]["classification"] == 2) & (rng.random(len(tile[0])) < 0.7), 2, 1)
    make_las(tile[0], classification=given, **recorded(tile)).write("in.las")
    cli("segment", "in.las", "--keep-classes", "2,7,18", "--height")
    found = laspy.read("in_classes.las")
    np.testing.assert_array_equal(found.classification == 2, given == 2)
    assert np.median(np.abs(found.height[given == 2])) < 0.08


def test_assumed_units_and_the_chosen_model_are_printed(cli, tile):
    write_ply("bare.ply", tile[0])
    told = cli("segment", "bare.ply").err
    assert "metres are assumed" in told and "using the model aerial" in told


def test_a_room_is_recognised_and_its_tables_are_no_noise(cli):
    points, true = example_interior()
    make_las(points, classification=np.full(len(points), 7)).write("room.las")
    assert cli("segment", "room.las", "--json").json[0]["model"] == "indoor"
    for code in (0, 1, 2):
        assert iou(classes("room_classes.las") == code, true == code) > 0.8


def test_a_machine_part_is_refused_and_a_few_points_get_class_1(cli, scan):
    write_ply("millimetres.ply", scan[0])
    write_ply("metres.ply", scan[0] / 1000)
    assert cli("segment", ".", status=1).err.count("neither land, a street nor an interior") == 2
    write_ply("few.ply", scan[0][:9])
    assert "too few" in cli("segment", "few.ply").err
    assert set(vertices("few_classes.ply")["classification"]) == {1}


def test_8_bit_colour_in_16_bit_fields_means_the_same(cli):
    points, true = example_interior()
    colours = {
        name: (true.astype(int) * step + 40) % 256
        for name, step in (("red", 37), ("green", 11), ("blue", 90))
    }
    make_las(points, 7, **colours).write("8.las")
    make_las(points, 7, **{name: values * 256 for name, values in colours.items()}).write("16.las")
    make_las(points, 7).write("0.las")
    cli("segment", ".", "--model", "indoor")
    eight, sixteen, none = (laspy.read(f"{name}_classes.las").confidence for name in (8, 16, 0))
    np.testing.assert_array_equal(eight, sixteen)
    assert (eight != none).mean() > 0.5


def test_a_room_in_millimetres_is_no_landscape(cli):
    write_ply("room.ply", example_interior()[0] * 1000)
    assert "--units" in cli("segment", "room.ply", status=1).err
    assert cli("segment", "room.ply", "--units", "mm", "--json").json[0]["model"] == "indoor"
