import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from subcube.kernels import scan, scan_cuda
from subcube.kernels.halves import Halves
from subcube.models.bits import pack
from tests import naive


@pytest.fixture(scope="module")
def cupy():
    """Skip only where there is no GPU: a kernel that does not compile must fail."""
    module = pytest.importorskip("cupy")
    if not module.is_available():
        pytest.skip("there is no GPU")
    return module


def check(rows, inputs, degree, keep, bias=0.5):
    rng = np.random.default_rng([rows, inputs])
    arguments = pack(rng.random((inputs, rows)) < bias), pack(rng.random(rows) < bias), rows, degree, keep
    for found, expected in zip(
        scan_cuda.best_parities(*arguments), scan.best_parities(*arguments), strict=True
    ):
        np.testing.assert_array_equal(found, expected, strict=True)


@given(st.integers(1, 45), st.integers(1, 5), st.sampled_from([256, 1024, 2**20]), st.integers(1, 2**24))
def test_rectangles_cover_each_candidate_once(inputs, degree, side, area):
    halves = Halves(inputs, degree)
    covered = np.zeros(halves.rights, int)
    for lefts, rights in scan_cuda._rectangles(halves, side, area):
        assert all(len(part) % scan_cuda._GRAIN == 0 and len(part) <= side for part in (lefts, rights))
        assert (covered[rights.start : rights.stop] == lefts.start).all()
        covered[rights.start : rights.stop] = lefts.stop
    assert all(covered[right] >= halves.reach(right) for right in range(0, halves.rights, 37))


@pytest.mark.parametrize("target", [[1.0, 1.0], [1.0, 2.0]])
def test_without_cupy_a_fit_fails_even_if_it_needs_no_scan(monkeypatch, target):
    monkeypatch.setitem(sys.modules, "cupy", None)
    scan_cuda._kernels.cache_clear()
    with pytest.raises(sc.SubcubeError, match=r"subcube\[gpu\]"):
        sc.FourierRegressor(device="cuda").fit([[0], [1]], target)


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 511, 512, 513])
@pytest.mark.parametrize("inputs", [63, 64, 65])
def test_word_edges(cupy, rows, inputs):
    check(rows, inputs, 4, 1000)


@given(st.integers(1, 3000), st.integers(1, 30), st.integers(1, 9), st.integers(1, 1500), st.floats(0, 1))
def test_any_shape_and_bias(cupy, rows, inputs, degree, keep, bias):
    check(rows, inputs, degree, keep, bias)


@pytest.mark.parametrize(
    ("rows", "inputs", "degree", "bias"),
    [
        (4096, 300, 4, 0.5),
        (2048, 1200, 3, 0.5),
        (1000, 120, 5, 0.05),
        (300, 5000, 2, 0.9),
        (100, 28, 14, 0.5),
        (100, 40, 38, 0.5),
        (8, 200, 4, 0.5),
        (700, 200, 4, 0.0),
        (2**20, 40, 3, 0.5),
    ],
)
def test_large_scans(cupy, rows, inputs, degree, bias):
    check(rows, inputs, degree, 1500, bias)


@pytest.mark.parametrize("bias", [0.0, 0.1, 0.5])
def test_overflowing_the_slots_loses_nothing(cupy, monkeypatch, bias):
    monkeypatch.setattr(scan_cuda, "_SLOTS", 512)
    check(200, 100, 4, 400, bias)


def test_the_instructions_of_older_chips(cupy, monkeypatch):
    source = scan_cuda._source().replace("__CUDA_ARCH__ >= 800", "false")
    assert source != scan_cuda._source()
    monkeypatch.setattr(scan_cuda, "_source", lambda: source)
    check(1500, 100, 4, 1000)


def test_memory_stays_within_what_is_free(cupy):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        pool.set_limit(2**21)
        check(4096, 120, 4, 1000)
        pool.free_all_blocks()
        pool.set_limit(2**16)
        with pytest.raises(sc.SubcubeError, match="too little free memory"):
            check(4096, 120, 4, 1000)


def test_a_fit_scans_deeper_and_matches_the_cpu_at_that_depth(cupy, rng):
    X = rng.random((1000, 70)) < 0.5
    terms = {(3,): 1.0, (5, 9, 40): -1.0, (1, 20, 33, 47, 64, 69): 0.8}
    y = naive.polynomial(X, terms) + rng.normal(0, 0.2, len(X))
    on_gpu = sc.FourierRegressor(device="cuda", max_degree=6).fit(X, y).model_.terms
    assert set(terms) <= set(on_gpu)
    assert on_gpu == sc.FourierRegressor(scan_degree=6, max_degree=6).fit(X, y).model_.terms
    assert not set(terms) <= set(sc.FourierRegressor(max_degree=6).fit(X, y).model_.terms)
