"""The time and memory of every public feature through every interface, each beside a peer or a baseline.

The data are drawn here and used nowhere else. Memory is read from /proc, so this runs on Linux.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from sklearn.mixture import GaussianMixture

import subcube as sc
from benchmarks.common import nmse, print_table

Job = Callable[[], Any]

SIZES = {"small": (200, 12), "usual": (2_000, 40), "10x rows": (20_000, 40), "10x inputs": (2_000, 400)}
LEARNERS = [name for name in sc.learners.__all__ if not name.endswith("Learner")]
SLOW = {"learn, L1Regression, 10x rows"}  # its linear programmes take longer than all the rest together
clock = time.perf_counter


def truth(X: Any) -> Any:
    """Give a run time: a few effects, a product, a branch and a parity of the first ten inputs."""
    x = np.asarray(X)[:, :10].T > 0.5
    return 9 + x[:6].T @ [3, -2, 1.5, 1, -0.7, 0.4] + 2.0 * (x[0] & x[6]) + np.where(x[1], x[7], x[8] ^ x[9])


def label(X: Any) -> Any:
    """Give -1 or +1, by a tree of five inputs."""
    return np.where(np.where(X[:, 0], X[:, 1] ^ X[:, 2], X[:, 3] & X[:, 4]), 1.0, -1.0)


@cache
def table(rows: int, inputs: int) -> tuple[Any, Any, Any]:
    """Draw inputs under two rules, a noisy measurement, and a class."""
    rng = np.random.default_rng([rows, inputs, 77])
    X = rng.random((rows, inputs)) < 0.5
    X[:, 10] &= X[:, 0]
    X[:, 11] &= ~X[:, 3]
    y = truth(X) + rng.normal(0, 0.5, rows)
    return X, y, (y > 11).astype(int)


def seconds(job: Job, patience: float = 0.1) -> float:
    """Give the least time of a job, over as many runs as fit into `patience` seconds."""
    best, runs, spent = np.inf, 1, 0.0
    while spent < patience:
        started = clock()
        for _ in range(runs):
            job()
        took = clock() - started
        best, spent, runs = min(best, took / runs), spent + took, runs * (4 if took < 1e-3 else 1)
    return best


def _megabytes(status: str, field: str = "VmHWM") -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", status)[-1]) >> 10


def measured(job: Job) -> tuple[float, int, Any]:
    """Give a job's seconds, the most that it adds to this process's resident megabytes, and its result."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, last = (
        _megabytes((status := Path("/proc/self/status")).read_text(), "VmRSS"),
        deque[Any](maxlen=1),
    )
    return seconds(lambda: last.append(job())), _megabytes(status.read_text()) - before, last[0]


def _frame(X: Any) -> dict[str, Any]:
    return {f"x{i}": column for i, column in enumerate(X.T)}


def _mixed(X: Any) -> Any:
    frame, rng = pd.DataFrame(_frame(X)), np.random.default_rng(0)
    for i in range(0, 12, 3):
        frame[f"x{i}"] = X[:, i] + rng.uniform(-0.4, 0.4, len(X))
        frame[f"x{i + 1}"] = pd.Categorical.from_codes(X[:, i + 1] * 2 + X[:, 20 + i], list("ACGT"))
    return frame


FORMS: dict[str, Callable[[Any], Any]] = {
    "booleans": lambda X: X,
    "0/1 floats": lambda X: X.astype(float),
    "real numbers": lambda X: X + np.random.default_rng(0).uniform(-0.4, 0.4, X.shape),
    "pandas": lambda X: pd.DataFrame(_frame(X)),
    "Polars": lambda X: pl.DataFrame(_frame(X)),
    "mixed pandas": _mixed,
}


def predict(many: int = 10**6) -> None:
    """Predict one row and a million: models against `Booster.predict`, estimators against LightGBM's."""
    X, y, classes = table(1_000, 30)
    kinds = {
        "polynomial": (sc.FourierRegressor, y),
        "classifier": (sc.FourierClassifier, classes),
        "tree": (partial(sc.OptimalTreeRegressor, 2), y),
        "tree classifier": (partial(sc.OptimalTreeClassifier, 2), classes),
        "lifted": (sc.LiftedRegressor, y),
    }

    def results() -> Iterator[list[Any]]:
        for form, shaped in FORMS.items():
            train, rows = shaped(X), shaped(table(many, 30)[0])
            # LightGBM's regressor is its faster predictor, so the classifiers are held to it too.
            peer, row = LGBMRegressor(verbose=-1).fit(train, y), train[:1]
            booster, wrapper = (seconds(partial(p.predict, row)) for p in (peer.booster_, peer))
            slow = seconds(partial(peer.booster_.predict, rows))
            for kind, (make, target) in kinds.items():
                fitted = make().fit(train, target)
                fitted.predict(row)
                model, estimator = (seconds(partial(p.predict, row), 0.02) for p in (fitted.model_, fitted))
                long, peak, _ = measured(partial(fitted.predict, rows))
                one = [1e6 * model, booster / model, 1e6 * estimator, wrapper / estimator]
                yield [form, kind, fitted.model_.size, *one, long, slow / long, peak]

    header = ["Input", "Model", "Size", "One row, µs", "Speed-up", "Estimator, µs", "Speed-up"]
    print_table("Prediction, 30 columns", [*header, f"{many:,} rows, s", "Speed-up", "Peak MB"], results())


