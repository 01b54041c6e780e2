"""The shipped edge model, the eigenvalue method, and traced curves, on generated scans."""

import json
from pathlib import Path

import ezdxf
import numpy as np
import pyproj
import pytest
from samples import cube, f1, make_las, vertices, with_keys, write_ply
from scipy.ndimage import gaussian_filter

import edgeseg
from edgeseg.synthetic.examples import example_scan
from edgeseg.synthetic.part import random_rotation
from edgeseg.synthetic.scans import scan_whole
from edgeseg.synthetic.shapes import revolve

rng = np.random.default_rng(0)
METHODS = pytest.mark.parametrize("method", [edgeseg.label, edgeseg.detect_edges])
PLANE = np.c_[rng.uniform(0, 70, (5000, 2)), np.zeros(5000)]


@pytest.mark.parametrize(("noise", "model", "eigenvalues"), [(0, 0.95, 0.8), (0.5, 0.8, 0.65)])
def test_accuracy_on_a_generated_part(noise, model, eigenvalues):
    points, edge = example_scan(60_000, noise)
    assert f1(edgeseg.detect_edges(points).edge, edge) > model
    assert f1(edgeseg.label(points).edge, edge) > eigenvalues


@pytest.mark.parametrize(("noise", "least"), [(1.9, 0.5), (4, 0.2)])
def test_sharp_creases_alone_take_thinned_copies_only_under_noise_that_needs_them(noise, least):
    points, distance = cube(60_000, noise)
    assert f1(edgeseg.detect_edges(points, rounding=0).edge, distance < 1.5) > least


def test_label_takes_more_neighbours_under_noise_unless_told(cli):
    write_ply("clean.ply", cube(8000)[0])
    write_ply("noisy.ply", cube(8000, noise=0.6)[0])
    clean, noisy = cli("label", "clean.ply", "noisy.ply", "--json").json
    assert noisy["k"] > 1.5 * clean["k"] and noisy["threshold"] > clean["threshold"]
    assert (
        cli("label", "noisy.ply", "-k", 17, "--threshold", 0.1, "--json", "--overwrite")
        .json[0]
        .items()
        >= {"k": 17, "threshold": 0.1}.items()
    )


@pytest.mark.parametrize("width", [0.75, 3.0])
def test_any_width_and_the_distance_in_the_files_units(width):
    points, distance = cube(20_000)
    found = edgeseg.detect_edges(points * 1000, width=width)
    assert f1(found.edge, distance < width) > 0.93
    near = distance < 3
    assert np.median(np.abs(found.distance / (1000 * (24 / 20_000) ** 0.5) - distance)[near]) < 0.15


def test_the_score_is_calibrated():
    scans = [example_scan(60_000, noise=0.5, seed=seed) for seed in range(6)]
    edge = np.concatenate([edge for _, edge in scans])
    score = np.concatenate([edgeseg.detect_edges(points).score for points, _ in scans])
    for low in (0.1, 0.3, 0.5, 0.7):
        rows = (score > low) & (score < low + 0.2)
        assert abs(edge[rows].mean() - score[rows].mean()) < 0.12


@pytest.mark.parametrize("name", ["plane", "noisy plane", "sphere", "density step", "line"])
def test_what_is_no_edge(name):
    ball = rng.normal(size=(6000, 3))
    points = {
        "plane": PLANE,
        "noisy plane": PLANE + rng.normal(size=PLANE.shape) * 0.5,
        "sphere": ball / np.linalg.norm(ball, axis=1, keepdims=True),
        "density step": PLANE[(PLANE[:, 0] < 35) | (rng.random(5000) < 0.25)],
        "line": np.outer(np.arange(500.0), [1, 2, 3]),
    }[name]
    assert edgeseg.detect_edges(points).edge.mean() < 0.003


