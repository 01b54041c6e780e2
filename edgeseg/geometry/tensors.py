"""The geometry kernels on tensors: compiled on the CPU, and plain torch on any other device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from . import moments as compiled
from .knn import nearest
from .tree import build_tree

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


def compiled_as(kernel: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """On the CPU, call `kernel` with arrays in place of the decorated function with tensors."""

    def decorate(plain: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(plain)
        def either(*arguments: Any) -> Any:
            if not is_compiled(arguments[0]):
                return plain(*arguments)  # type: ignore[call-arg]
            result = kernel(
                *(
                    a.detach().contiguous().numpy() if isinstance(a, Tensor) else a
                    for a in arguments
                )
            )
            return (
                tuple(map(torch.from_numpy, result))
                if isinstance(result, tuple)
                else torch.from_numpy(result)
            )

        return either  # type: ignore[return-value]

    return decorate


def sorted_neighbours(points: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct points (m, 3) in spatial order, each input's row among them, and (m, k)
    neighbours. For any device the CPU searches: a few cores outrun plain torch on a large GPU.
    """
    tree = build_tree(points.detach().cpu().numpy())
    distinct, inverse, knn = (
        torch.from_numpy(array).to(points.device)
        for array in (tree.points, tree.inverse, nearest(tree, k))
    )
    return distinct, inverse, knn


def neighbours(points: Tensor, k: int) -> Tensor:
    """(n, k) neighbours, nearest first, of points that keep their order."""
    distinct, inverse, knn = sorted_neighbours(points, k)
    source = inverse.new_empty(len(distinct))
    source[inverse] = torch.arange(len(points), dtype=inverse.dtype, device=inverse.device)
    return source.index_select(0, knn.index_select(0, inverse).view(-1)).view(-1, k)


@compiled_as(compiled.moments)
def moments(points: Tensor, knn: Tensor) -> Tensor:
    offsets = (points[knn] - points[:, None]).float()
    mean = offsets.mean(1)
    x, y, z = (offsets - mean[:, None]).unbind(2)
    return torch.cat(
        [
            mean,
            torch.stack(
                [(a * b).mean(1) for a, b in ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z))], 1
            ),
        ],
        1,
    )


def widen(points: Tensor, moment: Tensor, knn: Tensor) -> Tensor:
    """The moments of the neighbours' neighbourhoods taken together: a wider scale without a wider
    search.
    """
    within = average(moment, knn)
    within[:, :3] = moment[:, :3]
    return moments(points + moment[:, :3], knn).add_(within)


@compiled_as(compiled.average)
def average(values: Tensor, knn: Tensor) -> Tensor:
    return values[knn].mean(1)


@compiled_as(compiled.eigen)
def eigen(moment: Tensor) -> tuple[Tensor, Tensor]:
    xx, yy, zz, d, e, f = moment[:, 3:].double().T
    trace = xx + yy + zz + 1e-37
    a = xx / trace - 1 / 3
    b = yy / trace - 1 / 3
    c = zz / trace - 1 / 3
    d = d / trace
    e = e / trace
    f = f / trace
    p = ((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6).sqrt() + 1e-30
    r = -(a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)) / (2 * p**3)
    angle = r.clamp(-1, 1).acos() / 3
    least = -2 * p * angle.cos()
    spread = 3**0.5 * p * angle.sin()
    values = (torch.stack([least, -least / 2 - spread, -least / 2 + spread]) + 1 / 3).clamp(
        min=0
    ) * trace
    a, b, c = a - least, b - least, c - least
    aa, bb, cc = b * c - f * f, a * c - e * e, a * b - d * d
    ab, ac, bc = e * f - d * c, d * f - e * b, d * e - a * f
    normals = torch.where(aa >= bb, torch.stack([aa, ab, ac]), torch.stack([ab, bb, bc]))
    normals = torch.where(torch.maximum(aa, bb) > cc, normals, torch.stack([ac, bc, cc + 1e-30]))
    return values.float(), (normals / (normals.square().sum(0) + 1e-90).sqrt()).float()
