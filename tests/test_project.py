"""The direction of imports, and the examples in the README and the manual."""

import ast
import graphlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import cube, make_las, write_ply

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"__main__"},
    {"cli", "api"},
    {"running"},
    {"architectures"},
    {"training"},
    {"products"},
    {"reporting"},
    {"edges", "mapping"},
    {"synthetic"},
    {"semantic"},
    {"model"},
    {"nets", "io", "device"},
    {"geometry"},
    {"compiled"},
    {"classes", "cloud", "columns", "machine"},
    {"errors", "__version__"},
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def imports():
    """Each module, with those that it imports anywhere, also inside a function."""
    paths = {*ROOT.glob("edgeseg/**/*.py"), *ROOT.glob("cli/*.py")}
    modules = {
        "edgeseg."
        + ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("edgeseg."): path
        for path in paths
        if path.name != "__init__.py"
    }
    found = {module: set() for module in modules}
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, module.rpartition(".")[0])
                named = {base, *(f"{base}.{name.name}" for name in node.names)}
                found[module] |= named & modules.keys()
            elif isinstance(node, ast.Import):
                found[module] |= {name.name for name in node.names} & modules.keys()
    return found


def test_imports_point_one_way():
    depth = {name: index for index, names in enumerate(LAYERS) for name in names}
    for module, targets in imports().items():
        own = module.split(".")[1]
        for target in targets:
            other = target.split(".")[1]
            assert other == own or depth[other] > depth[own], f"{module} imports {target}"


def test_no_modules_import_one_another():
    graphlib.TopologicalSorter(imports()).prepare()  # raises CycleError, which names them


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def examples(cli, tile):
    """The files that the manual's examples name."""
    points, distance = cube(4000)
    town, fields = tile
    for folder in ("scans", "tiles", "corrected", "meshes"):
        Path(folder).mkdir()
    for name in ("scan.ply", "scans/a.ply", "scans/b.ply"):
        write_ply(name, points)
    write_ply("checked.ply", points, edge=(distance < 1.5).astype("u1"))
    for index, name in enumerate(
        ("tile.las", "tiles/a.laz", "tiles/b.laz", "corrected/a.laz", "corrected/b.laz")
    ):
        rows = (np.abs(town[:, 0] - 500_015 - 30 * index) < 15) & (town[:, 1] < 5_400_060)
        make_las(town[rows], **{key: values[rows] for key, values in fields.items()}).write(name)
    Path("meshes/wedge.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n"
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_examples_run(examples, page):
    """Blocks marked sh or python. Those marked console install, or need other machines or data."""
    script = re.sub(r"--minutes \d+", "--steps 2", "".join(blocks(page, "sh")))
    if "jq" in script and not shutil.which("jq"):
        pytest.skip("jq is not installed")
    Path("mine.toml").write_text("".join(blocks(page, "toml")[:1]))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in (
        ["bash", "-euo", "pipefail", "-c", script],
        [sys.executable, "-c", "".join(blocks(page, "python"))],
    ):
        run = subprocess.run(
            command, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr


def test_links_between_pages_lead_somewhere():
    links = [
        (page, link)
        for page in [*PAGES, *ROOT.glob("models/*.md")]
        for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_demo_scores_both_models_and_draws_them(cli):
    shown = cli("demo").out
    assert float(re.search(r"F1\n\S+ +\S+ +(\S+)", shown)[1]) > 0.92
    assert float(re.search(r"building +\S+ +(\S+)", shown)[1]) > 0.8
    assert {"scan_edges.ply", "scan_edges.png", "tile_classes.las", "tile_classes.png"} <= set(
        os.listdir("demo")
    )


def test_the_demo_leaves_a_users_file_of_the_same_name_alone(cli):
    Path("scan.ply").write_text("mine")
    cli("demo", "-o", ".", status=2)
    assert Path("scan.ply").read_text() == "mine"


def test_the_api_prints_nothing_and_names_a_wrong_shape(capfd):
    import edgeseg

    assert len(edgeseg.segment(cube(500)[0] * 30, model="aerial").classification) == 500
    assert capfd.readouterr() == ("", "")
    with pytest.raises(edgeseg.EdgesegError, match=r"\(n, 3\)"):
        edgeseg.detect_edges(np.zeros((3, 500)))


def test_a_new_product_and_format_get_their_options_from_their_rows():
    script = """
from edgeseg.io import format_table
from edgeseg.products import table
format_table.WRITABLE += (".new",)
table.PRODUCTS += (table.ProductKind("section", ("label",), "nowhere:Section", "Cut.", (".svg",)),)
from edgeseg.cli.main import main
main()
"""
    environment = os.environ | {"COLUMNS": "200"}
    shown = subprocess.check_output(
        [sys.executable, "-c", script, "label", "--help"], env=environment, text=True
    )
    assert re.search(r"--section.*svg.*Cut", shown) and re.search(r"--format.*\|new", shown)
