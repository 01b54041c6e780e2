"""The descriptions of a LAS point's extra bytes: 192 bytes for each field."""

from __future__ import annotations

import struct

import laspy
import numpy as np
from laspy.extradims import get_dtype_for_extra_dim, get_id_for_extra_dim_type
from laspy.vlrs.known import ExtraBytesVlr

from .source import unique_name

_SIZE = 192
MOST_FIELDS = 65535 // _SIZE
_TYPE = 2
_OPTIONS = 3
_NAME = slice(4, 36)
_TEXT = slice(160, 192)
_UNTYPED = 0  # its options byte holds the number of bytes
_MOST_UNTYPED = 7  # laspy takes the bits of a larger number for options, and fails
_LAST_TYPE = 30


def describe(name: str, kind: np.dtype) -> bytes:
    if kind.subdtype:
        return _description(name, _UNTYPED, kind.itemsize)
    return _description(name, get_id_for_extra_dim_type(kind), 0)


def _description(name: str, data_type: int, options: int) -> bytes:
    return struct.pack("<2xBB32s", data_type, options, name.encode()).ljust(_SIZE, b"\0")


def renamed(description: bytes, name: str) -> bytes:
    return _with_text(description, _NAME, name)


def _with_text(description: bytes, place: slice, text: str) -> bytes:
    whole_characters = text.encode()[:32].decode(errors="ignore").encode()
    return (
        description[: place.start] + whole_characters.ljust(32, b"\0") + description[place.stop :]
    )


def _text(description: bytes, place: slice) -> str:
    return description[place].partition(b"\0")[0].decode(errors="replace")


def descriptions_of(stored: bytes, size: int, taken: list[str]) -> dict[str, bytes]:
    """By name, descriptions for all `size` extra bytes of a point, in a form that laspy
    can read.
    """
    found: dict[str, bytes] = {}

    def free(name: str) -> str:
        return name if name not in (*taken, *found) else unique_name(name[:26], [*taken, *found])

    def add_untyped(name: str, count: int) -> None:
        for start in range(0, count, _MOST_UNTYPED):
            part = free(name if count <= _MOST_UNTYPED else f"{name[:24]}_from_{start}")
            found[part] = _description(part, _UNTYPED, min(count - start, _MOST_UNTYPED))

    for at in range(0, len(stored), _SIZE):
        description = stored[at : at + _SIZE]
        data_type = description[_TYPE]
        if data_type > _LAST_TYPE:
            break
        own = (
            description[_OPTIONS]
            if data_type == _UNTYPED
            else get_dtype_for_extra_dim(data_type).itemsize
        )
        if own > size:
            break
        size -= own
        name = _text(description, _NAME).replace("\ufffd", "_") or "unnamed"
        if data_type == _UNTYPED and not 0 < own <= _MOST_UNTYPED:
            add_untyped(name, own)
        else:
            name = free(name)
            found[name] = _with_text(renamed(description, name), _TEXT, _text(description, _TEXT))
    add_untyped("ExtraBytes", size)
    return found


def point_format_with(number: int, descriptions: dict[str, bytes]) -> laspy.PointFormat:
    record = ExtraBytesVlr()
    record.parse_record_data(b"".join(descriptions.values()))
    point_format = laspy.PointFormat(number)
    for dimension in record.type_of_extra_dims():
        point_format.add_extra_dimension(dimension)
    return point_format
