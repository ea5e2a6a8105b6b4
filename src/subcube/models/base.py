"""What every model has."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import msgspec
from numpy.typing import NDArray

from subcube.files import PathLike
from subcube.models import markup
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding

Label = bool | int | float | str


class Summary(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a model was fitted to, and how it did on rows that were held out.

    `baseline` is the `metric` of always answering the mean or the commonest class. `measured` and
    `predicted` are a sample of the held-out rows, for a plot.
    """

    target: str
    rows: int
    held_out: int = 0
    metric: str = ""
    score: float | None = None
    baseline: float | None = None
    measured: tuple[Label, ...] = ()
    predicted: tuple[Label, ...] = ()


class Model(ABC):
    """An immutable function of encoded inputs.

    A subclass names its `kind` in the model file, and the msgspec `Record` that holds its own part of it.
    """

    kind: ClassVar[str]
    Record: ClassVar[Any]

    encoding: Encoding
    summary: Summary | None = None

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of terms, or of leaves."""

    @abstractmethod
    def evaluate(self, bits: BitMatrix) -> NDArray[Any]:
        """Predict for rows that are already encoded."""

    @abstractmethod
    def describe(self, limit: int | None = None) -> str:
        """Put the model in words: all of it, or its `limit` leading terms or leaves."""

    @abstractmethod
    def to_record(self) -> Any:
        """Give the `Record` to store."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Any, encoding: Encoding) -> Self:
        """Rebuild the model from a `Record`, refusing one that makes no sense."""

    @property
    def inputs(self) -> int:
        """The number of yes/no inputs."""
        return self.encoding.size

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict for raw columns, given as they were to the fit."""
        return self.evaluate(self.encoding.encode(X))

    def with_summary(self, summary: Summary | None) -> Self:
        """Copy the model, with an account of its fit."""
        twin = copy.copy(self)
        object.__setattr__(twin, "summary", summary)
        return twin

    def save(self, path: PathLike) -> None:
        """Write the model as versioned JSON, which `subcube.load` reads."""
        from subcube.models.file import save  # that module imports every kind of model

        save(self, path)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name == "summary":
            raise AttributeError(f"Models are immutable: {name!r} cannot be changed.")
        super().__setattr__(name, value)

    def __eq__(self, other: Any) -> bool:
        same_kind = type(other) is type(self)
        return same_kind and (self.encoding, self.to_record()) == (other.encoding, other.to_record())

    def __hash__(self) -> int:
        return hash((self.kind, self.inputs, self.size))

    def __str__(self) -> str:
        return self.describe(limit=20)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of size {self.size} on {self.inputs} inputs>"

    def _repr_html_(self) -> str:
        return markup.block(
            [markup.model_html(self, limit=20), markup.element("p", markup.score(self.summary))]
        )
