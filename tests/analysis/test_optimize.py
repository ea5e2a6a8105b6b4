import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.analysis import optimize as module
from subcube.models.binarize import binarize
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from tests import naive
from tests.analysis import models
from tests.analysis.models import MIXED, MIXED_ROWS


@pytest.fixture(params=["enumeration", "solver"], scope="module", autouse=True)
def method(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "solver":
            patch.setattr(module, "MAX_ENUMERATED", 0)
            patch.setattr(module, "_AT_ONCE", 0)
        yield request.param


def assert_best(model, rows, goal="max", **options):
    """The values are the best among `rows`, and each input is one of them and has its value."""
    best = sc.optimize(model, goal, **options)
    ranked = [best, *best.runners_up]
    values = np.sort(model.predict(rows))[:: -1 if goal == "max" else 1]
    assert best.value == pytest.approx(values[0])
    assert len({tuple(found.input) for found in ranked}) == len(ranked)
    for found in ranked:
        assert found.proved
        assert (rows == found.input).all(axis=1).any()
        assert model.predict(found.input[None])[0] == pytest.approx(found.value)
    return ranked, values


@given(st.sampled_from(models.KINDS), st.integers(1, 7), st.sampled_from(["min", "max"]), st.integers(0, 999))
def test_the_best_equals_enumeration(kind, n, goal, seed):
    assert_best(models.model(kind, np.random.default_rng(seed), n), naive.cube(n), goal, top=2)


@pytest.mark.parametrize("seed", range(2))
def test_twenty_inputs(seed):
    model = models.polynomial(np.random.default_rng(seed), 20, terms=40, degree=3)
    rows = (np.arange(2**20)[:, None] >> np.arange(20, dtype=np.int32)) & 1 == 1
    assert sc.optimize(model).value == pytest.approx(model.predict(rows).max())


@pytest.mark.parametrize("kind", models.KINDS)
def test_groups_chains_and_constraints_are_obeyed(kind, rng):
    model = models.model(kind, rng, MIXED)
    assert_best(model, MIXED_ROWS, "min", top=3)
    allowed = MIXED_ROWS[(MIXED_ROWS[:, 0] != MIXED_ROWS[:, 3]) & (MIXED_ROWS[:, 1] != "xz")]
    assert_best(model, allowed, constraints=sc.Constraints('lto xor cache; not "codec=xz"'), top=3)


def test_the_best_few_are_in_order_and_run_out(rng):
    ranked, values = assert_best(models.polynomial(rng, 3, terms=20), naive.cube(3), top=20)
    assert [found.value for found in ranked] == pytest.approx(values.tolist())


def test_constraints_reach_inputs_that_the_model_ignores():
    best = sc.optimize(sc.Polynomial({(0,): 1.0}, ["a", "b", "c"]), constraints="a -> b; b -> c", top=5)
    assert (best.input.tolist(), len(best.runners_up)) == ([True, True, True], 1)


def test_constraints_may_name_columns_that_were_set_aside():
    table = {"root": [1, 1, 1, 1], "a": [0, 1, 0, 1], "not_a": [1, 0, 1, 0], "b": [0, 0, 1, 1]}
    model = sc.Polynomial({(0,): 1.0, (1,): 2.0}, binarize(table, prune=True)[0])
    assert sc.optimize(model, constraints="root -> not_a").settings == {"root": 1, "a": 0, "not_a": 1, "b": 1}
    with pytest.raises(sc.SubcubeError, match="No input obeys"):
        sc.optimize(model, constraints="not root")


def test_the_rules_of_the_fitted_rows_are_kept(rng, tmp_path):
    rows = rng.random((150, 9)) < 0.5
    rows[:, 1] &= ~rows[:, 0]
    rows[:, 3:6] = rows[:, [2]] & (rng.integers(3, size=(150, 1)) == np.arange(3))
    sc.Polynomial({(i,): 1.0 + i for i in range(9)}, binarize(rows)[0]).save(tmp_path / "model")
    model = sc.load(tmp_path / "model")
    assert sc.optimize(model).input.tolist() == [0, 1, 1, 0, 0, 1, 1, 1, 1]
    assert sc.optimize(model, extrapolate=True).input.all()


def test_independent_columns_have_no_rules(rng):
    for count in (20, 50, 5000):
        assert not binarize(rng.random((count, 30)) < rng.random(30))[0].rules


def test_an_empty_leaf_is_never_suggested():
    tree = sc.Tree([0, -1, 1, -1, -1], [1.0, 2.0, 9.0], 2, empty=[2])
    assert (sc.optimize(tree).value, sc.optimize(tree, extrapolate=True).value) == (2, 9)


def test_a_class_has_its_likeliest_input(rng):
    model = PolynomialClassifier(["no", "yes"], [models.polynomial(rng, 5, Link("logit"))])
    assert sc.optimize(model, label="no").value == pytest.approx(
        model.predict_proba(naive.cube(5))[:, 0].max()
    )


def test_a_time_limit_gives_a_bound_and_no_proof(rng, caplog):
    model = models.polynomial(rng, 60, terms=500, degree=4)
    best = sc.optimize(model, time_limit=0.5)
    assert not best.proved
    assert model.predict([best.input])[0] == pytest.approx(best.value)
    assert best.value < best.bound <= sum(map(abs, model.terms.values()))
    assert "before it had a proof" in caplog.text


@pytest.mark.parametrize("inputs", [14, MIXED])
def test_with_no_time_for_the_solver_annealing_finds_a_valid_best(inputs, rng):
    model = models.polynomial(rng, inputs, terms=60, degree=3)
    rule = "not (x0 and x1); x2 -> x3" if inputs == 14 else "lto -> cache"
    hurried = sc.optimize(model, "min", rule, time_limit=1e-9)
    assert hurried.value == pytest.approx(sc.optimize(model, "min", rule).value)
    assert sc.Constraints(rule, inputs).contains(hurried.input[None]).all()


@pytest.mark.parametrize(
    "options", [{"goal": "best"}, {"top": 0}, {"time_limit": -1}, {"constraints": "nope"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(sc.SubcubeError):
        sc.optimize(sc.Polynomial({(0,): 1.0}, 2), **options)
