import itertools

import numpy as np
import pandas as pd
import pytest

import subcube as sc
from benchmarks.families import FAMILIES, parity, random_tree
from tests import naive


@pytest.mark.parametrize("family", ["random", "parity", "mux"])
def test_rows_alone(family):
    truths = [FAMILIES[family](100, 3, seed) for seed in range(5)]
    results = [sc.decompose(truth.sample(2048, 100 + seed), 100) for seed, truth in enumerate(truths)]
    assert sum(r.model.total_variation(t) < 0.05 for r, t in zip(results, truths, strict=True)) >= 4
    assert all(result.uniform and result.held_out == 256 for result in results)


@pytest.mark.parametrize("family", ["random", "parity", "mux"])
def test_a_sampler_at_depth_five(family):
    truth = FAMILIES[family](300, 5, 0)
    result = sc.decompose(lambda subcubes, rng: truth(subcubes, rng), 300, budget=16_384)
    assert result.model.total_variation(truth) < 0.05 and result.uniform


def test_without_a_budget_a_weak_parity_is_found():
    truth = parity(40, 4, 0, size=0.2)
    result = sc.decompose(truth)
    assert result.status == "converged" and result.model.total_variation(truth) < 0.02
    assert 0 < result.error < 0.02


def test_uniform_data_stay_whole():
    truth = sc.TreeDistribution([-1], [1], 200)
    assert [sc.decompose(truth.sample(1000, seed)).model.splits.size for seed in range(10)] == [1] * 10
    assert sc.decompose(truth, budget=2000).model.splits.size == 1


@pytest.mark.parametrize("budget", [1, 7, 100, 300, 1500, 5000])
def test_the_budget_holds_and_only_subcubes_with_a_draw_are_asked(budget):
    truth, seen = random_tree(12, 3, 0), np.zeros((0, 12), bool)

    def sampler(subcubes, rng):
        nonlocal seen
        for subcube in np.unique(subcubes, axis=0):
            assert (subcube == sc.FREE).all() or ((subcube == sc.FREE) | (subcube == seen)).all(axis=1).any()
        seen = np.vstack([seen, draws := truth(subcubes, rng)])
        return np.where(draws, 1, -1)

    result = sc.decompose(sampler, 12, budget=budget)
    assert 0.9 * budget <= result.queries == len(seen) <= budget and result.status == "budget"


def test_a_distribution_that_is_no_shallow_tree_fails_the_test(rng):
    result = sc.decompose(rng.random((3000, 30)) < 0.8, max_depth=3)
    assert (result.model.depth, result.uniform, result.status) == (3, False, "budget")
    assert np.isnan(result.error) and "fail a test" in str(result)


def test_a_time_limit_that_has_passed_still_gives_a_model():
    result = sc.decompose(random_tree(50, 4, 0), time_limit=1e-9)
    assert (result.status, result.uniform) == ("time", None) and 0 < result.queries <= 1024


def test_the_seed_alone_decides():
    truth = FAMILIES["mux"](200, 4, 0)
    first, second = (sc.decompose(truth, budget=4000, seed=3, n_jobs=jobs).model for jobs in (1, 2))
    assert first == second


@pytest.mark.parametrize(
    ("name", "leaves"),
    [
        ("Apache_AllNumeric", 2),
        ("x264_AllNumeric", 9),
        ("BDBC_AllNumeric", 20),
        ("BDBJ_AllNumeric", 36),
        ("lrzip", 54),
    ],
)
def test_valid_configurations_give_their_exact_support(data, name, leaves):
    table = pd.read_csv(data / "software" / f"{name}.csv", sep=None, engine="python").iloc[:, :-1]
    model = sc.decompose(table).model
    assert model.size <= 1.5 * leaves and model.log_prob(table) == pytest.approx(-np.log(len(table)))


def test_a_full_factorial_of_categories_is_a_list():
    rows = [row for row in itertools.product("abcdefg", "uvwxyz") if row != ("a", "z")]
    model = sc.decompose(pd.DataFrame(rows, columns=["left", "right"])).model
    assert model.size == 41 and str(model).endswith("Never:\n  left=a and right=z")


def test_a_sample_without_repeats_is_not_taken_for_a_list(rng):
    assert sc.decompose(rng.permutation(naive.cube(10))[:400]).model.splits.size == 1


@pytest.mark.parametrize("method", [None, "exact"])
def test_constraints_are_decomposed_without_draws(method):
    pytest.importorskip("oxidd")
    valid = sc.Constraints("x0 ^ x3 ^ x5; x1 -> x2 & x0", 7)
    result = sc.decompose(valid, method=method)
    assert (result.queries, result.uniform) == (0, True)
    assert naive.tree_pmf(result.model) == pytest.approx(valid.contains(naive.cube(7)) / valid.count)
    shallow = sc.decompose(valid, max_depth=2)
    gap = np.abs(naive.tree_pmf(shallow.model) - naive.tree_pmf(result.model)).sum() / 2
    assert shallow.uniform is False and shallow.error == pytest.approx(gap)


def test_long_chains_of_forced_inputs():
    pytest.importorskip("oxidd")
    valid = sc.Constraints(" & ".join(f"x{i}" for i in range(150)) + "; x150 xor x151", 156)
    for source in (valid, np.unique(valid.sample(1000, 0), axis=0)):
        result = sc.decompose(source)
        assert (result.model.size, result.model.depth, result.uniform) == (2, 152, True)


def coins(subcubes, rng):
    return rng.random(subcubes.shape) < 0.5


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (coins, {"inputs": 8}, "outside the subcube"),
        (coins, {}, "needs `inputs`"),
        (coins, {"inputs": 8, "method": "exact"}, "Exact influences need"),
        (coins, {"inputs": 8, "method": "infest", "budget": 10}, "needs a budget"),
        (coins, {"inputs": 8, "eps": 1e-9}, "over the limit"),
        (random_tree(8, 1, 0), {"inputs": 9}, "has 8 inputs"),
        (random_tree(99, 6, 0), {"method": "exact"}, "over the limit"),
        (np.eye(3), {"method": "infest"}, "needs a sampler"),
        (np.eye(3), {"method": "best"}, "no method"),
        (np.eye(3), {"budget": 0}, "budget"),
        (np.eye(3), {"max_depth": 1.5}, "max_depth"),
        (np.eye(3), {"delta": 1}, "delta"),
        (np.eye(3), {"inputs": 4}, "4 input"),
        (np.zeros((0, 3)), {"inputs": 3}, "nothing to learn"),
    ],
)
def test_bad_input(source, options, cause):
    with pytest.raises(sc.SubcubeError, match=cause):
        sc.decompose(source, **options)


def test_a_count_of_inputs_leaves_a_frame_its_names(rng):
    frame = pytest.importorskip("polars").DataFrame(rng.random((50, 3)) < 0.5, schema=["a", "b", "c"])
    assert sc.decompose(frame, 3).model.encoding.names == ("a", "b", "c")
