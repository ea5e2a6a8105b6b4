import json
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks import lifting_tasks as tasks
from benchmarks.tasks import noisy
from subcube import learners
from subcube.learners import GopalanKalaiKlivans, KushilevitzMansour, LowDegree
from subcube.lifting.leafwise import apportion
from subcube.models.bits import BitMatrix
from tests import naive

ALL = [None, *(getattr(learners, name)() for name in learners.__all__ if "Learner" not in name)]
NAMES = [type(learner).__name__ for learner in ALL]


class Recorded:
    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, X):
        self.batches.append(X.copy())
        return self.function(X)

    @property
    def rows(self):
        return np.vstack(self.batches)


class Mean:
    """A user's learner, which spends all that it is given."""

    def __init__(self):
        self.given = []

    def learn(self, oracle, *, seed, workers):
        oracle.ask(oracle.fresh(oracle.remaining, np.random.default_rng(seed)))
        self.given.append((oracle.inputs, oracle.known))
        return sc.Polynomial({(): oracle.dataset().target.mean()}, oracle.encoding)


def wrong(result, function, distribution):
    X = distribution.sample(4000, 99)
    return np.mean(np.sign(result.model.predict(X)) != function(X))


def keys(rows):
    return {np.asarray(row, bool).tobytes() for row in rows}


@pytest.mark.parametrize(
    ("form", "learner"),
    [
        ("distribution", None),
        ("rows", None),
        ("rows", KushilevitzMansour()),
        ("sampler", KushilevitzMansour()),
    ],
)
def test_a_parity_for_each_leaf(form, learner):
    function, distribution = tasks.parity_per_leaf(0)
    under = {
        "distribution": distribution,
        "rows": distribution.sample(4096, 0),
        "sampler": distribution.__call__,
    }
    assert wrong(sc.learn(function, 30, 20_000, learner, under[form]), function, distribution) < 0.01


def test_without_lifting_those_parities_are_missed():
    function, distribution = tasks.parity_per_leaf(0)
    assert wrong(sc.learn(function, 30, 20_000, KushilevitzMansour()), function, distribution) > 0.4


def test_the_path_is_dropped_both_in_the_fit_and_in_prediction():
    class WrongAtOneCorner:
        def learn(self, oracle, *, seed, workers):
            oracle.ask(oracle.fresh(8, np.random.default_rng(seed)))
            corner = [0, -1, 1, -1, 2, -1, 3, -1, -1]
            return sc.Tree(corner, [1, 1, 1, 1, -1], oracle.encoding)

    corner = sc.TreeDistribution([0, -1, 1, -1, 2, -1, 3, -1, -1], [0, 0, 0, 0, 1], 12)

    def one(X):
        return np.ones(len(X))

    assert wrong(sc.learn(one, 12, 100, WrongAtOneCorner(), corner), one, corner) == pytest.approx(
        1 / 16, abs=0.02
    )


@pytest.mark.parametrize("region", [False, True])
def test_an_agnostic_learner_stays_agnostic(region):
    function, distribution, tree = tasks.flipped_tree(0, region)
    result = sc.learn(function, 30, 16_000, GopalanKalaiKlivans(radius=8, rounds=12), distribution)
    X = distribution.sample(4000, 99)
    assert wrong(result, function, distribution) < np.mean(tree(X) != function(X)) + 0.03


def test_the_budget_goes_by_mass_and_by_need():
    halves = sc.TreeDistribution([0, -1, 1, -1, -1], [0.04, 0.48, 0.48], 30)
    function = Recorded(lambda X: np.where(X[:, 0] & X[:, 1], 0, X[:, 2:].sum(axis=1)))
    learner = Mean()
    assert sc.learn(function, 30, 2000, learner, halves).queries == 2000
    light, varied, flat = np.bincount(halves.splits.route(BitMatrix.from_rows(function.rows)))
    assert varied > 1.5 * flat and varied > 2 * light > 200
    assert sorted(inputs for inputs, _ in learner.given) == [28, 28, 29]


def test_what_one_leaf_leaves_goes_to_another():
    halves = sc.TreeDistribution([0, -1, -1], [0.1, 0.9], 24)
    hard = noisy(lambda X: naive.parity(X, range(1, 9)) * 1.0, 0, flips=0.2)
    function = Recorded(lambda X: np.where(X[:, 0], 2.0 * X[:, 5] - 1, hard(X)))
    sc.learn(function, 24, 3000, KushilevitzMansour(), halves)
    assert np.count_nonzero(~function.rows[:, 0]) > 2000


@given(st.lists(st.tuples(st.floats(0.01, 1), st.integers(1, 100)), min_size=1), st.integers(0, 500))
def test_apportioning_spends_all_that_fits(parts, total):
    claims, most = np.array(parts, float).T
    shares = apportion(total, claims, most)
    assert shares.sum() == pytest.approx(min(total, most.sum()))
    levels = (shares / claims)[shares < most - 1e-9]
    assert (shares <= most).all() and np.allclose(levels, levels[:1])