def test_a_depth_cameras_blotches_and_steps_do_not_show_but_the_ridge_it_rounds_does():
    x, y = np.mgrid[-80:80.0, -80:80.0]
    blotches = gaussian_filter(np.random.default_rng(0).normal(size=x.shape), 2)
    depth = np.round(
        gaussian_filter(np.abs(x - y / 5) * 0.9, 2) + y / 3 + 0.6 * blotches / blotches.std()
    )
    edge = edgeseg.detect_edges(np.dstack([x, y, depth]).reshape(-1, 3)).edge.reshape(x.shape)
    beside = np.abs(x - y / 5)
    assert edge[beside > 5].mean() < 0.002 and (edge & (beside < 3)).any(0).mean() > 0.8


@METHODS
def test_pose_unit_order_and_a_far_shift_do_not_matter(scan, method):
    points = scan[0].astype(float)
    usual = method(points).edge
    order = rng.permutation(len(points))
    assert (method(points + 5e6).edge == usual).mean() > 0.99
    assert (method(points @ random_rotation(rng) / 0.3048).edge == usual).mean() > 0.99
    assert (method(points * 1e-15).edge == usual).mean() > 0.99
    assert (method(points[order]).edge == usual[order]).mean() > 0.999


@METHODS
def test_duplicates_and_nan_rows_disturb_nothing(scan, method):
    points = scan[0]
    spot = int(scan[1].argmax())
    crowded = method(
        np.concatenate([np.full((7, 3), np.nan), points, points[:5000], points[[spot] * 5000]])
    )
    own = crowded.score[7 : 7 + len(points)]
    assert not crowded.edge[:7].any()
    assert ((own > 0.5) == method(points).edge).mean() > 0.999
    np.testing.assert_array_equal(
        crowded.score[7 + len(points) :], np.r_[own[:5000], own[[spot] * 5000]]
    )


@pytest.mark.parametrize(
    "command",
    [
        ["label"],
        ["detect-edges", "--borders", "--lines", "dxf", "--report"],
        ["segment", "--report"],
        ["segment", "--model", "aerial", "--height"],
    ],
)
def test_tiny_and_degenerate_clouds_work(cli, command):
    clouds = [
        PLANE[:0],
        PLANE[:1],
        PLANE[:2],
        np.ones((99, 3)),
        np.full((5, 3), np.nan),
        np.outer(np.arange(40.0), [1, 0, 0]),
        PLANE,
    ]
    for index, points in enumerate(clouds):
        write_ply(f"{index}.ply", points)
    for points, result in zip(clouds, cli(*command, ".", "--json").json, strict=True):
        written = vertices(result["output"])
        assert (
            len(written) == len(points)
            and np.isfinite(
                written["confidence" if command[0] == "segment" else "edge_score"]
            ).all()
        )
        assert "edge" not in result["counts"]


def test_withheld_and_noise_points_are_no_ones_neighbours(cli):
    strays = PLANE[:600] + [0, 0, 1.5]
    flags = {
        "classification": np.repeat([2, 7, 1], [5000, 300, 300]),
        "withheld": np.repeat([0, 1], [5300, 300]),
    }
    make_las(np.r_[PLANE, strays], **flags).write("flagged.las")
    make_las(np.r_[PLANE, strays]).write("plain.las")
    flagged, plain = cli(
        "label", "flagged.las", "plain.las", "-k", 20, "--threshold", 0.03, "--json"
    ).json
    assert "edge" not in flagged["counts"] and plain["counts"]["edge"] > 500


