"""Recipes for elementwise operators. Each adds a few operators to the tensor x and returns the last result."""

import math

import numpy as np

from random_graphs.maker import BITS, FP8, INTS, REALS, Maker, limits
from tosa_kit import Tensor

INT32_MAX = (1 << 31) - 1
CASTS = {
    "bool": INTS,
    **{type: ("bool", *INTS, *INTS, *REALS, "fp32") for type in INTS},
    "fp32": (*INTS, *REALS, *FP8),
    "fp16": (*INTS, "fp32", "fp32", *FP8),
    "bf16": (*INTS, "fp32", "fp32", *FP8),
    **dict.fromkeys(FP8, REALS),
}


def _either_order(m: Maker, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return (a, b) if m.chance(0.6) else (b, a)


def add_to_the_brink(m: Maker, x: Tensor) -> Tensor:
    """A sum that only just fits, or only just does not."""
    x = x if x.type == "int32" else m.moved("CAST", x, type="int32")
    s, over = m.spread[x], m.reckless and m.chance(0.6)
    addend = int(
        np.clip(m.pick(INT32_MAX - s.high + over, -INT32_MAX - 1 - s.low - over), -INT32_MAX, INT32_MAX)
    )
    name, operand = m.pick(("ADD", addend), ("SUB", -addend))
    return m.op(
        name,
        x,
        m.given("int32", np.full([1] * len(x.shape), operand), 0.8),
        ends=(s.low + addend, s.high + addend),
    )


def add(m: Maker, x: Tensor) -> Tensor:
    name = m.pick("ADD", "SUB")
    if m.dares():
        a, b = _either_order(m, x, m.partner(x))
    else:
        a, b = _either_order(
            m, m.bounded(x, (1 << 30) - 1), m.partner(x, ends=(1 - (1 << 30), (1 << 30) - 1))
        )
    p, q = m.spread[a], m.spread[b]
    ends = (p.low + q.low, p.high + q.high) if name == "ADD" else (p.low - q.high, p.high - q.low)
    return m.op(name, a, b, ends=ends, typical=p.typical + q.typical)


def multiply(m: Maker, x: Tensor) -> Tensor:
    a, b = _either_order(m, x, m.partner(x))
    p, q = m.spread[a], m.spread[b]
    shift = 0
    if x.type == "int32" and m.chance(0.7):
        least = max((p.most * q.most).bit_length() - 30, 1)
        shift = max(least - m.between(1, 3), 1) if m.dares() else min(least + m.pick(0, 0, 1, 8, 20, 40), 62)
    ends = [i * j + (1 << shift >> 1) >> shift for i in (p.low, p.high) for j in (q.low, q.high)]
    wraps = max(map(abs, ends)) > INT32_MAX
    return m.op("MUL", a, b, m.setting("int8", [shift]), ends=None if wraps else ends)


def divide(m: Maker, x: Tensor) -> Tensor:
    most = m.pick(3, 100, 1 << 20)
    ends = (-most, most) if m.dares() else m.pick((1, most), (-most, -2))
    return m.op("INTDIV", x, m.partner(x, ends=ends), ends=(-m.spread[x].most, m.spread[x].most))


def extreme(m: Maker, x: Tensor) -> Tensor:
    a, b = _either_order(m, x, m.partner(x))
    return m.moved(m.pick("MAXIMUM", "MINIMUM"), a, b, of=(a, b), nan_mode=m.nan_mode())


def change_sign(m: Maker, x: Tensor) -> Tensor:
    if x.type == "int8":
        return m.op("NEGATE", x, m.zero_point("int8"), m.zero_point("int8"))
    if x.type == "int32" and not m.dares():
        x = m.bounded(x, INT32_MAX)
    s = m.spread[x]
    if x.type != "int16" and m.chance(0.5):
        return m.op("ABS", x, ends=(0, s.most), typical=s.typical)
    return m.op("NEGATE", x, ends=(-s.high, -s.low), typical=s.typical)


def bitwise(m: Maker, x: Tensor) -> Tensor:
    name = m.pick(
        "BITWISE_AND",
        "BITWISE_OR",
        "BITWISE_XOR",
        "BITWISE_NOT",
        "CLZ" if x.type == "int32" else "BITWISE_AND",
    )
    if name == "CLZ":
        return m.op(name, x, ends=(0, 32))
    operands = (x,) if name == "BITWISE_NOT" else _either_order(m, x, m.partner(x))
    bound = 1 << max(m.spread[t].most for t in operands).bit_length()
    return m.op(name, *operands, ends=(-bound, bound - 1))


def shift(m: Maker, x: Tensor) -> Tensor:
    width, s = BITS[x.type], m.spread[x]
    ends = m.pick((0, width), (-1, 3), limits(x.type)) if m.dares() else m.pick((0, width - 1), (0, 3))
    amount = m.partner(x, ends=ends)
    if m.chance(0.5):
        return m.op(m.pick("LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"), x, amount)
    return m.op("ARITHMETIC_RIGHT_SHIFT", x, amount, ends=(s.low, s.high, 0), round=m.chance(0.5))


def clamp(m: Maker, x: Tensor) -> Tensor:
    if x.type in REALS:
        low, high = m.pick((0, 6), (0, math.inf), (-1, 1), (-math.inf, 0.5), (-2.5, -0.25), (1, 1))
        return m.op("CLAMP", x, min_val=low, max_val=high, nan_mode=m.nan_mode())
    least, most = limits(x.type)
    low, high = sorted((m.pick(least, 0, m.between(least, 20)), m.pick(most, m.between(-20, most))))
    return m.op("CLAMP", x, ends=(low, high), min_val=low, max_val=high)


def table(m: Maker, x: Tensor) -> Tensor:
    if x.type == "int8":
        return m.op("TABLE", x, m.setting("int8", m.integers([256], *m.pick((-128, 127), (0, 7)))))
    ends = limits("int16") if m.dares() else m.pick((-16384, 16383), (0, 32767), (-32768, -1))
    return m.op("TABLE", x, m.setting("int16", m.integers([513], *ends)), ends=[end * 128 for end in ends])


def compare(m: Maker, x: Tensor) -> Tensor:
    condition = m.op(m.pick("EQUAL", "GREATER", "GREATER_EQUAL"), *_either_order(m, x, m.partner(x)))
    return condition if m.chance(0.4) else _select(m, condition, m.partner(condition, x.type))


def _select(m: Maker, condition: Tensor, x: Tensor) -> Tensor:
    widest = Tensor("", x.type, tuple(map(max, condition.shape, x.shape)))
    a, b = _either_order(m, x, m.partner(widest))
    return m.moved("SELECT", condition, a, b, of=(a, b))


def select(m: Maker, x: Tensor) -> Tensor:
    return _select(m, m.partner(x, "bool"), x)


def logical(m: Maker, x: Tensor) -> Tensor:
    name = m.pick("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR", "LOGICAL_NOT")
    return m.op(name, x) if name == "LOGICAL_NOT" else m.op(name, x, m.partner(x))


def cast(m: Maker, x: Tensor) -> Tensor:
    s = m.spread[x]
    type = m.pick(*(t for t in CASTS[x.type] if t != x.type and (m.depth == 0 or t in ("bool", *INTS))))
    if type not in INTS:
        result = m.op("CAST", x, type=type, typical=s.typical)
        dequantize = x.type in INTS and type in REALS and m.chance(0.8)
        return m.op("MUL", result, 2.0 ** -round(math.log2(s.typical + 1))) if dequantize else result
    if x.type in REALS:
        scaled = m.op("MUL", x, m.pick(16, 37.5, 4096), typical=30) if m.chance(0.6) else x
        return m.op("CAST", scaled, type=type, typical=30)
    low, high = limits(type)
    return m.moved("CAST", x, type=type) if low <= s.low and s.high <= high else m.op("CAST", x, type=type)


def _rescale_factors(
    m: Maker, factor: float, bits: int, least_shift: int, count: int
) -> tuple[list[int], list[int]]:
    multipliers, shifts = [], []
    round_numbers = m.chance(0.25)  # which make ties
    for _ in range(count):
        mantissa, exponent = math.frexp(factor * m.random.uniform(0.5, 2))
        multiplier = 1 << bits - 1 if round_numbers else int(mantissa * (1 << bits))
        multipliers.append(m.pick(0, 1, (1 << bits) - 1, multiplier >> 9) if m.chance(0.04) else multiplier)
        shifts.append(
            m.pick(least_shift, 62) if m.chance(0.03) else min(max(bits - exponent, least_shift), 62)
        )
    return multipliers, shifts


def rescale(m: Maker, x: Tensor, type: str | None = None) -> Tensor:
    type = type or m.pick("int8", "int8", "int16", "int32")
    narrow = x.type in ("int8", "int16") and type != "int32"
    unsigned = m.pick("input", "output") if narrow and m.chance(0.25) else None
    zero_points = [
        m.setting(t, [m.pick(0, -32768)]) if t == "int16" and unsigned == side else m.zero_point(t)
        for side, t in (("input", x.type), ("output", type))
    ]
    scale32 = x.type != "int48" and m.chance(0.85)
    most = (1 << BITS[x.type]) - 1 if x.type == "int8" or unsigned == "input" else m.spread[x].most
    least_shift = max(most.bit_length() + 1 if scale32 else most.bit_length() - 15, 2)
    factor = {"int8": 50, "int16": 12000, "int32": m.pick(100, 1 << 20, 1 << 28)}[type] / m.spread[x].typical
    if m.dares():
        least_shift, factor = max(least_shift - m.between(1, 4), 2), m.pick(factor, 2.0**30)
    per_channel = len(x.shape) > 0 and m.chance(0.5)
    multipliers, shifts = _rescale_factors(
        m, factor, 31 if scale32 else 15, least_shift, x.shape[-1] if per_channel else 1
    )
    reach = max(
        (most * multiplier >> amount) + 2 for multiplier, amount in zip(multipliers, shifts, strict=True)
    )
    return m.op(
        "RESCALE",
        x,
        m.setting("int32" if scale32 else "int16", multipliers),
        m.setting("int8", shifts),
        *zero_points,
        type=type,
        ends=(-reach, reach) if type == "int32" else None,
        scale32=scale32,
        rounding_mode="DOUBLE_ROUND" if scale32 and m.chance(0.5) else "SINGLE_ROUND",
        per_channel=per_channel,
        input_unsigned=unsigned == "input",
        output_unsigned=unsigned == "output",
    )


def quantized_add(m: Maker, x: Tensor, y: Tensor | None = None) -> Tensor:
    """As exporters write a residual connection."""
    a, b = (m.bounded(rescale(m, t, "int32"), (1 << 30) - 1) for t in (x, y or m.partner(x)))
    p, q = m.spread[a], m.spread[b]
    return rescale(m, m.op("ADD", a, b, ends=(p.low + q.low, p.high + q.high)), x.type)


def widened(m: Maker, x: Tensor) -> Tensor:
    """Bytes less their zero point, as exporters write it ahead of int32 arithmetic."""
    return m.op("RESCALE", x, 1 << 30, 30, m.zero_point("int8"), 0, type="int32", ends=(-255, 255))


def activation(m: Maker, x: Tensor) -> Tensor:
    """Two functions of a byte, joined: a quantized SiLU, say, or a leaky unit."""
    other = m.pick(table, table, clamp, change_sign)(m, x)
    name = m.pick("MUL", "MUL", "MAXIMUM", "ADD")
    most = 255 * 255 if name == "MUL" else 2 * 255
    return rescale(
        m, m.op(name, widened(m, x), widened(m, other), ends=(-most, most)), m.pick("int8", "int8", "int16")
    )


def arithmetic(m: Maker, x: Tensor) -> Tensor:
    a, b = _either_order(m, x, m.partner(x))
    return m.op(m.pick("ADD", "ADD", "SUB", "MUL", "MUL"), a, b, typical=m.spread[x].typical)


def function(m: Maker, x: Tensor) -> Tensor:
    name = m.pick(
        "CEIL", "FLOOR", "EXP", "LOG", "RECIPROCAL", "RSQRT", "SIN", "COS", "ERF", "SIGMOID", "TANH", "POW"
    )
    if name in ("LOG", "RSQRT", "POW") and not m.dares():
        x = m.op("CLAMP", m.op("ABS", x), min_val=0.125, max_val=1000, nan_mode="IGNORE")
    if name == "POW":
        exponent = m.pick(2, 0.5, -1, 3, 1, 0, -1.25)
        return m.op(name, x, m.given(x.type, np.full([1] * len(x.shape), exponent), 0.7))
    result = m.op(name, x)
    return m.op("MUL", x, result) if name in ("ERF", "SIGMOID") and m.chance(0.3) else result
