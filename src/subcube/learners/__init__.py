"""Learners: one algorithm per file, behind one interface."""

from subcube.learners.base import Learner, RowLearner
from subcube.learners.default import Adaptive
from subcube.learners.gopalan_kalai_klivans import GopalanKalaiKlivans
from subcube.learners.influence_tree import InfluenceTree
from subcube.learners.kushilevitz_mansour import KushilevitzMansour
from subcube.learners.pursuit import Pursuit

__all__ = [
    "Adaptive",
    "GopalanKalaiKlivans",
    "InfluenceTree",
    "KushilevitzMansour",
    "Learner",
    "Pursuit",
    "RowLearner",
]
