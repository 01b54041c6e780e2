import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from shlex import split

import numpy as np
import pytest
import safetensors.numpy
import torch
from samples import cube, f1, make_las, write_ply

import edgeseg
from edgeseg.edges.parts import read_part
from edgeseg.io.datasets import find_data, open_labelled
from edgeseg.io.model_file import describe, write_model
from edgeseg.synthetic.examples import example_part, example_tile
from edgeseg.training import holdout, loop, optimisers
from edgeseg.training.averaging import MeanWeights
from edgeseg.training.feeding import with_replay
from edgeseg.training.task import Draw

BOX = (
    "".join(f"v {x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1))
    + "f 1 2 4 3\nf 5 6 8 7\nf 1 2 6 5\nf 3 4 8 7\nf 1 3 7 5\nf 2 4 8 6\n"
)
SMALL = "--set rounds=mn --set hidden=64 --generated 0 --learning-rate 0.01 --validate cloud.ply"


def weights(path):
    return safetensors.numpy.load_file(path)


@pytest.fixture
def parts(cli):
    """One of each kind of edge data."""
    Path("data").mkdir()
    Path("data/box.obj").write_text(BOX)
    part = example_part()
    points, distance = cube(8000)
    np.savez(
        "data/part.npz",
        vertices=part.corners.reshape(-1, 3),
        triangles=np.arange(3 * len(part.corners)).reshape(-1, 3),
        edge_segments=part.segments,
    )
    write_ply("data/cloud.ply", points, edge=(distance < 1.5).astype("u1"))
    return "data"


def as_two_tiles(points, fields):
    Path("tiles").mkdir()
    for name, rows in (("north", points[:, 1] > 5_400_070), ("south", points[:, 1] <= 5_400_070)):
        make_las(points[rows], **{key: values[rows] for key, values in fields.items()}).write(
            f"tiles/{name}.las"
        )
    return "tiles"


@pytest.fixture
def tiles(cli, tile):
    return as_two_tiles(*tile)


def test_a_short_run_learns_edges(cli, parts):
    result = cli(
        *split(f"train data --task edges -o m.safetensors --steps 50 --json --report {SMALL}")
    ).json[0]
    assert result["after"]["score"] > max(0.7, result["before"]["score"] + 0.2)
    points, distance = cube(8000, seed=5)
    assert f1(edgeseg.detect_edges(points, model="m.safetensors").edge, distance < 1.5) > 0.7
    log = [json.loads(line) for line in Path("m.log.jsonl").read_text().splitlines()]
    assert log[-1]["step"] == 50 and log[-1]["loss"] < log[1]["loss"]
    assert (
        cli("eval", "data/box.obj", "--model", "m.safetensors", "--points", 5000, "--json").json[0][
            "pooled"
        ]["f1"]
        > 0.7
    )


def test_a_short_run_learns_classes(cli):
    as_two_tiles(*example_tile(160, 4, seed=100_052))  # a town with trees on both tiles
    command = "train tiles --task segment -o m.safetensors --steps 60 --validate south.las --json"
    result = cli(*split(command)).json[0]
    assert result["before"]["iou ground"] < 0.7 < result["after"]["iou ground"]
    assert result["after"]["iou high vegetation"] > 0.7


def test_finetune_keeps_the_users_classes_and_adds_new_ones(cli, tiles):
    Path("mine.toml").write_text(
        '[classes]\nground = 20\n"<b>trees" = { code = 77, colour = "#102030" }\n'
        '[codes]\n2 = "ground"\n5 = "<b>trees"\n6 = "drop"\n'
    )
    result = cli(
        *split(
            "finetune tiles/north.las --model aerial --classes mine.toml -o m.safetensors --steps "
            "15 --json"
        )
    ).json[0]
    log = [json.loads(line) for line in Path("m.log.jsonl").read_text().splitlines()]
    assert log[-1]["score"] > max(0.8, result["before"]["score"])  # the last weights, not the best
    assert cli("info", "m.safetensors", "--json").json[0]["classes"] == {
        "20": "ground",
        "77": "<b>trees",
    }
    cli(
        "segment",
        "tiles/south.las",
        "--model",
        "m.safetensors",
        "-o",
        "out.ply",
        "--keep-classes",
        "none",
    )
    found = edgeseg.read("out.ply").fields
    assert set(found["classification"]) == {20, 77} and set(
        found["blue"][found["classification"] == 77]
    ) == {0x30}


@pytest.mark.parametrize("options", ["", "--generated 0"])
def test_finetune_rehearses_classes_that_the_files_lack_and_scores_only_the_files(
    cli, tile, monkeypatch, options
):
    points, fields = tile
    rows = fields["classification"] == 2
    tasks = []
    make_las(points[rows], **{key: values[rows] for key, values in fields.items()}).write(
        "bare.las"
    )
    monkeypatch.setattr(
        "edgeseg.running.training_run.fit",
        lambda task, *rest: tasks.append(task) or loop.fit(task, *rest),
    )
    result = cli(
        *split(f"finetune bare.las --model aerial -o m.safetensors --steps 1 --json {options}")
    ).json[0]
    assert [name for name in result["after"] if name.startswith("iou")] == ["iou ground"]
    rng = np.random.default_rng(0)
    taught = np.unique(
        np.concatenate([tasks[0].data.at(Draw(0), 4).draw(rng).inner.allowed for _ in range(40)])
    )
    assert len(taught) == 1 if options else len(taught) >= 4


def test_finetune_says_so_when_the_result_is_no_better(cli, tiles):
    told = cli(
        "finetune",
        tiles,
        "--model",
        "aerial",
        "-o",
        "m.safetensors",
        "--steps",
        4,
        "--learning-rate",
        1,
    ).err
    assert "no better" in told
    np.testing.assert_array_equal(
        weights("m.safetensors")["lift.weight"],
        weights(edgeseg.io.model_file.locate("aerial"))["lift.weight"],
    )


def test_a_score_that_only_equals_the_first_leaves_the_starting_weights(cli, tiles, monkeypatch):
    monkeypatch.setattr(
        "edgeseg.training.class_task.PyramidTask.validate", lambda self: {"score": 0.5}
    )
    assert (
        "no better"
        in cli(*split("finetune tiles --model aerial -o m.safetensors --steps 2 --generated 0")).err
    )
    np.testing.assert_array_equal(
        weights("m.safetensors")["lift.weight"],
        weights(edgeseg.io.model_file.locate("aerial"))["lift.weight"],
    )


@pytest.mark.parametrize(
    ("command", "heeded"),
    [("train --task segment --no-intensity", False), ("finetune --model aerial", True)],
)
def test_a_model_heeds_intensity_once_it_is_trained_with_it(
    cli, tile, tiles, monkeypatch, command, heeded
):
    scores = iter(range(9))
    monkeypatch.setattr(
        "edgeseg.training.class_task.PyramidTask.validate", lambda self: {"score": next(scores)}
    )
    cli(*split(f"{command} tiles -o m.safetensors --steps 3 --generated 0"))
    points = tile[0][::9]
    intensity = tile[1]["intensity"][::9]
    plain, lit = (
        edgeseg.segment(points, model="m.safetensors", intensity=given)
        for given in (None, intensity)
    )
    assert (plain.confidence != lit.confidence).any() == heeded


def test_a_seeded_run_that_is_stopped_and_resumed_ends_as_a_whole_one(cli, parts, monkeypatch):
    # More would add their gradients in any order.
    monkeypatch.setattr(loop, "threads_to_use", lambda: 2)
    options = ["train", parts, "--task", "edges", "--steps", 6, *split(SMALL)]
    cli(*options, "-o", "whole.safetensors")
    with monkeypatch.context() as patch:
        patch.setattr(
            "edgeseg.training.edge_task.VotingTask.rate",
            lambda self, share: optimisers.warm_hold_decay(share) if share < 0.6 else sys.exit(9),
        )
        cli(*options, "-o", "cut.safetensors", status=9)
    cli(*options, "-o", "cut.safetensors", status=2)
    cli(*options, "-o", "cut.safetensors", "--resume")
    whole = weights("whole.safetensors.checkpoint")
    resumed = weights("cut.safetensors.checkpoint")
    assert whole.keys() == resumed.keys() and all(
        (whole[name] == resumed[name]).all() for name in whole
    )


def test_the_model_holds_a_mean_of_the_last_steps_weights(cli, parts, monkeypatch):
    scores = iter(range(9))
    seen = []
    follow = MeanWeights.follow

    def watched(self, step):
        seen.append(self._live["heads.0.bias"].numpy().copy())
        follow(self, step)

    monkeypatch.setattr(
        "edgeseg.training.edge_task.VotingTask.validate", lambda self: {"score": next(scores)}
    )
    monkeypatch.setattr(MeanWeights, "follow", watched)
    cli("train", parts, "--task", "edges", "--steps", 3, "-o", "m.safetensors", *split(SMALL))
    shares = np.array([1, 10, 55]) / 66
    np.testing.assert_allclose(
        weights("m.safetensors")["heads.0.bias"], np.tensordot(shares, seen, 1), atol=1e-6
    )
    np.testing.assert_array_equal(weights("m.safetensors.checkpoint")["net/heads.0.bias"], seen[-1])


def test_a_checkpoint_without_means_resumes_from_its_weights(cli, parts):
    options = split(f"train data --task edges -o m.safetensors {SMALL}")
    path = Path("m.safetensors.checkpoint")
    cli(*options, "--steps", 30)
    old = {name: values for name, values in weights(path).items() if not name.startswith("mean/")}
    write_model(path, describe(path), old)
    cli(*options, "--steps", 31, "--resume")
    new = weights(path)
    np.testing.assert_allclose(
        new["mean/heads.0.bias"],
        0.75 * old["net/heads.0.bias"] + 0.25 * new["net/heads.0.bias"],
        atol=1e-6,
    )


def test_a_gpus_batches_come_from_other_processes_and_are_used_a_few_times():
    class Numbers:
        device = torch.device("cpu")
        size_on_gpu = 3

        def draw(self, draw):
            if draw.number > 150:
                raise edgeseg.EdgesegError("no more")
            return torch.tensor([os.getpid(), draw.stream, draw.number])

    seen = []
    with (
        pytest.raises(edgeseg.EdgesegError, match=r"^no more$"),
        with_replay(Numbers(), Draw(0), lambda batch, _: seen.append(batch.tolist())) as step,
    ):
        while True:
            step()
    distinct = np.unique(seen, axis=0)
    assert (os.getpid() in distinct[:, 0]) == (sys.platform != "linux")
    assert set(distinct[:, 2]) == set(range(0, 151, 3))
    assert len(seen) <= 10 * len(distinct)


def test_minutes_end_the_run(cli, parts):
    assert (
        cli(
            *split(f"train data --task edges -o m.safetensors --minutes 0.001 --json {SMALL}")
        ).json[0]["steps"]
        <= 3
    )


def test_weak_finetuning_needs_no_labels_and_keeps_what_the_model_knew(cli):
    write_ply("bare.ply", cube(20_000, noise=0.3)[0])
    assert (
        "--weak"
        in cli("finetune", "bare.ply", "--model", "edges", "-o", "m.safetensors", status=1).err
    )
    cli("finetune", "bare.ply", "--model", "edges", "--weak", "-o", "m.safetensors", "--steps", 4)
    points, distance = cube(8000, seed=5)
    assert f1(edgeseg.detect_edges(points, model="m.safetensors").edge, distance < 1.5) > 0.95


@pytest.mark.parametrize("task", ["edges", "segment"])
def test_torchrun_trains_two_processes_as_one(cli, parts, tiles, task):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    data = f"data {SMALL} --steps 90" if task == "edges" else "tiles --steps 12"
    command = (
        f"{torchrun} -m edgeseg train {data} --task {task} -o m.safetensors --device cpu --json"
    )
    run = subprocess.run([sys.executable, *split(command)], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result["after"]["score"] > result["before"]["score"] + 0.1


def test_variants_of_one_part_are_held_out_together():
    paths = [
        Path(f"{family}_s{index}.npz")
        for family in ("bolt", "hinge", "gear", "cup", "door", "lamp")
        for index in range(3)
    ]
    training, validation = holdout.split(paths, [], 0.2)
    assert (
        len(validation) == 3
        and len({path.stem[:3] for path in validation}) == 1
        and len(training) == 15
    )


def test_mesh_edges_come_from_dihedral_angles_whatever_the_winding(cli):
    Path("box.obj").write_text(BOX)
    part = read_part(Path("box.obj"))
    assert part.lengths.tolist() == [1] * 12 and part.angles == pytest.approx(90)


def test_the_abc_layout_gives_its_sharp_curves(cli):
    for folder in ("abc/obj/001", "abc/feat/001"):
        Path(folder).mkdir(parents=True)
    Path("abc/obj/001/001_a_trimesh_000.obj").write_text(BOX)
    Path("abc/feat/001/001_a_features_000.yml").write_text(
        "curves:\n- {sharp: true, vert_indices: [0, 1, 3, 99]}\n- {sharp: false, vert_indices: "
        "[4, 5]}\n"
    )
    (path,) = find_data([Path("abc")])
    assert read_part(path).segments.tolist() == [[[0, 0, 0], [0, 0, 1]], [[0, 0, 1], [0, 1, 1]]]


def test_the_s3dis_layout_gives_classes_and_names_a_damaged_line(cli):
    (folder := Path("Area_1/office_1/Annotations")).mkdir(parents=True)
    (folder / "wall_1.txt").write_text("0 0 0 1 2 3\n1 0 0\x101 2 3\n")
    (folder / "stairs_1.txt").write_text("0 1 0 1 2 3\n")
    shutil.copy(folder / "wall_1.txt", "Area_1/office_1/office_1.txt")
    (room,) = find_data([Path("Area_1")])
    with pytest.warns(UserWarning, match="line 2 of .*wall_1"):
        assert next(open_labelled(room).batches()).codes().tolist() == [12, 2]


def test_the_semantic3d_layout_gives_classes(cli):
    Path("scan.txt").write_text("0.5 0.5 0.5 -300.5 1 2 3\n1.5 0.5 0.5 7 1 2 3\n")
    Path("scan.labels").write_text("5\n0\n")
    cloud = next(open_labelled(Path("scan.txt")).batches())
    assert cloud.codes().tolist() == [5, 0] and cloud.get("intensity").tolist() == [-300.5, 7]


def test_muon_takes_the_steps_of_torchs_own():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((48, 20), (20, 48), (20, 48))]
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    both = [
        optimisers.Muon(ours, {"lr": 0.1}),
        torch.optim.Muon(theirs, lr=0.1, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in both:
            optimiser.step()
    for first, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - first).norm()


@pytest.mark.parametrize("scene", ["airborne", "interior"])
def test_generated_scenes_without_any_of_the_classes_are_refused(cli, tiles, scene):
    Path("mine.toml").write_text("[classes]\nrock = 2\nore = 6\n")
    options = f"--classes mine.toml --scene {scene} --generated 1 --steps 2"
    told = cli(*split(f"train tiles --task segment -o m.safetensors {options}"), status=2).err
    assert "none of the model's classes" in told


def test_added_rounds_start_by_changing_nothing(cli, parts):
    cli(*split(f"train data --task edges -o two.safetensors {SMALL} --steps 60"))
    longer = "--set rounds=mnfm --set easy=2 --steps 1 --validate cloud.ply --json"
    tuned = cli(*split(f"finetune data --model two.safetensors -o four.safetensors {longer}"))
    first = describe(Path("two.safetensors")).provenance["validation"]["score"]
    assert tuned.json[0]["before"]["score"] == pytest.approx(first, abs=0.002) and first > 0.8
