"""Subcubes: `int8` rows of 0, 1 and `FREE`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError

FREE = -1
"""Marks an input that a subcube leaves open."""


def as_subcubes(values: ArrayLike, inputs: int) -> NDArray[np.int8]:
    """Check one subcube, or a batch of them, over `inputs` inputs."""
    array = np.asarray(values)
    if array.shape[-1:] != (inputs,) or not ((array == 0) | (array == 1) | (array == FREE)).all():
        raise SubcubeError(f"A subcube is a row of {inputs} values, each 0, 1 or subcube.FREE.")
    return array.astype(np.int8, copy=False)


def contains(subcubes: NDArray[np.int8], points: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Tell whether each point lies in its subcube; the two broadcast.

    Examples
    --------
    >>> contains(np.int8([1, FREE]), np.array([[True, False], [False, False]])).tolist()
    [True, False]
    """
    return np.asarray(((subcubes == FREE) | (subcubes == points)).all(axis=-1))
