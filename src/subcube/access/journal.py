"""The journal: every answer of a black box, on disk as soon as it is known.

The file is JSON Lines. A header names the inputs and their levels; then come answers, and a note at the
start of each run. docs/queries.md describes it.
"""

import codecs
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.models.base import Label

FORMAT = "subcube-journal"
VERSION = 1

_OPENING = b'{"format":"%s"' % FORMAT.encode()


class _Version(msgspec.Struct):
    format: str
    version: int


class _Header(_Version):
    inputs: dict[str, list[Label]]


class _Line(msgspec.Struct, omit_defaults=True):
    """An answer `y` at the level positions `x`, or the note `run`. A failed query has no `y`."""

    x: str | list[int] | None = None
    y: float | None = None
    run: str | None = None


@dataclass(frozen=True)
class Contents:
    """The answers of a journal, oldest first; those from `run_start` on belong to the run named `run`."""

    levels: dict[str, list[Label]]
    positions: NDArray[np.uint16]
    values: NDArray[np.float64]
    run: str | None = None
    run_start: int = 0


def _header(line: bytes, path: PathLike) -> _Header:
    try:
        stated = msgspec.json.decode(line, type=_Version)
        if (stated.format, stated.version) == (FORMAT, VERSION):
            return msgspec.json.decode(line, type=_Header)
    except (ValueError, RecursionError, msgspec.DecodeError):
        stated = _Version("", 0)
    if stated.format == FORMAT:
        raise SubcubeError(
            f"{path} has version {stated.version}, and this release reads {VERSION}: upgrade subcube."
        )
    raise SubcubeError(f"{path} is not a subcube journal, and was left as it is. Name another file.")


def _positions(x: str | list[int] | None, counts: NDArray[np.int64]) -> NDArray[np.uint16]:
    found = (
        np.frombuffer(x.encode(), np.uint8) - ord("0") if isinstance(x, str) else np.array(x or [], np.int64)
    )
    if found.shape != counts.shape or ((found < 0) | (found >= counts)).any():
        raise ValueError("its input does not fit the header")
    return found.astype(np.uint16)


def _parse(file: BinaryIO, path: PathLike) -> tuple[Contents, int]:
    """Read a journal; also count the bytes that are whole, which leaves out a torn last record."""
    levels = _header(file.readline(2**28).removeprefix(codecs.BOM_UTF8), path).inputs
    counts = np.array([len(choices) for choices in levels.values()], np.int64)
    decoder, whole = msgspec.json.Decoder(_Line), file.tell()
    positions: list[NDArray[np.uint16]] = []
    values: list[float] = []
    run, run_start = None, 0
    for number, text in enumerate(file, start=2):
        try:
            if text.strip():
                line = decoder.decode(text)
                if line.run is not None:
                    run, run_start = line.run, len(values)
                else:
                    positions.append(_positions(line.x, counts))
                    values.append(np.nan if line.y is None else line.y)
        except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            if not file.read(1):
                break
            raise SubcubeError(f"Line {number} of {path} is damaged ({error}). Delete that line.") from error
        whole += len(text)
    table = np.array(positions, np.uint16).reshape(len(values), len(counts))
    return Contents(levels, table, np.array(values, np.float64), run, run_start), whole


def is_journal(path: PathLike) -> bool:
    """Tell whether `path` is a regular file that begins as a journal does."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with Path(path).open("rb") as file:
        return _OPENING in b"".join(file.read(64).split())


def read_table(path: PathLike) -> dict[str, NDArray[Any]]:
    """Read a journal as columns: one for each input, then `value`, which is NaN where a query failed.

    If an input is itself named `value`, the last column's name gains an underscore.
    """
    with Path(path).open("rb") as file:
        contents, _ = _parse(file, path)
    table = {
        name: np.array(levels)[contents.positions[:, i]]
        for i, (name, levels) in enumerate(contents.levels.items())
    }
    target = "value"
    while target in table:
        target += "_"
    return {**table, target: contents.values}


class Journal:
    """A journal that is open for one run, and locked against any other.

    Parameters
    ----------
    path : path
        Created if it does not exist.
    levels : mapping
        The levels of each input. A journal of other inputs is refused.
    run : str
        Names all that decides which queries the run makes.
    """

    def __init__(self, path: PathLike, levels: Mapping[str, Sequence[Label]], run: str) -> None:
        if os.path.exists(path) and not os.path.isfile(path):
            raise SubcubeError(f"Cannot use {path} as a journal: it is not a regular file.")
        try:
            self._file = Path(path).open("a+b")  # noqa: SIM115
        except OSError as error:
            raise SubcubeError(f"Cannot open the journal {path}: {error.strerror}.") from error
        self._path = path
        self._digits = max(map(len, levels.values())) <= 10
        try:
            self._lock()
            self.contents = self._resume({name: list(choices) for name, choices in levels.items()})
        except BaseException:
            self.close()
            raise
        self._note = [] if self.contents.run == run else [_Line(run=run)]

    def append(self, positions: NDArray[Any], values: NDArray[np.float64]) -> None:
        """Put answers on disk."""
        digits = (positions + ord("0")).astype(np.uint8)
        inputs = [row.tobytes().decode() for row in digits] if self._digits else positions.tolist()
        lines = [_Line(x, None if np.isnan(y) else y) for x, y in zip(inputs, values.tolist(), strict=True)]
        self._write(msgspec.json.Encoder().encode_lines([*self._note, *lines]))
        self._note = []

    def close(self) -> None:
        """Let go of the file."""
        self._file.close()

    def _lock(self) -> None:
        if sys.platform != "win32":
            import fcntl

            # Unlike flock, this lock is not inherited, so workers that outlive a killed run do not hold it.
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise SubcubeError(
                    f"Another run is writing to {self._path}. Wait for it, or name another journal."
                ) from None

    def _resume(self, levels: dict[str, list[Label]]) -> Contents:
        header = msgspec.json.encode(_Header(FORMAT, VERSION, levels)) + b"\n"
        self._file.seek(0)
        start = self._file.read(len(header))
        if header.startswith(start):  # a new file, or one whose header was torn
            self._write(header[len(start) :])
        self._file.seek(0)
        contents, whole = _parse(self._file, self._path)
        if list(contents.levels.items()) != list(levels.items()):
            pairs = zip(contents.levels.items(), levels.items(), strict=False)
            differences = (f"it has {old} where this run has {new}" for old, new in pairs if old != new)
            reason = next(differences, f"it has {len(contents.levels)}, and this run has {len(levels)}")
            raise SubcubeError(f"{self._path} is a journal of other inputs: {reason}. Name another file.")
        if np.isnan(contents.values).all():  # a black box that never worked has probably been mended since
            self._file.seek(0)
            whole = len(self._file.readline())
            contents = Contents(levels, contents.positions[:0], contents.values[:0])
        self._file.truncate(whole)
        self._file.seek(whole - 1)
        if self._file.read(1) != b"\n":
            self._write(b"\n")
        return contents

    def _write(self, content: bytes) -> None:
        try:
            self._file.write(content)
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise SubcubeError(f"Cannot write to the journal {self._path}: {error.strerror}.") from error
