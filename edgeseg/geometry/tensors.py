"""Kernels on tensors. The few that run between a network's layers have a twin in plain torch, for
other devices than the CPU.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass, replace
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from . import moments as compiled
from .knn import neighbours_of_all

P = ParamSpec("P")
R = TypeVar("R")
_plain = ContextVar("plain", default=False)


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run the GPU's code on CPU tensors too, to check it against the compiled kernels."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


def is_compiled(tensor: Tensor) -> bool:
    return tensor.is_cpu and not _plain.get()


def as_array(value: Any) -> Any:
    """What a kernel takes in place of a tensor. It shares the memory of one on the CPU."""
    if not isinstance(value, Tensor):
        return value
    return value.detach().cpu().contiguous().numpy()


def on_cpu(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A function of arrays as one of tensors. The results go to the first argument's device."""

    def call(*arguments: Any) -> Any:
        result = kernel(*map(as_array, arguments))
        if isinstance(result, tuple):
            return tuple(torch.from_numpy(part).to(arguments[0].device) for part in result)
        return None if result is None else torch.from_numpy(result).to(arguments[0].device)

    return call


def compiled_as(kernel: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """On the CPU, call `kernel` with arrays in place of the decorated function with tensors."""

    def decorate(plain: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(plain)
        def either(*arguments: Any) -> Any:
            return (on_cpu(kernel) if is_compiled(arguments[0]) else plain)(*arguments)  # type: ignore[call-arg]

        return either  # type: ignore[return-value]

    return decorate


def moved(batch: Any, device: torch.device) -> Any:
    """Arrays and tensors as tensors there, also in dataclasses, lists and tuples."""
    if isinstance(batch, Tensor | np.ndarray):
        return torch.as_tensor(batch, device=device)
    if is_dataclass(batch) and not isinstance(batch, type):
        return replace(batch, **{name: moved(part, device) for name, part in vars(batch).items()})
    if isinstance(batch, list | tuple):
        return getattr(batch, "_make", type(batch))(moved(part, device) for part in batch)
    return batch


neighbours = on_cpu(neighbours_of_all)
eigen = on_cpu(compiled.eigen)
