"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from subcube.errors import SubcubeError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace the file at `path` with `content`; on failure the old file stays whole."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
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
        if draft.exists():
            draft.unlink()
