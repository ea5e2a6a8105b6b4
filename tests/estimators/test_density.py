import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import subcube as sc
from benchmarks.families import mux, random_tree
from tests import naive


@parametrize_with_checks([sc.TreeDensity()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def truth_of(kind, inputs=24):
    rng, shape = np.random.default_rng(0), random_tree(inputs, 2, 0)
    if kind == "uniform":
        return mux(inputs, 4, 0)
    if kind == "product":
        return sc.TreeDistribution(shape.splits, shape.masses, inputs, rng.uniform(0.1, 0.9, (4, inputs)))
    parents = [[-1, *(rng.integers(i) for i in range(1, inputs))] for _ in range(4)]
    return sc.TreeDistribution(
        shape.splits, shape.masses, inputs, rng.uniform(0.1, 0.9, (4, inputs, 2)), parents
    )


@pytest.mark.parametrize("kind", ["uniform", "product", "chow-liu"])
def test_the_right_leaves_are_chosen_and_fit_well(kind):
    truth = truth_of(kind)
    density, fresh = sc.TreeDensity().fit(truth.sample(20_000, 0)), truth.sample(20_000, 1)
    assert density.model_.leaves == kind
    assert density.score(fresh) > truth.log_prob(fresh).mean() - 0.1


@pytest.mark.parametrize("leaves", ["auto", "uniform", "product", "chow-liu"])
@pytest.mark.parametrize("count", [1, 3000])
def test_every_row_has_a_chance_and_they_sum_to_one(leaves, count, rng):
    X = rng.random((count, 8)) < 0.3
    X[:, 0], X[:, 1], X[:, 2] = True, X[:, 3], X[:, 4] & X[:, 5]
    scores = sc.TreeDensity(leaves).fit(X).score_samples(naive.cube(8))
    assert np.isfinite(scores).all() and np.exp(scores).sum() == pytest.approx(1)


def test_exact_support():
    cube = naive.cube(7)
    valid = cube[:, 0] <= cube[:, 1]
    density = sc.TreeDensity(exact_support=True).fit(cube[valid])
    assert (np.isfinite(density.score_samples(cube)) == valid).all()
    assert np.isfinite(density.score_samples(density.sample(100, 0))).all()


@pytest.mark.parametrize(
    "options", [{"leaves": "fancy"}, {"max_depth": -1}, {"leaves": "product", "exact_support": True}]
)
def test_bad_options(options):
    with pytest.raises(sc.SubcubeError):
        sc.TreeDensity(**options).fit(np.eye(3))


def test_real_data(data):
    plants = np.load(data / "density" / "plants.npz")
    assert sc.TreeDensity().fit(np.vstack([plants["train"], plants["valid"]])).score(plants["test"]) > -13.187


def test_a_negative_seed_is_bad_input():
    with pytest.raises(sc.SubcubeError, match="random_state"):
        sc.TreeDensity("uniform", random_state=-1).fit(np.eye(4, dtype=bool))
