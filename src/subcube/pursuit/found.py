"""What the engine's search hands back."""

from dataclasses import dataclass

from subcube.kernels.parity import Floats
from subcube.pursuit.losses import Loss
from subcube.pursuit.rows import Rows
from subcube.pursuit.terms import Terms


@dataclass(frozen=True, eq=False)
class Found:
    """Terms with their coefficients, the constant first.

    Attributes
    ----------
    loss : Loss
        Holds the link, and the rows that were kept.
    outlook : float
        The mean squared error to expect on new rows.
    likely : Rows
        Rows like those to come.
    exact : bool
        Whether a few terms leave nothing to explain.
    """

    terms: Terms
    coefficients: Floats
    prior_variances: Floats
    loss: Loss
    outlook: float
    likely: Rows
    exact: bool = False
