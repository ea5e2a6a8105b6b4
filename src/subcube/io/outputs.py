"""Keeping a command's output off its inputs."""

import os
import sys
from pathlib import Path

from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.io.parquet import begins_as_parquet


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
