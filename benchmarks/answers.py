"""Attributions and best inputs. Those that compare with shapiq need version 1.8, and so Python 3.12."""

import subprocess
import sys
import tarfile
import tempfile
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import subcube as sc
from benchmarks.common import DATA, geometric_mean, lightgbm_pair, print_table, timed
from benchmarks.games import GAMES, as_vector, estimators, stored_game
from benchmarks.tasks import poly
from subcube.api.prepare import prepare
from subcube.api.table import fit_table
from subcube.io.table import read_table
from subcube.models.binarize import binarize
from tests.naive import subsets

SEEDS = range(100, 105)


def games() -> None:
    """Mean squared error on the stored games, against the best of shapiq's estimators on each."""
    for order, title in ((1, "Shapley values"), (2, "Order-2 k-SII")):
        header = ["Game", "Queries", "subcube", "shapiq's best", "Its MSE", "Ratio", "95% intervals cover"]
        print_table(f"{title}: mean squared error, {len(SEEDS)} seeds", header, _games(order))


def _games(order: int) -> Iterator[list[Any]]:
    for budget in (400, 1000):
        ratios, covers = [], []
        for name in GAMES:
            game, n = stored_game(name)
            truth = as_vector(sc.explain(game, n, 2**n, max_order=order), n, order)
            errors, covered = defaultdict(list), []
            for seed in SEEDS:
                ours = sc.explain(game, n, budget, max_order=order, seed=seed)
                errors["subcube"].append(misses := as_vector(ours, n, order) - truth)
                covered.append(np.abs(misses) <= 1.96 * as_vector(ours.errors, n, order))
                for peer, make in estimators(order).items():
                    errors[peer].append(as_vector(make(n, seed).approximate(budget, game), n, order) - truth)
            squares = {peer: float(np.mean(np.square(misses))) for peer, misses in errors.items()}
            own = squares.pop("subcube")
            best = min(squares, key=squares.__getitem__)
            ratios.append(own / squares[best])
            covers.append(np.mean(covered))
            yield [name, budget, own, best, squares[best], ratios[-1], f"{covers[-1]:.1%}"]
        yield ["**All**", budget, "", "", "", geometric_mean(ratios, 0.1), f"{np.mean(covers):.1%}"]


def _forest(n: int, seed: int) -> Any:
    """Make a sum of 60 shrinking trees of depth 4, which favour the first inputs as boosting would."""
    rng, terms = np.random.default_rng([seed, n]), defaultdict(float)
    appeal = 1 / np.arange(1, n + 1)

    def grown(free: list[int], depth: int) -> list[int]:
        if not depth:
            return [-1]
        tested, *rest = rng.permutation(free).tolist()
        return [tested, *grown(rest, depth - 1), *grown(rest, depth - 1)]

    for number in range(60):
        splits = grown(rng.choice(n, 8, replace=False, p=appeal / appeal.sum()).tolist(), 4)
        for term, value in (
            sc.Tree(splits, rng.normal(size=16) * 0.93**number, n).to_polynomial().terms.items()
        ):
            terms[term] += value
    return sc.Polynomial(terms, n)


def wide_games() -> None:
    """Shapley values of functions with too many inputs to list, from 1,000 queries."""

    def rows() -> Iterator[list[Any]]:
        peers = {name: make for name, make in estimators(1).items() if name != "PolySHAP"}  # cubic in n
        tasks = [(f"60 trees, {n} inputs", partial(_forest, n)) for n in (30, 100, 300)]
        for name, make in [*tasks, ("30 parities, 100 inputs", partial(poly, 100, terms=30))]:
            errors, covered = defaultdict(list), []
            for seed in SEEDS[:3]:
                model = make(seed)
                n, ours = model.inputs, sc.explain(model.predict, model.inputs, 1000, seed=seed)
                truth = as_vector(sc.interactions(model), n, 1)
                found = {peer: made(n, seed).approximate(1000, model.predict) for peer, made in peers.items()}
                for peer, values in {"subcube": ours, **found}.items():
                    errors[peer].append(np.mean((as_vector(values, n, 1) - truth) ** 2) / np.mean(truth**2))
                covered.append(np.abs(as_vector(ours, n, 1) - truth) <= 1.96 * as_vector(ours.errors, n, 1))
            means = {peer: float(np.mean(values)) for peer, values in errors.items()}
            own, best = means.pop("subcube"), min(means, key=means.__getitem__)
            yield [name, own, best, means[best], own / means[best], f"{np.mean(covered):.1%}"]

    header = ["Function", "subcube", "shapiq's best", "Its error", "Ratio", "95% intervals cover"]
    print_table("Shapley values of wide functions: squared error over squared size, 3 seeds", header, rows())


def _systems() -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each system's options, with the measurement in the last column."""
    for path in sorted((DATA / "software").glob("*.csv")):
        separator = ";" if ";" in path.read_text()[:200] else ","
        yield path.stem.split("_")[0], pl.read_csv(path, separator=separator, infer_schema_length=None)
    with tarfile.open(DATA / "software" / "VP9_measurements.tar.gz") as archive:
        table = pl.read_csv(archive.extractfile("measurements.csv").read(), separator=";")  # type: ignore[union-attr]
    yield "VP9", table.select(*table.columns[:41], "UserTime")


