"""Writing LAS and LAZ.

Records are put together as bytes, and the extra bytes' descriptions are copied rather than rebuilt,
so that nothing in them is rescaled or forgotten on the way.
"""

from __future__ import annotations

import copy
import shutil
import struct
from collections.abc import Callable, Iterable
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from ..classes import NOISE_CODES, OVERLAP_CODE
from ..cloud import COLOURS, Cloud
from .additions import Additions, Results
from .las import MARK_RECORD, STORAGE_USERS, LasFields, LasSource
from .las_extra_bytes import MOST_FIELDS, describe, renamed
from .las_fitting import Fitted
from .las_records import EXTRA_BYTES_RECORD
from .source import Source, unique_name

_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITH_WIDE_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
_PROJECTION = "LASF_Projection"
_WAVEFORM_RECORD = ("LASF_Spec", 65535)
_WAVEFORM_POINTER = 227


def write_las(
    source: Source, path: Path, additions: Additions, results: Results, suffix: str
) -> None:
    compress = suffix == ".laz"
    if isinstance(source, LasSource):
        _extend(source, path, additions, results, compress)
        return
    fitted = Fitted(source, additions)
    extra = fitted.extra | {
        name: kind
        for name, kind in additions.types.items()
        if name not in ("classification", *COLOURS)
    }
    descriptions = [describe(name, kind) for name, kind in extra.items()]
    _write(
        source,
        path,
        fitted.header,
        np.dtype(list(extra.items())),
        descriptions,
        additions,
        results,
        fitted.fill,
        compress,
    )


def _extend(
    source: LasSource, path: Path, additions: Additions, results: Results, compress: bool
) -> None:
    header = copy.deepcopy(source.header)
    old = source.header.point_format
    standard = set(old.standard_dimension_names)
    point_format = _point_format(source, additions)
    least_minor = 4 if point_format > 5 else 3 if point_format > 3 else 2 if point_format > 1 else 1
    header.set_version_and_point_format(
        laspy.header.Version(1, max(header.version.minor, least_minor)),
        laspy.PointFormat(point_format),
    )

    if old.id < 6 <= point_format:
        _crs_as_wkt(source, header, additions)

    stored = {
        dimension.name: old.dtype()[dimension.name]
        for dimension in old.extra_dimensions
        if dimension.name not in additions.dropped
    }
    for name in stored:  # an array in a result's way; its elements have other names in the source
        if stored[name].shape and name in additions.types:
            additions.kept_as[name] = unique_name(f"orig_{name}", stored)
    extra = {additions.kept_as.get(name, name): kind for name, kind in stored.items()}
    descriptions = [
        renamed(source.descriptions[name], additions.kept_as.get(name, name)) for name in stored
    ]
    copies = {new: name for name, new in additions.kept_as.items() if name in standard}
    wanted = {new: source.types[name] for new, name in copies.items()} | additions.types
    for name, kind in wanted.items():
        if name not in extra and name not in ("classification", *COLOURS):
            extra[name] = kind
            descriptions.append(describe(name, kind))

    channels: set[int] = set()

    def fill(record: laspy.PackedPointRecord, cloud: Cloud) -> None:
        assert isinstance(cloud.fields, LasFields)
        # Lazrs 0.8 garbles these, as reading them back with LASzip shows.
        if compress and old.id in (9, 10):
            channels.update(np.unique(cloud.fields["scanner_channel"]).tolist())
            if len(channels) > 1:
                raise source.error(
                    "has waveforms from several scanner channels, which the LAZ library cannot "
                    "compress unharmed. "
                    "Add --format las."
                )
        before = cloud.fields.record
        if old.id == point_format and not additions.dropped:
            _as_bytes(record.array)[:, : old.size] = _as_bytes(before.array)
        elif (old.id < 6) == (point_format < 6):
            for name in set(before.array.dtype.names) - additions.dropped:
                record.array[additions.kept_as.get(name, name) if name in stored else name] = (
                    before.array[name]
                )
        else:
            for name in standard - {"scan_angle_rank"}:
                record[name] = before[name]
            record["scan_angle"] = np.round(before["scan_angle_rank"] / 0.006)
            for name in stored:
                record.array[additions.kept_as.get(name, name)] = before.array[name]
        for new, name in copies.items():
            record.array[new] = before[name]

    _write(
        source,
        path,
        header,
        np.dtype(list(extra.items())),
        descriptions,
        additions,
        results,
        fill,
        compress,
    )
    _restore_details(source, path, point_format)


def _crs_as_wkt(source: LasSource, header: laspy.LasHeader, additions: Additions) -> None:
    """Point formats from 6 on must not give their CRS as GeoTIFF keys."""
    has_keys = any(record.user_id == _PROJECTION for record in header.vlrs)
    if wkt := source.georeference.wkt():
        header.vlrs[:] = [record for record in header.vlrs if record.user_id != _PROJECTION]
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    elif has_keys:
        additions.notes.append(
            "its CRS has no EPSG code to make WKT from, so it stays as GeoTIFF keys, which some "
            "readers ignore"
        )
    header.global_encoding.wkt = bool(wkt) or not has_keys


