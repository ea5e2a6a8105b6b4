"""Reading and encoding tables: its speed, and accuracy on a landscape of 20-letter sites."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import subcube as sc
from benchmarks.common import DATA, lightgbm_pair, nmse, print_table, timed
from subcube.io.table import read_table
from subcube.models.binarize import binarize


def _large(kind: str, rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    letters = pl.Series(list("ACDEFGHIKLMNPQRSTVWY"))
    makers = {
        "0/1": lambda: pl.Series(rng.integers(2, size=rows, dtype=np.int8)),
        "yes/no": lambda: pl.Series(["no", "yes"]).gather(rng.integers(2, size=rows)),
        "20 letters": lambda: letters.gather(rng.integers(20, size=rows)),
        "numbers": lambda: pl.Series(rng.normal(size=rows).round(3)),
    }
    # Mixed: 80 switches, 10 yes/no columns, 5 categories and 5 numbers.
    mixed = ["0/1"] * 80 + ["yes/no"] * 10 + ["20 letters", "numbers"] * 5
    frame = {f"c{i}": makers[each]() for i, each in enumerate(mixed if kind == "mixed" else [kind] * 100)}
    return pl.DataFrame(frame | {"y": rng.normal(size=rows).round(6)})


def _reading(kinds: list[str], rows: int = 10**6) -> None:
    def ours(path: Path) -> Any:
        table = read_table(path)
        return binarize(table.without(["y"]), table["y"], prune=True)[1]

    def results() -> Iterator[list[Any]]:
        for kind in kinds:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "table.csv")
                _large(kind, rows).write_csv(path)
                peer, _ = timed(lambda path=path: pl.read_csv(path).height, 2)
                seconds, bits = timed(lambda path=path: ours(path), 2)
                yield [kind, path.stat().st_size >> 20, bits.inputs, peer, seconds, seconds / peer]

    header = ["Columns", "MiB", "Bits", "Polars reads (s)", "We read and encode (s)", "Ratio"]
    print_table(f"A CSV file of {rows:,} rows by 100 columns", header, results())


def speed() -> None:
    """Reading and encoding, against Polars reading alone."""
    _reading(["0/1", "yes/no", "mixed"])


def speed_wide() -> None:
    """The same where every column becomes 20 to 35 bits."""
    _reading(["20 letters", "numbers"])


def start() -> None:
    """A small fit and prediction from the shell, against importing Numba."""

    def seconds(*words: Any) -> float:
        command = [sys.executable, *map(str, words)]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), 4)[0]

    table = DATA / "software" / "Apache_AllNumeric.csv"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.json")
        times = {
            "import numba": seconds("-c", "import numba"),
            "subcube fit": seconds("-m", "subcube", "fit", table, "--target", "PERF", "-o", model),
            "subcube predict": seconds("-m", "subcube", "predict", model, table),
        }
    rows = [[name, value, value / times["import numba"]] for name, value in times.items()]
    print_table("Start to finish on 192 rows", ["Command", "Seconds", "Ratio"], rows)


def gb1(seeds: tuple[int, ...] = (21, 22, 23, 24)) -> None:
    """Unexplained variance on unseen variants. LightGBM gets its best of two settings and two codings."""
    frame = pl.read_csv(DATA / "fitness" / "Wu2016_GB1.csv.gz")
    X, y = frame.select(pl.col("^pos.*$")), frame["fitness"].to_numpy()
    codes = np.column_stack([np.unique(site.to_numpy(), return_inverse=True)[1] for site in X])
    codings = [(codes, {"categorical_feature": [0, 1, 2, 3]}), (np.eye(20)[codes].reshape(-1, 80), {})]

    def results() -> Iterator[list[Any]]:
        for rows in (2_000, 20_000):
            for seed in seeds:
                order = np.random.default_rng(seed).permutation(len(y))
                train, test = order[:rows], order[-20_000:]
                model = sc.FourierRegressor().fit(X[train], y[train])
                ours = nmse(model.predict(X[test]), y[test])
                peer = min(
                    nmse(peer.fit(coded[train], y[train], **options).predict(coded[test]), y[test])
                    for coded, options in codings
                    for peer in lightgbm_pair()
                )
                yield [rows, seed, model.model_.size, ours, peer, ours / peer]

    print_table("GB1", ["Rows", "Seed", "Terms", "subcube", "LightGBM", "Ratio"], results())


BENCHMARKS = {"speed": speed, "speed_wide": speed_wide, "start": start, "gb1": gb1}