def _jobs(rows: int, inputs: int, folder: Path) -> Iterator[tuple[Any, ...]]:
    """Yield each feature's name and job, then its peer's, then what a fit should predict."""
    from pystreed import STreeDClassifier, STreeDRegressor

    X, y, classes = table(rows, inputs)
    numbers, rng, depth = X.astype(np.float32), np.random.default_rng(0), 3 if inputs < 100 else 2
    regressor, classifier = LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)
    mixture = GaussianMixture(8, covariance_type="diag", reg_covar=0.01, random_state=0)
    fourier, density = sc.FourierRegressor(), sc.TreeDensity()
    measure, sort = (y, truth), (classes, lambda X: truth(X) > 11)
    for ours, (target, wanted), peer in (
        (fourier, measure, regressor),
        (sc.FourierClassifier(), sort, classifier),
        (sc.OptimalTreeRegressor(depth), measure, STreeDRegressor(max_depth=depth, cost_complexity=0)),
        (sc.OptimalTreeClassifier(depth), sort, STreeDClassifier(max_depth=depth, cost_complexity=0)),
        (sc.LiftedRegressor(), measure, regressor),
        (sc.LiftedClassifier(), sort, classifier),
        (density, (None, None), mixture),
    ):
        theirs = partial(peer.fit, X.astype(np.int32) if "STreeD" in type(peer).__name__ else numbers, target)
        yield type(ours).__name__, partial(ours.fit, X, target), type(peer).__name__, theirs, wanted

    def surrogate(function: Any) -> Any:
        asked = rng.random((rows, inputs)) < 0.5
        return LGBMRegressor(verbose=-1).fit(asked.astype(np.float32), function(asked))

    for name in LEARNERS:
        function = truth if name in ("Adaptive", "Pursuit", "KushilevitzMansour", "LowDegree") else label
        ours = partial(sc.learn, function, inputs, rows, getattr(sc.learners, name)())
        yield f"learn, {name}", ours, "LightGBM, random queries", partial(surrogate, function), function
    lifted, known = partial(sc.learn, truth, inputs, rows, under=X), truth(X)
    yield (
        "learn, under rows",
        lifted,
        "LightGBM",
        lambda: LGBMRegressor(verbose=-1).fit(numbers, known),
        truth,
    )

    def shapley() -> Any:
        return surrogate(truth).predict(np.ones((1, inputs)), pred_contrib=True)

    def search() -> Any:
        return booster.predict(rng.random((10_000, inputs)) < 0.5).argmax()

    model, booster, json, text = fourier.model_, regressor.booster_, folder / "a.json", folder / "b.txt"
    tree_shap = partial(booster.predict, numbers[:100], pred_contrib=True)
    for job in (
        ("explain", lambda: sc.explain(truth, inputs, rows), "LightGBM, then TreeSHAP", shapley),
        ("decompose", lambda: sc.decompose(X), "GaussianMixture", lambda: mixture.fit(numbers)),
        ("sample", lambda: density.sample(10 * rows), "GaussianMixture", lambda: mixture.sample(10 * rows)),
        ("score", lambda: density.score(X), "GaussianMixture", lambda: mixture.score(numbers)),
        ("interactions", lambda: sc.interactions(model, max_order=2), "TreeSHAP, 100 rows", tree_shap),
        ("optimize", lambda: sc.optimize(model), "LightGBM, best of 10,000 rows", search),
        (
            "write_report",
            lambda: sc.write_report(model),
            "One importance plot",
            lambda: _plot(booster, folder),
        ),
        ("save", lambda: model.save(json), "Booster", lambda: booster.save_model(text)),
        ("load", lambda: sc.load(json), "Booster", lambda: Booster(model_file=text)),
    ):
        yield *job, None


def _error(fitted: Any, wanted: Any, inputs: int) -> Any:
    """Give the share wrong on new rows, or for numbers the unexplained variance."""
    if wanted is None:
        return ""
    X = table(5_000, inputs)[0]
    predicted, right = getattr(fitted, "model", fitted).predict(X.astype(np.int32)), wanted(X)
    return nmse(predicted, right) if wanted is truth else float(np.mean((predicted > 0) != (right > 0)))


def _plot(booster: Any, folder: Path) -> None:
    from lightgbm import plot_importance
    from matplotlib.figure import Figure

    plot_importance(booster, Figure().subplots(), max_num_features=20).figure.savefig(folder / "plot.svg")


