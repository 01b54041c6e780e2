"""Arrays put aside for later: in memory while they are few, then in a temporary file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from typing import NamedTuple, SupportsInt

import numpy as np


class Piece(NamedTuple):
    start: int  # in bytes
    rows: int
    dtype: np.dtype

    def part(self, first: SupportsInt, rows: SupportsInt) -> Piece:
        return Piece(self.start + int(first) * self.dtype.itemsize, int(rows), self.dtype)


class Spool:
    """Safe across threads. The file has no name, so it goes with the process, however that ends."""

    def __init__(self, memory: int = 128 << 20) -> None:
        self._file = tempfile.SpooledTemporaryFile(memory, prefix="edgeseg-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def put(self, rows: np.ndarray) -> Piece:
        """`rows` is one-dimensional, and usually structured."""
        with self._lock:
            start = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(rows).view(np.uint8).data)
        return Piece(start, len(rows), rows.dtype)

    def get(self, *pieces: Piece) -> np.ndarray:
        """Pieces of one type, joined."""
        rows = np.empty(sum(piece.rows for piece in pieces), pieces[0].dtype)
        at = 0
        for piece in pieces:
            with self._lock:
                self._file.seek(piece.start)
                self._file.readinto(rows[at : at + piece.rows].view(np.uint8).data)
            at += piece.rows
        return rows
