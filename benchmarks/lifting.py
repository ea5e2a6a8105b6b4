"""Lifting and the uniform learners. Only `overhead` measures time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import subcube as sc
from benchmarks import lifting_tasks as tasks
from benchmarks.answers import _systems
from benchmarks.common import geometric_mean, lightgbm_pair, nmse, print_table
from subcube import learners
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.workers import SERIAL

SEEDS = range(100, 110)
ROWS = 8192
_DEEPPERF = {"x264": (80, 0.87), "BDBC": (90, 5.82), "LLVM": (55, 1.99)}


def _wrong(predict: Any, function: Any, rows: Any) -> float:
    return float(np.mean(np.sign(predict(rows)) != function(rows)))


def _direct(learner: Any, X: Any, y: Any) -> Any:
    data = Dataset(BitMatrix.from_rows(X), y, Encoding.of(X.shape[1]))
    return learner.fit(data, seed=0, workers=SERIAL).predict


def _baselines(X: Any, y: Any, function: Any, test: Any) -> list[float]:
    """Score least squares of degree 1 and 2, whichever is better, and the better LightGBM."""

    def products(rows: Any, degree: int) -> Any:
        signs = np.column_stack([np.ones(len(rows)), 2.0 * rows - 1])
        first, second = np.triu_indices(signs.shape[1], 1)
        return signs if degree == 1 else np.column_stack([signs[:, 0], signs[:, first] * signs[:, second]])

    def ridge(degree: int) -> float:
        design = products(X, degree)
        weights = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ y)
        return _wrong(lambda rows: products(rows, degree) @ weights, function, test)

    boosted = [_wrong(model.fit(X, y).predict, function, test) for model in lightgbm_pair(classify=True)]
    return [min(ridge(1), ridge(2)), min(boosted)]


def instances(seeds: Any = SEEDS) -> None:
    """Labelled rows: where lifting over the distribution's tree wins, and where it alone would lose."""
    cases = [
        ("A: skew alone", tasks.skew, learners.LowDegree(1)),
        ("B: a rule for each leaf", tasks.rule_per_leaf, learners.LowDegree(2)),
        ("Branches on other inputs", tasks.other_branches, learners.LowDegree(2)),
        ("Independent biased inputs", tasks.biased_bits, learners.LowDegree(1)),
    ]

    def scores(task: Any, learner: Any, seed: int) -> list[float]:
        function, distribution = task(seed)
        X, test = distribution.sample(ROWS, seed), distribution.sample(10_000, [seed, 1])
        y = function(X)
        ours = [sc.LiftedClassifier(learner).fit(X, y).predict, sc.LiftedClassifier().fit(X, y).predict]
        errors = [_wrong(predict, function, test) for predict in (*ours, _direct(learner, X, y))]
        return errors + (_baselines(X, y, function, test) if seed in seeds[:3] else [np.nan] * 2)

    def rows() -> Iterator[list[Any]]:
        for name, task, learner in cases:
            table = np.array([scores(task, learner, seed) for seed in seeds])
            ours = [f"{column.mean():.4f} ({column.max():.4f})" for column in table.T[:2]]
            yield [name, *ours, *(f"{mean:.4f}" for mean in np.nanmean(table, axis=0)[2:])]

    header = ["Task", "LowDegree lifted", "Default", "LowDegree direct", "Least squares", "LightGBM"]
    print_table(
        f"Share wrong from {ROWS:,} rows: mean (worst) of {len(seeds)} seeds; the last two, of 3",
        header,
        rows(),
    )


