import numpy as np
import pytest

import subcube as sc
from benchmarks.tasks import noisy, poly
from benchmarks.trees import task
from subcube.access.oracle import Oracle
from subcube.learners.influence_tree import find_edges

FRESH = np.random.default_rng(7).random((4000, 300)) < 0.5


def wrong(result, truth):
    X = FRESH[:, : truth.inputs]
    return np.mean(np.abs(result.model.predict(X) - truth.predict(X)) > 0.3)


@pytest.mark.parametrize("learner", [None, sc.learners.InfluenceTree()])
@pytest.mark.parametrize(("flips", "budget"), [(0, 2048), (0.1, 4096)])
def test_a_deep_tree_is_recovered(learner, flips, budget):
    truth = task(40, 0)
    result = sc.learn(noisy(truth.predict, 0, flips=flips), 40, budget, learner)
    assert isinstance(result.model, sc.Tree) and wrong(result, truth) < 0.01
    assert result.status == ("budget" if flips else "converged")


def test_inputs_with_no_marginal_effect_are_found():
    truth = sc.Polynomial({(3, 50, 99, 150, 222, 299): 1.0}, 300)
    result = sc.learn(truth.predict, 300, 3000, sc.learners.InfluenceTree())
    assert (result.status, result.model.size, wrong(result, truth)) == ("converged", 64, 0)


@pytest.mark.parametrize("learner", [None, sc.learners.InfluenceTree()])
def test_a_noisy_tree_of_numbers_is_recovered(rng, learner):
    truth = sc.Tree(task(30, 1, depth=5).splits, rng.normal(size=32), 30)
    result = sc.learn(noisy(truth.predict, 0, sd=0.1), 30, 1500, learner)
    assert isinstance(result.model, sc.Tree) and wrong(result, truth) < 0.01


def test_the_default_keeps_a_polynomial_where_that_is_better():
    assert isinstance(sc.learn(noisy(poly(20, 0, terms=10).predict, 0, sd=0.3), 20, 400).model, sc.Polynomial)
    assert not isinstance(sc.learn(lambda X: X.sum(axis=1) > 7, 15, 400).model, sc.Tree)


def test_the_default_restates_a_long_polynomial_as_a_short_tree():
    result = sc.learn(lambda X: 2.5 * X[:, :5].all(axis=1), 30)
    assert (result.status, result.model.kind, result.model.size) == ("converged", "tree", 6)


def test_the_depth_limit_holds():
    assert sc.learn(task(20, 0).predict, 20, 500, sc.learners.InfluenceTree(max_depth=2)).model.depth == 2
    with pytest.raises(sc.SubcubeError, match="max_depth"):
        sc.learners.InfluenceTree(-1)


def test_edges_are_sensitive_even_where_some_queries_fail(rng):
    truth = task(20, 2, depth=4)
    oracle = Oracle(lambda X: np.where(X[:, :4].all(axis=1), np.nan, truth.predict(X)), 20, 400)
    oracle.ask(oracle.fresh(100, rng))
    edges = find_edges(oracle, None, rng)
    assert len(edges) > 30
    for row, variable in edges:
        assert np.ptp(truth.predict([row, row ^ (np.arange(20) == variable)])) == 2


def test_levels_and_constants():
    levels = {"a": ["x", "y", "z"], **{f"b{i}": [0, 1, 2] for i in range(8)}}
    gate = sc.learn(lambda X: (X[:, 0] == "y") & (X[:, 3] == 2), levels, 600, sc.learners.InfluenceTree())
    assert (gate.status, gate.model.size) == ("converged", 3)
    assert sc.learn(lambda X: np.full(len(X), 4.0), 12, 60, sc.learners.InfluenceTree()).model.leaves == (
        4.0,
    )
