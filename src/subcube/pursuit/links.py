"""Choosing the link: smooth the rows under each one that fits the target's range, and keep the best."""

import logging
from typing import NamedTuple

import numpy as np

from subcube.kernels.parity import Floats
from subcube.models.link import IDENTITY, Link
from subcube.pursuit.rows import Rows
from subcube.pursuit.settings import Settings
from subcube.pursuit.smoother import Smoother

log = logging.getLogger(__name__)

PROBABILITY = Link("logit")
_TIES = 0.03  # the share of rows at an extreme that makes it a floor or ceiling
_FIRST_ROWS = 256


def candidates(target: Floats, wanted: str) -> list[Link]:
    """List the links worth trying on a target, or the one that is `wanted`."""
    low, high = float(target.min()), float(target.max())
    margin = 0.02 * (high - low)
    probability = low > 0 and high < 1 and high - low > 0.2
    options = {
        "none": IDENTITY,
        "log": Link("log", 0.0 if low > 0 else low - margin),
        "logit": PROBABILITY if probability else Link("logit", low - margin, high + margin),
        "floor": Link("floor", low=low),
        "ceiling": Link("ceiling", high=high),
    }
    if wanted != "auto":
        return [options[wanted]]
    ties = {"floor": np.mean(target == low), "ceiling": np.mean(target == high)}
    names = ["none", "logit"] + ["log"] * (low > 0 and high > 2 * low)
    commoner = max(ties, key=lambda name: ties[name])
    if ties[commoner] > max(_TIES, 2 / len(target)) and len(np.unique(target)) > 2:
        names.append(commoner)
    return [options[name] for name in names]


class Smoothed(NamedTuple):
    """A smoother, and the mean squared error to expect of it on new rows."""

    smoother: Smoother
    outlook: float


def smooth(rows: Rows, settings: Settings) -> Smoothed:
    """Race the links on more and more rows, by their error on rows left out one at a time."""
    firsts = np.flatnonzero(np.r_[True, np.diff(rows.keys) != 0])
    counts = np.add.reduceat(rows.weights, firsts)
    target = np.add.reduceat(rows.weights * rows.target, firsts) / counts
    scatter = (
        rows.mean(rows.target**2) - counts @ target**2 / counts.sum() if len(firsts) < len(rows) else 0.0
    )
    # Replicates that scatter pin their mean down; copies of one value do not.
    weights = (
        counts / np.add.reduceat(rows.weights**2, firsts) * counts if settings.loss != "logistic" else counts
    )
    labels = settings.loss == "logistic"
    links = [PROBABILITY] if labels else candidates(rows.target, settings.link)
    racing = [Smoother(rows.flags[firsts], target, np.sqrt(weights * counts), link, labels) for link in links]

    def outlook(smoother: Smoother) -> float:
        seen = slice(smoother.count)
        squares = (target[seen] - smoother.link.apply(smoother.held_out)) ** 2
        error = np.average(squares, weights=counts[seen]) * np.exp(smoother.freedom / smoother.count)
        return float(error * (1 if smoother.link == IDENTITY else 1.02) + max(scatter, 0))

    stages = [(len(target), 8)]
    while stages[0][0] > 1.5 * _FIRST_ROWS:
        stages[0] = (stages[0][0], 2 if len(stages) > 1 else 1)
        stages.insert(0, (stages[0][0] // 2, 8))
    for count, steps in stages:
        log.info("smoothing %d rows", count)
        for smoother in racing:
            smoother.fit(count, 0 if settings.late else steps)
        racing.sort(key=outlook)
        racing = [s for s in racing[:2] if outlook(s) <= (1 + 64 / count) * outlook(racing[0])]
    return Smoothed(racing[0], outlook(racing[0]))
