"""The exhaustive scan, on cores and on a GPU, alone and inside whole fits. All of these are timings."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from math import comb
from typing import Any

import numpy as np

import subcube as sc
from benchmarks import tasks
from benchmarks.common import print_table, timed
from subcube.kernels import scan, scan_cuda
from subcube.kernels.halves import Halves
from subcube.workers import ALL_CORES, Workers

ROWS, KEEP = 4096, 1024


def on_gpu(benchmark: Callable[[str], None]) -> Callable[[], None]:
    """Hand the benchmark the card's name, or say why it is skipped."""

    @wraps(benchmark)
    def run() -> None:
        try:
            scan_cuda.require_gpu()
        except sc.SubcubeError as error:
            print(f"\nSkipped {benchmark.__name__}. {error}")
            return
        import cupy

        benchmark(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())

    return run


def columns(inputs: int, rows: int = ROWS) -> tuple[Any, Any]:
    """Draw packed inputs and signs."""
    words = np.random.default_rng(inputs).integers(0, 2**64, (inputs + 1, rows // 64), np.uint64)
    return words[:-1], words[-1]


def numpy_scan(words: Any, signs: Any) -> int:
    """Find the best score at degree 4: each pair against the pairs below it, in pieces that fit the cache."""
    pairs = Halves(len(words), 2).members(np.arange(comb(len(words), 2)), 2)
    packed, best = words[pairs[:, 0]] ^ words[pairs[:, 1]], 0
    for (first, _), right in zip(pairs, packed ^ signs, strict=True):
        for start in range(0, comb(first, 2), 1024):
            lefts = packed[start : min(start + 1024, comb(first, 2))]
            differ = np.bitwise_count(lefts ^ right).sum(axis=1, dtype=np.int16)
            best = max(best, ROWS - 2 * int(differ.min()), 2 * int(differ.max()) - ROWS)
    return best


def cores() -> None:
    """Compare the CPU kernel with NumPy, and one core with several."""
    small, large = columns(100), columns(400)
    seconds, best = timed(partial(numpy_scan, *small), 3)
    assert best == scan.best_parities(*small, ROWS, 4, KEEP)[1][0]
    rates = {"NumPy `bitwise_count`, 1 core": comb(100, 4) / seconds}
    for jobs in sorted({1, 2, ALL_CORES.count}):
        seconds, _ = timed(partial(scan.best_parities, *large, ROWS, 4, KEEP, Workers(jobs)), 3)
        rates[f"subcube, n_jobs={jobs}"] = comb(400, 4) / seconds
    numpy, one, *_ = rates.values()
    print_table(
        f"The scan on cores: degree 4, {ROWS:,} rows",
        ["Method", "Candidates a second", "Times NumPy", "Times one core"],
        ([name, rate, rate / numpy, rate / one] for name, rate in rates.items()),
    )


def half_precision_rates(side: int = 16384) -> Iterator[list[Any]]:
    """Time cuBLAS on matrices of signs that are already on the GPU."""
    import cupy

    rng = np.random.default_rng(0)
    lefts, rights = (cupy.asarray(np.float16([-1, 1])[rng.integers(0, 2, (side, ROWS))]) for _ in range(2))
    for name, finish in (
        ("and row maximum", lambda scores: scores.max(axis=1)),
        ("alone", lambda scores: scores[0]),
    ):
        seconds, _ = timed(lambda finish=finish: finish(lefts.dot(rights.T)).get(), 20)
        yield [f"Half-precision product {name}", "", "", ROWS, seconds, side**2 / seconds]


@on_gpu
def kernel(card: str) -> None:
    """Time whole scans, from the host's arrays to its list of the best, against a half-precision product."""

    def rates() -> Iterator[list[Any]]:
        for inputs, degree, rows in [
            (1000, 4, ROWS),
            (1000, 4, 2048),
            (300, 4, ROWS),
            (5000, 3, ROWS),
            (400, 5, ROWS),
            (100, 7, ROWS),
        ]:
            seconds, _ = timed(
                partial(scan_cuda.best_parities, *columns(inputs, rows), rows, degree, KEEP), 5
            )
            yield ["subcube", inputs, degree, rows, seconds, comb(inputs, degree) / seconds]
        yield from half_precision_rates()

    header = ["Method", "Inputs", "Degree", "Rows", "Seconds", "Candidates a second"]
    print_table(f"The scan on one {card}", header, rates())


def fit(inputs: int, seed: int, **options: Any) -> tuple[float, set[Any], set[Any]]:
    """Fit `poly` with 10% outliers; give the time, the terms found and the true ones."""
    truth = tasks.poly(inputs, seed)
    X = np.random.default_rng(seed).random((ROWS, inputs)) < 0.5
    y = tasks.noisy(truth.predict, seed, outliers=0.1)(X)
    seconds, fitted = timed(lambda: sc.FourierRegressor(**options).fit(X, y))
    return seconds, {term for term, value in fitted.model_.terms.items() if value}, set(truth.terms)


@on_gpu
def recovery(card: str) -> None:
    """Recover `poly` among 1,000 inputs. The first fit of a process also loads the compiled kernels."""
    fits = ((seed, *fit(1000, seed, device="cuda")) for seed in range(101, 111))
    print_table(
        f"`poly`, 1,000 inputs, {ROWS:,} rows, 10% outliers, on one {card}",
        ["Seed", "Seconds", "Terms missed", "False terms"],
        ([seed, seconds, len(true - found), len(found - true)] for seed, seconds, found, true in fits),
    )


@on_gpu
def speedup(card: str) -> None:
    """Make the same fit on the GPU and on every core, which takes half a minute a seed on 16."""

    def compare(seed: int) -> list[Any]:
        gpu, found, true = fit(1000, seed, device="cuda")
        cpu, same, _ = fit(1000, seed, scan_degree=4)
        return [seed, cpu, gpu, cpu / gpu, found == same, found == true]

    fit(100, 0, device="cuda")  # loads the compiled kernels
    print_table(
        f"`poly`, 1,000 inputs, {ROWS:,} rows, 10% outliers: one {card} against {ALL_CORES.count} cores",
        ["Seed", "CPU seconds", "GPU seconds", "Times faster", "Same terms", "True terms"],
        map(compare, (101, 102, 103)),
    )


BENCHMARKS = {"cores": cores, "kernel": kernel, "recovery": recovery, "speedup": speedup}
