import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.models.bits import BitMatrix
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from subcube.models.splits import Splits
from subcube.models.subcube import contains
from tests import naive


def random_splits(rng, free):
    if not free or rng.random() < 0.25:
        return [-1]
    variable = int(rng.choice(free))
    rest = [other for other in free if other != variable]
    return [variable, *random_splits(rng, rest), *random_splits(rng, rest)]


def random_model(rng, n, nested=True):
    """Draw a model, and its values on the cube, computed without it."""
    X, kind = naive.cube(n), rng.integers(3 if nested else 2)
    if kind == 0:
        value = rng.normal()
        return value, np.full(len(X), value)
    if kind == 1:
        terms = {tuple(np.flatnonzero(rng.random(n) < 0.5).tolist()): rng.normal() for _ in range(3)}
        return sc.Polynomial(terms, n), naive.polynomial(X, terms)
    return random_tree(rng, n, nested=False)


def random_tree(rng, n, nested=True):
    splits = Splits(random_splits(rng, list(range(n))), n)
    values, leaves = np.empty(2**n), []
    for subcube, path in zip(splits.subcubes, splits.paths, strict=True):
        leaf, values[contains(subcube, naive.cube(n))] = (
            random_model(rng, n - len(path), nested and len(path) < n) if len(path) < n else (1.5, 1.5)
        )
        leaves.append(leaf)
    return sc.Tree(splits, leaves, n), values


@given(st.integers(0, 999), st.integers(1, 5))
def test_prediction_polynomial_and_file_agree(tmp_path_factory, seed, n):
    tree, values = random_tree(np.random.default_rng(seed), n)
    assert tree.predict(naive.cube(n)) == pytest.approx(values)
    assert tree.to_polynomial().predict(naive.cube(n)) == pytest.approx(values)
    path = tmp_path_factory.mktemp("tree") / "model.json"
    tree.save(path)
    assert sc.load(path) == tree


@pytest.mark.parametrize("rows", [0, 1, 63, 64, 65])
def test_rows_reach_the_leaf_that_contains_them(rng, rows):
    splits, X = Splits([64, 0, -1, -1, 63, -1, 0, -1, -1], 65), rng.random((rows, 65)) < 0.5
    assert contains(splits.subcubes[splits.route(BitMatrix.from_rows(X))], X).all()


def test_leaves_may_know_only_some_classes(tmp_path):
    logit = PolynomialClassifier(["a", "c"], [sc.Polynomial({(0,): 50.0}, 1, Link("logit"))])
    nested = sc.Tree([0, -1, -1], [[1, 2], [7, 0]], 1, classes=["b", "c"])
    tree = sc.Tree([0, -1, -1], [logit, nested], ["p", "q"], classes="abc")
    assert tree.predict(naive.cube(2)).tolist() == ["a", "c", "c", "b"]
    expected = np.array([[1, 0, 0], [0, 0, 1], [0, 1 / 3, 2 / 3], [0, 1, 0]])
    assert tree.predict_proba(naive.cube(2)) == pytest.approx(expected)
    assert "if p and not q: c (66.7%)" in str(tree)
    tree.save(tmp_path / "model.json")
    assert sc.load(tmp_path / "model.json") == tree
    assert nested.to_polynomial("b").predict([[0], [1]]) == pytest.approx([1 / 3, 1])


def test_foreign_leaves_read_free_inputs_and_are_not_saved(tmp_path):
    class First:
        def predict(self, X):
            assert X.shape[1] == 2
            return X[:, 0] * 5.0

    tree = sc.Tree([0, -1, -1], [First(), 1.0], 3)
    assert tree.predict([[0, 1, 0], [0, 0, 1], [1, 1, 1]]).tolist() == [5, 0, 1]
    with pytest.raises(sc.SubcubeError, match="another library"):
        tree.save(tmp_path / "model.json")
    with pytest.raises(sc.SubcubeError, match="no exact polynomial"):
        tree.to_polynomial()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        {"splits": []},
        {"splits": [0, -1]},
        {"splits": [-1, -1]},
        {"splits": [2, -1, -1]},
        {"splits": [-2, -1, -1]},
        {"splits": [0, 0, -1, -1, -1], "leaves": [1, 2, 3]},
        {"leaves": [1]},
        {"leaves": [1, [0.5, 0.5]]},
        {"leaves": [1, {}]},
        {"classes": ["a", "b"]},
        {"classes": ["a", "a"], "leaves": [[1, 0], [1, 0]]},
        {"classes": ["a", "b"], "leaves": [[0, 0], [1, 0]]},
        {"classes": ["a", "b"], "leaves": [[2, -1], [1, 0]]},
    ],
)
def test_damaged_files_are_refused(tmp_path, damage):
    path = tmp_path / "model.json"
    sc.Tree([0, -1, -1], [1, 2], 2).save(path)
    stored = json.loads(path.read_text())
    stored["model"] |= damage
    path.write_text(json.dumps(stored))
    with pytest.raises(sc.SubcubeError, match="not a usable"):
        sc.load(path)


def test_empty_leaves_survive_grafting_and_saving(tmp_path):
    inner = sc.Tree([0, -1, -1], [1, 2], 1, empty=[1])
    tree = sc.Tree([0, -1, -1], [inner, inner], 2, empty=[1])
    tree.save(tmp_path / "model.json")
    assert sc.load(tmp_path / "model.json").empty == tree.empty == (1, 2, 3)


def test_classes_given_as_an_array_can_be_saved(tmp_path):
    classes, chance = np.array([3, 4]), sc.Polynomial({(0,): 1.0}, 1, Link("logit"))
    for model in (sc.Tree([0, -1, -1], np.eye(2), 1, classes), PolynomialClassifier(classes, [chance])):
        model.save(tmp_path / "model")
        assert sc.load(tmp_path / "model").predict([[0], [1]]).tolist() == [3, 4]
