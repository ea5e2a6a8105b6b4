"""Finding the table on a sheet or in a text file: its header, under any title, and its rows."""

import logging
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.io.frame import Table, distinct
from subcube.io.numbers import is_number
from subcube.models.cells import MISSING, TRUTH, Cells, Text, as_text, bare, fold, key
from subcube.models.limits import check_shape

log = logging.getLogger(__name__)

Row = Sequence[str]
SAMPLE = 200
"""How many rows from the top are enough to tell the layout."""

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|mean:?|average:?")


@dataclass(frozen=True)
class Layout:
    """The position of the first row of data, and for each column its heading in each row of the header."""

    start: int
    headings: list[list[str]]
    names: list[str]


def _is_value(cell: str) -> bool:
    value = key(cell)
    return not isinstance(value, str) or is_number(value) or (value in TRUTH and len(value) > 1)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


class _Body:
    """What the lower half of some rows is like, column by column."""

    def __init__(self, rows: list[list[str]]) -> None:
        lower = [Counter(filter(None, column)) for column in zip(*rows[len(rows) // 2 :], strict=True)]
        self.numeric = [2 * sum(n for c, n in seen.items() if _is_value(c)) > seen.total() for seen in lower]
        self.lengths = [set(map(len, seen)) if len(seen) > 1 else set() for seen in lower]
        self.counts = [Counter(map(str.casefold, column)) for column in zip(*rows, strict=True)]

    def votes(self, row: Row) -> tuple[int, int, int]:
        """Count the cells that look like data, the words in columns of numbers, and the other words."""
        data = words = others = 0
        for cell, numeric, lengths, counts in zip(row, self.numeric, self.lengths, self.counts, strict=True):
            if not cell or (numeric and key(cell) in MISSING):
                continue
            if numeric:
                data, words = data + _is_value(cell), words + (not _is_value(cell))
            elif counts[cell.casefold()] > 1 or (cell.isupper() and lengths == {len(cell)}):
                data += 1
            else:
                others += not any(map(str.isdigit, cell))
        return data, words, others


def find_layout(top: Sequence[Row]) -> Layout:
    """Tell the header from titles above it and data below it.

    Examples
    --------
    >>> find_layout([["Results"], [], ["a", "time"], ["", "s"], ["1", "2.5"], ["0", "3.5"]])
    Layout(start=4, headings=[['a'], ['time', 's']], names=['a', 'time'])
    """
    width = max(map(len, top), default=0)
    check_shape(0, width)
    rows = [[*map(bare, row), *[""] * (width - len(row))] for row in top]
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        raise SubcubeError("It is empty.")
    # A title or a note fills far fewer cells than a row of the table.
    typical = sorted(_filled(rows[i]) for i in used)[len(used) * 3 // 4]
    full = [i for i in used if 2 * _filled(rows[i]) > typical]
    body = _Body([rows[i] for i in full])

    last = full[0]
    cells = list(filter(None, rows[last]))
    counting = cells[2:] and any(cells == [str(i + base) for i in range(len(cells))] for base in (0, 1))
    if any(body.numeric) and not any(body.votes(rows[last])[1:]) and not counting:
        above = [i for i in used if i < last and 2 * _filled(rows[i]) >= typical and body.votes(rows[i])[1]]
        if not above:
            return Layout(last, [[] for _ in range(width)], [f"x{i}" for i in range(width)])
        last = above[-1]

    # The header runs on while rows hold words and no data; one stray word in a row of data must not hide it.
    for i in used[used.index(last) + 1 :]:
        data, words, _ = body.votes(rows[i])
        dashes = i not in full and all(key(cell) in MISSING for cell in rows[i])  # units that do not apply
        if dashes or (words and (not data or (words > data and _filled(rows[i]) > _filled(rows[last])))):
            last = i
        elif data or i in full:
            break
    # Of the last two rows, the names are in the one with more of them; the other has groups or units.
    main = max((i for i in (last - 1, last) if i in used), key=lambda i: len(set(rows[i]) - {""}))
    if main < last:
        log.warning("Row %d is taken for units, and not for data.", last + 1)
    return _named(rows, main, last)


def _named(rows: list[list[str]], main: int, last: int) -> Layout:
    names = rows[main]
    headings = [[name] if name else [] for name in names]
    other = last if last != main else main - 1
    if other == last or (other >= 0 and _filled(rows[other]) > 1):
        upper, lower = rows[min(main, other)], rows[max(main, other)]
        group = ""
        for i, (above, below) in enumerate(zip(upper, lower, strict=True)):
            group = above or (group if below else "")  # a merged cell holds its text in its first column
            headings[i] = [part for part in (group, below) if part]
        if len(set(names) - {""}) < _filled(names):
            names = [" ".join(parts) for parts in headings]
        names = [name or upper[i] or lower[i] for i, name in enumerate(names)]
    return Layout(last + 1, headings, [" ".join(name.split()) for name in names])


def gather(rows: Iterable[Row], layout: Layout) -> list[Text]:
    """Turn the rows below the header into columns."""
    width = len(layout.names)
    codes = [array("i") for _ in range(width)]
    labels: list[dict[str, int]] = [{} for _ in range(width)]
    rows, count = iter(rows), 0
    while batch := list(islice(rows, 1 + 2**18 // width)):
        for i, row in enumerate(batch):
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    raise _too_wide(layout.start + count + i + 1)
                batch[i] = [*row[:width], *[""] * (width - len(row))]
        count += len(batch)
        check_shape(count, width)
        for numbers, seen, column in zip(codes, labels, zip(*batch, strict=True), strict=True):
            numbers.extend([seen.setdefault(cell, len(seen)) for cell in column])
    return [Text(np.array(numbers), list(seen)) for numbers, seen in zip(codes, labels, strict=True)]


def _too_wide(row: int) -> SubcubeError:
    return SubcubeError(
        f"Row {row} has more cells than the header has names. Name every column, and put a value that "
        "holds the separator in double quotes."
    )


def _empty(cells: Cells, rows: Any) -> NDArray[np.bool_]:
    if isinstance(cells, Text):
        blank = np.array([not label.strip() for label in cells.labels], bool)
        return blank[cells.codes[rows]]
    return cells[rows] != cells[rows]


def _told_apart(names: list[str], columns: list[Cells]) -> list[str]:
    """Number the columns that share a name. The first keeps the name only if the rest are copies of it."""
    first: dict[str, int] = {}
    unclear = set()
    for i, name in enumerate(names):
        if first.setdefault(name, i) != i:
            one, other = as_text(columns[first[name]]), as_text(columns[i])
            if one.labels != other.labels or not np.array_equal(one.codes, other.codes):
                unclear.add(name)
    numbered = enumerate(distinct(names))
    return distinct([f"{name} (1)" if name in unclear and first[name] == i else name for i, name in numbered])


def assemble(layout: Layout, columns: Sequence[Cells]) -> Table:
    """Name the columns, and drop blank rows, nameless empty columns and a closing row of totals."""
    count = len(columns[0])
    places = np.arange(count) + layout.start + 1
    kept = []
    named = max((i for i, name in enumerate(layout.names) if name), default=0)
    for i, cells in enumerate(columns):
        if not (layout.headings[i] or (empty := _empty(cells, slice(None))).all()) and i > named:
            raise _too_wide(int(places[np.argmin(empty)]))
        if layout.headings[i] or not empty.all():
            kept.append(i)
    names = _told_apart([layout.names[i] or f"Unnamed: {i}" for i in kept], [columns[i] for i in kept])
    blank: Any = slice(None)
    for i in kept:
        blank = np.arange(count)[blank][_empty(columns[i], blank)]
        if not len(blank):
            break
    wanted = np.ones(count, bool)
    wanted[blank] = False
    if wanted.any() and _is_total([columns[i] for i in kept], end := int(np.flatnonzero(wanted)[-1])):
        log.warning("Row %d holds totals, and is left out.", places[end])
        wanted[end] = False
    cells_by_name = {name: columns[i] for name, i in zip(names, kept, strict=True)}
    headings = {name: layout.headings[i] for name, i in zip(names, kept, strict=True)}
    return Table(cells_by_name, places, headings=headings).take(wanted)


def _is_total(columns: Sequence[Cells], row: int) -> bool:
    cells = next(cells for cells in columns if not _empty(cells, [row])[0])
    if not isinstance(cells, Text) or not _TOTAL.fullmatch(fold(cells.labels[cells.codes[row]])):
        return False
    # A level may be named "sum" or "mean". Then it comes up more than once, or the table is tiny.
    return row > 8 and np.count_nonzero(cells.codes == cells.codes[row]) == 1
