"""Rounded and noisy edges, and the lines, arcs and circles that are drawn for them."""

import csv
from pathlib import Path

import ezdxf
import numpy as np
import pytest
from samples import cube, make_las, vertices, write_ply
from scipy.spatial.transform import Rotation

import edgeseg
from edgeseg.edges.corners import Corners
from edgeseg.edges.entities import Arc, Line, Measures
from edgeseg.synthetic.examples import example_scan

POSE = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()


def plate(rounding, count, noise=0.0, corner=None, bore=4.0):
    """30 x 20 x 10 with a bore, sampled from its signed distance. `corner` rounds its outline."""
    rng = np.random.default_rng(0)

    def box(reach, radius):
        inside = np.minimum(reach.max(1) + radius, 0)
        return np.linalg.norm(np.maximum(reach + radius, 0), axis=1) + inside - radius

    def distance(p):
        outline = box(np.abs(p[:, :2]) - [15, 10], corner or rounding)
        side = np.maximum(outline, bore - np.hypot(p[:, 0], p[:, 1]))
        return box(np.c_[side, np.abs(p[:, 2]) - 5], rounding)

    points = rng.uniform(-1, 1, (8 * count, 3)) * [15.2, 10.2, 5.2]
    points = points[np.abs(distance(points)) < 0.2][:count]
    normals = np.array([distance(points + step) - distance(points) for step in np.eye(3) * 1e-6]).T
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    return points + normals * (rng.normal(0, noise, len(points)) - distance(points))[:, None]


def sizes(entities, kind):
    return sorted(e.length if kind == "line" else 2 * e.radius for e in entities if e.kind == kind)


@pytest.fixture(scope="module")
def rounded():
    """Its spacing is 0.12, so the edges are rounded over six."""
    points = plate(0.7, 160_000, 0.01)
    return points, edgeseg.detect_edges(points)


def test_a_rounded_part_is_drawn_where_its_faces_would_meet(cli, rounded):
    write_ply("part.ply", rounded[0] @ POSE)
    (result,) = cli("detect-edges", "part.ply", "--lines", "dxf", "--units", "mm", "--json").json
    assert [result[name] for name in ("spacing", "noise", "rounding")] == pytest.approx(
        [0.12, 0.01, 0.7], rel=0.3
    )

    drawing = ezdxf.readfile("part_edges.dxf")
    lines, circles = (drawing.modelspace().query(kind) for kind in ("LINE", "CIRCLE"))
    assert (len(drawing.modelspace()), len(lines), drawing.units) == (14, 12, 4)
    ends = np.array([[line.dxf.start.xyz, line.dxf.end.xyz] for line in lines]).reshape(-1, 3)
    corners = np.unique(ends, axis=0)
    np.testing.assert_allclose(np.abs(corners @ POSE.T), [[15, 10, 5]] * 8, atol=0.03)
    np.testing.assert_allclose(drawing.header["$EXTMAX"], ends.max(0))
    centres = np.array([circle.ocs().to_wcs(circle.dxf.center).xyz for circle in circles])
    np.testing.assert_allclose(np.abs(centres @ POSE.T), [[0, 0, 5]] * 2, atol=0.02)
    assert {entity.dxf.layer for entity in drawing.modelspace()} == {"CONVEX"}

    rows = list(csv.DictReader(Path("part_edges_entities.csv").read_text().splitlines()))
    for name, value, tolerance in (
        ("angle", 90, 1),
        ("rounding", 0.7, 0.08),
        ("residual", 0.01, 0.004),
    ):
        np.testing.assert_allclose([float(row[name]) for row in rows], value, atol=tolerance)
    assert [float(row["diameter"]) for row in rows if row["diameter"]] == pytest.approx(
        [8, 8], abs=0.02
    )
    cli("view", "part_edges.dxf", "-o", "drawing.png")
    assert [line["input"] for line in cli("label", ".", "--json").json] == ["part.ply"]


def test_the_points_on_a_rounding_are_edges_in_any_pose_order_and_chunks(cli, rounded):
    points, found = rounded
    inset = np.sort([15, 10, 5] - np.abs(points), axis=1)[:, 1]
    outside_bore = np.hypot(points[:, 0], points[:, 1]) > 5.5
    assert found.edge[inset < 0.5].mean() > 0.98
    assert found.edge[(inset > 1.1) & outside_bore].mean() < 0.002
    assert (edgeseg.detect_edges(points @ POSE * 25.4).edge == found.edge).mean() > 0.98
    write_ply("in.ply", points[::-1])
    cli("detect-edges", "in.ply", "--chunk-points", 20_000)
    assert (vertices("in_edges.ply")["edge"][::-1] == found.edge).mean() > 0.998


