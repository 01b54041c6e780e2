"""Reading LAS, LAZ and COPC."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..cloud import Cloud
from ..errors import EdgesegError
from .georeference import Georeference
from .source import Source
from .spool import Piece, Spool

MARK_RECORD = ("edgeseg", 1)
EXTRA_BYTES_RECORD = ("LASF_Spec", 4)
# Their records describe how the points are laid out on disk.
STORAGE_USERS = ("copc", "laszip encoded")
_VLR_HEADER, _EVLR_HEADER = 54, 60


class LasFields(Mapping[str, np.ndarray]):
    """A batch's dimensions, unpacked only when asked for. Arrays of several values get numbered
    names.
    """

    def __init__(
        self, record: laspy.ScaleAwarePointRecord, places: dict[str, tuple[str, int | None]]
    ) -> None:
        self.record, self._places = record, places

    def __getitem__(self, name: str) -> np.ndarray:
        dimension, element = self._places[name]
        values = np.asarray(self.record[dimension])
        return values if element is None else values[:, element]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class LasSource(Source):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        self._spool: Spool | None = None
        self._decoded: list[Piece] = []
        self._check_sizes()
        with self._reader() as reader:
            self.header = header = reader.header
            self._places: dict[str, tuple[str, int | None]] = {axis: (axis, None) for axis in "xyz"}
            for dimension in list(header.point_format.dimensions)[3:]:
                count = dimension.num_elements
                for element in range(count):
                    label = dimension.name if count == 1 else f"{dimension.name}_{element}"
                    self._places[label] = (dimension.name, None if count == 1 else element)
            self.check_limits(header.point_count, len(self._places))
            empty = LasFields(laspy.ScaleAwarePointRecord.zeros(2, header=header), self._places)
            self.types = {name: values.dtype for name, values in empty.items()}
            self._read_records([*header.vlrs, *(header.evlrs or [])])
        self.format, self.count = (
            "laz" if header.are_points_compressed else "las",
            header.point_count,
        )
        if not (np.isfinite([*header.scales, *header.offsets]).all() and header.scales.all()):
            raise self.error(
                "has a scale or an offset that is zero or not a number. Export it again."
            )
        held = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
        if self.format == "las" and held < self.count:
            raise self.cut_off(held, self.count)
        if (
            self.format == "las"
            and not self.count
            and held
            and not (header.evlrs or header.start_of_waveform_data_packet_record)
        ):
            raise self.error(
                f"counts no points in its header, but has room for {held:,}. "
                "Its export did not finish."
            )

    def batches(self) -> Iterator[Cloud]:
        return (self.cloud(LasFields(record, self._places)) for record in self._records())

    def will_reread(self) -> None:
        self._spool = Spool() if self.format == "laz" else None

    def _records(self) -> Iterator[laspy.ScaleAwarePointRecord]:
        header, done, pieces = self.header, 0, []
        if self._spool and self._decoded:
            for array in map(self._spool.get, self._decoded):
                yield laspy.ScaleAwarePointRecord(
                    array, header.point_format, header.scales, header.offsets
                )
            return
        with self._reader() as reader:
            for record in reader.chunk_iterator(self.batch_size()) if self.count else ():
                done += len(record)
                pieces += [self._spool.put(record.array)] if self._spool else []
                yield record
        if done < self.count:
            raise self.cut_off(done, self.count)
        self._decoded = pieces

    @contextmanager
    def _reader(self) -> Iterator[laspy.LasReader]:
        try:
            with laspy.open(self.path) as reader:
                yield reader
        except (EdgesegError, OSError, KeyboardInterrupt, SystemExit, GeneratorExit):
            raise
        # Laspy raises many types, and a panic in its decompressor is no Exception.
        except BaseException as error:
            raise self.error(
                f"is cut off or damaged ({error}). Copy or download it again."
            ) from error

    def _read_records(self, records: list[Any]) -> None:
        wkt, keys = None, {}
        for record in records:
            if (record.user_id, record.record_id) == MARK_RECORD:
                self.read_comments([record.record_data.decode("ascii", "replace")])
            elif isinstance(record, laspy.vlrs.known.WktCoordinateSystemVlr):
                wkt = record.string
            elif isinstance(record, laspy.vlrs.known.GeoKeyDirectoryVlr):
                keys = {
                    key.id: key.value_offset
                    for key in record.geo_keys
                    if key.tiff_tag_location == 0
                }
        keys_rule = keys and not self.header.global_encoding.wkt
        self.georeference = Georeference.from_records(None if keys_rule else wkt, keys)
        if self.georeference.horizontal is None and not self.georeference.degrees and wkt:
            self.georeference = Georeference.from_records(wkt, keys)
        if wkt and wkt.strip("'\" \0") and not self.georeference.crs:
            self.notes.append("its CRS cannot be understood, and is taken to be missing")
        kinds = {
            (record.user_id, record.record_id)
            for record in records
            if record.user_id not in STORAGE_USERS
        }
        if kinds - {MARK_RECORD, EXTRA_BYTES_RECORD}:
            self.extras.append(
                "the CRS and other header records" if wkt or keys else "the header records"
            )

    def _check_sizes(self) -> None:
        """Refuse counts and lengths that the file has no room for, before anything is allocated for
        them.
        """
        size = self.path.stat().st_size
        damaged = self.error(
            "is cut off or damaged: its header promises more than it holds. "
            "Copy or download it again."
        )
        with open(self.path, "rb") as file:

            def read(at: int, layout: str) -> tuple[int, ...]:
                if not 0 <= at <= size - struct.calcsize(layout):
                    raise damaged
                file.seek(at)
                return struct.unpack(layout, file.read(struct.calcsize(layout)))

            start, records, point_format, _, count = read(96, "<IIBHI")
            if not 227 + records * _VLR_HEADER <= start <= size:
                raise damaged
            if read(25, "<B")[0] >= 4:
                at, extended, count = read(235, "<QIQ")
                for _ in range(extended):
                    at += _EVLR_HEADER + read(at + 20, "<Q")[0]
                if extended and at > size:
                    raise damaged
            if point_format & 0x80 and count:
                (table,) = read(start, "<q")
                table = read(size - 8, "<q")[0] if table == -1 else table
                if table != start and read(table + 4, "<I")[0] > size:
                    raise damaged