def test_degrees_and_mixed_units_give_the_same_edges(cli):
    points = cube(8000)[0] * 20 + [500_000, 5_400_000, 0]
    lon, lat = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(*points[:, :2].T)
    with_keys(make_las(np.c_[lon, lat, points[:, 2]], scale=[1e-9, 1e-9, 1e-4]), k2048=4326).write(
        "degrees.las"
    )
    with_keys(make_las(points / [1, 1, 0.3048], scale=1e-4), k3072=32632, k4099=9002).write(
        "mixed.las"
    )
    cli("detect-edges", ".", "--lines", "geojson")
    for name in ("degrees", "mixed"):
        assert (
            edgeseg.read(f"{name}_edges.las").fields["edge"] == edgeseg.detect_edges(points).edge
        ).mean() > 0.99
        lines = np.array(
            [
                feature["geometry"]["coordinates"]
                for feature in json.loads(Path(f"{name}_edges.geojson").read_text())["features"]
            ]
        )
        np.testing.assert_allclose(lines.mean((0, 1))[:2], [lon.mean(), lat.mean()], atol=2e-5)
        np.testing.assert_allclose(np.abs(lines[..., 2]), 20, atol=0.5)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_cube_gives_12_lines_that_meet_at_8_corners(cli, noise):
    write_ply("cube.ply", cube(24_000, noise)[0] + 1000)
    cli("detect-edges", "cube.ply", "--lines", "dxf", "--chunk-points", 5000)
    lines = np.array(
        [
            [line.dxf.start.xyz, line.dxf.end.xyz]
            for line in ezdxf.readfile("cube_edges.dxf").modelspace()
        ]
    )
    assert lines.shape == (12, 2, 3)
    corners = np.unique(lines.reshape(-1, 3), axis=0)
    assert len(corners) == 8
    np.testing.assert_allclose(np.abs(corners - 1000), 1, atol=0.025)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_cylinder_gives_two_closed_loops(cli, noise):
    write_ply(
        "can.ply",
        scan_whole(
            revolve(np.array([[0, 0], [1, 0], [1, 2], [0, 2.0]]), 180),
            np.random.default_rng(0),
            20_000,
            noise,
        ).points,
    )
    cli("detect-edges", "can.ply", "--lines", "obj")
    rows = [line.split() for line in Path("can_edges.obj").read_text().splitlines()]
    assert [row[1] == row[-1] for row in rows if row[0] == "l"] == [True, True]
    np.testing.assert_allclose(
        [np.hypot(float(row[1]), float(row[2])) for row in rows if row[0] == "v"], 1, atol=0.03
    )


def test_an_open_border_is_its_own_field_and_layer(cli):
    write_ply("roof.ply", PLANE - np.abs(PLANE[:, :1] - 35) * [0, 0, 0.6])
    cli("detect-edges", "roof.ply", "--borders", "--lines", "dxf")
    found = vertices("roof_edges.ply")
    inset = 35 - np.abs(PLANE[:, :2] - 35).max(1)
    assert f1(found["border"], inset < 1.6) > 0.75
    assert np.abs(PLANE[found["edge"] > 0, 0] - 35).max() < 3
    assert {line.dxf.layer for line in ezdxf.readfile("roof_edges.dxf").modelspace()} == {
        "CONVEX",
        "BORDERS",
    }


def test_the_rim_of_a_large_thin_plate_is_found_though_its_thinned_copy_has_none():
    generator = np.random.default_rng(0)
    size = np.array([240, 240, 1.5])
    areas = size.prod() / size
    count = int(2 * areas.sum())
    points = generator.uniform(-0.5, 0.5, (count, 3))
    sides = generator.choice(3, count, p=areas / areas.sum())
    points[np.arange(count), sides] = generator.choice([-0.5, 0.5], count)
    edge = edgeseg.detect_edges(points * size + generator.normal(0, 0.05, points.shape)).edge
    inset = (0.5 - np.abs(points[:, :2]).max(1)) * size[0]
    assert edge[inset < 1].mean() > 0.85 and edge[inset > 4].mean() < 0.001


def test_label_does_not_take_a_thin_wall_for_noise(cli):
    rng = np.random.default_rng(0)
    write_ply("wall.ply", np.c_[rng.uniform(0, 70, (9800, 2)), rng.choice([0, 2.5], 9800)])
    found = cli("label", "wall.ply", "--json").json[0]
    assert found["noise"] < 0.01 and found["counts"].get("edge", 0) < 0.2 * 9800
