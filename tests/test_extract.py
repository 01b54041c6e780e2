"""`extract`, on land whose shape is known, read back by GDAL and ezdxf."""

import json
from pathlib import Path

import ezdxf
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import make_las, with_keys, write_ply
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay
from shapely import affinity

import edgeseg
from edgeseg.geometry.delaunay import triangulate
from edgeseg.running import map_layout

CORNER = np.array([500_000, 5_400_000, 200])
BLOCK = affinity.rotate(shapely.box(20, 20, 70, 55).difference(shapely.box(35, 30, 55, 45)), 20)
HOUSE = affinity.rotate(shapely.box(90, 15, 112, 23).union(shapely.box(90, 15, 98, 35)), -35)
LAKE = shapely.Point(95, 75).buffer(14)
POND = shapely.box(15, 75, 40, 92)  # it returns no pulse
LEVEL = -1.5


def land(x, y):
    return 6 * np.exp(-((x - 65) ** 2 + (y - 70) ** 2) / 120) + 0.05 * np.sin(x / 5) * np.cos(y / 7)


@pytest.fixture(scope="module")
def town():
    """A block round a courtyard, a house, a hill, two waters, a tree of 12 m, and noise."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, (130, 100), (70_000, 2)).T.round(3)
    z = land(x, y)
    codes = np.full(len(x), 2)
    for area, code, height in ((BLOCK, 6, 9.0), (HOUSE, 6, 4.0), (LAKE, 9, LEVEL)):
        inside = shapely.contains_xy(area, x, y)
        z[inside] = height + rng.normal(0, 0.03, inside.sum())
        codes[inside] = code
    crown = (np.hypot(x - 118, y - 50) < 5) & (rng.random(len(x)) < 0.7)
    z[crown] = z[crown] + 12 - 9 * (rng.random(crown.sum()) < 0.15)
    codes[crown] = 5
    z[:20] = -50
    codes[:20] = 7
    seen = ~shapely.contains_xy(POND, x, y)
    return (np.c_[x, y, z].round(3) + CORNER)[seen], codes[seen]


@pytest.fixture
def tiles(cli, town, monkeypatch):
    """Cut through the block, and worked in many blocks."""
    monkeypatch.setattr(map_layout, "_POINTS_IN_BLOCK", 5000)
    points, codes = town
    Path("tiles").mkdir()
    for name, rows in (("west", points[:, 0] < 500_050), ("east", points[:, 0] >= 500_050)):
        las = make_las(points[rows], 1, "1.2", classification=codes[rows])
        with_keys(las, k3072=32632).write(f"tiles/{name}.las")


def raster(path):
    """Heights, and the centres of their cells, from the town's corner."""
    with rasterio.open(path) as file:
        heights = file.read(1, masked=True).filled(np.nan)
        x, y = np.reshape(file.xy(*np.indices(heights.shape).reshape(2, -1)), (2, *heights.shape))
    return heights, x - CORNER[0], y - CORNER[1]


def layer(path):
    raw = pytest.importorskip("pyogrio.raw")
    meta, _, shapes, columns = raw.read(path)
    shapes = shapely.transform(shapely.from_wkb(shapes), lambda xy: xy - CORNER[:2])
    return meta, shapes, dict(zip(meta["fields"], columns, strict=True))


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=60))
def test_points_on_a_grid_with_repeats_are_triangulated_as_qhull_does(spots):
    places, triangles = triangulate(
        np.c_[np.array(spots, float), np.zeros(len(spots))], np.zeros(2)
    )
    used = np.unique(triangles)
    assert len(used) == len(set(spots)) + 4
    assert len(triangles) == 2 * len(used) - 6
    expected = used[Delaunay(places[used]).simplices]
    assert {frozenset(row) for row in triangles.tolist()} == set(map(frozenset, expected.tolist()))


