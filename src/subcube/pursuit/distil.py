"""Turning the smoother into a sparse polynomial: pursuit of its predictions at made-up rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix
from subcube.models.link import IDENTITY
from subcube.pursuit.found import Found
from subcube.pursuit.links import Smoothed
from subcube.pursuit.losses import Imitation, Loss
from subcube.pursuit.rows import Rows, fingerprints
from subcube.pursuit.selection import WorkingSet

_TOLERANCE = 0.015  # a term stays if it explains this share of what one row can tell apart


def _likely_rows(rows: Rows, seed: int) -> tuple[NDArray[np.bool_], Floats]:
    """Make up the rows to come, with their shares: the rows seen, and crosses of two of them."""
    rng, count = np.random.default_rng(seed), 4096 + 3 * len(rows)
    factors = np.unique(rows.factors, return_inverse=True)[1]
    mothers, fathers = rows.flags[rng.integers(len(rows), size=(2, count))]
    swapped = rng.integers(2, size=(count, factors.max() + 1), dtype=bool)[:, factors]
    flags = np.vstack([rows.flags, mothers ^ (swapped & (mothers ^ fathers))])
    keys = fingerprints(BitMatrix.from_rows(flags), seed)
    firsts = np.unique(keys, return_index=True)[1]
    # The share of the rows that are replicates is the chance that the next one is too (Good-Turing).
    same = np.diff(rows.keys) == 0
    again, seen = np.mean(np.r_[same, False] | np.r_[False, same]), firsts < len(rows)
    return flags[firsts], 1 + seen * len(firsts) / seen.sum() * again / (1.1 - again)


def distil(smoothed: Smoothed, loss: Loss, sparse: WorkingSet, most: int) -> Found:
    """Fit at most `most` terms to the smoother, as closely as its own error makes worth while."""
    rows, link, smoother = loss.rows, loss.link, smoothed.smoother
    flags, weights = _likely_rows(rows, sparse.settings.seed)
    latent, step = smoother.latent(flags.take(smoothed.inputs, axis=1)), 2 * smoother.deviation
    weights /= weights.mean()
    if link != IDENTITY:  # where the link is flat, the latent value hardly matters
        slopes = ((link.apply(latent + step) - link.apply(latent - step)) / (2 * step)) ** 2
        weights *= np.maximum(slopes, 0.01 * slopes.mean() + 1e-100)
    unit, keys = weights.mean(), np.arange(len(flags), dtype=np.uint64)
    made_up = replace(rows, flags=flags, target=latent, weights=weights / unit, keys=keys)
    imitation = Imitation(made_up, tolerance=_TOLERANCE * smoothed.outlook / unit * len(flags) / len(rows))
    # A deadline must not leave the smoother half copied.
    copy = WorkingSet(imitation, replace(sparse.settings, deadline=None), sparse.workers)
    copy.grow(most, sparse.terms, scan=False)
    return Found(copy.terms, copy.coefficients, copy.prior_variances, loss, smoothed.outlook, made_up)
