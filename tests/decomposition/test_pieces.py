import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

from benchmarks.families import parity, random_tree
from subcube.access.sampler import Draws
from subcube.decomposition.adaptive import check, joined
from subcube.decomposition.likelihood import Likelihood
from subcube.decomposition.uniformity import p_value
from subcube.kernels import chow_liu
from subcube.models.bits import BitMatrix
from subcube.models.splits import Splits
from subcube.search.objective import Node
from tests import naive

sizes = st.sampled_from([1, 63, 64, 65, 300])


def rows(count, seed):
    rng = np.random.default_rng(seed)
    return rng.random((count, 7)) * rng.random((count, 1)) < 0.5 * rng.random(7)


@given(sizes, st.integers(0, 10**6))
def test_greedy_growth(count, seed):
    X = rows(count, seed)
    objective = Likelihood(bits := BitMatrix.from_rows(X), [], 7, 4.0)
    grown = objective.greedy(Node((), bits.valid))
    gain, preorder = naive.greedy_density(X, list(range(7)), 4.0, objective.least)
    assert (grown.gain, grown.preorder.tolist()) == (pytest.approx(gain), preorder)


@given(sizes, sizes)
def test_joining_rows(first, second):
    X = rows(first + second, 0)
    both = joined(BitMatrix.from_rows(X[:first]), BitMatrix.from_rows(X[first:]))
    assert np.array_equal(both.words, BitMatrix.from_rows(X).words) and both.rows == len(X)


@pytest.mark.parametrize("count", [63, 64, 65, 500])
def test_chow_liu_kernels(count):
    X = rows(count, count)
    words = BitMatrix.from_rows(X).words
    pairs = chow_liu.pair_counts(words.T.copy())
    assert (pairs == X.T.astype(int) @ X).all()
    weights = chow_liu.information(pairs, count, np.arange(count + 1) * np.log(np.arange(count + 1).clip(1)))
    truth = np.array([[count * mutual_info_score(a, b) for a in X.T] for b in X.T]) * (1 - np.eye(7))
    assert weights == pytest.approx(truth, abs=1e-4)
    parents = chow_liu.spanning_forest(weights, np.ones(7, bool))
    total = (truth[np.arange(7), parents] * (parents >= 0)).sum()
    assert total == pytest.approx(-minimum_spanning_tree(-truth).sum(), abs=1e-4)

    counts = chow_liu.edge_counts(words, count, parents)
    above, free = (X[:, parents] & (parents >= 0)).astype(int), np.ones(7, bool)
    left_out = 0.0
    for r, i in np.ndindex(count, 7):
        others = np.delete(X[:, i], r)[np.delete(above[:, i], r) == above[r, i]]
        left_out += np.log(((others == X[r, i]).sum() + 1.5) / (len(others) + 3))
    chances = chow_liu.shrink(np.full((2, 7, 2, 2), 0.5), counts, 1.0, 3.0)
    assert chow_liu.left_out_score(chances, counts, free) == pytest.approx(left_out)


def test_the_uniformity_test_rarely_fails_uniform_leaves(rng):
    truth = random_tree(20, 3, 0)
    values = [p_value(BitMatrix.from_rows(truth.sample(256, seed)), truth.splits, rng) for seed in range(100)]
    assert np.mean(np.array(values) < 0.1) <= 0.1


def test_the_uniformity_test_sees_slight_biases_and_short_parities(rng):
    leaf = Splits([-1], 400)
    assert p_value(BitMatrix.from_rows(rng.random((256, 400)) < 0.525), leaf, rng) < 0.01
    assert p_value(BitMatrix.from_rows(parity(400, 3, 0).sample(256, 0)), leaf, rng) < 0.01


def test_conditional_draws_see_a_long_parity(rng):
    truth = parity(100, 6, 0)
    assert check(Draws(truth, 100, rng, 4000), 4000, Splits([-1], 100), 0.05)[0] is False
    assert check(Draws(truth, 100, rng, 4000), 4000, truth.splits, 0.05)[0] is True
