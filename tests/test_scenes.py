"""Streets and buildings through their models, and the choice of a model, an axis and a unit."""

import json
from pathlib import Path

import numpy as np
import pyproj
import pytest
from samples import classes, iou, make_las, vertices, with_keys, write_ply

import edgeseg
from edgeseg.running.jobs import segment_job
from edgeseg.semantic.model_selection import Evidence, choose
from edgeseg.synthetic.examples import example_interior, example_street
from edgeseg.synthetic.scenes.world import World
from edgeseg.synthetic.sensors.rays import cast

rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def street():
    return example_street(150_000)


def test_rays_stop_at_blocks_and_only_some_pass_glass_and_leaves():
    world = World()
    world.box("wall", (10, -50, -50), (11, 50, 50))
    world.post("pole", (5, 0, -1), 1, 2)
    world.box("glass", (5, 9, -1), (5.01, 11, 1), clear=0.7)
    world.box("leaves", (4, 19, -1), (6, 21, 1), leaves=0.5)
    origins = np.repeat([(0, 0.6, 0), (0, 10, 0), (0, 20, 0), (0, 60, 0)], 2000, axis=0)
    distances, hit = cast(world.blocks(), origins, np.tile([1, 1e-9, 1e-9], (8000, 1)), 99.0, rng)
    pole, glass, leaves, nothing = hit.reshape(4, -1)
    assert (pole == 1).all() and distances[0] == pytest.approx(5 - 0.8, abs=0.005)
    assert (glass == 0).mean() == pytest.approx(0.7, abs=0.04)
    assert (leaves == 0).mean() == pytest.approx(np.exp(-0.5 * 2), abs=0.04)
    assert (nothing == -1).all()


def test_a_street_is_recognised_and_its_codes_fit_the_file(cli, street):
    points, true = street
    make_las(points, 1, "1.2").write("street.las")
    assert cli("segment", "street.las", "--json").json[0]["model"] == "street"
    found = classes("street_classes.las")
    for code, least in ((2, 0.93), (6, 0.8), (64, 0.8), (15, 0.4)):
        assert iou(found == code, true == code) > least
    assert "written as 1" in cli("segment", "street.las", "-o", "m.las", "--minimal").err
    np.testing.assert_array_equal(classes("m.las"), np.where(found > 31, 1, found))


def test_each_storey_has_its_own_floor_and_heights(cli):
    points, true = example_interior(storeys=3)
    write_ply("house.ply", points)
    assert cli("segment", "house.ply", "--height", "--json").json[0]["model"] == "indoor"
    found = vertices("house_classes.ply")
    for code in (0, 1, 2):
        assert iou(found["classification"] == code, true == code) > 0.8
    assert np.percentile(np.abs(found["height"][true == 1]), 95) < 0.06
    assert np.percentile(found["height"][true == 0], [10, 90]) == pytest.approx(2.9, abs=0.9)


def test_a_room_is_known_with_a_crs_and_with_y_up(cli, room):
    points = room[0]
    usual = edgeseg.segment(points).classification
    with_keys(make_las(points + np.array([500_000, 5_400_000, 0])), k3072=32632).write("crs.las")
    assert cli("segment", "crs.las", "--json").json[0]["model"] == "indoor"
    lying = points[:, [0, 2, 1]] * [1, 1, -1]
    write_ply("y.ply", lying)
    assert "y is taken for up" in cli("segment", "y.ply", "--quiet").err
    result = vertices("y_classes.ply")
    np.testing.assert_array_equal(result["classification"], usual)
    np.testing.assert_array_equal(result["y"], lying[:, 1])
    turned = edgeseg.segment(-points[:, ::-1] * [1, -1, 1], up="-x")
    assert np.median(np.abs(turned.height - edgeseg.segment(points).height)) < 0.01
    assert (edgeseg.segment(lying, model="indoor", up="z").classification == usual).mean() < 0.7


