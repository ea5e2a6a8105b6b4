"""Chow-Liu trees: pair counts, mutual information, the spanning forest and its smoothed chances."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel, popcount
from subcube.kernels.parity import Floats, Ints, Words

Counts = NDArray[np.int32]
Singles = NDArray[np.float32]

_RAREST = 1e-12  # so that one minus a chance is never 0


@kernel
def pair_counts(words: Words) -> Counts:
    """Count the rows in which each two inputs are both on. `words` is ``(words, inputs)``."""
    width, inputs = words.shape
    out = np.zeros((inputs, inputs), np.int32)
    for i in range(inputs):
        row = out[i]
        for w in range(width):
            word = words[w, i]
            if word != 0:
                others = words[w]
                for j in range(inputs):
                    row[j] += popcount(word & others[j])
    return out


@kernel
def information(pairs: Counts, rows: int, x_log_x: Floats) -> Singles:
    """Give `rows` times the mutual information of each two inputs. ``x_log_x[c]`` is ``c * log(c)``."""
    inputs = len(pairs)
    out = np.zeros((inputs, inputs), np.float32)
    ones, alone = np.empty(inputs, np.int32), np.empty(inputs)
    for i in range(inputs):
        ones[i] = pairs[i, i]
        alone[i] = x_log_x[ones[i]] + x_log_x[rows - ones[i]]
    for i in range(inputs):
        if 0 < ones[i] < rows:
            on, off, rest = ones[i], rows - ones[i], x_log_x[rows] - alone[i]
            for j in range(inputs):
                both = pairs[i, j]
                other = ones[j] - both
                joint = x_log_x[np.uint32(both)] + x_log_x[np.uint32(on - both)]
                joint += x_log_x[np.uint32(other)] + x_log_x[np.uint32(off - other)]
                out[i, j] = joint - alone[j] + rest
            out[i, i] = 0
    return out


@kernel
def spanning_forest(weights: Singles, free: NDArray[np.bool_]) -> Ints:
    """Give each input's parent, or -1, in the heaviest forest of positive edges among the `free` ones."""
    inputs = len(weights)
    parents = np.full(inputs, -1, np.int64)
    best = np.empty(inputs, np.float32)
    for j in range(inputs):
        best[j] = 0 if free[j] else -1
    while True:
        newest = 0
        for j in range(inputs):
            if best[j] > best[newest]:
                newest = j
        if best[newest] < 0:
            return parents
        best[newest] = -1
        row = weights[newest]
        for j in range(inputs):
            closer = (best[j] >= 0) & (row[j] > best[j])
            parents[j] = newest if closer else parents[j]
            best[j] = row[j] if closer else best[j]


@kernel
def edge_counts(words: Words, rows: int, parents: Ints) -> Floats:
    """Count the rows by input, value of its parent (off, for a root) and its own value."""
    out = np.zeros((len(parents), 2, 2))
    for i in range(len(parents)):
        own, above = words[i], words[max(parents[i], 0)]
        ones = both = upper = 0
        for w in range(len(own)):
            ones += popcount(own[w])
            upper += popcount(above[w])
            both += popcount(own[w] & above[w])
        if parents[i] < 0:
            both = upper = 0
        out[i, 0, 0], out[i, 0, 1] = rows - upper - ones + both, ones - both
        out[i, 1, 0], out[i, 1, 1] = upper - both, both
    return out


@kernel
def shrink(priors: Floats, counts: Floats, tilt: float, strength: float) -> Floats:
    """Update conditional chances by `counts`, after multiplying their odds by `tilt`.

    ``priors[0]`` holds the chances, worth `strength` rows. ``priors[1]`` holds each cell's chance as it
    would be had one row of that cell never been seen, here or above.
    """
    out = np.empty_like(priors)
    for left_out in range(2):
        for i in range(len(counts)):
            for side in range(2):
                total = max(counts[i, side, 0] + counts[i, side, 1] - left_out, 0) + strength
                for on in range(2):
                    chance = priors[left_out, i, side, on]
                    tilted = chance * tilt if on else chance / tilt
                    tilted /= tilted + 1 - chance
                    seen = max(counts[i, side, on] - left_out, 0)
                    out[left_out, i, side, on] = max((seen + strength * tilted) / total, _RAREST)
    return out


@kernel
def common_tilt(priors: Floats, counts: Floats, free: NDArray[np.bool_]) -> float:
    """Find the one factor on the odds of all free inputs that fits `counts` best, by Newton's method."""
    tilt = 1.0
    for _ in range(3):
        slope, curvature = 0.0, 10.0
        for i in range(len(counts)):
            for side in range(2 if free[i] else 0):
                rows, on = counts[i, side, 0] + counts[i, side, 1], tilt * priors[0, i, side, 1]
                chance = on / (on + priors[0, i, side, 0])
                slope += counts[i, side, 1] - rows * chance
                curvature += rows * chance * (1 - chance)
        tilt *= np.exp(min(max(slope / curvature, -1.0), 1.0))
    return tilt


@kernel
def left_out_score(chances: Floats, counts: Floats, free: NDArray[np.bool_]) -> float:
    """Sum the log-likelihood of each row under the chances that `shrink` gave without it."""
    total = 0.0
    for i in range(len(counts)):
        for side in range(2 if free[i] else 0):
            for on in range(2):
                if counts[i, side, on] > 0:
                    total += counts[i, side, on] * np.log(chances[1, i, side, on])
    return total
