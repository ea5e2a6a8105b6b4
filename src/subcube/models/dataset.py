"""Encoded rows with their targets: what every table fit starts from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.base import Label
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows ready to fit.

    Attributes
    ----------
    bits : BitMatrix
    target : ndarray
        Finite floats or, where there are `classes`, integer positions in them.
    encoding : Encoding
    classes : tuple, optional
        The labels, sorted; None for a numeric target.
    weights : ndarray, optional
        Positive; a weight of k counts as k copies of the row.
    """

    bits: BitMatrix
    target: NDArray[Any]
    encoding: Encoding
    classes: tuple[Label, ...] | None = None
    weights: NDArray[np.float64] | None = None

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """Keep the rows given by position or by a mask."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, bits=self.bits.take(rows), target=self.target[rows], weights=weights)
