"""The HTML reports, in a real headless browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from samples import cube, make_las, write_ply

from edgeseg.reporting.pages import write_result, write_training
from edgeseg.reporting.preview import Preview

HOSTILE = "<img src=x onerror=alert(1)>&'#?"
DRAWN = """async () => {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const canvas = document.getElementById("view");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  const hash = pixels.reduce((sum, pixel) => (sum * 31 + pixel) % 1000003, 0);
  return [pixels.filter((pixel) => pixel !== 0xffffffff).length, hash];
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium,
            chromium_sandbox=os.geteuid() != 0,
            args=["--disable-gpu", "--disable-quic"],
        )


@pytest.fixture
def visit(browser):
    """Opens a file in a narrow window. It may log no error, load nothing, and not
    scroll sideways.
    """
    page = browser.new_page(viewport={"width": 420, "height": 800}, offline=True)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.is_navigation_request() or faults.append(request.url)
    )

    def open_page(name):
        page.goto(Path(name).absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        return page

    yield open_page
    page.close()
    assert faults == []


def test_the_view_shows_points_and_every_control_changes_it(cli, visit):
    points = cube(9000)[0]
    write_ply(
        f"{HOSTILE}.ply",
        points,
        **{name: (points[:, 0] * 100 + 120).astype("u1") for name in ("red", "green", "blue")},
    )
    cli("detect-edges", ".", "--report", "--lines", "obj")
    page = visit(f"{HOSTILE}_edges.html")
    assert page.inner_text("h1") == f"{HOSTILE}.ply"
    states = [page.evaluate(DRAWN)]
    box = page.locator("canvas").bounding_box()
    actions = [
        lambda mode=mode: page.select_option("#colour", mode)
        for mode in ("confidence", "height", "original")
    ]
    actions += [lambda: page.uncheck("#curves"), lambda: page.uncheck("[data-code='0']")]
    actions += [
        lambda: (
            page.mouse.move(box["x"] + 99, box["y"] + 99),
            page.mouse.down(),
            page.mouse.move(box["x"] + 150, box["y"] + 120),
            page.mouse.up(),
        )
    ]
    actions += [lambda: (page.mouse.wheel(0, -300), page.wait_for_function("view.zoom > 1"))]
    for action in actions:
        action()
        states.append(page.evaluate(DRAWN))
    assert states[0][0] > 10_000 and len({tuple(state) for state in states}) == len(states)


def test_a_tile_gets_a_map_and_a_batch_an_index(cli, visit, tile):
    make_las(tile[0], **tile[1]).write(f"{HOSTILE}.las")
    Path("broken.las").write_text("oops")
    cli("segment", ".", "--report", status=1)
    page = visit("edgeseg_index.html")
    assert (
        "1 done, 0 skipped, 1 failed" in page.inner_text("body")
        and page.locator(".cards img").count() == 1
    )
    page.click(".cards a")
    assert (
        page.locator("img[alt='Where to check']").evaluate(
            "image => image.decode().then(() => image.naturalWidth)"
        )
        > 500
    )
    assert "high vegetation" in page.inner_text("body") and page.evaluate(DRAWN)[0] > 10_000


@pytest.mark.parametrize(
    ("field", "figure"), [("edge", "Precision and recall"), ("classification", "Confusion")]
)
def test_eval_shows_its_figure_and_the_errors(cli, visit, field, figure):
    points, distance = cube(5000)
    write_ply("truth.ply", points, **{field: (distance < 1.5).astype("u1")})
    write_ply(
        "result.ply",
        points,
        **{field: (distance < 2).astype("u1")},
        edge_score=np.exp(-distance / 3),
    )
    cli("eval", "result.ply", "--truth", "truth.ply", "--report", "scores.html")
    page = visit("scores.html")
    assert page.locator(f"img[alt='{figure}']").count() == 1
    before = page.evaluate(DRAWN)
    page.uncheck("[data-code='1']")
    assert page.evaluate(DRAWN)[0] < before[0]


def test_training_shows_its_curves(tmp_path, visit):
    history = [
        {
            "step": step,
            "minutes": step,
            "loss": 1 / (step + 1),
            "score": step / 4,
            f"iou {HOSTILE}$\\x$": 0.5,
        }
        for step in range(4)
    ]
    write_training(tmp_path / "m.html", "m.safetensors", history, history[-1])
    page = visit(tmp_path / "m.html")
    assert page.locator("img").count() == 1 and HOSTILE in page.inner_text("table")


def test_a_huge_cloud_stays_under_15_mb_and_keeps_its_rare_class(tmp_path):
    preview = Preview()
    rng = np.random.default_rng(0)
    for _ in range(6):
        preview.add(
            rng.random((500_000, 3)),
            np.repeat([0, 1], [499_900, 100]),
            rng.random(500_000),
            list(rng.random((3, 500_000))),
        )
    assert (preview.rows["code"] == 1).sum() == 600
    write_result(
        tmp_path / "r.html",
        preview,
        {},
        np.zeros((2, 3), np.uint8),
        {},
        {"input": "a"},
        [],
        [rng.random((300_000, 3))],
        None,
    )
    assert 5e6 < (tmp_path / "r.html").stat().st_size < 15e6


def test_view_draws_a_picture_and_explains_a_missing_display(cli, monkeypatch):
    write_ply("a.ply", cube(9000)[0])
    cli("label", "a.ply")
    cli("view", "a_labels.ply", "-o", "a.png")
    red, green = imread("a.png")[..., :2].reshape(-1, 2).T
    assert 0.02 < (red > 2 * green).mean() < 0.3
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    assert "-o picture.png" in cli("view", "a_labels.ply", status=1).err
