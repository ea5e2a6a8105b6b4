import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.models.bits import BitMatrix
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from tests import naive

term_maps = st.dictionaries(
    st.frozensets(st.integers(0, 5)).map(lambda term: tuple(sorted(term))), st.integers(-9, 9), max_size=12
)


@given(term_maps, st.lists(st.sampled_from([0, 1, sc.FREE]), min_size=6, max_size=6))
def test_predict_restrict_and_influences_match_enumeration(terms, subcube):
    model, X = sc.Polynomial(terms, 6), naive.cube(6)
    values = naive.polynomial(X, terms)
    for spelling in (X, X.astype(int), 2.0 * X - 1):
        assert np.array_equal(model.predict(spelling), values)
    fixed = np.where(np.array(subcube) == sc.FREE, X, subcube).astype(bool)
    assert np.array_equal(model.restrict(subcube).predict(X), naive.polynomial(fixed, terms))
    flipped = [naive.polynomial(X ^ flip, terms) for flip in np.eye(6, dtype=bool)]
    assert np.allclose(model.influences(), np.mean((values - flipped) ** 2, axis=1) / 4)


def test_many_rows_are_predicted_in_slabs(rng):
    X = rng.random((70_001, 9)) < 0.5
    terms = {tuple(np.flatnonzero(row)): rng.normal() for row in naive.cube(9)[:300]}
    assert np.allclose(sc.Polynomial(terms, 9).predict(X)[::97], naive.polynomial(X[::97], terms))
    assert np.array_equal(BitMatrix.from_rows(X).take(X[:, 0]).to_rows(), X[X[:, 0]])


def test_text_has_the_users_names_and_the_largest_terms_first():
    lines = str(sc.Polynomial({(0,): 0.5, (): 3, (0, 1): -2}, ["lto", "pgo"], Link("log"))).splitlines()
    assert "exp(sum of 3 terms)" in lines[0]
    assert [line.split(None, 1) for line in lines[1:]] == [
        ["+3", "(constant)"],
        ["-2", "lto * pgo"],
        ["+0.5", "lto"],
    ]


@pytest.mark.parametrize(
    "terms", [{(4,): 1}, {(-1,): 1}, {(1, 1): 1}, {"a": 1}, {(0, 1): 1, (1, 0): 2}, {(): np.nan}]
)
def test_senseless_terms_are_refused(terms):
    with pytest.raises(sc.SubcubeError):
        sc.Polynomial(terms, 4)


def test_models_are_immutable_values():
    model = sc.Polynomial({(0,): 1.0}, 2)
    assert model == pickle.loads(pickle.dumps(model)) != sc.Polynomial({(1,): 1.0}, 2)
    with pytest.raises(TypeError):
        model.terms[(1,)] = 2.0
    with pytest.raises(AttributeError):
        model.link = Link("log")


@pytest.mark.parametrize(
    "link", [Link(), Link("log", 1), Link("logit", -1, 3), Link("floor", 0.2), Link("ceiling")]
)
def test_links_invert_and_differentiate(link):
    latent = np.array([0.3, 0.9])
    assert np.allclose(link.invert(link.apply(latent)), latent)
    assert np.allclose(link.slope(latent), (link.apply(latent + 1e-7) - link.apply(latent)) / 1e-7)
    assert np.isfinite(link.apply(np.array([-1e4, 1e4]))).all()


@pytest.fixture
def saved(tmp_path):
    model = sc.Polynomial({(): 0.1, (0, 2): 1 / 3}, ["a", "é", "c"], Link("logit"), {(): 0.5, (0, 2): 0.25})
    model.save(tmp_path / "model.json")
    return model, tmp_path / "model.json"


def test_saving_loses_nothing(saved):
    model, path = saved
    assert sc.load(path) == model
    assert sc.load(path).errors == model.errors
    classifier = PolynomialClassifier([False, True], [model])
    classifier.save(path)
    assert sc.load(path).predict(naive.cube(3)).tolist() == classifier.predict(naive.cube(3)).tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(version=99), "upgrade"),
        (lambda d: d.update(format="other"), "format"),
        (lambda d: d.update(kind="forest"), "unknown kind"),
        (lambda d: d.pop("encoding"), "encoding"),
        (lambda d: d["model"]["terms"].pop(), "pair up"),
        (lambda d: d["model"].update(terms=[[], [7]]), "positions"),
        (lambda d: d["model"].update(coefficients=["a", 1]), "float"),
        (lambda d: d["model"]["link"].update(low=5), "low < high"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(saved, damage, message, run):
    _, path = saved
    document = json.loads(path.read_bytes())
    damage(document)
    path.write_text(json.dumps(document))
    with pytest.raises(sc.SubcubeError, match=message):
        sc.load(path)
    assert run("show", path).exit_code == 2


def test_every_truncation_is_refused(saved):
    _, path = saved
    content = path.read_bytes().strip()
    for size in range(len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(sc.SubcubeError):
            sc.load(path)


def test_a_failed_write_leaves_the_old_file_whole(saved, monkeypatch):
    model, path = saved

    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(sc.SubcubeError, match="No space"):
        sc.Polynomial({}, 1).save(path)
    assert sc.load(path) == model
    assert list(Path(path).parent.iterdir()) == [path]


@pytest.mark.parametrize("errors", [{}, {(0,): np.inf}, {(0,): np.nan}])
def test_errors_that_a_file_could_not_hold_are_refused(errors):
    with pytest.raises(sc.SubcubeError, match="standard error"):
        sc.Polynomial({(0,): 1.0}, 1, errors=errors)


def test_a_summary_cannot_be_set_in_place():
    with pytest.raises(AttributeError, match="immutable"):
        sc.Polynomial({}, 1).summary = None