def queries(seeds: Any = SEEDS) -> None:
    """A parity for each leaf, and the two tasks that the distribution's tree does not simplify."""
    km = learners.KushilevitzMansour()
    cases = [
        ("C: a parity for each leaf", tasks.parity_per_leaf, km, "rows", 20_000),
        ("C", tasks.parity_per_leaf, km, None, 20_000),
        ("C", tasks.parity_per_leaf, None, "distribution", 20_000),
        ("C", tasks.parity_per_leaf, None, "rows", 20_000),
        ("Branches on other inputs", tasks.other_branches, None, "distribution", ROWS),
        ("Independent biased inputs", tasks.biased_bits, None, "distribution", ROWS),
    ]

    def run(task: Any, learner: Any, given: Any, budget: int, seed: int) -> tuple[float, int]:
        function, distribution = task(seed)
        under = {"rows": distribution.sample(ROWS, seed), "distribution": distribution, None: None}[given]
        result = sc.learn(function, distribution.inputs, budget, learner, under, seed=seed)
        return _wrong(result.model.predict, function, distribution.sample(10_000, [seed, 1])), result.queries

    def rows() -> Iterator[list[Any]]:
        for name, task, learner, given, budget in cases:
            used = seeds if task is tasks.parity_per_leaf and given else seeds[:3]
            errors, spent = np.transpose([run(task, learner, given, budget, seed) for seed in used])
            kind = "default" if learner is None else type(learner).__name__
            yield [
                name,
                kind,
                given or "not lifted",
                len(used),
                errors.mean(),
                errors.max(),
                round(spent.mean()),
            ]

    header = ["Task", "Learner", "under", "Seeds", "Share wrong", "Worst", "Queries"]
    print_table("Black boxes", header, rows())


def agnostic(seeds: Any = SEEDS[:3], budget: int = 50_000) -> None:
    """GopalanKalaiKlivans, lifted by the decomposition of unlabelled rows."""

    def run(region: bool, seed: int) -> list[float]:
        function, distribution, tree = tasks.flipped_tree(seed, region)
        rows, test = distribution.sample(ROWS, seed), distribution.sample(20_000, [seed, 1])
        model = sc.learn(function, 30, budget, learners.GopalanKalaiKlivans(), rows, seed=seed).model
        return [_wrong(predict, function, test) for predict in (model.predict, tree)]

    def rows() -> Iterator[list[Any]]:
        for name, region in (("At random", False), ("In one region", True)):
            ours, best = np.transpose([run(region, seed) for seed in seeds])
            yield [name, ours.mean(), best.mean(), f"{(ours - best).max():+.4f}"]

    title = f"A depth-4 tree with 10% of the mass flipped: {budget:,} queries, {len(seeds)} seeds"
    print_table(title, ["Flips", "Share wrong", "The tree's own", "Worst excess"], rows())


def mixtures(seeds: Any = SEEDS[:5]) -> None:
    """Instance B when a share of the rows, in training and in the test, comes from elsewhere."""

    def run(share: float, seed: int) -> float:
        function, distribution = tasks.rule_per_leaf(seed)
        X, test = (tasks.mixed(distribution, share, count, [seed, count]) for count in (ROWS, 10_000))
        return _wrong(sc.LiftedClassifier(learners.LowDegree(2)).fit(X, function(X)).predict, function, test)

    errors = {share: [run(share, seed) for seed in seeds] for share in (0.01, 0.05, 0.1, 0.2)}
    rows = [[share, float(np.mean(each)), max(each), 0.02 + share] for share, each in errors.items()]
    print_table(f"LowDegree lifted, {len(seeds)} seeds", ["Share", "Share wrong", "Worst", "Bound"], rows)


def _measured(X: Any, y: Any, budget: int, seed: int) -> tuple[Any, Any, int]:
    """Learn a system that refuses invalid configurations. Give also the rows left, and the refusals."""
    places, asked, refused = {row.tobytes(): k for k, row in enumerate(X)}, set(), []

    def measure(rows: Any) -> Any:
        found = [places.get(row.tobytes()) for row in rows]
        asked.update(found)
        refused.extend(k for k in found if k is None)
        return [np.nan if k is None else y[k] for k in found]

    model = sc.learn(measure, X.shape[1], budget, under=X, seed=seed).model
    return model, np.setdiff1d(np.arange(len(X)), list(asked - {None})), len(refused)


