"""The spatial GCN (Khan, Shi, Shahzad and Zhu, 2020): PointNet features, then Chebyshev graph
convolutions.
"""

from __future__ import annotations

import warnings
from itertools import pairwise

import numpy as np
import scipy
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.tensors import compiled_as, neighbours
from .published_settings import GcnSettings

NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
DROPPED = 256 + 128  # channels that dropout acts on


def scaled_laplacian(blocks: Tensor, k: int) -> Tensor:
    """One sparse matrix for (b, n, 3) blocks. w = exp(-d^2 / 2 sigma^2) over the k nearest, made
    symmetric, with sigma the mean distance to the k-th; L = I - D^-1/2 W D^-1/2. Its eigenvalues
    lie in [0, 2], so L - I has them in [-1, 1].
    """
    total = blocks.shape[0] * blocks.shape[1]
    size = blocks.shape[1]
    knn = torch.cat(
        [
            neighbours(block.double(), k + 1)[:, 1:] + index * size
            for index, block in enumerate(blocks)
        ]
    )
    steps = (
        blocks.flatten(0, 1).float().index_select(0, knn.flatten()).view(-1, size, k, 3)
        - blocks[:, :, None].float()
    )
    squares = steps.square_() @ steps.new_ones(3)
    sigma = squares[..., -1].sqrt().mean(1)[:, None, None] + 1e-12
    starts, columns, weights = _symmetric(
        (-0.5 * squares / sigma**2).exp().view(total, k), knn.int()
    )
    counts = starts.diff()
    scale = (torch.segment_reduce(weights, "sum", lengths=counts) + 1e-12) ** -0.5
    weights = -weights * scale.index_select(0, columns) * scale.repeat_interleave(counts)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that this layout is beta
        return torch.sparse_csr_tensor(starts, columns, weights, (total, total))


def _symmetric_by_scipy(weights: np.ndarray, knn: np.ndarray) -> tuple[np.ndarray, ...]:
    starts = np.arange(0, knn.size + 1, knn.shape[1], dtype=np.int32)
    graph = scipy.sparse.csr_array((weights.ravel(), knn.ravel(), starts), (len(knn), len(knn)))
    graph = graph.maximum(graph.T).T.tocsr()  # transposing sorts each row's columns
    return graph.indptr, graph.indices, graph.data


@compiled_as(_symmetric_by_scipy)
def _symmetric(weights: Tensor, knn: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The row starts, columns and weights of a graph that has every link both ways."""
    total = len(knn)
    rows = torch.arange(total, device=knn.device)[:, None]
    links = torch.cat([rows * total + knn, knn.long() * total + rows]).flatten()
    links, inverse = links.unique(return_inverse=True)
    merged = weights.new_zeros(len(links)).scatter_reduce_(
        0, inverse, weights.flatten().repeat(2), "amax"
    )
    starts = torch.searchsorted(links, torch.arange(total + 1, device=knn.device) * total)
    return starts.int(), (links % total).int(), merged


class _Symmetric(torch.autograd.Function):
    """matrix @ values, for a symmetric matrix: its gradient needs no sparse transpose."""

    @staticmethod
    def forward(
        context: torch.autograd.function.FunctionCtx, matrix: Tensor, values: Tensor
    ) -> Tensor:
        context.matrix = matrix  # type: ignore[attr-defined]
        with torch.autocast(values.device.type, enabled=False):
            return matrix @ values

    @staticmethod
    def backward(
        context: torch.autograd.function.FunctionCtx, gradient: Tensor
    ) -> tuple[None, Tensor]:  # type: ignore[override]
        return None, context.matrix @ gradient.contiguous()  # type: ignore[attr-defined]


class Chebyshev(nn.Module):
    """y = sum over k < order of T_k W_k, where T_0 = x, T_1 = Lx and T_k = 2 L T_(k-1)
    - T_(k-2).
    """

    def __init__(self, inputs: int, outputs: int, order: int) -> None:
        super().__init__()
        self.order = order
        self.mix = nn.Linear(inputs * order, outputs)

    def forward(self, values: Tensor, laplacian: Tensor) -> Tensor:
        terms = [values.float()]
        for _ in range(1, self.order):
            spread = _Symmetric.apply(laplacian, terms[-1])
            terms.append(spread if len(terms) == 1 else 2 * spread - terms[-2])
        return self.mix(torch.cat(terms, 1))


class SpatialGcn(nn.Module):
    """`waves` is how many octaves of sines and cosines come with each coordinate. With them, the
    first layer can tell a table top from a shelf by a few centimetres of height, which otherwise
    takes it long to learn.
    """

    def __init__(self, settings: GcnSettings, classes: int) -> None:
        super().__init__()
        self.waves = settings.waves
        inputs = 3 + 6 * settings.waves

        def normed(width: int) -> nn.Sequential:
            return nn.Sequential(NORMS[settings.norm](width), nn.ReLU(inplace=True))

        widths = [] if settings.variant == "gcn-only" else [inputs, 64, 64, 128, 256]
        self.pointnet = nn.ModuleList(
            nn.Sequential(nn.Linear(a, b), *normed(b)) for a, b in pairwise(widths)
        )
        self.join = nn.Linear(64 + 256, 64) if widths else None
        order = 1 if settings.variant == "pointnet-only" else settings.order
        self.graph = nn.ModuleList(
            Chebyshev(a, b, order)
            for a, b in ((64 + 3 if widths else inputs, 64), (64, 64), (64, 128))
        )
        self.after = nn.ModuleList(normed(width) for width in (64, 64, 128))
        self.heads = nn.Linear(128, classes)

    def forward(self, blocks: Tensor, laplacian: Tensor, dropout: Tensor | None = None) -> Tensor:
        """(b, n, 3) coordinates in block widths -> (b, n, classes) logits. `dropout` is (b, 1,
        DROPPED) factors, for the block's global features and for its points' last ones.
        """
        size = blocks.shape[:2]
        points = blocks.float().flatten(0, 1)
        for_whole, for_last = (1, 1) if dropout is None else dropout.split([256, 128], 2)
        phases = (
            points[:, None]
            * torch.pi
            * 2 ** torch.arange(self.waves, device=points.device)[:, None]
        ).flatten(1)
        values = torch.cat([points, phases.sin(), phases.cos()], 1)
        if self.join:
            layers = [values]
            for layer in self.pointnet:
                layers.append(layer(layers[-1]))
            whole = layers[-1].unflatten(0, size).max(1, keepdim=True).values * for_whole
            # The block's half is the same for all its points.
            own, shared = self.join.weight.split([64, 256], 1)
            joined = functional.linear(layers[2], own).unflatten(0, size)
            joined = joined + functional.linear(whole, shared, self.join.bias)
            values = torch.cat([points, joined.relu_().flatten(0, 1)], 1)
        for convolution, after in zip(self.graph, self.after, strict=True):
            values = after(convolution(values, laplacian))
        return self.heads(values.unflatten(0, size) * for_last).float()


def as_block(points: Tensor, centre: Tensor, side: float) -> Tensor:
    """Measured from the block's middle and from its floor, in block widths."""
    return (points - torch.cat([centre[:2], points[:, 2].quantile(0.01)[None]])) / side
