"""A table that has been read: named columns, and where in the file each row was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.io.packed import Stored
from subcube.models.cells import BadCell, Cells, find, fold, listing


@dataclass(frozen=True, eq=False)
class Table(Mapping[str, Cells]):
    """A mapping of names to columns, which models and `binarize` take as they do a data frame.

    Attributes
    ----------
    places : ndarray, optional
        The number of each row in the file, as a spreadsheet would show it.
    outputs : tuple of str
        The columns that the format itself marks as results.
    headings : mapping
        Under a header of several rows, the parts of each column's name.
    cube : bool
        Whether the format says that every input is a bit, with a position to keep.
    """

    cells: Mapping[str, Cells | Stored]
    places: NDArray[Any] | None = None
    outputs: tuple[str, ...] = ()
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    cube: bool = False

    def __getitem__(self, name: str) -> Cells:
        return cells.load() if isinstance(cells := self.cells[name], Stored) else cells

    def __contains__(self, name: object) -> bool:
        return name in self.cells

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(next(iter(self.cells.values()), ()))

    def matching(self, name: str) -> list[str]:
        """Find the column of this name or, failing that, all those under this heading."""
        if name in self.cells:
            return [name]
        names = list(self.cells)
        try:
            return [names[find([name], names)[0]]]
        except SubcubeError:
            if under := [other for other in names if fold(name) in map(fold, self.headings.get(other, ()))]:
                return under
            raise

    def named(self, name: str) -> str:
        """Find the one column that a user means."""
        first, *others = self.matching(name)
        if others:
            raise SubcubeError(f"Several columns are named {name!r}. Say {listing([first, *others], 'or')}.")
        return first

    def without(self, names: Sequence[str]) -> "Table":
        """Leave out columns, named as a user would."""
        gone = {column for name in names for column in self.matching(name)}
        cells = {name: column for name, column in self.cells.items() if name not in gone}
        return replace(self, cells=cells, outputs=tuple(name for name in self.outputs if name not in gone))

    def take(self, mask: NDArray[np.bool_]) -> "Table":
        """Keep the marked rows."""
        if mask.all():
            return self
        places = np.flatnonzero(mask) + 1 if self.places is None else self.places[mask]
        return replace(self, cells={name: column[mask] for name, column in self.cells.items()}, places=places)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Have an error about one of these cells give its row in the file."""
        try:
            yield
        except BadCell as error:
            name, row, problem = error.args
            raise SubcubeError(
                str(BadCell(name, row if self.places is None else self.places[row] - 1, problem))
            ) from None


def distinct(names: Sequence[str]) -> list[str]:
    """Number the names that repeat.

    Examples
    --------
    >>> distinct(["a", "b", "a"])
    ['a', 'b', 'a (2)']
    """
    taken, copies, result = set(names), dict.fromkeys(names, 0), []
    for name in names:
        copies[name] += 1
        while copies[name] > 1 and f"{name} ({copies[name]})" in taken:
            copies[name] += 1
        result.append(name if copies[name] == 1 else f"{name} ({copies[name]})")
    return result
