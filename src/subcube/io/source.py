"""From a path to bytes, and from bytes to UTF-8."""

import gzip
import io
import json
import os
import sys
import zipfile
import zlib
from contextlib import nullcontext
from typing import Any

from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.models.limits import MAX_ROWS

MAX_BYTES = 2**32
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_CHUNK = 2**24
_HELD = 2**27  # bytes unpacked before we know that the whole is within the limit


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise SubcubeError(f"It is over the limit of {MAX_BYTES >> 30} GiB, unpacked. Use part of it.")


def _drain(file: Any, held: int = MAX_BYTES) -> bytes | None:
    """Read to the end; past `held` bytes, only check the limits."""
    content, size, lines = io.BytesIO(), 0, 0
    while chunk := file.read(_CHUNK):
        size += len(chunk)
        _check_size(size)
        if size <= held:
            content.write(chunk)
        elif (lines := lines + chunk.count(b"\n")) > MAX_ROWS:
            raise SubcubeError(f"It is over the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    return content.getvalue() if size <= held else None


def read_bytes(path: PathLike) -> bytes:
    """Read a file, or standard input for ``-``, and undo gzip."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open(path, "rb") as file:
            if str(path) != "-" and os.path.isfile(path):
                _check_size(os.path.getsize(path))
                content = file.read()
            else:
                content = _drain(file) or b""
        if content.startswith(b"\x1f\x8b"):
            unpacked = _drain(gzip.GzipFile(fileobj=io.BytesIO(content)), _HELD)
            content = gzip.decompress(content) if unpacked is None else unpacked
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SubcubeError(f"The gzip file is damaged or cut short ({error}). Copy it again.") from error
    except OSError as error:
        raise SubcubeError(f"{error.strerror}.") from error
    if content[257:262] == b"ustar" and b"\0" in content[:257]:
        raise SubcubeError("It is a tar archive. Unpack it, and give the table inside.")
    return content


def open_zip(content: bytes) -> zipfile.ZipFile:
    """Open a zip file whose members are, together, within the size limit."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except ZIP_ERRORS as error:
        raise SubcubeError("The file is damaged or cut short. Copy it again.") from error
    _check_size(sum(member.file_size for member in archive.infolist()))
    return archive


def as_utf8(content: bytes) -> bytes:
    """Give text as UTF-8, without a byte-order mark, with lines that end in LF or CRLF."""
    if not content.isascii() or b"\0" in content[:4]:
        encoding = json.detect_encoding(content)
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            if encoding != "utf-8":
                raise SubcubeError("It is damaged, or not text. Save it again as CSV.") from error
            # What Excel on Windows saves. Detectors misread short tables, and this keeps every byte distinct.
            text = content.decode("cp1252", errors="backslashreplace")
        content = text.lstrip("\ufeff").encode()
    if b"\0" in content:
        raise SubcubeError("It holds NUL bytes, so it is damaged or not text. Save it again as CSV.")
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content
