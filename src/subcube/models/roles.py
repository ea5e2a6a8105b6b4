"""Columns that are no inputs, which shows only beside the others: measured results, and names of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.bits import BitMatrix
from subcube.models.columns import Levels, Thresholds
from subcube.models.encoding import Encoding
from subcube.models.recognise import FEW
from subcube.models.replicates import replicates


def is_coarse(part: Any) -> bool:
    """Tell whether a column is a number with too many values to cut between them all."""
    return isinstance(part, Thresholds) and part.coarse


def measured_columns(encoding: Encoding, bits: BitMatrix) -> list[str]:
    """Find numeric columns that are results of a designed experiment, and no inputs to it.

    The other columns must list each setting once, where chance would have repeated many. A column that
    then moves with them was measured: it adds nothing to what they say, except a view of the target.
    """
    coarse = [(part.name, span) for part, span in encoding.layout if is_coarse(part)]
    design = np.setdiff1d(np.arange(bits.inputs), [bit for _, span in coarse for bit in span])
    if not coarse or not len(design):
        return []
    shares = bits.counts() / bits.rows
    alike = np.ones(bits.inputs)
    alike[design] = shares[design] ** 2 + (1 - shares[design]) ** 2
    for group in map(list, encoding.groups):
        alike[group] = (shares[group] ** 2).sum() ** (1 / len(group))
    if bits.rows**2 / 2 * alike.prod() < 20 or replicates(bits.select(design)).max() + 1 < bits.rows:
        return []
    spread, found = np.sqrt(shares * (1 - shares)), []
    for name, span in coarse:
        middle = span[np.argmax(spread[span])]
        both = np.bitwise_count(bits.words[design] & bits.words[middle]).sum(axis=1) / bits.rows
        excess = np.abs(both - shares[design] * shares[middle]) * np.sqrt(bits.rows)
        if (excess > 6 * spread[design] * spread[middle]).any():
            found.append(name)
    return found


def label_columns(encoding: Encoding, bits: BitMatrix) -> list[str]:
    """Find columns of many levels that only give a name to each setting of the others, and its replicates."""

    def settings(kept: NDArray[Any]) -> int:
        return int(replicates(bits.select(kept)).max()) + 1

    every = np.arange(bits.inputs)
    many = [
        (part.name, span) for part, span in encoding.layout if isinstance(part, Levels) and len(span) > FEW
    ]
    count = settings(every) if many else 0
    return [name for name, span in many if len(span) == count == settings(np.delete(every, span))][:1]
