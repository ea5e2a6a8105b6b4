"""How users' columns become yes/no inputs."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix


class Encoding(msgspec.Struct, frozen=True):
    """The map from raw columns to bits."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, inputs: "int | Sequence[str] | Encoding") -> "Encoding":
        """Describe inputs given as a count or as names."""
        if isinstance(inputs, Encoding):
            return inputs
        if isinstance(inputs, int | np.integer):
            return cls(tuple(f"x{i}" for i in range(inputs)))
        return cls(tuple(inputs))

    @property
    def size(self) -> int:
        """The number of bits."""
        return len(self.names)

    @property
    def factors(self) -> NDArray[np.int64]:
        """For each bit, a number that it shares with the other levels or thresholds of its column."""
        return np.arange(self.size)

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The sets of bits of which exactly one is on."""
        return ()

    def literal(self, bit: int, on: bool) -> str:
        """Say in words that a bit is on, or off."""
        return self.names[bit] if on else f"not {self.names[bit]}"

    def encode(self, X: Any) -> BitMatrix:
        """Turn raw columns into bits."""
        bits = BitMatrix.from_rows(X)
        if bits.inputs != self.size:
            raise SubcubeError(f"The model has {self.size} inputs, but these rows have {bits.inputs}.")
        return bits
