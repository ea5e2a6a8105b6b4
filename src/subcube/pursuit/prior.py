"""What a term costs: minus the log of its prior odds, learned from the terms already chosen.

Terms fall into classes by degree and by how many of their parents (the term less one input) are in the
model. A class expects as many terms as it already holds, shared among all its candidates, and more
readily among those whose inputs are already in use. A class of a million candidates therefore costs 14
more than a class of one: this is the stop rule that counts the candidates tried.
"""

from math import lgamma
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Floats, Ints
from subcube.pursuit.terms import Terms, degrees

Keys = NDArray[np.uint64]

_FIRST_TERM = 0.08  # terms expected of a class that holds none; sets how often pure noise gets one
_CLASSES = 8  # degrees and counts of parents beyond this are pooled


class Space:
    """The terms that may be chosen: none has two inputs of one factor, or more than `max_degree`."""

    def __init__(self, factors: Ints, max_degree: int | None) -> None:
        self.inputs = len(factors)
        self.factors = np.r_[np.unique(factors, return_inverse=True)[1], -1]
        self.max_degree = self.inputs if max_degree is None else max_degree
        self.codes = np.random.default_rng(0).integers(0, 2**64, self.inputs + 1, np.uint64)
        self.codes[-1] = 0

    def keys(self, terms: Terms) -> Keys:
        """Give each term a number of its own."""
        return np.bitwise_xor.reduce(self.codes[terms], axis=1)

    def allows(self, terms: Terms) -> NDArray[np.bool_]:
        """Tell which terms are in the space."""
        factors = np.sort(self.factors[terms], axis=1)
        clash = (factors[:, 1:] == factors[:, :-1]) & (factors[:, 1:] >= 0)
        return ~clash.any(axis=1) & (degrees(terms) <= self.max_degree)

    def extensions(self, terms: Terms) -> tuple[Ints, Ints]:
        """List each way to add one input to a term, as the term's position and the input."""
        free = np.ones((len(terms), self.factors.max() + 2), bool)
        np.put_along_axis(free, self.factors[terms], False, axis=1)
        free[degrees(terms) >= self.max_degree] = False
        return np.divmod(np.flatnonzero(free[:, self.factors[:-1]]), max(1, self.inputs))


class Prior:
    """The costs of terms, given the model's `terms`.

    Attributes
    ----------
    parent, added : ndarray
        Each child of the model once: the position of one of its parents, and the input that it adds.
    child_of : ndarray
        For every extension in `ways`, its position among the children.
    """

    def __init__(self, space: Space, terms: Terms) -> None:
        self.space, self.keys = space, space.keys(terms)
        self.ways = parent, added = space.extensions(terms)
        self.children, first, self.child_of, self.parents = np.unique(
            self.keys[parent] ^ space.codes[added], return_index=True, return_inverse=True, return_counts=True
        )
        self.parent, self.added = parent[first], added[first]

        # A Polya urn over the inputs, as flat as the counts allow.
        uses = np.bincount(terms[terms >= 0], minlength=max(1, space.inputs))
        mean = uses.mean()
        flatness = np.clip(mean**2 / max(uses.var() - mean, 1e-9), 0.05, 20) if mean else 1.0
        self.favour = np.r_[np.log((uses + flatness) / (mean + flatness)), 0]
        self.favour_apart = np.r_[np.log((np.maximum(uses - 1, 0) + flatness) / (mean + flatness)), 0]

        self.child_favour = self.favour[terms].sum(axis=1)[self.parent] + self.favour[self.added]
        self.child_degree = degrees(terms)[self.parent] + 1
        classes = _classes(self.child_degree, self.parents)
        self.sizes = np.bincount(classes, np.exp(np.minimum(self.child_favour, 50)), _CLASSES**2)
        self.held = np.bincount(
            _classes(degrees(terms), self.lookup(self.parents, self.keys)), minlength=_CLASSES**2
        )

    def lookup(self, values: NDArray[Any], keys: Keys) -> NDArray[Any]:
        """From one value for each child, pick those of the terms with these keys; 0 for any other term."""
        at = np.searchsorted(self.children, keys)
        return np.where(np.r_[self.children, np.uint64(0)][at] == keys, np.r_[values, 0][at], 0)

    def child_terms(self, terms: Terms, children: Ints) -> Terms:
        """Spell out some of the children of the model's `terms`."""
        return np.column_stack([terms[self.parent[children]], self.added[children]])

    def _cost(self, degree: Ints, parents: Ints, favour: Floats, inside: bool) -> Floats:
        n, classes = self.space.inputs, _classes(degree, parents)
        each = np.arange(degree.max(initial=0) + 1)
        everything = np.array([lgamma(n + 1) - lgamma(d + 1) - lgamma(max(n - d, 0) + 1) for d in each])
        first = _FIRST_TERM / np.maximum(each, 1) ** 2
        orphans = self.held[_classes(degree, 0 * parents)] - (inside & (parents == 0))
        free = np.log(orphans + first[degree]) - everything[degree]
        grown = np.log(np.maximum(self.held[classes] - inside, 0) + _FIRST_TERM) - np.log1p(
            self.sizes[classes]
        )
        return np.maximum(-np.where(parents > 0, np.maximum(grown, free), free) - favour, 0)

    def cost(self, terms: Terms, inside: bool) -> Floats:
        """Price terms that are `inside` the model, leaving out their own influence, or outside it."""
        favour = (self.favour_apart if inside else self.favour)[terms].sum(axis=1)
        return self._cost(degrees(terms), self.lookup(self.parents, self.space.keys(terms)), favour, inside)

    def child_cost(self) -> Floats:
        """Price every child."""
        return self._cost(self.child_degree, self.parents, self.child_favour, False)


def _classes(degree: Ints, parents: Ints) -> Ints:
    return np.minimum(degree, _CLASSES - 1) * _CLASSES + np.minimum(parents, _CLASSES - 1)


def usual_squares(terms: Terms, squares: Floats, scale: float) -> Floats:
    """Estimate the usual squared coefficient at each degree, up to `_CLASSES`, from the model's own."""
    degree, logs = np.minimum(degrees(terms[1:]), _CLASSES - 1), np.log(squares[1:])
    overall = (logs.sum() + np.log(scale**2 / 4)) / (len(logs) + 1)
    return 2 * np.exp(
        (np.bincount(degree, logs, _CLASSES) + 2 * overall) / (np.bincount(degree, None, _CLASSES) + 2)
    )


def variances(terms: Terms, usual: Floats, squares: Floats | None = None) -> Floats:
    """Give each coefficient's prior variance. The prior is heavy-tailed: a large one is barely shrunk."""
    expected = usual[np.minimum(degrees(terms), _CLASSES - 1)]
    return expected if squares is None else (2 * expected + squares) / 3
