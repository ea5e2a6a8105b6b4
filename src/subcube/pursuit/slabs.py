"""Tables too long to unpack: terms are chosen on a sample, and their coefficients fitted to all the rows."""

from dataclasses import replace

import numpy as np

from subcube.kernels.parity import Floats, Ints
from subcube.models.bits import BitMatrix
from subcube.models.polynomial import Polynomial
from subcube.pursuit.design import Design
from subcube.pursuit.found import Found
from subcube.pursuit.posterior import Posterior
from subcube.pursuit.selection import inverse
from subcube.workers import Workers

ROWS = 2**20
_SLAB = 2**18
_CROWDED = 2**27  # bytes of packed inputs, from which the sample is halved to leave room for the table


def sample(bits: BitMatrix, seed: int) -> Ints | None:
    """Pick at most `ROWS` rows, in runs of 64 spread over the table; None where all of them will do."""
    if bits.rows <= ROWS:
        return None
    count = ROWS if bits.words.nbytes < _CROWDED else ROWS // 2
    words = np.sort(np.random.default_rng(seed).choice(bits.rows // 64, count // 64, replace=False))
    return (64 * words[:, None] + np.arange(64)).ravel()


def take(
    bits: BitMatrix, target: Floats, weights: Floats | None, rows: Ints | None
) -> tuple[BitMatrix, Floats, Floats | None]:
    """Keep the rows listed, in rising order, unpacking only the words that hold them."""
    if rows is None:
        return bits, target, weights
    words, which = np.unique(rows // 64, return_inverse=True)
    near = BitMatrix(bits.words.take(words, axis=1), 64 * len(words))
    return near.take(64 * which + rows % 64), target[rows], None if weights is None else weights[rows]


def missed(model: Polynomial, bits: BitMatrix, target: Floats, labels: bool) -> Ints:
    """List some of the rows that a model gets wrong, if it should get none wrong."""
    wrong = model.evaluate(bits)
    wrong -= target
    tolerance = 0.5 if labels else 1e-6 * np.ptp(target) + 1e-12 * abs(target[0])
    return np.flatnonzero(np.abs(wrong, out=wrong) > tolerance)[: ROWS // 16]


def refit(
    posterior: Posterior,
    found: Found,
    bits: BitMatrix,
    target: Floats,
    weights: Floats | None,
    workers: Workers,
) -> Posterior:
    """Take one Newton step on all the rows, which from so good a start is as good as many."""
    sampled = found.loss.rows
    noise = found.loss.around(sampled.latent(found.terms, found.coefficients), len(found.terms)).noise
    hessian, pull = (
        np.diag(noise / found.prior_variances),
        -noise * found.coefficients / found.prior_variances,
    )
    unit = 1.0 if weights is None else weights.mean()
    for first in range(0, bits.rows, _SLAB):
        part = slice(first, first + _SLAB)
        slab = BitMatrix(
            bits.words[sampled.positions, first // 64 : (first + _SLAB) // 64], len(target[part])
        )
        counts = np.ones(slab.rows) if weights is None else weights[part] / unit
        rows = replace(
            sampled, flags=np.ascontiguousarray(slab.to_rows()), target=target[part], weights=counts
        )
        local = replace(found.loss, rows=rows).around(rows.latent(found.terms, found.coefficients), 0)
        design = Design(rows, local.curvature, workers)
        packed = design.columns(found.terms)
        hessian += design.gram(packed, packed)
        pull += design.correlate(packed, local.gradient)
    spread = inverse(hessian + 1e-11 * hessian[0, 0] * np.eye(len(pull)))
    return replace(posterior, coefficients=found.coefficients + spread @ pull, covariance=noise * spread)
