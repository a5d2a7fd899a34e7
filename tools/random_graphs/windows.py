"""Recipes for convolutions, matrix products and pools, with what usually follows them."""

import math
from collections.abc import Sequence
from typing import Any

from random_graphs import elementwise
from random_graphs.maker import FP8, REALS, Maker, limits
from tosa_kit import FLOATS, Tensor
from tosa_kit.signatures import ACCUMULATORS

LONGEST_SUM = 4096  # so that no integer accumulator overflows, which the reference model does not notice


def _geometry(m: Maker, sizes: Sequence[int], pool: bool = False) -> tuple[list[int], dict[str, Any]]:
    """A kernel, and attributes that divide exactly."""
    style = m.weighted(
        {
            "point": 0 if pool else 3,
            "3x3": 5,
            "dilated": 0 if pool else 1,
            "halving": 2,
            "any": 4,
            "wide": 0.8 * (len(sizes) == 2),
            "huge": 0.7,
        }
    )
    kernel, pad, stride, dilation = [], [], [], []
    for size in sizes:
        k, s, d = {
            "point": (1, m.pick(1, 1, 1, 2), 1),
            "3x3": (3, 1, 1),
            "dilated": (3, 1, m.pick(2, 2, 3, 4)),
            "halving": (m.pick(2, 3, 3, 5, 7), 2, 1),
            "any": (m.between(1, 5), m.pick(1, 1, 2, 3), m.pick(1, 1, 2, 3)),
            "wide": (m.between(7, 11), m.pick(1, 2, 3), 1),
            "huge": (m.between(1, 3), m.pick(900, 2000), m.pick(1, 900, 2000)),
        }[style]
        k, s, d = (size, 1, 1) if pool and style == "huge" and size < 200 else (k, s, 1 if pool else d)
        before, after = (m.pick(k // 2, k // 2, 0, m.between(0, k + 1)) for _ in range(2))
        if style == "huge" and not pool:
            before = m.pick(0, s, d, 2000)
        span = (k - 1) * d + 1
        after = max(after, span - size - before)
        after += -(size + before + after - span) % s
        if pool and max(before, after) >= k:
            s, before, after = 1, min(before, k - 1), min(after, k - 1)
        kernel.append(k)
        pad += [before, after]
        stride.append(s)
        dilation.append(d)
    return kernel, {"pad": pad, "stride": stride} | ({"kernel": kernel} if pool else {"dilation": dilation})


def _channels(m: Maker, pixels: int, terms: int) -> int:
    """As many outputs for each pixel as there is room, and the reference model has time, for."""
    return m.size(min(max(2 * m.room // pixels, 4), 400 * m.room // (pixels * terms)))


def _weights(m: Maker, type: str, shape: Sequence[int], terms: int, constant: float) -> Tensor:
    ends = m.pick(limits(type), (-127, 127), (-20, 20), (-1, 1)) if type == "int8" else None
    if type in REALS and m.chance(0.1):  # dequantized
        return m.op("MUL", m.op("CAST", m.fresh("int8", shape, constant=constant), type=type), 2.0**-9)
    if type == "int8" and m.chance(0.1):  # small but for a few
        outliers = m.integers(shape, -128, 127) * (m.numpy.random(shape) < 0.05)
        return m.given(type, outliers | m.integers(shape, 0, 40), constant)
    return m.fresh(type, shape, ends, constant, typical=terms**-0.5)


def _image(m: Maker, x: Tensor) -> Tensor:
    """An image, which exporters often pad for themselves."""
    x = m.with_rank(x, 4)
    if m.chance(0.85):
        return x
    value = m.setting(x.type, [m.pick(0, 0, -128)])
    return m.moved("PAD", x, [0, 0, *(m.pick(0, 1, 1) for _ in range(4)), 0, 0], value, of=(x, value))


def _epilogue(m: Maker, x: Tensor, input_type: str) -> Tensor:
    if x.type not in FLOATS and m.chance(0.8):
        x = elementwise.rescale(m, x, input_type)
    if x.type in ("int8", "int16", *REALS) and m.chance(0.5):
        x = elementwise.clamp(m, x)
    return x


def _contract(
    m: Maker, name: str, x: Tensor, w: Tensor, bias: list[Tensor], terms: int, **attributes: Any
) -> Tensor:
    zero_points = m.zero_point(x.type), m.zero_point(w.type) if m.chance(0.4) else m.given(w.type, [0], 1)
    p, q = (m.spread[t].most + m.spread[zero].most for t, zero in zip((x, w), zero_points, strict=True))
    most = terms * p * q + sum(m.spread[b].most for b in bias)
    typical = 1 if x.type in FLOATS else max(math.sqrt(terms) * p * q / 4, 1)
    result = m.op(name, x, w, *bias, *zero_points, ends=(-most, most), typical=typical, **attributes)
    return _epilogue(m, result, x.type)


def _convolve(
    m: Maker, name: str, x: Tensor, shape: list[int], channels: int, terms: int, **attributes: Any
) -> Tensor:
    if terms > LONGEST_SUM:
        return x
    weight_type = {"int8": m.pick("int8", "int8", "int8", "int8", "int4"), "int16": "int8"}.get(
        x.type, x.type
    )
    w = _weights(m, weight_type, shape, terms, 0.85)
    most = 1 << m.pick(0, 12, 12, 12, 12, 24, 30)
    bias = m.fresh(ACCUMULATORS.get(x.type, x.type), [m.pick(channels, channels, 1)], (-most, most), 0.85)
    if x.type == "fp16":
        attributes["acc_type"] = m.pick("fp16", "fp32")
    return _contract(m, name, x, w, [bias], terms, local_bound=m.chance(0.2), **attributes)


def conv(m: Maker, x: Tensor) -> Tensor:
    rank = m.weighted({4: 12, 5: 12 if len(x.shape) == 5 else 1})
    x = _image(m, x) if rank == 4 else m.with_rank(x, rank)
    kernel, attributes = _geometry(m, x.shape[1:-1])
    terms = math.prod(kernel) * x.shape[-1]
    pixels = x.shape[0] * math.prod(size + 2 for size in x.shape[1:-1])
    channels = (
        x.shape[-1]
        if x.shape[-1] * terms * pixels < 800 * m.room and m.chance(0.4)
        else _channels(m, pixels, terms * (20 if x.type in FP8 else 1))
    )
    name = "CONV2D" if rank == 4 else "CONV3D"
    return _convolve(m, name, x, [channels, *kernel, x.shape[-1]], channels, terms, **attributes)


def layer(m: Maker, x: Tensor) -> Tensor:
    """A convolution of a new image with so many channels that Winograd's method applies."""
    sizes = [m.between(1, 11) for _ in range(m.pick(2, 2, 2, 2, 3))]
    kernel, attributes = _geometry(m, sizes)
    terms = math.prod(kernel)
    inputs = max(m.between(30, 400) // terms, 1) if terms > 1 else m.between(30, 130)
    channels = max(min(m.between(8, 100), 2_000_000 // (terms * inputs * math.prod(sizes))), 1)
    image = m.fresh(x.type, [m.pick(1, 1, 2), *sizes, inputs], constant=0)
    name = "CONV2D" if len(sizes) == 2 else "CONV3D"
    return _convolve(m, name, image, [channels, *kernel, inputs], channels, terms * inputs, **attributes)


def depthwise(m: Maker, x: Tensor) -> Tensor:
    x = _image(m, x)
    kernel, attributes = _geometry(m, x.shape[1:3])
    times = m.pick(1, 1, 1, 2, 3, 8) if math.prod(x.shape) < m.room else 1
    shape = [*kernel, x.shape[3], times]
    return _convolve(m, "DEPTHWISE_CONV2D", x, shape, x.shape[3] * times, math.prod(kernel), **attributes)


def transpose_conv(m: Maker, x: Tensor) -> Tensor:
    x = _image(m, x)
    kernel, stride, out_pad = [m.between(1, 4), m.between(1, 4)], [m.pick(1, 2, 2, 3), m.pick(1, 2, 2, 3)], []
    for size, k, s in zip(x.shape[1:3], kernel, stride, strict=True):
        before, after = (m.pick(0, m.between(1 - k, 3)) for _ in range(2))
        out_pad += [before, max(after, 1 - (size - 1) * s - k - before)]
    terms = math.prod(kernel) * x.shape[3]
    channels = _channels(m, math.prod(x.shape[:3]) * math.prod(stride), terms)
    shape = [channels, *kernel, x.shape[3]]
    return _convolve(m, "TRANSPOSE_CONV2D", x, shape, channels, terms, stride=stride, out_pad=out_pad)


def matmul(m: Maker, x: Tensor) -> Tensor:
    x = m.with_rank(x, 3)
    n, h, c = x.shape
    if max(h, c) > LONGEST_SUM:
        return x
    type = m.pick("fp16", "fp32") if x.type == "fp16" else None
    alike = [t for t in m.pool if t.type == x.type and len(t.shape) == 3 and t.shape[::2] == (n, c)]
    if alike and n * h * max(t.shape[1] for t in alike) <= 2 * m.room and m.chance(0.4):  # as in attention
        return _contract(
            m, "MATMUL", x, m.moved("TRANSPOSE", m.pick(*alike), perms=[0, 2, 1]), [], c, type=type
        )
    if m.chance(0.25):
        return _contract(
            m, "MATMUL", _weights(m, x.type, (n, _channels(m, n * c, h), h), h, 0.5), x, [], h, type=type
        )
    return _contract(
        m, "MATMUL", x, _weights(m, x.type, (n, c, _channels(m, n * h, c)), c, 0.6), [], c, type=type
    )


def block(m: Maker, x: Tensor) -> Tensor:
    """Convolutions that keep the image's size, and a residual connection round them."""
    y = x = m.with_rank(x, 4)
    pixels, channels = math.prod(x.shape[:3]), x.shape[3]
    inner = _channels(m, pixels, 9 * channels)
    for kernel, outputs in m.pick([(3, inner), (3, channels)], [(1, inner), (0, inner), (1, channels)]):
        k, inputs = kernel or 3, y.shape[3]
        name, shape = (
            ("CONV2D", [outputs, k, k, inputs]) if kernel else ("DEPTHWISE_CONV2D", [k, k, inputs, 1])
        )
        y = _convolve(
            m,
            name,
            y,
            shape,
            outputs if kernel else inputs,
            k * k * (inputs if kernel else 1),
            pad=[k // 2] * 4,
        )
        if y.type != x.type:
            return y
    if y.shape != x.shape:
        return y
    return m.op("ADD", x, y) if x.type in REALS else elementwise.quantized_add(m, y, x)


def pool(m: Maker, x: Tensor) -> Tensor:
    x = _image(m, x)
    _, attributes = _geometry(m, x.shape[1:3], pool=True)
    if m.chance(0.5):
        return m.moved("MAX_POOL2D", x, nan_mode=m.nan_mode(), **attributes)
    if x.type == "fp16":
        attributes["acc_type"] = m.pick("fp16", "fp32")
    return m.op("AVG_POOL2D", x, m.zero_point(x.type), m.zero_point(x.type), **attributes)