def _as_bytes(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint8).reshape(-1, records.itemsize)


def _point_format(source: LasSource, additions: Additions) -> int:
    old = new = source.header.point_format.id
    reasons = []
    is_too_narrow = additions.largest_class > 31 and new in _WITH_WIDE_CLASSES
    if is_too_narrow and additions.fixed_layout and additions.scheme == "asprs":
        if not additions.las_14:
            additions.notes.append(
                f"point format {old} holds no class above 31, so such classes as vehicle and fence "
                "are written as 1; --las-version 1.4 keeps them"
            )
    elif is_too_narrow and not additions.las_14:
        if additions.fixed_layout:
            raise source.error(
                f"has point format {old}, which holds no class above 31. "
                "Leave out --minimal and --keep-colors to upgrade it."
            )
        new = _WITH_WIDE_CLASSES[new]
        reasons.append("classes above 31")
    if additions.las_14 and new in _WITH_WIDE_CLASSES:
        new = _WITH_WIDE_CLASSES[new]
        reasons.append("all that LAS 1.4 has")
    if additions.paints and new in _WITH_COLOUR:
        new = _WITH_COLOUR[new]
        reasons.append("colours")
    if reasons:
        additions.notes.append(f"point format {old} became {new}, to hold {' and '.join(reasons)}")
    return new


def _lasting(records: Iterable[laspy.VLR]) -> list[laspy.VLR]:
    return [
        r
        for r in records
        if r.user_id not in STORAGE_USERS and (r.user_id, r.record_id) != MARK_RECORD
    ]


def _write(
    source: Source,
    path: Path,
    header: laspy.LasHeader,
    extra: np.dtype,
    descriptions: list[bytes],
    additions: Additions,
    results: Results,
    fill: Callable[[laspy.PackedPointRecord, Cloud], None],
    compress: bool,
) -> None:
    if len(descriptions) > MOST_FIELDS:
        raise source.error(
            f"needs {len(descriptions)} extra fields, and LAS holds {MOST_FIELDS}. "
            "Write PLY instead."
        )
    for name in extra.names or ():
        header.point_format.add_extra_dimension(laspy.ExtraBytesParams(name, extra[name]))
    records = [r for r in _lasting(header.vlrs) if (r.user_id, r.record_id) != EXTRA_BYTES_RECORD]
    if descriptions:
        records.append(laspy.VLR(*EXTRA_BYTES_RECORD, "Extra Bytes Record", b"".join(descriptions)))
    if additions.mark:
        records.append(laspy.VLR(*MARK_RECORD, "fields that are results", additions.mark.encode()))
    header.vlrs[:] = records
    # laspy writes through Python's buffer protocol, which takes no colon in a field's name.
    plain = np.dtype(
        [(name.replace(":", "\t"), *rest) for name, *rest in header.point_format.dtype().descr]
    )
    extended = _lasting(header.evlrs or [])
    header.evlrs = None

    with (
        open(path, "wb") as file,
        laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="ignore") as writer,
    ):
        for cloud, values in results:
            record = laspy.PackedPointRecord.zeros(len(cloud), header.point_format)
            fill(record, cloud)
            if header.point_format.id < 6 and additions.largest_class > 31:
                values["classification"] = np.where(
                    values["classification"] > 31, 1, values["classification"]
                )
            for name, column in values.items():
                record[name] = column * np.uint16(257) if name in COLOURS else column
            if additions.las_14 and additions.scheme == "asprs":
                _flag_by_class(record)
            record.array = record.array.view(plain)
            writer.write_points(record)
        if extended:
            writer.write_evlrs(VLRList(extended))


def _flag_by_class(record: laspy.PackedPointRecord) -> None:
    """National specifications for LAS 1.4 want noise withheld, and overlap as a flag."""
    codes = np.asarray(record["classification"])
    record["withheld"] = np.asarray(record["withheld"]) | np.isin(codes, NOISE_CODES)
    record["overlap"] = np.asarray(record["overlap"]) | (codes == OVERLAP_CODE)


def _restore_details(source: LasSource, path: Path, point_format: int) -> None:
    """What laspy leaves out: odd user ids, version 1.0, and waveforms stored inside the file."""
    with open(path, "r+b") as file:
        source.repairs.restore_user_ids(file)
        if source.header.version.minor == 0 and point_format < 2:
            file.seek(25)
            file.write(b"\0")
        if not (waveforms := source.header.start_of_waveform_data_packet_record):
            return
        if source.header.version.minor < 4:
            start = file.seek(0, 2)
            with open(source.path, "rb") as original:
                original.seek(min(waveforms, source.path.stat().st_size))
                shutil.copyfileobj(original, file)
        else:
            file.seek(_WAVEFORM_POINTER + 8)
            (start,) = struct.unpack("<Q", file.read(8))
            for record in _lasting(source.header.evlrs or []):
                if (record.user_id, record.record_id) == _WAVEFORM_RECORD:
                    break
                start += 60 + len(record.record_data_bytes())
        file.seek(_WAVEFORM_POINTER)
        file.write(struct.pack("<Q", start))