def library(sizes: Any = tuple(SIZES)) -> None:
    """Time the functions and estimators, once their code is loaded."""

    def row(size: str, name: str, ours: Job, peer: str, theirs: Job, wanted: Any) -> list[Any]:
        if f"{name}, {size}" in SLOW:
            return [name, size, "not run", *[""] * 7]
        if size == sizes[0]:
            ours(), theirs()
        try:
            mine, other = (
                [*m[:2], _error(m[2], wanted, SIZES[size][1])] for m in map(measured, (ours, theirs))
            )
        except sc.SubcubeError:
            return [name, size, "past a limit", *[""] * 7]
        return [name, size, *mine, peer, *other, other[0] / mine[0]]

    each = ["Seconds", "Peak MB", "Error"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(size, *job) for size in sizes for job in _jobs(*SIZES[size], Path(folder)))
        print_table("Functions and estimators", ["Feature", "Size", *each, "Peer", *each, "Speed-up"], rows)


_PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
_READ = "import polars as pl, lightgbm as lg; t = pl.read_csv('table.csv'); X = t.drop('y').to_numpy(); "
_TRAIN = _READ + "lg.train({'verbose': -1}, lg.Dataset(X, t['y'].to_numpy())).save_model('model.txt')"
_PREDICT = (
    _READ + "print(t.with_columns(prediction=lg.Booster(model_file='model.txt').predict(X)).write_csv())"
)
_BOX = "--function box:box --inputs inputs.txt --budget {rows}"
_PEERS = {"LightGBM fit": _TRAIN, "LightGBM predict": _PREDICT, "import numba": "import numba"}
COMMANDS = {
    "fit table.csv --target y -o model.json": "LightGBM fit",
    "fit table.csv --target y --model tree --max-depth 2": "LightGBM fit",
    "fit table.csv --target y --model lifted": "LightGBM fit",
    "predict model.json table.csv": "LightGBM predict",
    f"learn {_BOX}": "LightGBM fit",
    f"explain {_BOX}": "LightGBM fit",
    "decompose table.csv --ignore y -o density.json": "LightGBM fit",
    "sample density.json --count {rows}": "import numba",
    "explain model.json": "import numba",
    "optimize model.json": "import numba",
    "show model.json": "import numba",
    "report model.json -o page.html": "import numba",
    "--help": "import numba",
}


def _prepare(folder: str, rows: int, inputs: int) -> None:
    X, y, _ = table(rows, inputs)
    pl.DataFrame(_frame(X.view(np.int8)) | {"y": y.round(4)}).write_csv(Path(folder, "table.csv"))
    Path(folder, "inputs.txt").write_text("".join(f"x{i}\n" for i in range(inputs)))
    Path(folder, "box.py").write_text(
        "def box(X): return 3.0 * X[:, 0] + (X[:, 1] & X[:, 2]) - (X[:, 3] ^ X[:, 4])"
    )


def _process(folder: str, code: str, *words: str, **variables: str) -> tuple[float, int]:
    started, command = clock(), [sys.executable, "-c", _PEAK + code, *words]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    )
    return clock() - started, _megabytes(done.stderr)


def _command(folder: str, line: str, rows: int, **variables: str) -> tuple[float, int]:
    return _process(
        folder, "from subcube.cli.main import main; main()", *line.format(rows=rows).split(), **variables
    )


def _short(line: str) -> str:
    return "`{}`".format(
        re.sub(r" (table.csv|(--(target|inputs|budget|ignore|count|max-depth)|-o) \S+)", "", line)
    )


def commands(sizes: Any = tuple(SIZES)) -> None:
    """Time whole commands, cold start included, against a script that does the like with LightGBM."""

    def results() -> Iterator[list[Any]]:
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                _prepare(folder, *SIZES[size])
                peers = {name: _process(folder, code) for name, code in _PEERS.items()}
                for line, peer in COMMANDS.items():
                    took, peak = _command(folder, line, SIZES[size][0])
                    yield [_short(line), size, took, peak, peer, *peers[peer], peers[peer][0] / took]

    header = ["Command", "Size", "Seconds", "Peak MB", "Baseline", "Seconds", "Peak MB", "Speed-up"]
    print_table("Commands", header, results())


def first_run() -> None:
    """Time the commands in turn from an empty kernel cache: each compiles what those before it did not."""

    def results() -> Iterator[list[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            _prepare(folder, *SIZES["small"])
            for line in list(COMMANDS)[:10]:
                run = partial(_command, folder, line, SIZES["small"][0], NUMBA_CACHE_DIR=f"{folder}/cache")
                (first, peak), (second, _) = run(), run()
                yield [_short(line), first, peak, second]

    print_table("The first run ever", ["Command", "First, s", "Peak MB", "Second, s"], results())


BENCHMARKS = {"predict": predict, "library": library, "commands": commands, "first_run": first_run}
