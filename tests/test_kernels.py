"""Each compiled kernel against NumPy, and against the plain torch code that a GPU runs."""

import copy

import numpy as np
import pytest
import torch
from samples import cube

import edgeseg
from edgeseg import device as devices
from edgeseg.architectures import load_model, read_model
from edgeseg.classes import AERIAL
from edgeseg.compiled.matrices import quickest_factors
from edgeseg.edges.detector import predict
from edgeseg.edges.eigenvalues import Settings, label_edges
from edgeseg.errors import UsageError
from edgeseg.geometry import cells, floors, moments
from edgeseg.geometry.farthest import farthest_points
from edgeseg.geometry.knn import closest, nearest, nearest_to, neighbours_of_all
from edgeseg.geometry.pairs import LARGEST_PAIR, PAIR, Pairs, all_figures
from edgeseg.geometry.pyramid import Pyramid
from edgeseg.geometry.surface import Surface
from edgeseg.geometry.tensors import plain_torch
from edgeseg.geometry.thinning import thin
from edgeseg.geometry.tree import build_tree
from edgeseg.io.model_file import locate
from edgeseg.nets.compiled_backend import CompiledBackend
from edgeseg.nets.gcn import scaled_laplacian
from edgeseg.nets.torch_backend import TorchBackend
from edgeseg.nets.torch_layers import gather_messages
from edgeseg.nets.unet import PyramidNet
from edgeseg.semantic.segmenter import Rules, classify