@pytest.mark.parametrize("learner", ALL, ids=NAMES)
def test_constraints_are_never_broken(learner):
    valid = sc.Constraints("a xor b; c -> a; d -> (e and f)", list("abcdefghijkl"))
    function = Recorded(lambda X: 1.0 * (X[:, 0] ^ X[:, 8]))
    result = sc.learn(function, list("abcdefghijkl"), 400, learner, valid)
    assert valid.contains(function.rows).all() and len(function.rows) == result.queries <= 400
    X = valid.sample(500, 0)
    assert np.mean(np.abs(result.model.predict(X) - function.function(X)) > 0.5) < 0.1
    assert valid.contains([sc.optimize(result.model).input]).all()


def test_constraints_that_no_small_tree_describes_are_kept_too():
    names = [f"v{i}" for i in range(24)]
    valid = sc.Constraints(" xor ".join(names[:16]), names)
    function = Recorded(lambda X: 1.0 * X[:, 20])
    result = sc.learn(function, names, 600, KushilevitzMansour(), valid)
    assert valid.contains(function.rows).all() and result.error == 0 and not result.failed


@pytest.mark.parametrize("learner", [None, learners.Pursuit(), LowDegree(1)])
def test_given_rows_only_those_are_asked(learner, rng):
    rows = rng.random((300, 20)) < 0.3
    function = Recorded(lambda X: np.sqrt(X @ np.arange(20)))
    result = sc.learn(function, 20, 60, learner, rows)
    assert keys(function.rows) <= keys(rows) and (result.queries, result.held_out) == (60, 6)


def test_a_sampler_is_trusted_only_for_its_draws():
    def rare(subcubes, rng):
        return np.where(subcubes == sc.FREE, rng.random(subcubes.shape) < 1e-4, subcubes)

    function = Recorded(lambda X: X @ np.arange(6.0))
    assert sc.learn(function, 6, 500, under=rare).queries <= 7
    assert function.rows.sum(axis=1).max() == 1


def test_a_row_that_is_listed_often_is_asked_early(rng):
    rows = rng.random((400, 20)) < 0.5
    function = Recorded(lambda X: np.sin(X @ np.arange(20)))
    sc.learn(function, 20, 12, under=np.vstack([rows, np.tile(rows[7], (400, 1))]))
    assert rows[7].tobytes() in keys(function.rows)


def test_small_values_are_predicted_where_answers_span_orders_of_magnitude(rng):
    rows = rng.random((1000, 10)) < 0.5

    def run_time(X):
        return np.exp(X[:, :5] @ [2, 1.5, 1, 1, 0.5] + 0.05 * np.sin(X @ np.arange(10) * 7.0))

    model = sc.learn(run_time, 10, 50, under=rows).model
    assert np.mean(np.abs(model.predict(rows) / run_time(rows) - 1)) < 0.1


def test_an_exact_function_stops_early(rng):
    result = sc.learn(
        lambda X: 2.0 * X[:, 0] + X[:, 3] * X[:, 4], 30, 150, under=rng.random((2000, 30)) < 0.7
    )
    assert result.status == "converged" and result.queries < 120


@pytest.mark.parametrize("learner", [None, KushilevitzMansour()])
def test_inputs_with_levels(learner):
    inputs = {
        "codec": ["lz4", "xz", "zstd"],
        "threads": [1, 2, 4],
        **{name: [False, True] for name in "abcdefgh"},
    }
    valid = sc.Constraints('"codec=xz" -> not a', inputs)
    function = Recorded(lambda X: (X[:, 0] == "xz") * 5.0 + X[:, 1].astype(float) * X[:, 3].astype(float))
    model = sc.learn(function, inputs, 900, learner, valid).model
    assert valid.contains(function.rows).all()
    X = valid.encoding.decode(valid.sample(100, 0))
    assert model.predict(X) == pytest.approx((X["codec"] == "xz") * 5.0 + X["threads"] * X["b"], abs=1e-6)


def test_columns_and_distributions_are_matched_by_name():
    names = list("abcdefgh")
    backwards = sc.TreeDistribution([0, -1, -1], [0, 1], names[::-1])
    for under in (backwards, pd.DataFrame(backwards.sample(500, 0), columns=names[::-1]).assign(note=1)):
        function = Recorded(lambda X: X.sum(axis=1))
        sc.learn(function, names, 100, KushilevitzMansour(), under)
        assert function.rows[:, 7].all() and not function.rows[:, 0].all()


def test_empty_and_light_leaves_get_an_answer(tmp_path):
    distribution = sc.TreeDistribution([0, -1, 1, -1, -1], [0, 1e-5, 1], 20)
    model = sc.learn(lambda X: 3.0 + X[:, 5], 20, 300, KushilevitzMansour(), distribution).model
    X = np.zeros((2, 20), bool)
    X[1, [0, 5]] = True
    assert model.empty == (0,) and 3 <= model.predict(X)[0] <= 4 and model.predict(X)[1] == pytest.approx(4)
    model.save(tmp_path / "model.json")
    assert sc.load(tmp_path / "model.json") == model


