import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import subcube as sc
from benchmarks.common import nmse
from benchmarks.tasks import hashed, noisy, poly
from subcube.learners import Adaptive, GopalanKalaiKlivans, KushilevitzMansour, Pursuit, RowLearner
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.workers import SERIAL
from tests.naive import Recorder, cube

LEARNERS = [Adaptive(), Pursuit(), KushilevitzMansour(), GopalanKalaiKlivans(rounds=5)]


def same_terms(model, truth):
    return dict(model.terms) == pytest.approx(dict(truth.terms), abs=1e-6)


@pytest.mark.parametrize(
    ("n", "options", "budget"),
    [
        (100, {}, 1024),
        (1000, {}, 1440),
        (1000, {"unit": True}, 4320),
        (20, {"terms": 15, "unit": True}, 1024),
    ],
)
def test_a_sparse_function_is_exact_and_stops_early(n, options, budget):
    truth = poly(n, 20, **options)
    result = sc.learn(truth.predict, n, budget)
    assert same_terms(result.model, truth)
    assert result.status == "converged"
    assert result.error < 1e-20
    assert result.queries < 0.7 * budget


@pytest.mark.parametrize(
    ("n", "options", "budget"), [(100, {}, 2048), (64, {"terms": 8, "degrees": (10, 30)}, 8000)]
)
def test_outliers_do_not_spoil_an_exact_fit(n, options, budget):
    truth = poly(n, 20, **options)
    result = sc.learn(noisy(truth.predict, 20, outliers=0.05), n, budget)
    assert same_terms(result.model, truth)
    assert result.status == "converged"


def test_rare_large_values_are_learned_and_not_left_out(rng):
    def function(X):
        return X[:, 0] + 100.0 * X[:, 10:14].all(axis=1)

    X = rng.random((1000, 40)) < 0.5
    assert nmse(sc.learn(function, 40, 400).model.predict(X), function(X)) < 0.01


def test_a_saturating_probability_is_fitted_through_its_log_odds(rng):
    odds, X = poly(20, 0, terms=10, degrees=(1, 1)), rng.random((1000, 20)) < 0.5
    blurred = noisy(odds.predict, 0, sd=1.0)
    model = sc.learn(lambda X: expit(2 * blurred(X)), 20, 300).model
    draws = odds.predict(X)[:, None] + rng.normal(size=400)
    assert nmse(model.predict(X), expit(2 * draws).mean(axis=1)) < 0.02


def test_noisy_terms_beyond_the_scan_are_found(rng):
    truth, X = poly(150, 0, terms=6, degrees=(5, 5)), rng.random((500, 150)) < 0.5
    result = sc.learn(noisy(truth.predict, 0, sd=0.5), 150, 2048)
    assert nmse(result.model.predict(X), truth.predict(X)) < 0.005


