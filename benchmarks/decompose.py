"""Decomposition: draws needed, false alarms, and the supports of real systems."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import DATA, print_table
from benchmarks.families import FAMILIES

SEEDS = range(7000, 7020)
SHAPES = ("random", "parity", "mux")
SYSTEMS = {
    "Apache_AllNumeric": 2,
    "x264_AllNumeric": 9,
    "BDBC_AllNumeric": 20,
    "BDBJ_AllNumeric": 36,
    "lrzip": 54,
}


def _recovery(title: str, cases: list[tuple[str, int, int, int]], rows_only: bool) -> None:
    def rows() -> Iterator[list[Any]]:
        for family, inputs, depth, budget in cases:
            distances, passed = [], 0
            for seed in SEEDS:
                truth = FAMILIES[family](inputs, depth, seed)
                source = truth.sample(budget, [seed, 1]) if rows_only else truth
                result = sc.decompose(source, inputs, budget=budget, seed=[seed, 2])
                distances.append(result.model.total_variation(truth))
                passed += bool(result.uniform)
            under = int(np.sum(np.array(distances) < 0.05))
            yield [family, inputs, depth, budget, under, float(np.median(distances)), passed]

    header = [
        "Family",
        "Inputs",
        "Depth",
        "Draws",
        "Under 0.05, of 20",
        "Median total variation",
        "Pass the test",
    ]
    print_table(title, header, rows())


def sampler() -> None:
    """Total variation from a conditional sampler."""
    sizes = product(((3, 4096), (5, 16_384)), SHAPES, (20, 100, 1000))
    _recovery("From a sampler", [(family, inputs, *size) for size, family, inputs in sizes], False)


def rows() -> None:
    """Total variation from independent rows."""
    cases = [(family, 100, 3, 2048) for family in SHAPES]
    _recovery("From rows alone", [*cases, ("monotone", 1000, 5, 16_384)], True)


def uniform() -> None:
    """False alarms on uniform data."""
    truth = sc.TreeDistribution([-1], [1], 1000)

    def whole(count: int, rows_only: bool) -> int:
        sources = (truth.sample(count, [seed, 1]) if rows_only else truth for seed in SEEDS)
        results = (sc.decompose(s, budget=count, seed=seed) for s, seed in zip(sources, SEEDS, strict=True))
        return sum(result.model.splits.size == 1 for result in results)

    table = ([count, whole(count, True), whole(count, False)] for count in (2048, 16_384))
    print_table("Uniform data on 1,000 inputs: runs of 20 with one leaf", ["Draws", "Rows", "Sampler"], table)


def exact() -> None:
    """BuildDT on exact influences."""

    def row(depth: int) -> list[Any]:
        truths = [FAMILIES[family](10, depth, seed) for family in FAMILIES for seed in SEEDS[:4]]
        models = [sc.decompose(truth, max_depth=depth, method="exact").model for truth in truths]
        worst = max(model.total_variation(truth) for model, truth in zip(models, truths, strict=True))
        return [depth, len(truths), max(model.depth for model in models), worst]

    header = ["Depth", "Distributions", "Deepest result", "Largest total variation"]
    print_table("BuildDT on exact influences, 10 inputs, eps 0.05", header, map(row, (2, 4, 6)))


def software() -> None:
    """The supports of configurable systems."""
    import pandas as pd

    def row(name: str) -> list[Any]:
        table = pd.read_csv(DATA / "software" / f"{name}.csv", sep=None, engine="python").iloc[:, :-1]
        model = sc.decompose(table).model
        exactly = np.allclose(model.log_prob(table), -np.log(len(table)))
        return [name.split("_")[0], len(table), exactly, model.size, SYSTEMS[name], len(model.exclusions())]

    header = ["System", "Valid rows", "Exact support", "Leaves", "Known to suffice", "Rules printed"]
    print_table("Valid configurations", header, map(row, SYSTEMS))


BENCHMARKS = {"sampler": sampler, "rows": rows, "uniform": uniform, "exact": exact, "software": software}
