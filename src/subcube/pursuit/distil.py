"""Turning the smoother into a sparse polynomial: pursuit of its predictions at made-up rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from subcube.models.bits import BitMatrix
from subcube.pursuit.links import Smoothed
from subcube.pursuit.losses import Imitation
from subcube.pursuit.rows import Rows, fingerprints
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import Terms
from subcube.workers import Workers

_TOLERANCE = 0.02  # a term stays if it explains this share of what one row can tell apart


def _offspring(rows: Rows, count: int, seed: int) -> NDArray[np.bool_]:
    """Cross pairs of rows, column by column, so that new rows follow the inputs that really occur."""
    rng = np.random.default_rng(seed)
    factors = np.unique(rows.factors, return_inverse=True)[1]
    mothers, fathers = rows.flags[rng.integers(len(rows), size=(2, count))]
    swapped = rng.integers(2, size=(count, factors.max() + 1), dtype=bool)[:, factors]
    flags = np.vstack([rows.flags, mothers ^ (swapped & (mothers ^ fathers))])
    return flags[np.unique(fingerprints(BitMatrix.from_rows(flags), seed), return_index=True)[1]]


def distil(
    rows: Rows, smoothed: Smoothed, most: int, start: Terms, settings: Settings, workers: Workers
) -> WorkingSet:
    """Fit at most `most` terms to the smoother, as closely as its own error makes worth while."""
    smoother, link = smoothed.smoother, smoothed.smoother.link
    flags = _offspring(rows, 4096 + 4 * len(rows), settings.seed)
    latent, step = smoother.latent(flags), 2 * smoother.deviation
    # Where the link is flat, the latent value hardly matters.
    weights = ((link.apply(latent + step) - link.apply(latent - step)) / (2 * step)) ** 2
    weights = (
        np.maximum(weights, 0.01 * weights.mean() + 1e-100) if link.name != "none" else np.ones(len(flags))
    )
    unit = weights.mean()
    made_up = replace(
        rows, flags=flags, target=latent, weights=weights / unit, keys=np.arange(len(flags), dtype=np.uint64)
    )
    tolerance = _TOLERANCE * smoothed.outlook / unit * len(flags) / len(rows) / 8
    loss = Imitation(made_up, tolerance=tolerance)
    return WorkingSet(loss, replace(settings, deadline=None), workers).grow(most, start, scan=False)
