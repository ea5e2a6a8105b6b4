from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subcube as sc
from subcube.analysis import interactions as module
from subcube.analysis.indices import INDICES
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from tests import naive
from tests.analysis import models
from tests.analysis.models import MIXED, MIXED_LEVELS, MIXED_ROWS

GAME_INDICES = [name for name, index in INDICES.items() if index.contrast == "game"]


def game_of(predict, n):
    values = predict(naive.cube(n))
    return lambda S: values[sum(1 << (n - 1 - i) for i in S)]


def assert_same(found, expected, tolerance=1e-9):
    assert set(found) <= set(expected)
    np.testing.assert_allclose([found[S] for S in expected], list(expected.values()), 1e-8, tolerance)


@pytest.mark.parametrize("index", INDICES)
@settings(max_examples=15)
@given(st.sampled_from(models.KINDS), st.integers(1, 7), st.integers(1, 7), st.integers(0, 999))
def test_every_index_equals_its_definition(index, kind, n, order, seed):
    model = models.model(kind, np.random.default_rng(seed), n)
    found = sc.interactions(model, index, min(order, n))
    assert found.exact
    assert_same(found, naive.interaction_index(game_of(model.predict, n), n, index, min(order, n)))


@pytest.mark.parametrize("index", [name for name in INDICES if name != "sobol"])
def test_the_shortcut_for_parities_equals_the_general_method(index, rng):
    model = models.polynomial(rng, 30)
    general = sc.interactions(model, index, 3, reference=[False] * 30)
    assert_same(sc.interactions(model, index, 3), general, 1e-7)


@pytest.mark.parametrize("kind", models.KINDS)
def test_every_index_equals_shapiq(kind, rng):
    shapiq = pytest.importorskip("shapiq", minversion="1.8")
    model = models.model(kind, rng, 8)
    exact = shapiq.ExactComputer(model.predict, n_players=8)
    for index, order in product(["k-SII", "SII", "BII", "FSII", "FBII", "Moebius"], [1, 2, 3]):
        ours, theirs = sc.interactions(model, index, order).to_shapiq(), exact(index, order)
        sets = naive.subsets(range(8), order)[1:]
        # shapiq imposes Faith-Shap's two equalities by large weights.
        np.testing.assert_allclose([ours[S] for S in sets], [theirs[S] for S in sets], atol=1e-5)


def test_shapiq_can_plot_the_result(rng):
    pytest.importorskip("shapiq", minversion="1.8")
    found = sc.interactions(models.polynomial(rng, list("abcde")), max_order=2)
    values = found.to_shapiq()
    assert (values.index, values.baseline_value) == ("k-SII", found.baseline)
    for plot in (values.plot_force, values.plot_network, values.plot_waterfall, values.plot_upset):
        assert plot(feature_names=list(found.names), show=False) is not None


@pytest.mark.parametrize("kind", models.KINDS)
@pytest.mark.parametrize("index", GAME_INDICES)
@pytest.mark.parametrize("at", [None, [True, "lz4", 2, True]])
def test_a_category_is_one_player(kind, index, at, rng):
    model, reference = models.model(kind, rng, MIXED), [True, "xz", 8, False]

    def game(S):
        others = [
            [x for x in levels if x != base] for levels, base in zip(MIXED_LEVELS, reference, strict=True)
        ]
        choices = [[reference[i]] if i not in S else [at[i]] if at else others[i] for i in range(4)]
        return model.predict(np.array(list(product(*choices)), object)).mean()

    found = sc.interactions(model, index, 3, reference=reference, at=at)
    assert found.names == ("lto", "codec", "threads", "cache")
    assert_same(found, naive.interaction_index(game, 4, index, 3))


