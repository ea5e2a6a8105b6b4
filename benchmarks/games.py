"""Cooperative games with known answers, and shapiq's estimators."""

import warnings
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.common import DATA

GAMES = ["adult_data_valuation", "adult_feature_selection", "adult_local", "bike_local"]
GAMES += ["resnet", "sentiment", "vit"]


def stored_game(name: str) -> tuple[Callable[[Any], Any], int]:
    """Load a game that was evaluated on every coalition; give it and its number of players."""
    stored = np.load(DATA / "games" / f"{name}.npz")
    n = int(stored["n_players"])
    places, table = 1 << np.arange(n), np.empty(2**n)
    table[stored["coalitions"] @ places] = stored["values"]
    return lambda X: table[np.atleast_2d(X) @ places], n


def as_vector(values: Any, n: int, order: int) -> Any:
    """List the value of every set of 1 to `order` players."""
    return np.array([values[S] for size in range(1, order + 1) for S in combinations(range(n), size)])


def estimators(order: int) -> dict[str, Callable[[int, int], Any]]:
    """Name shapiq's estimators of Shapley values (order 1) or of k-SII; each is made from n and a seed."""
    from shapiq import approximator as a

    warnings.simplefilter("ignore")

    def made(kind: Any, **options: Any) -> Callable[[int, int], Any]:
        return lambda n, seed: kind(n=n, random_state=seed, **options)

    if order == 1:
        return {
            "KernelSHAP": made(a.KernelSHAP, pairing_trick=True),
            "LeverageSHAP": made(a.LeverageSHAP),
            "PolySHAP": made(a.PolySHAP, max_order=3, pairing_trick=True),
            "OddSHAP": made(a.OddSHAP),
            "RegressionMSR": made(a.RegressionMSR, index="SV"),
            "SVARM": made(a.SVARM),
            "ProxySHAP": made(a.ProxySHAP, index="SV", max_order=1),
        }
    return {
        "KernelSHAP-IQ": made(a.KernelSHAPIQ, max_order=order, pairing_trick=True),
        "SVARM-IQ": made(a.SVARMIQ, max_order=order, index="k-SII"),
        "ProxySHAP": made(a.ProxySHAP, max_order=order),
        "ProxySHAP, adjusted": made(a.ProxySHAP, max_order=order, adjustment=True),
        "ProxySPEX": made(a.ProxySPEX, max_order=order, hpo=False),
    }
