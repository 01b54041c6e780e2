"""Reading LAS, LAZ and COPC."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..cloud import Cloud
from ..errors import EdgesegError
from .georeference import Georeference
from .las_extra_bytes import descriptions_of, point_format_with
from .las_records import HIDDEN_USER, Repairs, UnreadableError
from .source import Source
from .spool import Piece, Spool

_Layers = laspy.DecompressionSelection  # from point format 6 on, LAZ packs each field on its own
MARK_RECORD = ("edgeseg", 1)
# Their records describe how the points are laid out on disk.
STORAGE_USERS = ("copc", "laszip encoded", HIDDEN_USER)


class LasFields(Mapping[str, np.ndarray]):
    """A batch's dimensions, unpacked only when asked for. Arrays of several values get numbered
    names.
    """

    def __init__(
        self, record: laspy.ScaleAwarePointRecord, places: dict[str, tuple[str, int | None]]
    ) -> None:
        self.record = record
        self._places = places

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
        self._layers = _Layers.all()
        try:
            self.repairs = Repairs.of(path)
        except UnreadableError as error:
            raise self.error(str(error)) from error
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
        self.format = "laz" if header.are_points_compressed else "las"
        self.count = header.point_count
        if header.global_encoding.waveform_data_packets_external:
            self.notes.append(
                f"its waveforms lie in {path.with_suffix('.wdp').name}; "
                "for an output to find them, copy that to its name"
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

    def will_reread(self, spool: Spool | None = None) -> None:
        if self.format == "laz":
            self._spool = self._spool or spool or Spool()

    def will_read_classes_alone(self) -> None:
        self._layers = _Layers.base() | _Layers.Z | _Layers.CLASSIFICATION | _Layers.FLAGS

    def _records(self) -> Iterator[laspy.ScaleAwarePointRecord]:
        header = self.header
        done = 0
        pieces = []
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
            with laspy.open(
                self.repairs.open(self.path), decompression_selection=self._layers
            ) as reader:
                self._describe_extra_bytes(reader.header)
                yield reader
        except (EdgesegError, OSError, KeyboardInterrupt, SystemExit, GeneratorExit):
            raise
        # Laspy raises many types, and a panic in its decompressor is no Exception.
        except BaseException as error:
            raise self.error(
                f"is cut off or damaged ({error}). Copy or download it again."
            ) from error

    def _describe_extra_bytes(self, header: laspy.LasHeader) -> None:
        """The header's point format has them all as one field of bytes, until this is done."""
        number = header.point_format.id
        standard = laspy.PointFormat(number)
        taken = [*standard.dimension_names, *(standard.dtype().names or ()), *"xyz"]
        self.descriptions = descriptions_of(
            self.repairs.descriptions, header.point_format.size - standard.size, taken
        )
        header.point_format.dimensions[:] = point_format_with(number, self.descriptions).dimensions

    def _read_records(self, records: list[Any]) -> None:
        wkt = None
        keys = {}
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
        if kinds - {MARK_RECORD}:
            self.extras.append(
                "the CRS and other header records" if wkt or keys else "the header records"
            )
