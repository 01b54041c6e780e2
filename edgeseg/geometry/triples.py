"""Single vectors in kernels: tuples of three floats, which cost no allocation."""

from __future__ import annotations

import math

import numpy as np

from ..compiled import in_place_kernel

Triple = tuple[float, float, float]
_SWEEPS = 6  # over all three pairs of axes


@in_place_kernel
def triple(values: np.ndarray, first: int) -> Triple:
    return values[first], values[first + 1], values[first + 2]


@in_place_kernel
def row_of(table: np.ndarray, row: int) -> Triple:
    return table[row, 0], table[row, 1], table[row, 2]


@in_place_kernel
def put(values: np.ndarray, first: int, a: Triple) -> None:
    values[first], values[first + 1], values[first + 2] = a


@in_place_kernel
def put_row(table: np.ndarray, row: int, a: Triple) -> None:
    table[row, 0], table[row, 1], table[row, 2] = a


@in_place_kernel
def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@in_place_kernel
def times(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@in_place_kernel
def stepped(start: Triple, way: Triple, amount: float) -> Triple:
    """`start + way * amount`."""
    return start[0] + way[0] * amount, start[1] + way[1] * amount, start[2] + way[2] * amount


@in_place_kernel
def in_plane(first: Triple, second: Triple, place: complex) -> Triple:
    """A place in the plane of two axes, as a vector in space."""
    return stepped(times(first, place.real), second, place.imag)


@in_place_kernel
def onto_plane(first: Triple, second: Triple, a: Triple) -> complex:
    """The reverse of `in_plane`."""
    return complex(dot(a, first), dot(a, second))


@in_place_kernel
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@in_place_kernel
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@in_place_kernel
def length(a: Triple) -> float:
    return math.sqrt(dot(a, a))


@in_place_kernel
def unit(a: Triple) -> Triple:
    return times(a, 1 / (length(a) + 1e-300))


@in_place_kernel
def across(a: Triple, direction: Triple) -> Triple:
    """What is left of it without its part along the unit `direction`."""
    return stepped(a, direction, -dot(a, direction))


@in_place_kernel
def eigenvectors(matrix: np.ndarray) -> tuple[Triple, Triple, Triple]:
    """Of a symmetric 3 x 3 matrix, that of the smallest eigenvalue first. They come from Jacobi's
    rotations, since LAPACK would have every drawing import SciPy.
    """
    a, b, c = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    for _ in range(3 * _SWEEPS):
        difference = _between(matrix, a, a) - _between(matrix, b, b)
        coupling = 2 * _between(matrix, a, b)
        # The tangent of the smaller of the two turns that uncouple them.
        turn = coupling / (
            difference + math.copysign(math.hypot(difference, coupling) + 1e-300, difference)
        )
        a, b, c = unit(stepped(b, a, -turn)), c, unit(stepped(a, b, turn))
    for _ in range(2):
        a, b = _in_order(matrix, a, b)
        b, c = _in_order(matrix, b, c)
    return a, b, c


@in_place_kernel
def _between(matrix: np.ndarray, a: Triple, b: Triple) -> float:
    """`a @ matrix @ b`."""
    return dot(a, (dot(row_of(matrix, 0), b), dot(row_of(matrix, 1), b), dot(row_of(matrix, 2), b)))


@in_place_kernel
def _in_order(matrix: np.ndarray, a: Triple, b: Triple) -> tuple[Triple, Triple]:
    return (a, b) if _between(matrix, a, a) <= _between(matrix, b, b) else (b, a)
