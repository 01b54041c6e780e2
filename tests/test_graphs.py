"""Components, forests and chains, against SciPy and by hand."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from edgeseg.geometry.graphs import chains, components, spanning_forest

NODES = 300


def random_pairs(count):
    pairs = np.sort(np.random.default_rng(count).integers(NODES, size=(count, 2)))
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def as_matrix(pairs, costs):
    return sparse.coo_array((costs, tuple(pairs.T.astype(np.int32))), (NODES, NODES))


@pytest.mark.parametrize("count", [0, 100, 250, 1000])
def test_components_and_forests_are_scipys(count):
    pairs = random_pairs(count)
    costs = np.random.default_rng(0).uniform(1, 2, len(pairs))
    graph = as_matrix(pairs, costs)
    expected = sparse.csgraph.connected_components(graph, directed=False)[1]
    np.testing.assert_array_equal(components(pairs, NODES), expected)
    forest = sparse.csgraph.minimum_spanning_tree(graph).tocoo()
    assert sorted(spanning_forest(pairs, costs, NODES).tolist()) == sorted(
        np.c_[forest.row, forest.col].tolist()
    )


@pytest.mark.parametrize("count", [0, 100, 250, 1000])
def test_chains_take_every_link_once(count):
    pairs = random_pairs(count)
    found = chains(np.r_[pairs, pairs[:9, ::-1]], NODES)
    links = [sorted(link) for chain in found for link in pairwise(chain.tolist())]
    assert sorted(links) == pairs.tolist()


def test_chains_run_between_ends_and_junctions_and_around_loops():
    lasso = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 2)]
    ring = [(6, 7), (7, 8), (8, 6)]
    found = [chain.tolist() for chain in chains(np.array(lasso + ring), 9)]
    assert found == [[0, 1, 2], [2, 3, 4, 2], [6, 7, 8, 6]]
