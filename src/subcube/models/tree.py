"""Decision trees whose leaves hold numbers, class probabilities or models."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.base import Label, Model
from subcube.models.bits import BitMatrix, Term
from subcube.models.cells import native
from subcube.models.classifier import PolynomialClassifier
from subcube.models.encoding import Encoding
from subcube.models.polynomial import Polynomial
from subcube.models.splits import LEAF, Splits

MAX_TERMS = 2**20


class _StoredLeaf(msgspec.Struct, omit_defaults=True):
    """A leaf that holds a model, under the name of its kind."""

    polynomial: Polynomial.Record | None = None
    classifier: PolynomialClassifier.Record | None = None


class Tree(Model):
    """A decision tree.

    Parameters
    ----------
    splits : Splits or sequence of int
        The tested inputs in preorder, off side first, with -1 for each leaf.
    leaves : sequence
        One entry for each leaf. Without `classes`, a number or a `Polynomial`; with them, a row of class
        probabilities (or weights) or a `PolynomialClassifier`. Either way it may be another `Tree`, or a
        fitted estimator of another library. A model reads the inputs that its leaf leaves free, in rising
        order; one of this library may instead read them all.
    inputs : int, names or Encoding
    classes : sequence, optional
        The labels of a classifier. A leaf's model may know only some of them.
    empty : sequence of int, optional
        The numbers of the leaves in which no input occurs. They still predict.

    Attributes
    ----------
    splits : Splits
        Nested trees are grafted in, so no leaf is a `Tree`.
    leaves : tuple
        Floats, tuples of probabilities, models renumbered to read all of the tree's inputs, or estimators.

    Examples
    --------
    >>> tree = Tree([0, -1, 1, -1, -1], [0.0, 2.0, 6.0], inputs=["cache", "ssd"])
    >>> print(tree)
    output, by a tree of 3 leaves
      if not cache: 0
      if cache and not ssd: 2
      if cache and ssd: 6
    >>> tree.predict([[1, 1], [0, 1]]).tolist()
    [6.0, 0.0]
    >>> dict(tree.to_polynomial().terms)
    {(): 2.0, (0,): 2.0, (0, 1): 1.0, (1,): 1.0}
    """

    kind = "tree"

    class Record(msgspec.Struct, omit_defaults=True):
        """The splits in preorder, and what each leaf holds."""

        splits: list[int]
        leaves: list[float | tuple[float, ...] | _StoredLeaf]
        classes: list[Label] | None = None
        empty: tuple[int, ...] = ()

    def __init__(
        self,
        splits: Splits | Iterable[int],
        leaves: Iterable[Any],
        inputs: int | Sequence[str] | Encoding,
        classes: Iterable[Label] | None = None,
        empty: Iterable[int] = (),
    ) -> None:
        self.encoding = Encoding.of(inputs)
        self.classes = None if classes is None else native(classes)
        if self.classes is not None and not 0 < len(set(self.classes)) == len(self.classes):
            raise SubcubeError("A tree's classes must be one or more distinct labels.")
        outer = Splits(splits.preorder if isinstance(splits, Splits) else splits, self.inputs)
        given = list(leaves)
        if len(given) != outer.size:
            raise SubcubeError(f"The splits make {outer.size} leaves, but {len(given)} were given.")
        vacant = set(empty)
        if not vacant <= set(range(outer.size)):
            raise SubcubeError(f"Empty leaves must be numbered from 0 to {outer.size - 1}.")
        unused: list[int] = []
        preorder: list[int] = []
        held: list[Any] = []
        for variable, (number, _) in zip(outer.preorder, outer.children.tolist(), strict=True):
            if variable != LEAF:
                preorder.append(variable)
                continue
            leaf = given[number]
            reads = self._reads(leaf, outer, number) if isinstance(leaf, Model) else []
            if isinstance(leaf, Tree):
                unused += [len(held) + k for k in (range(leaf.size) if number in vacant else leaf.empty)]
                preorder += [v if v == LEAF else reads[v] for v in leaf.splits.preorder]
                held += [self._adopt(inner, reads, leaf.classes) for inner in leaf.leaves]
            else:
                unused += [len(held)] * (number in vacant)
                preorder.append(LEAF)
                held.append(self._adopt(leaf, reads, self.classes))
        self.splits: Splits = outer if len(held) == outer.size else Splits(preorder, self.inputs)
        self.leaves: tuple[Any, ...] = tuple(held)
        self.empty: tuple[int, ...] = tuple(unused)

    def _reads(self, model: Model, splits: Splits, leaf: int) -> list[int]:
        free = splits.free(leaf).tolist()
        if model.inputs not in (len(free), self.inputs):
            raise SubcubeError(f"Leaf {leaf} has {len(free)} free inputs, but its model has {model.inputs}.")
        return free if model.inputs == len(free) else list(range(self.inputs))

    def _adopt(self, leaf: Any, reads: list[int], classes: Sequence[Label] | None) -> Any:
        """Check a leaf, and restate it in this tree's inputs and classes."""
        if isinstance(leaf, Polynomial) and self.classes is None:
            return self._renumber(leaf, reads)
        if isinstance(leaf, PolynomialClassifier) and self.classes is not None:
            self._positions(leaf.classes)
            return PolynomialClassifier(leaf.classes, [self._renumber(p, reads) for p in leaf.polynomials])
        if hasattr(leaf, "predict") and not isinstance(leaf, Model):
            return leaf
        values = np.asarray(leaf)
        if values.dtype.kind in "biuf" and np.isfinite(values).all():
            if self.classes is None and values.ndim == 0:
                return float(values)
            if (
                self.classes
                and classes
                and values.shape == (len(classes),)
                and values.min() >= 0 < values.sum()
            ):
                chances = np.zeros(len(self.classes))
                # Dividing again would change the last digit of a tree that was saved and loaded.
                chances[self._positions(classes)] = values / (
                    1 if math.isclose(values.sum(), 1) else values.sum()
                )
                return tuple(chances.tolist())
        wanted = (
            "a finite number or a regression model"
            if self.classes is None
            else "a probability for each class or a classifier"
        )
        raise SubcubeError(f"Each leaf of this tree must hold {wanted}, not {leaf!r}.")

    def _renumber(self, polynomial: Polynomial, reads: list[int]) -> Polynomial:
        def moved(values: Any) -> Any:
            return values and {tuple(reads[i] for i in term): value for term, value in values.items()}

        return Polynomial(moved(polynomial.terms), self.encoding, polynomial.link, moved(polynomial.errors))

    def _positions(self, labels: Iterable[Any]) -> list[int]:
        positions = {label: position for position, label in enumerate(self.classes or ())}
        try:
            return [positions[label] for label in labels]
        except KeyError as error:
            raise SubcubeError(f"The tree has no class {error}; its classes are {self.classes}.") from None

    @property
    def size(self) -> int:
        return self.splits.size

    @property
    def depth(self) -> int:
        """The most splits on any path."""
        return self.splits.depth

    @cached_property
    def _constants(self) -> NDArray[np.float64] | None:
        """What the leaves hold, as one array, if none holds a model."""
        return np.array(self.leaves) if all(isinstance(leaf, float | tuple) for leaf in self.leaves) else None

    @cached_property
    def _labels(self) -> NDArray[Any]:
        return np.array(self.classes)

    def _visits(self, bits: BitMatrix) -> Iterator[tuple[Any, NDArray[np.intp], Any]]:
        """Yield each leaf that rows reach, their positions, and the rows in the form that it reads."""
        alone = [(self.splits.route(bits)[0], np.arange(1))] if bits.rows == 1 else None
        for number, rows in alone or enumerate(self.splits.members(bits)):
            leaf = self.leaves[number]
            if not len(rows):
                continue
            if isinstance(leaf, (float, tuple)):
                yield leaf, rows, None
            elif isinstance(leaf, Model):
                yield leaf, rows, bits if len(rows) == bits.rows else bits.take(rows)
            else:
                yield leaf, rows, bits.select(self.splits.free(number)).take(rows).to_rows()

    def choices(self, bits: BitMatrix) -> NDArray[np.intp]:
        """Give the position of a classifier's class, for encoded rows."""
        if self._constants is not None:
            return self._constants.argmax(axis=1).take(self.splits.route(bits))
        return self._gather(bits)

    def evaluate(self, bits: BitMatrix) -> NDArray[Any]:
        if self.classes is not None:
            return self._labels.take(self.choices(bits))
        return (
            self._gather(bits) if self._constants is None else self._constants.take(self.splits.route(bits))
        )

    def _gather(self, bits: BitMatrix) -> NDArray[Any]:
        out: NDArray[Any] = np.empty(bits.rows, np.float64 if self.classes is None else np.intp)
        for leaf, rows, X in self._visits(bits):
            if X is None:
                out[rows] = leaf if self.classes is None else np.argmax(leaf)
            elif isinstance(leaf, PolynomialClassifier):
                out[rows] = np.array(self._positions(leaf.classes))[leaf.choices(X)]
            else:
                answers = leaf.evaluate(X) if isinstance(leaf, Model) else np.ravel(leaf.predict(X))
                out[rows] = answers if self.classes is None else self._positions(answers.tolist())
        return out

    def probabilities(self, bits: BitMatrix) -> NDArray[np.float64]:
        """Give the probability of each class, ``(rows, classes)``, for encoded rows."""
        if self.classes is None:
            raise SubcubeError("This tree predicts numbers, so it has no class probabilities.")
        if self._constants is not None:
            return self._constants.take(self.splits.route(bits), axis=0)
        out = np.zeros((bits.rows, len(self.classes)))
        for leaf, rows, X in self._visits(bits):
            if X is None:
                out[rows] = leaf
            elif isinstance(leaf, PolynomialClassifier):
                out[rows[:, None], self._positions(leaf.classes)] = leaf.probabilities(X)
            elif hasattr(leaf, "predict_proba"):
                out[rows[:, None], self._positions(leaf.classes_)] = leaf.predict_proba(X)
            else:
                out[rows, self._positions(np.ravel(leaf.predict(X)))] = 1
        return out

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the probability of each class for raw columns."""
        return self.probabilities(self.encoding.encode(X))

    def to_polynomial(self, label: Label | None = None) -> Polynomial:
        """Write the tree exactly as a polynomial.

        For a classifier it is the probability of `label`, by default the last class.
        """
        position = -1 if label is None else self._positions([label])[0]
        below: list[dict[Term, float]] = []
        for variable, (number, _) in zip(self.splits.preorder[::-1], self.splits.children[::-1], strict=True):
            if variable == LEAF:
                below.append(self._terms(number, position))
                continue
            terms: dict[Term, float] = defaultdict(float)
            for sign in (-1, 1):
                for term, value in below.pop().items():
                    terms[term] += value / 2
                    terms[tuple(sorted({variable}.symmetric_difference(term)))] += sign * value / 2
            if len(terms) > MAX_TERMS:
                raise SubcubeError(f"This tree's polynomial is over the limit of {MAX_TERMS:,} terms.")
            below.append({term: value for term, value in terms.items() if value})
        return Polynomial(below.pop(), self.encoding)

    def _terms(self, number: int, position: int) -> dict[Term, float]:
        leaf = self.leaves[number]
        if isinstance(leaf, float | tuple):
            return {(): leaf if isinstance(leaf, float) else leaf[position]}
        if isinstance(leaf, Polynomial) and leaf.link.name == "none":
            return dict(leaf.terms)
        raise SubcubeError(f"The tree has no exact polynomial: leaf {number} holds a link or an estimator.")

    def describe(self, limit: int | None = None) -> str:
        def outcome(number: int) -> str:
            leaf = self.leaves[number]
            if number in self.empty:
                return "does not occur"
            if isinstance(leaf, float):
                return f"{leaf:.6g}"
            if isinstance(leaf, tuple) and self.classes:
                return f"{self.classes[np.argmax(leaf)]} ({max(leaf):.1%})"
            text = leaf.with_summary(self.summary).describe(limit) if isinstance(leaf, Model) else repr(leaf)
            return text.replace("\n", "\n    ")

        if self.size == 1 and isinstance(self.leaves[0], Model):
            return self.leaves[0].with_summary(self.summary).describe(limit)
        output = self.summary.target if self.summary else "output" if self.classes is None else "class"
        head = f"{output}, by a tree of {self.size} {'leaf' if self.size == 1 else 'leaves'}"
        return "\n".join([head, *self.splits.rules(self.encoding, outcome, limit)])

    def to_record(self) -> Any:
        def stored(leaf: Any) -> Any:
            if isinstance(leaf, float | tuple):
                return leaf
            if isinstance(leaf, Model):
                return _StoredLeaf(**{leaf.kind: leaf.to_record()})
            raise SubcubeError(
                f"A leaf holds a {type(leaf).__name__} of another library, which a model file cannot store. "
                "Use that library's own way of saving, such as pickle."
            )

        classes = None if self.classes is None else list(self.classes)
        return self.Record(list(self.splits.preorder), list(map(stored, self.leaves)), classes, self.empty)

    @classmethod
    def from_record(cls, record: Any, encoding: Encoding) -> Self:
        def restored(leaf: Any) -> Any:
            if not isinstance(leaf, _StoredLeaf):
                return leaf
            if leaf.polynomial is not None:
                return Polynomial.from_record(leaf.polynomial, encoding)
            if leaf.classifier is not None:
                return PolynomialClassifier.from_record(leaf.classifier, encoding)
            raise SubcubeError("A leaf holds an unknown kind of model: upgrade subcube.")

        return cls(record.splits, map(restored, record.leaves), encoding, record.classes, record.empty)

    def __eq__(self, other: Any) -> bool:
        # Not by record, which a tree with another library's estimators does not have.
        fields = ("encoding", "splits", "classes", "leaves", "empty")
        return isinstance(other, Tree) and all(getattr(self, name) == getattr(other, name) for name in fields)

    __hash__ = Model.__hash__