@pytest.mark.parametrize(("limit", "share"), [(0, 0), (0.3, 0), (1.2, 1)])
def test_rounding_sets_the_largest_radius_of_an_edge(rounded, limit, share):
    points, usual = rounded
    found = edgeseg.detect_edges(points, rounding=limit)
    assert found.edge.sum() / usual.edge.sum() == pytest.approx(share, abs=0.05)


def test_a_part_under_noise_of_four_spacings():
    points = plate(0, 250_000, 0.4)
    entities = edgeseg.trace_entities(points, edgeseg.detect_edges(points))
    assert sizes(entities, "line") == pytest.approx([10] * 4 + [20] * 4 + [30] * 4, abs=0.3)
    assert sizes(entities, "circle") == pytest.approx([8, 8], abs=0.2)


def test_one_scan_holds_fine_and_coarse_edges(rounded):
    points = np.r_[rounded[0], cube(9000)[0] * 2 + [25, 0, 0]]
    entities = edgeseg.trace_entities(points, edgeseg.detect_edges(points))
    assert sizes(entities, "line") == pytest.approx(
        [4] * 12 + [10] * 4 + [20] * 4 + [30] * 4, abs=0.06
    )


@pytest.mark.parametrize("name", ["sphere", "pipes", "hills"])
def test_a_dense_scan_of_what_has_no_edge(name):
    rng = np.random.default_rng(0)
    u, v = rng.random((2, 120_000))
    ball = rng.normal(size=(len(u), 3))
    points = {
        "sphere": 30 * ball / np.linalg.norm(ball, axis=1, keepdims=True),
        "pipes": np.c_[
            2 * np.cos(2 * np.pi * u),
            2 * np.sin(2 * np.pi * u) + 9 * rng.integers(6, size=len(u)),
            100 * v,
        ],
        "hills": np.c_[100 * u, 100 * v, 3 * np.sin(14 * u + np.sin(9 * v)) + 2 * np.cos(17 * v)],
    }[name]
    assert edgeseg.detect_edges(points + rng.normal(size=points.shape) * 0.03).edge.mean() < 0.003


def test_lines_run_into_arcs_at_a_tangent():
    points = plate(0, 50_000, 0.02, corner=5) @ POSE
    entities = edgeseg.trace_entities(points, edgeseg.detect_edges(points))
    assert sizes(entities, "arc") == pytest.approx([10] * 8, abs=0.15)
    assert sizes(entities, "line") == pytest.approx([10] * 4 + [20] * 4, abs=0.15)
    ends = [
        (tuple(e.ends[side]), e.outward[side]) for e in entities if not e.closed for side in (0, 1)
    ]
    for corner in {point for point, _ in ends}:
        first, second = (direction for point, direction in ends if point == corner)
        assert np.degrees(np.arccos(min(-first @ second, 1))) < 0.3


def test_a_kerb_is_two_lines_on_the_layers_of_its_class(cli):
    rng = np.random.default_rng(0)
    along, across = rng.uniform([0, -1], [8, 1.15], (40_000, 2)).T
    points = np.c_[along, across - across.clip(0, 0.15), across.clip(0, 0.15)]
    make_las(
        points + rng.normal(0, 0.008, points.shape), classification=np.full(len(points), 11)
    ).write("road.las")
    cli("detect-edges", "road.las", "--lines", "dxf")
    lines = {line.dxf.layer: line for line in ezdxf.readfile("road_edges.dxf").modelspace()}
    assert sorted(lines) == ["ROAD_CONCAVE", "ROAD_CONVEX"]
    assert lines["ROAD_CONVEX"].dxf.start.z == pytest.approx(0.15, abs=0.01)
    assert all(line.dxf.start.distance(line.dxf.end) > 7.8 for line in lines.values())


def test_only_looks_at_the_classes_that_it_names(cli):
    points = np.r_[cube(6000)[0], cube(6000)[0] + [4, 0, 0]]
    make_las(points, classification=np.repeat([6, 5], 6000)).write("in.las")
    (result,) = cli("detect-edges", "in.las", "--only", 6, "--lines", "obj", "--json").json
    assert result["curves"] == 12 and not edgeseg.read("in_edges.las").fields["edge"][6000:].any()
    write_ply("bare.ply", points)
    assert "edgeseg segment" in cli("detect-edges", "bare.ply", "--only", 6, status=1).err


