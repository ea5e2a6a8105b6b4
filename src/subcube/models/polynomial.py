"""Sparse polynomials over parities."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.kernels.prediction import sum_terms
from subcube.models.base import Model
from subcube.models.bits import BitMatrix, Term, flatten
from subcube.models.encoding import Encoding
from subcube.models.link import IDENTITY, Link
from subcube.models.subcube import FREE, as_subcubes


def _checked(term: Iterable[int], inputs: int) -> Term:
    try:
        ordered = tuple(sorted(map(operator.index, term)))
    except TypeError:
        raise SubcubeError(f"A term is a tuple of input positions, such as (0, 3), not {term!r}.") from None
    if not all(a < b for a, b in pairwise((-1, *ordered, inputs))):
        raise SubcubeError(f"The term {term} must hold distinct positions from 0 to {inputs - 1}.")
    return ordered


class Polynomial(Model):
    """A weighted sum of parities, passed through a link.

    Parameters
    ----------
    terms : mapping
        Input positions to coefficient. A parity is the product of its inputs as -1 (off) and +1 (on).
    inputs : int, names or Encoding
    link : Link, optional
        Maps the sum to the output. Coefficients and influences are on the scale of the sum.
    errors : mapping, optional
        The standard error of each coefficient.

    Examples
    --------
    >>> model = Polynomial({(): 0.5, (0, 3): -1.0}, inputs=4)
    >>> model.predict([[1, 0, 0, 1], [1, 0, 0, 0]]).tolist()
    [-0.5, 1.5]
    >>> dict(model.restrict([1, FREE, FREE, FREE]).terms)
    {(): 0.5, (3,): -1.0}
    """

    kind = "polynomial"

    class Record(msgspec.Struct, omit_defaults=True):
        """Terms, coefficients and standard errors, side by side."""

        terms: list[Term]
        coefficients: list[float]
        errors: list[float] | None = None
        link: Link = IDENTITY

    def __init__(
        self,
        terms: Mapping[Term, float],
        inputs: int | Sequence[str] | Encoding,
        link: Link = IDENTITY,
        errors: Mapping[Term, float] | None = None,
    ) -> None:
        self.encoding = Encoding.of(inputs)
        self.link = link
        if errors is not None and not all(math.isfinite(errors.get(t, math.nan)) for t in terms if terms[t]):
            raise SubcubeError("Give a finite standard error for every term, or no `errors` at all.")
        size = self.encoding.size
        ranked = sorted(
            ((_checked(term, size), float(value), term) for term, value in terms.items() if value),
            key=lambda entry: (bool(entry[0]), -abs(entry[1]), entry[0]),
        )
        self._terms = {term: value for term, value, _ in ranked}
        self._errors = None if errors is None else {term: float(errors[key]) for term, _, key in ranked}
        self._coefficients = np.array(list(self._terms.values()), np.float64)
        self._layout = flatten(list(self._terms))
        if len(self._terms) < len(ranked):
            raise SubcubeError("A polynomial lists the same term twice.")
        if not np.isfinite(self._coefficients).all():
            raise SubcubeError("A polynomial's coefficients must be finite.")

    @property
    def terms(self) -> Mapping[Term, float]:
        """The non-zero coefficients: the constant first, then from the largest down."""
        return MappingProxyType(self._terms)

    @property
    def errors(self) -> Mapping[Term, float] | None:
        """The standard error of each coefficient, where the fit gave them."""
        return None if self._errors is None else MappingProxyType(self._errors)

    @property
    def size(self) -> int:
        return len(self._terms)

    @property
    def degree(self) -> int:
        """The most inputs in any term."""
        return max(map(len, self._terms), default=0)

    def latent(self, bits: BitMatrix) -> NDArray[np.float64]:
        """Sum the terms for encoded rows, without the link."""
        return sum_terms(np.ascontiguousarray(bits.words), bits.rows, *self._layout, self._coefficients)

    def evaluate(self, bits: BitMatrix) -> NDArray[np.float64]:
        return self.link.apply(self.latent(bits))

    def restrict(self, subcube: ArrayLike) -> "Polynomial":
        """Fix the inputs that `subcube` fixes. The result has the same inputs, and ignores those."""
        fixed = as_subcubes(subcube, self.inputs).reshape(self.inputs).tolist()
        terms: dict[Term, float] = defaultdict(float)
        for term, value in self._terms.items():
            sign = (-1) ** sum(fixed[i] == 0 for i in term)
            terms[tuple(i for i in term if fixed[i] == FREE)] += sign * value
        return Polynomial(terms, self.encoding, self.link)

    def influences(self) -> NDArray[np.float64]:
        """For each input, the variance under uniform inputs of the terms that hold it."""
        starts, members = self._layout
        squares = np.repeat(self._coefficients**2, np.diff(starts))
        return np.bincount(members, squares, self.inputs).astype(np.float64)

    def name(self, term: Term) -> str:
        """Write a term with the users' names."""
        return " * ".join(self.encoding.names[i] for i in term) or "(constant)"

    def describe(self, limit: int | None = None) -> str:
        output = self.summary.target if self.summary else "output"
        total = f"sum of {self.size} term{'s' * (self.size != 1)}"
        lines = [f"{output} = {self.link.formula(total)}; an input counts +1 when on and -1 when off"]
        for term, value in list(self._terms.items())[:limit]:
            error = f" ± {self._errors[term]:<8.2g}" if self._errors else ""
            lines.append(f"  {value:>+10.4g}{error}  {self.name(term)}")
        if rest := self._coefficients[len(lines) - 1 :].tolist():
            lines.append(f"  and {len(rest)} more, none larger than {abs(rest[0]):.2g}")
        return "\n".join(lines)

    def to_record(self) -> Any:
        errors = None if self._errors is None else list(self._errors.values())
        return self.Record(list(self._terms), self._coefficients.tolist(), errors, self.link)

    @classmethod
    def from_record(cls, record: Any, encoding: Encoding) -> Self:
        errors = record.coefficients if record.errors is None else record.errors
        if not len(set(record.terms)) == len(record.terms) == len(record.coefficients) == len(errors):
            raise SubcubeError("Its terms, coefficients and errors do not pair up.")
        by_term = None if record.errors is None else dict(zip(record.terms, errors, strict=True))
        return cls(dict(zip(record.terms, record.coefficients, strict=True)), encoding, record.link, by_term)
