import pickle
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.remote import parcel
from subcube.remote.watch import Hung, watched
from subcube.workers import Workers
from tests.naive import cube


@given(st.lists(st.integers()), st.integers(1, 4), st.booleans())
def test_map_keeps_the_order(items, threads, pooled):
    with ThreadPoolExecutor(threads) as pool:
        workers = Workers(threads, pool if pooled else None)
        assert workers.map(divmod, items, 7) == [divmod(item, 7) for item in items]


def test_a_task_that_maps_does_not_wait_for_a_thread():
    with ThreadPoolExecutor(1) as pool:
        workers = Workers(executor=pool)
        assert workers.map(lambda n: workers.map(abs, [n, -n]), [1, 2]) == [[1, 1], [2, 2]]
        assert pickle.loads(pickle.dumps(workers)) == Workers()


def test_only_work_that_is_worth_sending_leaves_the_local_threads():
    with ThreadPoolExecutor(3) as pool:
        workers = Workers(2, pool)
        assert workers.divide(1e-5) == (Workers(2), 1)
        assert workers.divide(0.01) == (Workers(2), 2)
        assert workers.divide(0.2) == (workers, 3)
        assert workers.divide(60) == (workers, 24)


def test_a_process_receives_shared_data_once_and_its_death_is_explained():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        workers = Workers(executor=pool)
        # The iterator moves on only if every task gets the same copy of it.
        assert workers.map(eval, ["next(i)"] * 3, {"i": iter(range(5))}) == [0, 1, 2]
        assert workers.map(np.dot, [1, 2], np.arange(9000))[1][-1] == 17998
        with pytest.raises(sc.SubcubeError, match="Cannot send"):
            workers.map(lambda item: item, [1, 2])
        with pytest.raises(sc.SubcubeError, match="executor is broken"):
            workers.map(exec, ["import os; os._exit(1)"] * 2, {})


@pytest.mark.parametrize("executor", ["tcp://127.0.0.1:8786", 4, ThreadPoolExecutor])
def test_what_is_no_executor_is_refused(executor):
    with pytest.raises(sc.SubcubeError, match="must be a Dask client"):
        sc.learn(np.sum, 3, executor=executor)
    with pytest.raises(sc.SubcubeError, match="must be a Dask client"):
        sc.FourierRegressor(executor=executor).fit(cube(3), np.arange(8))


def test_what_a_task_writes_reaches_no_other_array_and_large_copies_do_not_pile_up():
    (one, parts), (two, _) = (parcel.Parcel.of(list(np.zeros((2, 2**19))), pickle.dumps) for _ in range(2))
    assert len(parts) == 1
    with one.opened(parts) as (first, second):
        first += 1
        assert not second.any()
    with two.opened({}) as (first, second):
        assert not first.any()
    assert one.name not in one.held() and two.name in two.held()


def test_a_worker_forgets_idle_parts(monkeypatch):
    monkeypatch.setattr(parcel, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(parcel, "_kept", {})
    made, parts = parcel.Parcel.of(np.zeros(9000), pickle.dumps)
    parcel.keep(parts)
    for _ in range(3000):
        time.sleep(0.01 * bool(made.held()))
    assert made.lacking(made.held()) == list(parts)


def test_a_loop_that_is_given_up_on_ends():
    threads = []

    def spin():
        threads.append(threading.current_thread())
        while True:
            pass

    with pytest.raises(Hung):
        watched(spin, 0.2)
    threads[0].join(30)
    assert not threads[0].is_alive()


def test_a_timeout_needs_no_executor():
    release = threading.Event()
    oracle = sc.Oracle(lambda X: X.all() and release.wait() or X[:, 0], 3, 8, timeout=0.5)  # noqa: RUF021
    values = oracle.ask(rows := cube(3))
    release.set()
    np.testing.assert_array_equal(values, np.where(rows.all(axis=1), np.nan, rows[:, 0]))
    with pytest.raises(sc.SubcubeError, match="`timeout` must be a positive"):
        sc.learn(np.sum, 3, timeout=0)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_threads_is_refused_even_where_a_small_job_needs_none(n_jobs):
    with pytest.raises(sc.SubcubeError, match="n_jobs cannot be"):
        sc.OptimalTreeRegressor(n_jobs=n_jobs).fit(cube(2), np.arange(4))
