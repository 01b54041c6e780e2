import csv
import json
from pathlib import Path

import numpy as np
import pytest
from samples import cube, make_las, write_ply
from sklearn import metrics

rng = np.random.default_rng(0)
POINTS = cube(900)[0]
TRUE = rng.choice([1, 2, 6, 9], 900, p=(0.1, 0.5, 0.3, 0.1)).astype("u1")
SAID = np.where(rng.random(900) < 0.7, TRUE, rng.choice([1, 2, 6, 17], 900)).astype("u1")


def test_edge_scores_are_scikit_learns(cli):
    true, predicted = TRUE == 6, SAID == 6
    write_ply("truth.ply", POINTS, edge=true.astype("u1"))
    write_ply("result.ply", POINTS, edge=predicted.astype("u1"))
    scores = cli("eval", "result.ply", "--truth", "truth.ply", "--json").json[0]["pooled"]
    expected = {
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "iou": metrics.jaccard_score,
        "mcc": metrics.matthews_corrcoef,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(
        {key: score(true, predicted) for key, score in expected.items()}
    )
    gaps = metrics.pairwise_distances(POINTS[true], POINTS[predicted])
    assert scores["chamfer"] == pytest.approx(gaps.min(0).mean() + gaps.min(1).mean(), abs=1e-6)


def test_class_scores_are_scikit_learns_per_file_and_pooled(cli):
    for folder, codes, ending in (("truth", TRUE, ""), ("results", SAID, "_classes")):
        Path(folder).mkdir()
        write_ply(f"{folder}/a{ending}.ply", POINTS[:300], classification=codes[:300])
        write_ply(f"{folder}/b{ending}.ply", POINTS[300:], classification=codes[300:])
    found = cli("eval", "results", "--truth", "truth", "--json").json[0]
    pooled = found["pooled"]
    labels = [1, 2, 6, 9]
    for key, score in (
        ("iou", metrics.jaccard_score),
        ("precision", metrics.precision_score),
        ("recall", metrics.recall_score),
    ):
        assert [pooled["classes"][str(code)][key] for code in labels] == pytest.approx(
            score(TRUE, SAID, labels=labels, average=None)
        )
    assert pooled["miou"] == pytest.approx(
        metrics.jaccard_score(TRUE, SAID, labels=labels, average="macro")
    )
    assert pooled["mean_accuracy"] == pytest.approx(
        metrics.recall_score(TRUE, SAID, labels=labels, average="macro")
    )
    assert (
        np.array(pooled["confusion"]["counts"])[:, :-1].tolist()
        == metrics.confusion_matrix(TRUE, SAID).tolist()
    )
    assert [file["accuracy"] for file in found["files"]] == pytest.approx(
        [(TRUE == SAID)[:300].mean(), (TRUE == SAID)[300:].mean()]
    )


def test_a_code_may_stand_for_several_classes_or_be_ignored(cli):
    Path("classes.toml").write_text(
        '[codes]\n2 = "ground"\n6 = "building"\n9 = "ignore"\n[files."truth.*"]\ncodes = { 1 = '
        '["building", "other"] }'
    )
    write_ply("truth.ply", POINTS[:5], classification=np.array([1, 1, 2, 6, 9], "u1"))
    write_ply("result.ply", POINTS[:5], classification=np.array([6, 2, 2, 6, 6], "u1"))
    pooled = cli(
        "eval", "result.ply", "--truth", "truth.ply", "--classes", "classes.toml", "--json"
    ).json[0]["pooled"]
    assert (
        pooled["points"],
        pooled["accuracy"],
        pooled["classes"]["ground"]["iou"],
        pooled["classes"]["building"]["iou"],
    ) == (4, 0.75, 0.5, 1)


def test_files_that_do_not_match_point_for_point_are_refused(cli):
    write_ply("truth.ply", POINTS, classification=TRUE)
    write_ply("fewer.ply", POINTS[1:], classification=TRUE[1:])
    write_ply("reordered.ply", POINTS[np.r_[0:7, 8, 7, 9:900]], classification=TRUE)
    make_las(POINTS, scale=0.01, classification=TRUE).write("rounded.las")
    assert "899 points" in cli("eval", "fewer.ply", "--truth", "truth.ply", status=1).err
    assert "point 8." in cli("eval", "reordered.ply", "--truth", "truth.ply", status=1).err
    assert (
        cli("eval", "rounded.las", "--truth", "truth.ply", "--json").json[0]["pooled"]["miou"] == 1
    )


def test_reports_keep_names_as_text_and_fail_under_sets_the_status(cli):
    write_ply("truth.ply", POINTS, classification=TRUE)
    write_ply("=a|b.ply", POINTS, classification=SAID)
    for suffix in ("csv", "md", "json"):
        cli(
            "eval",
            "=a|b.ply",
            "--truth",
            "truth.ply",
            "--report",
            f"scores.{suffix}",
            "--fail-under",
            0.3,
        )
    rows = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert [row["file"] for row in rows] == ["'=a|b.ply", "pooled"]
    assert float(rows[1]["miou"]) == json.loads(Path("scores.json").read_text())["pooled"]["miou"]
    assert "| =a\\|b.ply | 900 |" in Path("scores.md").read_text()
    assert (
        "under 0.9"
        in cli("eval", "=a|b.ply", "--truth", "truth.ply", "--fail-under", 0.9, status=1).err
    )


def test_a_model_does_not_see_the_true_classes(cli):
    flat = np.c_[rng.uniform(0, 50, (9000, 2)), rng.normal(0, 0.03, 9000)]
    make_las(flat, classification=np.full(9000, 7)).write("all-noise.las")
    assert (
        cli("eval", "all-noise.las", "--model", "aerial", "--json").json[0]["pooled"]["accuracy"]
        < 0.01
    )
