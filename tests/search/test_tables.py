import math
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subcube.models.bits import BitMatrix
from subcube.search import tables
from subcube.search.driver import search
from subcube.search.tables import Errors, SquaredErrors
from subcube.workers import Workers
from tests import naive


def awkward_rows(rng, rows, n):
    """Rows with skewed, constant, repeated and opposite columns."""
    X = rng.random((rows, n)) < rng.choice([0, 0.1, 0.5, 0.5, 0.5, 0.8], n)
    if rng.random() < 0.3:
        X[:, -1] = X[:, 0] ^ (rng.random() < 0.5)
    return X


def problem(rng, X, kind, weighted, least):
    """Make an objective, and the cost of a path worked out from the rows."""
    rows = len(X)
    weights = rng.choice([rng.integers(1, 4, rows), rng.uniform(0.1, 2, rows)]) if weighted else None
    each = np.ones(rows) if weights is None else weights
    share = rng.choice([0, 0, 0, 0, 0.125]) if isinstance(kind, int) else 0
    signal = X @ rng.integers(0, 3, X.shape[1]) + (rng.random(rows) < rng.choice([0, 0.2]))
    if kind == "squares":
        y = 100 + signal + rng.choice([0, 1]) * rng.normal(size=rows)
        objective = SquaredErrors(BitMatrix.from_rows(X), y, weights, least)
    else:
        y = signal % kind
        objective = Errors(BitMatrix.from_rows(X), y, weights, least, share)

    @cache
    def cost(path):
        inside = np.all([np.ones(rows, bool)] + [X[:, i] == on for i, on in path], axis=0)
        if inside.sum() < least or each[inside].sum() < share * each.sum():
            return math.inf
        if kind == "squares":
            return each[inside] @ (y[inside] - np.average(y[inside], weights=each[inside])) ** 2
        return each[inside].sum() - np.bincount(y[inside], each[inside]).max()

    return objective, lambda path: cost(frozenset(path))


def check(objective, cost, n, depth, leaf_cost):
    found = search(objective, objective.candidates, n, depth, leaf_cost=leaf_cost)
    best, size = naive.best_tree(cost, n, depth, leaf_cost)
    assert found.optimal and found.splits.depth <= depth
    assert (found.cost, found.splits.size) == (pytest.approx(best, abs=1e-7), size)
    assert sum(map(cost, found.splits.paths)) + leaf_cost * size == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("kind", [2, 4, "squares"])
@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
def test_every_objective_matches_brute_force(kind, seed):
    rng = np.random.default_rng(seed)
    rows, depth, least = rng.choice([3, 20, 63, 64, 65, 150]), rng.integers(1, 6), rng.choice([1, 1, 1, 3])
    n = 6 if depth < 5 else 5
    objective, cost = problem(rng, awkward_rows(rng, rows, n), kind, rng.random() < 0.3, int(least))
    objective.deepest = rng.choice([1, 2, 3, 4, 4, 4])
    check(objective, cost, n, int(depth), rng.choice([0, 0, 0.5, 2]))


@pytest.mark.parametrize("kind", [2, 3, "squares"])
@pytest.mark.parametrize(("rows", "n", "depth"), [(90, 15, 3), (1700, 16, 2), (1700, 33, 2)])
def test_tables_of_several_vectors_match_brute_force(rng, kind, rows, n, depth):
    check(*problem(rng, rng.random((rows, n)) < 0.4, kind, kind == 3, 1), n, depth, 0)


@pytest.mark.parametrize("kind", [2, "squares"])
def test_threads_find_the_same_tree(rng, kind):
    for _ in range(4):
        objective, _ = problem(rng, rng.random((60, 12)) < 0.4, kind, False, 1)
        one, three = (search(objective, objective.candidates, 12, 6, workers=Workers(k)) for k in (1, 3))
        assert one == three


def test_other_processes_find_the_same_tree(rng):
    objective, _ = problem(rng, rng.random((200, 12)) < 0.4, 2, False, 1)
    expected = search(objective, objective.candidates, 12, 5)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert search(objective, objective.candidates, 12, 5, workers=Workers(executor=pool)) == expected


def test_a_table_too_wide_for_pair_sums_is_split_in_python(rng, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_SUMS", 10)
    check(*problem(rng, rng.random((50, 7)) < 0.5, 2, False, 1), 7, 3, 0)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_bounds_from_a_sample_of_rows_keep_the_smallest_tree(seed, classes):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 6)) < rng.uniform(0.1, 0.5, 6)
    y = np.where(X[:, 0], X[:, 1] & X[:, 2], (X[:, 1:4] @ rng.integers(3, size=3)) % classes)

    @cache
    def cost(path):
        inside = y[np.all([y >= 0] + [X[:, i] == on for i, on in path], axis=0)]
        return len(inside) - np.bincount(inside).max() if len(inside) else math.inf

    with mock.patch.object(tables, "_SAMPLED", 4):
        check(Errors(BitMatrix.from_rows(X), y), lambda path: cost(frozenset(path)), 6, 5, 0)