rng = np.random.default_rng(0)
CLOUDS = {
    "surface": cube(1500)[0],
    "grid": np.stack(np.meshgrid(np.arange(35.0), np.arange(35.0), [0.0]), -1).reshape(-1, 3),
    "far from the origin": cube(1000)[0] + 5e6,
    "uneven": rng.normal(size=(1500, 3)) * np.exp(rng.uniform(-6, 6, (1500, 1))),
    "line": np.outer(np.arange(300.0), [1, 2, 3]),
    "nearly repeated": np.concatenate([cube(700)[0], cube(700)[0] + 1e-9]),
    "with strays": np.r_[cube(500)[0], np.eye(3) * -1e7, np.eye(3) * 1e12],
    "few": rng.normal(size=(5, 3)),
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def distances_to(points, near):
    return np.linalg.norm(points[near] - points[:, None], axis=2)


def nearest_distances(points, k):
    found = np.sort(np.linalg.norm(points[:, None] - points, axis=2), 1)[:, :k]
    return np.pad(found, ((0, 0), (0, k - found.shape[1])))


@pytest.mark.parametrize("k", [4, 32, 100])
@pytest.mark.parametrize("name", CLOUDS)
def test_neighbours_are_the_nearest_in_order(name, k):
    tree = build_tree(CLOUDS[name])
    np.testing.assert_allclose(
        distances_to(tree.points, nearest(tree, k)), nearest_distances(tree.points, k), rtol=1.5e-3
    )


@pytest.mark.parametrize("k", [12, 16, 32])
def test_neighbours_do_not_depend_on_what_else_the_cloud_holds(k):
    points = cube(60_000, noise=0.2)[0]
    alone = neighbours_of_all(points, k)
    beside_another = neighbours_of_all(np.concatenate([points, points[:999] + 7.3]), k)
    np.testing.assert_array_equal(beside_another[:60_000], alone)


@pytest.mark.parametrize("limit", [0.05, np.inf])
@pytest.mark.parametrize("name", CLOUDS)
def test_the_closest_target_is_found_for_queries_in_any_order(name, limit):
    targets, queries = CLOUDS[name][::3], CLOUDS[name] + 0.01
    distances = np.linalg.norm(queries[:, None] - targets, axis=2)
    is_found = distances.min(1) < limit
    gaps, rows = closest(targets, queries, limit)
    np.testing.assert_allclose(gaps, np.where(is_found, distances.min(1), np.inf))
    np.testing.assert_allclose(distances[is_found, rows[is_found]], gaps[is_found])


def test_the_tree_merges_duplicates_and_finds_each_point_again():
    points = np.concatenate([CLOUDS["surface"], CLOUDS["surface"][:400], np.zeros((3000, 3))])
    tree = build_tree(points)
    assert len(tree.points) == 1501
    np.testing.assert_array_equal(tree.points[tree.inverse], points)


def test_moments_and_eigenvalues_are_numpys():
    tree = build_tree(cube(1500, noise=0.2)[0])
    near = nearest(tree, 20)
    moment = moments.moments(tree.points, near)
    values, normals = moments.eigen(moment)
    expected, vectors = np.linalg.eigh([np.cov(group.T, bias=True) for group in tree.points[near]])
    np.testing.assert_allclose(moment[:, :3], tree.points[near].mean(1) - tree.points, atol=1e-6)
    np.testing.assert_allclose(values.T, expected, atol=1e-7)
    assert np.abs((normals.T * vectors[..., 0]).sum(1)).min() > 0.9999
    np.testing.assert_allclose(moments.average(moment, near), moment[near].mean(1), atol=1e-6)


@pytest.mark.parametrize("k", [6, 48])
@pytest.mark.parametrize("name", CLOUDS)
def test_the_nearest_targets_of_other_points_are_found_in_order(name, k):
    targets = CLOUDS[name][::3]
    queries = np.concatenate([CLOUDS[name] + 0.01, CLOUDS[name][:3] + 100])
    expected = np.sort(np.linalg.norm(queries[:, None] - targets, axis=2), 1)[:, :k]
    found = np.linalg.norm(targets[nearest_to(targets, queries, k)] - queries[:, None], axis=2)
    np.testing.assert_allclose(found[:, : len(targets)], expected, rtol=1.5e-3)
    assert (found[:, len(targets) :] == found[:, :1]).all()


def test_cells_group_and_reduce_as_numpy_does():
    points = rng.uniform(-20, 20, (5000, 3))
    ids, count = cells.columns(points, 4)
    keys = np.floor(points[:, :2] / 4 + 1e-5)
    assert count == len(np.unique(keys, axis=0)) == len(np.unique(np.c_[keys, ids], axis=0))
    groups = [points[ids == index] for index in range(count)]
    np.testing.assert_allclose(cells.mean(points, ids, count), [group.mean(0) for group in groups])
    lowest = points[cells.lowest(points, ids, count, 1.0), 2]
    np.testing.assert_allclose(lowest, [group[:, 2].min() for group in groups], atol=2e-4)
    wide = rng.random((5000, 37), "f4")
    expected = [wide[ids == index].mean(0) for index in range(count)]
    np.testing.assert_allclose(cells.mean_rows(wide, ids, count), expected, rtol=1e-5)


@pytest.mark.parametrize("count", [5, 300])
def test_neighbours_out_of_reach_are_replaced_by_the_point_itself(count):
    tree = build_tree(np.r_[rng.uniform(0, 9, (count, 3)), [[1e4, 0, 0]]])
    near = nearest(tree, 12)
    expected = np.where(distances_to(tree.points, near) <= 2, near, near[:, :1])
    np.testing.assert_array_equal(floors.within(tree.points, near, 2.0), expected)


def test_a_floor_follows_a_slope_under_bushes_and_over_a_low_outlier():
    points = np.c_[rng.uniform(0, 40, (6000, 2)), np.zeros(6000)]
    points[:, 2] = 0.4 * points[:, 0]
    raised = points.copy()
    raised[::3, 2] += 2
    raised[1, 2] -= 60
    floor = floors.Floor.under(raised, 2, 24.0, 0.1)
    assert np.abs(floor.heights(points, floor.column)[0]).max() < 0.1


def test_thinning_does_not_depend_on_the_order_of_duplicates():
    points = np.concatenate([CLOUDS["surface"], CLOUDS["surface"]])
    lots = rng.random(len(points))
    forwards = lots[thin(points, lots)[0]]
    backwards = lots[::-1][thin(points[::-1], lots[::-1])[0]]
    assert 300 < len(forwards) < 500
    assert set(forwards) == set(backwards)


def test_farthest_points_are_those_of_the_plain_algorithm():
    points = CLOUDS["surface"]
    chosen = [0]
    for _ in range(49):
        chosen.append(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(1).argmax())
    assert farthest_points(points, 50).tolist() == chosen


def test_fused_messages_and_their_gradients_are_plain_torchs():
    torch.manual_seed(0)
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((50, 32), (70, 32), (8, 32))]
    pairs = torch.randn(50, 8, 12)
    near = torch.randint(70, (50, 12), dtype=torch.int32)
    weights = torch.randn(50, 64)
    fused = gather_messages(*inputs, pairs, near)
    with plain_torch():
        plain = gather_messages(*inputs, pairs, near)
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad((out * weights).sum(), inputs) for out in (fused, plain)),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.fixture(params=["float32", "bytes"])
def error_allowed(request, monkeypatch):
    """Of compiled layers with these factors, over the size of their results."""
    if request.param == "float32":
        monkeypatch.setattr(
            "edgeseg.nets.compiled_backend.quickest_factors", lambda: np.dtype("f4")
        )
        return 1e-5
    if quickest_factors() == np.float32:
        pytest.skip("this processor multiplies no bytes")
    return 0.02


def on_both_backends(build):
    torch.manual_seed(0)
    root = torch.nn.Module()
    in_torch = build(TorchBackend(root))
    weights = {name: weight.numpy() for name, weight in root.state_dict().items()}
    return in_torch, build(CompiledBackend(weights))


def relative_error(found, expected):
    return np.linalg.norm(found - expected.detach().numpy()) / expected.norm().item()


@pytest.mark.parametrize("rows", [1, 16, 333])
@pytest.mark.parametrize("sizes", [(64, 128, 64), (24, 50, 7)])
def test_a_compiled_perceptron_is_torchs(sizes, rows, error_allowed):
    in_torch, compiled = on_both_backends(lambda backend: backend.perceptron("p", *sizes))
    inputs = torch.randn(rows, sizes[0])
    assert relative_error(compiled(inputs.numpy()), in_torch(inputs)) < error_allowed


