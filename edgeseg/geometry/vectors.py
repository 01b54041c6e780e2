"""Vectors along the last axis of an array."""

from __future__ import annotations

import numpy as np

_NEXT = np.array([1, 2, 0])


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if second.ndim == 1:  # far quicker
        return first @ second
    return np.einsum("...i,...i->...", first, second)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """On a few vectors, `np.cross` spends most of its time on checks."""
    turned = first * second.take(_NEXT, -1) - first.take(_NEXT, -1) * second
    return turned.take(_NEXT, -1)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths(vectors)[..., None] + 1e-300)


def across(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """What is left of the vectors without their parts along the unit `direction`."""
    return vectors - direction * dot(vectors, direction)[..., None]