def test_leaves_that_classify_join_leaves_that_do_not():
    halves = sc.TreeDistribution([0, -1, -1], [0.5, 0.5], 12)
    X = halves.sample(200, 0)
    for function in (lambda X: np.where(X[:, 0], 7.0, 2.0 + 5 * X[:, 3]), lambda X: 9.0 * X[:, 0] + X[:, 3]):
        model = sc.learn(function, 12, 600, LowDegree(1), halves).model
        assert model.predict(X) == pytest.approx(function(X))


def test_a_leaf_without_values_costs_the_others_nothing():
    halves = sc.TreeDistribution([0, -1, -1], [0.5, 0.5], 14)
    result = sc.learn(lambda X: np.where(X[:, 0], X[:, 2], np.nan), 14, 600, KushilevitzMansour(), halves)
    assert result.failed and result.error == 0


@pytest.mark.parametrize("learner", [None, KushilevitzMansour()])
def test_a_journal_is_resumed_and_built_on(learner, tmp_path):
    function, distribution = tasks.rule_per_leaf(0)
    function, rows = noisy(function, 0, sd=0.1), distribution.sample(1000, 0)
    options = {"learner": learner, "under": rows, "journal": tmp_path / "journal"}
    first = sc.learn(function, 30, 60, **options)
    assert sc.learn(lambda X: pytest.fail("asked again"), 30, 60, **options).model == first.model
    again = Recorded(function)
    assert sc.learn(again, 30, 90, **options | {"under": rows[:500]}).queries == 90
    assert len(again.rows) == 30


def test_the_time_limit_ends_the_run(monkeypatch):
    clock, (function, distribution) = [0.0], tasks.rule_per_leaf(0)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow(X):
        clock[0] += len(X)
        return function(X)

    assert sc.learn(slow, 30, 5000, LowDegree(2), distribution, time_limit=250).status == "time"
    assert 0 < clock[0] <= 250


def test_chosen_rows_beat_random_ones_on_a_real_system(data):
    table = pd.read_csv(data / "software" / "x264_AllNumeric.csv").to_numpy()
    X, y = table[:, :-1].astype(bool), table[:, -1]
    values = dict(zip(map(bytes, np.ascontiguousarray(X)), y, strict=True))

    def error(learner, seed):
        result = sc.learn(lambda rows: [values[row.tobytes()] for row in rows], 13, 30, learner, X, seed=seed)
        return np.mean((result.model.predict(X) - y) ** 2)

    assert sum(error(None, seed) for seed in range(4)) < sum(
        error(learners.Pursuit(), seed) for seed in range(4)
    )


@pytest.mark.parametrize(
    ("under", "cause"),
    [
        (np.zeros((5, 3)), "under"),
        (np.zeros((0, 4)), "no rows"),
        ("rules.cnf", "Constraints"),
        (sc.Polynomial({}, 4), "must be rows"),
        (sc.TreeDistribution([-1], [1], 5), "5 yes/no inputs"),
        (lambda subcubes, rng: subcubes[:, :2], "shape"),
        (7, "under"),
    ],
)
def test_a_bad_distribution_is_refused_before_any_query(under, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.learn(lambda X: pytest.fail("asked"), 4, under=under)


@pytest.mark.parametrize("kind", ["table", "model", "cnf"])
def test_the_command_takes_each_kind_of_file(kind, run, tmp_path):
    names = list("abcdef")
    (tmp_path / "inputs").write_text("\n".join(names))
    (tmp_path / f"box_{kind}.py").write_text(
        "def f(X):\n    assert not (X[:, 0] & X[:, 1]).any()\n    return 2.0 * X[:, 0] + X[:, 4]\n"
    )
    rows = [row for row in naive.cube(6).astype(int) if not row[0] & row[1]]
    pd.DataFrame(rows, columns=names).to_csv(tmp_path / "table", index=False)
    run("decompose", tmp_path / "table", "-o", tmp_path / "model")
    (tmp_path / "rules.cnf").write_text("p cnf 6 1\n-1 -2 0\n")
    under = tmp_path / ("rules.cnf" if kind == "cnf" else kind)
    box = ["--function", f"{tmp_path}/box_{kind}.py:f", "--inputs", tmp_path / "inputs", "--budget", 48]
    done = run("learn", *box, "--under", under, "--learner", "km", "--json", "-o", tmp_path / "out")
    assert json.loads(done.stdout)["status"] == "converged"
    assert sc.load(tmp_path / "out").predict([[1, 0, 0, 0, 1, 0]]) == pytest.approx(3)
    assert run("learn", *box, "--under", tmp_path / "out").exit_code == 2
    assert run("learn", *box, "--under", under, "-o", under).exit_code == 2
