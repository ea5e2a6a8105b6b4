"""The dense Walsh-Hadamard transform."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload
from numpy.typing import ArrayLike

from subcube.errors import SubcubeError
from subcube.kernels.jit import kernel
from subcube.kernels.parity import Floats
from subcube.workers import Workers

_LANES = 8
_WORTH_THREADS = 2**21


def _butterfly(ways: int, across_lanes: bool = False) -> Any:
    """Make ``f(source, out, at, stride)``: transform `ways` vectors, `stride` apart, in registers.

    LLVM does not vectorise this by itself, because it cannot prove that the strides never overlap.
    """

    def plain(source: Floats, out: Floats, at: int, stride: int) -> None:
        places = at + stride * np.arange(ways)[:, None] + np.arange(_LANES)
        block = _matrix(ways) @ source[places]
        out[places] = block @ _matrix(_LANES) if across_lanes else block

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), _LANES)

        def places(which: int) -> list[Any]:
            data = context.make_array(signature.args[which])(context, builder, args[which]).data
            offsets = [builder.add(args[2], builder.mul(args[3], args[3].type(k))) for k in range(ways)]
            return [builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()) for offset in offsets]

        values = [builder.load(place, align=8, typ=vector) for place in places(0)]
        for step in (1, 2, 4):
            if across_lanes:
                swap = ir.VectorType(ir.IntType(32), _LANES)([lane ^ step for lane in range(_LANES)])
                flip = vector([-1.0 if lane & step else 1.0 for lane in range(_LANES)])
                fused = ("contract",)
                values = [
                    builder.fadd(
                        builder.fmul(v, flip, flags=fused), builder.shuffle_vector(v, v, swap), flags=fused
                    )
                    for v in values
                ]
            if step < ways:
                values = [
                    builder.fsub(values[k ^ step], v) if k & step else builder.fadd(v, values[k ^ step])
                    for k, v in enumerate(values)
                ]
        for value, place in zip(values, places(1), strict=True):
            builder.store(value, place, align=8)

    native: Any = intrinsic(
        lambda _context, source, out, at, stride: (numba.void(source, out, numba.intp, numba.intp), emit)
    )
    overload(plain)(
        lambda source, out, at, stride: lambda source, out, at, stride: native(source, out, at, stride)
    )
    return plain


def _matrix(size: int) -> Floats:
    return 1.0 - 2.0 * (np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) & 1)


_first, _eight, _two = _butterfly(8, across_lanes=True), _butterfly(8), _butterfly(2)
_four = _butterfly(4)


@kernel
def _merge(out: Floats, base: int, stride: int, ways: int, first: int, last: int) -> None:
    """Join `ways` finished blocks of `stride` values, at the offsets from `first` to `last`."""
    for at in range(base + first, base + last, _LANES):
        if ways == 8:
            _eight(out, out, at, stride)
        elif ways == 4:
            _four(out, out, at, stride)
        else:
            _two(out, out, at, stride)


@kernel
def _transform(source: Floats, out: Floats) -> None:
    """Join blocks as soon as they are finished, while they are still in the cache."""
    size = len(out)
    for end in range(64, size + 1, 64):
        _first(source, out, end - 64, _LANES)
        stride: Any = np.int64(64)  # typed, or `_merge` is compiled twice
        while stride < size:
            span = min(8 * stride, size)
            if end & (span - 1):
                break
            _merge(out, end - span, stride, span // stride, np.int64(0), stride)
            stride = span


def walsh_hadamard(values: ArrayLike, n_jobs: int | None = None) -> Floats:
    """Compute ``scipy.linalg.hadamard(len(values)) @ values`` in O(N log N).

    Parameters
    ----------
    values : array of real numbers
        Its length is a power of two. A matrix is transformed column by column.
    n_jobs : int, optional
        Threads; by default, every core.

    Examples
    --------
    >>> walsh_hadamard([1, 0, 1, 0]).tolist()
    [2.0, 2.0, 0.0, 0.0]
    """
    array = np.asarray(values)
    size = len(array) if array.ndim else 0
    if size == 0 or size & (size - 1) or array.dtype.kind not in "biuf":
        raise SubcubeError(f"The transform needs 2^k real numbers, not {array.dtype} of shape {array.shape}.")
    if array.ndim > 1:
        return np.apply_along_axis(walsh_hadamard, 0, array, n_jobs)
    if size < 64:
        return _matrix(size) @ array
    source = np.ascontiguousarray(array, np.float64)
    room = np.empty(size + _LANES)
    out = room[-room.ctypes.data // 8 % _LANES :][:size]  # no vector straddles two cache lines
    if size < _WORTH_THREADS:
        _transform(source, out)
        return out
    workers, part = Workers(n_jobs), size // 8
    workers.map(lambda k: _transform(source[k : k + part], out[k : k + part]), range(0, size, part))
    workers.map(lambda k: _merge(out, 0, part, 8, k, k + part // 8), range(0, part, part // 8))
    return out
