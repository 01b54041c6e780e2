import csv
from pathlib import Path

import numpy as np
import pytest
from samples import cube, vertices

import edgeseg
from edgeseg.io.numbers import as_lines

POINTS = (cube(300)[0] * 10 + [665_000, 5_648_000, 200]).round(3)


def rows(pattern="{} {} {}"):
    return "".join(pattern.format(*point) + "\n" for point in POINTS.tolist())


SPELLINGS = {
    "tabs": rows("{}\t{}\t{}"),
    "commas": rows("{},{},{}"),
    "commas and blanks": rows("{}, {}, {}"),
    "aligned": rows("{:14.3f}{:14.3f}{:10.3f}"),
    "semicolons": rows("{};{};{}"),
    "decimal commas": "X;Y;Z\n" + rows("{};{};{}").replace(".", ","),
    "decimal commas and tabs": rows("{}\t{}\t{}").replace(".", ","),
    "decimal commas and blanks": rows().replace(".", ","),
    "quoted": '"x","y","z"\n' + rows('"{}","{}","{}"'),
    "quoted decimal commas": "x,y,z\n" + rows('"{}","{}","{}"').replace(".", ","),
    "trailing separator": "x,y,z,\n" + rows("{},{},{},"),
    "cloudcompare": "//X,Y,Z\n300\n" + rows("{},{},{}"),
    "title": "Survey of 3 May 2024\n\nX Y Z\n" + rows(),
    "title of numbers": "Job 12 04 2024\nx y z\n" + rows(),
    "spreadsheet title": "Site plan,,\n,,\nx,y,z\n" + rows("{},{},{}") + ",,\n",
    "count line": "300\n" + rows(),
    "empty rows": "\n" + rows().replace("\n", "\n\n"),
    "comments": "# from the scanner\n" + rows() + "# end\n",
    "byte-order mark": "\ufeffx,y,z\n" + rows("{},{},{}"),
    "windows": rows().replace("\n", "\r\n"),
    "old mac": rows().replace("\n", "\r"),
    "no last newline": rows().strip(),
    "any order": "Z,id,Y,X\n" + rows("{2},7,{1},{0}"),
    "units in the header": "Easting (m) Northing (m) Elevation (m)\n" + rows(),
    "names first": "name,N,E,H\n" + rows("P1,{1},{0},{2}"),
    "unnamed names first": rows("P1 {} {} {}"),
    "names like remarks": "name,x,y,z\n" + rows("#5,{},{},{}"),
    "a row commented out": "#1.5,2.5,3.5\n" + rows("{},{},{}"),
    "exponents": rows("{:.12e} {:.12E} {:+.12e}"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_same_points(cli, name):
    Path("IN.CSV").write_text(SPELLINGS[name], newline="")
    np.testing.assert_array_equal(edgeseg.read("IN.CSV").points, POINTS)
    cli("label", "IN.CSV")
    np.testing.assert_array_equal(edgeseg.read("IN_labels.CSV").points, POINTS)


def test_unnamed_columns_are_kept_and_colours_recognised(cli):
    Path("normals.xyz").write_text(rows("{} {} {} 0.0 -0.5 1.0"))
    Path("colours.xyz").write_text(rows("{} {} {} 12 200 7"))
    cli("label", ".", "--format", "ply")
    assert set(vertices("normals_labels.ply")["column_5"]) == {-0.5}
    assert set(vertices("colours_labels.ply")["orig_green"]) == {200}


def test_text_identifiers_and_long_whole_numbers_come_through(cli):
    Path("in.csv").write_text(
        "x,y,z,code,id,time,gap\n" + rows('{},{},{},"OAK, old",007,1700000000123456789,')
    )
    cli("label", "in.csv")
    first = next(csv.DictReader(Path("in_labels.csv").read_text().splitlines()))
    assert (first["code"], first["id"], first["time"], first["gap"]) == (
        "OAK, old",
        "007",
        "1700000000123456789",
        "",
    )
    assert "code" in cli("label", "in.csv", "-o", "out.ply").err


def test_a_column_that_turns_to_text_late_is_kept(cli):
    Path("in.txt").write_text("x y z code\n" + rows("{} {} {} 5") * 5 + "1.5 2.5 3.5 TREE\n")
    assert edgeseg.read("in.txt").fields["code"][[0, -1]].tolist() == ["5", "TREE"]


def test_numbers_read_back_the_same(cli):
    points = cube(300)[0] * 1e-7
    np.savetxt("in.xyz", points, "%.17g")
    cli("label", "in.xyz")
    np.testing.assert_array_equal(np.loadtxt("in_labels.xyz", skiprows=1)[:, :3], points)


def test_names_stay_text_in_a_spreadsheet(cli):
    Path("in.txt").write_text("x y z =1+1\n" + rows("{} {} {} @SUM(A1)"))
    cli("label", "in.txt", "-o", "out.csv")
    header, first = list(csv.reader(Path("out.csv").read_text().splitlines()))[:2]
    assert (header[3], first[3]) == ("'=1+1", "'@SUM(A1)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows() + "1.0 2.0\n" + rows(), "line 301"),
        (rows() * 5 + "1.0 oops 3.0\n", "line 1,501"),
        ("x y z\n1.0 2.0\n" + rows(), "line 2"),
        ("1.0 oops 3.0\n" + rows(), "line 1"),
        (rows("{},{},{}") + "#DIV/0!,2.0,3.0\n", "line 301"),
        (rows('"{:,.3f}","{:,.3f}",{},1,2,3'), "thousands separators"),
        (rows("{:,.3f}\t{:,.3f}\t{}").replace(",", " "), "thousands separators"),
        (rows("{:_.3f};{:_.3f};{}").replace(".", ",").replace("_", "."), "thousands separators"),
        (rows("{} {}"), "three or more numbers"),
        (
            "".join(f"{(index + 9) % 300} {x} {y} {z}\n" for index, (x, y, z) in enumerate(POINTS)),
            "point number",
        ),
        (rows("{},{},{}").replace(".", ","), "commas both"),
        ("a,b,c,d\n" + rows("1,{},{},{}"), "which of its columns"),
        ("1 " * 600_000, "line of over"),
        (rows().encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: str(value)[:20] if len(value) < 30 else "",
)
def test_what_is_wrong_or_ambiguous_is_named(cli, text, cause):
    Path("in.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert cause in cli("label", "in.txt", status=1).err


def test_a_table_of_bad_rows_fails_in_a_folder_where_a_read_me_is_passed_over(cli):
    Path("bad.csv").write_text("x,y,z\n" + rows("{} m,{} m,{} m"))
    Path("readme.txt").write_text("The columns are\nx y z\nin metres.\n")
    bad, readme = cli("label", ".", "--json", status=1).json
    assert "line 2" in bad["error"] and readme["status"] == "skipped"


def test_a_header_gives_the_units(cli):
    Path("in.csv").write_text("Easting (ft),Northing (ft),Elevation [m]\n" + rows("{},{},{}"))
    assert cli("info", "in.csv", "--json").json[0]["units"] == "ft across, m up"


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_numbers_are_written_in_few_digits_that_read_back_the_same(kind):
    bits = np.random.default_rng(0).integers(0, 256, 160_000, np.uint8).view(kind)
    usual = np.random.default_rng(0).normal(size=5000) * 10.0 ** np.arange(-20, 20, 0.008)
    typed = [0.1, -0.0, 12.5, 654321.25, 3e-7, np.inf, -np.inf]
    values = np.r_[np.array(typed, kind), usual.astype(kind), bits[np.isfinite(bits)]]
    cells = as_lines([values], " ").split()
    assert np.array(cells, float).astype(kind).tobytes() == values.tobytes()
    assert cells[:3] == ["0.1", "-0.0", "12.5"]
    assert as_lines([np.array([np.nan, 1], kind)], " ") == "nan\n1.0\n"


@pytest.mark.parametrize("kind", ["i1", ">i2", "u2", ">u4", "i8", "u8", "f2", ">f4", ">f8"])
def test_numbers_of_any_type_and_byte_order_are_written(kind):
    every_other = np.arange(100).astype(kind)[::2]
    assert list(map(float, as_lines([every_other], " ").split())) == list(range(0, 100, 2))
