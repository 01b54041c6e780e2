"""The kernels behind a drawing, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from edgeseg.edges import courses
from edgeseg.edges.bundle import Bundle
from edgeseg.edges.entities import Arc, Circle, Line, Measures, Polyline, along
from edgeseg.edges.primitives import fit_line, fit_round
from edgeseg.edges.robust_fit import quantile, robust_fit
from edgeseg.geometry.reach import nearly_least_gap, pairs_within
from edgeseg.geometry.tree import DEPTH, build_tree
from edgeseg.geometry.triples import eigenvectors

MEASURES = Measures(0.1)
FAR = np.array([5e5, 5e6, 200])
X, Y, Z = np.eye(3)
TURNS = np.linspace(0, 14, 300)
ENTITIES = {
    "line": Line(MEASURES, FAR, FAR + np.array([3, 4, 12])),
    "arc": Arc(MEASURES, FAR, Z, FAR + 2 * X, FAR - 2 * Y),
    "circle": Circle(MEASURES, FAR, X, FAR + 2 * Y),
    "spiral": Polyline(MEASURES, FAR + np.c_[np.cos(TURNS), np.sin(TURNS), TURNS / 10]),
}


def test_lengths_are_those_of_the_figures():
    expected = [13, 3 * np.pi, 4 * np.pi, 14 * 1.01**0.5]
    assert [entity.length for entity in ENTITIES.values()] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ENTITIES)
def test_a_point_beside_an_entity_is_located_abreast_of_it(name):
    entity = ENTITIES[name]
    positions = np.linspace(0.01, 0.99, 50) * entity.length
    on_it, tangents = entity.at(positions), entity.tangents(positions)
    np.testing.assert_allclose((entity.at(positions + 1e-4) - on_it) / 1e-4, tangents, atol=0.05)
    aside = np.cross(tangents, np.random.default_rng(0).normal(size=(50, 3)))
    beside = on_it + 0.05 * aside / np.linalg.norm(aside, axis=1, keepdims=True)
    np.testing.assert_allclose(entity.locate(beside), positions, atol=5e-3)
    np.testing.assert_allclose(entity.gaps(beside), 0.05, atol=1e-3)


@pytest.mark.parametrize("name", ENTITIES)
def test_an_entity_comes_back_from_its_course(name):
    entity = ENTITIES[name]
    again = along(entity.course, MEASURES)
    assert type(again) is type(entity) and again.closed == (name == "circle")
    np.testing.assert_array_equal(again.path, entity.path)


@pytest.mark.parametrize("name", ["line", "arc", "circle"])
def test_a_fit_to_an_entitys_own_points_gives_it_back(name):
    entity = ENTITIES[name]
    points = courses.samples(entity.course, 20)
    if name == "line":
        fitted = fit_line(points, MEASURES)
    else:
        fitted = fit_round(points, MEASURES, entity.closed)
    np.testing.assert_allclose(courses.samples(fitted.course, 20), points, atol=1e-6, rtol=0)


@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.95, 1])
@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_quantiles_are_numpys_also_among_equal_values(count, share):
    values = np.random.default_rng(0).normal(size=count)
    for some in (values, values.round(), 0 * values):
        assert quantile(some.copy(), share) == pytest.approx(np.quantile(some, share))


def test_a_robust_fit_passes_over_outliers():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    values = 0.5 + 2 * x + rng.normal(0, 0.01, 400)
    values[:40] += 1
    table = np.array([np.ones(400), x, x * x, values])
    weights = np.ones(400)
    solution, _, noise = robust_fit(table, weights, np.array([9, 9, 1e-5]), np.ones(400, bool))
    np.testing.assert_allclose(solution, [0.5, 2, 0], atol=3e-3)
    assert noise == pytest.approx(0.011, rel=0.15) and not weights[:40].any()


def test_a_robust_fit_of_terms_that_are_mostly_zero_is_that_of_least_squares():
    x = np.linspace(0, 9, 503)
    hats = (1 - np.abs(x - np.arange(10)[:, None])).clip(0)
    values = np.sin(x) + np.random.default_rng(0).uniform(-0.1, 0.1, len(x))
    solution, residuals, _ = robust_fit(
        np.vstack([hats, values]), np.ones(len(x)), np.full(10, 9.0), np.ones(len(x), bool)
    )
    np.testing.assert_allclose(solution, np.linalg.lstsq(hats.T, values)[0], atol=0.02)
    np.testing.assert_allclose(residuals, values - solution @ hats, atol=1e-12)


@pytest.mark.parametrize("values", [(1, 2, 3), (0, 0, 1), (1e-14, 1, 1), (2, 2, 2), (0, 0, 0)])
def test_eigenvectors_make_a_matrix_diagonal(values):
    for turn in [np.eye(3)[::-1], *Rotation.random(20, 0).as_matrix()]:
        matrix = turn * values @ turn.T
        vectors = np.array(eigenvectors(matrix))
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(3), atol=1e-14)
        np.testing.assert_allclose(vectors @ matrix @ vectors.T, np.diag(values), atol=1e-14)


def test_a_bundles_samples_are_those_of_its_entities():
    entities = list(ENTITIES.values())
    points, owners = Bundle.of(entities).samples(2, 60)
    for index, entity in enumerate(entities):
        np.testing.assert_array_equal(points[owners == index], entity.samples(0.2, 60))


def test_pairs_within_reach_are_scipys_also_among_duplicates():
    rng = np.random.default_rng(0)
    targets = rng.random((700, 3))[rng.integers(700, size=1000)]
    queries, reaches = rng.random((50, 3)), rng.uniform(0, 0.3, 50)
    balls = cKDTree(targets).query_ball_point(queries, reaches, return_sorted=True)
    expected = [[query, target] for query, ball in enumerate(balls) for target in ball]
    assert np.column_stack(pairs_within(targets, queries, reaches)).tolist() == expected


def test_a_nearly_least_gap_keeps_within_its_slack():
    rng = np.random.default_rng(0)
    points, spots = rng.random((2000, 3)), rng.uniform(-1, 2, (100, 3))
    tree, pending = build_tree(points), np.empty(DEPTH, np.int32)
    found = [nearly_least_gap(tree, tuple(spot), 1.5, pending) for spot in spots]
    ratios = found / cKDTree(points).query(spots)[0]
    assert ratios.min() > 1 - 1e-9 and ratios.max() <= 1.5
