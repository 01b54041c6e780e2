"""Formats that are only read, and other programs reading ours."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from plyfile import PlyData
from samples import cube, make_las, vertices, write_ply

POINTS = cube(400)[0].astype("f4")


def test_pcd_keeps_its_fields_and_nan_rows(cli):
    table = np.rec.fromarrays(
        [*POINTS.T, np.full(400, 0x102030, "u4"), np.arange(400, dtype="f4")],
        names="x,y,z,rgb,curvature",
    )
    table["x"][3] = np.nan
    Path("in.pcd").write_bytes(
        b"FIELDS x y z rgb curvature\nSIZE 4 4 4 4 4\nTYPE F F F F F\nPOINTS 400\nDATA binary\n"
        + table.tobytes()
    )
    cli("label", "in.pcd")
    new = vertices("in_labels.ply")
    np.testing.assert_array_equal(new["x"], table["x"])
    np.testing.assert_array_equal(new["curvature"], table["curvature"])
    assert (new["orig_red"][0], new["orig_blue"][0]) == (0x10, 0x30)


def test_compressed_pcd_is_unpacked(cli, open3d):
    open3d.io.write_point_cloud(
        "in.pcd", open3d.geometry.PointCloud(open3d.utility.Vector3dVector(POINTS)), compressed=True
    )
    cli("label", "in.pcd")
    np.testing.assert_array_equal(vertices("in_labels.ply")["z"], POINTS[:, 2])


def test_obj_keeps_the_order_and_precision_of_its_vertices(cli):
    Path("in.obj").write_text(
        "v 5000000.123 0 0\nv 0 1 0\nv 0 1 0\nv 1 1 1\nv 9 9 9\nvt 0 0\nf 4/1 2/1 1/1 -3/1\n"
    )
    cli("label", "in.obj")
    new = PlyData.read("in_labels.ply")
    assert new["vertex"]["x"].tolist() == [5000000.123, 0, 0, 1, 9]
    assert [face.tolist() for face in new["face"]["vertex_indices"]] == [[3, 1, 0], [3, 0, 2]]


@pytest.mark.parametrize("suffix", ["stl", "off"])
def test_a_meshs_vertices_are_its_cloud(cli, open3d, suffix):
    open3d.io.write_triangle_mesh(
        f"in.{suffix}", open3d.geometry.TriangleMesh.create_box().compute_triangle_normals()
    )
    cli("label", f"in.{suffix}")
    assert [element.count for element in PlyData.read("in_labels.ply")] == [8, 12]


def test_e57_scans_are_moved_by_their_poses(cli):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57("in.e57", "w") as file:
        scan = {
            f"cartesian{axis}": values.astype(float)
            for axis, values in zip("XYZ", POINTS.T, strict=True)
        }
        file.write_scan_raw(
            scan, rotation=np.array([0.0, 0, 0, 1]), translation=np.array([100.0, 0, 0])
        )
    cli("label", "in.e57")
    np.testing.assert_allclose(vertices("in_labels.ply")["x"], 100 - POINTS[:, 0], atol=1e-5)


def test_open3d_sees_the_new_fields(cli, open3d):
    write_ply("in.ply", POINTS)
    cli("detect-edges", "in.ply")
    cloud = open3d.t.io.read_point_cloud("in_edges.ply").point
    np.testing.assert_array_equal(
        cloud["edge_score"].numpy()[:, 0], vertices("in_edges.ply")["edge_score"]
    )
    assert "colors" in cloud


@pytest.mark.skipif(not shutil.which("pdal"), reason="PDAL is not installed")
@pytest.mark.parametrize("suffix", ["laz", "ply", "csv"])
def test_pdal_sees_the_new_fields(cli, suffix):
    make_las(POINTS * 20, 1, "1.4").write("in.las")
    cli("segment", "in.las", "--model", "aerial", "-o", f"out.{suffix}")
    found = json.loads(
        subprocess.run(
            ["pdal", "info", "--stats", f"out.{suffix}"], capture_output=True, check=True
        ).stdout
    )
    figures = {entry["name"].lower(): entry for entry in found["stats"]["statistic"]}
    assert figures["confidence"]["count"] == 400 and 0.1 < figures["confidence"]["average"] <= 1
    assert figures["classification"]["minimum"] >= 1


CORNERS = ["500000.123 4100000.456 1", "500001.123 4100000.456 1", "500000.123 4100001.456 1"]
TEXT_MESHES = {
    "off": "COFF3 1 0\n# a remark\n"
    + "".join(f"{corner} 9 8 7 255\n" for corner in CORNERS)
    + "3 0 1 2\n",
    "stl": "solid a\nfacet normal 0 0 1\nouter loop\n"
    + "".join(f"vertex {corner}\n" for corner in CORNERS)
    + "endloop\nendfacet\nendsolid a\n",
}


@pytest.mark.parametrize("suffix", TEXT_MESHES)
def test_a_text_mesh_keeps_its_digits_and_is_refused_when_cut_off(cli, suffix):
    Path(f"in.{suffix}").write_text(TEXT_MESHES[suffix])
    cli("label", f"in.{suffix}")
    assert vertices("in_labels.ply")["y"].tolist() == [4100000.456, 4100000.456, 4100001.456]
    Path(f"cut.{suffix}").write_text("\n".join(TEXT_MESHES[suffix].splitlines()[:4]))
    assert "Copy or download it again" in cli("label", f"cut.{suffix}", status=1).err


IMPORTS_ON_TWO_THREADS = """
import itertools, sys, threading, time
from edgeseg.io.open3d_loader import import_open3d

def keep_importing():
    for index in itertools.count():
        sys.modules[f"late{index}"] = time
        time.sleep(0.001)

sys.modules.update({f"early{index}": time for index in range(300_000)})  # slow to go through
threading.Thread(target=keep_importing, daemon=True).start()
print(import_open3d().t.io.read_point_cloud.__name__, sys.getswitchinterval())
"""


def test_open3d_loads_while_another_thread_imports(open3d):
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS_ON_TWO_THREADS], capture_output=True, text=True, check=False
    )
    assert done.stdout.split()[-2:] == ["read_point_cloud", "0.005"], done.stderr
