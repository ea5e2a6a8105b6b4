"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.io.arrays import columns_of
from subcube.io.frame import Table
from subcube.io.layout import SAMPLE, Layout, Row, assemble, find_layout, gather
from subcube.io.numbers import decimal_marks, is_number, plain_numbers
from subcube.models.cells import Cells, Text
from subcube.models.limits import MAX_COLUMNS, check_shape, within

_SMALL = 2**19  # bytes; below this the standard library is done before Polars is imported
_MAX_LINE = 2**24
_SEPARATORS = "\t;,|"
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_FENCE = re.compile(rb"\A\s*```\w*\r?\n(.*\n)```\s*\Z", re.DOTALL)


def _lines(file: io.BytesIO) -> Iterator[str]:
    while line := file.readline(_MAX_LINE):
        if len(line) == _MAX_LINE:
            raise SubcubeError(f"It has a line over the limit of {_MAX_LINE >> 20} MiB.")
        yield line.decode()


def _rows(file: io.BytesIO, separator: str) -> Iterator[Row]:
    """Parse rows from where `file` stands, and leave it at the end of the last one given."""
    lines = map(str.strip, _lines(file)) if separator == " " else _lines(file)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and any(_swallows(cell, separator, len(row)) for cell in row):
                raise csv.Error("a cell runs on over other rows")
            line = reader.line_num
            yield row
    except csv.Error as error:
        raise SubcubeError(f"Near line {line + 1}, {error}. Look for a quote that is not closed.") from error


def _swallows(cell: str, separator: str, width: int) -> bool:
    return "\n" in cell.rstrip() and cell.count(separator) >= max(1, width - 1)


def _top(content: bytes, separator: str) -> list[Row]:
    file, rows, cells = io.BytesIO(content), list[Row](), 0
    for row in islice(_rows(file, separator), 50 * SAMPLE):
        within(len(row), MAX_COLUMNS, "columns", "Keep only those that may matter.")
        rows.append(row)
        cells += len(row) * any(row)
        if len(rows) >= 12 and cells > min(SAMPLE * len(row), 2**13) > 0:
            break
    return rows


def _separator(content: bytes) -> str:
    """Choose the separator that splits the most rows alike, and leaves the fewest others inside cells."""
    lines = [line for line in content[: 2**18].decode(errors="ignore").split("\n", 60)[:60] if line.strip()]

    def score(separator: str) -> float:
        try:
            rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row[1:]]
        except csv.Error:
            return 0
        alike = max(Counter(map(len, rows)).values(), default=0)
        cells = [cell.strip() for row in rows for cell in row[:50]]
        mixed = sum(
            bool(_SEPARATOR.search(cell.replace(separator, ""))) and not is_number(cell) for cell in cells
        )
        return (alike + len(rows)) / 2 * (1 - mixed / (1 + len(cells)))

    best = max(_SEPARATORS, key=score)
    if score(best) < len(lines) / 4 and len({len(line.split()) for line in lines[:-1] or lines}) == 1:
        return " " if lines[0].split()[1:] and any(map(is_number, lines[-1].split())) else best
    return best


def _check_size(content: bytes, width: int) -> None:
    octets = np.frombuffer(content, np.uint8)
    lines = sum(np.count_nonzero(octets[i : i + 2**18] == ord("\n")) for i in range(0, len(octets), 2**18))
    check_shape(max(0, int(lines) - 1), width)
    if lines * width > 2**24 + 8 * len(content):  # each blank line would be filled out to the full width
        raise SubcubeError(
            f"Most of its {lines:,} lines are blank or far short of {width:,} cells. Remove them."
        )


def read_delimited(content: bytes) -> Table:
    """Read UTF-8 text.

    Examples
    --------
    >>> table = read_delimited(b"Run 7\\n\\ngenotype;time;\\n0010;1,5;\\n0111;2,25;\\n")
    >>> list(table), table["genotype"].labels, table["time"].labels
    (['genotype', 'time'], ['0010', '0111'], ['1.5', '2.25'])
    """
    if fenced := _FENCE.match(content):
        content = b"\n" + fenced[1]
    separator = _separator(content)
    top = _top(content, separator)
    layout = find_layout(top)
    width = len(layout.names)
    if len(content) * width > 2**24:
        _check_size(content, width)
    sample = [list(text.labels) for text in gather(top[layout.start :], layout)]
    marks = decimal_marks(sample, separator == ";")

    file = io.BytesIO(content)
    rows = _rows(file, separator)
    for _ in islice(rows, layout.start):
        pass
    columns = None
    if len(content) > _SMALL and separator != " ":
        columns = _with_polars(content, file.tell(), separator, layout, sample, marks)
    columns = columns or list(gather(rows, layout))
    # A column of whole numbers at the top may show its decimal mark only further down.
    seen = [
        cells.labels[:: 1 + len(cells.labels) // SAMPLE] if isinstance(cells, Text) else []
        for cells in columns
    ]
    marks = decimal_marks([[*a, *b] for a, b in zip(sample, seen, strict=True)], separator == ";")
    plain = [
        plain_numbers(c, mark) if isinstance(c, Text) else c for c, mark in zip(columns, marks, strict=True)
    ]
    return assemble(layout, plain)


def _type_of(labels: Sequence[str], mark: str | None) -> Any:
    import polars as pl

    filled = [label for label in labels if label]
    if filled and set(filled) <= {"0", "1", "-1"}:
        return pl.Int8
    if mark is None:
        return pl.String
    # Leading zeros, long runs of digits and strings of bits would not survive as numbers.
    number = re.compile(rf"-?(0|[1-9][0-9]{{0,14}})([{mark}][0-9]+)?([eE][-+]?[0-9]+)?")
    return pl.Float64 if all(map(number.fullmatch, filled)) and "".join(filled).strip("01") else pl.String


def _with_polars(
    content: bytes, offset: int, separator: str, layout: Layout, sample: list[list[str]], marks: list[Any]
) -> list[Cells] | None:
    """Read a large file quickly, or give None if it is too irregular for that."""
    import polars as pl

    # Told of a decimal comma, Polars still takes a point for one, and would misread 1.234 as a fraction.
    mark = "," if "," in marks and separator != "," and content.find(b".", offset) < 0 else "."
    guess = [
        _type_of(labels, mark if own == mark else None) for labels, own in zip(sample, marks, strict=True)
    ]
    options: dict[str, Any] = {"has_header": False, "separator": separator, "decimal_comma": mark == ","}
    options["skip_lines"] = content.count(b"\n", 0, offset)
    for types in (guess, [pl.String] * len(guess)):
        try:
            frame = pl.read_csv(content, schema={f"column_{i}": t for i, t in enumerate(types)}, **options)
        except pl.exceptions.PolarsError:
            continue
        # Polars and the standard library differ on stray quotes, and only the latter is checked for them.
        if b'"' in content and len(frame) != content.count(b"\n", offset, -1) + 1:
            return None
        if types is not guess and (separator == "," or content.find(b",", offset) < 0):
            frame = pl.DataFrame(map(_recast, frame, guess))
        return columns_of(frame)
    return None


def _recast(series: Any, kind: Any) -> Any:
    cast = series.cast(kind, strict=False)
    return cast if cast.null_count() == series.null_count() else series
