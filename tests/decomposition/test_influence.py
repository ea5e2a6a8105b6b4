import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks.families import monotone, mux, random_tree
from subcube.access.sampler import Draws
from subcube.decomposition import influence
from subcube.models.bits import BitMatrix
from tests import naive

SUBCUBES = np.int8([[-1] * 6, [1, -1, -1, -1, -1, -1], [-1, -1, 0, -1, -1, 1]])


def worst_error(pool, model):
    pmf = naive.tree_pmf(model)
    return max(np.abs(pool.inside(cube) - naive.density_influences(pmf, cube)).max() for cube in SUBCUBES)


@given(st.integers(0, 10**6))
def test_exact_influences(seed):
    model = random_tree(6, seed % 5, seed)
    model = sc.TreeDistribution(model.splits, model.masses * (model.masses >= np.median(model.masses)), 6)
    assert worst_error(influence.of_distribution(model), model) < 1e-6


def test_monotone_influences_come_from_plain_draws():
    model = monotone(6, 3, 0)
    assert worst_error(influence.monotone(BitMatrix.from_rows(model.sample(200_000, 0)), 0.05), model) < 0.02


def test_infest_sees_what_marginals_do_not_and_reads_idle_inputs_as_zero(rng):
    model = mux(6, 3, 0)
    draws = Draws(model, 6, rng, 10**7)
    pool = influence.infest(draws, draws.plain(1500), 400, 0.05)
    assert worst_error(pool, model) < 0.08
    truth = naive.density_influences(naive.tree_pmf(model), SUBCUBES[0])
    assert (truth == 0).any() and ((pool.inside(SUBCUBES[0]) == 0) == (truth == 0)).all()


@given(st.integers(1, 10), st.integers(0, 4), st.integers(0, 10**6), st.sampled_from([0.3, 0.05, 0.001]))
def test_build_dt_is_within_eps_at_the_true_depth(inputs, depth, seed, eps):
    depth, rng = min(depth, inputs), np.random.default_rng(seed)
    shape = (mux if seed % 2 else random_tree)(inputs, depth, seed)
    kept = (rng.random(shape.size) < 0.8) | (np.arange(shape.size) == 0)
    truth = sc.TreeDistribution(shape.splits, shape.masses * kept, inputs)
    model = sc.decompose(truth, inputs, max_depth=depth, method="exact", eps=eps).model
    assert model.depth <= depth and model.total_variation(truth) <= eps


def test_greedy_needs_a_deeper_tree_than_build_dt():
    truth = sc.TreeDistribution([0, 1, -1, -1, 2, 3, -1, -1, 1, -1, -1], [4, 0, 2, 0, 1, 0], 4)
    best, greedy = (sc.decompose(truth, method=method).model for method in ("exact", "greedy-exact"))
    assert (best.depth, greedy.depth) == (3, 4)
    assert best.total_variation(truth) + greedy.total_variation(truth) < 1e-9


@pytest.mark.parametrize(
    ("method", "family"),
    [("monotone", monotone), ("greedy-monotone", monotone), ("infest", mux), ("greedy-infest", mux)],
)
@pytest.mark.parametrize("budget", [None, 50_000])
def test_estimated_influences_give_the_tree(method, family, budget):
    truth = family(10, 3, 1)
    result = sc.decompose(truth, method=method, budget=budget)
    assert result.model.total_variation(truth) < 0.05 and result.queries <= (budget or np.inf)
    assert result.status == ("budget" if budget else "converged")


def test_the_test_tells_when_a_distribution_is_not_monotone():
    assert sc.decompose(mux(10, 3, 0).sample(4000, 0), method="monotone").uniform is False
