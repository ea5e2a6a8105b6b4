"""What the learners of real-valued scores share: labels as signs, and the terms of low degree."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, combinations
from math import comb

import numpy as np

from subcube.kernels.parity import Floats
from subcube.learners.verdict import two_values
from subcube.models.base import Label
from subcube.models.bits import Term
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.models.limits import within
from subcube.models.link import Link
from subcube.models.polynomial import Polynomial

Terms = Mapping[Term, float]

_LOG_ODDS = 3.0  # for a score of 1


def signs(data: Dataset) -> tuple[tuple[Label, ...] | None, list[Floats]]:
    """Give the classes, of which two values count as two, and for each score its -1/+1 target.

    Any other target has no classes, and is given as it is.
    """
    if data.classes is not None:
        wanted = range(len(data.classes) == 2, len(data.classes))
        return data.classes, [np.where(data.target == k, 1.0, -1.0) for k in wanted]
    if (pair := two_values(data.target)) is not None:
        return tuple(pair.tolist()), [np.where(data.target == pair[1], 1.0, -1.0)]
    return None, [data.target]


def model_of(
    classes: Sequence[Label] | None, scores: Sequence[Terms], encoding: Encoding
) -> Polynomial | PolynomialClassifier:
    """Give the score itself or, with classes, answer by the sign of one score or the highest of several."""
    if classes is None:
        return Polynomial(scores[0], encoding)
    scaled = ({term: _LOG_ODDS * value for term, value in score.items()} for score in scores)
    return PolynomialClassifier(classes, [Polynomial(terms, encoding, Link("logit")) for terms in scaled])


def from_scores(data: Dataset, score: Callable[[Floats, bool], Terms]) -> Polynomial | PolynomialClassifier:
    """Build a model from ``score(target, whether it holds signs)``, called for each target of `signs`."""
    classes, targets = signs(data)
    return model_of(classes, [score(target, classes is not None) for target in targets], data.encoding)


def count_terms(inputs: int, degree: int, limit: int) -> int:
    """Count the terms up to a degree, refusing more than `limit`."""
    count = 0
    for size in range(min(degree, inputs) + 1):
        count += comb(inputs, size)
        within(count, limit, f"terms up to degree {size}", "Lower the degree, or use the default learner.")
    return count


def low_degree_terms(inputs: int, degree: int, limit: int) -> list[Term]:
    """List the terms up to a degree, the constant first."""
    count_terms(inputs, degree, limit)
    return list(chain.from_iterable(combinations(range(inputs), k) for k in range(min(degree, inputs) + 1)))
