import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks.families import random_tree
from subcube.models.subcube import contains
from tests import naive

N = 5
CUBE = naive.cube(N)
seeds, kinds = st.integers(0, 10**6), st.sampled_from(["uniform", "product", "chow-liu"])


def distribution(seed, kind):
    rng = np.random.default_rng(seed)
    shape = random_tree(N, seed % 4, seed)
    leaves = shape.splits.size
    masses = shape.masses * ((rng.random(leaves) < 0.7) | (shape.masses == shape.masses.max()))
    if kind != "chow-liu":
        return sc.TreeDistribution(
            shape.splits, masses, N, rng.random((leaves, N)) if kind == "product" else None
        )
    parents = np.full((leaves, N), -1)
    for row in parents:
        order = rng.permutation(N)
        row[order[1:]] = [order[rng.integers(place)] for place in range(1, N)]
    return sc.TreeDistribution(
        shape.splits, masses, N, rng.uniform(-0.1, 1.1, (leaves, N, 2)).clip(0, 1), parents
    )


@given(seeds, kinds)
def test_probabilities_and_marginals(seed, kind):
    model = distribution(seed, kind)
    pmf = naive.tree_pmf(model)
    assert pmf.sum() == pytest.approx(1)
    assert np.exp(model.log_prob(CUBE)) == pytest.approx(pmf)
    assert model.marginals() == pytest.approx(pmf @ CUBE)


@given(seeds, kinds)
def test_conditional_draws(seed, kind):
    model, rng = distribution(seed, kind), np.random.default_rng(seed)
    subcubes = np.where(rng.random((2, N)) < 0.4, model.sample(2, seed), sc.FREE)
    draws = model(np.tile(subcubes, (10_000, 1)), rng)
    for k, subcube in enumerate(subcubes):
        expected = naive.tree_pmf(model) * contains(subcube, CUBE)
        seen = np.bincount(draws[k::2] @ 2 ** np.arange(N)[::-1], minlength=2**N) / 10_000
        assert not seen[expected == 0].any()
        assert np.abs(seen - expected / expected.sum()).max() < 0.02


@given(seeds, seeds, kinds)
def test_total_variation(first, second, kind):
    a, b = distribution(first, "uniform"), distribution(second, kind)
    truth = np.abs(naive.tree_pmf(a) - naive.tree_pmf(b)).sum() / 2
    assert a.total_variation(b, 20_000) == pytest.approx(truth, abs=1e-12 if kind == "uniform" else 0.015)


@given(seeds)
def test_exclusions_cover_exactly_the_impossible_rows(seed):
    model = distribution(seed, "uniform")
    excluded = np.zeros(len(CUBE), bool)
    for subcube in model.exclusions():
        excluded |= contains(subcube, CUBE)
    assert (excluded == (naive.tree_pmf(model) == 0)).all()


@pytest.mark.parametrize("kind", ["uniform", "product", "chow-liu"])
def test_saving_and_pickling(tmp_path, kind):
    model = distribution(7, kind)
    model.save(tmp_path / "model.json")
    for twin in (sc.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (twin, twin.leaves, str(twin)) == (model, kind, str(model))
        assert (twin.sample(50, 1) == model.sample(50, 1)).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, -1, -1], [1], 2), "2 masses"),
        (([0, -1, -1], [-1, 2], 2), "none negative"),
        (([0, -1, -1], [np.nan, 2], 2), "none negative"),
        (([-1], [1], 2, [[0.5, 1.5]]), "between 0 and 1"),
        (([-1], [1], 2, [[0.5]]), "shape"),
        (([-1], [1], 2, np.full((1, 2, 2), 0.5), [[1, 0]]), "cycle"),
    ],
)
def test_nonsense_is_refused(arguments, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.TreeDistribution(*arguments)


def test_an_empty_subcube_cannot_be_sampled():
    with pytest.raises(sc.SubcubeError, match="no mass"):
        sc.TreeDistribution([0, -1, -1], [0, 1], 2).sample(1, given=[0, sc.FREE])


def test_sampled_tables_respect_the_leaf_and_have_one_level_per_column():
    model = sc.TreeDistribution([0, -1, -1], [1, 0], {"mode": ["a", "b", "c"]})
    assert set(model.sample_table(200, 0)["mode"]) == {"b", "c"}
