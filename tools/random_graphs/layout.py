"""Recipes for the operators that move data, and for reductions."""

import math

import numpy as np

from random_graphs import elementwise
from random_graphs.elementwise import INT32_MAX
from random_graphs.maker import REALS, Maker
from tosa_kit import Array, Tensor


def _ranked(m: Maker, x: Tensor) -> Tensor:
    return x if x.shape else m.reshaped(x, [1] * m.between(1, 3))


def _axis(m: Maker, x: Tensor) -> int:
    return m.pick(len(x.shape) - 1, m.random.randrange(len(x.shape)))


def _spare(m: Maker, x: Tensor) -> int:
    """How many times larger than x a result may be."""
    return max(2 * m.room // math.prod(x.shape), 1)


def identity(m: Maker, x: Tensor) -> Tensor:
    return m.moved("IDENTITY", x)


def reshape(m: Maker, x: Tensor) -> Tensor:
    shape, count = list(x.shape), math.prod(x.shape)
    if not shape or m.chance(0.3):
        return m.reshaped(x, m.factors(count, m.between(count > 1, 5)))
    first = m.random.randrange(len(shape))
    end = min(first + m.between(1, 2), len(shape))
    shape[first:end] = m.factors(
        math.prod(shape[first:end]), m.between(1, min(3, 6 - len(shape) + end - first))
    )
    return m.reshaped(x, shape)


def transpose(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    rank = len(x.shape)
    perms = (
        m.pick([0, 3, 1, 2], [0, 2, 3, 1])
        if rank == 4 and m.chance(0.4)
        else m.random.sample(range(rank), rank)
    )
    return m.moved("TRANSPOSE", x, perms=perms)


def reverse(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    return m.moved("REVERSE", x, axis=_axis(m, x))


def slice_(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    sizes = [m.pick(size, size, max(size - 1, 1), m.between(1, size)) for size in x.shape]
    return m.moved(
        "SLICE", x, [m.between(0, whole - part) for whole, part in zip(x.shape, sizes, strict=True)], sizes
    )


def tile(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    return m.moved("TILE", x, m.factors(m.size(min(_spare(m, x), 17)), len(x.shape)))


def pad(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    amounts = [0] * (2 * len(x.shape))
    if len(x.shape) == 4 and m.chance(0.5):
        amounts[2:6] = (m.pick(0, 1, 1, 2) for _ in range(4))
    else:
        for _ in range(m.between(1, 3)):
            amounts[m.random.randrange(len(amounts))] = m.size(min(2 * _spare(m, x), 17))
    value = m.setting(x.type, [m.pick(0, 0, 1, -128, -math.inf if x.type in REALS else 7)])
    return m.moved("PAD", x, amounts, value, of=(x, value))


def concat(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    axis = _axis(m, x)

    def others(t: Tensor) -> tuple[object, ...]:
        return t.type, len(t.shape), t.shape[:axis], t.shape[axis + 1 :]

    known = [x, *(t for t in m.pool if others(t) == others(x))]
    parts = [x]
    for _ in range(m.between(0, min(_spare(m, x), 4))):
        shape = [*x.shape[:axis], m.size(x.shape[axis] + 2), *x.shape[axis + 1 :]]
        parts.insert(m.between(0, len(parts)), m.pick(*known) if m.chance(0.7) else m.fresh(x.type, shape))
    return m.moved("CONCAT", *parts, of=parts, axis=axis)


def _wild(m: Maker, indices: Array, rows: int) -> Array:
    if m.dares():
        indices.flat[m.random.randrange(indices.size)] = m.pick(
            -1, rows, INT32_MAX, -INT32_MAX - 1, 1 << 28, 0
        )
    return indices


def gather(m: Maker, x: Tensor) -> Tensor:
    x = m.with_rank(x, 3)
    n, k, _ = x.shape
    shape = n, m.size(k * _spare(m, x))
    indices = m.given("int32", _wild(m, m.integers(shape, 0, k - 1), k))
    if m.chance(0.3):  # indices whose range the compiler can work out
        wrapped = m.op("MAXIMUM", m.fresh("int32", shape, (-k, 2 * k), 0), 0)
        indices = m.op("MINIMUM", wrapped, k - 1 + m.dares(), ends=(0, k))
    return m.moved("GATHER", x, indices)


def scatter(m: Maker, x: Tensor) -> Tensor:
    x = m.with_rank(x, 3)
    n, rows, c = x.shape
    if m.chance(0.5):
        values, update = x, m.fresh(x.type, (n, m.between(1, rows), c))
    else:
        values, update = m.pick(x, m.fresh(x.type, (n, rows + m.between(0, 5), c))), x
    k, w = values.shape[1], update.shape[1]
    indices = m.given("int32", _wild(m, np.argsort(m.numpy.random((n, k)))[:, :w].copy(), k))
    return m.moved("SCATTER", values, indices, update, of=(values, update))


def _resize_axis(m: Maker, size: int, spare: int) -> tuple[int, int, int, int]:
    while True:
        n, d = m.pick(
            (2, 1), (4, 2), (1, 1), (1, 2), (m.between(1, 12), m.between(1, 12)), (m.between(1, 2048), 700)
        )
        offset = m.pick(0, -1, m.between(-n, n))
        border = m.between(-n, n - 1)
        border -= ((size - 1) * n - offset + border) % d
        result = ((size - 1) * n - offset + border) // d + 1
        if d < 16 * n and border >= -16 * n and 1 <= result <= min(size * spare + 1, 16383):
            return n, d, offset, border


def resize(m: Maker, x: Tensor) -> Tensor:
    x = m.with_rank(x, 4)
    if max(x.shape[1:3]) >= 16384:
        return x
    spare = min(math.isqrt(_spare(m, x)), 8)
    (ny, dy, oy, by), (nx, dx, ox, bx) = (_resize_axis(m, size, spare) for size in x.shape[1:3])
    operands = x, [ny, dy, nx, dx], [oy, ox], [by, bx]
    if m.chance(0.4):
        return m.moved("RESIZE", *operands, mode="NEAREST")
    s = m.spread[x]
    gain = 1 if x.type in REALS else ny * nx
    return m.op(
        "RESIZE", *operands, ends=(s.low * gain, s.high * gain), typical=s.typical * gain, mode="BILINEAR"
    )


def reduce(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    axis = _axis(m, x)
    if x.type == "bool":
        return m.op(m.pick("REDUCE_ALL", "REDUCE_ANY"), x, axis=axis)
    if x.type in ("int8", "int16") or m.chance(0.4):
        return m.moved(m.pick("REDUCE_MAX", "REDUCE_MIN"), x, axis=axis, nan_mode=m.nan_mode())
    n = x.shape[axis]
    if x.type in REALS and n < 20 and m.chance(0.3):
        return m.op("REDUCE_PRODUCT", x, axis=axis)
    if x.type == "int32" and not m.dares():
        x = m.bounded(x, INT32_MAX // n)
    s = m.spread[x]
    return m.op("REDUCE_SUM", x, ends=(s.low * n, s.high * n), typical=s.typical * math.sqrt(n), axis=axis)


def argmax(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    axis = _axis(m, x)
    return m.op("ARGMAX", x, ends=(0, x.shape[axis] - 1), axis=axis, nan_mode=m.nan_mode())


def softmax(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    axis = _axis(m, x)
    powers = m.op("EXP", m.op("SUB", x, m.op("REDUCE_MAX", x, axis=axis)))
    return m.op("MUL", powers, m.op("RECIPROCAL", m.op("REDUCE_SUM", powers, axis=axis)))


def layer_norm(m: Maker, x: Tensor) -> Tensor:
    x = _ranked(m, x)
    axis = _axis(m, x)
    share = 1 / x.shape[axis]
    centred = m.op("SUB", x, m.op("MUL", m.op("REDUCE_SUM", x, axis=axis), share))
    variance = m.op("MUL", m.op("REDUCE_SUM", m.op("MUL", centred, centred), axis=axis), share)
    return m.op("MUL", centred, m.op("RSQRT", m.op("ADD", variance, 0.01)))


def integer_row(m: Maker, x: Tensor) -> Tensor:
    """Two reductions along one axis with maps between them, as in a quantized softmax."""
    x = _ranked(m, x)
    axis = _axis(m, x)
    x = m.bounded(x, INT32_MAX // 4 // x.shape[axis])
    width = m.spread[x].high - m.spread[x].low
    below = m.op("SUB", m.moved("REDUCE_MAX", x, axis=axis), x, ends=(0, width))
    total = m.op("REDUCE_SUM", below, ends=(0, width * x.shape[axis]), axis=axis)
    return m.op("SUB", total, below, ends=(0, width * x.shape[axis]))


def byte_row(m: Maker, x: Tensor) -> Tensor:
    """The sum of a quantized mean, or of a softmax whose exponential comes from a table of words."""
    x = elementwise.widened(m, _ranked(m, x))
    axis = _axis(m, x)
    if m.chance(0.6):
        x = m.op("SUB", x, m.moved("REDUCE_MAX", x, axis=axis), ends=(-255, 0))
        words = m.op("RESCALE", x, 1 << 30, m.pick(23, 23, 25), 0, 0, type="int16")
        x = elementwise.shift(m, elementwise.table(m, words))
    x = m.bounded(x, INT32_MAX // x.shape[axis])
    return m.op("REDUCE_SUM", x, axis=axis)


def fft(m: Maker, x: Tensor) -> Tensor:
    x = m.with_rank(x, 3)
    n, h, w = x.shape
    x = m.moved("SLICE", x, [0, 0, 0], [min(n, 3), *(min(1 << size.bit_length() - 1, 16) for size in (h, w))])
    results = (
        m.graph.fft(x) if m.chance(0.5) else m.graph.fft(x, m.fresh("fp32", x.shape), inverse=m.chance(0.5))
    )
    return m.pick(*(m.offer(result, m.spread[x]) for result in results))