def _suggestion(sample: pl.DataFrame, goal: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        sample.write_csv(path := Path(folder, "sample.csv"))
        model = fit_table(prepare(read_table(path), sample.columns[-1], seed=seed), seed=seed)
    return sc.optimize(model, goal).settings


def _plausible(row: Any, X: Any) -> bool:
    """Tell whether a row obeys the one-hot groups and the rules of the whole table."""
    encoding = binarize(X)[0]
    obeyed = all(any(row[abs(v) - 1] == (v > 0) for v in rule) for rule in encoding.rules)
    return obeyed and all(row[list(group)].sum() == 1 for group in encoding.groups)


def software(seeds: Any = range(100, 110)) -> None:
    """Fit 100 measurements of each system, and look the suggested configuration up among all of them."""

    def rows() -> Iterator[list[Any]]:
        for name, table in _systems():
            X, y = table.to_numpy()[:, :-1].astype(bool), table.to_numpy()[:, -1]
            goal, costs = ("max", -y) if name == "Apache" else ("min", y)  # Apache's is a throughput
            ranks, valid = defaultdict(list), 0
            for seed in seeds:
                chosen = np.random.default_rng(seed).choice(len(y), 100, replace=False)
                row = np.array(list(_suggestion(table[chosen], goal, seed).values()), bool)
                trees = lightgbm_pair()[1].fit(X[chosen], np.log(y[chosen])).predict(X)
                picks = {
                    "subcube": np.flatnonzero((row == X).all(axis=1)),
                    "LightGBM": [trees.argmax() if goal == "max" else trees.argmin()],
                    "sample": [chosen[costs[chosen].argmin()]],
                }
                # SQL's table is a small sample of its valid configurations; the others list them all.
                valid += _plausible(row, X) if name == "SQL" else len(picks["subcube"]) > 0
                for who, found in picks.items():
                    ranks[who] += [np.mean(costs < costs[i]) for i in found[:1]]
            ours, *others = (int(np.sum(np.array(ranks[who]) < 0.02)) for who in picks)
            known = [ours, f"{np.median(ranks['subcube']):.1%}"] if ranks["subcube"] else ["not measured", ""]
            yield [name, f"{len(y):,}", valid, *known, *others]

    header = ["System", "Measured", "Valid", "In the best 2%", "Median rank", "LightGBM", "Best of the 100"]
    print_table(f"Suggested configurations, of {len(seeds)} seeds", header, rows())


def speed() -> None:
    """Time order-2 indices against shapiq's Moebius converter, then `explain` and `optimize`."""
    import shapiq
    from shapiq.game_theory import MoebiusConverter

    model, moebius = poly(1000, 0, terms=1000), defaultdict(float)
    for term, value in model.terms.items():
        for subset in subsets(term):
            moebius[subset] += value * 2 ** len(subset) * (-1) ** (len(term) - len(subset))
    given = shapiq.InteractionValues(
        dict(moebius), index="Moebius", max_order=4, min_order=0, n_players=1000, baseline_value=moebius[()]
    )

    def indices() -> Iterator[list[Any]]:
        for index in ("k-SII", "FSII", "FBII"):
            seconds, ours = timed(partial(sc.interactions, model, index, 2), 9)
            peer, theirs = timed(lambda index=index: MoebiusConverter(given)(index, 2), 9)
            gap = max(abs(value - ours[term]) for term, value in theirs.dict_values.items() if term)
            tracemalloc.start()
            sc.interactions(model, index, 2)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            yield [index, seconds, peer, peer / seconds, peak, gap]

    header = ["Index", "subcube, s", "shapiq, s", "Speed-up", "Peak MB", "Largest difference"]
    print_table("Order 2, 1,000 inputs, 1,000 terms", header, indices())

    def explanations() -> Iterator[list[Any]]:
        game, n = stored_game("sentiment")
        for order, peer in ((1, "KernelSHAP"), (1, "RegressionMSR"), (2, "ProxySHAP")):
            for budget in (400, 1000):
                theirs = partial(estimators(order)[peer](n, 0).approximate, budget, game)
                yield [
                    order,
                    budget,
                    timed(partial(sc.explain, game, n, budget, max_order=order))[0],
                    peer,
                    timed(theirs)[0],
                ]

    print_table(
        "Own time of explain, 14 players",
        ["Order", "Queries", "subcube, s", "Peer", "Peer, s"],
        explanations(),
    )

    def optima() -> Iterator[list[Any]]:
        for n, terms in ((20, 200), (100, 100), (1000, 300), (40, 120), (100, 400)):
            seconds, best = timed(partial(sc.optimize, poly(n, 0, terms), time_limit=20))
            yield [n, terms, seconds, best.proved, best.value, best.bound]

    print_table("optimize", ["Inputs", "Terms", "Seconds", "Proved", "Value", "Bound"], optima())

    with tempfile.TemporaryDirectory() as folder:
        poly(16, 0).save(saved := Path(folder, "model.json"))
        commands = [
            ["explain", saved],
            ["optimize", saved],
            ["report", saved, "-o", Path(folder, "page.html")],
        ]
        runs = [
            partial(subprocess.run, [sys.executable, "-m", "subcube", *c], check=True, capture_output=True)
            for c in commands
        ]
        times = ([command[0], timed(run, 2)[0]] for command, run in zip(commands, runs, strict=True))
        print_table("Commands, 16 inputs and 100 terms", ["Command", "Seconds"], times)


BENCHMARKS = {"games": games, "wide_games": wide_games, "software": software, "speed": speed}
