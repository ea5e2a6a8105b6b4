import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import subcube as sc
from subcube.analysis.games import adaptive
from subcube.analysis.games.strata import cube, stratified
from subcube.analysis.games.surrogate import Surrogate
from subcube.analysis.games.weights import Weights
from subcube.analysis.indices import INDICES
from subcube.api import explain as module
from subcube.models.link import IDENTITY, Link
from tests import naive
from tests.analysis import models


def smooth_model(n, seed=0):
    """A probability whose inputs all matter and all interact, and whose indices are known."""
    rng = np.random.default_rng(seed)
    terms = {(i,): rng.normal() / (1 + i / 3) for i in range(n)}
    terms |= {(i, int(j)): 0.4 * rng.normal() for i in range(0, n - 1, 2) for j in [rng.integers(i + 1, n)]}
    return sc.Polynomial(terms, n, Link("logit"))


def counted(function):
    def wrapper(X):
        wrapper.rows += len(X)
        return function(X)

    wrapper.rows = 0
    return wrapper


def scores(found, exact):
    return np.array([(found[S] - exact[S]) / found.errors[S] for S in found])


def ends(function, n):
    none, every = function(np.repeat([[False], [True]], n, axis=1))
    return every - none


@pytest.mark.parametrize("index", [name for name in INDICES if name != "sobol"])
def test_the_weights_give_the_index(index, rng):
    values, weights = rng.normal(size=64), Weights(INDICES[index], 6, 3)
    expected = naive.interaction_index(lambda S: values[sum(32 >> i for i in S)], 6, index, 3)
    found = weights.apply(cube(6), weights.own_shares(cube(6)), values)
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-12)


def test_a_stratified_sample_is_distinct_and_unbiased(rng):
    weights = Weights(INDICES["shapley"], 40, 1)
    totals = np.zeros(41)
    for _ in range(200):
        rows, shares = stratified(weights, 30, rng)
        assert len(np.unique(rows, axis=0)) == len(rows) == 30
        totals += np.bincount(rows.sum(axis=1), shares, 41) / 200
    np.testing.assert_allclose(totals, 1, atol=0.3)


def test_kronecker_products_equal_the_covariance(rng):
    rows, surrogate = cube(7), Surrogate(7)
    surrogate.fit(rows[::3], smooth_model(7).predict(rows[::3]), IDENTITY, steps=3)
    vectors = rng.normal(size=(2, 128))
    np.testing.assert_allclose(
        surrogate.times_cube(vectors, rows), vectors @ surrogate.covariance(rows, rows)
    )


@pytest.mark.parametrize("index", INDICES)
def test_exact_when_the_budget_covers_the_cube(index):
    model = smooth_model(6)
    found, exact = sc.explain(model.predict, 6, 64, index, 2), sc.interactions(model, index, 2)
    assert found.exact
    assert dict(found) == pytest.approx(dict(exact), abs=1e-12)


def test_moebius_coefficients_need_only_the_small_coalitions():
    model = smooth_model(30)
    found = sc.explain(model.predict, 30, 1000, "moebius", 2)
    assert (found.exact, found.queries) == (True, 1 + 30 + 435)
    assert dict(found) == pytest.approx(dict(sc.interactions(model, "moebius", 2)), abs=1e-12)


@pytest.mark.parametrize("index", ["shapley", "faith-shap", "faith-banzhaf", "sobol", "moebius"])
def test_estimates_are_close_and_within_their_errors(index):
    model = smooth_model(11)
    function = counted(lambda X: model.predict(X) ** 2)
    found = sc.explain(function, 11, 50 if index == "moebius" else 200, index, 2)
    assert function.rows == found.queries <= 200
    exact = sc.explain(function, 11, 2048, index, 2)
    misses = np.array([found[S] - exact[S] for S in found])
    assert misses @ misses < 0.02 * sum(value**2 for value in exact.values())
    assert np.mean(np.abs(misses) <= 2.5 * np.array(list(found.errors.values())) + 1e-12) > 0.85
    if INDICES[index].efficient:
        assert sum(found.values()) == pytest.approx(ends(function, 11), abs=1e-12)


def test_too_many_players_to_list_every_coalition():
    model = smooth_model(19)
    found, exact = sc.explain(model.predict, 19, 200), sc.interactions(model)
    assert sum(found.values()) == pytest.approx(ends(model.predict, 19), abs=1e-9)
    assert max(abs(found[S] - exact[S]) for S in found) < 0.01
    assert 0.3 < scores(found, exact).std() < 1.6


def test_a_sparse_function_of_many_inputs_is_recovered(rng):
    model = models.polynomial(rng, 300, terms=15, degree=2)
    assert dict(sc.explain(model.predict, 300, 600)) == pytest.approx(dict(sc.interactions(model)), abs=1e-8)


def test_cross_fitting_knows_its_errors(monkeypatch):
    monkeypatch.setattr(module, "_SURROGATE_PLAYERS", 1)
    model = smooth_model(16)
    found = sc.explain(model.predict, 16, 500)
    assert sum(found.values()) == pytest.approx(ends(model.predict, 16), abs=1e-9)
    assert 0.4 < np.sqrt(np.mean(scores(found, sc.interactions(model)) ** 2)) < 1.5


