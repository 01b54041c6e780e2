"""Folders, pipes, failures, and keeping users' files safe."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from samples import EDGESEG, cube, make_las, write_ply

from edgeseg.io.model_file import FORMAT_VERSION, locate
from edgeseg.running.inputs import find_inputs

POINTS = cube(800)[0]


def names(folder="."):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )


def test_a_folder_is_mirrored_without_edgesegs_own_outputs(cli):
    Path("in/deep").mkdir(parents=True)
    write_ply("in/a.ply", POINTS)
    write_ply("in/my_labels.ply", POINTS)
    np.savetxt("in/deep/a.XYZ", POINTS)
    Path("in/readme.txt").write_text("Scans of the north wing.\n")
    cli("detect-edges", "in", "--lines", "obj")
    cli("label", "in", "-o", "out/", "--jobs", 3)
    assert names("out") == ["a_labels.ply", "deep/a_labels.XYZ", "my_labels_labels.ply"]


def test_one_bad_file_does_not_stop_the_rest(cli):
    write_ply("a.ply", POINTS)
    Path("b.ply").write_text("not a cloud")
    Path("c.las").touch()
    write_ply("e.ply", POINTS)
    result = cli("label", "a.ply", "b.ply", "c.las", "d.laz", "e.ply", "--json", status=1)
    assert [line["status"] for line in result.json] == [
        "done",
        "failed",
        "failed",
        "failed",
        "done",
    ]
    assert "does not exist" in result.json[3]["error"] and "failed: b.ply" in result.err
    assert "\x1b" not in result.err
    assert names() == ["a.ply", "a_labels.ply", "b.ply", "c.las", "e.ply", "e_labels.ply"]


def test_an_existing_output_is_refused_skipped_or_replaced(cli):
    write_ply("a.ply", POINTS)
    write_ply("b.ply", POINTS)
    Path("b_labels.ply").write_text("mine")
    assert "--overwrite" in cli("label", "a.ply", "b.ply", status=2).err
    assert not Path("a_labels.ply").exists()
    assert [
        line["status"] for line in cli("label", "a.ply", "b.ply", "--skip-existing", "--json").json
    ] == [
        "done",
        "skipped",
    ]
    assert Path("b_labels.ply").read_text() == "mine"
    cli("label", "b.ply", "--overwrite")
    assert Path("b_labels.ply").read_bytes() == Path("a_labels.ply").read_bytes()


def test_two_inputs_with_one_output_name_are_refused_before_any_work(cli):
    write_ply("a.ply", POINTS)
    np.savetxt("a.xyz", POINTS)
    assert "both" in cli("label", ".", "--format", "las", status=2).err
    assert "both" in cli("detect-edges", ".", "--lines", "dxf", status=2).err
    assert names() == ["a.ply", "a.xyz"]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_written_to(cli, link):
    write_ply("a.ply", POINTS)
    before = Path("a.ply").read_bytes()
    if link:
        link("a.ply", "link.ply")
    assert (
        "never writes to an input"
        in cli("label", "a.ply", "-o", "link.ply" if link else "a.ply", "--overwrite", status=2).err
    )
    assert Path("a.ply").read_bytes() == before


def test_curves_never_replace_the_mesh_that_they_come_from(cli):
    Path("a.obj").write_text("v 0 0 0\n")
    assert (
        "never writes to an input"
        in cli(
            "detect-edges", "a.obj", "-o", "a.ply", "--lines", "obj", "--overwrite", status=2
        ).err
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["label", "-o", "nowhere/out.ply"], "nothing can be written"),
        (["label", "-o", "out.docx"], "cannot write"),
        (["label", "-o", "-", "--json"], "standard output"),
        (["label", "-k", 2], "-k"),
        (["label", "--width", "nan"], "--width"),
        (["segment", "--model", "edges"], "other task"),
        (["segment", "--keep-classes", "ground"], "codes"),
        (["detect-edges", "--model", "aerial"], "other task"),
        (["detect-edges", "--model", "best"], "no model best"),
        pytest.param(
            ["detect-edges", "--device", "cuda"],
            "no CUDA",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is CUDA"),
        ),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(cli, arguments, cause):
    write_ply("a.ply", POINTS)
    told = cli(*arguments, "a.ply", status=2).err
    assert cause in told and told.count("\n") == 1
    assert names() == ["a.ply"]


@pytest.mark.parametrize("damage", ["cut", "foreign", "huge", "later", "nan"])
def test_a_damaged_model_is_refused(cli, damage):
    write_ply("a.ply", POINTS)
    data = locate("edges").read_bytes()
    arrays = safetensors.numpy.load_file(locate("edges"))
    description = json.loads(safetensors.safe_open(locate("edges"), "np").metadata()["edgeseg"])
    description["settings"]["hidden"] *= 10**7 if damage == "huge" else 1
    description["format"] = FORMAT_VERSION + (damage == "later")
    arrays["flat"] *= np.nan if damage == "nan" else 1
    rebuilt = safetensors.numpy.save(
        arrays, None if damage == "foreign" else {"edgeseg": json.dumps(description)}
    )
    Path("m.safetensors").write_bytes(data[:100_000] if damage == "cut" else rebuilt)
    assert ("later edgeseg" if damage == "later" else "damaged") in cli(
        "detect-edges", "a.ply", "--model", "m.safetensors", status=1
    ).err


def test_names_stay_text(cli):
    write_ply("[bold]a\x1b[31m.ply", POINTS, **{"[red]f": np.zeros(800, "u1")})
    assert "[bold]a\\x1b[31m.ply" in cli("label", ".").err
    assert "[red]f" in cli("info", ".").out


@pytest.mark.parametrize("name", ["a.ply", "a.laz", "a.xyz"])
def test_standard_input_and_output_carry_what_files_do(cli, name):
    write_ply("a.ply", POINTS)
    make_las(POINTS).write("a.laz")
    np.savetxt("a.xyz", POINTS)
    output = cli("label", name, "--json").json[0]["output"]
    assert (
        subprocess.run(
            [*EDGESEG, "label", "-"], input=Path(name).read_bytes(), capture_output=True, check=True
        ).stdout
        == Path(output).read_bytes()
    )


@pytest.mark.parametrize("options", [["-o", "-"], ["--json"]])
def test_a_closed_pipe_ends_quietly(cli, options):
    write_ply("a.ply", cube(30_000)[0])
    with subprocess.Popen(
        [*EDGESEG, "label", "a.ply", "-q", *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.close()
        assert run.stderr.read() == b""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_output_does_not_appear(cli, stop):
    write_ply("a.ply", cube(1_200_000)[0].astype("f4"))
    Path("temp").mkdir()
    with subprocess.Popen(
        [*EDGESEG, "label", "a.ply", "-o", "out.xyz"],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": "temp"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while run.poll() is None and not any(Path().glob(".*.part")):
            time.sleep(0.01)
        run.send_signal(stop)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode != 0
    assert [name for name in names() if stop != signal.SIGKILL or not name.endswith(".part")] == [
        "a.ply"
    ]


@pytest.mark.parametrize("output", ["out.ply", "out.laz"])
def test_a_full_disk_leaves_the_old_output(cli, output):
    write_ply("a.ply", cube(60_000)[0])
    cli("label", "a.ply", "-o", output)
    before = Path(output).read_bytes()
    run = subprocess.run(
        [*EDGESEG, "label", "a.ply", "-o", output, "--overwrite"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert run.returncode == 1 and run.stderr.startswith("error:") and run.stderr.count("\n") == 1
    assert Path(output).read_bytes() == before and names() == ["a.ply", output]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["segment", "--help"],
        ["info"],
        ["info", "aerial", "a.ply"],
        ["label", "a.ply"],
        ["eval", "a.ply", "--truth", "a.ply"],
        ["detect-edges", "a.ply", "--borders", "--lines", "dxf", "--device", "cpu"],
        ["segment", "a.ply", "--model", "indoor", "--device", "cpu"],
    ],
)
def test_light_commands_load_neither_torch_nor_open3d(cli, arguments):
    write_ply("a.ply", POINTS, edge=np.ones(800, "u1"))
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *EDGESEG[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {
        "torch",
        "open3d",
        *(["numpy"] if "--help" in arguments else []),
    }


@pytest.mark.parametrize(
    "command", [["label"], ["detect-edges", "--borders", "--lines", "dxf", "--device", "cpu"]]
)
def test_cached_kernels_run_without_the_compilers_libraries(cli, command):
    write_ply("a.ply", cube(30_000)[0])
    arguments = [*command, "a.ply", "--chunk-points", "10000", "--overwrite"]
    cli(*arguments)
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *EDGESEG[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "numba" in run.stderr and "scipy.linalg" not in run.stderr


def test_a_fault_of_edgesegs_own_fails_that_file_alone(cli, monkeypatch):
    from edgeseg.running.jobs import label_job

    label_edges = label_job.label_edges
    monkeypatch.setattr(
        label_job,
        "label_edges",
        lambda points, k: label_edges(points, k) if len(points) > 99 else 1 / 0,
    )
    write_ply("a.ply", POINTS[:99])
    write_ply("b.ply", POINTS)
    result = cli("label", ".", "--json", status=1)
    assert [line["status"] for line in result.json] == ["failed", "done"]
    assert "ZeroDivisionError" in result.json[0]["error"]


def test_a_copc_tile_is_passed_over_where_its_result_stands_for_it(cli):
    Path("tiles").mkdir()
    make_las(cube(600)[0]).write("tiles/a.copc.laz")
    cli("segment", "tiles", "--model", "aerial")
    taken = find_inputs(["tiles"], with_results=True)
    assert [one.path.name for one in taken] == ["a_classes.laz"]
