"""What the graph builder fills in: small constant operands, attributes, and the result's type and shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tosa_kit.graph import Tensor

CONVOLUTIONS = ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL")
EXTREMES = ("ARGMAX", "ARGMIN", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN")
WITH_NAN_MODE = (*EXTREMES, "MAX_POOL2D", "MAX_POOL2D_ADAPTIVE", "CLAMP")
ACCUMULATORS = {"int8": "int32", "int16": "int48", "fp8e4m3": "fp16", "fp8e5m2": "fp16"}


def scalar_operands(
    name: str, tensors: list[Tensor], result: str | None, attributes: dict[str, Any]
) -> dict[int, str]:
    """The types of the operands of one element, by position."""
    first = tensors[0].type
    if name in (*CONVOLUTIONS, "MATMUL", "MATMUL_T"):
        zero_points = ("fp32" if tensor.scales else tensor.type for tensor in tensors[:2])
        return dict(enumerate(zero_points, 3 if name in CONVOLUTIONS else 2))
    if name == "RESCALE":
        return {
            1: "int32" if attributes.get("scale32", True) else "int16",
            2: "int8",
            3: first,
            4: result or first,
        }
    return {
        "AVG_POOL2D": {1: first, 2: first},
        "NEGATE": {1: first, 2: first},
        "AVG_POOL2D_ADAPTIVE": {1: first, 2: first},
        "MUL": {2: "int8"},
        "PAD": {2: first},
    }.get(name, {})


def default_attributes(name: str, inputs: list[Tensor]) -> dict[str, Any]:
    first = inputs[0].type
    accumulator = ACCUMULATORS.get(first, "fp32")
    defaults: dict[str, Any] = {"nan_mode": "PROPAGATE"} if name in WITH_NAN_MODE else {}
    if name == "TRANSPOSE_CONV2D":
        defaults |= {"out_pad": [0] * 4, "stride": [1, 1], "acc_type": accumulator}
    elif name in CONVOLUTIONS:
        axes = 3 if name == "CONV3D" else 2
        defaults |= {
            "pad": [0, 0] * axes,
            "stride": [1] * axes,
            "dilation": [1] * axes,
            "acc_type": accumulator,
        }
    elif name.endswith("POOL2D"):
        defaults |= {"pad": [0] * 4, "stride": [1, 1]}
    if name == "AVG_POOL2D":
        defaults["acc_type"] = "int32" if first == "int16" else accumulator
    elif name == "RESCALE":
        defaults |= {"scale32": True, "rounding_mode": "SINGLE_ROUND", "per_channel": inputs[1].shape != (1,)}
    return defaults


def result_type(name: str, inputs: list[Tensor], attributes: dict[str, Any]) -> str:
    first = inputs[0].type
    if name in COMPARISONS:
        return "bool"
    if name in CONVOLUTIONS:
        return inputs[2].type
    if name == "SELECT":
        return inputs[1].type
    if name == "MATMUL":
        return ACCUMULATORS.get(first, "fp32")
    if name == "RESIZE" and attributes["mode"] == "BILINEAR" and first.startswith("int"):
        return ACCUMULATORS[first]
    widens = (name == "MUL" and first.startswith("int")) or (name == "TABLE" and first == "int16")
    return "int32" if widens or name == "ARGMAX" else first


def _values(shape_value: Tensor) -> list[int]:
    assert shape_value.values is not None
    return [int(v) for v in shape_value.values]


def _windows(sizes: list[int], kernel: list[int], a: dict[str, Any]) -> list[int]:
    if "out_pad" in a:
        return [
            (size - 1) * a["stride"][i] + kernel[i] + sum(a["out_pad"][2 * i : 2 * i + 2])
            for i, size in enumerate(sizes)
        ]
    dilation = a.get("dilation", [1, 1])
    return [
        (size + sum(a["pad"][2 * i : 2 * i + 2]) - 1 - (kernel[i] - 1) * dilation[i]) // a["stride"][i] + 1
        for i, size in enumerate(sizes)
    ]


def result_shape(name: str, inputs: list[Tensor], a: dict[str, Any]) -> list[int]:
    x = list(inputs[0].shape)
    w = list(inputs[1].shape) if len(inputs) > 1 else []
    match name:
        case "CONV2D" | "CONV3D" | "TRANSPOSE_CONV2D":
            return [x[0], *_windows(x[1:-1], w[1:-1], a), w[0]]
        case "DEPTHWISE_CONV2D":
            return [x[0], *_windows(x[1:-1], w[:2], a), w[2] * w[3]]
        case "AVG_POOL2D" | "MAX_POOL2D":
            return [x[0], *_windows(x[1:-1], a["kernel"], a), x[3]]
        case "MATMUL":
            return [x[0], x[1], w[2]]
        case "MATMUL_T":
            return [x[0], x[1], w[1]]
        case "ARGMAX" | "ARGMIN":
            return [size for i, size in enumerate(x) if i != a["axis"]]
        case _ if name.startswith("REDUCE_"):
            return [1 if i == a["axis"] else size for i, size in enumerate(x)]
        case "CONCAT":
            return [sum(t.shape[i] for t in inputs) if i == a["axis"] else size for i, size in enumerate(x)]
        case "PAD":
            return [size + sum(_values(inputs[1])[2 * i : 2 * i + 2]) for i, size in enumerate(x)]
        case "RESHAPE" | "SLICE":
            return _values(inputs[-1])
        case "TILE":
            return [size * times for size, times in zip(x, _values(inputs[1]), strict=True)]
        case "TRANSPOSE":
            return [x[axis] for axis in a["perms"]]
        case "GATHER":
            return [x[0], w[1], x[2]]
        case "RESIZE":
            scale, offset, border = map(_values, inputs[1:])
            sizes = [
                ((x[1 + i] - 1) * scale[2 * i] - offset[i] + border[i]) // scale[2 * i + 1] + 1
                for i in (0, 1)
            ]
            return [x[0], *sizes, x[3]]
        case "SCATTER" | "TABLE" | "RESCALE" | "NEGATE":
            return x
    broadcast = inputs[:2] if name == "MUL" else inputs
    return [max(sizes) for sizes in zip(*(t.shape for t in broadcast), strict=False)]
