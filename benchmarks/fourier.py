"""Table fits: accuracy, size, robustness and speed, against LightGBM, scikit-learn and fht-cpu."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from math import comb
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import DATA, geometric_mean, lightgbm_pair, nmse, print_table, timed
from benchmarks.tasks import noisy, poly
from subcube.models.bits import BitMatrix

SEEDS = (101, 102, 103)


def tables() -> Iterator[tuple[str, Any, Any]]:
    """Load the public tables of two-valued inputs."""
    import pandas as pd

    for path in sorted((DATA / "fitness").glob("*.csv*")):
        frame = pd.read_csv(path).dropna(subset="fitness")
        inputs = frame.iloc[:, 1:-1]
        if inputs.nunique().max() == 2:
            yield path.name.split(".")[0], inputs.eq(inputs.max()).to_numpy(), frame["fitness"].to_numpy()
    for path in sorted((DATA / "games").glob("*.npz")):
        with np.load(path) as game:
            yield path.stem, game["coalitions"], game["values"]
    for path in sorted((DATA / "software").glob("*.csv")):
        values = pd.read_csv(path, sep=None, engine="python").to_numpy(float)
        yield path.stem.split("_")[0], values[:, :-1] == 1, values[:, -1]


def splits(rows: int, seeds: tuple[int, ...] = SEEDS) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Draw training and test rows from each table that has enough."""
    for name, X, y in tables():
        if len(y) > 1.1 * rows:
            orders = [np.random.default_rng(seed).permutation(len(y)) for seed in seeds]
            yield name, [(X[o[:rows]], y[o[:rows]], X[o[rows:]], y[o[rows:]]) for o in orders]


def _error(model: Any, X: Any, y: Any, test_X: Any, test_y: Any) -> float:
    return nmse(model.fit(X, y).predict(test_X), test_y)


