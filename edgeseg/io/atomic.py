"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A hidden name beside `path` to write to. It takes the place of `path` once the block has
    succeeded.
    """
    draft = path.with_name(f".edgeseg-{secrets.token_hex(6)}.part")
    try:
        yield draft
        with open(draft, "r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
