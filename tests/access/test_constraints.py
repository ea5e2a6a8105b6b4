import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import subcube as sc
from subcube.access.sampler import Draws
from subcube.models.binarize import binarize
from subcube.models.subcube import contains
from tests import naive

pytest.importorskip("oxidd")

N = 5
CUBE = naive.cube(N)
OPERATORS = {
    "and": np.logical_and,
    "|": np.logical_or,
    "xor": np.not_equal,
    "->": np.less_equal,
    "<=>": np.equal,
}
expressions = st.recursive(
    st.integers(0, N - 1).map(lambda i: (f"x{i}", CUBE[:, i])),
    lambda part: (
        part.map(lambda a: (f"!{a[0]}", ~a[1]))
        | st.tuples(part, st.sampled_from(list(OPERATORS)), part).map(
            lambda t: (f"({t[0][0]} {t[1]} {t[2][0]})", OPERATORS[t[1]](t[0][1], t[2][1]))
        )
    ),
    max_leaves=8,
)


def satisfiable(clauses, inputs):
    total = max([inputs, *(abs(v) for clause in clauses for v in clause)])
    points = naive.cube(total)
    holds = np.ones(len(points), bool)
    for clause in clauses:
        holds &= np.any([points[:, abs(v) - 1] == (v > 0) for v in clause], axis=0)
    return holds.reshape(2**inputs, -1).any(axis=1)


def write(folder, text):
    (folder / "model.cnf").write_bytes(text.encode())
    return folder / "model.cnf"


