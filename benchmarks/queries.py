"""Learning black boxes: queries, accuracy and CPU time. `peers` and `time` need shapiq's `sparse` extra."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import subcube as sc
from benchmarks import query_peers
from benchmarks.common import geometric_mean, nmse, print_table
from benchmarks.query_tasks import decision_tree, flipped, game
from benchmarks.tasks import noisy, poly

SEEDS = range(200, 210)
EXACT = 1e-8


class Task(NamedTuple):
    """A polynomial task, with our budget and goal, and the budget at which SPEX is timed."""

    name: str
    n: int
    budget: int
    spex_budget: int = 0
    goal: float = EXACT
    shape: dict[str, Any] | None = None
    decibels: float = np.inf
    outliers: float = 0.0
    learner: Any = None

    def draw(self, seed: int) -> tuple[Callable[[Any], Any], Callable[[Any], float]]:
        """Give the black box, and what measures a predictor's NMSE against the clean function."""
        truth = poly(self.n, seed, **self.shape or {})
        sd = np.linalg.norm(list(truth.terms.values())) * 10 ** (-self.decibels / 20)
        X = np.random.default_rng([seed, 7]).random((2000, self.n)) < 0.5
        function = noisy(truth.predict, seed, sd, self.outliers) if sd or self.outliers else truth.predict
        return function, lambda predict: nmse(predict(X), truth.predict(X))


UNIT, HIGH = {"unit": True}, {"terms": 20, "degrees": (10, 30)}
PARITY = {"terms": 1, "degrees": (3, 3), "unit": True}
TASKS = [
    Task("n=100, exact", 100, 1024, 3936),
    Task("n=1,000, exact", 1000, 1440, 5376),
    Task("n=100, coefficients ±1", 100, 3168, 7872, shape=UNIT),
    Task("n=1,000, coefficients ±1", 1000, 4320, 10_752, shape=UNIT),
    Task("n=100, 10 dB noise", 100, 2048, 7872, goal=0.01, decibels=10),
    Task("n=100, 10% outliers", 100, 2048, 62_976, outliers=0.1),
    Task("n=64, 20 terms of degree 10 to 30, 5% outliers", 64, 16_384, shape=HIGH, outliers=0.05),
    Task("n=10,000, exact", 10_000, 1440),
    Task("n=64, one 3-bit parity, KushilevitzMansour", 64, 2000, shape=PARITY, learner="KushilevitzMansour"),
]


def _learn(task: Task, function: Any, seed: int) -> Any:
    return sc.learn(
        function, task.n, task.budget, task.learner and getattr(sc.learners, task.learner)(), seed=seed
    )


def _clipped(function: Any, task: Task) -> Any:
    """Help a peer past outliers: clip answers at three times the spread of the clean function."""
    limit = 3 * np.sqrt(1.083 * (task.shape or {}).get("terms", 100))
    return (lambda X: np.clip(function(X), -limit, limit)) if task.outliers else function


def polynomials() -> None:
    """How often the goal is met within the budget."""

    def row(task: Task) -> tuple[Any, ...]:
        runs = [
            (_learn(task, function, seed), score) for seed in SEEDS for function, score in [task.draw(seed)]
        ]
        errors = np.array([score(result.model.predict) for result, score in runs])
        queries = [result.queries for result, _ in runs]
        converged = np.array([result.status == "converged" for result, _ in runs])
        return (
            task.name,
            f"{task.budget:,}",
            "exact" if task.goal == EXACT else f"NMSE {task.goal}",
            f"{np.sum(errors <= task.goal)} of {len(SEEDS)}",
            f"{min(queries):,} to {max(queries):,}",
            float(errors.max()),
            f"{converged.sum()} ({np.sum(converged & (errors > EXACT))})",
        )

    header = ["Task", "Budget", "Goal", "Met", "Queries used", "Worst NMSE", "Converged (wrongly)"]
    print_table("Sparse polynomials", header, map(row, TASKS))


