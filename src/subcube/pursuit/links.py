"""Choosing the link: smooth the rows under each one that fits the target's range, and keep the best."""

import logging
from itertools import islice
from typing import NamedTuple

import numpy as np

from subcube.kernels.parity import Floats, Ints
from subcube.models.link import IDENTITY, Link
from subcube.pursuit.losses import miss
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import Settings
from subcube.pursuit.smoother import Smoother, schedule
from subcube.pursuit.thicken import path

log = logging.getLogger(__name__)

_WARP_MARGIN = 0.02  # the smoother inverts the link, which would blow up the noise next to an asymptote
_RACE_ROWS = 2**14
SIMPLER = 0.95  # a link must leave less than this share of the error that there is without one
PROBABILITY = Link("logit")
_TIES = 0.03  # the share of rows at an extreme that makes it a floor or ceiling


def candidates(target: Floats, wanted: str, margin: float = 1e-4) -> list[Link]:
    """List the links worth trying on a target, or the one that is `wanted`.

    An asymptote lies at least `margin` times the range beyond the values seen.
    """
    low, high = float(target.min()), float(target.max())
    # An extreme that stands alone is no asymptote: leave as much room again beyond it.
    inner = np.quantile(target, [0.03, 0.97])
    below, above = np.maximum(margin * (high - low), [inner[0] - low, high - inner[1]]).tolist()
    below = min(below, low) if low > 0 else below  # what is always positive is never predicted negative
    probability = low > 0 and high < 1 and high - low > 0.2
    options = {
        "none": IDENTITY,
        "log": Link("log", 0.0 if low > 0 else low - below),
        "logit": PROBABILITY if probability else Link("logit", low - below, high + above),
        "floor": Link("floor", low=low),
        "ceiling": Link("ceiling", high=high),
    }
    if wanted != "auto":
        return [options[wanted]]
    ties = {"floor": np.mean(target == low), "ceiling": np.mean(target == high)}
    names = ["none", "logit"] + ["log"] * (low > 0 and high > 2 * low)
    if len(np.unique(target)) > 2:
        names += [name for name, share in ties.items() if share > max(_TIES, 2 / len(target))]
    return [options[name] for name in names]


class Smoothed(NamedTuple):
    """A smoother, the inputs that it reads, and the mean squared error to expect of it on new rows."""

    smoother: Smoother
    inputs: Ints
    outlook: float
    curve: Link  # the best link other than none, or none if no other was tried


def smooth(rows: Rows, inputs: Ints, settings: Settings) -> Smoothed | None:
    """Race the links on more and more rows, by their error on rows left out one at a time."""
    firsts = np.flatnonzero(np.r_[True, np.diff(rows.keys) != 0])
    counts = np.add.reduceat(rows.weights, firsts)
    target = np.add.reduceat(rows.weights * rows.target, firsts) / counts
    sizes = np.diff(np.r_[firsts, len(rows)])
    labels, flags = settings.loss == "logistic", rows.flags[firsts].take(inputs, axis=1)
    links = [PROBABILITY] if labels else candidates(rows.target, settings.link, _WARP_MARGIN)
    if np.ptp(target) == 0:
        return None
    racing = [Smoother(flags, target, counts, link, labels=labels) for link in links]

    def residuals(smoother: Smoother) -> Floats:
        latent = np.r_[smoother.held_out, smoother.latent(smoother.flags[smoother.count :])]
        missed = target - smoother.link.apply(latent)
        missed[: smoother.count] *= np.exp(
            smoother.ascent.freedom / smoother.count / 2
        )  # the rates saw these
        return missed

    def standing(smoother: Smoother) -> float:
        missed = residuals(smoother)
        error = np.sqrt(miss(missed, counts) * np.average(missed**2, weights=counts))
        # Rows left out seldom test the extremes, where a polynomial without a link overshoots.
        handicap = 12 / (len(target) + 100) + 0.1 * any(link.name == "log" for link in links)
        return error * (1 + handicap * (smoother.link == IDENTITY))

    curve = IDENTITY
    for count, steps in schedule(len(target)):
        log.info("smoothing %d rows", count)
        for smoother in racing:
            smoother.fit(count, 0 if settings.late else steps)
        ranked = sorted(((standing(smoother), smoother) for smoother in racing), key=lambda pair: pair[0])
        curve = next((s.link for _, s in ranked if s.link != IDENTITY), curve)
        last = 2 * count >= len(target) - 1
        racing = [s for score, s in ranked[: 1 if last else 2] if score <= (1 + 32 / count) * ranked[0][0]]
    missed = np.repeat(residuals(racing[0]) - target, sizes) + rows.target
    return Smoothed(racing[0], inputs, rows.mean(missed**2), curve)


def race(plain: WorkingSet, most: int) -> Link:
    """Make a quick fit under each link, and keep the one with the least error on rows held out."""
    split = plain.rows.take(slice(_RACE_ROWS)).split()
    if split is None or len(plain.terms) < 2:
        return IDENTITY

    def error(link: Link) -> float:
        # Of two fits that predict alike, the smaller has the better link.
        fits = islice(path(plain, link, split, min(most, 512)), 3)
        least = min(missed * len(fit.terms) ** 0.05 for missed, fit in fits)
        return least * (SIMPLER - len(split[1]) ** -0.5 if link == IDENTITY else 1)

    return min(candidates(plain.rows.target, "auto"), key=error)
