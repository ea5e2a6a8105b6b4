"""Turning the smoother into a sparse polynomial: pursuit of its predictions at made-up rows."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from subcube.models.bits import BitMatrix
from subcube.models.link import IDENTITY
from subcube.pursuit.found import Found
from subcube.pursuit.links import Smoothed
from subcube.pursuit.losses import Imitation, Loss
from subcube.pursuit.rows import Rows, fingerprints
from subcube.pursuit.selection import WorkingSet

_CROSSES = 4096
_STRAY = 0.05  # the share of its error by which the copy may stray further from the smoother on new rows
_TOLERANCE = 0.015  # a term stays if it explains this share of what one row can tell apart


def _crosses(rows: Rows, count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Cross pairs of rows, column by column, so that new rows follow the inputs that really occur."""
    factors = np.unique(rows.factors, return_inverse=True)[1]
    mothers, fathers = rows.flags[rng.integers(len(rows), size=(2, count))]
    swapped = rng.integers(2, size=(count, factors.max() + 1), dtype=bool)[:, factors]
    return np.asarray(mothers ^ (swapped & (mothers ^ fathers)))


def _imitation(smoothed: Smoothed, loss: Loss, crosses: NDArray[np.bool_]) -> Imitation:
    """Label the rows seen and their crosses with the smoother, and weigh them as the rows to come."""
    rows, link, smoother = loss.rows, loss.link, smoothed.smoother
    flags = np.vstack([rows.flags, crosses])
    keys, firsts = np.unique(fingerprints(BitMatrix.from_rows(flags), 0), return_index=True)
    flags, seen = flags[firsts], firsts < len(rows)
    # The share of the rows that are replicates is the chance that the next one is too (Good-Turing).
    same = np.diff(rows.keys) == 0
    again = np.mean(np.r_[same, False] | np.r_[False, same])
    weights = 1 + seen / seen.mean() * again / (1.1 - again)
    weights /= weights.mean()
    latent, step = smoother.latent(flags.take(smoothed.inputs, axis=1)), 2 * smoother.deviation
    if link != IDENTITY:  # where the link is flat, the latent value hardly matters
        slopes = ((link.apply(latent + step) - link.apply(latent - step)) / (2 * step)) ** 2
        weights *= np.maximum(slopes, 0.01 * slopes.mean() + 1e-100)
    unit = weights.mean()
    made_up = replace(rows, flags=flags, target=latent, weights=weights / unit, keys=keys)
    return Imitation(made_up, tolerance=_TOLERANCE * smoothed.outlook / unit * len(flags) / len(rows))


def distil(smoothed: Smoothed, loss: Loss, sparse: WorkingSet, most: int) -> Found:
    """Fit at most `most` terms to the smoother, as closely as its own error makes worth while."""
    rng, terms = np.random.default_rng(sparse.settings.seed), sparse.terms
    crosses = _crosses(loss.rows, _CROSSES + 3 * len(loss.rows), rng)
    for _ in range(3):
        imitation = _imitation(smoothed, loss, crosses)
        # A deadline must not leave the smoother half copied.
        copy = WorkingSet(imitation, replace(sparse.settings, deadline=math.inf), sparse.workers)
        terms = copy.grow(most, terms, scan=False, trickle=0.08).terms
        # The cheapest way to copy a sharp peak is to mirror it where no row looks, so look somewhere new.
        more = _crosses(loss.rows, _CROSSES, rng)
        check = _imitation(smoothed, loss, more)
        strayed = check.error(check.rows.latent(terms, copy.coefficients)) - 2 * imitation.error(copy.latent)
        if strayed < _STRAY * check.tolerance / _TOLERANCE * len(loss.rows) / len(check.rows):
            break
        crosses = np.vstack([crosses, more, _crosses(loss.rows, len(crosses), rng)])
    return Found(terms, copy.coefficients, copy.prior_variances, loss, smoothed.outlook, imitation.rows)
