"""Encoding all columns at once, for the rows that are spelt just as the model knows them.

Going column by column costs some microseconds for each, which is nearly all of a short prediction. This
gives up on anything unusual, and leaves other spellings and every error to the columns themselves.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.prediction import compare_columns
from subcube.models.bits import BitMatrix
from subcube.models.cells import key
from subcube.models.columns import Column, Levels, Switch, Thresholds, Unused

FEW_ROWS = 384
_SHORT_FRAME = 2048  # rows, up to which a frame of numbers is worth turning into one array
_SLAB = 2**17  # cells converted to floats at once

_Plan = tuple[Sequence[float], float, Callable[[Any], Any]]
"""A column's marks and its off value, as `compare_columns` takes them, and what makes a cell a number."""


def _plan(column: Column) -> _Plan:
    if isinstance(column, Thresholds):
        return column.cuts, math.inf, operator.pos  # which refuses text, unlike `float`
    if isinstance(column, Switch) and column.plain:
        off = -1 if key(column.off) == -1 else 0
        return [1], off, {off: off, 1: 1, column.off: off, column.on: 1}.__getitem__
    if not isinstance(column, Switch | Levels):
        return [], math.nan, {}.__getitem__
    levels = column.levels if isinstance(column, Levels) else (column.off, column.on)
    codes = {level: code for code, level in enumerate(levels)}
    read = (codes if len(codes) == len(levels) else {}).__getitem__  # True and 1 may be two levels
    return (range(len(levels)), math.nan, read) if isinstance(column, Levels) else ([1], 0, read)


class Shortcut:
    """Encodes arrays of numbers, and a few rows of anything. Each method gives None if it cannot."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._width = len(columns)
        self._places = np.flatnonzero([not isinstance(column, Unused) for column in columns])
        used = [columns[place] for place in self._places.tolist()]
        plans = list(map(_plan, used))
        self._names = [column.name for column in used]
        self._readers = [read for _, _, read in plans]
        self._numeric = all(isinstance(c, Thresholds) or (isinstance(c, Switch) and c.plain) for c in used)
        self._starts = np.cumsum([0, *(len(marks) for marks, _, _ in plans)])
        self._marks = np.array([mark for marks, _, _ in plans for mark in marks], np.float64)
        self._offs = np.array([off for _, off, _ in plans], np.float64)

    def of_array(self, X: NDArray[Any]) -> BitMatrix | None:
        """Encode a matrix that has every column."""
        return self._of_matrix(X, self._places) if X.shape[1] == self._width else None

    def of_frame(self, X: Any) -> BitMatrix | None:
        """Encode a short frame of pandas, Polars or Arrow."""
        arrow = hasattr(type(X), "to_pydict")
        most = _SHORT_FRAME if self._numeric and not arrow else FEW_ROWS
        if not (arrow or hasattr(X, "to_numpy")) or not 0 < len(X) <= most:
            return None
        names = X.column_names if arrow else X.columns
        names = names.tolist() if hasattr(names, "tolist") else names
        if names == self._names:
            places = np.arange(len(names))
        elif len(set(names)) == len(names) and set(self._names) <= set(names):
            position = {name: place for place, name in enumerate(names)}
            places = np.array([position[name] for name in self._names], np.intp)
        elif names == list(range(self._width)):
            places = self._places
        else:
            return None
        if arrow:
            return self._of_rows(list(zip(*(cells.to_pylist() for cells in X.columns), strict=True)), places)
        if hasattr(type(X), "rows") and len(X) <= FEW_ROWS:  # Polars would cast a mixed frame to text
            return self._of_rows(X.rows(), places)
        return (
            self._of_matrix(X.to_numpy(), places) if len(X) <= FEW_ROWS or len(names) <= self._width else None
        )

    def _of_matrix(self, X: NDArray[Any], places: NDArray[np.intp]) -> BitMatrix | None:
        if self._numeric and X.dtype.kind in "biuf":
            return self._of_numbers(X, places)
        few = 0 < len(X) <= FEW_ROWS and X.dtype.kind in "biufOU"
        return self._of_rows(X.tolist(), places) if few else None

    def _of_rows(self, rows: Sequence[Sequence[Any]], places: NDArray[np.intp]) -> BitMatrix | None:
        cells = [map(row.__getitem__, places.tolist()) for row in rows]
        try:
            numbers = np.array([list(map(operator.call, self._readers, row)) for row in cells])
        except (KeyError, TypeError, ValueError):
            return None
        usable = numbers.ndim == 2 and numbers.dtype.kind in "if"
        return self._of_numbers(numbers, np.arange(len(places))) if usable else None

    def _of_numbers(self, X: NDArray[Any], places: NDArray[np.intp]) -> BitMatrix | None:
        rows = len(X)
        words = np.empty((len(self._marks), (rows + 63) // 64), np.uint64)
        step = 64 * (8 + _SLAB // (64 * X.shape[1] + 1))
        for first in range(0, rows, step):
            # Always a copy, so that the kernel is compiled for one kind of array.
            slab = X[first : first + step].astype(np.float64, order="C")
            if not compare_columns(slab, places, self._starts, self._marks, self._offs, words, first // 64):
                return None
        return BitMatrix(words, rows)
