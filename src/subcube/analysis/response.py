"""The number that a question is about: a model's output, its latent value, or a class's probability."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.models.base import Label, Model
from subcube.models.bits import BitMatrix, Term
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import IDENTITY, Link
from subcube.models.polynomial import Polynomial
from subcube.models.splits import Path
from subcube.models.tree import Tree
from subcube.options import one_of


class Piece(NamedTuple):
    """The response on one subcube: a polynomial through a link. `terms` is None if it has no such form."""

    path: Path
    terms: Mapping[Term, float] | None
    link: Link = IDENTITY


@dataclass(frozen=True)
class Response:
    """A real function of encoded rows.

    Attributes
    ----------
    name : str
    pieces : list of Piece
        One for each leaf; a polynomial is one piece.
    used : set of int
        The bits that it may depend on.
    evaluate : callable
    """

    name: str
    pieces: list[Piece]
    used: set[int]
    evaluate: Callable[[BitMatrix], Floats]

    @property
    def linear(self) -> bool:
        """Whether every piece is a plain polynomial."""
        return all(piece.terms is not None and piece.link.name == "none" for piece in self.pieces)


def response(model: Model, label: Label | None = None, scale: str = "output") -> Response:
    """Choose the response of `model`; for a classifier, that of `label`, by default its last class."""
    if not isinstance(model, Polynomial | PolynomialClassifier | Tree):
        hint = " Give its `model_`." if hasattr(model, "model_") else ""
        hint = " Give its `model`." if hasattr(model, "model") else hint
        raise SubcubeError(f"This needs a polynomial or a tree, not a {type(model).__name__}.{hint}")
    one_of("scale", scale, ("output", "latent"))
    classes = getattr(model, "classes", None)
    name = model.summary.target if model.summary else "output" if classes is None else "class"
    evaluate: Any = model.evaluate
    if classes is not None:
        position = _position(label, classes)
        label, name = classes[position], f"P({name} is {classes[position]})"

        def evaluate(bits: BitMatrix) -> Floats:
            return model.probabilities(bits)[:, position]  # type: ignore[union-attr]

    elif label is not None:
        raise SubcubeError("This model predicts numbers, so it takes no class label.")
    leaves = (
        list(zip(model.splits.paths, model.leaves, strict=True)) if isinstance(model, Tree) else [((), model)]
    )
    pieces = [
        Piece(path, {(): leaf[position]}) if isinstance(leaf, tuple) else _piece(path, leaf, label, scale)
        for path, leaf in leaves
    ]
    used = set[int]().union(*(_reads(leaf, model.inputs).union(dict(path)) for path, leaf in leaves))
    found = Response(name, pieces, used, evaluate)
    return found if scale == "output" or found.linear else _latent(model, found)


def _position(label: Label | None, classes: tuple[Label, ...]) -> int:
    if label is None:
        return len(classes) - 1
    for spelt in (classes, list(map(str, classes))):  # a command line has only text
        if label in spelt:
            return spelt.index(label)  # type: ignore[arg-type]
    raise SubcubeError(f"The model has no class {label!r}; its classes are {', '.join(map(str, classes))}.")


def _piece(path: Path, leaf: Any, label: Label | None, scale: str) -> Piece:
    if isinstance(leaf, float):
        return Piece(path, {(): leaf})
    if isinstance(leaf, Polynomial):
        return Piece(path, leaf.terms, leaf.link)
    if not isinstance(leaf, PolynomialClassifier):
        return Piece(path, None)
    if label not in leaf.classes or len(leaf.classes) == 1:
        return Piece(path, {(): float(label in leaf.classes)})
    position = leaf.classes.index(label)
    if len(leaf.classes) == 2:
        only, sign = leaf.polynomials[0], 2 * position - 1
        return Piece(path, {term: sign * value for term, value in only.terms.items()}, only.link)
    own = leaf.polynomials[position]
    # With three classes or more, a probability depends on every class's polynomial.
    return Piece(path, own.terms, own.link) if scale == "latent" else Piece(path, None)


def _reads(leaf: Any, inputs: int) -> set[int]:
    if isinstance(leaf, float | tuple):
        return set()
    if not isinstance(leaf, Model):
        return set(range(inputs))
    return set().union(*(term for part in getattr(leaf, "polynomials", [leaf]) for term in part.terms))


def _latent(model: Model, output: Response) -> Response:
    links = {piece.link for piece in output.pieces if piece.terms is None or any(piece.terms)}
    link = links.pop() if links else output.pieces[0].link
    leaves = []
    for piece in output.pieces:
        terms = piece.terms
        if terms is not None and piece.link != link and not any(terms):
            with np.errstate(all="ignore"):
                terms = {(): float(link.invert(piece.link.apply(np.array(terms.get((), 0.0)))))}
        if links or terms is None or not np.isfinite(terms.get((), 0.0)):
            raise SubcubeError("The leaves of this tree share no latent scale. Use the output's own scale.")
        leaves.append(Polynomial(terms, model.encoding))
    inner = response(Tree(model.splits, leaves, model.encoding) if isinstance(model, Tree) else leaves[0])
    return Response(f"{output.name}, on the latent scale", inner.pieces, inner.used, inner.evaluate)
