import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subcube as sc
from benchmarks.common import nmse
from benchmarks.fourier import least_squares
from benchmarks.tasks import noisy, poly
from subcube.models.bits import BitMatrix
from subcube.models.link import IDENTITY
from subcube.pursuit import slabs, strategy
from subcube.pursuit.engine import Settings, pursue
from subcube.pursuit.smoother import Smoother
from tests import naive


def coins(rows, inputs, seed=0):
    return np.random.default_rng([seed, 1]).random((rows, inputs)) < 0.5


def fit(X, y, **options):
    return sc.FourierRegressor(**options).fit(X, y)


def hereditary(X):
    """A smooth function of a few weighted sums: many small terms of every degree."""
    signs, weights = 2.0 * X - 1, 0.8 ** np.arange(X.shape[1])
    return np.sin(signs @ weights) + (signs[:, ::-1] @ weights) * (X[:, 0] & X[:, 1])


@settings(max_examples=15)
@given(st.integers(0, 2**20), st.sampled_from([12, 30, 65]))
def test_a_sparse_polynomial_is_recovered_exactly(seed, inputs):
    truth, X = poly(inputs, seed, terms=10), coins(500, inputs, seed)
    assert fit(X, truth.predict(X)).model_.terms == pytest.approx(dict(truth.terms))


@pytest.mark.parametrize(
    ("noise", "loss"), [({}, "auto"), ({"outliers": 0.1}, "auto"), ({"outliers": 0.1}, "absolute")]
)
def test_a_hundred_terms_from_2048_rows(noise, loss):
    truth, X = poly(100, 5), coins(2048, 100)
    model = fit(X, noisy(truth.predict, 5, **noise)(X), loss=loss).model_
    assert model.terms == pytest.approx(dict(truth.terms), abs=1e-5)


def test_outliers_within_the_usual_range():
    truth, X = poly(30, 1, terms=20), coins(1500, 30)
    fitted = fit(X, noisy(truth.predict, 1, flips=0.1)(X))
    assert fitted.model_.terms == pytest.approx(dict(truth.terms))
    assert fitted.outlier_share_ == pytest.approx(0.1, abs=0.03)


def test_one_mistyped_value_does_no_harm(rng):
    X = coins(300, 10)
    y = hereditary(X) + rng.normal(0, 0.1, 300)
    y[7] = 1e6
    assert nmse(fit(X, y).predict(naive.cube(10)), hereditary(naive.cube(10))) < 0.05


@pytest.mark.parametrize("rows", [600, 6000])
def test_rare_large_values_are_kept_as_signal(rows, rng):
    X, fresh = coins(rows, 20), coins(4000, 20, 1)
    fitted = fit(X, 100.0 * X[:, :5].all(axis=1) + X[:, 9] + rng.normal(0, 0.3, rows))
    assert fitted.outlier_share_ == 0
    assert nmse(fitted.predict(fresh), 100.0 * fresh[:, :5].all(axis=1) + fresh[:, 9]) < 0.01


def test_a_parity_of_high_degree_needs_no_hint():
    X = coins(300, 18)
    assert list(fit(X, naive.parity(X, range(1, 18))).model_.terms) == [tuple(range(1, 18))]


@pytest.mark.parametrize(("rows", "inputs"), [(60, 8), (300, 40), (3000, 15)])
def test_pure_noise_gets_no_term(rows, inputs):
    noise = np.random.default_rng(rows).normal(size=(20, rows))
    degrees = [fit(coins(rows, inputs, seed), y).model_.degree for seed, y in enumerate(noise)]
    assert degrees.count(0) >= 19


@pytest.mark.parametrize("rows", [400, 4000])
@pytest.mark.parametrize(
    ("name", "curve"),
    [
        ("none", lambda z: z),
        ("log", np.exp),
        ("logit", lambda z: 1 / (1 + np.exp(-2 * z))),
        ("floor", lambda z: np.maximum(z, 0.5)),
        ("ceiling", lambda z: np.minimum(z, -0.5)),
    ],
)
def test_the_link_is_chosen_from_the_data(name, curve, rows, rng):
    truth, X, fresh = poly(14, 2, terms=8, degrees=(1, 2)), coins(rows, 14), coins(2000, 14, 1)
    model = fit(X, curve(truth.predict(X) / 3 + rng.normal(0, 0.01, rows))).model_
    assert model.link.name == name
    assert nmse(model.predict(fresh), curve(truth.predict(fresh) / 3)) < 1e-3


