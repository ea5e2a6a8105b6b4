import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subcube import SubcubeError
from subcube.io.pla import read_pla
from tests import naive


def rows_of(table, output):
    inputs = np.column_stack([table[name] for name in table if name not in table.outputs]).astype(int)
    known = ~np.isnan(table[output])
    return [
        ("".join(map(str, row)), value)
        for row, value in zip(inputs[known], table[output][known], strict=True)
    ]


@settings(max_examples=300)
@given(
    kind=st.sampled_from(["f", "fd", "fr", "fdr", "r", "dr"]),
    cubes=st.lists(
        st.tuples(st.text("01-", min_size=4, max_size=4), st.text("01-~", min_size=2, max_size=2))
    ),
)
def test_agrees_with_naive(kind, cubes):
    cubes = [*cubes[:6], ("----", "~~")]  # with a dash, rows are a function and not samples
    content = f".i 4\n.o 2\n.type {kind}\n" + "".join(f"{cube} {marks}\n" for cube, marks in cubes)
    expected = [naive.pla_table(kind, [(cube, marks[k]) for cube, marks in cubes], 4) for k in range(2)]
    if None in expected:
        with pytest.raises(SubcubeError, match="both 0 and 1"):
            read_pla(content.encode())
    else:
        table = read_pla(content.encode())
        assert [rows_of(table, name) for name in table.outputs] == [list(each.items()) for each in expected]


def test_samples_keep_their_order_and_repeats():
    table = read_pla(
        b"# ours\r\n.i 2\r\n.o 1\r\n.ilb a b\r\n.ob f\r\n.type fr\r\n11 1\r\n0 0|0\r\n11 0 # again\r\n.e\r\n"
    )
    assert list(table) == ["a", "b", "f"]
    assert rows_of(table, "f") == [("11", 1), ("00", 0), ("11", 0)]


@pytest.mark.parametrize(("cubes", "value"), [("", 0), ("--- 1\n", 1)])
def test_constant_functions(tmp_path, run, cubes, value):
    (path := tmp_path / "f.pla").write_text(f".i 3\n.o 1\n{cubes}.e\n")
    assert run("fit", path, "-o", tmp_path / "m.json").exit_code == 0
    assert run("predict", tmp_path / "m.json", path, "--only").stdout.split()[1:] == [str(value)] * 8


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("01 1", r"line with \.i"),
        (".i 2\n.o 1\n011 1", "Line 3"),
        (".i 2\n.o 1\n0x 1", "Line 3"),
        (".i 2\n.o 1\n.ilb a", "1 names for 2"),
        (".i 2\n.i 3", "second time"),
        (".i 2\n.o 1\n.type esop", "type"),
        (".mv 3 2 4", "two-valued"),
        (".i 2\n.o 1\n.p 3\n01 1", "cut short"),
        (".i 60\n.o 1\n.e", r"2\^60 rows"),
        (".i 999999999999\n.o 1\n.e", "columns, over the limit"),
        (".i 80\n.o 1\n.type fr\n" + "-" * 80 + " 1", r"2\^80 rows"),
        (".i 22\n.o 1\n" + ("-" * 22 + " 1\n") * 200, "Minimise"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(content, cause):
    with pytest.raises(SubcubeError, match=cause):
        read_pla(content.encode())
