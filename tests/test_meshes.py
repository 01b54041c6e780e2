"""Designed meshes give their creases exactly, and scanned ones go through the model."""

import struct
from pathlib import Path
from shlex import split

import ezdxf
import numpy as np
import pytest
import trimesh
from samples import vertices

import edgeseg
from edgeseg.edges.parts import read_part

L_SHAPE = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]


def prism(outline):
    """As OBJ, with one polygon for each cap."""
    n = len(outline)
    rows = [f"v {x} {y} {z}" for z in (0, 1) for x, y in outline]
    rows += [
        "f " + " ".join(str(i + 1) for i in order)
        for order in (range(n - 1, -1, -1), range(n, 2 * n))
    ]
    rows += [f"f {i + 1} {(i + 1) % n + 1} {(i + 1) % n + n + 1} {i + n + 1}" for i in range(n)]
    return "\n".join(rows) + "\n"


def drawn(mesh):
    return edgeseg.trace_entities(
        mesh.vertices, edgeseg.detect_edges(mesh.vertices, faces=mesh.faces)
    )


def scanned_box():
    """A side of 2, with its edges smoothed and its vertices a little off."""
    mesh = trimesh.creation.box((2, 2, 2)).subdivide(iterations=5)
    trimesh.smoothing.filter_laplacian(mesh, iterations=4, volume_constraint=False)
    mesh.vertices += np.random.default_rng(0).normal(0, 0.003, mesh.vertices.shape)
    return mesh


@pytest.mark.parametrize("suffix", ["obj", "ply"])
def test_an_l_shaped_prism_has_18_edges_of_which_one_is_concave(cli, suffix):
    Path("in.obj").write_text(prism(L_SHAPE))
    if suffix == "ply":
        rows = [row.split()[1:] for row in prism(L_SHAPE).splitlines()]
        header = "ply\nformat ascii 1.0\nelement vertex 12\n" + "".join(
            f"property float {axis}\n" for axis in "xyz"
        )
        header += "element face 8\nproperty list uchar int vertex_indices\nend_header\n"
        faces = [[len(row), *(int(number) - 1 for number in row)] for row in rows[12:]]
        Path("in.ply").write_text(
            header + "".join(" ".join(map(str, row)) + "\n" for row in rows[:12] + faces)
        )
    cli("detect-edges", f"in.{suffix}", "--lines", "dxf")
    lines = ezdxf.readfile("in_edges.dxf").modelspace()
    assert sorted(line.dxf.layer for line in lines) == ["CONCAVE"] + ["CONVEX"] * 17
    part = read_part(Path(f"in.{suffix}"))
    assert (len(part.segments), part.areas.sum()) == (18, pytest.approx(14))


@pytest.mark.parametrize(
    ("sections", "kinds"), [(6, {"line": 18}), (12, {"circle": 2}), (72, {"circle": 2})]
)
def test_a_coarse_cylinder_is_round_and_a_hexagon_is_not(sections, kinds):
    entities = drawn(trimesh.creation.cylinder(20, 50, sections))
    assert {
        kind: sum(e.kind == kind for e in entities) for kind in {e.kind for e in entities}
    } == kinds
    assert all(e.radius == pytest.approx(20) for e in entities if e.kind == "circle")


def test_a_slot_is_lines_and_arcs_whatever_the_winding(cli):
    angles = np.radians(np.arange(-90, 91, 10))
    end = np.c_[2 + np.cos(angles), np.sin(angles)]
    Path("slot.obj").write_text(prism(np.r_[end, -end].tolist()))
    mesh = edgeseg.read("slot.obj")
    mesh.faces[::2] = mesh.faces[::2, ::-1]
    entities = drawn(trimesh.Trimesh(mesh.points, mesh.faces, process=False))
    assert (
        sorted((e.kind, round(e.length, 3), e.measures.convex) for e in entities)
        == [("arc", 3.142, True)] * 4 + [("line", 4, True)] * 4
    )


def test_one_file_may_hold_a_designed_and_a_scanned_mesh(cli):
    pin = trimesh.creation.cylinder(1, 2, 36).apply_translation([5, 0, 0])
    (scanned_box() + pin).export("both.stl")
    (result,) = cli("detect-edges", "both.stl", "--lines", "dxf", "--json").json
    drawing = ezdxf.readfile("both_edges.dxf").modelspace()
    assert (result["mesh"], len(drawing)) == ("mixed", 14)
    assert [
        line.dxf.start.distance(line.dxf.end) for line in drawing.query("LINE")
    ] == pytest.approx([2] * 12, abs=0.03)
    assert [circle.dxf.radius for circle in drawing.query("CIRCLE")] == pytest.approx(
        [1, 1], abs=1e-5
    )