@pytest.mark.parametrize("rows", [250, 3000])
def test_small_terms_improve_on_the_significant_ones(rows, rng):
    degrees = np.bitwise_count(np.arange(2**14))
    values = sc.walsh_hadamard(rng.normal(size=2**14) * 0.3**degrees)
    X, cube = coins(rows, 14), naive.cube(14)
    y, encoding = values[X @ 2 ** np.arange(13, -1, -1)], sc.Polynomial({}, 14).encoding
    options = (Settings(smoothing=on) for on in (True, False))
    models = [pursue(BitMatrix.from_rows(X), y, encoding, each).model for each in options]
    thick, thin = (nmse(model.predict(cube), values) for model in models)
    assert thick < 0.9 * thin
    assert models[0].size <= rows


@pytest.mark.parametrize("rows", [250, 3000])
def test_limits_on_terms_and_degree_hold(rows):
    X = coins(rows, 16)
    model = fit(X, hereditary(X), max_terms=12, max_degree=2).model_
    assert (model.size, model.degree) == (12, 2)
    assert fit(X, hereditary(X), max_terms=1, link="none").model_.degree == 0


@pytest.mark.parametrize("rows", [300, 3000])
def test_the_model_depends_on_neither_row_order_nor_threads(rows, rng):
    X = coins(rows, 24)
    y, order = hereditary(X) + rng.normal(0, 0.5, rows), rng.permutation(rows)
    assert fit(X, y, n_jobs=1).model_ == fit(X[order], y[order], n_jobs=3).model_


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e8)])
def test_units_do_not_matter(scale, shift, rng):
    truth, X = poly(20, 3, terms=6), coins(400, 20)
    model = fit(X, shift + scale * (truth.predict(X) + rng.normal(0, 0.05, 400))).model_
    assert nmse((model.predict(X) - shift) / scale, truth.predict(X)) < 1e-3


def test_standard_errors_cover_the_true_coefficients(rng):
    truth, scores = poly(30, 4, terms=20), []
    for seed in range(15):
        X = coins(800, 30, seed)
        model = fit(X, truth.predict(X) + rng.normal(0, 1, 800)).model_
        scores += [(model.terms[term] - value) / model.errors[term] for term, value in truth.terms.items()]
    assert 0.9 < np.mean(np.abs(scores) < 1.96) < 0.99


@pytest.mark.parametrize("rows", [300, 3000])
def test_prediction_intervals_cover_new_measurements(rows, rng):
    X, fresh = coins(rows, 16), coins(4000, 16, 1)
    predicted, deviation = fit(X, hereditary(X) + rng.normal(0, 0.3, rows)).predict(fresh, return_std=True)
    covered = np.abs(hereditary(fresh) + rng.normal(0, 0.3, 4000) - predicted) < 1.96 * deviation
    assert 0.88 < covered.mean() < 0.99


def test_long_tables_are_refitted_on_all_their_rows(monkeypatch, rng):
    monkeypatch.setattr(slabs, "ROWS", 4096)
    monkeypatch.setattr(slabs, "_SLAB", 4096)
    truth, X = poly(20, 6, terms=5), coins(20_001, 20)
    y = truth.predict(X) + rng.normal(3, 1, len(X))
    model = fit(X, y).model_
    assert set(model.terms) == {(), *truth.terms}
    design = np.column_stack([naive.parity(X, term) for term in model.terms])
    assert np.allclose(list(model.terms.values()), np.linalg.lstsq(design, y)[0], atol=2e-4)


def test_the_smoother_leaves_one_out_and_follows_its_likelihood(rng):
    X = coins(40, 6)
    smoother = Smoother(X, hereditary(X), np.ones(40), IDENTITY)
    start = smoother.ascent.parameters = smoother.ascent.parameters + rng.normal(0, 0.3, 16)

    def covariance(parameters):
        rates, (signal, noise, _, rough) = np.exp(parameters[:6]), np.exp(parameters[12:])
        scales = np.exp((X - X.mean(axis=0)) @ (parameters[6:12] * np.sqrt(rates / (1 + rates))))
        smooth = np.exp(-((X[:, None] ^ X) @ rates))
        return 4 + np.outer(scales, scales) * (signal * (smooth + rough * smooth**8) + noise * np.eye(40))

    def likelihood(parameters):
        K, y = covariance(parameters), smoother.values
        return -(y @ np.linalg.solve(K, y) + np.linalg.slogdet(K)[1]) / 2

    seen = []
    smoother.ascent.step = lambda gradient, _information: seen.append(gradient) or 0.0
    smoother.fit(40, 1)
    numeric = [(likelihood(start + d) - likelihood(start - d)) / 2e-5 for d in 1e-5 * np.eye(16)]
    # The output noise, which the naive version leaves out, is tiny but not nothing.
    assert np.allclose(np.delete(seen[0], 14), np.delete(numeric, 14), rtol=0.1, atol=0.3)
    K = covariance(start)
    first = K[0, 1:] @ np.linalg.solve(K[1:, 1:], smoother.values[1:])
    assert smoother.held_out[0] == pytest.approx(smoother.centre + smoother.unit * first, abs=0.05)


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [([[1, 0]], [4.0], 4.0), ([[0, 1], [1, 0], [1, 1]], [2.5] * 3, 2.5), ([[1, 1]] * 4, [1, 2, 3, 6], 3.0)],
)
def test_nothing_to_learn_gives_the_mean(X, y, expected):
    assert fit(X, y).model_.terms == pytest.approx({(): expected})


