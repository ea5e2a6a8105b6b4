import gzip
import tarfile

import numpy as np
import openpyxl
import polars as pl
import pytest

from benchmarks import fuzz
from subcube import SubcubeError
from subcube.io import delimited
from subcube.io.table import read_table
from subcube.io.write import csv_bytes
from subcube.models.cells import as_numbers, as_text, bare


@pytest.fixture(params=[0, 2**19], ids=["polars", "standard library"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SMALL", request.param)

    def read(content, **options):
        (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t", **options)

    return read


def texts(table):
    return {
        name: [bare(c) for c in as_text(cells).spread(as_text(cells).labels)] for name, cells in table.items()
    }


@pytest.mark.parametrize(
    "content",
    [
        "a,y\n0,5\n1,7",
        "sep=;\na;y\n0;5\n1;7\n",
        "Results\na,y\n0,5\n1,7\n",
        "Results,\n,\na,y\n0,5\n1,7\n",
        "Results, of May\n\na,y\n0,5\n1,7\n",
        "Results, of May\na;y\n0;5\n1;7\n",
        "Exported by,Ann\nDate,2024-05-01\n\na,y\n0,5\n1,7\n",
        "Plate,7\n\na,y\n0,5\n1,7\n",
        "# one\n# two, three\n# four\na,y\n0,5\n1,7\n",
        "a,y\n\n0,5\n  \n1,7\n\n\n",
        "a,y\n0,5,\n1,7,,\n",
        ",a,y\n,0,5\n,1,7\n",
        "a  y\n0  5\n1  7\n",
        "```csv\na,y\n0,5\n1,7\n```\n",
    ],
)
def test_layouts(read, content):
    assert texts(read(content)) == {"a": ["0", "1"], "y": ["5", "7"]}


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("0,1,5.5\n1,1,2.5\n", ["x0", "x1", "x2"], 2),
        ("0,1,2\n1,1,0\n0,1,1\n", ["0", "1", "2"], 2),
        ("26,28,39,y\n1,1,0,2.5\n0,1,1,3\n", ["26", "28", "39", "y"], 2),
        (",a,y\n0,1,5\n1,1,2\n", ["Unnamed: 0", "a", "y"], 2),
        (",y\n0,5\n1,2\n", ["Unnamed: 0", "y"], 2),
        ("a,a,y\n0,1,5\n1,1,2\n", ["a (1)", "a (2)", "y"], 2),
        ("a,a,y\n0,0,5\n1,1,2\n", ["a", "a (2)", "y"], 2),
        ("on,off,y\n0,1,5\n1,1,2\n", ["on", "off", "y"], 2),
        ("site,y\nW,oops\nW,2\nA,3\nA,4\n", ["site", "y"], 4),
        ("seq,y\nAC,oops\nAG,2\nCC,3\nCG,4\n", ["seq", "y"], 4),
        ("a,b,y\n,,\n1,,\n1,0,2\n0,0,4\n", ["a", "b", "y"], 3),
        ("colour,class\nred,cat\nblue,dog\nred,dog\n", ["colour", "class"], 3),
        ("A,B\nA,B\nB,A\nA,A\n", ["A", "B"], 3),
        ("genotype\n0010\n0111\n", ["genotype"], 2),
        ("opt level\nvery low\nvery high\n", ["opt level"], 2),
        ("a,b\n1,0\n", ["a", "b"], 1),
        ('a,note,y\n1,"two\nlines, here",5\n0,5" disk,6\n1,7" disk,7\n', ["a", "note", "y"], 3),
        ("a,flags,y\n1,x;y;z,5\n0,x;z;w,6\n1,y;z;w,7\n", ["a", "flags", "y"], 3),
        ("x,n,n,m\ng,in,red,red\n01,5,6,7\n10,6,7,8\n", ["x g", "n in", "n red", "m red"], 2),
    ],
)
def test_headers(read, content, names, rows):
    table = read(content)
    assert (list(table), table.rows) == (names, rows)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,5", "2"], ";", [1.5, 2]),
        (["1,234", "2,5"], "\t", [1.234, 2.5]),
        (["1,234", "2,345"], ";", [1.234, 2.345]),
        (["1.234", "2.345"], ";", [1.234, 2.345]),
        (["1.234,5", "2.345"], ";", [1234.5, 2345]),
        (["1\u00a0234,5", "-2,5E-1"], ";", [1234.5, -0.25]),
        (['"1,234.5"', '"2,345"'], ",", [1234.5, 2345]),
        (["2"] * 400 + ["2,5"], ";", [2] * 400 + [2.5]),
        (["2.5"] * 400 + ["NA"], ",", [2.5] * 400 + [np.nan]),
        (["1"] * 400 + ["300.5"], ",", [1] * 400 + [300.5]),
        (['"1,234"', '"2,345"'], ",", None),
        (["1,5", "2.5"], ";", None),
        (["1,5"] * 400 + ["2.5"], ";", None),
    ],
)
def test_numbers(read, cells, separator, expected):
    column = read(f"a{separator}y\n" + "".join(f"1{separator}{cell}\n" for cell in cells))["y"]
    if expected is None:
        with pytest.raises(SubcubeError, match="not a number"):
            as_numbers("y", column)
    else:
        np.testing.assert_array_equal(as_numbers("y", column), expected)


