"""The types that torch computes in."""

from __future__ import annotations

import torch

from ..machine import processor_has


def mixed_precision(device: torch.device | str) -> torch.autocast:
    """bfloat16 where the hardware multiplies in it; elsewhere it would be slower than float32."""
    device = torch.device(device)
    if device.type == "cuda":
        is_fast = torch.cuda.get_device_capability(device) >= (8, 0)  # older cards only emulate it
    else:
        is_fast = processor_has("avx512bf16")
    return torch.autocast(device.type, torch.bfloat16, enabled=is_fast)
