"""Slow, obviously right versions of what the library does fast."""

from itertools import combinations, product

import numpy as np


def cube(n):
    return np.array(list(product([False, True], repeat=n)), bool).reshape(2**n, n)


def parity(X, term):
    return np.where(X, 1.0, -1.0)[:, list(term)].prod(axis=1)


def polynomial(X, terms):
    return sum((value * parity(X, term) for term, value in terms.items()), np.zeros(len(X)))


def best_tree(leaf, n, depth, leaf_cost=0.0, path=()):
    """Try every tree; give the least cost and, at that cost, the fewest leaves. `leaf` costs a path."""
    best = (leaf(path) + leaf_cost, 1)
    for variable in sorted(set(range(n)) - set(dict(path))) if depth else ():
        off, on = (best_tree(leaf, n, depth - 1, leaf_cost, (*path, (variable, v))) for v in (False, True))
        cost, size = off[0] + on[0], off[1] + on[1]
        if cost < best[0] - 1e-9 or (cost < best[0] + 1e-9 and size < best[1]):
            best = (cost, size)
    return best


def best_parities(X, signs, degree, keep):
    """Score every parity; give the best and their scores, ties going to the higher last input."""
    terms = combinations(range(X.shape[1]), degree)
    scored = [(int(abs(parity(X, term) @ np.where(signs, 1, -1))), term[::-1]) for term in terms]
    best = sorted(scored, reverse=True)[:keep]
    return [list(term[::-1]) for _, term in best], [score for score, _ in best]