def test_a_unit_that_contradicts_the_geometry_is_refused_unless_the_user_names_it(cli, tile):
    points = tile[0][::3]
    fields = {name: values[::3] for name, values in tile[1].items()}
    true = fields.pop("classification")
    write_ply("mm.ply", (points - points.min(0)) * 1000, **fields)
    assert "--units" in cli("segment", "mm.ply", status=1).err
    with_keys(make_las(points, **fields), k2048=4258).write("degrees.las")
    assert "in degrees" in cli("segment", "degrees.las", status=1).err
    for name, unit in (("mm.ply", "mm"), ("degrees.las", "m")):
        cli("segment", name, "--units", unit, "-o", f"{unit}.las")
        assert iou(classes(f"{unit}.las") == 2, true == 2) > 0.85


def test_web_mercators_stretch_is_undone(cli, tile):
    points = tile[0][::3]
    x, y = pyproj.Transformer.from_crs(32632, 3857, always_xy=True).transform(
        points[:, 0], points[:, 1] + 2e6
    )
    with_keys(make_las(np.c_[x, y, points[:, 2]]), k3072=3857).write("web.las")
    cli("segment", "web.las")
    assert (classes("web_classes.las") == edgeseg.segment(points).classification).mean() > 0.95


def test_a_doubtful_result_is_told_even_when_quiet_and_comes_first(cli, tile, street, monkeypatch):
    write_ply("a_good.ply", tile[0][::3])
    write_ply("b_on_its_side.ply", street[0][:, ::-1])
    call = ["segment", ".", "-o", "out/", "--model", "aerial", "--up", "z"]
    good, bad = (result["uncertain"] for result in cli(*call, "--json").json)
    assert good < bad
    monkeypatch.setattr(segment_job, "_DOUBTFUL", (good + bad) / 2)
    result = cli(*call, "--json", "--quiet", "--report", "--overwrite")
    assert [one["doubtful"] for one in result.json] == [False, True]
    assert result.err.count("doubtful") == 1
    index = Path("out/edgeseg_index.html").read_text()
    assert index.index("b_on_its_side") < index.index("a_good")
    places = json.loads(Path("out/b_on_its_side_classes_to_check.geojson").read_text())["features"]
    assert places and all(place["properties"]["confidence"] < 0.9 for place in places)


def test_classes_can_be_left_out_and_the_bands_moved(cli, tile):
    points = tile[0][::2]
    usual = edgeseg.segment(points)
    changed = edgeseg.segment(points, without=["building"], bands=(2, 8))
    assert (usual.classification == 6).any() and not (changed.classification == 6).any()
    assert (changed.classification[usual.classification == 2] == 2).all()
    heights = changed.height[changed.classification == 4]
    assert heights.min() >= 2 and 7 < heights.max() <= 8
    write_ply("a.ply", points[:100])
    assert "water" in cli("segment", "a.ply", "--without", "watter", status=2).err
    assert "rising" in cli("segment", "a.ply", "--bands", "2,1", status=2).err


def test_a_hundred_times_the_density_leaves_a_pasture_ground():
    for count in (4000, 400_000):
        x, y = rng.uniform(0, 25, (2, count))
        z = 0.05 * x + 0.1 * np.sin(x / 2) * np.sin(y / 3) + rng.normal(0, 0.03, count)
        found = edgeseg.segment(np.c_[x, y, z], model="aerial")
        assert (found.classification == 2).mean() > 0.98
        assert np.std(found.height) == pytest.approx(0.03, abs=0.012)


@pytest.mark.parametrize(("spacing", "scene"), [(0.1, "street"), (1.5, "airborne")])
def test_a_sparse_cloud_is_from_above_however_much_it_looks_like_a_street(street, spacing, scene):
    sample = np.random.default_rng(0).permutation(street[0])
    evidence = Evidence("street", 1.0, spacing, True, True, z_is_up=True, scene=None)
    assert choose(sample, evidence).scene == scene
