"""Choosing between the CPU and a GPU. Where there is no GPU, torch is not imported for that."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import runpy
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from .errors import UsageError

_torch_threads: list[int] = []  # as they were each time that they were cut to one


@cache
def has_gpu() -> bool:
    """Whether torch was built for GPUs and their driver has one."""
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        return False
    built_for = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if built_for.get("hip"):  # AMD's, which torch calls CUDA too
        return Path("/dev/kfd").exists()
    if built_for.get("cuda"):
        with suppress(OSError):
            return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0
    return False


def pick_device(name: str) -> str:
    """By torch's name for it."""
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {name}.")
    if name == "cpu" or (name == "auto" and not has_gpu()):
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        if name == "auto":
            return "cpu"
        raise UsageError(
            "--device cuda was asked for, but torch finds no CUDA device. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    # torchrun numbers a machine's processes in this variable, and edgeseg numbers Dask's workers.
    card = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    if not (fault := _fault_of(card)):
        return card
    if name == "cuda":
        raise UsageError(f"this torch cannot use the GPU ({fault}). Use --device cpu.")
    warnings.warn(f"this torch cannot use the GPU ({fault}), so the CPU is used", stacklevel=1)
    return "cpu"


def keep_torch_to_one_thread() -> None:
    """edgeseg's own threads each take a chunk or a batch."""
    import torch

    _torch_threads.append(torch.get_num_threads())
    torch.set_num_threads(1)


@contextmanager
def torch_threads_restored() -> Iterator[None]:
    """For the caller's own use of torch, if a network within the block runs in it."""
    _torch_threads.clear()
    try:
        yield
    finally:
        for count in _torch_threads[:1]:
            sys.modules["torch"].set_num_threads(count)


def kind_of(device: str) -> str:
    return device.partition(":")[0]


@cache
def _fault_of(card: str) -> str | None:
    """torch also lists cards that it has no code for, and those that are full."""
    import torch

    try:
        square = torch.ones(8, 8, device=card)
        (square @ square).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
