"""Raw columns, and what their cells mean."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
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


_INVISIBLE = dict.fromkeys([0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_NUMBER = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)")


class BadCell(SubcubeError):
    """A cell that cannot be used. The arguments are its column, its row from 0, and what is wrong."""

    def __str__(self) -> str:
        column, row, problem = self.args
        return f"Row {row + 1} of column {column!r} {problem}"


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
