import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks.query_tasks import decision_tree, flipped
from benchmarks.tasks import hashed, noisy, poly
from subcube.learners import GopalanKalaiKlivans, KushilevitzMansour
from subcube.learners.gopalan_kalai_klivans import best_threshold, l1_regression, project
from subcube.learners.l2 import BiasedProducts, HeavyParities
from tests import naive


@pytest.mark.parametrize(("n", "degree", "flips"), [(64, 3, 0), (64, 3, 0.2), (64, 33, 0.1), (600, 200, 0)])
def test_km_finds_one_parity_of_any_degree(n, degree, flips):
    truth = poly(n, 1, terms=1, degrees=(degree, degree), unit=True)
    result = sc.learn(
        noisy(truth.predict, 1, flips=flips), n, 2000 if n < 100 else 6000, KushilevitzMansour()
    )
    assert [term for term, value in result.model.terms.items() if abs(value) > 0.1] == list(truth.terms)
    assert result.status == ("budget" if flips else "converged")


def test_km_stops_once_no_heavy_term_can_be_left():
    truth = sc.Polynomial({(0, 5, 9): 1.0, tuple(range(10, 30)): -0.4}, 30)
    results = [
        sc.learn(noisy(truth.predict, 0, sd=1.0), 30, 100_000, KushilevitzMansour(threshold))
        for threshold in (0.2, 0.1)
    ]
    assert results[0].queries < results[1].queries < 20_000
    assert all(set(truth.terms) <= set(result.model.terms) for result in results)


@given(st.lists(st.floats(-5, 5), max_size=8), st.floats(0.1, 10))
def test_projection_matches_bisection(values, radius):
    projected = project({(i,): value for i, value in enumerate(values)}, radius)
    expected = naive.l1_projection(np.array(values), radius)
    assert [projected.get((i,), 0) for i in range(len(values))] == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1, max_size=12))
def test_the_threshold_is_the_best(pairs):
    scores, high = np.array(pairs, float).T
    fewest = min(((scores > cut) != high).sum() for cut in np.arange(-3.5, 4))
    assert ((scores > best_threshold(scores, high)) != high).sum() == fewest


@pytest.mark.parametrize("region", [False, True])
def test_gkk_matches_the_tree_under_flips(region, rng):
    tree = decision_tree(30, 3, 0)
    function, X = flipped(tree, 30, 0, region), rng.random((5000, 30)) < 0.5
    result = sc.learn(function, 30, 12_000, GopalanKalaiKlivans())
    assert np.mean(result.model.predict(X) != function(X)) <= np.mean(tree(X) != function(X)) + 0.01
    assert (result.metric, result.status) == ("share wrong", "budget")


def test_the_absolute_loss_reaches_the_trees_error_and_the_squared_loss_does_not(rng):
    def tree(X):
        return np.where(X[:, 0] & X[:, 1], 1.0, -1.0)

    def function(X):
        # Flips stay a minority everywhere, so no model beats the tree; but they follow two other inputs.
        chance = np.where(tree(X) > 0, 0.3, 0.45 * X[:, 2])
        return np.where(hashed(X, 0)[0] < chance, -1, 1) * tree(X)

    l2 = HeavyParities(sc.Oracle(function, 24, 20_000), rng)
    X = rng.random((20_000, 24)) < 0.5

    def error(terms):
        # Each loss gets the tree's own number of terms, and its best threshold.
        kept = dict(sorted(terms.items(), key=lambda entry: -abs(entry[1]))[:4])
        cut = best_threshold(l2.evaluate(kept), l2.answers > 0)
        return np.mean(np.sign(naive.polynomial(X, kept) - cut) != function(X))

    best = np.mean(tree(X) != function(X))
    assert error(l1_regression(l2, l2.answers, radius=2.0, rounds=60)[0]) == best
    assert error(l2.learn(l2.answers)) > best + 0.02


def test_the_biased_basis_is_orthonormal_and_converts_to_parities(rng):
    l2 = BiasedProducts(sc.Oracle(lambda X: X[:, 0] & ~X[:, 1] & X[:, 2], 20, 20_000), rng, 0.8)
    for _ in range(4):
        terms = l2.learn(l2.answers)
    X = naive.cube(3)
    mass = np.where(X, 0.8, 0.2).prod(axis=1)
    basis = np.array([naive.polynomial(X, l2.parities({t: 1.0})) for t in terms if set(t) <= {0, 1, 2}])
    np.testing.assert_allclose(basis * mass @ basis.T, np.eye(8), atol=1e-12)
    assert np.mean((l2.evaluate(terms) - l2.answers) ** 2) < 1e-3


def test_the_same_reduction_learns_a_tree_in_the_biased_basis(rng):
    tree, X = decision_tree(30, 3, 1), rng.random((5000, 30)) < 0.8
    model = sc.learn(noisy(tree, 1, flips=0.1), 30, 10_000, GopalanKalaiKlivans(bias=0.8)).model
    assert np.mean(model.predict(X) != tree(X)) < 0.01


def test_gkk_fits_numbers_through_outliers(rng):
    truth, X = poly(20, 0, terms=5), rng.random((500, 20)) < 0.5
    model = sc.learn(noisy(truth.predict, 0, outliers=0.1), 20, 8000, GopalanKalaiKlivans()).model
    assert np.abs(model.predict(X) - truth.predict(X)).mean() < 0.1


@pytest.mark.parametrize(
    "make",
    [
        lambda: KushilevitzMansour(delta=0),
        lambda: GopalanKalaiKlivans(radius=0),
        lambda: GopalanKalaiKlivans(bias=1),
        lambda: sc.learners.Pursuit(loss="cubic"),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(sc.SubcubeError):
        make()
