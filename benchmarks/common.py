"""What the benchmarks share: the data folder, timing, tables and the LightGBM baseline."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(os.environ.get("SUBCUBE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

LIGHTGBM_500 = {
    "n_estimators": 500,
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_child_samples": 5,
    "subsample": 0.8,
    "subsample_freq": 1,
}


def lightgbm_pair(classify: bool = False, n_jobs: int = 1) -> list[Any]:
    """Make LightGBM at its defaults and with 500 trees; the baseline is whichever tests better."""
    import lightgbm

    kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
    return [kind(verbose=-1, n_jobs=n_jobs, random_state=0, **options) for options in ({}, LIGHTGBM_500)]


def timed(job: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the least wall time of `job` over the repeats, and its result."""
    best = np.inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - started)
    return best, result


def nmse(predicted: Any, truth: Any) -> float:
    """Mean squared error over variance."""
    return float(np.mean((predicted - truth) ** 2) / np.var(truth))


def geometric_mean(ratios: Iterable[float], floor: float = 0.0) -> float:
    """Average ratios, counting one under `floor` as `floor`."""
    return float(np.exp(np.mean(np.log(np.maximum(list(ratios), floor)))))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.3g}"
        return str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
