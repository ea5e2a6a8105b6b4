"""A real scheduler and worker processes, on loopback. Black boxes are closures, which travel by value."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import subcube as sc
from benchmarks.cluster import local_cluster
from benchmarks.tasks import noisy, poly
from subcube import workers as seam
from subcube.access import journal, spread
from subcube.cli import cluster
from subcube.workers import Workers
from tests.naive import cube

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

pytestmark = pytest.mark.xdist_group("cluster")

NUMBERS = np.arange(64.0)
ROWS = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(bool)


@pytest.fixture(scope="module")
def started():
    with local_cluster(1) as client:
        yield client


def staffed(client, count):
    if len(client.cluster.worker_spec) != count:
        client.cluster.scale(count)
    until(lambda: len(client.nthreads()) == count)
    return client


@pytest.fixture
def client(started):
    return staffed(started, 2)


@pytest.fixture
def small_tasks(monkeypatch):
    """Send even quick scans to the workers."""
    monkeypatch.setattr(seam, "_WORTH_A_TASK", 2e-5)


def until(condition):
    ends = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < ends
        time.sleep(0.02)


def tasks_run(client):
    return client.cluster.scheduler.n_tasks


def table():
    X = np.random.default_rng(0).random((600, 48)) < 0.5
    return X, 2.0 * (X[:, [3, 17, 29, 41]].sum(axis=1) % 2) + X[:, 5]


def black_box():
    return noisy(poly(24, 1, terms=6, degrees=(1, 3)).predict, 1, sd=0.3)


def learned(function, executor=None, **options):
    return sc.learn(function, 24, 200, sc.learners.Pursuit(link="none"), executor=executor, **options)


def numbering(at=None, mishap=None):
    """Give each of `ROWS` its number, but call `mishap` at one."""

    def function(X):
        numbers = X @ 2.0 ** np.arange(6)
        if at in numbers:
            mishap()
        return numbers

    return function


def dying():
    return lambda: os.kill(os.getpid(), signal.SIGKILL)


def test_the_model_is_the_same_on_any_number_of_workers(started, small_tasks):
    X, y = table()
    under = sc.TreeDistribution([3, -1, -1], [0.5, 0.5], inputs=6)
    linear = sc.learners.LowDegree(1)
    jobs = [
        lambda executor: learned(black_box(), executor).model,
        lambda executor: sc.FourierRegressor(executor=executor).fit(X, y).model_,
        lambda executor: sc.OptimalTreeRegressor(5, executor=executor).fit(X[:, :7], X[:, :7] @ y[:7]).model_,
        lambda executor: sc.LiftedRegressor(linear, under, executor=executor).fit(X[:, :6], y).model_,
    ]
    local = [job(None) for job in jobs]
    assert (3, 17, 29, 41) in local[1].terms
    for count in (1, 4, 2):
        staffed(started, count)
        for job, expected in zip(jobs, local, strict=True):
            before = tasks_run(started)
            assert job(started) == expected
            assert tasks_run(started) > before


def test_another_librarys_estimator_is_lifted_on_the_workers(client):
    X, y = table()
    X = X[:, :6]
    under, before = sc.TreeDistribution([3, -1, -1], [0.5, 0.5], inputs=6), tasks_run(client)
    spread_out, local = (
        sc.LiftedRegressor(Ridge(), under, executor=each).fit(X, y) for each in (client, None)
    )
    np.testing.assert_array_equal(spread_out.predict(X), local.predict(X))
    assert tasks_run(client) > before


def test_everything_listens_on_loopback_and_the_library_on_nothing(client):
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {c.laddr for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN}

    before = listening()
    with cluster.connected(client.scheduler.address) as own:
        assert Workers(executor=own).map(pow, [2, 3], 2) == [4, 9]
        assert listening() == before
    assert {address.ip for address in before} == {"127.0.0.1"}


def test_data_goes_to_each_worker_once(client, monkeypatch, rng):
    data, sent, real = rng.random(100_000), [], client.run

    def run(function, *args, **options):
        sent.append((*options["workers"], sum(map(len, args[0].values()))))
        return real(function, *args, **options)

    def look(item, data, scale):
        time.sleep(0.02)
        assert data.flags.writeable and data.flags.aligned
        return distributed.get_worker().address, data[item] * scale

    monkeypatch.setattr(client, "run", run)
    for scale in (1, 2):
        places, values = zip(*Workers(executor=client).map(look, range(20), data, scale), strict=True)
        assert list(values) == (scale * data[:20]).tolist()
    assert sorted(sent) == [(place, data.nbytes) for place in sorted(set(places))]
    assert len(sent) == 2


def test_repeats_are_measured_again_even_through_a_pure_executor(client, tmp_path):
    def counted(X):
        with open(tmp_path / "calls", "a") as file:
            file.write("." * len(X))
        return X[:, 0]

    sc.Oracle(counted, 2, 12, repeats=3, executor=client.get_executor()).ask(cube(2))
    assert (tmp_path / "calls").read_text() == "." * 12


def test_errors_come_back_and_paid_answers_are_kept(client, tmp_path):
    quick = numbering(4, lambda: {}["broken"])

    def fragile(X):
        values = quick(X)
        time.sleep(0.1)
        with open(tmp_path / "calls", "a") as file:
            file.write("." * len(X))
        return values

    oracle = sc.Oracle(fragile, 6, 64, executor=client)
    with pytest.raises(KeyError, match="broken"):
        oracle.ask(ROWS)
    assert 0 < oracle.known <= len((tmp_path / "calls").read_text()) <= oracle.known + 4
    with pytest.raises(ZeroDivisionError):
        Workers(executor=client).map(divmod, [1, 2], 0)
    with pytest.raises(TypeError, match="cannot pickle"):
        sc.learn(lambda X: threading.Lock(), 3, executor=client)
    with pytest.raises(RuntimeError, match="SystemExit"):
        sc.learn(sys.exit, 3, executor=client)
    lock = threading.Lock()
    with pytest.raises(sc.SubcubeError, match="Cannot send"):
        sc.learn(lambda X: lock, 3, executor=client)


def test_estimators_clone_and_pickle_with_a_client(client):
    estimator = sc.FourierRegressor(max_terms=3, executor=client)
    assert clone(estimator).get_params() == estimator.get_params()
    copy = pickle.loads(pickle.dumps(estimator.fit(*table())))
    assert (copy.model_, copy.executor, estimator.executor) == (estimator.model_, None, client)


def test_a_worker_killed_during_queries_changes_nothing(client, tmp_path):
    function, die, calls = black_box(), dying(), tmp_path / "calls"

    def interrupted(X):
        with open(calls, "ab", buffering=0) as file:
            file.write(b".")
            if file.tell() == 10:
                die()
        return function(X)

    before = set(client.nthreads())
    result, expected = learned(interrupted, client), learned(function)
    assert (result.model, result.queries, result.failed) == (expected.model, expected.queries, 0)
    assert len(before - set(client.nthreads())) == 1


def test_a_worker_killed_during_a_scan_changes_nothing(client, small_tasks):
    def doom(die):
        from subcube.kernels import scan

        scan._scan = lambda *_: die()

    client.run(doom, dying(), workers=[victim := min(client.nthreads())])
    X, y = table()
    assert sc.FourierRegressor(executor=client).fit(X, y).model_ == sc.FourierRegressor().fit(X, y).model_
    assert victim not in client.nthreads()


def test_an_input_that_kills_its_worker_fails_alone(client, caplog):
    oracle = sc.Oracle(numbering(5, dying()), 6, 64, executor=client)
    np.testing.assert_array_equal(oracle.ask(ROWS), np.where(NUMBERS == 5, np.nan, NUMBERS))
    assert (oracle.queries, oracle.failed) == (64, 1)
    assert "it killed its worker. Its input: x0, x2." in caplog.text


def test_queries_that_share_a_process_with_a_killer_are_not_blamed():
    quick = numbering(5, dying())
    with local_cluster(1, threads=8) as client:
        oracle = sc.Oracle(lambda X: time.sleep(0.05) or quick(X), 6, 64, executor=client)
        oracle.ask(ROWS[:4])
        before = tasks_run(client)
        oracle.ask(ROWS[16:])
        assert tasks_run(client) == before + 1  # brief calls travel together
        np.testing.assert_array_equal(oracle.ask(ROWS), np.where(NUMBERS == 5, np.nan, NUMBERS))


@pytest.mark.parametrize("timeout", [None, 2])
def test_an_input_that_hangs_fails_alone_and_frees_its_thread(client, monkeypatch, caplog, timeout):
    monkeypatch.setattr(spread, "PATIENCE", 1.0)
    monkeypatch.setattr(spread, "_TIMES_THE_SLOWEST", 1)
    one = client.get_executor(workers=[min(client.nthreads())] if timeout else None)
    oracle = sc.Oracle(numbering(41, lambda: time.sleep(3600)), 6, 64, executor=one, timeout=timeout)
    np.testing.assert_array_equal(oracle.ask(ROWS), np.where(NUMBERS == 41, np.nan, NUMBERS))
    assert oracle.failed == 1 and "it hung" in caplog.text


def test_the_time_limit_stops_new_queries_and_keeps_those_begun(client):
    oracle = sc.Oracle(lambda X: time.sleep(1) or X[:, 0], 6, 64, executor=client, time_limit=0.8)
    oracle.ask(ROWS)
    assert oracle.failed == 0 and 0 < oracle.queries <= 8


def test_an_interrupt_ends_the_calls_and_starts_no_more(client, tmp_path, monkeypatch):
    def spin(X):
        (mark := tmp_path / str(X.tolist())).touch()
        try:
            while not (tmp_path / "mended").exists():
                time.sleep(0.01)
            return X[:, 0]
        finally:
            mark.unlink()

    def interrupt(*_):
        if len(list(tmp_path.iterdir())) == 2:
            raise KeyboardInterrupt

    oracle = sc.Oracle(spin, 6, 64, executor=client)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(spread.Spreader, "_watch", interrupt)
        oracle.ask(ROWS)
    assert Workers(executor=client).map(abs, [-1] * 8) == [1] * 8
    until(lambda: not list(tmp_path.iterdir()))
    (tmp_path / "mended").touch()
    assert oracle.queries == 0 and oracle.ask(ROWS[:4]).tolist() == [0, 1, 0, 1]


def test_a_killed_client_resumes_from_its_journal(client, tmp_path, run):
    (tmp_path / "inputs").write_text("\n".join("abcdefghijkl"))
    (tmp_path / "slow_box.py").write_text(
        "import os, time\n"
        "def box(X):\n"
        f"    with open({str(tmp_path / 'calls')!r}, 'a') as file:\n"
        "        file.writelines(''.join(map(str, row)) + '\\n' for row in X.astype(int))\n"
        f"    if os.path.getsize(file.name) > 400 and not os.path.exists(file.name + '.on'):\n"
        "        time.sleep(0.5)\n"
        "    return X[:, 0] * 2.0 + (X[:, 3] ^ X[:, 8]) + X.sum(axis=1) % 3\n"
    )
    path, calls = tmp_path / "journal", tmp_path / "calls"
    local = ["learn", "--function", f"{tmp_path}/slow_box.py:box", "--inputs", tmp_path / "inputs", "--json"]
    local += ["--budget", 150, "--learner", "pursuit"]
    words = [*local, "--journal", path, "--cluster", client.scheduler.address]
    with subprocess.Popen([sys.executable, "-m", "subcube", *map(str, words)]) as first:
        try:
            until(lambda: path.exists() and path.read_text().count("\n") > 25)
        finally:
            first.kill()
    until(lambda: not any(client.processing().values()))
    kept = path.read_text()
    recorded = {json.loads(line).get("x") for line in kept.splitlines()} - {None}
    calls.write_text("")
    (tmp_path / "calls.on").touch()
    resumed = json.loads(run(*words).stdout)
    assert 20 < len(recorded) < 150 and recorded.isdisjoint(calls.read_text().split())
    assert path.read_text().startswith(kept) and len(journal.read_table(path)["value"]) == resumed["queries"]
    assert resumed == json.loads(run(*local).stdout)


def test_commands_run_in_the_users_folder_and_a_hung_one_is_killed(client, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spread, "PATIENCE", 2.0)
    monkeypatch.setattr(spread, "_TIMES_THE_SLOWEST", 1)
    (tmp_path / "inputs").write_text("a\nb\nc\nd\n")
    (tmp_path / "box.sh").write_text(
        "case $a$b$c$d in 0110) echo $$ > pid; sleep 3600;; 1001) echo sorry >&2; exit 3;; esac; echo $a"
    )
    words = ["--inputs", "inputs", "--budget", 16, "--learner", "pursuit", "--json"]
    done = run("learn", "--command", "sh box.sh", *words, "--cluster", client.scheduler.address)
    assert json.loads(done.stdout)["failed"] == 2
    assert "status 3 (sorry)" in done.stderr and "Its input: b, c." in done.stderr
    pid = int((tmp_path / "pid").read_text())
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def test_workers_pack_the_pieces_of_a_data_set(client, tmp_path, run):
    X, y = table()
    frame = pl.DataFrame(X).with_columns(y=y)
    for number, part in enumerate(frame.iter_slices(200)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    for words in (["fit", tmp_path, "--target", "y"], ["decompose", tmp_path, "--ignore", "y"]):
        before = tasks_run(client)
        assert (
            run(*words, "--json", "--cluster", client.scheduler.address).stdout
            == run(*words, "--json").stdout
        )
        assert tasks_run(client) >= before + 3


def test_a_cluster_that_loses_its_workers_or_its_scheduler_ends_the_run(monkeypatch):
    from subcube.remote import dask

    monkeypatch.setattr(dask, "DESERTED_SECONDS", 0.2)
    monkeypatch.setattr(dask, "_LOOK_SECONDS", 0.1)
    with local_cluster(0) as client:
        counts = iter([{"gone": 1}])
        monkeypatch.setattr(client, "nthreads", lambda **_: next(counts, {}))
        with pytest.raises(sc.SubcubeError, match="no worker"):
            Workers(executor=client).map(abs, [1, 2])
        monkeypatch.undo()
        threading.Timer(0.3, client.cluster.close).start()
        with pytest.raises(sc.SubcubeError, match="scheduler has gone"):
            sc.learn(numbering(), 6, executor=client)
    with pytest.raises(sc.SubcubeError, match="closed"):
        sc.learn(numbering(), 6, executor=client)


def test_an_address_that_does_not_answer_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = run("fit", tmp_path / "t.csv", "--cluster", address)
    assert done.exit_code == 2 and f"Cannot reach a Dask scheduler at {address}" in done.stderr


@pytest.mark.parametrize("address", ["", "scheduler", ":1234", "tcp://", "127.0.0.1:0", "127.0.0.1:99999"])
def test_an_address_needs_a_host_and_a_port(run, monkeypatch, address):
    monkeypatch.setitem(sys.modules, "distributed", None)  # so that nothing can be dialled
    done = run("fit", "t.csv", "--cluster", address)
    assert done.exit_code == 2 and "needs a host and a port" in done.stderr


def test_the_option_names_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "subcube[dask]" in run("fit", "t.csv", "--cluster", "127.0.0.1:1").stderr
