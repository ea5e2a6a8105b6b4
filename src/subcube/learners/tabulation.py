"""The exact polynomial of a function whose every value is known."""

import numpy as np

from subcube.access.domain import Domain
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial


def tabulate(data: Dataset, domain: Domain) -> Polynomial:
    """Transform the table of all the domain's rows, one input at a time."""
    rows = data.bits.to_rows()
    positions = domain.positions(rows)
    table = np.zeros([len(levels) for levels in domain.levels.values()])
    table[tuple(positions.T)] = data.target
    factors, choices = data.encoding.factors, []
    for axis, factor in enumerate(np.unique(factors)):
        # With the constant, all but one of an input's bits span every function of its level.
        bits = np.flatnonzero(factors == factor)[1 - table.shape[axis] :]
        examples = rows[np.unique(positions[:, axis], return_index=True)[1]]
        basis = np.column_stack([np.ones(len(examples)), 2.0 * examples[:, bits] - 1])
        table = np.moveaxis(np.tensordot(np.linalg.inv(basis), table, (1, axis)), 0, axis)
        choices.append(bits.tolist())
    terms = {
        tuple(bits[k - 1] for bits, k in zip(choices, cell, strict=True) if k): table[tuple(cell)]
        for cell in np.argwhere(np.abs(table) > 1e-13 * np.abs(data.target).max()).tolist()
    }
    return Polynomial(terms, data.encoding)