def test_glb_gives_its_meshes_in_their_places(cli):
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([9, 0, 0])
    )
    scene.export("in.glb")
    (result,) = cli("detect-edges", "in.glb", "--lines", "obj", "--json").json
    assert result["curves"] == 12 and set(vertices("in_edges.ply")["x"]) == {8.5, 9.5}
    Path("cut.glb").write_bytes(Path("in.glb").read_bytes()[:-100])
    assert "cut off" in cli("info", "cut.glb", status=1).err


def test_a_padded_binary_stl_and_continued_obj_rows_are_valid(cli):
    Path("in.stl").write_bytes(trimesh.creation.box().export(file_type="stl") + bytes(37))
    Path("in.obj").write_text("v 0 0 \\\n 0\nv 1 0 0\nv 0 1 0\nf 1 2 \\\n3\n")
    assert [len(edgeseg.read(name).faces) for name in ("in.stl", "in.obj")] == [12, 1]
    Path("cut.stl").write_bytes(bytes(80) + struct.pack("<I", 9) + bytes(100))
    assert "2 of the 9 faces" in cli("info", "cut.stl", status=1).err


def cylinder_as_step(radius, height):
    """In millimetres. Its wall has a seam, which is no edge."""
    rows = [
        "DIRECTION('',(0.,0.,1.))",  # 1
        "DIRECTION('',(1.,0.,0.))",
    ]
    for first, z in ((3, 0.0), (9, height)):
        rows += [
            f"CARTESIAN_POINT('',(0.,0.,{z}))",
            f"AXIS2_PLACEMENT_3D('',#{first},#1,#2)",
            f"CARTESIAN_POINT('',({radius},0.,{z}))",
            f"VERTEX_POINT('',#{first + 2})",
            f"CIRCLE('',#{first + 1},{radius})",
            f"EDGE_CURVE('',#{first + 3},#{first + 3},#{first + 4},.T.)",  # 8 and 14
        ]
    rows += ["VECTOR('',#1,1.)", "LINE('',#5,#15)", "EDGE_CURVE('',#6,#12,#16,.T.)"]  # 17

    def add(row):
        rows.append(row)
        return f"#{len(rows)}"

    def face(surface, sense, *sides):
        edges = ",".join(add(f"ORIENTED_EDGE('',*,*,#{edge},.{way}.)") for edge, way in sides)
        loop = add(f"EDGE_LOOP('',({edges}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        return add(f"ADVANCED_FACE('',({bound}),{add(surface)},.{sense}.)")

    wall = (8, "T"), (17, "T"), (14, "F"), (17, "F")
    faces = [
        face("PLANE('',#4)", "F", (8, "F")),
        face("PLANE('',#10)", "T", (14, "T")),
        face(f"CYLINDRICAL_SURFACE('',#4,{radius})", "T", *wall),
    ]
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid = add(f"MANIFOLD_SOLID_BREP('',{shell})")
    unit = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"ADVANCED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    field = add("APPLICATION_CONTEXT('')")
    context = add(f"PRODUCT_CONTEXT('',{field},'')")
    product = add(f"PRODUCT('pin','pin','',({context}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('',{field},'design')")
    definition = add(f"PRODUCT_DEFINITION('','',{version},{stage})")
    form = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({form},{shape})")
    return (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;\n"
        + "".join(f"#{number}={row};\n" for number, row in enumerate(rows, 1))
        + "ENDSEC;\nEND-ISO-10303-21;\n"
    )


def test_a_step_file_is_a_part_to_train_on_with_its_two_rims_for_edges(cli):
    pytest.importorskip("cascadio")
    Path("parts").mkdir()
    Path("parts/pin.STP").write_text(cylinder_as_step(5.0, 20.0))
    part = read_part(Path("parts/pin.STP"))
    assert part.lengths.sum() == pytest.approx(2 * 2 * np.pi * 0.005, rel=0.005)
    np.testing.assert_allclose(part.angles, 90, atol=0.1)
    (result,) = cli(*split("train parts --task edges --steps 1 -o m.safetensors --json")).json
    assert result["steps"] == 1

    Path("broken.step").write_text("ISO-10303-21;")
    with pytest.raises(edgeseg.EdgesegError, match="not a STEP file"):
        read_part(Path("broken.step"))
