"""Formats whose columns come with types: NumPy's ``.npz`` and Parquet."""

import io
from tokenize import TokenError
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.io.frame import Table, distinct
from subcube.io.source import ZIP_ERRORS, open_zip
from subcube.models.cells import THREADED_ROWS, Cells, Columns, as_cells, bare, listing
from subcube.models.limits import check_shape
from subcube.workers import ALL_CORES, SERIAL


def is_npz(content: bytes) -> bool:
    """Tell whether a zip file holds NumPy arrays."""
    return any(name.endswith(".npy") for name in open_zip(content).namelist())


def read_npz(content: bytes, sheet: str | None) -> Table:
    """Read a matrix as the inputs, and each vector as long as it as an output."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (*ZIP_ERRORS, TokenError, OverflowError) as error:
        raise SubcubeError(
            f"It is damaged, or holds Python objects, which we never load ({error})."
        ) from error
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    chosen = sheet or next((name for name in ("coalitions", "X", "train") if name in matrices), None)
    if chosen is None and len(matrices) == 1:
        chosen = matrices[0]
    if chosen is None or chosen not in matrices:
        raise SubcubeError(f"Choose its matrix of inputs with --sheet. It has {listing(matrices)}.")
    matrix = arrays[chosen]
    check_shape(*matrix.shape)
    outputs = {name: as_cells(array) for name, array in arrays.items() if array.shape == matrix.shape[:1]}
    names = distinct([*outputs, *(f"x{i}" for i in range(matrix.shape[1]))])[len(outputs) :]
    return Table(dict(zip(names, Columns(matrix), strict=True)) | outputs, outputs=tuple(outputs), cube=True)


def columns_of(frame: Any) -> list[Cells]:
    """Convert every column of a data frame."""
    columns = Columns(frame)
    return (ALL_CORES if columns.rows >= THREADED_ROWS else SERIAL).map(
        columns.__getitem__, range(len(columns))
    )


def read_parquet(content: bytes) -> Table:
    """Read a Parquet file, once its footer has shown that it is within the limits."""
    import polars as pl

    try:
        lazy = pl.scan_parquet(io.BytesIO(content))
        schema = lazy.collect_schema()
        check_shape(lazy.select(pl.len()).collect().item(), len(schema))
        frame = lazy.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise SubcubeError(f"The Parquet file is damaged or cut short ({error}). Copy it again.") from error
    nested = [name for name, kind in schema.items() if kind.is_nested()]
    frame = frame.with_columns(pl.Series(name, list(map(str, frame[name].to_list()))) for name in nested)
    names = [bare(name).replace("__index_level_0__", "index") or "Unnamed: 0" for name in frame.columns]
    return Table(dict(zip(distinct(names), columns_of(frame), strict=True)))
