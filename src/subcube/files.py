"""Reading a file of bounded size, and writing one whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from subcube.errors import SubcubeError

PathLike = str | os.PathLike[str]


def read_whole(path: PathLike, limit: int, what: str) -> bytes:
    """Read a file of at most `limit` bytes; `what` names its kind in the message for a larger one."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise SubcubeError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > limit:
        raise SubcubeError(f"{path} is over the limit of {limit >> 20} MiB for {what}.")
    return content


def read_text(path: PathLike, limit: int, what: str) -> str:
    """Do what `read_whole` does, for UTF-8 text."""
    try:
        return read_whole(path, limit, what).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SubcubeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace the file at `path` with `content`; on failure the old file stays whole."""
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not target.is_file():
        raise SubcubeError(f"Cannot write {path}: it is not a regular file. Give the name of a file.")
    draft = target.with_name(f".subcube-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise SubcubeError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
