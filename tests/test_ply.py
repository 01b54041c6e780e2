from pathlib import Path

import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from samples import cube, vertices, write_ply

import edgeseg

POINTS = cube(500)[0]
ENCODINGS = {"ascii": {"text": True}, "little": {"byte_order": "<"}, "big": {"byte_order": ">"}}


def lists(name, rows):
    table = np.empty(len(rows), [(name, object)])
    table[name] = [np.array(row, "i4") for row in rows]
    return table


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_doubles_faces_other_elements_and_comments_survive(cli, encoding):
    faces = lists("vertex_indices", [[0, 1, 2], [1, 2, 3, 4]])
    camera = np.array([(1.5, 7)], [("focal", "f4"), ("id", "u2")])
    options = ENCODINGS[encoding] | {"comments": ["by hand"], "obj_info": ["a cube"]}
    shade = np.linspace(0, 1, 500, dtype="f4")
    write_ply(
        "in.ply",
        POINTS + 5e6,
        [PlyElement.describe(faces, "face"), PlyElement.describe(camera, "camera")],
        options,
        red=shade,
        green=shade,
        blue=shade,
        diffuse_red=shade,
    )
    cli("label", "in.ply")
    old = PlyData.read("in.ply")
    new = PlyData.read("in_labels.ply")
    assert (new.text, new.byte_order, new.comments[0], new.obj_info) == (
        old.text,
        old.byte_order,
        "by hand",
        ["a cube"],
    )
    for name, kept in {"x": "x", "z": "z", "red": "orig_red", "diffuse_red": "diffuse_red"}.items():
        assert new["vertex"][kept].tobytes() == old["vertex"][name].tobytes()
    assert [face.tolist() for face in new["face"]["vertex_indices"]] == [[0, 1, 2], [1, 2, 3, 4]]
    assert new["camera"].data.tolist() == [(1.5, 7)]
    assert set(new["vertex"]["red"][new["vertex"]["edge"] == 1]) == {220}


@pytest.mark.parametrize("encoding", ["ascii", "little"])
def test_lists_in_vertices_and_elements_before_them_survive(cli, encoding):
    vertex = np.empty(500, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("views", object)])
    vertex["x"], vertex["y"], vertex["z"] = POINTS.T
    vertex["views"] = [np.arange(index % 3 + 1, dtype="i4") for index in range(500)]
    PlyData(
        [
            PlyElement.describe(lists("ids", [[4], [5, 6]]), "first"),
            PlyElement.describe(vertex, "vertex"),
        ],
        **ENCODINGS[encoding],
    ).write("in.ply")
    cli("label", "in.ply")
    new = PlyData.read("in_labels.ply")
    assert new["vertex"]["views"][5].tolist() == [0, 1, 2] and new["first"]["ids"][1].tolist() == [
        5,
        6,
    ]
    np.testing.assert_array_equal(new["vertex"]["y"], vertex["y"])


def test_cloudcompares_float_classes_are_understood(cli):
    write_ply("in.ply", POINTS, scalar_Classification=np.repeat([2.0, 6.0], 250).astype("f4"))
    assert cli("info", "in.ply", "--json").json[0]["classes"] == {"2": 250, "6": 250}


def test_real_colours_are_kept_though_an_earlier_run_left_them_in_place(cli):
    colours = {name: np.arange(500, dtype="u1") for name in ("red", "green", "blue")}
    write_ply("in.ply", POINTS, **colours)
    cli("label", "in.ply", "--keep-colors", "-o", "once.ply")
    cli("label", "once.ply", "-o", "twice.ply")
    np.testing.assert_array_equal(vertices("twice.ply")["orig_red"], colours["red"])


def test_painted_colours_are_never_taken_for_real_ones(cli):
    from edgeseg.io.formats import open_source

    write_ply("in.ply", POINTS)
    cli("label", "in.ply")
    assert "red" in edgeseg.read("in_labels.ply").fields
    assert open_source(Path("in_labels.ply")).real_colours() == []


@pytest.mark.parametrize("encoding", ["ascii", "little"])
def test_a_cut_off_file_says_how_far_it_got(cli, encoding):
    write_ply("in.ply", POINTS, options=ENCODINGS[encoding])
    Path("in.ply").write_bytes(
        Path("in.ply").read_bytes().replace(b"vertex 500", b"vertex 3999999999")
    )
    assert "ends after 500 of the 3,999,999,999 points" in cli("label", "in.ply", status=1).err


def test_cut_off_faces_are_refused(cli):
    write_ply(
        "in.ply", POINTS, [PlyElement.describe(lists("vertex_indices", [[0, 1, 2]] * 9), "face")]
    )
    Path("in.ply").write_bytes(Path("in.ply").read_bytes()[:-5])
    assert "8 of the 9 face" in cli("label", "in.ply", status=1).err


def test_no_coordinates_names_the_fields_that_there_are(cli):
    PlyData([PlyElement.describe(np.zeros(3, [("u", "f4"), ("v", "f4")]), "vertex")]).write(
        "in.ply"
    )
    assert "u, v" in cli("label", "in.ply", status=1).err
