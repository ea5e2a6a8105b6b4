"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.io.layout import SAMPLE, assemble, find_layout, gather
from subcube.io.numbers import decimal_marks, plain_numbers
from subcube.io.source import ZIP_ERRORS, open_zip
from subcube.models.cells import Text, find, fold, listing, spell
from subcube.models.limits import within

MAX_SHEET_CELLS = 2**25


def _check_extent(content: bytes) -> None:
    """Refuse a sheet with one far-off cell: the library would allocate the whole rectangle up to it."""
    archive = open_zip(content)
    for name in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            continue
        rows = columns = 0
        with archive.open(name) as sheet:
            while chunk := sheet.read(2**22) + sheet.readline(64):
                # Cells that are only formatted close at once, and are not counted.
                cells = re.findall(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>', chunk)
                for letters in {letters for letters, _ in cells}:
                    columns = max(columns, sum((c - 64) * 26**i for i, c in enumerate(letters[::-1])))
                rows = max([rows, *map(int, {row for _, row in cells})])
                within(
                    rows * columns,
                    MAX_SHEET_CELLS,
                    "cells in a sheet",
                    "Clear stray cells, or save it as CSV.",
                )


def _table(sheet: Any) -> Table:
    grid = sheet.to_python(skip_empty_area=False)
    rows = [[cell if type(cell) is str else spell(cell) for cell in row] for row in grid]
    layout = find_layout(rows[: (sheet.start or (0,))[0] + SAMPLE])
    columns = gather(islice(rows, layout.start, None), layout)
    # Numbers that a sheet holds as text are written as the author's language has them.
    written = [
        [cell for cell in cells if type(cell) is str] for cells in zip(*grid[layout.start :], strict=True)
    ]
    marks = decimal_marks([cells[:SAMPLE] for cells in written], semicolons=False)
    for i, (cells, mark) in enumerate(zip(written, marks, strict=True)):
        text = Text.of(cells)
        plain = dict(zip(text.labels, plain_numbers(text, mark).labels, strict=True))
        columns[i] = Text(columns[i].codes, [plain.get(label, label) for label in columns[i].labels])
    return assemble(layout, list[Text](columns))


def read_workbook(content: bytes, sheet: str | None, wanted: Sequence[str]) -> Table:
    """Read the named sheet, or else the only one that holds a table with the `wanted` columns."""
    import python_calamine as calamine

    try:
        if content.startswith(b"PK"):
            _check_extent(content)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            names = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        elif not (names := [name for name in book.sheet_names if fold(name) == fold(sheet)]):
            raise SubcubeError(f"It has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheets = [found for found in sheets if found.height]
    except SubcubeError:
        raise
    except (calamine.CalamineError, *ZIP_ERRORS) as error:
        raise SubcubeError(
            f"It is not a workbook that can be read ({error}). Save it again, or unpack it."
        ) from error
    if len(sheets) == 1:
        return _table(sheets[0])
    tables, headers = {}, list[str]()
    for candidate in sheets:
        with suppress(SubcubeError):
            headers += (table := _table(candidate))
            if table.rows and all(map(table.matching, wanted)):
                tables[candidate.name] = table
    if headers and not tables:
        find(wanted, list(dict.fromkeys(headers)))  # a misspelt column is the likelier cause
    if len(tables) != 1:
        which = f"{'Several' if tables else 'None'} of its sheets hold a table"
        which += f" with {listing(wanted)}" * bool(wanted)
        raise SubcubeError(f"{which}. Choose {listing(list(tables) or names, 'or')} with --sheet.")
    return tables.popitem()[1]
