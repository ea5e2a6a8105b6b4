import csv
import json

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import subcube as sc


@parametrize_with_checks([sc.OptimalTreeClassifier(max_depth=2), sc.OptimalTreeRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_published_optima(data):
    with (data / "trees" / "optima.csv").open() as file:
        cases = list(csv.DictReader(file))
    for case in cases:
        table, depth = np.load(data / "trees" / f"{case['dataset']}.npz"), int(case["depth"])
        X, y = table["X"], table["y"]
        if X.shape[1] ** depth < 1e10:  # the benchmark checks the rest
            tree = sc.OptimalTreeClassifier(depth).fit(X, y)
            assert (tree.predict(X) != y).sum() == tree.cost_ == tree.lower_bound_ == int(case["errors"])
            assert tree.is_optimal_ and tree.model_.depth <= depth


def test_class_weights_and_probabilities():
    X, y = np.array([[0]] * 4 + [[1]] * 6), np.array(list("aaab" + "aaaaaa"))
    assert sc.OptimalTreeClassifier().fit(X, y).model_.size == 1
    for class_weight in ("balanced", {"b": 9}):
        tree = sc.OptimalTreeClassifier(class_weight=class_weight).fit(X, y)
        assert tree.predict_proba([[0], [1]]).tolist() == [pytest.approx([0.25, 0.75]), [1, 0]]


def test_out_of_time_is_no_worse_than_greedy(rng, caplog):
    X = rng.random((3000, 60)) < 0.5
    y = X @ rng.normal(size=60) > 0
    tree = sc.OptimalTreeClassifier(max_depth=6, leaf_cost=1e-3, time_limit=0).fit(X, y)
    assert not tree.is_optimal_ and 0 < tree.lower_bound_ < tree.cost_ and "Out of time" in caplog.text
    assert tree.score(X, y) >= min(
        DecisionTreeClassifier(max_depth=6, random_state=s).fit(X, y).score(X, y) for s in range(5)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": -1},
        {"max_depth": None},
        {"max_depth": 2.5},
        {"leaf_cost": -1},
        {"leaf_cost": np.nan},
        {"min_samples_leaf": 0},
        {"time_limit": "1"},
        {"class_weight": {0: -1}},
        {"class_weight": "even"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(sc.SubcubeError, match=next(iter(options))):
        sc.OptimalTreeClassifier(**options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("numeric", [False, True])
def test_the_command_prunes_noise(run, rng, tmp_path, numeric):
    X = rng.random((600, 8)) < 0.5
    clean = np.where(X[:, 0], X[:, 1], X[:, 2])
    y = (
        clean + rng.normal(0, 0.3, 600)
        if numeric
        else np.where(clean ^ (rng.random(600) < 0.1), "up", "down")
    )
    lines = [
        "a,b,c,d,e,f,g,h,y",
        *(",".join(map(str, [*row * 1, value])) for row, value in zip(X, y, strict=True)),
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = run(
        "fit", tmp_path / "t.csv", "--target", "y", "--model", "tree", "--json", "-o", tmp_path / "m.json"
    )
    assert json.loads(result.stdout)["size"] == 4
    assert sc.load(tmp_path / "m.json").splits.preorder == (0, 2, -1, -1, 1, -1, -1)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_target_whose_squares_are_lost_is_refused(scale):
    with pytest.raises(sc.SubcubeError, match="Rescale"):
        sc.OptimalTreeRegressor().fit([[0], [1]], [0, scale])


@pytest.mark.parametrize("kind", [sc.OptimalTreeRegressor, sc.OptimalTreeClassifier])
def test_the_best_input_of_a_tree_obeys_the_rules_of_its_table(rng, kind):
    X = rng.random((300, 8)) < 0.5
    X[:, 1] = ~X[:, 0] | X[:, 1]
    best = sc.optimize(kind().fit(X, 1 * X[:, 5]).model_).input
    assert best[5] and (best[0] or best[1])
