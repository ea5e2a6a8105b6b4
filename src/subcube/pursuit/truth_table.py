"""A tiny, complete truth table: no term can be significant, yet the function is not in doubt."""

import numpy as np

from subcube.kernels.hadamard import walsh_hadamard
from subcube.models.link import IDENTITY
from subcube.pursuit.found import Found
from subcube.pursuit.losses import Logistic, Loss
from subcube.pursuit.prior import Space
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import from_masks

_INPUTS = 5
LOG_ODDS = 5.0
"""The confidence given to labels that a polynomial reproduces exactly."""


def truth_table(loss: Loss, settings: Settings) -> Found | None:
    """Give the exact polynomial of rows that list each input once, if they have two values or few terms."""
    rows, n, labels = loss.rows, loss.rows.inputs, isinstance(loss, Logistic)
    if (
        n > _INPUTS
        or len(rows) != 2**n
        or len(np.unique(rows.keys)) != 2**n
        or not (labels or loss.link == IDENTITY)
    ):
        return None
    values = LOG_ODDS * (2 * rows.target - 1) if labels else rows.target
    spectrum = walsh_hadamard(values[np.argsort(~rows.flags @ (1 << np.arange(n)))]) / 2**n
    masks = np.union1d([0], np.flatnonzero(np.abs(spectrum) > loss.least))
    terms, plain = from_masks(masks, n), len(np.unique(values)) == 2 or len(masks) <= max(2**n / 2, n + 1)
    allowed = (
        len(terms) <= (settings.max_terms or 2**n)
        and Space(rows.factors, settings.max_degree).allows(terms).all()
    )
    return (
        Found(terms, spectrum[masks], np.full(len(terms), np.inf), loss, 0.0, rows, True)
        if plain and allowed
        else None
    )
