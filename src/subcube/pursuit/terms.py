"""Lists of terms as arrays: one term a row, its inputs in falling order, padded with -1.

A per-input array with one spare entry at its end can be indexed by such rows directly.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Words, parity_columns
from subcube.models.bits import Term

Terms = NDArray[np.int64]

CONSTANT = np.full((1, 1), -1)
NO_TERMS = CONSTANT[:0]


def degrees(terms: Terms) -> NDArray[np.int64]:
    """Count the inputs of each term."""
    return (terms >= 0).sum(axis=1)


def stack(*lists: Terms) -> Terms:
    """Join lists of any width, in any order within a row."""
    joined = np.full((sum(map(len, lists)), max(part.shape[1] for part in lists)), -1)
    at = 0
    for part in lists:
        joined[at : at + len(part), : part.shape[1]] = part
        at += len(part)
    joined = -np.sort(-joined, axis=1)
    return joined[:, : max(1, (joined >= 0).any(axis=0).sum())]


def from_tuples(terms: Iterable[Iterable[int]]) -> Terms:
    """Make the array form."""
    return stack(NO_TERMS, *(np.array([list(term)], np.int64) for term in terms))


def to_tuples(terms: Terms) -> list[Term]:
    """Make the form that models use."""
    return [tuple(i for i in reversed(term) if i >= 0) for term in terms.tolist()]


def faces(terms: Terms) -> Terms:
    """List each term with each of its inputs left out in turn."""
    which, slot = np.nonzero(terms >= 0)
    lower = terms[which]
    lower[np.arange(len(lower)), slot] = -1
    return lower


def columns(terms: Terms, words: Words, valid: Words) -> Words:
    """Pack the parity of each term."""
    starts = np.zeros(len(terms) + 1, np.int64)
    np.cumsum(degrees(terms), out=starts[1:])
    return parity_columns(words, valid, starts, terms[terms >= 0])


def top(scores: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Give the positions of the `count` highest scores, in no particular order."""
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, count)[:count]


def from_masks(masks: NDArray[np.int64], inputs: int) -> Terms:
    """Make the array form of terms given as the set bits of integers."""
    return stack(NO_TERMS, np.where(masks[:, None] >> np.arange(inputs) & 1, np.arange(inputs), -1))
