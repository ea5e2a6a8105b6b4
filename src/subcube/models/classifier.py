"""Classifiers made of polynomials."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.base import Label, Model, Summary
from subcube.models.bits import BitMatrix
from subcube.models.cells import native
from subcube.models.encoding import Encoding
from subcube.models.link import sigmoid
from subcube.models.polynomial import Polynomial

_EVEN = np.array(2**-53)  # up to these log-odds the probability rounds to a half, and the first class wins


class PolynomialClassifier(Model):
    """Predicts the class whose polynomial gives the highest probability.

    Parameters
    ----------
    classes : sequence
        The labels.
    polynomials : sequence of Polynomial
        With a logit link, each gives the probability of its class against the rest. Two classes need
        one polynomial, that of the second.
    """

    kind = "classifier"

    class Record(msgspec.Struct):
        """The labels, and their polynomials."""

        classes: list[Label]
        polynomials: list[Polynomial.Record]

    def __init__(self, classes: Sequence[Label], polynomials: Sequence[Polynomial]) -> None:
        if not polynomials or len(polynomials) != (1 if len(classes) == 2 else len(classes)):
            raise SubcubeError("A classifier needs one polynomial for two classes, or else one for each.")
        if any((p.link.name, p.link.low, p.link.high) != ("logit", 0, 1) for p in polynomials):
            raise SubcubeError("A classifier's polynomials need a logit link from 0 to 1.")
        self.classes = native(classes)
        self._labels = np.array(self.classes)
        self.polynomials = tuple(polynomials)
        self.encoding = polynomials[0].encoding

    @property
    def size(self) -> int:
        return sum(polynomial.size for polynomial in self.polynomials)

    def probabilities(self, bits: BitMatrix) -> NDArray[np.float64]:
        """Give the probability of each class, ``(rows, classes)``, for encoded rows."""
        if len(self.classes) == 2:
            chances = np.empty((bits.rows, 2))
            chances[:, 1] = second = self.polynomials[0].evaluate(bits)
            chances[:, 0] = 1.0 - second
            return chances
        chances = sigmoid(np.array([polynomial.latent(bits) for polynomial in self.polynomials]))
        return (chances / chances.sum(axis=0)).T

    def choices(self, bits: BitMatrix) -> NDArray[np.integer]:
        """Give the position of the most probable class, for encoded rows."""
        if len(self.classes) == 2:
            return (self.polynomials[0].latent(bits) > _EVEN).view(np.int8)
        return self.probabilities(bits).argmax(axis=1)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the probability of each class for raw columns."""
        return self.probabilities(self.encoding.encode(X))

    def evaluate(self, bits: BitMatrix) -> NDArray[Any]:
        return self._labels.take(self.choices(bits))

    def describe(self, limit: int | None = None) -> str:
        output = self.summary.target if self.summary else "class"
        return "\n".join(
            polynomial.with_summary(Summary(f"P({output} is {label})", 0)).describe(limit)
            for label, polynomial in zip(
                self.classes[-len(self.polynomials) :], self.polynomials, strict=True
            )
        )

    def to_record(self) -> Any:
        return self.Record(list(self.classes), [polynomial.to_record() for polynomial in self.polynomials])

    @classmethod
    def from_record(cls, record: Any, encoding: Encoding) -> Self:
        return cls(record.classes, [Polynomial.from_record(part, encoding) for part in record.polynomials])
