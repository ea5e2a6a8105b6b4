"""Joining what was learned in each leaf into one `Tree`, whatever kind of model each leaf gave."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.learners.scores import model_of
from subcube.learners.verdict import two_values
from subcube.models.base import Label, Model
from subcube.models.bits import BitMatrix
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.models.link import Link
from subcube.models.polynomial import Polynomial
from subcube.models.splits import LEAF, Splits
from subcube.models.tree import Tree

_STEEP = 1e6  # makes a sigmoid a step


def restricted(
    model: Model, subcube: ArrayLike, build: Callable[[Polynomial], Polynomial] | None = None
) -> Any:
    """Fix a subcube's inputs in a polynomial or a classifier; `build` then remakes each polynomial."""
    if isinstance(model, PolynomialClassifier):
        return PolynomialClassifier(model.classes, [restricted(p, subcube, build) for p in model.polynomials])
    assert isinstance(model, Polynomial)
    return build(model.restrict(subcube)) if build else model.restrict(subcube)


def coarsened(splits: Splits, amounts: ArrayLike, least: float) -> Splits:
    """Undo every split whose leaves have `amounts` that sum to less than `least`."""
    totals, ends = [0.0] * len(splits.preorder), list(range(1, len(splits.preorder) + 1))
    for node, (off, on) in reversed(list(enumerate(splits.children.tolist()))):
        if splits.preorder[node] == LEAF:
            totals[node] = np.asarray(amounts)[off]
        else:
            totals[node], ends[node] = totals[off] + totals[on], ends[on]
    kept, node = [], 0
    while node < len(totals):
        kept.append(splits.preorder[node] if totals[node] >= least else LEAF)
        node = ends[node] if kept[-1] == LEAF else node + 1
    return Splits(kept, splits.inputs)


@dataclass(frozen=True)
class _Opaque:
    """A user's own kind of model, which a tree holds as it holds another library's estimator."""

    model: Model

    def predict(self, X: NDArray[np.bool_]) -> NDArray[Any]:
        return self.model.evaluate(BitMatrix.from_rows(X))


def _as_numbers(leaf: Any) -> Any:
    if isinstance(leaf, PolynomialClassifier):
        steep = {term: _STEEP * value for term, value in leaf.polynomials[0].terms.items()}
        return Polynomial(steep, leaf.encoding, Link("logit", *map(float, leaf.classes)))
    if isinstance(leaf, Tree) and leaf.classes:
        labels = leaf.classes
        inner = [labels[np.argmax(x)] if isinstance(x, tuple) else _as_numbers(x) for x in leaf.leaves]
        return Tree(leaf.splits, inner, leaf.encoding, None, leaf.empty)
    return leaf


def _as_classes(leaf: Any, pair: Sequence[float]) -> Any:
    middle, half = (pair[0] + pair[1]) / 2, (pair[1] - pair[0]) / 2
    if isinstance(leaf, float):
        return (high := float(np.clip((leaf - pair[0]) / half / 2, 0, 1)), 1 - high)[::-1]
    if isinstance(leaf, Polynomial):
        terms = {(): 0.0, **leaf.terms}
        terms[()] -= float(leaf.link.invert(np.array(middle)))
        return model_of(pair, [{term: value / half for term, value in terms.items()}], leaf.encoding)
    if isinstance(leaf, Tree) and not leaf.classes:
        return Tree(leaf.splits, [_as_classes(x, pair) for x in leaf.leaves], leaf.encoding, pair, leaf.empty)
    return leaf


def join(splits: Splits, leaves: Iterable[Any], data: Dataset, empty: Iterable[int] = ()) -> Tree:
    """Build the tree. Where the target is two numbers and some leaf classifies them, so does the tree."""
    known = (Polynomial, PolynomialClassifier, Tree)
    held = [_Opaque(x) if isinstance(x, Model) and not isinstance(x, known) else x for x in leaves]
    classes: Sequence[Label] | None = data.classes
    if classes is None and any(getattr(leaf, "classes", None) for leaf in held):
        if (pair := two_values(data.target)) is None:
            held = list(map(_as_numbers, held))
        else:
            classes, held = pair.tolist(), [_as_classes(leaf, pair.tolist()) for leaf in held]
    return Tree(splits, held, data.encoding, classes, empty)
