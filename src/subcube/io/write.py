"""Writing tables, and keeping outputs off inputs."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.io.parquet import begins_as_parquet
from subcube.models.cells import Text, as_cells, as_text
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


def refuse_to_replace(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse, before any work is done, an `output` that is one of the `inputs` or that cannot be written."""
    if output is None:
        return
    folder = os.path.dirname(os.path.realpath(output))
    if os.path.isdir(output) or not os.path.isdir(folder):
        cause = "it is a folder" if os.path.isdir(output) else "its folder does not exist"
        raise SubcubeError(f"Cannot write {output}: {cause}.")
    for source in filter(None, inputs):
        try:
            read = os.fstat(sys.stdin.fileno()) if str(source) == "-" else os.stat(source)
            same = os.path.samestat(read, os.stat(output))
        except (OSError, ValueError):
            same = str(source) != "-" and os.path.realpath(source) == os.path.realpath(output)
        if os.path.isdir(source) and os.path.isfile(output):  # it may be a part of that data set
            same = Path(output).resolve().is_relative_to(Path(source).resolve()) and begins_as_parquet(output)
        if same:
            raise SubcubeError(f"The output {output} would replace an input file. Give it another name.")
