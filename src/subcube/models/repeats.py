"""Noticing the columns that add nothing to those before them."""

from typing import Any

import numpy as np

from subcube.kernels.parity import Words
from subcube.models.bits import pack
from subcube.models.columns import Part, Unused


class Repeats:
    """Remembers bits by a hash. A bit and its opposite tell the same, and so count as one."""

    def __init__(self, rows: int) -> None:
        self._valid = pack(np.ones(rows, bool))
        self._constant = hash(np.zeros_like(self._valid).tobytes())
        self._seen: dict[int, tuple[str, str, bool]] = {}

    def _shapes(self, words: Words) -> list[tuple[int, bool]]:
        flips = (words[:, 0] & np.uint64(1)).astype(bool).tolist()
        return [
            (hash((bit ^ self._valid if flip else bit).tobytes()), flip)
            for bit, flip in zip(words, flips, strict=True)
        ]

    def covers(self, words: Words) -> bool:
        """Tell whether each of these bits is constant or has been seen."""
        return all(shape == self._constant or shape in self._seen for shape, _ in self._shapes(words))

    def sift(self, part: Part, words: Words) -> Part:
        """Remember a column and give it back; or, if it adds nothing, give what stands in its place."""
        if isinstance(part, Unused):
            return part
        shapes = self._shapes(words)
        values: Any = part.decode(np.array([[False], [True]])).tolist() if len(words) == 1 else ()
        first, flipped = shapes[0]
        if values and first == self._constant:
            return Unused(part.name, "constant", (values[flipped],))
        if all(shape in self._seen for shape, _ in shapes):
            column, bit, flip = self._seen[first]
            values = tuple(values if flip == flipped else values[::-1])
            return Unused(part.name, f"repeats {column}", values, bit if values else None)
        for (shape, flip), name in zip(shapes, part.bits, strict=True):
            self._seen.setdefault(shape, (part.name, name, flip))
        return part
