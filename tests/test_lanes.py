"""The vector type of the kernels against NumPy."""

import numba
import numpy as np
import pytest

from edgeseg.compiled import lanes, memory

rng = np.random.default_rng(0)
EVERY_OTHER = slice(1, 20, 2)


@pytest.mark.parametrize(
    ("function", "expected", "values"),
    [
        (lanes.log, np.log, np.geomspace(1e-20, 1e20, 1600)),
        (lanes.exp, np.exp, np.linspace(-3, 20, 1600)),
        (lanes.sigmoid, lambda x: 1 / (1 + np.exp(-x)), np.linspace(-20, 20, 1600)),
    ],
)
def test_the_series_are_close_to_numpys_functions(function, expected, values):
    @numba.njit
    def apply(values):
        for first in range(0, len(values), 16):
            memory.store(values, first, function(memory.load(values, first)))
        return values

    np.testing.assert_allclose(apply(values.astype("f4")), expected(values), rtol=2e-5, atol=1e-9)


def test_rows_are_sorted_in_every_lane():
    @numba.njit
    def sort(keys):
        memory.store(keys, 0, lanes.sort_rows(memory.load(keys, 0, 32), 1))
        return keys

    for keys in rng.integers(-50, 50, (100, 32, 16), "i4"):
        np.testing.assert_array_equal(sort(keys.copy()), np.sort(keys, 0))


@pytest.mark.parametrize("rows", [1, 21])
def test_blocks_stay_within_a_table_of_any_length(rows):
    @numba.njit
    def swap(table):
        for first in range(0, len(table), 16):
            block = memory.load_block(table, first, 19)
            memory.store_block(table, first, lanes.stack(block[1:], block[0]))

    whole = rng.random((rows + 16, 22), "f4")
    expected = whole.copy()
    expected[:rows, :19] = np.roll(whole[:rows, :19], -1, 1)
    swap(whole[:rows])
    np.testing.assert_array_equal(whole, expected)


def test_neighbours_are_gathered_and_measured_from_far_coordinates():
    @numba.njit
    def look(table, points, knn, out):
        theirs = memory.gather(table, knn, 1, EVERY_OTHER, 5)
        both = lanes.stack(theirs, memory.offsets(points, knn, 1, EVERY_OTHER, 7))
        memory.store(out, 0, lanes.stack(both, lanes.lane_sums(both)))

    table = rng.random((30, 5), "f4")
    points = rng.random((30, 3)) + 5e6
    knn = rng.integers(30, size=(2, 20), dtype="i4")
    out = np.empty((9, 16), "f4")
    look(table, memory.aligned(points, 1.0), knn, out)
    expected = np.c_[table, points - points[7]][knn[1, EVERY_OTHER]].T
    np.testing.assert_allclose(out[:8], np.pad(expected, ((0, 0), (0, 6))), rtol=1e-6)
    np.testing.assert_allclose(out[8], np.pad(expected.sum(1), (0, 8)), atol=1e-5)
