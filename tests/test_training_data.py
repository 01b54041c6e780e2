"""What is done to real data before a model learns from it."""

import numpy as np
import pytest
from samples import cube, write_ply
from scipy.spatial import cKDTree

from edgeseg.edges.parts import read_part
from edgeseg.io.spool import Spool
from edgeseg.synthetic.scans import scan_whole
from edgeseg.synthetic.scenes.landscape import BUILDING
from edgeseg.synthetic.scenes.town import random_town
from edgeseg.synthetic.sensors.airborne import fly
from edgeseg.synthetic.solids import box, union
from edgeseg.training.augment.objects import ObjectAugmenter
from edgeseg.training.augment.terrain import TerrainAugmenter
from edgeseg.training.edge_data import EdgeData
from edgeseg.training.roughness import Roughness
from edgeseg.training.sites import Points, Site, Window

BITS = {"ground": 1, "vegetation": 2, "water": 4, "building": 8, "bridge": 16, "wire": 32}


@pytest.mark.parametrize("noise", [0.0, 0.4, 1.0])
def test_a_swatch_holds_the_noise_of_a_curved_surface_in_any_unit(noise):
    rng = np.random.default_rng(0)
    spots = rng.uniform(-20, 20, (1600, 2))
    spots = spots[np.hypot(*spots.T) < 17]
    heights = (spots**2).sum(1) / 200 + rng.normal(size=len(spots)) * noise
    swatch = Roughness.of(np.c_[heights, spots] * 1000)
    assert swatch.depth == pytest.approx(noise, abs=0.07)

    scan = scan_whole(union([box(np.zeros(3), np.full(3, 30.0))]), rng, 5400)
    steps = swatch.over(scan, rng).points - scan.points
    assert np.abs(np.cross(steps, scan.normal)).max() < 1e-9
    assert 0.65 * noise <= (steps * scan.normal).sum(1).std() <= 1.3 * noise + 0.07


def test_weak_data_measures_the_faces_of_a_scan_and_not_its_edges(tmp_path):
    write_ply(tmp_path / "cube.ply", cube(30_000, noise=0.3)[0])
    data = EdgeData([tmp_path / "cube.ply"], [tmp_path / "cube.ply"], weak=True)
    heights = [
        ((scan.points - scan.clean) * scan.normal).sum(1) for scan in data.held_out()["roughened"]
    ]
    assert np.nanstd(np.concatenate(heights)) == pytest.approx(0.3, abs=0.06)


