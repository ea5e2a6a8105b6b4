import numpy as np
import pytest

from benchmarks.common import nmse
from benchmarks.lifting_tasks import other_branches
from subcube.learners.tree_growth import grow
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.workers import SERIAL


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_noisy_target_with_two_humps_is_not_memorised(seed):
    truth, inputs = other_branches(seed)
    X, fresh = inputs.sample(600, seed), inputs.sample(3000, 99)
    y = truth(X) + np.random.default_rng(seed).normal(0, 0.3, 600)
    tree = grow(Dataset(BitMatrix.from_rows(X), y, inputs.encoding), (6, 8), SERIAL, effort=64)
    assert nmse(tree.predict(fresh), truth(fresh)) < 1.05
