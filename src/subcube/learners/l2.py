"""Sparse L2 learners, for two orthonormal bases: the gradient oracles of `GopalanKalaiKlivans`."""

from collections import defaultdict
from itertools import combinations
from typing import Protocol

import numpy as np

from subcube.access.oracle import Oracle
from subcube.kernels.parity import Floats
from subcube.learners.hashing.buckets import BucketSearch, coefficients, significant
from subcube.models.bits import BitMatrix, Term
from subcube.models.polynomial import Polynomial

Coefficients = dict[Term, float]

_NEW_TERMS = 24  # sought in one call; the next call goes on from there
_MOST_ENTRIES = 2**25


class L2Learner(Protocol):
    """Finds the heavy coefficients of functions, from their values at rows that it has chosen once.

    Attributes
    ----------
    answers : ndarray
        The black box's values at those rows.
    """

    answers: Floats

    def learn(self, values: Floats) -> Coefficients:
        """Estimate the heavy coefficients of the function that has these values at the rows."""
        ...

    def evaluate(self, terms: Coefficients) -> Floats:
        """Give the values at the rows of the function that has these coefficients."""
        ...

    def parities(self, terms: Coefficients) -> Coefficients:
        """Write that function as a sum of parities."""
        ...


class HeavyParities:
    """The basis of parities under uniform inputs, searched as Kushilevitz and Mansour do."""

    def __init__(self, oracle: Oracle, rng: np.random.Generator) -> None:
        self._search, self._encoding = BucketSearch(oracle, rng), oracle.encoding
        size = 256
        while (
            oracle.deadline < np.inf and oracle.remaining > 2 * size
        ):  # any hashing may be the last to finish
            self._search.extend(size)
            size *= 2
        # At least two hashings, so that terms which share a bucket in one are found in the other.
        for share in (0.6, 1.0, 1.0):
            self._search.extend(int(share * oracle.remaining))
        oracle.ask(oracle.fresh(oracle.remaining, rng))
        rows, values = oracle.history()
        self._bits, self.answers = BitMatrix.from_rows(rows[~np.isnan(values)]), values[~np.isnan(values)]
        # Where each row of a hashing is among the answers; one past them if it has none.
        places = {row.tobytes(): k for k, row in enumerate(rows[~np.isnan(values)])}
        self._places = [
            np.array([places.get(row.tobytes(), len(places)) for row in hashing.bits.to_rows()])
            for hashing in self._search.largest()
        ]
        self._terms: list[Term] = [()]

    def learn(self, values: Floats) -> Coefficients:
        rest = values - self.evaluate(self._estimate(values))
        padded = np.append(rest, 0.0)
        heavy = {
            term
            for hashing, places in zip(self._search.largest(), self._places, strict=True)
            for term in hashing.search(padded[places], _NEW_TERMS)
        }
        self._terms += significant(sorted(heavy - set(self._terms)), self._bits, rest)
        return self._estimate(values)

    def evaluate(self, terms: Coefficients) -> Floats:
        return Polynomial(terms, self._encoding).evaluate(self._bits)

    def parities(self, terms: Coefficients) -> Coefficients:
        return dict(terms)

    def _estimate(self, values: Floats) -> Coefficients:
        return dict(zip(self._terms, coefficients(self._terms, self._bits, values).tolist(), strict=True))


class BiasedProducts:
    """Products of standardised inputs: the orthonormal basis when each is on with the chance `bias`.

    It grows terms from those already found, an input at a time. That suffices away from a bias of one
    half, where a heavy product gives weight to its parts.
    """

    def __init__(self, oracle: Oracle, rng: np.random.Generator, bias: float) -> None:
        rows = rng.random((oracle.remaining, oracle.inputs)) < bias
        values = oracle.ask(rows)
        self._mean, self._deviation = 2 * bias - 1, 2 * np.sqrt(bias * (1 - bias))
        self._inputs = (2.0 * rows[~np.isnan(values)] - 1 - self._mean) / self._deviation
        self.answers = values[~np.isnan(values)]
        self._terms: list[Term] = [()]
        self._columns = np.ones((1, len(self.answers)))

    def learn(self, values: Floats) -> Coefficients:
        weighted = self._columns * (values - (self._columns @ values / len(values)) @ self._columns)
        # Products of biased inputs have heavy tails, so each one is judged by its own variance.
        scores = (weighted @ self._inputs) ** 2 / (2 * np.log(2) * (weighted**2 @ self._inputs**2) + 1e-300)
        room = min(_NEW_TERMS, max(0, _MOST_ENTRIES // len(values) - len(self._terms)))
        new: list[Term] = []
        for place in np.argsort(-scores, axis=None, kind="stable"):
            parent, added = divmod(int(place), scores.shape[1])
            if len(new) == room or scores[parent, added] < np.log2(scores.size) + 3:
                break
            if (term := tuple(sorted({*self._terms[parent], added}))) not in self._terms + new:
                new.append(term)
        self._terms += new
        self._columns = np.vstack(
            [self._columns, *(self._inputs[:, list(term)].prod(axis=1) for term in new)]
        )
        return dict(zip(self._terms, (self._columns @ values / len(values)).tolist(), strict=True))

    def evaluate(self, terms: Coefficients) -> Floats:
        return np.asarray(np.array([terms.get(term, 0.0) for term in self._terms]) @ self._columns)

    def parities(self, terms: Coefficients) -> Coefficients:
        expanded: Coefficients = defaultdict(float)
        for term, value in terms.items():
            for size in range(len(term) + 1):
                for part in combinations(term, size):
                    expanded[part] += (
                        value * (-self._mean) ** (len(term) - size) / self._deviation ** len(term)
                    )
        return dict(expanded)
