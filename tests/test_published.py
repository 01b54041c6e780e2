"""The two published networks, at the places where their papers cannot be followed to the letter."""

import json
from pathlib import Path
from shlex import split

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from samples import classes, cube, f1, iou, make_las, vertices, write_ply

import edgeseg
from edgeseg.architectures import load_model
from edgeseg.geometry.tensors import neighbours
from edgeseg.io.model_file import describe, locate, read_arrays
from edgeseg.nets.edcnet import EdcNet, chamfer_loss, features_graph
from edgeseg.nets.gcn import Chebyshev, as_block, scaled_laplacian
from edgeseg.nets.published_settings import EdcNetSettings
from edgeseg.synthetic.examples import example_interior, example_street
from edgeseg.synthetic.part import random_rotation
from edgeseg.training.published import balancing_weights

POINTS, DISTANCE = (torch.from_numpy(values)[None] for values in cube(400, noise=0.1))
SETTINGS = EdcNetSettings()


@pytest.fixture
def edcnet():
    torch.manual_seed(0)
    return EdcNet(SETTINGS).eval()


def test_edcnet_ignores_the_order_pose_and_scale_of_points_and_its_capsules_differ(edcnet):
    order = torch.randperm(400)
    graph = [features_graph(POINTS[0], SETTINGS)]
    assert graph[0].features.shape == (400, 20, 12)
    logits = edcnet(graph)
    assert logits.std() > 0.01
    moved = POINTS[:, order] @ torch.from_numpy(random_rotation(np.random.default_rng(0)))
    again = edcnet([features_graph(moved[0] * 1000 + 7, SETTINGS)])
    assert ((again - logits[:, order]).abs() < 1e-3).float().mean() > 0.98


def test_the_chamfer_loss_alone_moves_the_weights_and_is_least_for_the_truth(edcnet):
    edge = DISTANCE < 1
    chamfer_loss(POINTS, edcnet([features_graph(POINTS[0], SETTINGS)]).sigmoid(), edge).backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in edcnet.parameters())
    right, wrong, silent = (
        chamfer_loss(POINTS, predicted.float(), edge) for predicted in (edge, ~edge, edge & False)
    )
    assert right < 1e-3 < min(wrong, silent)
    assert chamfer_loss(POINTS, torch.rand(1, 400), edge & False).isfinite()


def test_chebyshev_filters_equal_those_of_a_dense_eigendecomposition():
    points = POINTS[0, :150]
    layer = Chebyshev(3, 2, order=4)
    gaps = torch.cdist(points, points)
    near = neighbours(points, 11)[:, 1:].long()
    linked = torch.zeros(150, 150, dtype=bool).scatter(1, near, True)
    weights = torch.exp(-(gaps**2) / (2 * gaps.gather(1, near)[:, -1].mean() ** 2)) * (
        linked | linked.T
    )
    values, vectors = torch.linalg.eigh(
        torch.eye(150) - weights / torch.outer(weights.sum(1), weights.sum(1)).sqrt()
    )
    terms = [
        vectors @ (torch.cos(k * (values - 1).clamp(-1, 1).acos())[:, None] * (vectors.T @ points))
        for k in range(4)
    ]
    torch.testing.assert_close(
        layer(points, scaled_laplacian(points[None], 10)),
        layer.mix(torch.cat(terms, 1).float()),
        atol=1e-4,
        rtol=0,
    )


def test_edcnet_learns_and_runs_on_a_whole_cloud(cli):
    Path("box.obj").write_text(
        "".join(f"v {x} {y} {z}\n" for x in (0, 2) for y in (0, 1) for z in (0, 1))
        + "f 1 2 4 3\nf 5 6 8 7\nf 1 2 6 5\nf 3 4 8 7\nf 1 3 7 5\nf 2 4 8 6\n"
    )
    result = cli(
        *split(
            "train box.obj --task edges --arch edcnet --set points=256 --set k=12 --learning-rate "
            "0.01 --steps 60"
            " -o m.safetensors --json"
        )
    ).json[0]
    assert result["after"]["score"] > 0.6
    points, distance = cube(6000)
    write_ply("cube.ply", points)
    cli("detect-edges", "cube.ply", "--model", "m.safetensors")
    assert f1(vertices("cube_edges.ply")["edge"], distance < 1.5) > 0.6


def test_the_shipped_edcnet_finds_a_cubes_edges_and_learns_from_a_cloud_without_labels(cli):
    points, distance = cube(6000)
    write_ply("cube.ply", points)
    cli("detect-edges", "cube.ply", "--model", "edcnet")
    assert f1(vertices("cube_edges.ply")["edge"], distance < 1.5) > 0.8
    cli(*split("finetune cube.ply --model edcnet --weak --steps 1 -o m.safetensors"))
    before = read_arrays(locate("edcnet"))
    after = read_arrays(Path("m.safetensors.checkpoint"))
    assert (after["net/transforms"] != before["transforms"]).any()
    np.testing.assert_array_equal(after["net/balance.running_var"], before["balance.running_var"])


