"""Columns that come with types: those of NumPy's ``.npz``, and of a data frame."""

import io
from tokenize import TokenError
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.io.frame import Table, distinct
from subcube.io.source import ZIP_ERRORS, open_zip
from subcube.models.cells import Cells, listing
from subcube.models.frames import THREADED_ROWS, Columns, as_cells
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
