from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks import lifting_tasks as tasks
from benchmarks.query_tasks import decision_tree
from benchmarks.tasks import noisy, poly
from subcube.learners import EhrenfeuchtHaussler, HarmonicSieve, Junta, L1Regression, LowDegree, Parity
from subcube.learners.l1_regression import least_deviations
from subcube.learners.parity import eliminate
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.workers import SERIAL
from tests import naive

SEEDS = st.integers(0, 2**32 - 1)
SKEWED = sc.TreeDistribution([0, -1, 1, -1, -1], [0.1, 0.2, 0.7], 16)


def fit(learner, X, y, classes=None):
    data = Dataset(BitMatrix.from_rows(X), np.asarray(y), Encoding.of(X.shape[1]), classes)
    return learner.fit(data, seed=0, workers=SERIAL)


def majority(X):
    return np.sign((2.0 * X[:, 2:7] - 1).sum(axis=1))


def long_parity(X):
    return naive.parity(X, range(2, X.shape[1], 2)) * 1.0


CLASSES = [
    (LowDegree(1), majority, 3000),
    (L1Regression(1), majority, 1500),
    (EhrenfeuchtHaussler(), decision_tree(16, 3, 0), 3000),
    (Junta(5), tasks.junta(16, 5, "random", 0)[0], 3000),
    (Parity(), long_parity, 300),
    (HarmonicSieve(), tasks.dnf(16, 3, 3, 0), 8000),
]
NAMES = [type(case[0]).__name__ for case in CLASSES]


@pytest.mark.parametrize(("learner", "member", "budget"), CLASSES, ids=NAMES)
def test_each_learner_recovers_its_class(learner, member, budget, rng):
    X = rng.random((2000, 16)) < 0.5
    assert (sc.learn(member, 16, budget, learner).model.predict(X) == member(X)).all()


@pytest.mark.parametrize(("learner", "member", "budget"), CLASSES, ids=NAMES)
def test_each_learner_lifted_recovers_a_member_in_each_leaf(learner, member, budget):
    def function(X):
        return np.where(X[:, 0], np.where(X[:, 1], 1, -1) * member(X), member(np.roll(X, -3, axis=1)))

    X = SKEWED.sample(2000, 1)
    model = sc.learn(function, 16, 2 * budget, learner, SKEWED).model
    assert np.mean(model.predict(X) != function(X)) < 0.005


@pytest.mark.parametrize("learner", [case[0] for case in CLASSES], ids=NAMES)
@pytest.mark.parametrize(("inputs", "budget"), [(1, 10), (3, 5), (70, 1), (70, 40)])
@pytest.mark.parametrize("function", [lambda X: np.full(len(X), 2.5), lambda X: 1e9 * X[:, 0]])
def test_tiny_problems_give_a_model_within_the_budget(learner, inputs, budget, function):
    result = sc.learn(function, inputs, budget, learner)
    assert result.queries <= budget
    if inputs == 1:
        assert result.model.predict([[0], [1]]) == pytest.approx(function(np.array([[0], [1]])))


@pytest.mark.parametrize("learner", [case[0] for case in CLASSES], ids=NAMES)
def test_failed_queries_are_not_fitted(learner):
    def patchy(X):
        return np.where(X[:, 1] & X[:, 2] & X[:, 3] & X[:, 4], np.nan, X[:, 0] * 1.0)

    result = sc.learn(patchy, 12, 600, learner)
    assert result.error == 0


