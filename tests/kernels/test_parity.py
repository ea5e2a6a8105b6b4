import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.kernels.packing import pack_rows
from subcube.kernels.parity import combine, correlate, disagreements
from subcube.kernels.similarity import SHARPNESS, covariances, interpolate, mirror
from subcube.kernels.stepwise import backward, forward
from subcube.models.bits import BitMatrix, pack
from tests import naive

edges = st.sampled_from([1, 2, 63, 64, 65, 130])
seeds = st.integers(0, 2**32)


@given(rows=edges | st.just(2100), inputs=edges, seed=seeds)
def test_columns_sums_and_correlations_match_the_naive_ones(rows, inputs, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, inputs)) < 0.5
    terms = [(), (inputs - 1,), *(tuple(np.flatnonzero(rng.random(inputs) < 0.3)) for _ in range(5))]
    signs = np.array([naive.parity(X, term) for term in terms])
    columns = BitMatrix.from_rows(X).parities(terms).words
    assert np.array_equal(columns, pack(signs > 0))
    coefficients, values = rng.normal(size=len(terms)), rng.normal(size=rows)
    assert np.allclose(combine(columns, coefficients)[:rows], coefficients @ signs)
    assert np.allclose(correlate(columns, np.pad(values, (0, -rows % 64))), signs @ values)


@given(left=edges, right=st.sampled_from([1, 255, 257]), width=st.integers(1, 35), seed=seeds)
def test_weighted_disagreements(left, right, width, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(0, 2**64, (count, width), np.uint64) for count in (left, right))
    weights = rng.random(width)
    assert np.allclose(disagreements(a, b, weights), np.bitwise_count(a[:, None] ^ b) @ weights)


@given(rows=edges, inputs=edges, seed=seeds)
def test_packing_follows_the_order_and_pads(rows, inputs, seed):
    rng = np.random.default_rng(seed)
    X, order = rng.random((rows, inputs)) < 0.5, rng.integers(-1, rows, 2 * rows)
    assert np.array_equal(pack_rows(X.view(np.uint8), order), pack((X[order] & (order >= 0)[:, None]).T))


@pytest.mark.parametrize("power", range(12))
def test_transform_is_the_hadamard_matrix(power, rng):
    values = rng.normal(size=2**power)
    before = values.copy()
    assert np.allclose(sc.walsh_hadamard(values), scipy.linalg.hadamard(2**power) @ values)
    assert np.array_equal(values, before)


@pytest.mark.parametrize("power", [13, 17, 21])
def test_long_transforms_are_products_of_short_ones(power, rng):
    a, b = rng.normal(size=2 ** (power - 10)), rng.normal(size=2**10)
    expected = np.kron(scipy.linalg.hadamard(len(a)) @ a, scipy.linalg.hadamard(len(b)) @ b)
    assert np.allclose(sc.walsh_hadamard(np.kron(a, b), n_jobs=2), expected)


def test_transform_takes_integers_and_matrices(rng):
    values = rng.integers(-5, 5, (128, 3))
    assert np.array_equal(sc.walsh_hadamard(values), scipy.linalg.hadamard(128) @ values)


@pytest.mark.parametrize("values", [[], [1, 2, 3], 4.0, ["a", "b"]])
def test_transform_refuses_other_lengths(values):
    with pytest.raises(sc.SubcubeError, match="2\\^k"):
        sc.walsh_hadamard(values)


def evidence(A, y, ridge, chosen):
    """The log marginal likelihood of a linear model, up to a constant, at unit noise."""
    covariance = np.eye(len(y)) + A[:, chosen] / ridge[chosen] @ A[:, chosen].T
    return -(y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]) / 2


@given(seed=seeds)
def test_stepwise_selection_follows_the_marginal_likelihood(seed):
    rng = np.random.default_rng(seed)
    A, ridge, cost = rng.normal(size=(30, 8)), rng.uniform(0.5, 2, 8), rng.uniform(0, 2, 8)
    y = A @ (rng.normal(size=8) * (rng.random(8) < 0.5)) + rng.normal(size=30)

    def score(chosen):
        return evidence(A, y, ridge, chosen) - cost[chosen].sum()

    added = []
    while (best := max([added] + [[*added, c] for c in range(8) if c not in added], key=score)) != added:
        added = best
    assert forward(A.T @ A, A.T @ y, ridge, cost, 1e-9, 8).tolist() == added

    kept = list(range(8))
    while (best := max([kept] + [[k for k in kept if k != c] for c in kept[1:]], key=score)) != kept:
        kept = best
    covariance = np.linalg.inv(A.T @ A + np.diag(ridge))
    coefficients = covariance @ A.T @ y
    stays, lost = backward(covariance, coefficients, ridge, cost, 8)
    assert np.flatnonzero(stays).tolist() == kept
    smaller = np.linalg.inv(A[:, kept].T @ A[:, kept] + np.diag(ridge[kept]))
    assert np.allclose((covariance - lost.T @ lost)[np.ix_(kept, kept)], smaller)
    assert np.allclose(coefficients[kept], smaller @ A[:, kept].T @ y)


def test_covariances_are_products_of_the_tables(rng):
    nibbles, tables = rng.integers(0, 16, (20, 3), np.uint8), rng.random((3, 16, 20))
    scales, duals = rng.random((2, 20))
    smooth = tables[np.arange(3), nibbles].prod(axis=1)
    value, slope = covariances(nibbles, tables, scales, 0.3)
    assert np.allclose(value, np.outer(scales, scales) * (smooth + 0.3 * smooth**SHARPNESS))
    assert np.allclose(slope, np.outer(scales, scales) * (smooth + 0.3 * SHARPNESS * smooth**SHARPNESS))
    assert np.allclose(interpolate(nibbles, tables, duals, 0.3), (smooth + 0.3 * smooth**SHARPNESS) @ duals)
    lower = np.tril(value)
    mirror(value)
    assert np.array_equal(value, lower + np.tril(lower, -1).T)
