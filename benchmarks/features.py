"""The time and memory of every public feature through every interface, each beside a peer or a baseline.

The data are drawn here and used nowhere else. Memory is read from /proc, so this runs on Linux.
"""

import ctypes
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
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
from benchmarks.common import print_table

Job = Callable[[], Any]

SIZES = {"small": (200, 12), "usual": (2_000, 40), "10x rows": (20_000, 40), "10x inputs": (2_000, 400)}
LEARNERS = [name for name in sc.learners.__all__ if not name.endswith("Learner")]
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


def measured(job: Job) -> tuple[float, int]:
    """Give a job's seconds, and the most that it adds to this process's resident megabytes."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes((status := Path("/proc/self/status")).read_text(), "VmRSS")
    return seconds(job), _megabytes(status.read_text()) - before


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
                long, peak = measured(partial(fitted.predict, rows))
                one = [1e6 * model, booster / model, 1e6 * estimator, wrapper / estimator]
                yield [form, kind, fitted.model_.size, *one, long, slow / long, peak]

    header = ["Input", "Model", "Size", "One row, µs", "Speed-up", "Estimator, µs", "Speed-up"]
    print_table("Prediction, 30 columns", [*header, f"{many:,} rows, s", "Speed-up", "Peak MB"], results())


def _jobs(rows: int, inputs: int, folder: Path) -> Iterator[tuple[str, Job, str, Job]]:
    """Yield each feature's name and job, then its peer's."""
    from pystreed import STreeDClassifier, STreeDRegressor

    X, y, classes = table(rows, inputs)
    numbers, rng = X.astype(np.float32), np.random.default_rng(0)
    regressor, classifier = LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)
    mixture, depth = (
        GaussianMixture(8, covariance_type="diag", reg_covar=0.01, random_state=0),
        2 + (inputs < 99),
    )
    fourier, density = sc.FourierRegressor(), sc.TreeDensity()
    for ours, target, peer in (
        (fourier, y, regressor),
        (sc.FourierClassifier(), classes, classifier),
        (sc.OptimalTreeRegressor(depth), y, STreeDRegressor(max_depth=depth, cost_complexity=0)),
        (sc.OptimalTreeClassifier(depth), classes, STreeDClassifier(max_depth=depth, cost_complexity=0)),
        (sc.LiftedRegressor(), y, regressor),
        (sc.LiftedClassifier(), classes, classifier),
        (density, None, mixture),
    ):
        given = X.astype(np.int32) if "STreeD" in type(peer).__name__ else numbers
        yield (
            type(ours).__name__,
            partial(ours.fit, X, target),
            type(peer).__name__,
            partial(peer.fit, given, target),
        )

    def surrogate(function: Any) -> Any:
        asked = rng.random((rows, inputs)) < 0.5
        return LGBMRegressor(verbose=-1).fit(asked.astype(np.float32), function(asked))

    for name in LEARNERS:
        function = truth if name in ("Adaptive", "Pursuit", "KushilevitzMansour", "LowDegree") else label
        ours = partial(sc.learn, function, inputs, rows, getattr(sc.learners, name)())
        yield f"learn, {name}", ours, "LightGBM on random queries", partial(surrogate, function)
    lifted = partial(sc.learn, truth, inputs, rows // 2, under=X)
    yield "learn, under rows", lifted, "LightGBM on those rows", partial(regressor.fit, numbers, y)

    def shapley() -> Any:
        return surrogate(truth).predict(np.ones((1, inputs)), pred_contrib=True)

    def search() -> Any:
        return booster.predict(rng.random((10_000, inputs)) < 0.5).argmax()

    model, booster = fourier.model_, regressor.booster_
    ours_file, their_file = folder / "model.json", folder / "model.txt"
    tree_shap = partial(booster.predict, numbers[:100], pred_contrib=True)
    yield "explain", partial(sc.explain, truth, inputs, rows), "the same, then TreeSHAP", shapley
    yield "decompose", partial(sc.decompose, X), "GaussianMixture", partial(mixture.fit, numbers)
    yield "sample", partial(density.sample, 10 * rows), "GaussianMixture", partial(mixture.sample, 10 * rows)
    yield (
        "score_samples",
        partial(density.score_samples, X),
        "GaussianMixture",
        partial(mixture.score_samples, numbers),
    )
    yield "interactions", partial(sc.interactions, model, max_order=2), "TreeSHAP, 100 rows", tree_shap
    yield "optimize", partial(sc.optimize, model), "LightGBM, best of 10,000 rows", search
    yield (
        "write_report",
        partial(sc.write_report, model),
        "LightGBM's importance plot",
        partial(_plot, booster, folder),
    )
    yield "save", partial(model.save, ours_file), "Booster", partial(booster.save_model, their_file)
    yield "load", partial(sc.load, ours_file), "Booster", partial(Booster, model_file=their_file)
    yield (
        "pickle",
        lambda: pickle.loads(pickle.dumps(fourier)),
        "LGBMRegressor",
        lambda: pickle.loads(pickle.dumps(regressor)),
    )


def _plot(booster: Any, folder: Path) -> None:
    from lightgbm import plot_importance
    from matplotlib.figure import Figure

    plot_importance(booster, Figure().subplots(), max_num_features=20).figure.savefig(folder / "plot.svg")


def library(sizes: Any = tuple(SIZES), only: str = "") -> None:
    """Time the functions and estimators, once their code is loaded."""

    def results() -> Iterator[list[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            for size in sizes:
                for name, ours, peer, theirs in _jobs(*SIZES[size], Path(folder)):
                    if not re.search(only, name):
                        continue
                    if size == sizes[0]:
                        ours(), theirs()
                    (took, peak), (baseline, their_peak) = measured(ours), measured(theirs)
                    yield [name, size, took, peak, peer, baseline, their_peak, baseline / took]

    header = ["Feature", "Size", "Seconds", "Peak MB", "Peer", "Seconds", "Peak MB", "Speed-up"]
    print_table("Functions and estimators", header, results())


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