@given(expressions)
def test_expressions_equal_their_truth_tables(expression):
    text, truth = expression
    assume(truth.any())
    valid = sc.Constraints(text, N)
    assert valid.count == truth.sum()
    assert (valid.contains(CUBE) == truth).all()
    assert (satisfiable(valid.clauses, N) == truth).all()
    assert all(abs(v) <= N for rule in valid.rules for v in rule)
    assert (satisfiable(valid.rules, N) == truth).all()


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("not x0 and x1 or x2", "((!x0) & x1) | x2"),
        ("x0 -> x1 -> x2", "x0 -> (x1 -> x2)"),
        ("x0->x1<->x2=>x3", "(x0 -> x1) <-> (x2 -> x3)"),
        ("# why\r\nx0 or\n x1  # not x2\n\nnot x3\n  or x4;\n# end", "(x0 | x1) & (!x3 | x4)"),
        ("x0 || x1 ^ x2 && x3", "x0 | (x1 ^ (x2 & x3))"),
        ("x0 IMPLIES x1 iff 'x2'; x3 OR \"x4\";", "((x0 -> x1) <-> x2) & (x3 | x4)"),
    ],
)
def test_precedence(text, meaning):
    assert (sc.Constraints(text, N).contains(CUBE) == sc.Constraints(meaning, N).contains(CUBE)).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends where"),
        ("x0 x1", "lacks an operator"),
        ("x0 & | x1", "lacks a name"),
        ("(x0", "never closed"),
        ("x0)", "no '\\('"),
        ("x0 + x1", "has '\\+'"),
        ("x0 & !x0", "contradict"),
        ("x0 & x9", "'x9', which is not one of the inputs"),
        ("absent.cnf", "Cannot read"),
    ],
)
def test_bad_expressions(text, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.Constraints(text, N)


def test_conditional_draws_are_uniform_over_the_solutions(rng):
    valid = pickle.loads(pickle.dumps(sc.Constraints("(x0 | x3 & x1); x4 -> x1 ^ x0", N)))
    subcubes = np.int8([[-1, -1, -1, -1, -1], [-1, 1, -1, -1, 1], [-1, -1, 0, 1, -1]])
    draws = valid(np.tile(subcubes, (20_000, 1)), rng)
    for k, subcube in enumerate(subcubes):
        allowed = valid.contains(CUBE) & contains(subcube, CUBE)
        seen = np.bincount(draws[k::3] @ 2 ** np.arange(N)[::-1], minlength=2**N) / 20_000
        assert not seen[~allowed].any()
        assert np.abs(seen - allowed / allowed.sum()).max() < 0.01
        assert np.exp(valid.log_share(subcube)) == pytest.approx(allowed[contains(subcube, CUBE)].mean())
    with pytest.raises(sc.SubcubeError, match="no solution"):
        valid([[0, 0, -1, -1, -1]], rng)


def test_dimacs_names_and_projection(tmp_path):
    path = write(
        tmp_path, "\ufeffc 1 root\r\nc 2$ a\r\nc 3 b\r\np cnf 3 3\r\n1 0 -1 2\r\n3 0\r\n\r\n-2 -3 0\r\n%\r\n0"
    )
    valid = sc.Constraints(str(path))
    assert (valid.encoding.names, valid.count) == (("root", "a", "b"), 2)
    laid_out = valid.over(["b", "other", "a"])
    truth = naive.cube(3)[:, 0] != naive.cube(3)[:, 2]
    assert (laid_out.contains(naive.cube(3)) == truth).all()
    assert (satisfiable(laid_out.clauses, 3) == truth).all()
    assert sorted(laid_out.rules) == [(-1, -3), (1, 3)]
    assert valid.over(3).count == 2
    with pytest.raises(sc.SubcubeError, match="not one of the inputs"):
        valid.over(["p", "q"])


def test_columns_of_several_bits_take_one_value():
    encoding, _ = binarize({"codec": ["a", "b", "c"], "threads": [1, 2, 8]})
    assert sc.Constraints("'codec=a' -> 'threads>5'", encoding).count == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 0\n", "line 1: expected the header"),
        ("c nothing\n", "no header"),
        ("p cnf 2 1\n1 3 0\n", "line 2: '3'"),
        ("p cnf 2 1\n1 2\n", "cut short"),
        ("p cnf 2 2\n1 2 0\n", "promises 2"),
        ("p cnf 2 1\n0\n", "contradict"),
        ("p cnf 999999999 0\n", "limit"),
        ("c 1 a\nc 2 a\np cnf 2 0\n", "named 'a'"),
    ],
)
def test_bad_dimacs(tmp_path, text, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.Constraints(write(tmp_path, text))


def test_a_large_shuffled_feature_model(tmp_path, rng):
    size = 3000
    label = rng.permutation(size) + 1
    parents = [rng.integers(child) for child in range(1, size)]
    clauses = [f"{-label[child]} {label[parent]} 0" for child, parent in enumerate(parents, 1)]
    valid = sc.Constraints(write(tmp_path, "\n".join([f"p cnf {size} {size}", f"{label[0]} 0", *clauses])))
    ways = [1] * size
    for child in range(size - 1, 0, -1):
        ways[parents[child - 1]] *= ways[child] + 1
    assert valid.count == ways[0]
    draws = valid.sample(50, 0)[:, label - 1]
    assert (draws[:, 1:] <= draws[:, parents]).all() and draws[:, 0].all()


@pytest.mark.parametrize(
    ("sampler", "cause"),
    [
        (lambda subcubes, rng: np.zeros(subcubes.shape, bool), "outside the subcube"),
        (lambda subcubes, rng: np.ones((1, 3), bool), "shape"),
        (lambda subcubes, rng: np.full(subcubes.shape, 0.5), "not yes/no"),
    ],
)
def test_a_faulty_sampler_is_an_error(rng, sampler, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        Draws(sampler, 3, rng, 100).counts(np.int8([[1, -1, -1]]), 10)


def test_flags_and_levels_need_no_quotes(tmp_path):
    inputs = {"-O": [1, 2, "s"], "-funroll-loops": [False, True], "--codec": ["lz4", "xz"]}
    (tmp_path / "my.rules").write_text("-O=s -> not -funroll-loops\n--codec=lz4 -> -O!=1\n")
    valid = sc.Constraints(str(tmp_path / "my.rules")).over(inputs)
    rows = [[o, unroll, codec] for o in (1, 2, "s") for unroll in (False, True) for codec in ("lz4", "xz")]
    truth = [not (o == "s" and unroll) and not (codec == "lz4" and o == 1) for o, unroll, codec in rows]
    assert valid.contains(np.array(rows, object)).tolist() == truth
    assert valid.count == sum(truth)
    with pytest.raises(sc.SubcubeError, match="inputs: -funroll-loops"):
        sc.Constraints("-funrol-loops", inputs)


def test_independent_rules_stay_few_as_clauses():
    valid = sc.Constraints("; ".join(f"a{i} xor b{i}; c{i} -> a{i}" for i in range(40)))
    assert len(valid.rules) == 120


def test_the_best_input_of_a_model_learned_under_an_expression_obeys_it():
    inputs = {"level": [1, 2, 3], **{name: [False, True] for name in "abcdef"}}
    valid = sc.Constraints("a and b -> not c; level=3 -> not d", inputs)
    model = sc.learn(lambda X: X.sum(axis=1), inputs, budget=40, under=valid).model
    best = sc.optimize(model, top=5)
    assert best.value == pytest.approx(7, abs=0.1)
    assert valid.contains([found.input for found in (best, *best.runners_up)]).all()
