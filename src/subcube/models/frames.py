"""Taking arrays, lists and data frames apart into columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.cells import Cells, Text

THREADED_ROWS = 2**16
"""From this many rows, columns are worth converting in threads."""


class _BadType(SubcubeError, TypeError):
    pass


def is_frame(X: Any) -> bool:
    """Tell a data frame from an array or a list, without importing anything."""
    # The class is asked first, since Arrow builds every column to answer.
    return hasattr(type(X), "columns") or hasattr(X, "columns") or hasattr(X, "collect_schema")


def as_matrix(X: Any) -> NDArray[Any]:
    """Make a two-dimensional array, keeping numbers that stand beside text as numbers."""
    try:
        array = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    except ValueError as error:
        raise SubcubeError("Inputs must have the same number of values in every row.") from error
    if array.ndim != 2:
        raise SubcubeError(
            f"Inputs must have the shape (rows, inputs), not {array.shape}. Reshape your data: [row]."
        )
    return array


def as_cells(values: Any) -> Cells:
    """Make a column from a one-dimensional array or a list."""
    if isinstance(values, Text):
        return values
    array = np.asarray(values)
    if array.ndim != 1:
        raise SubcubeError(f"A column must be a list of values, not something of shape {array.shape}.")
    if array.dtype.kind in "biuf":
        return np.ascontiguousarray(array)
    items = (array if array.dtype.kind in "OU" else array.astype(str)).tolist()
    kinds = set(map(type, items))
    if (
        any(issubclass(kind, dict | list | set | tuple | complex) for kind in kinds)
        or array.dtype.kind == "c"
    ):
        raise _BadType("Each cell of the argument must be a string, a boolean or a real number.")
    if kinds <= {bool, float, type(None)}:
        return np.array(items, bool if kinds == {bool} else float)
    if kinds == {str}:
        return Text.of(items)
    return Text.of(
        "" if item is None or (isinstance(item, float) and item != item) else str(item) for item in items
    )


def _of_series(series: Any) -> Cells:
    import narwhals as nw

    if series.dtype in (nw.String, nw.Categorical, nw.Enum) and len(series) > 4096:
        return _of_strings(series.cast(nw.String).fill_null("") if series.null_count() else series)
    if not series.null_count():
        return as_cells(series.to_numpy())
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        narrow = series.dtype in (nw.Boolean, nw.Int8)
        return series.cast(nw.Float32 if narrow else nw.Float64).to_numpy()
    items = np.full(len(series), None)
    items[~series.is_null().to_numpy()] = series.drop_nulls().to_list()
    return as_cells(items)


def _of_strings(series: Any) -> Text:
    import narwhals as nw

    # Comparing with two or three labels is several times quicker than hashing every cell.
    if len(labels := series.head(1024).unique().to_list()) <= 3:
        matches = [(series == label).to_numpy().astype(bool, copy=False) for label in labels]
        if sum(map(np.count_nonzero, matches)) == len(series):
            codes = np.zeros(len(series), np.uint8)
            for code, match in enumerate(matches[1:], 1):
                codes += code * match.view(np.uint8)
            return Text(codes, list(map(str, labels)))
    if series.implementation.is_polars() and len(labels) <= 256:
        pl, native = nw.get_native_namespace(series), series.to_native()
        if series.dtype == nw.String and all(len(label.encode()) == 1 for label in labels):
            # Single letters are their own codes. A cell of any other length becomes null.
            octets = native.cast(pl.Binary).bin.reinterpret(dtype=pl.UInt8)
            letters = "".join(labels).encode()
            if not octets.null_count() and not (cells := octets.to_numpy().tobytes()).translate(
                None, letters
            ):
                table = bytes.maketrans(letters, bytes(range(len(letters))))
                return Text(np.frombuffer(cells.translate(table), np.uint8), labels)
        if not (known := native.cast(pl.Enum(labels), strict=False)).null_count():
            return Text(known.to_physical().to_numpy(), labels)
    labels = series.unique(maintain_order=True).to_list()
    numbered = series.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int32)
    return Text(numbered.to_numpy(), list(map(str, labels)))


class Columns(Sequence[Cells]):
    """The columns of an array, a data frame or a mapping, each converted when it is asked for.

    Attributes
    ----------
    names : list of str or None
        None where the columns are known only by position.
    rows : int
    """

    def __init__(self, X: Any) -> None:
        self._convert: Any = as_cells
        self._parts: Any
        self.names: list[str] | None = None
        if isinstance(X, Mapping) and hasattr(X, "rows"):  # a table, which may keep its columns packed
            self.names, self._parts, self.rows = list(X), list(X), X.rows
            self._convert = lambda name: as_cells(X[name])
        elif isinstance(X, Mapping):
            self.names, self._parts = list(map(str, X)), list(map(as_cells, X.values()))
            if len(set(map(len, self._parts))) > 1:
                raise SubcubeError("Every column must have the same number of rows.")
            self.rows = len(self._parts[0]) if self._parts else 0
        elif is_frame(X):
            import narwhals

            try:
                frame = narwhals.from_native(X, eager_only=True)
            except (TypeError, ValueError) as error:
                raise SubcubeError(f"Cannot use this data frame. {error}") from error
            if any(isinstance(name, str) for name in frame.columns):
                self.names = list(map(str, frame.columns))
            self._convert, self._parts, self.rows = _of_series, list(frame.iter_columns()), len(frame)
        else:
            self._parts = as_matrix(X).T
            self.rows = self._parts.shape[1]

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, position: Any) -> Any:
        return self._convert(self._parts[position])
