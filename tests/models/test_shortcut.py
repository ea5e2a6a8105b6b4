"""The shortcut must give what the columns give, or nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.models.bits import BitMatrix
from subcube.models.classifier import PolynomialClassifier
from subcube.models.columns import Levels, Switch, Thresholds, Unused
from subcube.models.encoding import Encoding
from subcube.models.frames import Columns
from subcube.models.link import Link
from subcube.models.shortcut import Shortcut

NUMERIC = [
    (Switch("a"), [False, True]),
    (Switch("b", -1, 1), [-1, 1]),
    (Unused("c", "constant", (3,)), [3, 4]),
    (Thresholds("d", (0.5, 2.0, 7.0), (0, 1, 3, 9)), [-4.0, 0.5, 0.75, 2.0, 1e300]),
]
MIXED = [
    *NUMERIC,
    (Switch("e", "no", "yes"), ["no", "yes"]),
    (Switch("f", "A", "G"), ["A", "G"]),
    (Levels("g", ("x", "y", "z")), ["x", "y", "z"]),
    (Levels("h", (8, 2, 4)), [2, 4, 8]),
]


def drawn(kinds, rows, seed):
    rng = np.random.default_rng(seed)
    table = {column.name: rng.choice(values, rows) for column, values in kinds}
    return Encoding(tuple(column for column, _ in kinds)), table


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 128])
@pytest.mark.parametrize("kinds", [NUMERIC, MIXED])
def test_frames_and_arrays_give_the_bits_of_the_columns(kinds, rows):
    encoding, table = drawn(kinds, rows, rows)
    shortcut, wanted = Shortcut(encoding.columns), encoding.encode(table).words
    shuffled = {"extra": np.arange(rows)} | dict(reversed(table.items()))
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        assert np.array_equal(shortcut.of_frame(frame(table)).words, wanted)
        assert np.array_equal(shortcut.of_frame(frame(shuffled)).words, wanted)
    assert np.array_equal(shortcut.of_array(pd.DataFrame(table).to_numpy()).words, wanted)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_longer_frame_of_numbers_is_one_array(frame):
    encoding, table = drawn(NUMERIC[1:], 1000, 0)
    assert np.array_equal(
        Shortcut(encoding.columns).of_frame(frame(table)).words, encoding.encode(table).words
    )


def test_a_long_array_is_encoded_in_slabs():
    encoding, table = drawn(NUMERIC, 100_001, 0)
    X = np.column_stack(list(table.values()))
    assert np.array_equal(Shortcut(encoding.columns).of_array(X).words, encoding.encode(table).words)
    X[-1, 0] = 2
    with pytest.raises(sc.SubcubeError, match="Row 100001 of column 'a'"):
        encoding.encode(X)


@given(
    st.integers(0, len(MIXED) - 1),
    st.sampled_from([np.nan, np.inf, -np.inf, None, -1, 0, 2, 2.0, 0.5, "2", "1_0", "YES", "", "w", [1], 1j]),
)
def test_an_odd_cell_is_left_to_the_columns(place, cell):
    encoding, table = drawn(MIXED, 3, place)
    X = pd.DataFrame(table).to_numpy().copy()
    X[1, place] = cell
    if bits := Shortcut(encoding.columns).of_array(X):
        assert np.array_equal(bits.words, encoding._encode(Columns(X)).words)


@pytest.mark.parametrize("odds", [0.0, 1e-17, 1e-16, 3e-16, -3e-16, 1.0, -800.0])
def test_the_class_is_the_most_probable_even_at_a_tie(odds):
    model = PolynomialClassifier([0, 1], [sc.Polynomial({(): odds}, 1, Link("logit"))])
    bits = BitMatrix.from_rows([[0]])
    assert model.evaluate(bits) == model.probabilities(bits).argmax(axis=1)
