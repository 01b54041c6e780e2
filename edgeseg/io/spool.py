"""Arrays put aside for later: in memory while they are few, then in a temporary file."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, SupportsInt

import numpy as np


class Piece(NamedTuple):
    start: int  # in bytes, within `held` or else the file
    rows: int
    dtype: np.dtype
    held: np.ndarray | None

    def part(self, first: SupportsInt, rows: SupportsInt) -> Piece:
        return self._replace(start=self.start + int(first) * self.dtype.itemsize, rows=int(rows))


class Spool:
    """Safe across threads. The file has no name, so it goes with the process, however that ends.
    A piece in memory gives its room back when it is dropped.
    """

    def __init__(self, memory: int = 32 << 20) -> None:
        self._room = memory
        self._lock = threading.RLock()  # a piece may be collected while another is put
        self._files = ExitStack()
        self.close = weakref.finalize(self, self._files.close)

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile(prefix="edgeseg-"))

    def put(self, rows: np.ndarray, instead_of: Piece | None = None) -> Piece:
        """`rows` is one-dimensional, and usually structured. It is not copied, so must not change
        later. They may take the place of a piece that is no smaller, and that is then lost.
        """
        data = np.ascontiguousarray(rows).view(np.uint8)
        with self._lock:
            fits = instead_of.held is not None if instead_of else len(data) <= self._room
            if fits:
                self._change_room(-len(data))
                weakref.finalize(data, self._change_room, len(data))
                return Piece(0, len(rows), rows.dtype, data)
            start = self._file.seek(instead_of.start) if instead_of else self._file.seek(0, 2)
            self._file.write(data.data)
            self._file.flush()
        return Piece(start, len(rows), rows.dtype, None)

    def _change_room(self, size: int) -> None:
        with self._lock:
            self._room += size

    def get(self, *pieces: Piece) -> np.ndarray:
        """Pieces of one type, joined."""
        rows = np.empty(sum(piece.rows for piece in pieces), pieces[0].dtype)
        at = 0
        for piece in pieces:
            target = rows[at : at + piece.rows].view(np.uint8)
            at += piece.rows
            if piece.held is not None:
                target[:] = piece.held[piece.start : piece.start + len(target)]
            elif sys.platform == "linux":  # forked processes share the file's position
                os.preadv(self._file.fileno(), [target.data], piece.start)
            else:
                with self._lock:
                    self._file.seek(piece.start)
                    self._file.readinto(target.data)
        return rows


@contextmanager
def scratch_file() -> Iterator[Path]:
    """A path to write to and read from. On Linux its file has no name, and goes with
    the process.
    """
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with tempfile.TemporaryFile(prefix="edgeseg-") as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory(prefix="edgeseg-") as folder:
            yield Path(folder, "scratch")
