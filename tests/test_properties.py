"""Random clouds through every pair of formats, and damaged files into the parsers."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyElement
from samples import cube, make_las, write_ply

import edgeseg
from edgeseg import EdgesegError, read
from edgeseg.io.additions import Additions
from edgeseg.io.formats import open_source, write

SUFFIXES = [".ply", ".las", ".laz", ".xyz", ".csv", ".pts"]


def convert(source_path, path):
    source = open_source(source_path)
    write(
        source,
        path,
        path.suffix,
        Additions.to(source, {"edge": np.dtype("u1")}),
        ((c, {"edge": np.ones(len(c), "u1")}) for c in source.batches()),
    )


@pytest.mark.parametrize(("first", "second"), list(product(SUFFIXES, repeat=2)))
@settings(max_examples=6)
@given(
    st.integers(0, 40),
    st.integers(0, 2**32),
    st.sampled_from([0, -3e3, 5e6]),
    st.sampled_from([1e-3, 1, 1e4]),
    st.sampled_from(["i1", "u2", "i4", "f4", "f8"]),
)
def test_points_and_fields_survive_any_two_formats(first, second, count, seed, shift, size, kind):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, 3)) * size + shift
    extra = (rng.uniform(0, 120, count)).astype(kind)
    with tempfile.TemporaryDirectory() as folder:
        edgeseg.write(
            Path(folder, "a" + first), points, extra=extra, intensity=np.arange(count, dtype="u2")
        )
        convert(Path(folder, "a" + first), Path(folder, "b" + second))
        cloud = read(Path(folder, "b" + second))
    quantised = {first, second} & {".las", ".laz"}
    np.testing.assert_allclose(
        cloud.points, points, rtol=0, atol=size * 1e-7 + abs(shift) * 1e-14 if quantised else 0
    )
    np.testing.assert_array_equal(cloud.fields["extra"].astype(kind), extra)
    np.testing.assert_array_equal(cloud.fields["intensity"], np.arange(count))
    assert cloud.fields["edge"].sum() == count


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    points = cube(12)[0].round(3)
    faces = np.array([([0, 1, 2],), ([2, 3, 4],)], [("vertex_indices", "i4", 3)])
    for name, text in (("binary.ply", False), ("ascii.ply", True)):
        write_ply(
            folder / name,
            points,
            [PlyElement.describe(faces, "face")],
            {"text": text},
            red=np.arange(12, dtype="u1"),
        )
    make_las(points).write(folder / "a.las")
    lines = "".join(f"{x} {y} {z}\n" for x, y, z in points)
    (folder / "a.csv").write_text(
        "x,y,z,name\n" + lines.replace(" ", ",").replace("\n", ',"a b"\n')
    )
    (folder / "a.pts").write_text("12\n" + lines)
    (folder / "a.pcd").write_text(
        "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nPOINTS 12\nDATA ascii\n" + lines
    )
    (folder / "a.obj").write_text(
        "".join(f"v {line}\n" for line in lines.splitlines()) + "f 1 2 3\n"
    )
    return folder


@pytest.mark.parametrize(
    "name", ["binary.ply", "ascii.ply", "a.las", "a.csv", "a.pts", "a.pcd", "a.obj"]
)
@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 3),
            st.sampled_from(
                [
                    b"",
                    b"\n",
                    b" ",
                    b",",
                    b'"',
                    b"9" * 25,
                    b"-",
                    b"\xff",
                    b"\0",
                    b"x",
                    b"1e999",
                    b"7",
                ]
            ),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_file_is_read_whole_or_refused_in_words(originals, name, edits):
    data = (originals / name).read_bytes()
    for where, length, new in edits:
        at = int(where * len(data))
        data = data[:at] + new + data[at + length :]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(data)
        try:
            count = len(read(Path(folder, name)))
        except EdgesegError:
            return
        convert(Path(folder, name), Path(folder, "out.ply"))
        assert len(read(Path(folder, "out.ply"))) == count
