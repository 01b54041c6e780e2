"""What users have stored goes on working. The files in stored/ were made by the releases with
formats 1 and 2.
"""

import shutil
from pathlib import Path
from shlex import split

import numpy as np
import pytest
from safetensors.numpy import load_file
from samples import cube, write_ply

import edgeseg
from edgeseg.classes import S3DIS
from edgeseg.columns import Attribute
from edgeseg.geometry.pyramid import Pyramid
from edgeseg.geometry.surface import Surface
from edgeseg.io import migrations
from edgeseg.io.model_file import describe

STORED = Path(__file__).parent / "stored"
EXPECTED = np.load(STORED / "format_2.npz")
POINTS, DISTANCE = cube(3000, 0.1)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr("edgeseg.nets.precision.processor_has", lambda feature: False)
    monkeypatch.setattr("edgeseg.nets.compiled_backend.quickest_factors", lambda: np.dtype("f4"))


def house():
    rng = np.random.default_rng(0)
    points = np.c_[rng.uniform(0, 40, (4000, 2)), rng.normal(0, 0.05, 4000)]
    points[(abs(points[:, :2] - 20) < 6).all(1), 2] += 6
    points[:400, 2] += rng.uniform(0, 9, 400)
    return points, rng.random((4000, Attribute.COUNT)).astype("f4")


def test_the_edge_networks_features_stay_as_they_are():
    surface = Surface.of(POINTS)
    np.testing.assert_allclose(
        surface.features[surface.inverse][::100], EXPECTED["surface"], atol=2e-3
    )


def test_the_class_networks_features_stay_as_they_are():
    points, attributes = house()
    pyramid = Pyramid.of(points * 2, attributes)
    np.testing.assert_allclose(pyramid.features[::200], EXPECTED["point"], atol=2e-3)
    for name, levels in (("voxel", pyramid.voxels), ("column", pyramid.columns)):
        np.testing.assert_allclose(
            [level.features.mean(0) for level in levels], EXPECTED[name], atol=2e-3
        )


def test_an_edge_model_of_format_2_predicts_what_it_did():
    found = edgeseg.detect_edges(POINTS, model=STORED / "voting_format_2.safetensors")
    np.testing.assert_allclose(found.score[::10], EXPECTED["score"], atol=2e-3)


def test_it_marks_the_same_edges_where_bytes_are_multiplied(monkeypatch, tmp_path):
    monkeypatch.undo()
    model = shutil.copy(STORED / "voting_format_2.safetensors", tmp_path)  # not yet loaded
    score = edgeseg.detect_edges(POINTS, model=model).score[::10]
    assert np.abs(score - EXPECTED["score"]).mean() < 0.005
    assert ((score > 0.5) == (EXPECTED["score"] > 0.5)).mean() > 0.99


def test_an_edcnet_of_format_1_predicts_what_it_did():
    model = STORED / "edcnet_format_1.safetensors"
    found = edgeseg.detect_edges(POINTS[:1000], model=model, width=2.5)
    np.testing.assert_allclose(found.score[::10], EXPECTED["edcnet"], atol=5e-3)


def test_a_checkpoint_of_format_2_resumes(cli):
    stored = STORED / "voting_format_2_run.safetensors"
    shutil.copy(stored, "m.safetensors.checkpoint")
    write_ply("cube.ply", POINTS, edge=(DISTANCE < 1.5).astype("u1"))
    command = (
        "train cube.ply --task edges --generated 0 --steps 27 --resume -o m.safetensors --json"
    )
    (result,) = cli(*split(command)).json
    before, after = (
        load_file(path)["net/embed.0.weight"] for path in (stored, "m.safetensors.checkpoint")
    )
    assert result["steps"] == 27 and 0 < np.abs(after - before).max() < 0.01


def test_class_models_of_format_2_learn_what_their_names_said():
    stored = STORED / "aerial_format_2.safetensors"
    aerial = describe(stored)
    classes = [{"name": name, "code": code, "colour": "#000000"} for code, name in enumerate(S3DIS)]
    indoor = migrations.description({"format": 2, "arch": "pyramid", "classes": classes})
    assert (aerial.format, aerial.scene, aerial.scheme) == (2, "airborne", "asprs")
    assert (indoor["scene"], indoor["scheme"]) == ("interior", "s3dis")
    assert {entry.code: entry.role for entry in aerial.classes if entry.role} == {
        2: "ground",
        9: "water",
        18: "noise",
    }
    found = edgeseg.segment(house()[0], model=stored).classification
    assert (found == EXPECTED["classes"]).mean() > 0.999


def test_info_credits_a_models_earlier_runs_without_listing_each(cli):
    shown = cli(
        "info", "aerial", "edges", *Path(__file__).with_name("stored").glob("*.safetensors")
    )
    assert "IGN" in shown.out and "started from:" not in shown.out
