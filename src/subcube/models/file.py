"""The model file: versioned JSON, written atomically and validated on load."""

import msgspec

from subcube.errors import SubcubeError
from subcube.files import PathLike, read_whole, write_atomically
from subcube.models.base import Model, Summary
from subcube.models.classifier import PolynomialClassifier
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.polynomial import Polynomial
from subcube.models.tree import Tree

FORMAT = "subcube-model"
VERSION = 1
MAX_BYTES = 2**28

_KINDS: list[type[Model]] = [
    Polynomial,
    PolynomialClassifier,
    TreeDistribution,
    Tree,
]


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header, omit_defaults=True):
    kind: str
    encoding: Encoding
    model: msgspec.Raw
    summary: Summary | None = None


def save(model: Model, path: PathLike) -> None:
    """Write `model` to `path`; a failure leaves the old file whole."""
    record = msgspec.Raw(msgspec.json.encode(model.to_record()))
    content = msgspec.json.encode(_File(FORMAT, VERSION, model.kind, model.encoding, record, model.summary))
    if len(content) >= MAX_BYTES:
        raise SubcubeError(f"The model is over the limit of {MAX_BYTES >> 20} MiB for a file.")
    write_atomically(path, content + b"\n")


def load(path: PathLike) -> Model:
    """Read a model that `save` wrote. Nothing in the file is run as code."""
    content = read_whole(path, MAX_BYTES, "a model file")
    try:
        return _parse(content)
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise SubcubeError(f"{path} is not a usable subcube model file. {error}") from error


def _parse(content: bytes) -> Model:
    header = msgspec.json.decode(content, type=_Header)
    if header.format != FORMAT:
        raise SubcubeError(f"Its format is {header.format!r}.")
    if header.version != VERSION:
        raise SubcubeError(
            f"It has version {header.version}, and this release reads {VERSION}: upgrade subcube."
        )
    stored = msgspec.json.decode(content, type=_File)
    for kind in _KINDS:
        if kind.kind == stored.kind:
            record = msgspec.json.decode(stored.model, type=kind.Record)
            return kind.from_record(record, stored.encoding).with_summary(stored.summary)
    raise SubcubeError(f"It holds an unknown kind of model, {stored.kind!r}: upgrade subcube.")
