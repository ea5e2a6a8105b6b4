"""Reading many yes/no facts from one exact number."""

import numpy as np

from subcube.kernels.parity import Floats
from subcube.learners.gf2 import Flags, binary

_LARGEST_GROUP = 22
_SAMPLE = 14
_FALSE_MATCHES = 4e-4


def _sums(values: Floats) -> Floats:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def the_subset(values: Floats, total: float, tolerance: float) -> Flags | None:
    """Mark the one subset of `values` that adds up to `total`; None if there is none, or more than one.

    Examples
    --------
    >>> the_subset(np.array([0.7, 1.3, -0.45]), 0.25, 1e-9).tolist()
    [True, False, True]
    """
    half = len(values) // 2
    needed, upper = total - _sums(values[:half]), _sums(values[half:])
    order = np.argsort(upper)
    first, last = np.searchsorted(upper[order], [needed - tolerance, needed + tolerance])
    if (last - first).sum() != 1:
        return None
    lower = int((last - first).argmax())
    return binary(np.array([lower + (order[first[lower]] << half)]), len(values))[0]


def capacity(values: Floats, tolerance: float) -> int:
    """Tell how many of `values` one sum can tell apart, judging by how often their sums coincide.

    Whole numbers and repeated values coincide all the time, and a few values are no evidence: both give 0.
    """
    if len(values) < _SAMPLE:
        return 0
    sums = np.sort(_sums(values[np.argsort(np.abs(values))[:: len(values) // _SAMPLE][:_SAMPLE]]))
    ties = (np.searchsorted(sums, sums + tolerance) - np.arange(1, len(sums) + 1)).sum()
    chance = max(2 * ties / len(sums) ** 2, tolerance / sums.std())
    return int(np.clip(np.log2(_FALSE_MATCHES / chance), 0, _LARGEST_GROUP))
