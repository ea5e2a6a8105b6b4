"""Learners: one algorithm per file, behind one interface."""

from subcube.learners.base import Learner, RowLearner
from subcube.learners.default import Adaptive
from subcube.learners.pursuit import Pursuit

__all__ = [
    "Adaptive",
    "Learner",
    "Pursuit",
    "RowLearner",
]