def test_a_budget_past_the_surrogate_still_helps(monkeypatch, rng):
    monkeypatch.setattr(adaptive, "MOST_FITTED", 64)
    model = models.polynomial(rng, 11, terms=60)
    exact, found = sc.interactions(model), [sc.explain(model.predict, 11, budget) for budget in (64, 1500)]
    small, large = (sum((some[S] - exact[S]) ** 2 for S in some) for some in found)
    assert large < small / 20
    assert 1400 < found[1].queries <= 1500
    assert 0.4 < np.sqrt(np.mean(scores(found[1], exact) ** 2)) < 1.6
    assert sum(found[1].values()) == pytest.approx(sum(exact.values()))


def test_a_journal_resumes_and_an_executor_changes_nothing(tmp_path):
    function = counted(smooth_model(10).predict)
    first = sc.explain(function, 10, 64, journal=tmp_path / "journal")
    assert sc.explain(function, 10, 64, journal=tmp_path / "journal") == first
    assert function.rows == 64
    assert sc.explain(function, 10, 100, journal=tmp_path / "journal").queries == function.rows == 100
    with ThreadPoolExecutor(2) as executor:
        assert sc.explain(function, 10, 64, executor=executor, batch_size=7) == first


@pytest.mark.parametrize("budget", [100, 256])
def test_failed_queries_are_estimated(budget, caplog):
    model = smooth_model(8)
    found = sc.explain(
        lambda X: np.where(X[:, :3].all(axis=1) & ~X[:, 3], np.nan, model.predict(X)), 8, budget
    )
    assert not found.exact
    assert "gave no value" in caplog.text
    assert dict(found) == pytest.approx(dict(sc.interactions(model)), abs=0.02)


def test_a_constant_function_and_a_short_time_limit(monkeypatch):
    clock = [0.0]

    def slow(X):
        clock[0] += 2
        return X.sum(axis=1)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    assert set(sc.explain(lambda X: np.full(len(X), 2.5), 12, 100).values()) == {0.0}
    with pytest.raises(sc.SubcubeError, match="Allow more time"):
        sc.explain(slow, 12, time_limit=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": {"a": [1, 2, 3]}}, "two levels"),
        ({"inputs": 20, "budget": 5}, "at least 16"),
        ({"inputs": 5000, "max_order": 2}, "lower `max_order`"),
        ({"inputs": 3, "index": "nope"}, "no index"),
    ],
)
def test_bad_options_cost_no_query(options, cause):
    function = counted(lambda X: X.sum(axis=1))
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.explain(function, **options)
    assert function.rows == 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_on_a_data_frame_becomes_a_game(library, rng):
    table = {"age": rng.integers(20, 60, 40), "town": rng.choice(["a", "b", "c"], 40), "pay": rng.random(40)}
    X = pd.DataFrame(table, index=range(100, 140)).astype({"town": "category"})
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    estimator = make_pipeline(encoder, LogisticRegression()).fit(X, np.where(X.age > 40, "old", "young"))
    row, background = (X.iloc[3], X) if library == "pandas" else (pl.DataFrame(table)[3], pl.DataFrame(table))
    game = sc.PredictionGame(estimator, row, background, label="young")
    mixed = X.assign(age=X.age.iloc[3], town=X.town.iloc[3])
    expected = [estimator.predict_proba(rows)[:, 1].mean() for rows in (X, mixed, X.iloc[[3]])]
    assert game([[0, 0, 0], [1, 1, 0], [1, 1, 1]]).tolist() == pytest.approx(expected)
    assert sc.explain(game, game.inputs).largest(1) == [(0,)]
    with pytest.raises(sc.SubcubeError, match="no class"):
        sc.PredictionGame(estimator, row, background, label="middle")


def test_a_game_of_an_svm_takes_a_frame_as_it_was_loaded(rng):
    from sklearn.svm import LinearSVC

    pd = pytest.importorskip("pandas")
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "b", "c"])
    svm = LinearSVC().fit(X, X.a > X.b)
    loaded = X.assign(target=X.a > X.b).iloc[:, ::-1]
    for label, sign in ((True, 1), (False, -1)):
        game = sc.PredictionGame(svm, loaded.iloc[0], loaded, label=label)
        assert game.inputs == ["a", "b", "c"]
        expected = sign * svm.coef_[0] * (X.iloc[0] - X.mean())
        assert list(sc.explain(game, game.inputs).values()) == pytest.approx(expected.tolist())


def test_a_game_takes_sparse_rows(rng):
    from scipy.sparse import csr_matrix
    from sklearn.linear_model import LinearRegression

    X = csr_matrix(rng.integers(2, size=(20, 3)))
    game = sc.PredictionGame(LinearRegression().fit(X, X @ [1, 2, 3]), X[0], X)
    assert game([[1, 1, 1]]) == pytest.approx(X[0] @ [1, 2, 3], abs=1e-4)
