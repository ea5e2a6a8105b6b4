"""`TreeDensity` on ten standard data sets, against published trees, deeprob-kit and mlpack.

deeprob-kit's own requirements include PyTorch, which its XPCs do not use:
``pip install --no-deps deeprob-kit``, then ``pip install tqdm networkx matplotlib``.
"""

import contextlib
import csv
import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import DATA, geometric_mean, print_table, timed

SMALL = ("nltcs", "plants", "baudio", "jester", "dna")
LARGE = ("msnbc", "tretail", "kosarek", "book", "ad")


def _split(name: str) -> tuple[Any, Any]:
    parts = np.load(DATA / "density" / f"{name}.npz")
    return np.vstack([parts["train"], parts["valid"]]), parts["test"]


def _ours(leaves: str, train: Any) -> tuple[float, Any]:
    return timed(lambda: sc.TreeDensity(leaves, n_jobs=1).fit(train), 2)  # the first also loads the kernels


def accuracy() -> None:
    """Test log-likelihood against the best published single cutset network."""
    with (DATA / "density" / "published.csv").open() as file:
        published = {row["dataset"]: row for row in csv.DictReader(file)}

    def row(name: str) -> list[Any]:
        train, test = _split(name)
        density, known = sc.TreeDensity().fit(train), published[name]
        ours = [f"{density.score(test):.3f}", density.model_.size]
        return [name, *ours, known["best_single_cnet"], known["best_listed"]]

    header = ["Data", "TreeDensity", "Leaves", "Best single tree", "Best of any kind"]
    print_table("Test log-likelihood, nats per row", header, map(row, SMALL + LARGE))


def _xpcs(train: Any) -> tuple[float, Any]:
    """Fit ten XPCs. Where sparse data have no parts of 512 rows, allow smaller ones."""
    from deeprob.spn.learning.xpc import learn_expc

    for rows in (512, 32):
        with contextlib.suppress(AssertionError), contextlib.redirect_stdout(io.StringIO()):
            options = {"det": False, "sd_level": 0, "min_part_inst": rows, "conj_len": 3, "arity": 4}
            fit = partial(learn_expc, train.astype(np.float32), 10, **options)
            seconds, (circuit, _) = timed(fit)
            return seconds, circuit
    raise RuntimeError("deeprob-kit found no partition")


def time_xpc() -> None:
    """Seconds to fit, against an ensemble of ten XPCs."""
    from deeprob.spn.algorithms.inference import log_likelihood

    def rows() -> Iterator[list[Any]]:
        ratios = []
        for name in SMALL + LARGE:
            train, test = _split(name)
            (ours, density), (theirs, circuit) = _ours("auto", train), _xpcs(train)
            ratios.append(theirs / ours)
            batches = np.array_split(test.astype(np.float32), 1 + len(test) // 4000)
            score = np.concatenate([log_likelihood(circuit, batch) for batch in batches]).mean()
            yield [name, ours, theirs, ratios[-1], f"{density.score(test):.2f}", f"{score:.2f}"]
        yield ["geometric mean", "", "", geometric_mean(ratios), "", ""]

    header = ["Data", "TreeDensity, s", "10 XPCs, s", "Times faster", "Our log-likelihood", "Theirs"]
    print_table("Fit time against deeprob-kit", header, rows())


def time_det(names: tuple[str, ...]) -> None:
    """Seconds to fit uniform leaves, against mlpack's density estimation trees at their defaults."""
    import mlpack

    def row(name: str) -> list[Any]:
        train, test = _split(name)
        ours, density = _ours("uniform", train)
        theirs, fitted = timed(lambda: mlpack.det(training=train.astype(float)))
        heights = mlpack.det(input_model=fitted["output_model"], test=test.astype(float))[
            "test_set_estimates"
        ]
        score = np.log(heights).mean() - train.shape[1] * np.log(2)  # a corner stands for 2^-n of the box
        return [name, ours, theirs, theirs / ours, f"{density.score(test):.2f}", f"{score:.2f}"]

    header = ["Data", "Uniform leaves, s", "mlpack, s", "Times faster", "Our log-likelihood", "Theirs"]
    print_table("Fit time against mlpack", header, map(row, names))


BENCHMARKS = {
    "accuracy": accuracy,
    "time_xpc": time_xpc,
    "time_det": partial(time_det, SMALL),
    "time_det_large": partial(time_det, LARGE),
}
