"""Reading a table, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

from subcube.access import journal
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.io.arrays import is_npz, read_npz
from subcube.io.delimited import read_delimited
from subcube.io.excel import read_workbook
from subcube.io.frame import Table
from subcube.io.parquet import is_parquet, read_in_pieces, read_parquet
from subcube.io.pla import is_pla, read_pla
from subcube.io.source import as_utf8, read_bytes
from subcube.models.frames import as_cells
from subcube.workers import ALL_CORES, Workers


def read_table(
    path: PathLike,
    ignore: Sequence[str] = (),
    *,
    sheet: str | None = None,
    wanted: Sequence[str] = (),
    workers: Workers = ALL_CORES,
) -> Table:
    """Read CSV, TSV, Parquet, Excel, ``.npz``, PLA or a query journal. The content tells which it is.

    Parameters
    ----------
    path : path
        ``-`` is standard input. The file may be gzipped. A folder is a partitioned Parquet data set.
    ignore : sequence of str
        Columns to leave out.
    sheet : str, optional
        The sheet of a workbook, or the matrix of an ``.npz`` file.
    wanted : sequence of str
        Columns that the caller needs; of several sheets, the one that has them is read.
    workers : Workers
        They read the pieces of a Parquet data set.
    """
    source = "standard input" if str(path) == "-" else str(path)
    if str(path) != "-" and journal.is_journal(path):
        columns = {name: as_cells(values) for name, values in journal.read_table(path).items()}
        table = Table(columns, outputs=(list(columns)[-1],))
    else:
        try:
            pieces = read_in_pieces(path, workers) if str(path) != "-" and sheet is None else None
            table = (
                _parse(read_bytes(path), Path(path).name.lower(), sheet, wanted) if pieces is None else pieces
            )
        except SubcubeError as error:
            raise SubcubeError(f"Cannot read {source}. {error}") from error
        except MemoryError:
            raise SubcubeError(f"Cannot read {source}. It does not fit in memory: use part of it.") from None
    if not table.rows:
        raise SubcubeError(f"{source} has no rows of data.")
    return table.without(ignore)


def _parse(content: bytes, name: str, sheet: str | None, wanted: Sequence[str]) -> Table:
    if content.startswith(b"PK\x03\x04") and is_npz(content):
        return read_npz(content, sheet)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, sheet, wanted)
    if sheet is not None:
        raise SubcubeError("It has no sheets: leave out --sheet.")
    if is_parquet(content):
        return read_parquet(content)
    text = as_utf8(content)
    return (
        read_pla(text) if name.removesuffix(".gz").endswith(".pla") or is_pla(text) else read_delimited(text)
    )
