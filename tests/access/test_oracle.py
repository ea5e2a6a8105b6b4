import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.access.domain import Domain
from tests.naive import Recorder, cube


def total(X):
    return X @ 2.0 ** np.arange(X.shape[1])


@given(
    st.lists(st.lists(st.integers(0, 15), max_size=12), max_size=5),
    st.integers(3, 30),
    st.integers(1, 5),
    st.integers(1, 3),
)
def test_budget_batches_and_memory_match_a_naive_account(asks, budget, batch_size, repeats):
    box, paid = Recorder(total), []
    oracle = sc.Oracle(box, 4, budget, batch_size=batch_size, repeats=repeats)
    for numbers in asks:
        paid = list(dict.fromkeys(paid + numbers))[: budget // repeats]
        rows = cube(4)[numbers]
        np.testing.assert_array_equal(oracle.ask(rows), np.where(np.isin(numbers, paid), total(rows), np.nan))
    assert oracle.queries == len(box.rows) == repeats * len(paid) <= budget
    assert max(box.batches, default=0) <= batch_size
    np.testing.assert_array_equal(oracle.history()[0], cube(4)[paid])


def test_repeats_give_the_median_of_the_values_that_exist():
    answers = iter([1.0, 100.0, np.nan, 2.0])
    oracle = sc.Oracle(lambda X: [next(answers)], 1, 4, repeats=4)
    assert oracle.ask([[1]]).tolist() == [2.0]
    assert oracle.failed == 1


def test_failures_are_counted_and_left_out_of_the_data():
    oracle = sc.Oracle(lambda X: [1, np.nan, np.inf, None], 2, 4)
    oracle.ask(cube(2))
    assert (oracle.failed, oracle.dataset().target.tolist()) == (3, [1.0])


@pytest.mark.parametrize(
    "answer", [np.zeros((4, 1)), np.zeros(3), 1.0, None, list("abcd"), np.zeros(4, complex)]
)
def test_a_wrong_answer_shows_the_shape_expected(answer):
    with pytest.raises(sc.SubcubeError, match=r"shape \(4,\)"):
        sc.Oracle(lambda X: answer, 2, 4).ask(cube(2))


def test_a_function_may_overwrite_its_batch():
    def vandal(X):
        values = total(X)
        X[:] = False
        return values

    oracle = sc.Oracle(vandal, 3, 8)
    oracle.ask(cube(3))
    rows, values = oracle.history()
    np.testing.assert_array_equal(total(rows), values)


@pytest.mark.parametrize("n", [1, 5, 63, 64, 65])
def test_fresh_rows_are_new_and_distinct(n, rng):
    oracle = sc.Oracle(total, n, 100)
    for _ in range(3):
        rows = oracle.fresh(12, rng)
        assert oracle.cost(rows) == len(rows) == min(12, 2**n - oracle.known)
        oracle.ask(rows)


def test_a_share_pays_through_its_parent_and_stops_at_its_own_limit():
    parent = sc.Oracle(total, 3, 8)
    parent.ask(cube(3)[:2])
    share = parent.share(3, without=cube(3)[:1])
    assert (share.known, share.remaining) == (1, 3)
    assert np.isnan(share.ask(cube(3)[1:])).sum() == 3
    assert parent.queries == 5


def test_an_executor_runs_calls_side_by_side_and_keeps_the_order():
    meeting = threading.Barrier(4, timeout=30)

    def together(X):
        meeting.wait()
        return total(X)

    with ThreadPoolExecutor(4) as pool:
        oracle = sc.Oracle(together, 4, 16, executor=pool)
        np.testing.assert_array_equal(oracle.ask(cube(4)), total(cube(4)))
    np.testing.assert_array_equal(oracle.history()[0], cube(4))


def test_processes_serve_as_an_executor():
    model = sc.Polynomial({(0, 2): 1.0}, 3)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        values = sc.Oracle(model.predict, 3, 8, executor=pool).ask(cube(3))
    np.testing.assert_array_equal(values, model.predict(cube(3)))


def test_an_exception_in_one_worker_keeps_the_answers_of_the_others():
    def fragile(X):
        if total(X)[0] == 0:
            raise KeyError("broken")
        time.sleep(0.01)
        return box(X)

    box = Recorder(total)
    with ThreadPoolExecutor(4) as pool:
        oracle = sc.Oracle(fragile, 6, 64, executor=pool)
        with pytest.raises(KeyError, match="broken"):
            oracle.ask(np.roll(cube(6), 2, axis=0))
    assert 2 <= oracle.known == len(box.rows) < 63


def test_nothing_is_asked_after_the_time_limit(monkeypatch):
    clock = [0.0]

    def slow(X):
        clock[0] += len(X)
        return total(X)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    oracle = sc.Oracle(slow, 8, 256, time_limit=20)
    assert np.isnan(oracle.ask(cube(8))).sum() == 236
    assert (oracle.remaining, oracle.expired, oracle.failed) == (0, True, 0)


def test_levels_reach_the_function_and_other_bits_never_do(rng):
    levels = {"a": [3, 1, 2], "b": ["on", "off"], "c": [True, False], "d": ["x", "y", "z", "w"]}
    domain = Domain(levels)
    rows = domain.everything()
    assert len({tuple(row) for row in domain.raw(rows).tolist()}) == domain.size == 48
    np.testing.assert_array_equal(domain.encoding.encode(domain.raw(rows)).to_rows(), rows)
    np.testing.assert_array_equal(domain.checked(drawn := domain.draw(50, rng)), drawn)
    with pytest.raises(sc.SubcubeError, match="no level"):
        sc.Oracle(pytest.fail, levels, 5).ask(np.ones((1, rows.shape[1]), bool))


@pytest.mark.parametrize(
    "inputs",
    [0, 10**9, 2.5, "abc", [], ["a", "a"], [1, 2], {"a": [1]}, {"a": "xy"}, {"a": [1, 1]}, {"a": [[], 1]}],
)
def test_bad_inputs_are_refused(inputs):
    with pytest.raises(sc.SubcubeError):
        Domain(inputs)
