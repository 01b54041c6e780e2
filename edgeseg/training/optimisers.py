"""How weights are updated."""

from __future__ import annotations

from collections import defaultdict

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_DECAY = 0.02


def warm_hold_decay(share: float) -> float:
    return min(0.02 + share / 0.02, 1.0, (1.005 - share) / 0.75)


def muon_and_adam(
    net: nn.Module, rate: float, ends: tuple[str, ...]
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, on which it converges sooner than Adam. `ends` names the
    others.
    """
    hidden: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, weight in net.named_parameters():
        is_matrix = weight.ndim in (2, 4)  # a convolution's kernel counts as one
        (hidden if is_matrix and not name.startswith(ends) else others).append(weight)
    return [
        Muon(hidden, {"lr": rate}),
        torch.optim.AdamW(others, lr=rate, betas=(0.9, 0.98), weight_decay=0.0),
    ]


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024), with steps of AdamW's size. torch's own takes a matrix at a time
    in bfloat16, which most processors only emulate: there it costs a third of a training step, or
    more.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                by_shape[update.shape].append((weight, update))
        for shape, pairs in by_shape.items():
            weights, updates = zip(*pairs, strict=True)
            for weight, update in zip(weights, _orthogonalised(torch.stack(updates)), strict=True):
                weight.mul_(1 - group["lr"] * _DECAY).sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(shape) ** 0.5
                )


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz rounds, which bring all singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices
