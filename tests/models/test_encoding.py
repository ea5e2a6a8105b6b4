import pickle
import tracemalloc

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube import SubcubeError
from subcube.models.binarize import binarize
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding
from subcube.models.frames import Columns
from subcube.models.replicates import held_out, replicates
from subcube.models.thresholds import learn_thresholds
from subcube.workers import Workers

seeds = st.integers(0, 2**32)


def table(rng, rows=200):
    group = rng.integers(3, size=rows)
    return {
        "flag": rng.choice(["no", "yes"], rows),
        "sign": rng.choice([-1, 1], rows),
        "allele": rng.choice(["a", "A"], rows),
        "site": rng.choice(list("NYFT"), rows),
        "threads": rng.choice([1, 2, 8], rows),
        "dna": np.array(["".join(row) for row in rng.choice(list("ACG"), (rows, 3))]),
        **{f"ref{k}": (group == k).astype(int) for k in range(3)},
    }


@given(seeds)
def test_bits_mean_what_their_names_say(seed):
    columns = table(np.random.default_rng(seed))
    encoding, bits = binarize(columns)
    expected = {
        "flag": columns["flag"] == "yes",
        "sign": columns["sign"] > 0,
        "allele=a": columns["allele"] == "a",
        **{f"site={c}": columns["site"] == c for c in "FNTY"},
        **{f"threads>{cut}": columns["threads"] > cut for cut in (1.5, 5)},
        **{f"pos{i + 1}={c}": [s[i] == c for s in columns["dna"]] for i in range(3) for c in "ACG"},
        **{f"ref{k}": columns[f"ref{k}"] == 1 for k in range(3)},
    }
    assert encoding.names == tuple(expected)
    assert np.array_equal(bits.to_rows().T, list(expected.values()))
    assert encoding.groups == ((3, 4, 5, 6), (9, 10, 11), (12, 13, 14), (15, 16, 17), (18, 19, 20))
    assert encoding.chains == ((7, 8),)
    assert np.bincount(encoding.factors).tolist() == [1, 1, 1, 4, 2, 3, 3, 3, 3]
    assert [encoding.literal(bit, False) for bit in (0, 2, 3, 7)] == [
        "not flag",
        "allele=A",
        "site!=F",
        "threads<=1.5",
    ]
    assert {k: v.tolist() for k, v in encoding.decode(bits).items()} == {
        k: v.tolist() for k, v in columns.items()
    }
    assert msgspec.json.decode(msgspec.json.encode(encoding), type=Encoding) == encoding
    assert pickle.loads(pickle.dumps(encoding)).names == encoding.names


@given(seeds)
def test_row_order_plays_no_part(seed):
    rng = np.random.default_rng(seed)
    columns, order = table(rng, 40) | {"dose": rng.normal(size=40)}, rng.permutation(40)
    assert binarize(columns)[0] == binarize({name: values[order] for name, values in columns.items()})[0]


@pytest.mark.parametrize("rows", [200, 2**16])
@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c, dtype=object)]
)
def test_any_data_frame(rng, frame, rows):
    columns = table(rng, rows)
    columns["flag"][-1], columns["site"][-1] = "Yes", "W"  # not among the first rows
    encoding, bits = binarize(columns, workers=Workers(1))
    again, same = binarize(frame(columns), workers=Workers(2))
    assert again.names == encoding.names
    assert np.array_equal(same.words, bits.words)
    shuffled = {"other": columns["sign"]} | {f" {name.upper()}": columns[name] for name in reversed(columns)}
    assert np.array_equal(encoding.encode(frame(shuffled)).words, bits.words)


@pytest.mark.parametrize("values", [(False, True), (0, 1), (-1, 1), (0.0, 1.0)])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, lambda X: pl.DataFrame(X, orient="row")])
def test_bit_i_is_column_i_and_a_constant_may_change(rng, values, wrap):
    flags = rng.random((30, 6)) < 0.5
    flags[:, 1], flags[:, 2], flags[:, 4] = True, False, flags[:, 0]
    encoding, bits = binarize(wrap(np.where(flags, values[1], values[0])))
    assert encoding.plain
    assert np.array_equal(bits.to_rows(), flags)
    assert np.array_equal(encoding.encode(wrap(np.where(flags, *values))).to_rows(), ~flags)


def test_what_a_small_sample_did_not_show_is_no_error():
    encoding, _ = binarize({"base": ["T"] * 3, "n": [0, 1, 0], "k": [5, 5, 5], "x": [1.5, 2.5, 9]})
    assert encoding.encode({"base": ["C"], "n": [2], "k": [1], "x": [-7]}).to_rows().tolist() == [
        [1, 0, 0, 0]
    ]


def test_a_large_array_is_not_copied(rng):
    X = rng.integers(2, size=(100_000, 100), dtype=np.uint8).view(bool)
    binarize(X[:1000])
    tracemalloc.start()
    binarize(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_pruning_names_what_it_sets_aside_and_decoding_restores_it(rng):
    a, b = rng.integers(2, size=(2, 60))
    numeric = {"root": np.ones(60, int), "a": a, "old": 1 - a, "b": b}
    columns = {"id": np.arange(60), "seq": [f"{i}{j}" for i, j in zip(a, b, strict=True)]} | numeric
    encoding, bits = binarize(columns | {"tube": [f"t{i}" for i in range(60)]}, prune=True)
    assert (
        encoding.set_aside
        == "id, tube (identifier), seq (repeats other columns), root (constant), old (repeats a)"
    )
    assert {k: v.tolist() for k, v in encoding.decode(bits).items()} == {
        k: v.tolist() for k, v in numeric.items()
    }
    for X in (np.c_[a, b], np.column_stack(list(numeric.values())), {"a": a, "b": b}):
        assert np.array_equal(encoding.encode(X).words, bits.words)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["0010", "0111", "1000"], ("pos1", "pos2", "pos3", "pos4")),
        ([10, 111, 101, 1000, 0], ("pos1", "pos2", "pos3", "pos4")),
        ([0, 1, 10, 100], ("c>0.5", "c>6", "c>60")),
        (["gcc", "icc", "tcc", "GCC ", "gcc"], ("c=gcc", "c=icc", "c=tcc")),
        (["AA", "Aa", "aa"], ("c=AA", "c=Aa", "c=aa")),
        (["AA", "AG", "GG"], ("c=AA", "c=AG", "c=GG")),
        (["-Os", "-O2", "-O0"], ("c=-O0", "c=-O2", "c=-Os")),
        (["0", "2", "s"], ("c=0", "c=2", "c=s")),
        (["none", "gzip", "NA"], ("c=gzip", "c=NA", "c=none")),
        (["Y", "yes", "0", "OFF", "1.0"], ("c",)),
        (["-", "+"], ("c=+",)),
        (["N", "Y"], ("c=Y",)),
        (["low", "low.", "low", "high"], ("c=low",)),
        ([-1, 0, 1], ("c>-0.5", "c>0.5")),
    ],
)
def test_kinds_of_column(cells, names):
    assert binarize({"c": cells})[0].names == names


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([0, 1, np.nan], "Row 3 .* empty"),
        ([True, None, False], "Row 2 .* empty"),
        (pd.array([1, None, 0], "Int64"), "Row 2 .* empty"),
        (["x", "", "x"], "Row 2 .* empty"),
        (["yes", "no", "n/a"], "Row 3 .* empty"),
        (["1", "0", "?"], "Row 3 .* empty"),
        (["0010", "", "0111"], "Row 2 .* empty"),
        ([1.5, np.inf, 2], "Row 2 .* infinite"),
        (["0010", "0111", "011"], "Row 3 .* 3 characters, not 4"),
        (["yes", "no"] * 10 + ["yse"], "Row 21 .* 'yse'"),
        (["1", "2", "4"] * 10 + ["four"], "Row 31 .* 'four'"),
        ([f"{i},5" for i in range(40)], "not a number"),
    ],
)
def test_refused_cells(cells, cause):
    with pytest.raises(SubcubeError, match=cause):
        binarize(pd.DataFrame({"c": cells}))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({"a": [1], "site": ["Q"]}, "'Q', a level that the model has not seen"),
        ({"a": [2], "site": ["W"]}, "'2', a level"),
        ({"a": [0, -1], "site": ["W", "W"]}, "'-1', a level"),
        ({"a": [np.nan], "site": ["W"]}, "empty"),
        ({"a": [1], "sites": ["W"]}, "no column 'site'. Did you mean 'sites'"),
        ([[1]], "2 input columns"),
        ([1, "W"], "shape"),
    ],
)
def test_refused_rows(X, cause):
    with pytest.raises(SubcubeError, match=cause):
        Encoding.of({"a": [0, 1], "site": list("ACW")}).encode(X)


def test_declared_levels():
    encoding = Encoding.of(
        {"a": [True, False], "cc": ["gcc", "clang"], "one": [7], "n": np.arange(3), "m": [None, 1, "x"]}
    )
    assert encoding.names == ("a", "cc=clang", "n=0", "n=1", "n=2", "m=None", "m=1", "m=x")
    rows = np.array([[True, "gcc", 7, 2, None], [False, "clang", 7, 0, 1]], object)
    assert np.array(list(encoding.decode(encoding.encode(rows)).values()), object).T.tolist() == rows.tolist()


