import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import subcube as sc
from benchmarks import lifting_tasks as tasks
from subcube.learners import KushilevitzMansour, LowDegree
from subcube.lifting.shared import Shared
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.pursuit.engine import Settings
from subcube.workers import SERIAL


@parametrize_with_checks([sc.LiftedClassifier(), sc.LiftedRegressor()])
def test_scikit_learn_accepts_them(estimator, check):
    check(estimator)


def wrong(model, function, X):
    return np.mean(model.predict(X) != function(X))


def draws(task, seed=0, count=8192):
    function, distribution = task(seed)
    return function, distribution.sample(count, seed), distribution.sample(5000, 99)


@pytest.mark.parametrize(
    ("task", "degree", "lifted", "direct"),
    [(tasks.skew, 1, 0.03, 0.18), (tasks.rule_per_leaf, 2, 0.02, 0.25)],
)
def test_lifting_mends_a_uniform_learner(task, degree, lifted, direct):
    function, X, test = draws(task)
    data = Dataset(BitMatrix.from_rows(X), function(X), Encoding.of(X.shape[1]))
    assert wrong(LowDegree(degree).fit(data, seed=0, workers=SERIAL), function, test) > direct
    assert wrong(sc.LiftedClassifier(LowDegree(degree)).fit(X, function(X)), function, test) < lifted


@pytest.mark.parametrize("share", [0.1])
def test_a_share_of_rows_from_elsewhere_costs_at_most_that_share(share):
    function, distribution = tasks.rule_per_leaf(0)
    X, test = (tasks.mixed(distribution, share, 8192, seed) for seed in (1, 2))
    assert wrong(sc.LiftedClassifier(LowDegree(2)).fit(X, function(X)), function, test) < 0.02 + share


@pytest.mark.parametrize(
    ("task", "estimator"),
    [
        (tasks.other_branches, None),
        (tasks.other_branches, LowDegree(2)),
        (tasks.biased_bits, None),
        (tasks.biased_bits, LowDegree(1)),
        (tasks.parity_per_leaf, None),
    ],
)
def test_the_tree_that_serves_is_chosen(task, estimator):
    function, X, test = draws(task)
    assert wrong(sc.LiftedClassifier(estimator).fit(X, function(X)), function, test) < 0.02


@pytest.mark.parametrize("estimator", [None, LinearRegression()])
@pytest.mark.parametrize("seed", range(2))
def test_no_tree_is_kept_where_one_rule_holds(estimator, seed):
    _, X, _ = draws(tasks.rule_per_leaf, seed, 600)
    y = X[:, 3:9] @ np.arange(6.0) + np.random.default_rng(seed).normal(size=600)
    assert sc.LiftedRegressor(estimator).fit(X, y).model_.size == 1


def test_leaves_share_terms_and_keep_their_own_corrections(rng):
    distribution = sc.TreeDistribution([0, -1, 1, -1, 2, -1, -1], [0.1, 0.15, 0.35, 0.4], 30)
    X = distribution.sample(3000, 0)
    signs = 2.0 * X - 1
    clean = signs[:, 10:] @ np.linspace(0.2, 0.5, 20) + (X[:, 0] & ~X[:, 1]) * signs[:, 3:6].prod(axis=1)
    data = Dataset(BitMatrix.from_rows(X), clean + rng.normal(0, 0.3, 3000), Encoding.of(30))
    tree = Shared(Settings(link="none", smoothing=False), SERIAL).corrected(data, distribution.splits)
    assert np.mean((tree.predict(X) - clean) ** 2) < 0.003
    assert tree.size == 3 and len({leaf.terms[(29,)] for leaf in tree.leaves}) == 1
    assert [round(leaf.terms.get((3, 4, 5), 0), 1) for leaf in tree.leaves] == [0, 1, 0]


def test_unlabelled_rows_or_a_sampler_give_the_tree():
    function, distribution = tasks.parity_per_leaf(0)
    X = np.vstack([distribution.sample(64, k, given=cube) for k, cube in enumerate(distribution.subcubes)])
    for under in (distribution.sample(4000, 0), distribution.__call__, distribution):
        fitted = sc.LiftedClassifier(sc.learners.Parity(), under).fit(X, function(X))
        assert wrong(fitted, function, distribution.sample(1000, 1)) == 0


@pytest.mark.parametrize(
    "inner", [LogisticRegression(), KNeighborsClassifier(15), DecisionTreeClassifier(max_depth=1)]
)
def test_other_libraries_estimators_with_named_classes(inner, rng):
    X = pd.DataFrame(rng.random((500, 6)) < [0.9, 0.5, 0.5, 0.5, 0.5, 0.5], columns=list("abcdef"))
    y = np.where(X.a, np.where(X.b ^ X.c, "up", "down"), "off")
    fitted = pickle.loads(pickle.dumps(sc.LiftedClassifier(inner).fit(X, y)))
    assert fitted.score(X[list("fedcba")], y) > 0.95
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == fitted.predict(X)).all()


def test_workers_do_not_change_the_model():
    function, X, _ = draws(tasks.rule_per_leaf, count=2000)
    one, three = (sc.LiftedClassifier(LowDegree(2), n_jobs=k).fit(X, function(X)).model_ for k in (1, 3))
    assert one.size > 1 and one == three


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (KushilevitzMansour(), "needs queries"),
        (sc.Boosted(KushilevitzMansour()), "needs queries"),
        (LowDegree, "must be"),
        (LinearRegression(), "needs a classifier"),
    ],
)
def test_an_estimator_that_cannot_serve_is_refused(estimator, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.LiftedClassifier(estimator).fit([[0], [1]], [0, 1])


def test_the_command_fits_and_saves_a_lifted_model(run, tmp_path):
    function, X, test = draws(tasks.parity_per_leaf, count=3000)
    pd.DataFrame(X * 1).add_prefix("x").assign(y=function(X).astype(int)).to_csv(
        tmp_path / "t.csv", index=False
    )
    done = run("fit", tmp_path / "t.csv", "--target", "y", "--model", "lifted", "-o", tmp_path / "m.json")
    assert "by a tree of 6 leaves" in done.stdout
    assert wrong(sc.load(tmp_path / "m.json"), function, test * 1) == 0