@pytest.mark.parametrize(
    "options",
    [{"loss": "huber"}, {"loss": "logistic"}, {"link": "probit"}, {"max_terms": 0}, {"max_degree": 1.5}],
)
def test_bad_options_are_named(options):
    with pytest.raises(sc.SubcubeError, match=next(iter(options))):
        fit(coins(10, 2), np.arange(10), **options)


@settings(max_examples=60)
@given(
    st.integers(0, 2**20),
    st.sampled_from([2, 3, 5, 20, 150]),
    st.sampled_from([1, 2, 7]),
    st.sampled_from(["normal", "standard_cauchy", "geometric", "spike"]),
    st.sampled_from(["auto", "squared", "absolute"]),
    st.sampled_from(["auto", "none", "log", "logit", "floor", "ceiling"]),
)
def test_awkward_tables_give_finite_answers_without_warnings(seed, rows, inputs, kind, loss, link):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, inputs)) < rng.random(inputs)
    draws = {"geometric": lambda size: rng.geometric(0.8, size), "spike": lambda size: np.arange(size) == 0}
    y = (draws.get(kind) or getattr(rng, kind))(size=rows) + rng.integers(2) * 3.0 * X[:, 0]
    with np.errstate(all="raise", under="ignore"):
        assert np.isfinite(fit(X, y, loss=loss, link=link).predict(naive.cube(inputs), return_std=True)).all()


def test_published_variance_by_order(data):
    table = np.genfromtxt(data / "fitness" / "Phillips2021_CR6261_h1.csv", delimiter=",", skip_header=1)
    table = table[np.isfinite(table[:, -1])]

    found = [least_squares(table[:, 1:-1], table[:, -1], order) for order in (1, 2, 3, 4)]
    assert found == pytest.approx([0.743, 0.915, 0.958, 0.983], abs=5e-4)


@given(st.integers(1, 4), st.integers(0, 2**16))
def test_a_tiny_truth_table_is_reproduced(inputs, table):
    X = naive.cube(inputs)
    y = table >> np.arange(len(X)) & 1
    assert np.array_equal(sc.FourierClassifier().fit(X, y).predict(X), y)
    assert np.allclose(fit(X, y).predict(X), y)


def test_a_long_dense_table_is_refitted_on_all_its_rows(monkeypatch, rng):
    monkeypatch.setattr(strategy, "_DENSE_ROWS", 4000)
    X, values = coins(24_000, 8), rng.normal(size=256)
    cell = X @ 2 ** np.arange(7, -1, -1)
    y = values[cell] + rng.normal(0, 0.1, 24_000)
    assert nmse(fit(X, y).predict(naive.cube(8)), values) < 2e-4  # 4,000 rows could reach only 6e-4


def test_what_is_exact_on_a_sample_is_checked_on_every_row(monkeypatch):
    monkeypatch.setattr(slabs, "ROWS", 1024)
    X = coins(40_000, 6)
    X[:, 5] = np.arange(len(X)) % 10_000 == 9_999
    y = X[:, 0] + 5.0 * X[:, 5]
    assert np.allclose(fit(X, y).predict(X), y)


@pytest.mark.parametrize("curve", [np.exp, lambda z: 1 / (1 + np.exp(4 - 3 * z))])
@pytest.mark.parametrize(("rows", "inputs"), [(110, 60), (400, 20)])
def test_a_long_tail_is_not_taken_for_outliers(curve, rows, inputs, rng):
    shares = []
    for seed in range(8):
        X = coins(rows, inputs, seed)
        shares.append(fit(X, curve(X[:, :3].sum(axis=1) - 1.5 + rng.normal(size=rows))).outlier_share_)
    assert max(shares) < 0.02
