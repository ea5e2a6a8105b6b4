"""Slow, obviously right versions of what the library does fast."""

from itertools import product

import numpy as np


def cube(n):
    return np.array(list(product([False, True], repeat=n)), bool).reshape(2**n, n)


def parity(X, term):
    return np.where(X, 1.0, -1.0)[:, list(term)].prod(axis=1)


def polynomial(X, terms):
    return sum((value * parity(X, term) for term, value in terms.items()), np.zeros(len(X)))
