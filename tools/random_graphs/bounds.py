"""How far two conforming implementations may be apart, element by element.

The specification bounds each float operator's error, and lets fused operators keep wider intermediates. Starting
from the reference model's values, this carries both through the graph. A bound of 0 asks for the same value; an
infinite one, as after FLOOR of something close to a whole number, says that the element cannot be judged.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from tosa_kit import DTYPES, FLOATS, Array, Graph, Op, Tensor
from tosa_kit.signatures import CONVOLUTIONS

# Functions that are monotone in each argument, so that the ends of an interval give the ends of its image.
MONOTONE: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "POW": np.power,
    "EXP": np.exp,
    "LOG": np.log,
    "RECIPROCAL": np.reciprocal,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "GREATER": lambda a, b: 1.0 * (a > b),
    "GREATER_EQUAL": lambda a, b: 1.0 * (a >= b),
    "EQUAL": lambda a, b: 1.0 * (a >= b) + (a > b),
    "CAST": lambda x: x,
}
SLOPES = {"SIN": 1, "COS": 1, "TANH": 1, "SIGMOID": 0.25, "ERF": 1.13}
PASS_ON = ("ABS", "NEGATE", "CLAMP", "MAXIMUM", "MINIMUM", "SELECT", "IDENTITY")


class Format:
    def __init__(self, type: str) -> None:
        info = ml_dtypes.finfo(DTYPES[type])
        self.ulp, self.tiny, self.max = float(info.eps), float(info.tiny), float(info.max)
        self.beta = 3 if type == "fp32" else 1


def distance(a: Array, b: Array) -> Array:
    """|a - b|, where a NaN equals a NaN and is infinitely far from everything else."""
    with np.errstate(all="ignore"):
        apart = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, apart)


def allowed_error(name: str, type: str, x: list[Array], result: Array) -> Array:
    """The specification's bound for one elementwise operator."""
    f = Format(type)
    a, size = np.abs(x[0]), np.maximum(np.abs(result), f.tiny)
    half_precision = 2.0 ** -(-math.log2(f.ulp) // 2)

    def relative(units: Any, floor: Any = 0, of: Array = size) -> Array:
        return np.asarray(f.ulp * np.maximum(units * of, floor))

    match name:
        case "EXP":
            return relative(f.beta + 2 * a)
        case "LOG":
            return relative(5, 0.5)
        case "SIGMOID":
            return relative(2 * (1 + a))
        case "TANH":
            return relative(4 * (f.beta + 2 * a), 0.5)
        case "SIN":
            return np.asarray(np.maximum(2 * half_precision * np.maximum(a, f.tiny), math.pi * f.tiny))
        case "COS":
            return np.asarray(half_precision * (1 + a))
        case "POW":
            t = np.where(a == 0, 0, x[1] * np.log(a))
            d = relative(5.5, 0.55 * np.abs(x[1]), np.maximum(np.abs(t), f.tiny))
            return np.asarray(np.abs(result) * np.expm1(d) + relative(f.beta + 2 * np.abs(t + d)))
    units = {"RECIPROCAL": 1, "RSQRT": 2, "ERF": 5, "CAST": 1}.get(name, 0.5)
    return relative(units, of=2 ** np.floor(np.log2(size)))


def _elementwise(op: Op, x: list[Array], e: list[Array], result: Array | None) -> Array:
    name, type = op.name, op.outputs[0].type
    if name in SLOPES:
        assert result is not None
        exact, moved = result, SLOPES[name] * e[0]
    else:
        function = np.rint if name == "CAST" and type not in FLOATS else MONOTONE[name]
        exact = function(*x)
        ends = [(v - d, v + d) if d.any() else (v,) for v, d in zip(x, e, strict=True)]
        moved = np.max([distance(function(*corner), exact) for corner in itertools.product(*ends)], axis=0)
    if name in ("RECIPROCAL", "RSQRT"):  # nor is the sign of a zero always defined
        moved = np.where(np.abs(x[0]) <= e[0], np.inf, moved)
    moved = np.where(np.isinf(sum(e)), np.inf, moved)
    if result is None:
        return np.where((moved > 0) | np.isnan(exact), np.inf, 0)
    f = Format(type)
    reach = [np.abs(v) + d if name in (*SLOPES, "EXP") else v for v, d in zip(x, e, strict=True)]
    rounding = 2 * allowed_error(name, type, reach, np.abs(exact) + moved) + f.tiny
    if name in ("ADD", "SUB", "MUL", "CAST", "CEIL", "FLOOR"):
        rounding = np.where((moved == 0) & (exact == result), 0, rounding)
    bound = np.where(np.abs(exact) + moved + rounding < f.max, moved + rounding, np.inf)
    return np.where(np.isfinite(exact), bound, moved + distance(exact, result))


def _grain(x: Array) -> float:
    """The greatest power of two that divides every value."""
    fraction, exponent = np.frexp(x[x != 0])
    whole = (fraction * 2.0**53).astype(np.int64)
    return float(np.min((whole & -whole) * 2.0 ** (exponent - 53), initial=1 << 20))


def _sum_error(op: Op, terms: int, magnitude: Any, result: Array, grain: float = 0) -> Array:
    """Of adding terms whose magnitudes add up to `magnitude`. Multiples of `grain` may add up exactly."""
    type = op.outputs[0].type
    out, accumulator = Format(type), Format(op.attributes.get("acc_type", "fp32" if type == "bf16" else type))
    error = (
        2 * (terms + 1) * accumulator.ulp * magnitude + 2 * out.ulp * np.abs(result) + 2 * terms * out.tiny
    )
    error = np.where((magnitude * out.ulp < grain) & (grain >= out.tiny), 0, error)
    return np.where(2 * magnitude < out.max, error, np.inf)


def _contraction(op: Op, x: list[Array], e: list[Array], result: Array) -> Array:
    summed = {"MATMUL": (1,), "DEPTHWISE_CONV2D": (0, 1)}.get(op.name, tuple(range(1, x[1].ndim)))
    terms = math.prod(x[1].shape[axis] for axis in summed)
    bias = np.zeros(1) if op.name == "MATMUL" else x[2]
    gain, most = (np.abs(x[1]) + e[1]).sum(summed).max(), (np.abs(x[0]) + e[0]).max()
    moved = gain * e[0].max() + terms * e[1].max() * most + e[2].max()
    grain = 0 if moved else min(_grain(x[0]) * _grain(x[1]), _grain(bias))
    return np.asarray(
        moved + _sum_error(op, terms, gain * most + np.abs(bias).max(), np.abs(result) + np.abs(bias), grain)
    )


def _reduction(op: Op, x: Array, e: Array, result: Array) -> Array:
    along: dict[str, Any] = {"axis": op.attributes["axis"], "keepdims": True}
    terms, reach = x.shape[along["axis"]], np.abs(x) + e
    if op.name == "REDUCE_SUM":
        grain = 0 if e.any() else _grain(x)
        return np.asarray(e.sum(**along) + _sum_error(op, terms, reach.sum(**along), result, grain))
    if op.name != "REDUCE_PRODUCT":
        return np.asarray(e.max(**along))
    f = Format(op.outputs[0].type)
    greatest = np.maximum(reach, 1).prod(**along)  # of any partial product
    error = (
        reach.prod(**along) * (1 + 2 * f.ulp) ** terms - np.abs(x).prod(**along) + terms * f.tiny * greatest
    )
    return np.where(2 * greatest < f.max, error, np.inf)


def _float_operator(op: Op, x: list[Array], e: list[Array], result: Array | None) -> Array | None:
    name = op.name
    if name in MONOTONE or name in SLOPES:
        return _elementwise(op, x[:2], e[:2], result)
    if result is None:
        return None
    if name in (*CONVOLUTIONS, "MATMUL"):
        return _contraction(op, x, e, result)
    if name.startswith("REDUCE_"):
        return _reduction(op, x[0], e[0], result)
    most, moved = np.max([np.abs(v).max() for v in x]), max(d.max(initial=0) for d in e)
    if name == "AVG_POOL2D":
        terms = math.prod(op.attributes["kernel"])
        accumulator = Format(op.attributes["acc_type"])
        return np.where(
            2 * terms * most < accumulator.max, moved + _sum_error(op, terms, most, result), np.inf
        )
    if name in ("FFT2D", "RFFT2D"):
        terms = 2 * math.prod(x[0].shape[1:])
        return np.asarray(terms * moved + _sum_error(op, terms, terms * most, result))
    if name == "RESIZE" and op.attributes["mode"] == "BILINEAR":
        f = Format(op.outputs[0].type)
        return np.asarray(
            moved + 2 * max(0.006, 20 * f.ulp) * max(most, f.tiny) if 2 * most < f.max else np.inf
        )
    return None


def _bound(op: Op, output: Tensor, values: dict[Tensor, Array], bounds: dict[Tensor, Array]) -> Array:
    e = [np.broadcast_to(bounds.get(t, 0.0), t.shape) for t in op.inputs]
    floats = [values[t] for t in op.inputs if t.type in FLOATS]
    result = values[output] if output.type in FLOATS else None
    if op.inputs[0].type in FLOATS and (bound := _float_operator(op, floats, e, result)) is not None:
        return bound
    if op.name == "CAST" and result is not None:
        f = Format(output.type)
        return np.asarray(e[0] + np.where(np.abs(result) * f.ulp < 2, 0, np.abs(result) * f.ulp))
    if op.name in PASS_ON:
        return np.asarray(np.max(np.broadcast_arrays(*e[: 1 if op.name == "NEGATE" else None]), axis=0))
    if op.name == "RESHAPE":
        return e[0].reshape(output.shape)
    if op.name == "TRANSPOSE":
        return e[0].transpose(op.attributes["perms"])
    worst = max(d.max(initial=0) for d in e)
    return np.asarray(np.inf if worst and result is None else worst)


def error_bounds(graph: Graph, reference: dict[Tensor, Array]) -> dict[Tensor, Array]:
    """Needs the reference model's value of every computed float tensor. Sub-graphs must be exact."""
    known = {t: t.values for t in graph.tensors if t.values is not None} | reference
    bounds: dict[Tensor, Array] = {}
    with np.errstate(all="ignore"):
        values = {t: v.astype(np.float64) for t, v in known.items() if t.type in FLOATS}
        for op in graph.ops:
            if op.inputs and any(t in bounds or t.type in FLOATS for t in (*op.inputs, *op.outputs)):
                for output in op.outputs:
                    bound = _bound(op, output, values, bounds)
                    bounds[output] = np.where(np.isnan(bound), np.inf, bound)
    return bounds
