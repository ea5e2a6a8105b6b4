"""The densities inside the leaves of a tree distribution."""

import numpy as np
from numpy.typing import NDArray

from subcube.models.bits import unpack
from subcube.models.subcube import FREE


def coin_flips(subcubes: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Draw one uniform point in each subcube."""
    words = rng.integers(2**64, size=-(-subcubes.size // 64), dtype=np.uint64)
    coins = unpack(words, subcubes.size).reshape(subcubes.shape)
    return np.ascontiguousarray((coins & (subcubes == FREE)) | (subcubes == 1))