def software(seeds: Any = SEEDS[5:]) -> None:
    """Configurable systems as black boxes. Each method is scored on what it did not measure."""
    ratios: dict[int, list[float]] = {50: [], 200: []}
    published = []

    def rows() -> Iterator[list[Any]]:
        for name, table in _systems():
            X = np.ascontiguousarray(table[:, :-1].to_numpy().astype(bool))
            y = table[:, -1].to_numpy().astype(float)
            for budget in (50, 200)[: 1 + (len(X) > 400)]:
                ours, theirs, invalid = [], [], 0
                for seed in seeds:
                    model, rest, refused = _measured(X, y, budget, seed)
                    ours.append(nmse(model.predict(X[rest]), y[rest]))
                    train, test = np.split(np.random.default_rng(seed).permutation(len(X))[:20_000], [budget])
                    theirs.append(
                        [nmse(m.fit(X[train], y[train]).predict(X[test]), y[test]) for m in lightgbm_pair()]
                    )
                    invalid += refused
                baseline = np.mean(theirs, axis=0).min()
                ratios[budget].append(np.mean(ours) / baseline)
                yield [name, budget, invalid, np.mean(ours), baseline, ratios[budget][-1]]
            if name in _DEEPPERF:
                runs = [_measured(X, y, _DEEPPERF[name][0], seed) for seed in seeds]
                relative = [np.mean(np.abs(model.predict(X[rest]) / y[rest] - 1)) for model, rest, _ in runs]
                published.append([name, _DEEPPERF[name][0], 100 * np.mean(relative), _DEEPPERF[name][1]])
        for budget, each in ratios.items():
            yield ["Geometric mean, floored at 0.1", budget, "", "", "", geometric_mean(each, 0.1)]

    header = ["System", "Measurements", "Invalid queries", "subcube", "LightGBM", "Ratio"]
    print_table(f"Unexplained variance, mean of {len(seeds)} seeds", header, rows())
    print_table(
        "Mean relative error, %", ["System", "Measurements", "subcube", "DeepPerf, published"], published
    )


def tables(seeds: Any = SEEDS[:2], count: int = 600) -> None:
    """Whether lifting an estimator helps or harms on real tables."""
    from sklearn.linear_model import RidgeCV

    def pairs() -> list[tuple[Any, Any]]:
        others = [RidgeCV(), lightgbm_pair()[0]]
        return [(sc.LiftedRegressor(), sc.FourierRegressor()), *((sc.LiftedRegressor(m), m) for m in others)]

    def scores(X: Any, y: Any, seed: int) -> list[list[float]]:
        train, test = np.split(np.random.default_rng(seed).permutation(len(X))[:10_000], [count])
        return [[nmse(m.fit(X[train], y[train]).predict(X[test]), y[test]) for m in pair] for pair in pairs()]

    def rows() -> Iterator[list[Any]]:
        for name, table in _systems():
            if len(table) > 1.5 * count:
                X, y = table[:, :-1].to_numpy().astype(float), table[:, -1].to_numpy()
                means = np.mean([scores(X, y, seed) for seed in seeds], axis=0)
                yield [name, *(f"{lifted:.3g} / {plain:.3g}" for lifted, plain in means)]

    title = f"Unexplained variance, lifted / not: {count} random rows, {len(seeds)} seeds"
    print_table(title, ["System", "Pursuit", "RidgeCV", "LightGBM"], rows())


