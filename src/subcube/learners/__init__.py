"""Learners: one algorithm per file, behind one interface."""

from subcube.learners.base import Learner, RowLearner
from subcube.learners.default import Adaptive
from subcube.learners.ehrenfeucht_haussler import EhrenfeuchtHaussler
from subcube.learners.gopalan_kalai_klivans import GopalanKalaiKlivans
from subcube.learners.harmonic_sieve import HarmonicSieve
from subcube.learners.influence_tree import InfluenceTree
from subcube.learners.junta import Junta
from subcube.learners.kushilevitz_mansour import KushilevitzMansour
from subcube.learners.l1_regression import L1Regression
from subcube.learners.low_degree import LowDegree
from subcube.learners.parity import Parity
from subcube.learners.pursuit import Pursuit

__all__ = [
    "Adaptive",
    "EhrenfeuchtHaussler",
    "GopalanKalaiKlivans",
    "HarmonicSieve",
    "InfluenceTree",
    "Junta",
    "KushilevitzMansour",
    "L1Regression",
    "Learner",
    "LowDegree",
    "Parity",
    "Pursuit",
    "RowLearner",
]
