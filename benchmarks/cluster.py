"""Scaling on Dask, with worker processes on loopback; and memory on a large Parquet data set."""

import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from math import comb
from pathlib import Path
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import print_table, timed
from benchmarks.tasks import noisy, poly
from subcube.kernels.scan import best_parities
from subcube.models.bits import BitMatrix, unpack
from subcube.workers import SERIAL, Workers

WAIT = 0.05


@contextmanager
def local_cluster(workers: int, threads: int = 1) -> Iterator[Any]:
    """Start a scheduler and worker processes that listen on loopback alone, with no dashboard."""
    from distributed import Client, LocalCluster

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            memory_limit=None,
            local_directory=folder,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _waiting(function: Any, X: Any) -> Any:
    time.sleep(WAIT * len(X))
    return function(X)


def _scan_of(inputs: int) -> Any:
    words = np.random.default_rng(0).integers(2**64, size=(inputs + 1, 32), dtype=np.uint64)
    return partial(best_parities, words[1:], words[0], 2048, 4, 1000)


def _load_kernels() -> None:
    _scan_of(8)(SERIAL)
    poly(8, 0, 2).predict(np.zeros((1, 8), bool))


def _learn(budget: int, executor: Any, wait: bool = True) -> Any:
    function = noisy(poly(30, 5, terms=20, degrees=(1, 3)).predict, 5, sd=0.5)
    return sc.learn(partial(_waiting, function) if wait else function, 30, budget, executor=executor)


def speedups(seconds: float = 60, budget: int = 2048) -> None:
    """Time queries on 32 worker threads, and a scan on two workers, each against one.

    The queries' baseline mostly sleeps, so it runs beside the two scans.
    """
    _learn(budget, None, wait=False)
    _load_kernels()
    rate = comb(500, 4) / timed(partial(_scan_of(500), SERIAL), 2)[0]
    scan = _scan_of(inputs := round((24 * rate * seconds) ** 0.25 + 1.5))
    with ThreadPoolExecutor(1) as beside:
        baseline = beside.submit(timed, partial(_learn, budget, None))
        one_core, expected = timed(partial(scan, SERIAL))
        with local_cluster(2) as client:
            client.run(_load_kernels)
            two_workers, found = timed(partial(scan, Workers(executor=client)))
        one_thread, local = baseline.result()
    with local_cluster(2, 16) as client:
        client.run(_load_kernels)
        _learn(budget, client, wait=False)
        threads, spread = timed(partial(_learn, budget, client))
        oracle = sc.Oracle(partial(_waiting, poly(30, 5).predict), 30, budget, executor=client)
        asking = timed(partial(oracle.ask, oracle.fresh(budget, np.random.default_rng(0))))[0]
    same = all(map(np.array_equal, expected, found))
    rows = [
        (f"Scan of degree 4, {inputs:,} inputs", "2 x 1", one_core, two_workers, same),
        (f"`learn`, {local.queries:,} queries", "2 x 16", one_thread, threads, local.model == spread.model),
        ("As many queries alone, against the sum of their waits", "2 x 16", WAIT * budget, asking, ""),
    ]
    print_table(
        f"Speed-up on Dask (a query waits {1000 * WAIT:g} ms)",
        ["Job", "Workers x threads", "One thread (s)", "Cluster (s)", "Speed-up", "Same result"],
        [(*row[:4], row[2] / row[3], row[4]) for row in rows],
    )


def _nothing(item: Any, *shared: Any) -> Any:
    return item


def overheads(tasks: int = 500) -> None:
    """Measure what limits scaling: the cost of a task, of a round, and of moving bytes."""
    rng = np.random.default_rng(0)
    with local_cluster(2) as client:
        client.run(_load_kernels)
        spread = partial(Workers(executor=client).map, _nothing)
        oracle = sc.Oracle(partial(np.sum, axis=1), 100, tasks, batch_size=1, executor=client)
        spread(range(8))
        figures = []
        for job in (partial(spread, range(tasks)), partial(oracle.ask, oracle.fresh(tasks, rng))):
            started = time.process_time()
            wall = timed(job)[0]
            figures += [1000 * wall / tasks, 1000 * (time.process_time() - started) / tasks]
        data = rng.random(2**23)
        first, second = (timed(partial(spread, range(8), data))[0] for _ in range(2))
        rows = [
            ("An empty task (ms)", figures[0]),
            ("Of which in the client and the scheduler (ms of CPU)", figures[1]),
            ("An instant query (ms)", figures[2]),
            ("Of which in the client and the scheduler (ms of CPU)", figures[3]),
            ("A round of two tasks (ms)", 1000 * timed(partial(spread, range(2)), 10)[0]),
            ("Shared data delivered (MB/s, over both workers)", 2 * data.nbytes / 1e6 / first),
            ("A round on 67 MB that the workers already have (ms)", 1000 * second),
        ]
    print_table("Costs on two one-thread workers", ["What", "Measured"], rows)


def write_parts(folder: Path, model: Any, rows: int, part: int = 2**19) -> None:
    """Write uniform inputs, as booleans, bytes and 64-bit integers in turn, and the model's noisy output."""
    import polars as pl

    rng = np.random.default_rng(1)
    for number, first in enumerate(range(0, rows, part)):
        count = min(part, rows - first)
        flags = unpack(rng.integers(2**64, size=(model.inputs, -(-count // 64)), dtype=np.uint64), count)
        columns = {f"x{i}": on.astype((bool, np.int8, np.int64)[i % 3]) for i, on in enumerate(flags)}
        y = model.evaluate(BitMatrix.from_rows(flags.T)) + rng.normal(size=count)
        pl.DataFrame(columns | {"y": y}).write_parquet(folder / f"part-{number}.parquet", compression="lz4")


_MEASURED = "import atexit, sys; from subcube.cli.main import main\n" + (
    "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
)


def _gigabytes(status: str) -> float:
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def memory(rows: int = 20_000_000) -> None:
    """Fit 100 terms of degree up to 4 from Parquet files, and record each process's peak memory (Linux)."""
    truth = poly(100, 7)

    def fitted(folder: str, workers: int) -> list[Any]:
        with local_cluster(workers) if workers else nullcontext() as client:
            command = [
                sys.executable,
                "-c",
                _MEASURED,
                "fit",
                folder,
                "--target",
                "y",
                "-o",
                f"{folder}/_model",
            ]
            command += ["--cluster", client.scheduler.address] if client else []
            seconds, done = timed(partial(subprocess.run, command, capture_output=True, text=True))
            peaks = client.run(Path("/proc/self/status").read_text).values() if client else []
        assert done.returncode == 0, done.stderr
        found = set(sc.load(f"{folder}/_model").terms) - {()}
        return [
            f"{workers} workers" if workers else "Locally",
            seconds,
            _gigabytes(done.stderr),
            max(map(_gigabytes, peaks), default=""),
            _gigabytes(Path("/proc/self/status").read_text()) if workers else "",
            f"{len(found & set(truth.terms))} of {truth.size}",
            len(found - set(truth.terms)),
        ]

    with tempfile.TemporaryDirectory() as folder:
        write_parts(Path(folder), truth, rows)
        print_table(
            f"`subcube fit` on {rows:,} rows by 100 inputs",
            [
                "Where",
                "Seconds",
                "Command (GB)",
                "Largest worker (GB)",
                "Scheduler (GB)",
                "True terms",
                "Others",
            ],
            (fitted(folder, workers) for workers in (0, 2)),
        )


BENCHMARKS = {"speedups": speedups, "overheads": overheads, "memory": memory}
