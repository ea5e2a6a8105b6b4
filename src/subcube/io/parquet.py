"""Parquet: a small file at once, and a large one or a folder of them piece by piece."""

import io
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.io.arrays import columns_of
from subcube.io.frame import Table, distinct
from subcube.io.packed import Packed, Stored
from subcube.models.cells import Cells, Text, bare, listing
from subcube.models.frames import Columns
from subcube.models.limits import check_shape
from subcube.workers import Workers

log = logging.getLogger(__name__)

_PIECE_CELLS = 2**23
_WHOLE_CELLS = 2**27  # of a single file that is quicker to read at once
_MOST_THREADS = 8  # each holds a piece unpacked
_EMPTY_KEY = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(start: bytes) -> bool:
    """Tell whether a file that begins so is Parquet."""
    return start.startswith(b"PAR1") and b"\0" in start[:4096]


@contextmanager
def _scanned(source: Any, what: str) -> Iterator[Any]:
    import polars as pl

    try:
        yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
    except (FileNotFoundError, PermissionError) as error:
        raise SubcubeError(f"{what} cannot be opened. Every worker needs it, at the same path.") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise SubcubeError(f"{what} is damaged or cut short ({error}). Copy it again.") from error


def _shape(lazy: Any) -> tuple[int, tuple[str, ...]]:
    import polars as pl

    return lazy.select(pl.len()).collect().item(), tuple(lazy.collect_schema())


def _flat(frame: Any) -> Any:
    import polars as pl

    nested = [name for name, kind in frame.schema.items() if kind.is_nested()]
    return frame.with_columns(pl.Series(name, list(map(str, frame[name].to_list()))) for name in nested)


def _table(names: Any, columns: Any) -> Table:
    names = [bare(name).replace("__index_level_0__", "index") or "Unnamed: 0" for name in names]
    return Table(dict(zip(distinct(names), columns, strict=True)))


def read_parquet(content: bytes) -> Table:
    """Read a Parquet file, once its footer has shown that it is within the limits."""
    with _scanned(io.BytesIO(content), "The Parquet file") as lazy:
        rows, names = _shape(lazy)
        check_shape(rows, len(names))
        frame = lazy.collect()
    return _table(names, columns_of(_flat(frame)))


@dataclass(frozen=True)
class _Piece:
    """Some columns of one file."""

    path: str
    rows: int
    names: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> "_Piece":
        with _scanned(absolute := os.path.abspath(path), str(path)) as lazy:
            return cls(absolute, *_shape(lazy))

    def cut(self) -> list["_Piece"]:
        step = max(1, _PIECE_CELLS // self.rows)
        return [replace(self, names=self.names[i : i + step]) for i in range(0, len(self.names), step)]

    def read(self) -> Columns:
        import polars as pl

        with _scanned(self.path, self.path) as lazy:
            # By position, since Polars takes some names for patterns.
            place = {name: i for i, name in enumerate(lazy.collect_schema())}
            frame = lazy.select(pl.nth([place[n] for n in self.names if n in place])).collect()
        if frame.shape != (self.rows, len(self.names)):
            raise SubcubeError(f"{self.path} has changed, or differs between machines. Run again.")
        return Columns(_flat(frame))

    def column(self, name: str) -> Cells:
        return replace(self, names=(name,)).read()[0]


def _pack(piece: _Piece) -> list[Packed | None]:
    return list(map(Packed.of, piece.read()))


def _files(folder: Path) -> list[Path]:
    """List a data set's files, with part 10 after part 9. Writers begin other names with . or _."""

    def refuse(error: OSError) -> None:
        raise SubcubeError(f"{error.filename}: {error.strerror}.") from error

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            raise SubcubeError(f"{parent} links to a folder that is already in the data set. Remove it.")
        seen.add(real)
        if {"_delta_log", ".hoodie"}.intersection(folders) or any(
            n.endswith(".metadata.json") for n in names
        ):
            raise SubcubeError(
                "It is a Delta, Hudi or Iceberg table, whose files keep deleted rows. Export it as Parquet."
            )
        folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
        found += [Path(parent, name) for name in names if name[0] not in "._"]
    files = [file for file in found if file.suffix.lower() in (".parquet", ".pq") or begins_as_parquet(file)]
    if not files:
        raise SubcubeError("It is a directory with no Parquet file in it. Name the table's file.")
    if others := sorted({str(file.relative_to(folder)) for file in set(found) - set(files)}):
        log.warning("Left out, as not Parquet: %s.", listing(others))
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(f)), f))


def begins_as_parquet(path: PathLike) -> bool:
    """Tell whether `path` is a regular file in Parquet."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return is_parquet(file.read(4096))
    except OSError as error:
        raise SubcubeError(f"{error.strerror}: {path}.") from error


def _keys(piece: _Piece, root: PathLike) -> dict[str, str]:
    """Read the values that folders named ``column=value`` stand for."""
    pairs = (part.partition("=") for part in Path(piece.path).relative_to(os.path.abspath(root)).parts[:-1])
    keys = {unquote(name): unquote(value) for name, equals, value in pairs if name and equals}
    return {name: "" if v == _EMPTY_KEY else v for name, v in keys.items() if name not in piece.names}


def read_in_pieces(path: PathLike, workers: Workers) -> Table | None:
    """Read a folder of Parquet files, or a large one; give None for anything else.

    Each piece is packed where it is read. A column of many values stays on disk until it is asked for.
    """
    if os.path.isdir(path):
        files = [file for file in map(_Piece.of, _files(Path(path))) if file.rows]
    elif begins_as_parquet(path) and (file := _Piece.of(Path(path))).rows * len(file.names) > _WHOLE_CELLS:
        files = [file]
    else:
        return None
    if not files:
        return Table({})
    keys = [_keys(file, path) for file in files]
    names, rows = [*files[0].names, *keys[0]], sum(file.rows for file in files)
    check_shape(rows, len(names))
    for file, own in zip(files, keys, strict=True):
        if odd := sorted({*file.names, *own}.symmetric_difference(names)):
            raise SubcubeError(
                f"{files[0].path} and {file.path} differ in the columns {listing(odd)}. A folder must hold "
                "one table: move the other files out."
            )
    pieces = [piece for file in files for piece in file.cut()]
    log.info("Packing %s rows from %s files", f"{rows:,}", f"{len(files):,}")
    readers = workers if workers.executor is not None else Workers(min(workers.count, _MOST_THREADS))
    found: dict[tuple[str, str], Callable[[], Cells]] = {}
    for piece, columns in zip(pieces, readers.map(_pack, pieces), strict=True):
        for name, packed in zip(piece.names, columns, strict=True):
            found[piece.path, name] = packed or partial(piece.column, name)
    for file, own in zip(files, keys, strict=True):
        zeros = np.broadcast_to(np.uint8(0), file.rows)
        found |= {(file.path, name): partial(Text, zeros, [value]) for name, value in own.items()}
    return _table(names, (Stored([found[file.path, name] for file in files], rows) for name in names))