def uniform(seeds: Any = SEEDS) -> None:
    """HarmonicSieve and Junta under uniform inputs."""

    def sieve(seed: int) -> tuple[float, int]:
        function, test = tasks.dnf(50, 10, 4, seed), np.random.default_rng(seed).random((20_000, 50)) < 0.5
        result = sc.learn(function, 50, 50_000, learners.HarmonicSieve(), seed=seed)
        return _wrong(result.model.predict, function, test), result.queries

    def junta(kind: str, seed: int) -> tuple[float, int]:
        function, members = tasks.junta(1000, 8, kind, seed)
        result = sc.learn(function, 1000, 3000, learners.Junta(), seed=seed)
        test = np.random.default_rng(seed).random((1024, 1000)) < 0.5
        test[:, members] = np.arange(1024)[:, None] >> np.arange(8) & 1
        return float(np.mean(~np.isclose(result.model.predict(test), function(test)))), result.queries

    def row(name: str, runs: list[tuple[float, int]]) -> list[Any]:
        errors, spent = np.transpose(runs)
        return [name, errors.mean(), errors.max(), round(spent.max())]

    rows = [row("HarmonicSieve: 10 terms of width 4, 50 inputs", [sieve(seed) for seed in seeds])]
    for kind in ("random", "numbers", "parity", "and", "one input, but for one cell"):
        rows.append(row(f"Junta, 8 of 1,000: {kind}", [junta(kind, seed) for seed in seeds]))
    print_table(
        f"Uniform learners, {len(seeds)} seeds", ["Task", "Share wrong", "Worst", "Most queries"], rows
    )


@dataclass
class _Clocked(learners.RowLearner):
    """Adds up the time that a learner takes, its queries included."""

    learner: Any
    seconds: list[float] = field(default_factory=list, repr=False)
    chooses_rows = True

    def _clocked(self, method: Any, *arguments: Any, **options: Any) -> Any:
        started = time.process_time()
        model = method(*arguments, **options)
        self.seconds.append(time.process_time() - started)
        return model

    def fit(self, data: Any, **options: Any) -> Any:
        return self._clocked(self.learner.fit, data, **options)

    def learn(self, oracle: Any, **options: Any) -> Any:
        return self._clocked(self.learner.learn, oracle, **options)


def overhead() -> None:
    """Lifting's own share of the time, from unlabelled or labelled rows to the joined tree."""
    noisy, skewed, _ = tasks.flipped_tree(100, region=False)
    cases = [
        (
            "learn, GopalanKalaiKlivans, 50,000 queries",
            (noisy, skewed),
            learners.GopalanKalaiKlivans(),
            50_000,
        ),
        ("learn, KushilevitzMansour on C", tasks.parity_per_leaf(100), learners.KushilevitzMansour(), 20_000),
        ("LiftedClassifier, L1Regression(1) on A", tasks.skew(100), learners.L1Regression(1), None),
        ("LiftedClassifier, LowDegree(2) on B", tasks.rule_per_leaf(100), learners.LowDegree(2), None),
        ("The same, LowDegree(1) on biased inputs", tasks.biased_bits(100), learners.LowDegree(1), None),
    ]

    def run(function: Any, distribution: Any, learner: Any, budget: int | None) -> list[Any]:
        X, clocked = distribution.sample(ROWS, 0), _Clocked(learner)
        y, started = function(X), time.process_time()
        sc.decompose(X, n_jobs=1)
        decomposing, started = time.process_time() - started, time.process_time()
        if budget:
            sc.learn(function, distribution.inputs, budget, clocked, X)
        else:
            sc.LiftedClassifier(clocked, n_jobs=1).fit(X, y)
        total, learning = time.process_time() - started, sum(clocked.seconds)
        return [total, decomposing, learning, f"{1 - (decomposing + learning) / total:.0%}"]

    rows = ([name, *min(run(*task, *rest) for _ in range(3))] for name, task, *rest in cases)
    print_table("CPU seconds, best of 3", ["Run", "Total", "Decomposition", "Learners", "The rest"], rows)


BENCHMARKS = {
    "instances": instances,
    "queries": queries,
    "agnostic": agnostic,
    "mixtures": mixtures,
    "software": software,
    "tables": tables,
    "uniform": uniform,
    "overhead": overhead,
}