def test_the_terrain_is_the_tin_of_all_tiles_and_its_waters_are_level(cli, town, tiles):
    cli("extract", "dtm", "tiles", "-o", "dtm.tif", "--resolution", 0.5, "--report")
    heights, x, y = raster("dtm.tif")
    ground = town[0][town[1] == 2] - CORNER
    tin = LinearNDInterpolator(ground[:, :2], ground[:, 2])(x, y) + CORNER[2]
    dry = ~shapely.contains_xy(LAKE.union(POND).buffer(3), x, y) & np.isfinite(tin)
    assert np.abs(heights - tin)[dry].max() < 0.002
    assert np.isnan(heights).mean() < 0.001
    for water, level in ((LAKE, LEVEL), (POND, 0)):
        own = heights[shapely.contains_xy(water.buffer(-2), x, y)]
        assert np.ptp(own) == 0 and own[0] - CORNER[2] == pytest.approx(level, abs=0.06)
    with rasterio.open("dtm.tif") as file:
        assert file.crs.to_epsg() == 32632 and file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert "data:image/png" in Path("dtm.html").read_text()
    cli("view", "dtm.tif", "-o", "shaded.png")

    cli("extract", "dtm", "tiles", "-o", "sheets/", "--resolution", 0.5)
    sheets = [raster(f"sheets/{name}_dtm.tif")[0] for name in ("west", "east")]
    np.testing.assert_array_equal(np.hstack(sheets), heights)


def test_there_is_no_data_beyond_the_survey(cli, town):
    points, codes = town
    kept = ((points - CORNER)[:, :2] < (45, 35)).any(1)
    make_las(points[kept], classification=codes[kept]).write("corner.las")
    cli("extract", "dtm", "corner.las", "-o", "dtm.tif")
    heights, x, y = raster("dtm.tif")
    assert np.isnan(heights[(x > 52) & (y > 42)]).all()
    assert np.isfinite(heights[(x < 44) | (y < 34)]).mean() > 0.995


def test_the_surface_has_roofs_and_the_canopy_has_no_pits(cli, tiles):
    for product in ("dsm", "chm"):
        cli("extract", product, "tiles", "-o", f"{product}.tif", "--resolution", 0.5)
    surface, x, y = raster("dsm.tif")
    np.testing.assert_allclose(
        surface[shapely.contains_xy(BLOCK.buffer(-1.5), x, y)], 209, atol=0.2
    )
    assert np.nanmin(surface) > 198
    canopy = raster("chm.tif")[0]
    gap = np.hypot(x - 118, y - 50)
    assert (canopy[gap < 3.5] > 11).mean() > 0.97 and np.nanmax(canopy[gap > 6.5]) == 0


def test_contours_are_whole_across_blocks_at_their_heights_and_never_cross(cli, tiles):
    for suffix in ("gpkg", "dxf"):
        cli("extract", "contours", "tiles", "-o", f"c.{suffix}", "--interval", 1)
    meta, lines, fields = layer("c.gpkg")
    assert meta["crs"] == "EPSG:32632"
    assert shapely.multilinestrings(lines).is_simple
    np.testing.assert_array_equal(fields["index"], fields["height"] % 5 == 0)
    for height in (202, 203, 204, 205):
        (ring,) = lines[fields["height"] == height]
        assert ring.is_closed
        assert np.abs(land(*np.array(ring.xy)) + 200 - height).max() < 0.35
    drawn = {(line.dxf.elevation, line.dxf.layer) for line in ezdxf.readfile("c.dxf").modelspace()}
    assert {(205, "INDEX_CONTOURS"), (204, "CONTOURS")} <= drawn


def test_outlines_have_right_angles_courtyards_and_heights_across_tiles(cli, tiles):
    cli("extract", "buildings", "tiles", "-o", "b.gpkg")
    _, outlines, fields = layer("b.gpkg")
    assert len(outlines) == 2
    for row, true, corners, height in zip(
        np.argsort(-fields["area"]), (BLOCK, HOUSE), (10, 7), (209, 204), strict=True
    ):
        outline = outlines[row]
        assert outline.is_valid and shapely.hausdorff_distance(outline, true) < 0.5
        assert shapely.get_num_coordinates(outline) == corners
        sides = np.diff(outline.exterior.coords, axis=0)
        assert np.abs((sides * np.roll(sides, 1, 0)).sum(1)).max() < 0.01
        assert fields["area"][row] == pytest.approx(true.area, rel=0.04)
        measured = [fields[name][row] for name in ("ground", "eave", "ridge")]
        assert measured == pytest.approx([200, height, height], abs=0.15)

    results = cli("extract", "buildings", "tiles", "-o", "each/", "--json").json
    assert sum(result["buildings"] for result in results) == 2
    feature = json.loads(Path("each/east_buildings.geojson").read_text())["features"][0]
    assert feature["geometry"]["coordinates"][0][0] == pytest.approx([9, 48.753], abs=0.01)


