"""Links: the curve between a polynomial's value and the measured output."""

from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError

LinkName = Literal["none", "log", "logit", "floor", "ceiling"]

_LARGEST_EXPONENT = 700.0


def sigmoid(latent: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute 1 / (1 + exp(-latent)) without overflow."""
    return 1 / (1 + np.exp(np.minimum(-latent, _LARGEST_EXPONENT)))


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """A non-decreasing map from the latent value z to the output.

    ======= ===================================
    none    z
    log     low + exp(z)
    logit   low + (high - low) / (1 + exp(-z))
    floor   max(low, z)
    ceiling min(high, z)
    ======= ===================================

    Examples
    --------
    >>> Link("floor", low=6.0).apply(np.array([2.0, 7.5])).tolist()
    [6.0, 7.5]
    """

    name: LinkName = "none"
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if self.name == "logit" and not self.low < self.high:
            raise SubcubeError("A logit link needs low < high.")

    def apply(self, latent: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map latent values to outputs."""
        match self.name:
            case "log":
                return self.low + np.exp(np.minimum(latent, _LARGEST_EXPONENT))
            case "logit":
                return self.low + (self.high - self.low) * sigmoid(latent)
            case "floor":
                return np.maximum(latent, self.low)
            case "ceiling":
                return np.minimum(latent, self.high)
        return latent

    def invert(self, output: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map outputs within the link's range back to latent values."""
        match self.name:
            case "log":
                return np.log(output - self.low)
            case "logit":
                return np.log(output - self.low) - np.log(self.high - output)
        return output

    def slope(self, latent: NDArray[np.float64]) -> NDArray[np.float64]:
        """Differentiate the output by the latent value."""
        match self.name:
            case "log":
                return np.exp(np.minimum(latent, _LARGEST_EXPONENT))
            case "logit":
                return (self.high - self.low) * sigmoid(latent) * sigmoid(-latent)
        return np.where(self.censors(latent), 0.0, 1.0)

    def censors(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Tell which values are at or beyond a floor or ceiling."""
        return ((self.name == "floor") & (values <= self.low)) | (
            (self.name == "ceiling") & (values >= self.high)
        )

    def formula(self, latent: str) -> str:
        """Write the output in terms of the latent value."""
        shift = f"{self.low:.4g} + " if self.low else ""
        span = f"{self.high - self.low:.4g} * " if self.high - self.low != 1 else ""
        return {
            "none": latent,
            "log": f"{shift}exp({latent})",
            "logit": f"{shift}{span}sigmoid({latent})",
            "floor": f"max({self.low:.4g}, {latent})",
            "ceiling": f"min({self.high:.4g}, {latent})",
        }[self.name]


IDENTITY = Link()
