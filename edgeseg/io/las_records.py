"""The layout of a LAS file's header and records, read before laspy sees the file.

Sizes that the file has no room for are refused before anything is allocated for them. What other
readers accept and laspy does not is patched, as the file is read; the file itself stays as it is.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

EXTRA_BYTES_RECORD = ("LASF_Spec", 4)
HIDDEN_USER = "hidden"  # in place of an extra-bytes record's user id: `las_extra_bytes` reads those
_LASZIP_RECORD = (b"laszip encoded", 22204)
_POINTWISE = 1  # LASzip's first compressor, from before chunks
_HEADER_SIZES = {2: 227, 3: 235, 4: 375}  # by minor version
# Places in the header.
_MINOR_VERSION = 25
_HEADER_SIZE = 94
_EXTENDED_RECORDS = 235
_USER_ID = 16  # bytes


class UnreadableError(Exception):
    """Its text completes a sentence that starts with the file's name."""


class Record(NamedTuple):
    user_at: int  # the place of its user id
    user: bytes
    number: int
    data_at: int
    size: int


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = file.seek(0, 2)

    def check(self, fits: bool) -> None:
        if not fits:
            raise UnreadableError(
                "is cut off or damaged: its header promises more than it holds. "
                "Copy or download it again."
            )

    def numbers(self, at: int, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.bytes(at, struct.calcsize(layout)))

    def bytes(self, at: int, size: int) -> bytes:
        self.check(0 <= at <= self.size - size)
        self.file.seek(at)
        return self.file.read(size)

    def minor_version(self) -> int:
        """Some writers name a later version than their header has the fields of."""
        (named,) = self.numbers(_MINOR_VERSION, "<B")
        (size,) = self.numbers(_HEADER_SIZE, "<H")
        if size >= _HEADER_SIZES.get(named, 0):
            return named
        return max(
            (minor for minor, least in _HEADER_SIZES.items() if size >= least), default=named
        )

    def records(self) -> Iterator[Record]:
        header_size, points_at, count = self.numbers(_HEADER_SIZE, "<HII")
        self.check(_HEADER_SIZES[2] + 54 * count <= points_at <= self.size)
        yield from self._chain(header_size, count, "<HH")
        if self.minor_version() >= 4:
            first, count = self.numbers(_EXTENDED_RECORDS, "<QI")
            yield from self._chain(first, count, "<HQ")

    def _chain(self, at: int, count: int, layout: str) -> Iterator[Record]:
        for _ in range(count):
            number, size = self.numbers(at + 2 + _USER_ID, layout)
            data_at = at + 2 + _USER_ID + struct.calcsize(layout) + 32
            self.check(data_at + size <= self.size)
            yield Record(
                at + 2, self.bytes(at + 2, _USER_ID).partition(b"\0")[0], number, data_at, size
            )
            at = data_at + size


@dataclass
class Repairs:
    patches: dict[int, bytes] = field(default_factory=dict)  # by their place in the file
    user_ids: dict[bytes, bytes] = field(default_factory=dict)  # the true one for each stand-in
    descriptions: bytes = b""  # of the extra bytes, from all records

    @classmethod
    def of(cls, path: Path) -> Repairs:
        repairs = cls()
        with open(path, "rb") as file:
            reader = _Reader(file)
            repairs.patches[_MINOR_VERSION] = bytes([reader.minor_version()])
            for record in reader.records():
                repairs._mend(record, reader)
            _check_chunk_table(reader)
        return repairs

    def _mend(self, record: Record, reader: _Reader) -> None:
        if (record.user, record.number) == _LASZIP_RECORD and reader.numbers(
            record.data_at, "<H"
        ) == (_POINTWISE,):
            raise UnreadableError(
                "is LAZ from before chunks, which the LAZ library cannot read. "
                "Compress it anew with a recent LASzip or PDAL."
            )
        if (record.user.decode("latin-1"), record.number) == EXTRA_BYTES_RECORD:
            self.descriptions += reader.bytes(record.data_at, record.size - record.size % 192)
            self.patches[record.user_at] = HIDDEN_USER.encode().ljust(_USER_ID, b"\0")
        # Laspy would cut that short.
        elif not record.user.isascii() or len(record.user) == _USER_ID:
            stand_in = f"stand-in {len(self.user_ids)}".encode()
            self.user_ids[stand_in] = record.user
            self.patches[record.user_at] = stand_in.ljust(_USER_ID, b"\0")

    def open(self, path: Path) -> BinaryIO:
        return io.BufferedReader(_Patched(path, self.patches))

    def restore_user_ids(self, output: BinaryIO) -> None:
        for record in list(_Reader(output).records()):
            if record.user in self.user_ids:
                output.seek(record.user_at)
                output.write(self.user_ids[record.user].ljust(_USER_ID, b"\0"))


def _check_chunk_table(reader: _Reader) -> None:
    points_at, _, point_format, _, count = reader.numbers(_HEADER_SIZE + 2, "<IIBHI")
    if reader.minor_version() >= 4:
        (count,) = reader.numbers(_EXTENDED_RECORDS + 12, "<Q")
    if point_format & 0x80 and count:
        (table,) = reader.numbers(points_at, "<q")
        table = reader.numbers(reader.size - 8, "<q")[0] if table == -1 else table
        reader.check(table == points_at or reader.numbers(table + 4, "<I")[0] <= reader.size)


class _Patched(io.RawIOBase):
    def __init__(self, path: Path, patches: dict[int, bytes]) -> None:
        self._file = io.FileIO(path)
        self._patches = patches

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: WriteableBuffer) -> int:
        start = self._file.tell()
        size = self._file.readinto(buffer) or 0
        for at, patch in self._patches.items():
            first = max(at, start)
            last = min(at + len(patch), start + size)
            if first < last:
                memoryview(buffer).cast("B")[first - start : last - start] = patch[
                    first - at : last - at
                ]
        return size