def test_a_rows_result_does_not_depend_on_the_rows_beside_it():
    _, compiled = on_both_backends(lambda backend: backend.linear("l", 40, 22))
    inputs = np.random.default_rng(0).normal(size=(50, 40)).astype("f4")
    inputs[:9] *= 1e6
    inputs[9] = 0
    np.testing.assert_array_equal(compiled(inputs)[9:], compiled(inputs[9:]))
    assert np.isfinite(compiled(inputs)).all()


@pytest.mark.parametrize(("width", "message"), [(40, 32), (64, 48)])
def test_a_compiled_round_is_torchs(width, message, error_allowed):
    in_torch, compiled = on_both_backends(
        lambda backend: backend.exchange("e", width, message, 50, PAIR, LARGEST_PAIR)
    )
    state, absent = torch.randn(500, width), torch.randn(message)
    points, normals, heights = torch.randn(3, 500, 3).numpy()
    pairs = Pairs.of(points.astype(float), neighbours_of_all(points, 12), normals, heights[:, 0], 1)
    near = torch.randint(501, (500, 12), dtype=torch.int32)
    expected = in_torch(state, torch.from_numpy(all_figures(pairs)), near, absent) - state
    found = compiled(state.numpy().copy(), pairs, near.numpy(), absent.numpy()) - state.numpy()
    assert relative_error(found, expected) < error_allowed


def read_in_torch(name, device):
    return read_model(locate(name), device)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_gpus_code_finds_the_same_edges(device):
    points = cube(6000, noise=0.2)[0]
    compiled = predict(load_model("edges", "cpu"), points)
    with plain_torch():
        plain = predict(read_in_torch("edges", device), points)
    assert (compiled.score > 0.5).sum() > 1000
    assert ((compiled.score > 0.5) == (plain.score > 0.5)).mean() > 0.995


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_gpus_code_finds_the_same_classes(tile, device):
    points = tile[0][tile[0][:, 0] < 500_040]
    attributes = np.zeros((len(points), 9), np.float32)
    given = np.zeros(len(points))
    rules = Rules(list(AERIAL))
    compiled = classify(points, attributes, given, load_model("aerial", "cpu"), rules)
    with plain_torch():
        plain = classify(points, attributes, given, read_in_torch("aerial", device), rules)
    assert len(np.unique(compiled.classification)) > 3
    assert (compiled.classification == plain.classification).mean() > 0.995


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_gpus_code_builds_the_same_laplacian(device):
    blocks = torch.from_numpy(np.random.default_rng(0).random((2, 150, 3))).float()
    compiled = scaled_laplacian(blocks, 6).to_dense()
    with plain_torch():
        plain = scaled_laplacian(blocks.to(device), 6).to_dense().cpu()
    torch.testing.assert_close(plain, compiled)


def test_a_column_with_one_point_on_its_border_gives_numbers_on_either_path(error_allowed):
    points = np.r_[rng.uniform(0, 20, (300, 3)), [[58, 5, -1], [63.9998, 5, 0]]]
    pyramid = Pyramid.of(points, np.zeros((len(points), 9), "f4"))
    assert any(len(np.unique(level.owner)) < len(level.knn) for level in pyramid.columns)
    net = read_in_torch("aerial", "cpu").net
    weights = {name: weight.numpy() for name, weight in net.state_dict().items()}
    model = load_model("aerial", "cpu")
    compiled = PyramidNet(model.settings, len(model.description.classes), CompiledBackend(weights))
    with plain_torch():
        assert relative_error(compiled.predict(pyramid)[0], net(pyramid)[0]) < error_allowed


def test_a_copy_of_a_network_in_torch_learns_with_weights_of_its_own():
    net = read_in_torch("edges", "cpu").net
    twin = copy.deepcopy(net)
    sum(guess.raw.sum() for guess in twin(Surface.of(cube(2000, noise=0.5)[0]))).backward()
    assert all(weight.grad is None for weight in net.parameters())
    assert all(weight.grad is not None for weight in twin.parameters())


def test_the_api_leaves_torch_the_threads_that_it_had():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    edgeseg.detect_edges(cube(300)[0], model="edcnet", device="cpu")
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 3


def test_a_gpu_that_torch_cannot_run_is_passed_over_unless_asked_for(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCUDA kernel errors might")

    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(devices, "_fault_of", devices._fault_of.__wrapped__)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert devices.pick_device("auto") == "cpu"
    with pytest.raises(UsageError, match="--device cpu"):
        devices.pick_device("cuda")


def test_a_fractional_k_weighs_the_last_neighbour():
    points = np.random.default_rng(0).normal(size=(50, 3))
    near = np.linalg.norm(points - points[0], axis=1).argsort()[:8]
    values = np.linalg.eigvalsh(np.cov(points[near].T, aweights=[1] * 7 + [0.3]))
    score = label_edges(points, Settings(7.3, 0.1))[1][0]
    assert 0.1 * score / (1 - score) == pytest.approx(values[0] / values.sum(), rel=1e-4)
