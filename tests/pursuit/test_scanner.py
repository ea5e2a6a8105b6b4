import numpy as np
import pytest

import subcube as sc
from subcube.models.bits import BitMatrix
from subcube.pursuit import scanner
from subcube.pursuit.rows import Rows
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import degrees, to_tuples
from subcube.workers import SERIAL
from tests import naive

TERM = (2, 11, 30, 39)


@pytest.fixture
def rows(rng):
    bits = BitMatrix.from_rows(rng.random((3000, 40)) < 0.5)
    return Rows.of(bits, rng.random(3000), None, np.arange(40), 0)


def leaders(rows, gradient):
    shortlists = scanner.Scanner(rows, Settings(), SERIAL).search(gradient, 1.0)
    return [to_tuples(terms)[0] for terms in shortlists]


def test_a_few_large_residuals_do_not_hide_a_term(rows, rng):
    gradient = naive.parity(rows.flags, TERM)
    gradient[:64] = rng.choice([-100, 100], 64)
    assert TERM in leaders(rows, gradient)


def test_a_term_that_shows_in_a_few_rows_is_found(rows, rng):
    gradient = rng.normal(0, 0.01, len(rows))
    gradient[:64] = naive.parity(rows.flags[:64], TERM)
    assert TERM in leaders(rows, gradient)


def test_a_degree_is_not_skipped_because_the_one_below_was_just_scanned(rows, rng, monkeypatch):
    monkeypatch.setattr(scanner, "_DEAR", 1e5)
    searcher, gradient = scanner.Scanner(rows, Settings(scan_degree=4), SERIAL), rng.normal(size=len(rows))
    next(terms for terms in searcher.search(gradient, 1.0) if degrees(terms)[0] == 3)
    assert [degrees(terms)[0] for terms in searcher.search(gradient, 0.99)] == [2, 4]
    assert [degrees(terms)[0] for terms in searcher.search(gradient, 0.5)] == [2, 3, 4]


def test_a_scan_beyond_counting_is_refused(rng):
    with pytest.raises(sc.SubcubeError, match="lower scan_degree"):
        sc.FourierRegressor(scan_degree=99).fit(rng.random((50, 100)) < 0.5, rng.random(50))
