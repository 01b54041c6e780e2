"""Vectors along the last axis of an array."""

from __future__ import annotations

import numpy as np


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths(vectors)[..., None] + 1e-300)


def across(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """What is left of the vectors without their parts along the unit `direction`."""
    return vectors - direction * dot(vectors, direction)[..., None]
