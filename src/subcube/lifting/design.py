"""Which of the rows that occur to ask about next: those that most lower the variance on all the others.

The variance is that of the pursuit engine's smoother, fitted to the answers so far. Before there are enough
of them it is that of its prior, which spreads the queries evenly over the rows.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from subcube.access.domain import Rows
from subcube.kernels.parity import Floats
from subcube.pursuit import links
from subcube.pursuit.rows import Rows as Fitted
from subcube.pursuit.settings import Settings
from subcube.pursuit.smoother import Smoother

MAX_INPUTS = 128
"""With more inputs than this, random rows are spread about as well as any."""

_FEWEST_FITTED = 12
_WIDE = 10  # times the least value
_FAR_BETTER = 0.8
_NOISE = 1e-3
_MEAN_VARIANCE = 4.0
_HEDGE = 0.5  # of the fit's variance, kept for what it has not noticed yet
_LEAST_STAKE = 0.1


def _correlations(flags: Rows, rates: Floats) -> Floats:
    x = flags.astype(np.float64)
    one_way = (x * rates) @ (1 - x).T
    smooth = np.exp(-one_way - one_way.T)
    return np.asarray(smooth + 0.05 * np.square(np.square(smooth * smooth)))


def _smoother(flags: Rows, values: Floats, seed: int) -> Smoother:
    """Smooth under the engine's link, or under the log if that is far better at the small values.

    The engine goes by squared errors. Where run times span orders of magnitude those see only the slowest
    few, and the more so as the design seeks them out.
    """
    every = np.arange(flags.shape[1])
    rows = Fitted(flags, values, np.ones(len(flags)), np.arange(len(flags), dtype=np.uint64), every, every)

    def under(link: str) -> tuple[Smoother, float]:
        smoothed = links.smooth(rows, every, Settings(link=link, seed=seed))
        assert smoothed is not None
        predicted = smoothed.smoother.link.apply(smoothed.smoother.held_out)
        return smoothed.smoother, float(
            np.mean(np.abs(predicted - values) / np.maximum(values, 1e-300)) if wide else 0
        )

    wide = 0 < _WIDE * values.min() < values.max()
    chosen, error = under("auto")
    if not wide or chosen.link.name == "log":
        return chosen
    logged, relative = under("log")
    return logged if relative < _FAR_BETTER * error else chosen


def link_for(flags: Rows, values: Floats, seed: int) -> str:
    """Name the link under which to fit the answers to rows that were chosen here."""
    if len(values) < _FEWEST_FITTED or not 1e-30 < _WIDE * values.min() < values.max() < 1e30:
        return "auto"
    return (
        "log" if len(np.unique(values)) > 2 and _smoother(flags, values, seed).link.name == "log" else "auto"
    )


def _belief(flags: Rows, values: Floats, seed: int) -> tuple[Floats, Floats, Floats]:
    """Give the rows' covariance, their noise, and how much an error at each shows in the output."""
    n, seen, means = flags.shape[1], len(values), flags.mean(axis=0)
    even = _correlations(flags, np.full(n, 0.5 / max(1.0, 2 * means @ (1 - means))))
    if seen < _FEWEST_FITTED or not 1e-30 < np.ptp(values) < 1e30:
        return even, np.full(len(flags), _NOISE), np.ones(len(flags))
    smoother = _smoother(flags[:seen], values, seed)
    rates, (inner, outer) = (
        np.exp(smoother.ascent.parameters[:n]),
        np.exp(smoother.ascent.parameters[2 * n + 1 :][:2]),
    )
    scales = smoother._scales(flags)
    fitted = _correlations(flags, rates) * np.outer(scales, scales)
    slopes = smoother.link.slope(smoother.latent(flags)) ** 2
    return (
        fitted + _HEDGE * np.mean(smoother.variance) * even,
        _NOISE + inner * scales**2 / np.exp(smoother.log_signal) + outer,
        slopes / max(slopes.mean(), 1e-300) + _LEAST_STAKE,
    )


def informative(
    known: Rows, values: Floats, offered: Rows, weights: Floats, count: int, seed: int
) -> NDArray[np.intp]:
    """Pick `count` of the rows `offered`, which with their `weights` stand for all the rows to come."""
    flags, seen = np.vstack([known, offered]), len(known)
    covariance, noise, stakes = _belief(flags[:, flags.any(axis=0) & ~flags.all(axis=0)], values, seed)
    covariance += _MEAN_VARIANCE
    left, stakes = covariance[seen:, seen:].copy(), stakes[seen:] * weights
    if seen:
        factor = np.linalg.cholesky(covariance[:seen, :seen] + np.diag(noise[:seen]))
        explained = solve_triangular(factor, covariance[:seen, seen:], lower=True)
        left -= explained.T @ explained
    picked: list[int] = []
    for _ in range(min(count, len(offered))):
        total = np.maximum(left.diagonal(), 0) + noise[seen:]
        gains = stakes @ np.square(left) / total
        gains[picked] = -np.inf
        picked.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best] / total[best])
    return np.array(picked, np.intp)