def accuracy() -> None:
    """Unexplained variance on unseen rows; each cell is a geometric mean over the seeds."""
    for rows in (200, 1000):
        lines = []
        for name, cases in splits(rows):
            runs = []
            for seed, (X, y, *test) in zip(SEEDS, cases, strict=True):
                rng, model, dirty = np.random.default_rng(seed), sc.FourierRegressor(), y.copy()
                dirty[: rows // 10] = rng.normal(y.mean(), 100 * y.std(), rows // 10)
                ours = _error(model, X, y, *test)
                peer = min(_error(each, X, y, *test) for each in lightgbm_pair())
                small = _error(sc.FourierRegressor(max_terms=50), X, y, *test)
                robust = _error(sc.FourierRegressor(), X, dirty, *test)
                runs.append([model.model_.size, ours, peer, ours / peer, small / ours, robust / ours])
            size, *means = map(geometric_mean, zip(*runs, strict=True))
            lines.append([name, round(size), *means[:3], max(run[3] for run in runs), *means[3:]])
        columns = list(zip(*lines, strict=True))
        overall = [geometric_mean(columns[4], floor=0.1), "", *map(geometric_mean, columns[6:])]
        header = ["Table", "Terms", "subcube", "LightGBM", "Ratio", "Worst seed", "50 terms", "Outliers"]
        print_table(f"From {rows:,} rows", header, [*lines, ["Geometric mean", "", "", "", *overall]])


def recovery() -> None:
    """Exact recovery of 100 terms on 100 inputs from 2,048 rows, and no terms from noise."""

    def exact(seed: int, outliers: float) -> bool:
        truth, X = poly(100, seed), np.random.default_rng(seed).random((2048, 100)) < 0.5
        fitted = sc.FourierRegressor().fit(X, noisy(truth.predict, seed, outliers=outliers)(X))
        return set(fitted.model_.terms) == set(truth.terms)

    def constant(seed: int, rows: int, inputs: int) -> bool:
        rng = np.random.default_rng(seed)
        X, y = rng.random((rows, inputs)) < 0.5, rng.normal(size=rows)
        return sc.FourierRegressor().fit(X, y).model_.degree == 0

    lines = [[f"Exact, {p:.0%} outliers", sum(exact(s, p) for s in range(100, 120)), 20] for p in (0, 0.1)]
    for shape in ((200, 12), (1000, 40), (5000, 20)):
        lines.append(
            [
                f"No term from noise, {shape[0]:,} by {shape[1]}",
                sum(constant(s, *shape) for s in range(100)),
                100,
            ]
        )
    print_table("Recovery", ["Task", "Runs that succeed", "Runs"], lines)


def logic() -> None:
    """Test accuracy on the PLA tables, fitted to the training file."""

    def read(path: Path) -> tuple[Any, Any]:
        lines = [line.replace(" ", "") for line in path.read_text().splitlines() if line[:1] in ("0", "1")]
        table = np.array([list(line) for line in lines]) == "1"
        return table[:, :-1], table[:, -1]

    def line(path: Path) -> list[Any]:
        train, test = read(path), read(path.with_name(path.name.replace("train", "test")))
        ours = sc.FourierClassifier().fit(*train)
        peer = max(each.fit(*train).score(*test) for each in lightgbm_pair(classify=True))
        return [path.name.split(".")[0], ours.model_.size, f"{ours.score(*test):.2%}", f"{peer:.2%}"]

    paths = sorted((DATA / "logic").glob("*.train.pla"))
    print_table("Logic", ["Table", "Terms", "subcube", "LightGBM"], map(line, paths))


def least_squares(X: Any, y: Any, order: int) -> float:
    """Give the R^2 of plain least squares on every parity up to an order."""
    terms = [term for degree in range(order + 1) for term in combinations(range(X.shape[1]), degree)]
    design = 2.0 * BitMatrix.from_rows(X).parities(terms).to_rows() - 1
    return 1 - nmse(design @ np.linalg.lstsq(design, y)[0], y)


def orders() -> None:
    """Variance explained by order on the whole of CR6261."""
    X, y = next((X, y) for name, X, y in tables() if "CR6261" in name)
    print_table("CR6261", ["Order", "R^2"], ([order, least_squares(X, y, order)] for order in (1, 2, 3, 4)))


def fit_time() -> None:
    """Whole fits on one thread, against LightGBM's 500 trees and against a Lasso on degree-3 features."""
    from sklearn.linear_model import LassoCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    def seconds(model: Any, X: Any, y: Any, repeats: int = 2) -> float:
        return timed(lambda: model.fit(X, y), repeats)[0]

    lines, ours, peer = [], sc.FourierRegressor(n_jobs=1), lightgbm_pair()[1]
    for rows in (200, 1000):
        times = np.array(
            [[seconds(m, *cases[0][:2]) for m in (ours, peer)] for _, cases in splits(rows, SEEDS[:1])]
        )
        means, ratios = [geometric_mean(column) for column in times.T], times[:, 0] / times[:, 1]
        lines.append([f"Tables, {rows:,} rows; LightGBM", *means, means[0] / means[1], ratios.max()])
    X = np.random.default_rng(0).random((2000, 40)) < 0.5
    y = noisy(poly(40, 0, terms=30, degrees=(1, 3)).predict, 0, sd=1.0)(X)
    lasso = make_pipeline(PolynomialFeatures(3, interaction_only=True), LassoCV())
    pair = seconds(ours, X, y), seconds(lasso, 2.0 * X - 1, y, 1)
    lines.append(["2,000 by 40; degree-3 LassoCV", *pair, pair[0] / pair[1], ""])
    print_table("Fit time", ["Case; peer", "subcube, s", "Peer, s", "Ratio", "Worst table"], lines)


def kernels() -> None:
    """The scan against NumPy, and the dense transform against fht-cpu."""
    import fht_cpu

    from subcube.kernels.scan import best_parities
    from subcube.workers import Workers

    rng = np.random.default_rng(0)
    words, signs = rng.integers(0, 2**64, (400, 64), np.uint64), rng.integers(0, 2**64, 64, np.uint64)

    def with_numpy() -> int:
        later = ((words[j + 1 :] ^ (words[i] ^ words[j] ^ signs)) for i, j in combinations(range(399), 2))
        return max(np.abs(4096 - 2 * np.bitwise_count(x).sum(axis=1, dtype=np.int32)).max() for x in later)

    slow, best = timed(with_numpy)
    lines = [["NumPy", comb(400, 3) / slow, 1.0]]
    for jobs in (1, 2):
        fast, (_, scores) = timed(
            lambda jobs=jobs: best_parities(words, signs, 4096, 3, 1500, Workers(jobs)), 20
        )
        assert scores[0] == best
        lines.append([f"subcube, {jobs} of 2 cores", comb(400, 3) / fast, slow / fast])
    print_table(
        "Scan of degree 3, 400 inputs, 4,096 rows", ["Code", "Candidates a second", "Against NumPy"], lines
    )

    def transform(power: int) -> list[Any]:
        values = rng.normal(size=2**power)
        scratch = values.copy()
        jobs = (
            lambda: sc.walsh_hadamard(values, n_jobs=1),
            lambda: fht_cpu.fht(values, inplace=False),
            lambda: fht_cpu.fht(scratch),
        )
        return [f"2^{power}", *(1e3 * timed(job, 15)[0] for job in jobs)]

    header = ["Values", "subcube, ms", "fht-cpu into a new array, ms", "fht-cpu in place, ms"]
    print_table("Dense transform, one core", header, map(transform, (20, 24)))


def _grown(rows: int) -> list[Any]:
    import resource

    rng, truth = np.random.default_rng(0), poly(100, 0)
    X = rng.integers(2, size=(rows, 100), dtype=bool)
    y = truth.predict(X) + rng.normal(size=rows)
    sc.FourierRegressor().fit(X[:5000], y[:5000])
    seconds, fitted = timed(lambda: sc.FourierRegressor().fit(X, y))
    same = set(fitted.model_.terms) - {()} == set(truth.terms)
    return [f"{rows:,}", seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, same]


def growth() -> None:
    """A noisy polynomial of 100 terms on 100 inputs, each size in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table("Growth", ["Rows", "Seconds", "Peak MB", "True terms"], pool.map(_grown, (10**5, 10**6)))


def start() -> None:
    """Whole commands, against the imports that they cannot avoid."""

    def seconds(*arguments: str, repeats: int = 5, **environment: str) -> float:
        options: dict[str, Any] = {"check": True, "capture_output": True, "env": os.environ | environment}
        return timed(lambda: subprocess.run([sys.executable, *arguments], **options), repeats)[0]

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "small.csv")
        lines = (Path(__file__).parents[1] / "examples" / "gcc_sizes.csv").read_text().splitlines()
        table.write_text("\n".join(lines[:201]))
        fit = ["-m", "subcube", "fit", str(table), "--target", "bytes"]
        numpy, numba = seconds("-c", "import numpy"), seconds("-c", "import numba")
        cases = [
            ("subcube --help; import numpy", seconds("-m", "subcube", "--help"), numpy),
            ("fit of 200 rows by 36; import numba", seconds(*fit), numba),
            ("The same, first ever", seconds(*fit, repeats=1, NUMBA_CACHE_DIR=folder), numba),
        ]
    print_table(
        "Start-up", ["Command; baseline", "Seconds", "Baseline", "Ratio"], ([*c, c[1] / c[2]] for c in cases)
    )


BENCHMARKS = {
    job.__name__: job for job in (accuracy, recovery, logic, orders, fit_time, kernels, growth, start)
}
