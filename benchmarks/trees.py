"""Optimal trees against pystreed, and the tree learner against LightGBM."""

import csv
import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import DATA, geometric_mean, lightgbm_pair, print_table, timed
from benchmarks.tasks import noisy

COUNTED = 0.1  # seconds that the peer must take for a case to count in the mean
REGRESSIONS = ["anneal", "diabetes", "heart-cleveland", "kr-vs-kp", "primary-tumor", "tic-tac-toe"]
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"}


def optima() -> list[tuple[str, int, int]]:
    """List each set and depth with its fewest errors, shallowest first."""
    with (DATA / "trees" / "optima.csv").open() as file:
        rows = [(row["dataset"], int(row["depth"]), int(row["errors"])) for row in csv.DictReader(file)]
    return sorted(rows, key=lambda row: row[1])


def table(name: str) -> tuple[Any, Any]:
    stored = np.load(DATA / "trees" / f"{name}.npz")
    return stored["X"].astype(np.int32), stored["y"].astype(np.int32)


def _fit_time(estimator: Any, X: Any, y: Any) -> float:
    """Time a fit; a short one, at its best of three."""
    seconds, _ = timed(lambda: estimator.fit(X, y))
    return min(seconds, timed(lambda: estimator.fit(X, y), 2)[0]) if seconds < 0.3 else seconds


@cache
def _peer(name: str, depth: int) -> tuple[float, int]:
    from pystreed import STreeDClassifier

    peer = STreeDClassifier(max_depth=depth, cost_complexity=0)
    return _fit_time(peer, *table(name)), peer.get_n_leaves()


def ours_on_optima() -> list[tuple[float, int]]:
    """Give the time and the leaves for every case, having checked its errors."""
    sc.OptimalTreeClassifier(n_jobs=1).fit(*table("anneal"))
    results = []
    for name, depth, errors in optima():
        (X, y), tree = table(name), sc.OptimalTreeClassifier(depth, n_jobs=1)
        results.append((_fit_time(tree, X, y), tree.model_.size))
        assert tree.is_optimal_ and (tree.predict(X) != y).sum() == errors, (name, depth)
    return results


def _elsewhere(call: str, **variables: str) -> Any:
    """Run a function of this file in a new process."""
    code = f"import json, benchmarks.trees as trees; print(json.dumps(trees.{call}))"
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables))


def speed() -> None:
    """Time: the whole `fit` on one thread, also with the compiler held to AVX2."""
    rows, ratios = [], []
    cases = zip(optima(), ours_on_optima(), _elsewhere("ours_on_optima()", **_AVX2), strict=True)
    for (name, depth, errors), (ours, leaves), (avx2, _) in cases:
        peer, its_leaves = _peer(name, depth)
        rows.append([name, depth, errors, f"{leaves} / {its_leaves}", peer, ours, peer / ours, peer / avx2])
        ratios.append((depth, peer, peer / ours, peer / avx2))
    header = [
        "Set",
        "Depth",
        "Errors",
        "Leaves, ours / pystreed",
        "pystreed (s)",
        "Ours (s)",
        "Ratio",
        "AVX2",
    ]
    print_table("Optimal classification trees", header, rows)
    means = []
    for depth in (3, 4, 5):
        counted = np.array([ratio[2:] for ratio in ratios if ratio[0] == depth and ratio[1] > COUNTED])
        means.append([depth, len(counted), *map(geometric_mean, counted.T), counted[:, 0].min()])
    print_table(
        f"Where pystreed takes over {COUNTED} s", ["Depth", "Cases", "Mean ratio", "AVX2", "Least"], means
    )


def regression() -> None:
    """Time: regression trees of depth 4, on the same inputs with a numeric target."""
    from pystreed import STreeDRegressor

    sc.OptimalTreeRegressor(n_jobs=1).fit(*table("anneal"))
    rows = []
    for name in REGRESSIONS:
        (X, labels), rng = table(name), np.random.default_rng(0)
        y = 2 * labels + X @ rng.normal(0, 0.2, X.shape[1]) + rng.normal(0, 0.3, len(X))
        pair = STreeDRegressor(max_depth=4, cost_complexity=0), sc.OptimalTreeRegressor(4, n_jobs=1)
        peer, ours = (_fit_time(tree, X, y) for tree in pair)
        rows.append(
            [name, *(f"{((tree.predict(X) - y) ** 2).sum():.4f}" for tree in pair), peer, ours, peer / ours]
        )
    rows.append(["Geometric mean", "", "", "", "", geometric_mean(r[5] for r in rows if r[3] > COUNTED)])
    print_table(
        "Optimal regression trees",
        ["Set", "pystreed's loss", "Ours", "pystreed (s)", "Ours (s)", "Ratio"],
        rows,
    )


