"""Synthetic tasks. Noise is persistent: the input decides it, so asking twice does not help."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy.special import ndtri

import subcube as sc


def poly(n: int, seed: int, terms: int = 100, degrees: tuple[int, int] = (1, 4), unit: bool = False) -> Any:
    """Draw a polynomial with coefficients of size 0.5 to 1.5 (or 1, if `unit`) and random sign."""
    rng = np.random.default_rng([seed, n])
    drawn: dict[tuple[int, ...], float] = {}
    while len(drawn) < terms:
        term = tuple(sorted(rng.choice(n, rng.integers(degrees[0], degrees[1] + 1), replace=False).tolist()))
        drawn[term] = rng.choice([-1, 1]) * (1.0 if unit else rng.uniform(0.5, 1.5))
    return sc.Polynomial(drawn, n)


def hashed(X: Any, seed: int) -> Any:
    """Give each row two independent uniform numbers in (0, 1) that depend on the row alone."""
    rows = np.packbits(np.asarray(X, bool), axis=1)
    digests = b"".join(blake2b(row.tobytes(), digest_size=8, key=b"%d" % seed).digest() for row in rows)
    return (np.frombuffer(digests, np.uint32).reshape(-1, 2).T + 0.5) / 2**32


def noisy(
    clean: Callable[[Any], Any], seed: int, sd: float = 0.0, outliers: float = 0.0, flips: float = 0.0
) -> Callable[[Any], Any]:
    """Add Gaussian noise, replace a share of values by N(0, 100^2) draws, or negate a share."""

    def function(X: Any) -> Any:
        pick, size = hashed(X, seed)
        values = np.where(pick < outliers, 100 * ndtri(size), clean(X) + sd * ndtri(size))
        return np.where(pick < flips, -values, values)

    return function
