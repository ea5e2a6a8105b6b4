"""The exhaustive scan on an NVIDIA GPU: the host's side of the kernels in ``scan.cu``.

The product of halves is taken one rectangle at a time. The GPU hands back only the keys that reach a floor,
the least of the best so far, and the rectangles grow slowly enough for those to be few.
"""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.kernels.halves import Halves
from subcube.kernels.parity import Ints, Words

_TILE = 64  # halves on each side of a warp's product
_ACROSS, _DOWN = 2, 2  # warps in a block
_SPAN = 16  # tiles of left halves for one warp
_GRAIN = _TILE * _ACROSS  # rectangles are whole multiples of this on each side
_SLOTS = 2**17
_GROWTH = 16
_LAUNCH_WORDS = 2**41  # short enough for Ctrl-C, and for the watchdog of a GPU that drives a display
_SIDE_BYTES = 2**28


@cache
def _source() -> str:
    return files(__package__).joinpath("scan.cu").read_text()


@cache
def _kernels(source: str, slots: int) -> tuple[Any, Any]:
    import cupy

    sizes = {"ACROSS": _ACROSS, "DOWN": _DOWN, "SLOTS": slots, "MAX_DEGREE": 64}
    module = cupy.RawModule(code=source, options=("-std=c++17", *(f"-D{k}={v}" for k, v in sizes.items())))
    return module.get_function("pack"), module.get_function("scan")


def require_gpu() -> None:
    """Raise `SubcubeError` unless the scan can run on the current GPU."""
    try:
        _kernels(_source(), _SLOTS)
    except ImportError as error:
        raise SubcubeError(
            "The device cuda needs CuPy, which could not be imported: "
            "pip install 'subcube[gpu]', or use the device cpu."
        ) from error
    except Exception as error:  # the driver, the runtime and the compiler each have errors of their own
        cause = str(error).strip().partition("\n")[0]
        raise SubcubeError(
            "The device cuda needs an NVIDIA GPU of compute capability 7.5 or more, with a driver that "
            f"suits CuPy ({cause}). Check nvidia-smi, or use the device cpu."
        ) from error


def _whole(count: int) -> int:
    return -(-count // _GRAIN) * _GRAIN


def _rectangles(halves: Halves, side: int, area: int) -> Iterator[tuple[range, range]]:
    """Cover the candidates with ranges of left and right halves, in whole grains, within the sizes given."""
    right, allowed = 0, _GRAIN**2
    while right < halves.rights:
        left, reach = 0, halves.reach(right)
        across = _whole(min(max(1, allowed // _whole(reach)), side, halves.rights - right))
        while left < reach:
            down = _whole(min(max(1, allowed // across), side, reach - left))
            yield range(left, left + down), range(right, right + across)
            left, allowed = left + down, min(area, allowed + _GROWTH * down * across)
        right += across


class _Product:
    """The GPU's memory for one scan, with room for `side` halves of each kind."""

    def __init__(self, columns: Words, halves: Halves, side: int) -> None:
        import cupy

        self.halves, self.side, self.steps = halves, side, columns.shape[1] // 4
        self.pack, self.scan = _kernels(_source(), _SLOTS)
        self.columns, self.choose = cupy.asarray(columns), cupy.asarray(halves.choose)
        self.packed = [cupy.empty(side * columns.shape[1] + 4 * _TILE, np.uint64) for _ in range(2)]
        self.ones = [cupy.empty(side, np.int32) for _ in range(2)]
        self.rights, self.found = cupy.empty((side, 2), np.int64), cupy.empty(1 + _SLOTS, np.int64)

    def load(self, lefts: range, rights: range) -> None:
        """Write out the halves of one rectangle."""
        halves = self.halves
        for is_right, (numbers, count) in enumerate([(lefts, halves.reach(0)), (rights, halves.rights)]):
            sizes = halves.inputs, halves.degree, self.steps, is_right, numbers.start, count
            outputs = self.packed[is_right], self.ones[is_right], self.rights
            self.pack((len(numbers) // _TILE,), (4 * _TILE,), (self.columns, self.choose, *sizes, *outputs))
        self.lefts, self.across = lefts, len(rights) // _GRAIN

    def keys(self, rows: int, floor: int) -> tuple[Ints, bool]:
        """Give the rectangle's keys of at least `floor`, and whether those are all of them."""
        tiles = len(self.lefts) // _TILE
        span = min(_SPAN, 1 + tiles * self.across // 2048)  # a small rectangle must still fill the GPU
        lefts = self.packed[0], self.ones[0], self.lefts.start, tiles
        rights = self.packed[1], self.ones[1], self.rights
        self.found.data.memset_async(0, self.found.nbytes)
        self.scan(
            (self.across, -(-tiles // (span * _DOWN))),
            (32, _ACROSS, _DOWN),
            (*lefts, *rights, self.steps, span, rows, self.halves.shift, floor, self.found),
        )
        offered = int(self.found[0])
        return self.found[1 : 1 + offered].get(), offered <= _SLOTS


def _allocate(columns: Words, halves: Halves) -> _Product:
    from cupy.cuda.memory import OutOfMemoryError

    side = min(_SIDE_BYTES // columns[0].nbytes, halves.rights)
    while True:
        try:
            return _Product(columns, halves, _whole(max(1, side)))
        except OutOfMemoryError as error:
            if side <= _GRAIN:
                raise SubcubeError(
                    "The GPU has too little free memory for the scan: free some, or use the device cpu."
                ) from error
            side //= 2


def best_parities(words: Words, signs: Words, rows: int, degree: int, keep: int) -> tuple[Ints, Ints]:
    """Do as `subcube.kernels.scan.best_parities`, on the current GPU, for a `keep` of up to 65,536."""
    halves = Halves(len(words), int(degree))
    columns = np.pad(np.vstack([words, signs]), [(0, 0), (0, -len(signs) % 8)])
    product = _allocate(columns, halves)
    best, floor = np.zeros(0, np.int64), 0
    for lefts, rights in _rectangles(halves, product.side, _LAUNCH_WORDS // max(32, columns.shape[1])):
        product.load(lefts, rights)
        complete = False
        while not complete:
            # Keys that overflow the slots are lost, but those that remain raise the floor for another try.
            keys, complete = product.keys(int(rows), floor)
            leaders = np.sort(np.r_[best, keys])[-keep:]
            floor = max(floor, int(leaders[0])) if len(leaders) == keep else floor
        best = leaders
    return halves.best(best, keep)
