"""Weighted products of parities, by popcount."""

import numpy as np

from subcube.kernels.parity import Floats, Words, correlate, disagreements
from subcube.kernels.similarity import mirror
from subcube.models.bits import pack
from subcube.pursuit.rows import Rows, pad
from subcube.pursuit.terms import Terms, columns
from subcube.workers import SERIAL, Workers

_LEVELS_PER_OCTAVE = 2
_OCTAVES = 14
_BAND = 256  # columns of a symmetric product that are computed together
_WORTH_THREADS = 4e7  # words


class Design:
    """Rows sorted by weight, so that the 64 rows of a word share one.

    Weights are rounded to the mean of their level, which changes them by a fifth at most (more for the
    very least). That is close enough for a Newton step or a shortlist, since gradients stay exact.
    """

    def __init__(self, rows: Rows, weights: Floats, workers: Workers) -> None:
        self.source, self.threads = weights, Workers(workers.n_jobs)
        used = np.flatnonzero(weights > 0)
        if len(used) == 0:
            used, weights = np.arange(len(rows)), np.full(len(rows), 1e-100)
        clipped = np.maximum(weights[used], weights.max() * 2.0**-_OCTAVES)
        level = np.rint(_LEVELS_PER_OCTAVE * np.log2(clipped.max() / clipped)).astype(np.uint8)
        sizes = np.bincount(level)
        widths = -(-sizes // 64)
        shifts = 64 * (widths.cumsum() - widths) - (sizes.cumsum() - sizes)
        self.order = np.full(64 * widths.sum(), -1)
        self.order[np.arange(len(used)) + np.repeat(shifts, sizes)] = used[np.argsort(level, kind="stable")]
        self.weights = np.repeat(np.bincount(level, clipped) / np.maximum(sizes, 1), widths)
        self.total = float(clipped.sum())
        self.words, self.valid = rows.packed(self.order), pack(self.order >= 0)

    def columns(self, terms: Terms) -> Words:
        """Pack the parity of each term, in this order of the rows."""
        return columns(terms, self.words, self.valid)

    def correlate(self, packed: Words, values: Floats) -> Floats:
        """Multiply each column with per-row values, exactly and without the weights."""
        return correlate(packed, pad(values, self.order))

    def gram(self, left: Words, right: Words) -> Floats:
        """Multiply each pair of columns, with the weights."""
        threads = self.threads if left.size * len(right) > _WORTH_THREADS else SERIAL
        if left is right and len(left) > _BAND:
            products, starts = np.empty((len(left), len(left))), range(0, len(left), _BAND)
            bands = threads.map(
                lambda at: disagreements(left[at:], left[at : at + _BAND], self.weights), starts
            )
            for at, band in zip(starts, bands, strict=True):
                products[at:, at : at + _BAND] = band
            mirror(products)
        elif threads.count > 1:
            parts = np.array_split(left, threads.count)
            products = np.concatenate(threads.map(disagreements, parts, right, self.weights))
        else:
            products = disagreements(left, right, self.weights)
        products *= -2
        products += self.total
        return products