def threads() -> None:
    """Time: two threads against one, and how closely a time limit is kept."""
    sc.OptimalTreeClassifier().fit(*table("anneal"))
    rows = []
    for name, depth in (("german-credit", 5), ("diabetes", 5), ("ionosphere", 4), ("splice-1", 4)):
        one, two = (_fit_time(sc.OptimalTreeClassifier(depth, n_jobs=k), *table(name)) for k in (1, 2))
        rows.append([name, depth, one, two, one / two])
    print_table("Threads", ["Set", "Depth", "One (s)", "Two (s)", "Ratio"], rows)
    print_table("Time limits", ["Set", "Depth", "Limit (s)", "Taken (s)", "Errors", "CART's"], _limits())


def _limits() -> Iterator[list[Any]]:
    from sklearn.tree import DecisionTreeClassifier

    for name, depth, limit in (("german-credit", 7, 0.2), ("german-credit", 7, 2.0), ("splice-1", 5, 1.0)):
        (X, y), tree = table(name), sc.OptimalTreeClassifier(depth, time_limit=limit)
        greedy = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
        seconds = timed(lambda: tree.fit(X, y))[0]  # noqa: B023
        yield [name, depth, limit, seconds, *(int((each.predict(X) != y).sum()) for each in (tree, greedy))]


def million_rows(peer: bool) -> list[Any]:
    """Fit depth 3 to a million rows; give the seconds, the errors and this process's peak in GB."""
    from pystreed import STreeDClassifier

    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(10**6, 100), dtype=np.int32)
    y = (task(100, 0, depth=5).predict(X) > 0).astype(np.int32) ^ (rng.random(len(X)) < 0.1)
    tree = STreeDClassifier(max_depth=3, cost_complexity=0) if peer else sc.OptimalTreeClassifier(n_jobs=1)
    tree.fit(X[:1000], y[:1000])
    seconds, _ = timed(lambda: tree.fit(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return [seconds, int((tree.predict(X) != y).sum()), peak]


def million() -> None:
    """Time and memory, slow: 1,000,000 rows by 100 inputs at depth 3."""
    rows = ([name, *_elsewhere(f"million_rows({name != 'subcube'})")] for name in ("subcube", "pystreed"))
    print_table("A million rows", ["", "Seconds", "Errors", "Peak GB, with 0.4 of input"], rows)


def task(n: int, seed: int, depth: int = 6) -> Any:
    """Draw a complete tree on random inputs, with leaves of -1 or +1."""
    rng = np.random.default_rng([seed, n, depth])

    def splits(above: list[int]) -> list[int]:
        if len(above) == depth:
            return [-1]
        variable = int(rng.choice(np.setdiff1d(np.arange(n), above)))
        return [variable, *splits([*above, variable]), *splits([*above, variable])]

    return sc.Tree(splits([]), rng.choice([-1.0, 1.0], 2**depth), n)


def queries() -> None:
    """Accuracy: a depth-6 tree on 64 inputs, from queries, over ten seeds."""
    test = np.random.default_rng(1).random((20_000, 64)) < 0.5

    def trial(name: str, seed: int, budget: int, flips: float) -> tuple[float, int]:
        truth = task(64, seed)
        function = noisy(truth.predict, seed, flips=flips)
        if name == "LightGBM":
            X = np.random.default_rng(seed).random((budget, 64)) < 0.5
            models, spent = [model.fit(X, function(X)) for model in lightgbm_pair(classify=True)], budget
        else:
            learner = sc.learners.InfluenceTree() if name == "InfluenceTree" else None
            result = sc.learn(function, 64, budget, learner, seed=seed)
            models, spent = [result.model], result.queries
        return min(np.mean(np.sign(model.predict(test)) != truth.predict(test)) for model in models), spent

    def rows() -> Iterator[list[Any]]:
        for flips, budget in ((0.0, 2048), (0.1, 8192)):
            for name in ("default", "InfluenceTree", "LightGBM"):
                wrong, spent = np.array([trial(name, seed, budget, flips) for seed in range(100, 110)]).T
                yield [
                    flips,
                    budget,
                    name,
                    (wrong < 0.01).sum(),
                    f"{np.median(wrong):.2%}",
                    f"{wrong.max():.2%}",
                    int(np.median(spent)),
                ]

    header = ["Flipped", "Budget", "Learner", "Seeds under 1%", "Median wrong", "Worst", "Median queries"]
    print_table("Learning a tree from queries", header, rows())


BENCHMARKS = {
    "speed": speed,
    "regression": regression,
    "threads": threads,
    "million": million,
    "queries": queries,
}
