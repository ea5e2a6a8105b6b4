"""Raw columns, from arrays or data frames, and what their cells mean."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError

Value = bool | int | float | str | None

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nd", "n.d", "n.a", "?", "-", "."}
)
"""What stands for "no value" among numbers or yes/no words. Among other text only "" does."""

_ON = ["true", "yes", "on", "enabled", "present", "ja", "wahr", "oui", "vrai", "verdadero", "y", "t"]
_OFF = ["false", "no", "off", "disabled", "absent", "nein", "falsch", "non", "faux", "falso", "n", "f"]
TRUTH: dict[Hashable, bool] = dict.fromkeys([1, *_ON], True) | dict.fromkeys([0, -1, *_OFF], False)
"""The `key` of every spelling of on and off."""

THREADED_ROWS = 2**16
"""From this many rows, columns are worth converting in threads."""

_INVISIBLE = dict.fromkeys([0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_NUMBER = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)")


class BadCell(SubcubeError):
    """A cell that cannot be used. The arguments are its column, its row from 0, and what is wrong."""

    def __str__(self) -> str:
        column, row, problem = self.args
        return f"Row {row + 1} of column {column!r} {problem}"


class _BadType(SubcubeError, TypeError):
    pass


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text: row r holds ``labels[codes[r]]``. Every label occurs, and "" is an empty cell."""

    codes: NDArray[Any]
    labels: Sequence[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Text":
        """Gather cells."""
        seen: dict[str, int] = {}
        return cls(np.array([seen.setdefault(cell, len(seen)) for cell in cells], np.intp), list(seen))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Text":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.labels)) > 0
        return Text((np.cumsum(used) - 1)[codes], [self.labels[i] for i in np.flatnonzero(used).tolist()])

    def spread(self, values: Any) -> NDArray[Any]:
        """Turn one value for each label into one for each row."""
        return np.asarray(values).take(self.codes, axis=0)

    def first(self, label: int) -> int:
        """Find the first row that holds the label at this position."""
        return int(np.argmax(self.codes == label))


Cells = NDArray[Any] | Text
"""A column: numbers or booleans, with NaN where a cell is empty, or else text."""


def bare(text: str) -> str:
    """Drop the spaces and quotes around a name or a value."""
    text = (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()
    )
    # A lone apostrophe is how a spreadsheet is told that digits, or a formula, are text.
    if text[:1] in ("'", '"') and (text[-1] == text[0] or text[1:].isdigit() or text[1] in "=+-@"):
        return text.strip(text[0]).strip()
    return text


def fold(text: str) -> str:
    """Reduce text to what matters when two names or values are compared."""
    return " ".join(unicodedata.normalize("NFKC", bare(text)).split()).casefold()


def key(value: Value) -> Any:
    """Give what all spellings of a value have in common.

    Examples
    --------
    >>> key(" +1.0") == key(True), key(" Yes ")
    (True, 'yes')
    """
    if not isinstance(value, str):
        return "none" if value is None else value
    text = fold(value).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(text):
        return float(text)
    return text[:-1] if text[-1:] == "." and text[-2:-1].isalpha() else text


def native(values: Iterable[Any]) -> tuple[Any, ...]:
    """Turn NumPy's scalars into Python's, which a file can store."""
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


def spell(value: Value) -> str:
    """Write a value briefly and exactly."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_text(cells: Cells) -> Text:
    """View any column as text."""
    if isinstance(cells, Text):
        return cells
    values, codes = np.unique(cells, return_inverse=True)
    return Text(codes, ["" if value != value else spell(value) for value in values.tolist()])


def as_numbers(name: str, cells: Cells) -> NDArray[Any]:
    """Read a column as numbers, with NaN where it is empty."""
    if not isinstance(cells, Text):
        return cells
    numbers = []
    for position, label in enumerate(cells.labels):
        value = key(label)
        if isinstance(value, str) and value not in MISSING:
            problem = f"holds {label[:40]!r}, which is not a number. Write a plain number, such as 1234.5."
            raise BadCell(name, cells.first(position), problem)
        numbers.append(math.nan if isinstance(value, str) else value)
    return cells.spread(numbers)


def empty_cell(name: str, row: int) -> BadCell:
    """Make the error for an input without a value."""
    return BadCell(name, row, "is empty or NaN. Fill it in, or leave out that row or that column.")


def finite(name: str, numbers: NDArray[Any]) -> NDArray[Any]:
    """Refuse empty and infinite cells."""
    if numbers.dtype.kind == "f" and not (usable := np.isfinite(numbers)).all():
        row = int(np.argmin(usable))
        if np.isnan(numbers[row]):
            raise empty_cell(name, row)
        raise BadCell(name, row, "is infinite. Give a finite number, or leave out that row.")
    return numbers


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


def find(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    """Find columns by name: as written or, failing that, whatever the case and the spaces."""
    exact = {name: position for position, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    found = []
    for name in wanted:
        if name not in exact and not loose:
            for position, other in enumerate(names):
                loose.setdefault(fold(other), []).append(position)
        matches = [exact[name]] if name in exact else loose.get(fold(name), [])
        if len(matches) != 1:
            from difflib import get_close_matches

            near = [names[i] for i in matches] or get_close_matches(name, names)
            hint = f"Did you mean {listing(near, 'or')}?" if near else f"The columns are {listing(names)}."
            raise SubcubeError(f"There is no column {name!r}. {hint}")
        found.append(matches[0])
    return found


def listing(values: Sequence[Value], last: str = "and", most: int = 8) -> str:
    """List values in a message; of many, the first few and the last."""
    words = [repr(value[:40]) if isinstance(value, str) else spell(value) for value in values]
    if len(words) > most:
        words[most - 2 : -1] = [f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "none"
