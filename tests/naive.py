"""Slow, obviously right versions of what the library does fast."""

import math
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


def subsets(items, most=None):
    items = list(items)
    sizes = range(len(items) + 1 if most is None else most + 1)
    return [S for size in sizes for S in combinations(items, size)]


def interaction_index(game, n, index, order):
    """Give each set's value from its textbook definition. `game` maps a tuple of players to a number."""
    everyone, small = range(n), subsets(range(n), order)
    v = {S: game(S) for S in subsets(everyone)}

    def averaged(S, weight):
        return sum(
            weight(len(T), n - len(S)) * (-1) ** (len(S) - len(L)) * v[tuple(sorted(T + L))]
            for T in subsets(sorted(set(everyone) - set(S)))
            for L in subsets(S)
        )

    if index.startswith("faith"):
        design = np.array([[set(S) <= set(T) for S in small] for T in v], float)
        values, ends = np.array(list(v.values())), np.array([len(T) in (0, n) for T in v])
        if index == "faith-banzhaf":
            return dict(zip(small, np.linalg.lstsq(design, values)[0], strict=True))
        weights = np.array([1 / (math.comb(n, len(T)) * max(1, len(T) * (n - len(T)))) for T in v])
        system = np.block([[design.T * weights @ design, design[ends].T], [design[ends], np.zeros((2, 2))]])
        solved = np.linalg.solve(system, np.r_[design.T * weights @ values, values[ends]])
        return dict(zip(small, solved[:-2], strict=True))
    if index in ("shapley", "sii"):
        sii = {S: averaged(S, lambda t, m: 1 / ((m + 1) * math.comb(m, t))) for S in small}
        shares = (
            [1, -1 / 2, 1 / 6, 0, -1 / 30, 0, 1 / 42, 0, -1 / 30, 0, 5 / 66]
            if index == "shapley"
            else [1] + [0] * n
        )
        found = {S: sum(shares[len(T) - len(S)] * sii[T] for T in small if set(S) <= set(T)) for S in small}
        return found | {(): v[()]}
    if index in ("moebius", "reference-epistasis"):
        return {S: averaged(S, lambda t, m: t == 0) for S in small}
    banzhaf = {S: averaged(S, lambda t, m: 0.5**m) for S in small}
    if index == "sobol":
        variance = np.var(list(v.values()))
        return {S: (banzhaf[S] / 2 ** len(S)) ** 2 / variance if S and variance > 1e-20 else 0 for S in small}
    return banzhaf


def pla_table(kind, cubes, inputs):
    """Evaluate one output of a PLA at every input: {input: 0 or 1}, without those that have no value."""
    table = {}
    for number in range(2**inputs):
        point = f"{number:0{inputs}b}"
        marks = {mark for cube, mark in cubes if all(c in ("-", p) for c, p in zip(cube, point, strict=True))}
        on, off = "f" in kind and "1" in marks, "r" in kind and "0" in marks
        if on and off:
            return None
        if not ("d" in kind and "-" in marks) and (on or off or not ("f" in kind and "r" in kind)):
            table[point] = int(on or (not off and "f" not in kind))
    return table


def tree_pmf(model):
    """The probability of each point of the cube under a tree distribution, one factor at a time."""
    out = []
    for x in cube(model.inputs):
        (leaf,) = [k for k, path in enumerate(model.splits.paths) if all(x[i] == on for i, on in path)]
        p = model.masses[leaf]
        for i in model.splits.free(leaf):
            chance = 0.5
            if model.forests is not None:
                parent = model.forests.parents[leaf, i]
                chance = model.forests.chances[leaf, i, int(parent >= 0 and x[parent])]
            p *= chance if x[i] else 1 - chance
        out.append(p)
    return np.array(out)


def density_influences(pmf, subcube):
    """The mean change in 2^n pmf, inside a subcube, when each input is drawn afresh."""
    f = (len(pmf) * pmf).reshape([2] * len(subcube))
    f = f[tuple(slice(None) if value < 0 else slice(value, value + 1) for value in subcube)]
    return np.array([np.abs(f - np.flip(f, i)).mean() / 2 for i in range(len(subcube))])


def greedy_density(X, free, price, least):
    """Split on the most biased input while that gains over `least`, and prune: the net gain and splits."""
    if not len(X) or not free:
        return 0.0, [-1]
    v = max(free, key=lambda i: abs(2 * X[:, i].sum() - len(X)))
    sides = [X[~X[:, v]], X[X[:, v]]]
    gain = sum(len(side) * np.log(2 * len(side) / len(X)) for side in sides if len(side))
    if gain <= least:
        return 0.0, [-1]
    (a, off), (b, on) = (greedy_density(side, [i for i in free if i != v], price, least) for side in sides)
    return (gain + a + b - price, [v, *off, *on]) if gain + a + b > price else (0.0, [-1])


class Recorder:
    """A black box that notes what it is asked, and raises `stop` once it has answered `after` rows."""

    def __init__(self, function, stop=None, after=np.inf):
        self.function, self.stop, self.after, self.rows, self.batches = function, stop, after, [], []

    def __call__(self, X):
        if len(self.rows) >= self.after:
            raise self.stop
        self.rows += map(tuple, X.tolist())
        self.batches.append(len(X))
        return self.function(X)


def terms_by_signature(shifts, degree):
    terms = cube(shifts.shape[1])
    return {
        tuple((shifts[:, term].sum(axis=1) % 2 == 1).tolist()): tuple(np.flatnonzero(term).tolist())
        for term in terms[terms.sum(axis=1) <= degree]
    }


def l1_projection(values, radius):
    low, high = 0.0, np.abs(values).max(initial=0)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if np.maximum(np.abs(values) - middle, 0).sum() > radius else (low, middle)
    return np.sign(values) * np.maximum(np.abs(values) - high, 0)


def low_degree_averages(X, y, degree):
    return {term: np.mean(parity(X, term) * y) for term in subsets(range(X.shape[1]), degree)}


def least_rank(X, y):
    """The least rank of a tree that agrees with every row."""
    if len(set(y.tolist())) <= 1:
        return 0
    sides = [(least_rank(X[~on], y[~on]), least_rank(X[on], y[on])) for on in X.T if 0 < on.sum() < len(on)]
    return min((max(a, b) + (a == b) for a, b in sides), default=math.inf)
