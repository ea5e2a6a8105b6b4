"""Random tables, written in every form that people save them in, give the clean result."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subcube.api.prepare import prepare
from subcube.io import delimited
from subcube.io.table import read_table

SPELLINGS = [("0", "1"), ("-1", "+1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes"), ("off", "on")]
LEVELS = np.array(["haut", "moyen", "très bas"])
ROWS = 48


def draw(seed):
    """Give clean columns, the bits that they must become, and the target."""
    rng = np.random.default_rng(seed)
    flags = rng.permuted(np.tile(np.arange(ROWS) % 2, (7, 1)), axis=1)
    level, dose = rng.permutation(np.arange(ROWS) % 3), rng.permutation(np.arange(ROWS) % 3)
    target = rng.normal(0, 2000, ROWS).round(2)
    columns = {
        "sample id": [f"s{i}" for i in range(ROWS)],
        "cache": flags[0].tolist(),
        "größe": flags[1].tolist(),
        "allele": np.array(["A", "G"])[flags[2]].tolist(),
        "genotype": ["".join(map(str, row)) for row in flags[3:].T],
        "niveau": LEVELS[level].tolist(),
        "dose": np.array([0.5, 1.25, 8])[dose].tolist(),
        "time": target.tolist(),
    }
    return columns, np.c_[flags.T, np.eye(3)[level], dose > 0, dose > 1].astype(bool), target


def untidy(columns, rng, mess):
    """Give rows of text, with the header first."""

    def scuff(text):
        if "case" in mess:
            text = [text, text, text.upper(), text.title()][rng.integers(4)]
        return f"{' ' * rng.integers(2)}{text}{' ' * rng.integers(2)}" if "spaces" in mess else text

    cells = {name: list(map(str, values)) for name, values in columns.items()}
    for name in ("cache", "größe"):
        words = SPELLINGS[rng.integers(len(SPELLINGS))]
        cells[name] = [words[value] for value in columns[name]]
    if "quoted genotypes" in mess:
        cells["genotype"] = [f"'{value}'" for value in cells["genotype"]]
    if "decimal commas" in mess:
        cells |= {name: [value.replace(".", ",") for value in cells[name]] for name in ("dose", "time")}
    rows = [list(map(scuff, row)) for row in [cells, *zip(*cells.values(), strict=True)]]
    width = len(cells)
    if "blank rows" in mess:
        rows = [*rows[:7], [], *rows[7:20], [""] * width, *rows[20:], [], [""] * width]
    if "units" in mess:
        rows.insert(1, [""] * (width - 2) + ["mg", "s"])
    if "totals" in mess:
        rows.append(["Total", "24", "24", "", "", "", "", "17"])
    if "groups" in mess:
        rows.insert(0, ["Settings", *[""] * (width - 2), "Results"])
    if "title" in mess:
        rows = [["Screen of 3 May, plate 2"], [], *rows]
    return [[*row, ""] for row in rows] if "trailing separator" in mess else rows


def check(path, bits, target):
    prepared = prepare(read_table(path), "Time")
    encoding = prepared.data.encoding
    assert [name.casefold() for name in encoding.names] == [
        *("cache", "grösse", "allele=g", "pos1", "pos2", "pos3", "pos4"),
        *(f"niveau={level}" for level in LEVELS),
        *("dose>0.9", "dose>5"),
    ]
    assert np.array_equal(prepared.data.bits.to_rows(), bits)
    assert np.array_equal(prepared.data.target, target)
    assert not any(prepared.dropped.values())
    assert np.array_equal(encoding.encode(read_table(path)).to_rows(), bits)


MESSES = ["case", "spaces", "quoted genotypes", "blank rows", "units", "totals", "groups", "title"]
messes = st.sets(st.sampled_from([*MESSES, "trailing separator", "decimal commas"]))


@pytest.mark.parametrize("small", [0, 2**19], ids=["polars", "standard library"])
@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    mess=messes,
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    zipped=st.booleans(),
)
def test_text(tmp_path_factory, small, seed, mess, separator, newline, quoting, encoding, zipped):
    columns, bits, target = draw(seed)
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows(untidy(columns, np.random.default_rng(seed), mess))
    path = tmp_path_factory.getbasetemp() / "form.txt"
    path.write_bytes((gzip.compress if zipped else bytes)(text.getvalue().encode(encoding)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_SMALL", small)
        check(path, bits, target)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), mess=messes, typed=st.booleans())
def test_workbook(tmp_path_factory, seed, mess, typed):
    columns, bits, target = draw(seed)
    book = openpyxl.Workbook()
    book.active.append(["Read me: the data is on the next sheet"])
    sheet = book.create_sheet("data")
    if typed:  # as a spreadsheet takes them: the genotypes lose their leading zeros
        columns |= {
            "genotype": list(map(int, columns["genotype"])),
            "cache": list(map(bool, columns["cache"])),
        }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    for row in rows if typed else untidy(columns, np.random.default_rng(seed), mess):
        sheet.append(row)
    path = tmp_path_factory.getbasetemp() / "form.xlsx"
    book.save(path)
    table = read_table(path, wanted=["time"])
    assert table.rows == ROWS
    book.remove(book.worksheets[0])
    book.save(path)
    check(path, bits, target)


@given(seed=st.integers(0, 2**32), kind=st.sampled_from([pl.Boolean, pl.Int8, pl.Float32, pl.String]))
def test_parquet(tmp_path_factory, seed, kind):
    columns, bits, target = draw(seed)
    frame = pl.DataFrame(columns).cast({"cache": kind, "niveau": pl.Categorical})
    frame.write_parquet(path := tmp_path_factory.getbasetemp() / "form.parquet")
    check(path, bits, target)