def peers() -> None:
    """The queries that sparse-transform needs, told the degree, on the tasks with ties or high degrees."""

    def rows() -> Iterator[tuple[Any, ...]]:
        for task, degree, plans in (
            (TASKS[2], 4, [(2, 4224), (3, 6336)]),
            (TASKS[3], 4, [(2, 5760), (3, 8640)]),
            (TASKS[6], None, [(3, 12_480), (3, 49_920)]),
        ):
            for hashes, budget in plans:
                errors = [
                    score(
                        query_peers.sparse_transform(_clipped(f, task), task.n, budget, seed, degree, hashes)
                    )
                    for seed in SEEDS[:3]
                    for f, score in [task.draw(seed)]
                ]
                yield (
                    task.name,
                    hashes,
                    f"{budget:,}",
                    sum(e <= EXACT for e in errors),
                    float(np.median(errors)),
                )

    print_table("sparse-transform", ["Task", "Hashes", "Queries", "Exact, of 3", "Median NMSE"], rows())


def games() -> None:
    """Our NMSE over that of the better LightGBM setting, from as many queries."""

    def row(name: str, budget: int) -> tuple[Any, ...]:
        ours, theirs = [], []
        for seed in SEEDS[:5]:
            function, n = game(name, seed)
            truth = function(X := np.random.default_rng([seed, 7]).random((3000, n)) < 0.5)
            ours.append(nmse(sc.learn(function, n, budget, seed=seed).model.predict(X), truth))
            theirs.append(min(nmse(f(X), truth) for f in query_peers.lightgbm(function, n, budget, seed)))
        ratios = np.divide(ours, theirs)
        return name, budget, *map(geometric_mean, (ours, theirs)), geometric_mean(ratios, 0.1), ratios.max()

    print_table(
        "A classifier's games",
        ["Data", "Queries", "subcube NMSE", "LightGBM NMSE", "Ratio, floored at 0.1", "Worst ratio"],
        (row(name, budget) for budget in (512, 2048) for name in ("breast_cancer", "digits")),
    )


def agnostic() -> None:
    """GopalanKalaiKlivans on a depth-4 tree over 30 inputs, a tenth of whose answers are flipped."""

    def row(region: bool) -> tuple[Any, ...]:
        excess = []
        for seed in SEEDS:
            tree, X = decision_tree(30, 4, seed), np.random.default_rng([seed, 7]).random((20_000, 30)) < 0.5
            truth = (function := flipped(tree, 30, seed, region))(X)
            model = sc.learn(function, 30, 50_000, sc.learners.GopalanKalaiKlivans(), seed=seed).model
            excess.append(float(np.mean(model.predict(X) != truth) - np.mean(tree(X) != truth)))
        return (
            "in one region" if region else "at random",
            sum(e <= 0.02 for e in excess),
            min(excess),
            max(excess),
        )

    header = ["Flips", "Within 0.02 of the tree, of 10", "Least excess error", "Most"]
    print_table("GopalanKalaiKlivans, 50,000 queries", header, map(row, (False, True)))


def _own_seconds(job: Callable[[Any], Any], function: Any) -> float:
    """Measure the CPU time of `job`, less that spent in the black box."""
    inside = 0.0

    def watched(X: Any) -> Any:
        nonlocal inside
        started = time.process_time()
        values = function(X)
        inside += time.process_time() - started
        return values

    started = time.process_time()
    job(watched)
    return time.process_time() - started - inside


def cpu_time() -> None:
    """CPU seconds of each learner itself, warm, at the budget that it needs."""

    def row(task: Task) -> tuple[Any, ...]:
        ours, theirs = [], []
        for seed in SEEDS[:2]:  # the first run also compiles, so the faster of the two counts
            function = task.draw(seed)[0]
            spex = partial(query_peers.sparse_transform, n=task.n, budget=task.spex_budget, seed=seed)
            ours.append(_own_seconds(partial(_learn, task, seed=seed), function))
            theirs.append(_own_seconds(spex, _clipped(function, task)))
        return task.name, min(ours), min(theirs), min(ours) / min(theirs)

    print_table("CPU seconds", ["Task", "subcube", "SPEX", "Ratio"], (row(t) for t in TASKS if t.spex_budget))


BENCHMARKS = {
    "polynomials": polynomials,
    "peers": peers,
    "games": games,
    "agnostic": agnostic,
    "time": cpu_time,
}