@pytest.mark.parametrize(
    "inputs", [-1, 2.5, "ab", ["a", "a"], [1], {"a": []}, {"a": "xy"}, {"a": [1, 1]}, {"a": [[1], 2]}]
)
def test_refused_declarations(inputs):
    with pytest.raises(SubcubeError):
        Encoding.of(inputs)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"cuts":[1.5,5.0]', '"cuts":[5.0,1.5]'),
        ('"values":[1,2,8]', '"values":[1]'),
        ('"F","N"', '"F","F"'),
        ("[[18,19,20]]", "[[18,19,99]]"),
        ("[[18,19,20]]", "[[18,3]]"),
        ('"name":"sign"', '"name":"flag"'),
        ('"type":"levels"', '"type":"other"'),
    ],
)
def test_a_damaged_encoding_is_refused_on_load(tmp_path, rng, old, new):
    sc.Polynomial({(0,): 1}, binarize(table(rng))[0]).save(path := tmp_path / "m.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SubcubeError, match="not a usable"):
        sc.load(path)


def test_one_hot_groups_need_not_be_neighbours(rng):
    X = np.c_[
        np.eye(3)[rng.integers(3, size=99)], np.eye(4)[rng.integers(4, size=99)], rng.integers(2, size=99)
    ]
    assert binarize(X[:, [0, 3, 7, 1, 4, 5, 2, 6]])[0].groups == ((0, 3, 6), (1, 4, 5, 7))
    assert binarize(X[:, 1:-2])[0].groups == binarize(X[:8])[0].groups == ()


@given(seeds, st.integers(2, 300))
def test_a_weight_is_so_many_copies(seed, rows):
    rng = np.random.default_rng(seed)
    x, copies = rng.normal(size=rows).round(rng.integers(4)), rng.integers(1, 5, rows)
    y = (x > 0.3) + rng.normal(0, 0.3, rows)
    assert learn_thresholds("x", x, y, copies * 1.0) == learn_thresholds(
        "x", x.repeat(copies), y.repeat(copies)
    )


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=32, unique=True))
def test_few_numbers_are_all_told_apart(numbers):
    encoding, bits = binarize(np.array(numbers)[:, None])
    assert encoding.decode(bits)["x0"].tolist() == numbers


@pytest.mark.parametrize("kind", [float, int])
def test_a_threshold_lands_on_a_step_and_none_on_noise(rng, kind):
    x = rng.random(2000)
    cuts = np.array(learn_thresholds("x", x, (x > 0.3721).astype(kind)).cuts)
    assert ((x > cuts[:, None]) == (x > 0.3721)).all(axis=1).any()
    assert learn_thresholds("x", x, rng.integers(2, size=2000).astype(kind)) == learn_thresholds("x", x)


@given(seeds, st.sampled_from([1, 5, 63, 64, 65]))
def test_replicates_stay_together(seed, inputs):
    rng = np.random.default_rng(seed)
    X = (rng.random((50, inputs)) < 0.5)[rng.integers(50, size=130)]
    bits, distinct = BitMatrix.from_rows(X), np.unique(X, axis=0, return_inverse=True)[1]
    numbers, held = replicates(bits, seed), held_out(bits, 0.3, seed)
    assert np.array_equal(numbers[:, None] == numbers, distinct[:, None] == distinct)
    assert len(set(distinct[held])) == int(0.3 * len(set(distinct)))
    assert not set(distinct[held]) & set(distinct[~held])
    assert np.array_equal(held_out(BitMatrix.from_rows(X[::-1]), 0.3, seed), held[::-1])


def test_rows_held_out_of_a_cube_share_no_parity():
    cube = BitMatrix.from_rows((np.arange(4096)[:, None] >> np.arange(12)) & 1)
    assert np.abs(sc.walsh_hadamard(2.0 * held_out(cube, 0.5) - 1)).max() < 6 * 64


def test_the_wild_type_is_the_reference():
    encoding, _ = binarize(
        {"a": ["WT", "mut", "WT"], "b": ["K", "wild type", "A"], "c": ["alt", "ref", "alt"]}
    )
    assert encoding.names == ("a=mut", "b=wild type", "b=A", "b=K", "c=alt")


@pytest.mark.parametrize("last", ["A", "W", "AC", "é", ""])
def test_a_long_column_of_letters_keeps_its_rare_cells(last):
    cells = [*"ACGT" * 2000, last]
    text = Columns(pl.DataFrame({"site": cells}))[0]
    assert text.spread(text.labels).tolist() == cells
