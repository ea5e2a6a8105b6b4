"""The file that lists a black box's inputs."""

import contextlib
import math
import re
from typing import Any

import msgspec

from subcube.errors import SubcubeError
from subcube.files import PathLike, read_text
from subcube.models.base import Label

MAX_BYTES = 2**24

_SHAPE = "Write one input on each line: `name`, or `name: level, level`."


def _number(text: str) -> Any:
    """Read a level as a number if a command would still be given the same text."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if str(value := kind(text)) == text and abs(value) < math.inf:
                return value
    return text


def _levels(text: str) -> list[Label]:
    words = [word.strip() for word in text.split(",")]
    if sorted(words) == ["False", "True"]:
        return [False, True]
    numbers = [_number(word) for word in words]
    return list(words) if any(isinstance(number, str) for number in numbers) else numbers


def _lines(text: str, path: PathLike) -> dict[str, list[Label]]:
    inputs: dict[str, list[Label]] = {}
    for number, full in enumerate(text.splitlines(), start=1):
        if not (line := re.sub(r"(^|\s)#.*", "", full).strip()):
            continue
        name, colon, levels = (part.strip() for part in line.partition(":"))
        # A comma is at home in a flag such as -Wl,-O1; elsewhere it means several names on one line.
        crowded = re.search(r"\s-|[;\t]" if name.startswith("-") else r"[,;\t]", name) or name.endswith(",")
        if not name or crowded or re.search(r'[\x00-\x08"]', line) or (colon and "" in _levels(levels)):
            raise SubcubeError(f"Line {number} of {path} is unclear: {line[:80]!r}. {_SHAPE}")
        if name in inputs:
            raise SubcubeError(f"Line {number} of {path} names the input {name!r} a second time.")
        inputs[name] = _levels(levels) if colon else [False, True]
    return inputs


def read_inputs(path: PathLike) -> list[str] | dict[str, list[Label]]:
    """Read lines of ``name`` or ``name: level, level``, or JSON: a list of names, or names to levels."""
    text = read_text(path, MAX_BYTES, "a list of inputs")
    if not text.lstrip().startswith(("[", "{")):
        return _lines(text, path)
    try:
        return msgspec.json.decode(text, type=list[str] | dict[str, list[Label]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise SubcubeError(
            f"{path} must be a JSON list of names, or an object of names and their levels. {error}."
        ) from error