def test_a_stored_mesh_without_curves_gets_its_creases(tmp_path):
    corners = union([box(np.zeros(3), np.ones(3))]).corners
    np.savez(
        tmp_path / "a.npz",
        vertices=corners.reshape(-1, 3),
        triangles=np.arange(corners.size // 3).reshape(-1, 3),
    )
    assert read_part(tmp_path / "a.npz").lengths.sum() == pytest.approx(12)


@pytest.mark.parametrize("seed", range(5))
def test_a_flood_puts_level_water_under_all_the_land_that_is_left(seed):
    rng = np.random.default_rng(seed)
    spots = rng.uniform(-40, 40, (6000, 2))
    is_tree = rng.random(6000) < 0.3
    hill = Points(
        np.c_[spots, spots[:, 0] / 2 + 15 * is_tree], np.zeros((6000, 9), np.float32), 1 + is_tree
    )
    window = Window(hill, hill[:0], 1.0, 40.0)
    ObjectAugmenter(lambda name: BITS.get(name, 0), 0.5).flood(window, rng)
    water, land = (
        window.inner.points[(window.inner.allowed == BITS["water"]) == wet] for wet in (True, False)
    )
    assert len(water) and abs(np.polyfit(water[:, 0], water[:, 2], 1)[0]) < 0.03
    assert land[:, 2].min() > water[:, 2].mean() - 0.3 and land[:, 0].min() > water[:, 0].max() - 6


def _field(rng, house=False):
    spots = rng.uniform(-150, 150, (20_000, 2))
    roof = house & (np.abs(spots) < 12).all(1)
    land = Points(
        np.c_[spots, 10.0 * roof],
        np.zeros((20_000, 9), np.float32),
        np.where(roof, BITS["building"], 1),
    )
    inner = (np.abs(spots) < 60).all(1)
    return Window(land[inner], land[~inner], 1.0, 60.0)


def test_a_bridge_laid_over_real_land_stands_above_what_lies_beside_it():
    clearances = []
    for seed in range(12):
        window = _field(rng := np.random.default_rng(seed))
        TerrainAugmenter(BITS.get, 0.5).span(window, rng)
        land = window.inner + window.around
        deck, rest = (land.points[(land.allowed == BITS["bridge"]) == on] for on in (True, False))
        if len(deck) > 20:
            beside = rest[cKDTree(deck[:, :2]).query(rest[:, :2])[0] < 8]
            clearances.append((np.median(deck[:, 2]) - beside[:, 2].min()) * 0.5)
    assert 6 <= len(clearances) < 12, "some are dams"
    assert min(clearances) > 0.5


@pytest.mark.parametrize("has_returns", [True, False])
def test_beams_split_at_the_edge_of_a_laid_bridge_where_the_survey_has_returns(has_returns):
    decks = []
    for seed in range(12):
        window = _field(rng := np.random.default_rng(seed))
        window.inner.attributes[:, 4] = window.around.attributes[:, 4] = has_returns
        TerrainAugmenter(BITS.get, 0.5).span(window, rng)
        decks.append(window.inner.attributes[window.inner.allowed == BITS["bridge"], 2])
    split = np.concatenate(decks).mean()
    assert 0.005 < split < 0.3 if has_returns else split == 0


def test_a_plain_keeps_its_surveys_returns_and_splits_beams_only_at_the_edges_of_halls():
    lands = []
    for seed in range(12):
        window = _field(rng := np.random.default_rng(seed))
        window.inner.attributes[:, 4] = window.around.attributes[:, 4] = 1
        ObjectAugmenter(BITS.get, 0.5).level(window, rng)
        lands.append(window.inner + window.around)
    land = sum(lands[1:], lands[0])
    roof = land.allowed == BITS["building"]
    assert land.attributes[:, 4].all() and not land.attributes[~roof, 2].any()
    assert 0 < land.attributes[roof, 2].mean() < 0.1


def test_a_simulated_beam_goes_on_past_the_edge_of_a_roof():
    rng = np.random.default_rng(1)
    survey = fly(random_town(rng, 120.0), 4.0, rng)
    number, count = survey.returns[survey.classes == BUILDING].T
    assert len(number) > 1000 and 0.005 < (number < count).mean() < 0.3


@pytest.mark.parametrize("seed", range(5))
def test_a_house_stays_upright_and_above_ground_when_its_land_is_made_steep(seed):
    window = _field(rng := np.random.default_rng(seed), house=True)
    TerrainAugmenter(lambda name: BITS.get(name, 0), 0.5).steepen(window, rng)
    roof, ground = (
        window.inner.points[window.inner.allowed == BITS[name]] for name in ("building", "ground")
    )
    assert np.ptp(ground[:, 2]) > 2 and np.ptp(roof[:, 2]) < 1e-9
    assert roof[0, 2] > np.median(ground[(np.abs(ground[:, :2]) < 16).all(1), 2])


def test_pasted_wires_follow_the_slope_and_stop_at_a_house():
    rng = np.random.default_rng(0)
    hung = []
    line = Points(
        np.linspace((-150, 0, 8), (150, 0, 8), 3000),
        np.zeros((3000, 9), np.float32),
        np.full(3000, 32),
    )
    town = Site("town", Spool())
    town.add((flat := _field(rng)).inner + flat.around + line, rng)
    for _ in range(8):
        window = _field(rng, house=True)
        window.inner.points[:, 2] += window.inner.points[:, 0] / 4
        ObjectAugmenter(lambda name: BITS.get(name, 0), 0.5).paste(window, town.measure(), 0.2, rng)
        hung.append(window.inner.points[window.inner.allowed == BITS["wire"]])
    x, _, z = np.concatenate(hung).T
    assert len(x) > 1000 and np.abs(x).min() > 11
    np.testing.assert_allclose(z - x / 4, 8, atol=0.01)


@pytest.mark.parametrize("side", [20, 500])
def test_a_quarter_of_a_tile_is_held_out_however_small_it_is(side):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, side, (8000, 3)) + [1e6, 0, 0]
    # A rare class does not pull the cut its way.
    allowed = np.where(points[:, 0] < 1e6 + 0.02 * side, 2, 1)
    site = Site("tile", Spool(1 << 20))
    site.add(Points(points, np.zeros((8000, 9), np.float32), allowed), rng)
    kept, held = (part.window(points[0], side, 1.0).points for part in site.measure().cut(0.25))
    assert len(kept) + len(held) == 8000
    assert kept[:, 0].max() < held[:, 0].min()
    assert len(held) == pytest.approx(2000, rel=0.3)