def test_feet_stay_feet(cli, town):
    las = make_las(town[0] / 0.3048, 1, "1.2", classification=town[1])
    with_keys(las, k3072=2992).write("feet.las")
    (result,) = edgeseg.extract("dsm", "feet.las", "dsm.tif", resolution=3)
    with rasterio.open("dsm.tif") as file:
        assert file.res == (3, 3) and file.crs.to_epsg() == 2992 and result["units"] == "ft"
        ((roof,),) = file.sample([(CORNER[:2] + (28, 30)) / 0.3048])
    assert roof == pytest.approx(209 / 0.3048, abs=0.5)


def test_a_raw_cloud_is_classified_first_and_says_so(cli, town):
    write_ply("raw.ply", town[0][20:])
    assert "classified first" in cli("extract", "dtm", "raw.ply", "-o", "dtm.tif", "--quiet").err
    heights, x, y = raster("dtm.tif")
    assert (
        np.abs(heights - 200 - land(x, y))[shapely.contains_xy(BLOCK.union(HOUSE), x, y)].max()
        < 1.5
    )


def test_a_narrow_road_has_contours_and_files_without_points_are_named(cli):
    x, y = np.random.default_rng(0).uniform(0, (200, 10), (8000, 2)).T
    Path("in").mkdir()
    make_las(np.c_[x, y, 0.2 + x / 20], classification=np.full(8000, 2)).write("in/road.las")
    make_las(np.empty((0, 3))).write("in/empty.las")
    Path("in/README.txt").write_text("Flown in May.")
    *skipped, done = cli("extract", "contours", "in", "-o", "c.dxf", "--interval", 1, "--json").json
    assert [one["status"] for one in skipped] == ["skipped"] * 2 and done["contours"] == 10


def test_a_rooms_classes_and_land_on_its_side_make_no_map(cli, town, room):
    write_ply("room.ply", room[0][::4])
    cli("segment", "room.ply", "--model", "indoor")
    assert "not ASPRS's" in cli("extract", "dtm", "room_classes.ply", "-o", "a.tif", status=1).err
    write_ply("y.ply", town[0][:, [0, 2, 1]], classification=town[1].astype("u1"))
    assert "z up" in cli("extract", "dtm", "y.ply", "-o", "a.tif", status=1).err


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("dtm -o a.tif --resolution 0", "above 0"),
        ("dtm -o a.tif --resolution 0.001", "larger --resolution"),
        ("dtm -o a.tif --resolution 900", "is larger than"),
        ("contours -o a.dxf --interval 0.0001", "Give a larger one"),
        ("contours -o a.dxf --format gpkg", "contradicts"),
        ("dtm -o a.dxf", "written as .tif"),
        ("dtm -o a.tif --interval 1", "is for contours"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(cli, tiles, call, cause):
    assert cause in cli("extract", *call.split(), "tiles", status=2).err
    assert [path.name for path in Path().iterdir()] == ["tiles"]


def test_laz_with_a_layer_for_each_field_gives_the_same_terrain_without_withheld_points(cli, town):
    points, codes = town
    is_withheld = np.arange(len(points)) % 50 == 0
    make_las(points[~is_withheld], 1, "1.2", classification=codes[~is_withheld]).write("plain.las")
    raised = points + np.outer(is_withheld, [0, 0, 5])
    make_las(raised, 8, "1.4", classification=codes, withheld=is_withheld).write("layers.laz")
    for name in ("plain.las", "layers.laz"):
        cli("extract", "dtm", name, "-o", f"{name}.tif", "--resolution", 1)
    np.testing.assert_allclose(raster("layers.laz.tif")[0], raster("plain.las.tif")[0], atol=0.01)
