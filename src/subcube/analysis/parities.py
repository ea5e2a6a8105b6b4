"""The commonest case, made fast: a plain polynomial of yes/no inputs.

A parity treats its inputs alike, so what it gives to a subset depends only on the two sizes.
"""

from collections.abc import Mapping
from itertools import combinations
from math import comb

import numpy as np

from subcube.analysis.indices import Index, Table, check_entries, merged
from subcube.models.bits import Term, flatten


def _weight(index: Index, order: int, degree: int, size: int) -> float:
    total = 0.0
    for larger in range(size, (min(order, degree) if index.share else size) + 1):
        chances, weights = index.rule(larger, degree - larger)
        share = index.share(size, larger) if index.share and larger > size else 1.0
        ways = comb(degree - size, larger - size)
        total += share * ways * 2.0**larger * float(weights @ (2 * chances - 1) ** (degree - larger))
    return total if abs(total) > 1e-13 else 0.0  # what symmetry cancels should read as 0


def parity_index(terms: Mapping[Term, float], index: Index, order: int) -> list[Table]:
    """Give the index of each set of up to `order` inputs that share a term, by size from 0 up."""
    starts, members = flatten(list(terms))
    coefficients, degrees = np.fromiter(terms.values(), np.float64, len(terms)), np.diff(starts)
    counts = {degree: count for degree, count in enumerate(np.bincount(degrees).tolist()) if count}
    order = min(order, max(counts, default=0))
    if index.contrast == "variance":
        coefficients = coefficients**2 * (degrees > 0) / (coefficients**2 @ (degrees > 0) or 1)
    else:
        check_entries(sum(count * comb(d, size) for d, count in counts.items() for size in range(order + 1)))
    parts: list[list[Table]] = [[(np.empty((0, size), np.int64), np.empty(0))] for size in range(order + 1)]
    for degree in counts:
        own = np.flatnonzero(degrees == degree)
        inputs, values = members[starts[own, None] + np.arange(degree)], coefficients[own]
        for size in range(min(order, degree) + 1):
            weight = (
                float(size == degree) if index.contrast == "variance" else _weight(index, order, degree, size)
            )
            if weight:
                places = np.array(list(combinations(range(degree), size)), np.int64)
                sets = inputs[:, places].reshape(len(own) * len(places), size)
                parts[size].append((sets, np.repeat(weight * values, len(places))))
    return list(map(merged, parts))
