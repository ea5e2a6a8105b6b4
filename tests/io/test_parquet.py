import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.io import parquet
from subcube.io.packed import Packed, Stored
from subcube.io.table import read_table
from subcube.models.cells import as_text
from subcube.models.frames import as_cells


def spelled(cells):
    text = as_text(cells)
    assert len(set(text.codes.tolist())) == len(text.labels)
    return text.spread(text.labels).tolist()


@given(
    st.sampled_from(
        [st.booleans(), st.integers(-1, 1), st.integers(0, 300), st.floats(width=16).map(abs), st.text("ab")]
    ).flatmap(lambda cell: st.lists(st.lists(cell, min_size=1, max_size=70), min_size=1, max_size=3)),
    st.integers(1, 3),
)
def test_packed_pieces_give_the_cells_back(pieces, step):
    whole = [cell for piece in pieces for cell in piece]
    column = Stored([Packed.of(as_cells(piece)) for piece in pieces], len(whole))
    kept = column[np.arange(len(whole)) % step == 0]
    assert spelled(kept.load()) == spelled(as_cells(whole[::step])) and len(kept) == len(whole[::step])


def test_a_yes_no_column_takes_a_bit_a_row_and_measurements_are_not_held(rng):
    assert Packed.of(rng.integers(2, size=8000)).planes.nbytes == 1000
    assert Packed.of(rng.random(8000)) is None
    assert Packed.of(np.r_[np.zeros(8000), np.arange(300)]) is None


@pytest.fixture
def frame(rng):
    rows = 900
    a, b, site = rng.integers(2, size=rows), rng.random(rows) < 0.5, rng.choice(list("ACW"), rows)
    columns = {
        "a": a,
        "^b.*$": b,
        "site": site,
        "size": rng.choice([1, 8, 4096], rows),
        "t": rng.random(rows),
    }
    # Constant in each file but not in the table, and empty in one.
    columns |= {"late": np.arange(rows) >= 300, "y": 4.0 * (a == b) + 3 * (site == "W")}
    return pl.DataFrame(columns).with_columns(y=pl.when(pl.int_range(rows) % 50 > 0).then("y"))


def write(frame, folder, rows=75):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(frame.iter_slices(rows)):
        part.write_parquet(folder / f"part.{number}.parquet")
    return folder


def test_a_folder_gives_the_model_and_predictions_of_one_file(frame, tmp_path, run, monkeypatch):
    frame.write_parquet(whole := tmp_path / "whole.parquet")
    folder = write(frame, tmp_path / "[parts]", 300)
    frame[:0].write_parquet(folder / "empty.parquet")
    for marker in ("_SUCCESS", ".part.0.parquet.crc"):
        (folder / marker).touch()
    expected = run("fit", whole, "--target", "y", "-o", model := tmp_path / "m.json").stdout
    assert "dropped 18" in expected and "a * ^b.*$" in expected
    predicted = run("predict", model, whole).stdout
    assert run("predict", model, write(frame, tmp_path / "twelve")).stdout == predicted
    monkeypatch.setattr(parquet, "_PIECE_CELLS", 700)
    monkeypatch.setattr(parquet, "_WHOLE_CELLS", 0)
    for path in (folder, whole):
        assert all(isinstance(column, Stored) for column in read_table(path).cells.values())
        done = run("fit", path, "--target", "y", "-o", tmp_path / "again.json")
        assert (done.stdout, sc.load(tmp_path / "again.json")) == (expected, sc.load(model))
        assert "Left out" not in done.stderr


def test_folder_names_are_columns(frame, tmp_path, run):
    frame = frame.with_columns(site=pl.col("site").replace("W", "W/x y"))
    pyarrow = pytest.importorskip("pyarrow.parquet")
    pyarrow.write_to_dataset(frame.to_arrow(), tmp_path / "k=v" / "set", ["site", "size", "late"])
    frame.write_parquet(tmp_path / "own", partition_by=["site"])
    for path in (tmp_path / "k=v" / "set", tmp_path / "own"):
        assert set(read_table(path)) == set(frame.columns)
        printed = run("fit", path, "--target", "y", "--json", "-o", tmp_path / "m.json").stdout
        assert json.loads(printed)["summary"]["score"] == pytest.approx(1)
        known = frame.drop_nulls()
        np.testing.assert_allclose(sc.load(tmp_path / "m.json").predict(known), known["y"], atol=1e-6)


def test_files_may_differ_in_the_order_and_types_of_their_columns(tmp_path):
    pl.DataFrame({"a": [1, 0], "b": [None, None]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"b": ["x", "y"], "a": [0.5, None]}).write_parquet(tmp_path / "2")
    table = read_table(tmp_path)
    assert [spelled(table[name]) for name in "ab"] == [["1", "0", "0.5", ""], ["", "", "x", "y"]]


def test_a_folder_that_is_not_one_table_is_refused(frame, tmp_path, run, caplog):
    def message(*more):
        done = run("fit", tmp_path, "--target", "y", *more)
        assert done.exit_code == 2
        return done.stderr

    assert "no Parquet file" in message()
    frame[:0].write_parquet(tmp_path / "part.0.parquet")
    assert "no rows" in message()
    write(frame, tmp_path, 450)
    assert "would replace" in message("-o", tmp_path / "part.1.parquet")
    frame.drop("site").write_parquet(odd := tmp_path / "z.parquet")
    assert "differ in the columns 'site'" in message()
    odd.write_bytes(odd.read_bytes()[:-9])
    assert "z.parquet is damaged" in message()
    odd.unlink()
    (tmp_path / "more.csv").write_text("a,y\n1,2\n")
    assert read_table(tmp_path).rows == 900 and "not Parquet: 'more.csv'" in caplog.text
    (tmp_path / "loop").symlink_to(tmp_path)
    assert "links to a folder" in message()
    (tmp_path / "_delta_log").mkdir()
    assert "deleted rows" in message()


def test_a_file_that_changes_after_it_was_packed_is_noticed(frame, tmp_path):
    table = read_table(write(frame, tmp_path, 450))
    frame[:9].write_parquet(tmp_path / "part.1.parquet")
    with pytest.raises(sc.SubcubeError, match="has changed"):
        table["t"]