@pytest.mark.parametrize("kind", models.KINDS)
def test_sobol_indices_and_epistasis_of_categories(kind, rng):
    model = models.model(kind, rng, MIXED)
    table = model.predict(MIXED_ROWS).reshape(2, 3, 4, 2)
    sobol = sc.interactions(model, "sobol", 4)
    assert sum(sobol.values()) == pytest.approx(1)
    closed = table.mean(axis=(0, 3)).var() / table.var()
    assert sobol["codec"] + sobol["threads"] + sobol["codec", "threads"] == pytest.approx(closed)
    double = table[:, 2, 1] - table[:, 0, 1] - table[:, 2, 0] + table[:, 0, 0]
    assert sc.interactions(model, "epistasis", 2)["codec=zstd", "threads=2"] == pytest.approx(double.mean())
    local = sc.interactions(model, "reference-epistasis", 2, reference=[True, "lz4", 1, False])
    assert local["codec=zstd", "threads=2"] == pytest.approx(double[1, 0])
    assert local["not lto"] == pytest.approx(table[0, 0, 0, 0] - table[1, 0, 0, 0])


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("inputs", [9, MIXED])
def test_sampled_values_lie_within_their_errors(index, inputs, rng, monkeypatch):
    model = models.polynomial(rng, inputs, Link("logit"), terms=25, degree=3)
    exact = sc.interactions(model, index, 2)
    monkeypatch.setattr(module, "MAX_TABULATED", 1)
    found = sc.interactions(model, index, 2, samples=8192)
    if found.exact:
        assert INDICES[index].law == "zero"
        return assert_same(found, {S: exact[S] for S in found})
    scores = np.array([(found[S] - exact[S]) / error for S, error in found.errors.items() if error > 1e-12])
    assert 0.35 < np.sqrt(np.mean(scores**2)) < 1.8
    assert max(found.errors.values()) < 0.03
    if INDICES[index].efficient and inputs == 9:
        assert sum(found.values()) == pytest.approx(sum(exact.values()), abs=1e-12)


def test_cost_follows_the_size_of_the_model():
    wide = sc.interactions(sc.Polynomial({tuple(range(201)): 1.0}, 5000), max_order=2)
    assert sum(wide.values()) == pytest.approx(2)
    assert wide[0, 4999] == 0
    depth = 100  # the AND of 100 inputs, whose polynomial has 2^100 terms
    chain = sc.Tree([*(v for i in range(depth) for v in (i, -1)), -1], [0.0] * depth + [1.0], depth)
    assert list(sc.interactions(chain).values()) == pytest.approx([1 / depth] * depth)


def test_classes_and_scales(rng):
    logits = [models.polynomial(rng, 4, Link("logit")) for _ in range(3)]
    for model in (
        PolynomialClassifier(["a", "b"], logits[:1]),
        PolynomialClassifier(["a", "b", "c"], logits),
        sc.Tree([2, -1, -1], [[1, 3], PolynomialClassifier(["a", "b"], logits[:1])], 4, ["a", "b"]),
    ):
        game = game_of(lambda X, model=model: model.predict_proba(X)[:, 0], 4)
        assert_same(sc.interactions(model, label="a"), naive.interaction_index(game, 4, "shapley", 1))
        if len(model.classes) == 2:
            expected = naive.interaction_index(lambda S, p=game: np.log(p(S) / (1 - p(S))), 4, "shapley", 1)
            assert_same(sc.interactions(model, label="a", scale="latent"), expected)


def test_the_result_is_a_named_mapping():
    found = sc.interactions(sc.Polynomial({(): 7, (0, 2): 1.0, (1,): -3}, ["a", "b", "c"]), "banzhaf", 2)
    assert dict(found) == {(0,): 0, (1,): -6, (2,): 0, (0, 2): 4}
    assert (found["c", "a"], found[0, 1], found[()], found.interval("b")) == (4, 0, 7, (-6, -6))
    for key in [(0, 1, 2), (3,), "d", (1, 1)]:
        with pytest.raises(KeyError):
            found[key]
    for library in ("pandas", "polars"):
        assert list(found.to_frame(library)["inputs"])[:2] == ["b", "a & c"]


@pytest.mark.parametrize("index", INDICES)
def test_a_constant_model_has_no_effects(index):
    for terms in ({}, {(): 3.0}):
        assert dict(sc.interactions(sc.Polynomial(terms, 2), index, 2)) == {(0,): 0, (1,): 0}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"index": "shap-ish"}, "no index"),
        ({"max_order": 0}, "max_order"),
        ({"scale": "log"}, "scale"),
        ({"label": "a"}, "no class label"),
        ({"reference": np.zeros((2, 60))}, "one row"),
        ({"index": "sobol", "at": [1] * 60}, "every level"),
        ({"max_order": 30}, "lower `max_order`"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.interactions(sc.Polynomial({tuple(range(60)): 1.0}, 60), **options)