@pytest.mark.parametrize("name", ["Größe in µm", "время", "time"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(read, name, encoding):
    assert list(read((f"a,{name}\n" + "0,5\n1,7\n" * 50).encode(encoding))) == ["a", name]


def test_windows_text_is_read(read):
    assert list(read("Größe in µm;durée €\n1;5\n0;7\n".encode("cp1252"))) == ["Größe in µm", "durée €"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,y\n", "no rows"),
        (b"a,y\n0,5\n1,7,5\n0,3\n", "Row 3 has more cells"),
        (b"a,y\n" + b"0,5\n" * 400 + b"1,7,5\n", "Row 402 has more cells"),
        (b'a,y\n0,"5\n1,7\n0,3\n', "quote"),
        (b"a,y\n" + b"0,5\n" * 400 + b'"1,7\n0,3\n"1,4\n', "quote"),
        (b"a,y\n0,5\n" * 999 + bytes(512), "NUL"),
        (gzip.compress(b"a,y\n0,5\n" * 99)[:-9], "cut short"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\0\0\0\0", "Parquet"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, cause):
    with pytest.raises(SubcubeError, match=cause):
        read(content)


def test_paths_that_are_no_tables(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n0,5\n")
    with tarfile.open(tmp_path / "t.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "t.csv", "t.csv")
    for name, cause in (("none.csv", "No such file"), (".", "directory"), ("t.tar.gz", "Unpack")):
        with pytest.raises(SubcubeError, match=cause):
            read_table(tmp_path / name)


def test_names_and_headings(read):
    table = read("x,n,n,m\nG,in,red,red\n01,5,6,7\n10,6,7,8\n")
    assert (table.named(" g"), table.named("N  red")) == ("x G", "n red")
    assert list(table.without(["n"])) == ["x G", "m red"]
    with pytest.raises(SubcubeError, match="'n red' or 'm red'"):
        table.named("red")
    with pytest.raises(SubcubeError, match="Did you mean 'n in'"):
        table.named("n im")


def test_sheets(tmp_path):
    book = openpyxl.Workbook()
    for name, value in (("first", 5), ("Second", 7)):
        sheet = book.create_sheet(name)
        sheet["C4"], sheet["D4"], sheet["C5"], sheet["D5"] = "a", "y", 1, value
    book.save(path := tmp_path / "t.xlsx")
    table = read_table(path, sheet="second")
    assert (texts(table), table.places.tolist()) == ({"a": ["1"], "y": ["7"]}, [5])
    for options in ({}, {"sheet": "third"}):
        with pytest.raises(SubcubeError, match=r"'first' (or|and) 'Second'"):
            read_table(path, **options)


def test_npz(tmp_path):
    np.savez(path := tmp_path / "g.npz", coalitions=np.eye(2, dtype=bool), values=[0.5, 2], n_players=2)
    table = read_table(path)
    assert (list(table), table.outputs, table["values"].tolist()) == (
        ["x0", "x1", "values"],
        ("values",),
        [0.5, 2],
    )
    np.savez(path, one=np.eye(2), two=np.eye(3))
    assert read_table(path, sheet="two").rows == 3
    with pytest.raises(SubcubeError, match="--sheet"):
        read_table(path)
    np.savez(path, X=np.array([[{}]]))
    with pytest.raises(SubcubeError, match="never load"):
        read_table(path)


def test_parquet_with_gaps_and_lists(tmp_path):
    pl.DataFrame({"a": [True, None], "b": ["x", None], "c": [[1], [2, 3]]}).write_parquet(tmp_path / "t")
    assert texts(read_table(tmp_path / "t")) == {"a": ["1", ""], "b": ["x", ""], "c": ["[1]", "[2, 3]"]}


def test_written_text_is_no_formula_and_reads_back(read):
    cells = ["=1+1", "-O2", "@sum(A1)", "+x", 'say "hi", twice', "a;=2", "-1.5", "plain"]
    content = csv_bytes({"=name": cells, "y": np.arange(8) / 2})
    written = pl.read_csv(content, infer_schema=False)
    assert [c for c in [*written.columns, *written[:, 0]] if c[0] in "=+-@"] == ["-1.5"]
    assert texts(read(content))["=name"] == cells


@pytest.mark.parametrize("form", ["text", "pla"])
def test_damaged_files_are_read_or_refused(tmp_path, form):
    accepted = 0
    for seed in range(200):
        (tmp_path / "t").write_bytes(fuzz.damaged(form, seed))
        accepted += fuzz.attempt(tmp_path / "t")
    assert 20 < accepted < 180
