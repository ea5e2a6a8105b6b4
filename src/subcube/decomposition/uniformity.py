"""Testing, on draws that played no part in choosing a tree, that its leaves are uniform."""

import math

import numpy as np

from subcube.decomposition.parities import regions, strongest
from subcube.models.bits import BitMatrix
from subcube.models.splits import Splits

_EFFORT = 2e8


def p_value(fresh: BitMatrix, splits: Splits, rng: np.random.Generator) -> float:
    """Bound the chance that uniform leaves would give rows as uneven as these.

    It looks for one biased parity of up to three inputs, in all the leaves together or in one, and for
    small biases spread over many inputs. Chernoff and union bounds make it valid for any number of rows.
    """
    parts = regions(fresh, splits, rng)
    evidence = [0.0]
    for place, part in enumerate(parts):
        sharing = math.log(len(parts)) if place else 0.0
        scans = (strongest(part.bits, degree, _EFFORT * part.share) for degree in (1, 2, 3))
        evidence += [found[1] - sharing for found in scans if found]
    for group in (parts[:1], parts[1:]):
        terms = sum(part.bits.inputs for part in group)
        squares = sum(((2.0 * p.bits.counts() - p.bits.rows) ** 2).sum() / p.bits.rows for p in group)
        if squares > terms:
            evidence.append((squares - terms - terms * math.log(squares / terms)) / 2)
    return min(1.0, 8 * math.exp(-max(evidence)))