@pytest.mark.parametrize("variant", ["full", "gcn-only"])
def test_the_spatial_gcn_learns_and_runs_on_a_whole_room(cli, variant):
    points, true = (values[::4] for values in example_interior())
    make_las(points, classification=true).write("room.las")
    cli(
        *split(
            f"train room.las --task segment --arch gcn --set variant={variant} --set points=256 "
            "--set k=10 "
            "--steps 60 -o m.safetensors"
        )
    )
    cli("segment", "room.las", "--model", "m.safetensors")
    assert iou(classes("room_classes.las") == 1, true == 1) > 0.6


def test_a_rare_label_weighs_more_a_point_and_unlabelled_points_nothing():
    weights = balancing_weights(torch.tensor([1] * 750 + [2] * 150 + [0] * 100), 0.5)
    np.testing.assert_allclose(weights, [1 / 1050] * 750 + [2 / 1050] * 150 + [0] * 100, rtol=1e-5)
    assert not balancing_weights(torch.zeros(10, dtype=torch.int64), 0.5).any()


def test_a_spatial_gcn_of_format_1_gives_a_block_the_classes_that_it_gave(cli):
    rng = np.random.default_rng(0)
    shapes = {"heads.weight": (3, 128), "heads.bias": 3}
    shapes |= {"join.weight": (64, 320), "join.bias": 64}
    for index, shape in enumerate([(64, 3), (64, 64), (128, 64), (256, 128)]):
        shapes |= {
            f"pointnet.{index}.{name}": shape[0] for name in ("0.bias", "1.weight", "1.bias")
        }
        shapes[f"pointnet.{index}.0.weight"] = shape
    for index, shape in enumerate([(64, 201), (64, 192), (128, 192)]):
        shapes |= {f"graph.{index}.mix.weight": shape, f"graph.{index}.mix.bias": shape[0]}
        shapes |= {f"after.{index}.0.{name}": shape[0] for name in ("weight", "bias")}
    weights = {
        name: rng.normal(size=shape).astype("f4") * 0.4 * ("weight" in name)
        for name, shape in shapes.items()
    }
    description = {
        "format": 1,
        "task": "segment",
        "arch": "gcn",
        "settings": {
            "block": 1.0,
            "points": 4096,
            "k": 4,
            "order": 3,
            "variant": "full",
            "dropout": 0.2,
        },
        "classes": [
            {"name": name, "code": code, "colour": "#808080"} for code, name in enumerate("abc")
        ],
        "provenance": {},
    }
    save_file(weights, "old.safetensors", {"edgeseg": json.dumps(description)})
    points = rng.random((200, 3))
    block = as_block(torch.from_numpy(points), torch.full((3,), 0.5, dtype=torch.float64), 1.0)[
        None
    ]
    with torch.no_grad():
        confidence, index = (
            load_model("old.safetensors", "cpu")
            .net(block, scaled_laplacian(block, 4))[0]
            .softmax(1)
            .max(1)
        )
    assert (index[:5] == 2).all()
    np.testing.assert_allclose(confidence[:5], [0.8786, 0.8111, 0.8422, 0.8332, 0.7366], atol=0.01)
    assert (edgeseg.segment(points, model="old.safetensors").classification == 2).mean() > 0.5


def test_a_spatial_gcn_resumes_with_the_settings_of_its_checkpoint_and_repeats(cli):
    points, true = (values[::8] for values in example_interior())
    make_las(points, classification=true).write("room.las")
    train = split("train room.las --task segment --arch gcn")
    for name in "ab":
        cli(
            *train,
            *split(f"--set points=64 --set k=4 --set waves=0 --steps 3 -o {name}.safetensors"),
        )
    first, second = (read_arrays(Path(f"{name}.safetensors.checkpoint")) for name in "ab")
    np.testing.assert_array_equal(
        first["net/after.0.0.running_var"], second["net/after.0.0.running_var"]
    )
    cli(*train, *split("--steps 5 --resume -o a.safetensors"))
    resumed = describe(Path("a.safetensors.checkpoint"))
    assert (resumed.settings["waves"], resumed.provenance["progress"]["step"]) == (0, 5)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_spatial_gcn_trains_and_runs_whether_or_not_the_processor_has_bfloat16(
    cli, monkeypatch, bfloat16
):
    monkeypatch.setattr("edgeseg.nets.precision.processor_has", lambda feature: bfloat16)
    points, true = (values[::40] for values in example_interior())
    make_las(points, classification=true).write("room.las")
    cli(
        *split(
            "train room.las --task segment --arch gcn --set points=64 --set k=4 --steps 2 -o "
            "m.safetensors"
        )
    )
    cli("segment", "room.las", "--model", "m.safetensors")
    assert set(classes("room_classes.las")) <= set(true)


def test_the_shipped_gcns_find_a_rooms_floor_and_a_streets_buildings():
    points, true = (values[::3] for values in example_interior())
    assert iou(edgeseg.segment(points, model="gcn").classification == 1, true == 1) > 0.85
    points, true = example_street(40_000)
    found = edgeseg.segment(points, model="gcn-street").classification
    assert iou(np.isin(found, (1, 2)), true == 2) > 0.85 and iou(found == 5, true == 6) > 0.6