@pytest.mark.parametrize("learner", LEARNERS)
@settings(max_examples=15)
@given(
    st.sampled_from([1, 2, 5, 30, 70]),
    st.integers(1, 150),
    st.sampled_from([0, 0.2]),
    st.sampled_from([0, 0.3]),
)
def test_every_learner_keeps_the_oracles_promises(learner, n, budget, sd, failing):
    truth = sc.Polynomial({(0,): 2.0, tuple({0, n // 2, n - 1}): 1.0}, n)
    function = noisy(truth.predict, 0, sd=sd)
    box = Recorder(lambda X: np.where(hashed(X, 1)[0] < failing * (budget > 9), np.nan, function(X)))
    result = sc.learn(box, n, budget, learner, batch_size=16)
    assert result.queries == len(box.rows) == len(set(box.rows)) <= budget
    assert max(box.batches) <= 16
    assert result.failed == np.isnan(box.function(np.array(box.rows))).sum()
    if result.status == "converged" and n > 5:
        X = np.random.default_rng(1).random((100, n)) < 0.5
        assert result.model.predict(X) == pytest.approx(function(X))


@pytest.mark.parametrize("budget", [40, 200, 350])
def test_too_small_a_budget_says_so_and_its_error_is_true(budget, rng):
    truth, X = poly(100, 1), rng.random((2000, 100)) < 0.5
    result = sc.learn(truth.predict, 100, budget)
    assert (result.status, result.queries) == ("budget", budget)
    assert 0.25 < result.error / nmse(result.model.predict(X), truth.predict(X)) < 4


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X[:, 0] + 50.0 * X[:, 10:30].all(axis=1),
        lambda X: 1.0 * X[:, 10:22].all(axis=1),
        lambda X: X[:, 0] + 0.3 * X[:, 1] + 50.0 * ~X[:, 10:30].any(axis=1),
    ],
)
def test_a_rare_effect_is_not_passed_off_as_converged(function):
    assert sc.learn(function, 40, 300).status == "budget"


def test_a_constant_function_converges_once_the_budget_is_spent():
    result = sc.learn(lambda X: np.full(len(X), 2.5), 30, 200)
    assert (dict(result.model.terms), result.status, result.error) == ({(): 2.5}, "converged", 0)


@dataclass(frozen=True)
class Memoriser(RowLearner):
    """Reproduces its rows, and nothing else."""

    def fit(self, data, *, seed, workers):
        signs = 2.0 * data.bits.to_rows() - 1
        slopes = np.linalg.lstsq(signs, data.target)[0]
        return sc.Polynomial({(i,): slope for i, slope in enumerate(slopes)}, data.encoding)


def test_the_error_is_measured_on_rows_that_the_learner_never_saw():
    result = sc.learn(lambda X: hashed(X, 0)[0] - 0.5, 200, 100, Memoriser())
    assert (result.status, result.held_out) == ("budget", 16)
    assert result.error > 0.5


def test_a_learner_that_stopped_too_soon_is_run_again():
    class Hasty(Memoriser):
        def learn(self, oracle, *, seed, workers):
            oracle.ask(oracle.fresh(5, np.random.default_rng(seed)))
            return self.fit(oracle.dataset(), seed=seed, workers=workers)

    assert sc.learn(lambda X: (2.0 * X - 1) @ np.arange(30), 30, 1000, Hasty()).status == "converged"


def test_a_whole_small_cube_gives_the_exact_function(rng):
    table = rng.normal(size=64)
    result = sc.learn(lambda X: table[X @ 2 ** np.arange(6)[::-1]], 6)
    assert result.model.predict(cube(6)) == pytest.approx(table)
    assert (result.status, result.queries) == ("converged", 64)


def test_two_values_give_labels_and_the_share_wrong(rng):
    truth, X = sc.Polynomial({(): 5.0, (1, 4, 7): 2.0}, 30), rng.random((500, 30)) < 0.5
    result = sc.learn(
        lambda X: np.where(hashed(X, 0)[0] < 0.1, 10 - truth.predict(X), truth.predict(X)), 30, 1000
    )
    np.testing.assert_array_equal(result.model.predict(X), truth.predict(X))
    assert (result.metric, result.status) == ("share wrong", "budget")
    assert 0 < result.error < 0.25


def test_inputs_with_levels_are_asked_and_predicted_as_levels():
    levels = {"codec": ["lz4", "xz", "zstd"], "threads": [1, 2, 4, 8]} | {
        f"f{i}": [False, True] for i in range(12)
    }

    def cost(X):
        return [10 * (row[0] == "xz") * row[2] + 8 / row[1] for row in X]

    box = Recorder(cost)
    result = sc.learn(box, levels, 600)
    assert all(
        value in choices for row in box.rows for value, choices in zip(row, levels.values(), strict=True)
    )
    assert (result.status, result.queries < 400) == ("converged", True)
    assert result.model.predict(np.array(box.rows, object)) == pytest.approx(cost(box.rows))


def test_the_model_depends_on_the_seed_alone():
    function = noisy(poly(30, 0, terms=5).predict, 0, sd=0.2)
    with ThreadPoolExecutor(3) as pool:
        spread = sc.learn(function, 30, 200, seed=3, executor=pool, batch_size=5)
    assert spread == sc.learn(function, 30, 200, seed=3) != sc.learn(function, 30, 200, seed=4)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_time_limit_leaves_a_model_and_its_error(learner, monkeypatch):
    clock, function = [0.0], noisy(lambda X: 3.0 * X[:, 0], 0, sd=0.1)

    def slow(X):
        clock[0] += len(X)
        return function(X)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    result = sc.learn(slow, 30, 100_000, learner, time_limit=600)
    assert (result.status, result.failed) == ("time", 0)
    assert clock[0] <= 600
    assert result.error < 0.2


def test_pursuit_fits_a_table_of_classes():
    X = cube(6)
    data = Dataset(
        BitMatrix.from_rows(X), X[:, :2].sum(axis=1), sc.Polynomial({}, 6).encoding, ("a", "b", "c")
    )
    assert Pursuit().fit(data, seed=0, workers=SERIAL).predict(X[[0, 16, 63]]).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 0},
        {"budget": 2.5},
        {"budget": 2, "repeats": 3},
        {"batch_size": 0},
        {"seed": -1},
        {"time_limit": 0},
        {"learner": Pursuit},
        {"learner": "km"},
        {"executor": 4},
        {"journal": "."},
    ],
)
def test_bad_options_are_refused_before_any_query(options):
    with pytest.raises(sc.SubcubeError):
        sc.learn(pytest.fail, 5, **options)