def test_a_surface_without_creases_points_to_borders(cli):
    write_ply("flat.ply", np.c_[np.random.default_rng(0).random((3000, 2)), np.zeros(3000)])
    assert "--borders" in cli("detect-edges", "flat.ply", "--lines", "dxf").err


@pytest.mark.parametrize("parts", ["chunks", "tiles"])
def test_entities_run_on_across_borders(cli, monkeypatch, parts):
    points = plate(0, 50_000, 0.01)
    if parts == "chunks":
        monkeypatch.setattr("edgeseg.products.drawing.Drawing.chunk_points", 15_000)
        monkeypatch.setattr(
            "edgeseg.products.drawing.Drawing.halo", edgeseg.geometry.halo.Halo(spacings=15)
        )
        write_ply("all.ply", points)
    else:
        write_ply("east.ply", points[points[:, 0] > 1])
        write_ply("west.ply", points[points[:, 0] <= 1])
    cli("detect-edges", ".", "--lines", "dxf", "--mosaic")
    drawn = [
        entity for path in Path().glob("*.dxf") for entity in ezdxf.readfile(path).modelspace()
    ]
    assert sorted(entity.dxftype() for entity in drawn) == ["CIRCLE"] * 2 + ["LINE"] * 12


def test_the_api_writes_clouds_and_drawings(cli):
    points = cube(6000)[0]
    found = edgeseg.detect_edges(points)
    edgeseg.write("out.laz", points, edge=found.edge)
    np.testing.assert_array_equal(edgeseg.read("out.laz").fields["edge"], found.edge)
    edgeseg.write_drawing("out.dxf", edgeseg.trace_entities(points, found), units="in")
    lines = ezdxf.readfile("out.dxf").modelspace()
    assert [line.dxf.start.distance(line.dxf.end) for line in lines] == pytest.approx(
        [2] * 12, abs=0.01
    )
    assert [line.shape for line in edgeseg.trace_lines(points, found)] == [(2, 3)] * 12
    with pytest.raises(edgeseg.EdgesegError, match="overwrite"):
        edgeseg.write("out.laz", points)


def test_info_measures_noise_of_many_spacings(cli):
    rng = np.random.default_rng(0)
    write_ply("in.ply", np.c_[rng.uniform(0, 250, (250_000, 2)), rng.normal(0, 3, 250_000)])
    (facts,) = cli("info", "in.ply", "--json").json
    assert [facts["spacing"], facts["noise"]] == pytest.approx([0.5, 3], rel=0.15)


def test_a_corner_beside_another_object_is_convex():
    points = example_scan(120_000, noise=0.1)[0]
    entities = edgeseg.trace_entities(points, edgeseg.detect_edges(points))
    base = [e for e in entities if e.kind == "line" and e.ends[:, 2].min() < 1]
    assert len(base) == 10
    assert all(entity.measures.convex for entity in base)


def test_a_resumed_mosaic_joins_its_curves_and_counts_them_as_drawn(cli):
    points = cube(12_000)[0]
    write_ply("east.ply", points[points[:, 0] > 0])
    write_ply("west.ply", points[points[:, 0] <= 0])
    cli("detect-edges", "east.ply", "--lines", "dxf")
    results = cli("detect-edges", ".", "--lines", "dxf", "--mosaic", "--skip-existing", "--json")
    drawn = [len(ezdxf.readfile(f"{name}_edges.dxf").modelspace()) for name in ("east", "west")]
    assert sum(drawn) == 12 and drawn == [result["curves"] for result in results.json]


def test_an_arc_whose_ends_meet_in_one_corner_becomes_a_circle():
    measures = Measures(1.0)
    turn = 0.12
    start, end = (30 * np.array([np.cos(turn), side * np.sin(turn), 0]) for side in (0.5, -0.5))
    arc = Arc(measures, np.zeros(3), np.array([0, 0, 1.0]), start, end)
    seam = Line(measures, np.array([30, 0, 1.0]), np.array([30, 0, 40.0]))
    circle, line = Corners.of([arc, seam]).closed_up()
    assert circle.kind == "circle" and circle.radius == pytest.approx(arc.radius)
    assert line.length == pytest.approx(40, abs=0.1)