@given(SEEDS)
def test_low_degree_keeps_the_averages_above_the_noise(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((130, 6)) < 0.5
    y = np.where(X[:, 0] & X[:, 1] | X[:, 2], 1.0, -1.0)
    averages = naive.low_degree_averages(X, y, 2)
    heavy = {t: 3 * c for t, c in averages.items() if abs(c) > np.sqrt(2 * np.log(2 * len(averages)) / 130)}
    assert dict(fit(LowDegree(2), X, y).polynomials[0].terms) == pytest.approx(heavy)


@pytest.mark.parametrize("learner", [LowDegree(2), L1Regression(2)])
def test_a_numeric_polynomial_is_recovered(learner):
    truth = poly(10, 0, terms=8, degrees=(1, 2))
    assert dict(sc.learn(truth.predict, 10, 400, learner).model.terms) == pytest.approx(dict(truth.terms))


@pytest.mark.parametrize("learner", [LowDegree(2), L1Regression(2), EhrenfeuchtHaussler()])
def test_three_classes(learner, rng):
    X = rng.random((400, 6)) < 0.5
    y = np.where(X[:, 0], 2, X[:, 1])
    assert (fit(learner, X, y, ("a", "b", "c")).predict(X) == np.array(["a", "b", "c"])[y]).all()


@given(SEEDS)
def test_the_programme_finds_the_least_deviations(seed):
    rng = np.random.default_rng(seed)
    design, target, weights = rng.normal(size=(9, 2)), rng.normal(size=9), rng.uniform(1, 2, 9)
    # Some best fit passes through as many rows as it has coefficients.
    corners = [np.linalg.solve(design[list(pair)], target[list(pair)]) for pair in combinations(range(9), 2)]
    found = least_deviations(design, target, weights)
    least = min(weights @ np.abs(design @ corner - target) for corner in corners)
    assert weights @ np.abs(design @ found - target) == pytest.approx(least)


def test_l1_regression_matches_a_halfspace_under_adversarial_noise(rng):
    weights = np.array([3, 2, 2, 1, 1, 1, 1, 1, 1])

    def halfspace(X):
        return np.sign((2.0 * X[:, :9] - 1) @ weights)

    def attacked(X):  # flips the rows that are furthest on one side, which pull a fit the most
        return np.where((2.0 * X[:, :9] - 1) @ weights >= 7, -1, halfspace(X))

    X = rng.random((5000, 10)) < 0.5
    best = np.mean(halfspace(X) != attacked(X))
    model = sc.learn(attacked, 10, 900, L1Regression(3)).model
    assert best > 0.05 and np.mean(model.predict(X) != attacked(X)) < best + 0.03


def rank(splits):
    below = []
    for variable in reversed(splits.preorder):
        a, b = (0, -1) if variable < 0 else (below.pop(), below.pop())
        below.append(max(a, b) + (a == b))
    return below[0]


@given(SEEDS)
def test_ehrenfeucht_haussler_finds_the_least_rank(seed):
    rng = np.random.default_rng(seed)
    X = rng.permutation(naive.cube(4))[:13].astype(bool)
    y = rng.integers(3, size=13).astype(float)
    tree = fit(EhrenfeuchtHaussler(), X, y)
    assert (tree.predict(X) == y).all()
    assert rank(tree.splits) == naive.least_rank(X, y)


@pytest.mark.parametrize("learner", [EhrenfeuchtHaussler(max_rank=2), Junta(3)])
def test_exact_learners_fall_back_to_a_tree_under_noise(learner, rng):
    clean, X = decision_tree(20, 2, 0), rng.random((1000, 20)) < 0.5
    assert (sc.learn(noisy(clean, 0, flips=0.05), 20, 1500, learner).model.predict(X) == clean(X)).all()


@pytest.mark.parametrize("kind", ["numbers", "and", "one input, but for one cell"])
def test_eight_inputs_of_a_thousand_are_exact(kind, rng):
    function, members = tasks.junta(1000, 8, kind, 1)
    X = rng.random((256, 1000)) < 0.5
    X[:, members] = naive.cube(8)
    assert sc.learn(function, 1000, 3000, Junta()).model.predict(X) == pytest.approx(function(X))


@given(SEEDS, st.sampled_from([1, 63, 64, 65]))
def test_elimination_finds_the_parity_and_refuses_a_flip(seed, inputs):
    rng = np.random.default_rng(seed)
    X, sign = rng.random((inputs + 40, inputs)) < 0.5, rng.choice([-1.0, 1.0])
    term = tuple(np.flatnonzero(rng.random(inputs) < 0.5).tolist())
    y = sign * naive.parity(X, term) * np.ones(len(X))
    assert eliminate(BitMatrix.from_rows(X), y) == {term: sign}
    y[0] *= -1
    assert eliminate(BitMatrix.from_rows(X), y) is None


def test_a_noisy_parity_is_found_by_queries():
    model = sc.learn(noisy(long_parity, 0, flips=0.2), 60, 8000, Parity()).model
    assert dict(model.terms) == {tuple(range(2, 60, 2)): 1.0}


def test_the_sieve_learns_a_ten_term_dnf(rng):
    function, X = tasks.dnf(50, 10, 4, 3), rng.random((5000, 50)) < 0.5
    assert np.mean(sc.learn(function, 50, 50_000, HarmonicSieve()).model.predict(X) != function(X)) < 0.02


@pytest.mark.parametrize("under", [None, np.eye(500)])
@pytest.mark.parametrize("learner", [LowDegree(4), L1Regression(2)])
def test_too_many_terms_are_refused_before_any_query(learner, under):
    with pytest.raises(sc.SubcubeError, match="Lower the degree"):
        sc.learn(lambda X: pytest.fail("asked"), 500, learner=learner, under=under)


@pytest.mark.parametrize(
    "make",
    [
        lambda: LowDegree(-1),
        lambda: L1Regression(1.5),
        lambda: EhrenfeuchtHaussler(0),
        lambda: Junta(40),
        lambda: HarmonicSieve(0.5),
        lambda: sc.learn(lambda X: X.sum(axis=1), 10, learner=HarmonicSieve()),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(sc.SubcubeError):
        make()
