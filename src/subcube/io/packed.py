"""Columns that take a few bits a row, and are unpacked one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.cells import Cells, Text, as_text

_MOST_VALUES = 256


@dataclass(frozen=True, eq=False)
class Packed:
    """Part of a column: its few values, and each row's position among them, one packed row for each bit.

    Examples
    --------
    >>> packed = Packed.of(np.array([8, 1, 8, 4]))
    >>> packed.planes.shape, packed().tolist()
    ((2, 1), [8, 1, 8, 4])
    """

    values: NDArray[Any] | list[str]
    planes: NDArray[np.uint8]
    rows: int

    @classmethod
    def of(cls, cells: Cells) -> "Packed | None":
        """Pack cells, or give None if they have too many values."""
        values, codes = (list(cells.labels), cells.codes) if isinstance(cells, Text) else _numbered(cells)
        if len(values) > _MOST_VALUES:
            return None
        codes = codes.astype(np.uint8, copy=False)
        planes = [np.packbits(codes & (1 << bit)) for bit in range(max(1, (len(values) - 1).bit_length()))]
        return cls(values, np.array(planes), len(cells))

    def __call__(self) -> Cells:
        """Unpack."""
        codes = np.unpackbits(self.planes[0], count=self.rows)
        for bit, plane in enumerate(self.planes[1:], 1):
            codes |= np.unpackbits(plane, count=self.rows) << bit
        if isinstance(self.values, list):
            return Text(codes, self.values)
        if self.values.itemsize == 1 and self.values.tolist() == [0, 1]:
            return codes.view(self.values.dtype)
        return self.values[codes]


def _numbered(numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """List the distinct numbers, in the narrowest type that holds them, and each row's position there."""
    low, high = numbers.min(), numbers.max()
    codes = numbers != low
    if np.count_nonzero(numbers == high) == (np.count_nonzero(codes) or len(numbers)):
        values = np.unique([low, high])
    elif len(values := np.unique(numbers[: 16 * _MOST_VALUES])) <= _MOST_VALUES:
        codes = np.searchsorted(values := np.unique(numbers), numbers)
    if values.dtype.kind in "iu" and low >= -128 and high < 128:
        values = values.astype(np.int8)
    return values, codes


@dataclass(frozen=True, eq=False)
class Stored:
    """A column that is put together only when it is asked for.

    Attributes
    ----------
    pieces : sequence of callable
        Each gives some of its cells, by unpacking them or by reading them again.
    rows : int
    masks : tuple of ndarray
        The rows to keep, one choice after another.
    """

    pieces: Sequence[Callable[[], Cells]]
    rows: int
    masks: tuple[NDArray[np.bool_], ...] = ()

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, mask: NDArray[np.bool_]) -> "Stored":
        return replace(self, rows=int(np.count_nonzero(mask)), masks=(*self.masks, mask))

    def load(self) -> Cells:
        """Give the cells."""
        cells = _joined([piece() for piece in self.pieces])
        for mask in self.masks:
            cells = cells[mask]
        return cells


def _joined(pieces: list[Any]) -> Cells:
    if not any(isinstance(piece, Text) for piece in pieces):
        return np.concatenate(pieces)
    seen: dict[str, int] = {}
    codes = []
    for text in map(as_text, pieces):
        places = [seen.setdefault(label, len(seen)) for label in text.labels]
        codes.append(text.spread(np.array(places, np.min_scalar_type(len(seen)))))
    return Text(np.concatenate(codes), list(seen))
