"""Writing tables as CSV."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from subcube.models.cells import Text, as_text
from subcube.models.frames import as_cells
from subcube.text import CONTROLS

_FORMULA = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r]")
_CONTROLS = CONTROLS | {ord("\r"): "\r"}  # a cell may hold a line break, which is then quoted
_NEEDS_QUOTES = re.compile('[,;"\t\r\n]')


def _field(text: str) -> str:
    text = text.translate(_CONTROLS)  # the output may go to a terminal
    if _FORMULA.match(text) and not re.fullmatch(r"[-+][0-9.]+([eE][-+]?[0-9]+)?", text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_chunks(columns: Mapping[str, Any]) -> Iterator[bytes]:
    """Write columns as UTF-8 CSV, a batch of rows at a time. Booleans become 0 and 1, and NaN an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which our readers drop.
    """
    yield (",".join(map(_field, columns)) + "\n").encode()
    fields = []
    for cells in map(as_cells, columns.values()):
        if isinstance(cells, Text):
            fields.append((np.array(list(map(_field, cells.labels)), object), cells.codes))
        else:
            text = as_text(cells.view(np.uint8) if cells.dtype == bool else cells)
            fields.append((np.array(text.labels, object), text.codes))
    step = 1 + 2**20 // len(fields)
    for first in range(0, len(fields[0][1]), step):
        parts = [labels[codes[first : first + step]].tolist() for labels, codes in fields]
        yield ("\n".join(map(",".join, zip(*parts, strict=True))) + "\n").encode()


def csv_bytes(columns: Mapping[str, Any]) -> bytes:
    """Write a whole table as `csv_chunks` does.

    Examples
    --------
    >>> print(csv_bytes({"flag": ["-O2", "=1+1"], "time": [-1.5, 2.0]}).decode(), end="")
    flag,time
    '-O2,-1.5
    '=1+1,2
    """
    return b"".join(csv_chunks(columns))
