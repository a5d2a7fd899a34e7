"""How the sweep draws each operator: a function for each group, and DRAWERS to find it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tosa_kit import BLOCK_SIZE, DTYPES, Array, Graph, Op, Tensor, with_scales

from .drawing import UNSIGNED, Draw, is_float, plain, total_bytes

UNARY = {
    "ABS": np.abs,
    "BITWISE_NOT": np.invert,
    "CEIL": np.ceil,
    "CLZ": None,
    "COS": np.cos,
    "ERF": None,
    "EXP": np.exp,
    "FLOOR": np.floor,
    "IDENTITY": lambda x, out: np.copyto(out, x),
    "LOG": np.log,
    "LOGICAL_NOT": np.logical_not,
    "NEGATE": np.negative,
    "RECIPROCAL": np.reciprocal,
    "RSQRT": lambda x, out: np.reciprocal(np.sqrt(x, out=out), out=out),
    "SIGMOID": None,
    "SIN": np.sin,
    "TANH": np.tanh,
}
BINARY: dict[str, Any] = {
    "ADD": np.add,
    "ARITHMETIC_RIGHT_SHIFT": np.right_shift,
    "BITWISE_AND": np.bitwise_and,
    "BITWISE_OR": np.bitwise_or,
    "BITWISE_XOR": np.bitwise_xor,
    "EQUAL": np.equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "INTDIV": np.floor_divide,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_LEFT_SHIFT": np.left_shift,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_RIGHT_SHIFT": np.right_shift,
    "LOGICAL_XOR": np.logical_xor,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": lambda a, b, out: np.multiply(a, b, out=out, dtype=out.dtype),
    "POW": np.power,
    "SUB": np.subtract,
}
REDUCTIONS: dict[str, Any] = {
    "ARGMAX": np.argmax,
    "ARGMIN": np.argmin,
    "REDUCE_ALL": np.all,
    "REDUCE_ANY": np.any,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "REDUCE_PRODUCT": np.prod,
    "REDUCE_SUM": np.sum,
}
FUNCTIONS = ("COS", "ERF", "EXP", "LOG", "SIGMOID", "SIN", "TANH")
# Neither memory nor multiply-adds bound these, so they are held to their peers alone.
ARITHMETIC_BOUND = (*FUNCTIONS, "POW", "RSQRT", "RECIPROCAL", "INTDIV", "FFT2D", "RFFT2D")


def array(tensor: Tensor) -> Array:
    assert tensor.values is not None
    return tensor.values


def numbers(tensor: Tensor) -> Array:
    scales = array(tensor.scales).astype("f8").repeat(BLOCK_SIZE, -1) if tensor.scales else 1
    values: Array = array(tensor).astype("f8") * scales / (64 if tensor.type == "mxint8" else 1)
    return values


def channels_first(tensor: Tensor) -> Array:
    return np.moveaxis(array(tensor), -1, 1)


def onnx_pads(pad: list[int]) -> list[int]:
    return pad[0::2] + pad[1::2]


def unary(d: Draw) -> None:
    positive = d.operator in ("LOG", "RSQRT", "RECIPROCAL")
    x = d.input(
        d.any_shape(),
        low=0.1 if positive else -127 if d.type == "int8" else None,
        high=9 if positive else 127,
    )
    d.finish(x)
    if d.operator in FUNCTIONS and d.type == "fp32":
        d.onnx(d.operator.title(), [array(x)])
    elif function := UNARY[d.operator]:
        d.numpy_moves(function)


def cast(d: Draw) -> None:
    x = d.input(d.any_shape(), low=-127 if d.type == "int8" else None, high=127)
    unsigned = d.type.startswith(UNSIGNED)
    d.finish(x, **({"input_unsigned": True} if unsigned else {}))
    source = array(x).view(f"u{array(x).itemsize}") if unsigned else array(x)
    if not d.in_blocks:
        d.numpy(lambda x, out: np.copyto(out, source, casting="unsafe"))
    elif x.scales and x.type != "mxint8":
        blocks, scales = source.reshape(-1, BLOCK_SIZE), array(x.scales).reshape(-1, 1)
        d.numpy(
            lambda *_, out: np.multiply(
                blocks, scales, out.reshape(blocks.shape), dtype="f4", casting="unsafe"
            )
        )


def broadcast(d: Draw, shape: list[int]) -> list[int]:
    """Awkward rows stretch one operand along some axes."""
    return [1 if d.size == "awkward" and d.pick(True, False) else size for size in shape]


def binary(d: Draw) -> None:
    shape = d.any_shape()
    low, high = (0, 8) if "SHIFT" in d.operator else (1, 100) if d.operator == "INTDIV" else (None, 0)
    a = d.input(shape, low=0.1 if d.operator == "POW" else None, high=4)
    rounding = {"round": d.pick(True, False)} if d.operator == "ARITHMETIC_RIGHT_SHIFT" else {}
    d.finish(a, d.input(broadcast(d, shape), low=low, high=high), **rounding)
    d.numpy(BINARY[d.operator])


def select(d: Draw) -> None:
    shape = d.any_shape()
    d.finish(d.input(shape, "bool"), d.input(shape), d.input(broadcast(d, shape)))
    d.numpy(lambda condition, a, b, out: np.where(condition, a, b))


def clamp(d: Draw) -> None:
    d.finish(d.input(d.any_shape()), min_val=0, max_val=1)
    d.numpy(lambda x, out: np.clip(x, x.dtype.type(0), x.dtype.type(1), out=out))


def table(d: Draw) -> None:
    entries = d.values(d.type, [256 if d.type == "int8" else 513])
    d.finish(d.input(d.any_shape()), d.graph.const(d.type, entries))
    if d.type == "int8":
        d.numpy(lambda x, out: entries.take(x.view(np.uint8), out=out, mode="wrap"))


def rescale(d: Draw) -> None:
    shape, scale32 = d.any_shape(), d.type != "int48"
    count, bits = d.pick(1, shape[-1]), 31 if scale32 else 15
    multiplier = d.graph.const(
        "int32" if scale32 else "int16", d.random.integers(1 << bits - 1, 1 << bits, count)
    )
    shift = d.graph.const("int8", d.random.integers(bits + 1, bits + 5, count))
    rounding = d.pick("SINGLE_ROUND", "DOUBLE_ROUND") if scale32 else "SINGLE_ROUND"
    d.finish(
        d.input(shape), multiplier, shift, scale32=scale32, per_channel=count > 1, rounding_mode=rounding
    )


def reduction(d: Draw) -> None:
    shape = d.any_shape()
    axis = d.axis(shape)
    x = d.input(shape)
    if d.operator == "REDUCE_PRODUCT":  # any other factors would overflow, or round differently in each order
        array(x)[...] = np.where(array(x) < 0, -1, 1)
    d.finish(x, axis=axis)
    d.numpy(lambda x, out: REDUCTIONS[d.operator](x, axis=axis))


def concat(d: Draw) -> None:
    shape = d.any_shape()
    axis = d.pick(*range(len(shape)))
    second = [-(-size // 2) if i == axis else size for i, size in enumerate(shape)]
    second[-1] += -second[-1] % BLOCK_SIZE * d.in_blocks
    d.finish(d.input(shape), d.input(second), axis=axis)
    d.numpy_moves(lambda a, b, out: np.concatenate([a, b], axis, out=out))


def pad(d: Draw) -> None:
    shape = d.any_shape()
    padding = [
        d.pick(0, 1, 2) if size > 2 and len(shape) < 5 else d.pick(0, 0, 1)
        for size in shape
        for _ in range(2)
    ]
    d.finish(d.input(shape), padding)
    d.notes.append(f"by {padding}")
    d.numpy(lambda x, out: np.pad(x, np.reshape(padding, (-1, 2))))


def layout(d: Draw) -> None:
    shape = d.any_shape()
    x = d.input(shape)
    parts = [array(part) for part in with_scales([x])]
    if d.operator == "RESHAPE":
        d.finish(x, [math.prod(shape)])
        views = [part.ravel() for part in parts]
    elif d.operator == "REVERSE":
        axis = d.axis(shape)
        d.finish(x, axis=axis)
        views = [np.flip(part, axis) for part in parts]
    elif d.operator == "SLICE":
        start = [d.pick(0, size // 4) for size in shape]
        start[-1] -= start[-1] % BLOCK_SIZE * d.in_blocks
        d.finish(x, start, [size - first for size, first in zip(shape, start, strict=True)])
        views = [
            part[tuple(slice(-size, None) for size in out.shape)]
            for part, out in zip(parts, d.results, strict=True)
        ]
        d.bytes_read = total_bytes(d.graph.outputs)
        d.notes.append(f"from {start}")
    else:
        perms = list(range(len(shape) - d.in_blocks))  # blocks stay along the last axis
        while len(perms) > 1 and perms == sorted(perms):
            d.random.shuffle(perms)
        perms += range(len(perms), len(shape))
        d.finish(x, perms=perms)
        views = [part.transpose(perms) for part in parts]
    by_shape = {view.shape: view for view in views}
    d.numpy_moves(lambda x, out: np.copyto(out, by_shape[out.shape]))


def tile(d: Draw) -> None:
    shape = d.any_shape()
    axis = d.pick(*range(len(shape)))
    multiples = [d.pick(2, 3) if i == axis else 1 for i in range(len(shape))]
    d.finish(d.input(shape), multiples)
    d.notes.append(f"times {multiples}")
    d.numpy_moves(lambda x, out: np.tile(x, multiples))


def indexed(d: Draw) -> None:
    large, awkward = (
        [(1, 8192, 4096, 128), (4, 1000, 500, 256)],
        [(1, 262147, 65537, 1), (3, 40001, 30011, 3)],
    )
    n, k, w, c = d.sized((2, 9, 5, 6), large, awkward)
    values = d.input(d.whole_blocks([n, k, c]))
    rows = d.pick(1, 2, 4) if d.operator == "ROW_GATHER" else 1
    w = max(w * values.shape[1] // k // rows, 1)
    firsts = np.array([d.random.permutation(values.shape[1] - rows + 1)[:w] for _ in range(n)])
    indices = d.given(d.types.get("index_t", "int32"), firsts)
    if d.operator != "SCATTER":
        count = [d.graph.const("int32", [rows])] if d.operator == "ROW_GATHER" else []
        d.finish(values, indices, *count, shape=[n, w * rows, values.shape[2]])
        d.notes += [f"row_count={rows}"] * len(count)
        d.bytes_read = total_bytes([indices, *d.graph.outputs])
        at = (array(indices)[..., None] + np.arange(rows, dtype=np.int32)).reshape(n, -1)
        d.numpy_moves(lambda x, _, out: [x[i].take(at[i], 0, out[i], "wrap") for i in range(n)])
        return

    def scatter(x: Array, at: Array, updates: Array, out: Array) -> None:
        out[...] = x
        out[np.arange(n)[:, None], at] = updates

    d.finish(values, indices, d.input([n, w, c]))
    d.numpy(scatter)


def resize(d: Draw) -> None:
    large, awkward = [(1, 48, 48, 64), (2, 32, 32, 96)], [(1, 301, 211, 1), (1, 149, 151, 3), (3, 37, 41, 13)]
    x, factor = d.input(d.whole_blocks(d.sized((1, 4, 5, 6), large, awkward))), d.pick(2, 3)
    linear = d.pick(True, False) if is_float(d.type) and not d.in_blocks else d.type != d.result_type
    scale, offset = [2 * factor, 2] * 2, [1 - factor] * 2
    d.finish(x, scale, offset, [factor - 1] * 2, mode="BILINEAR" if linear else "NEAREST")
    d.notes.append(f"times {factor}")
    if d.type == "fp32":
        scales = np.array([1, 1, factor, factor], "f4")
        d.onnx(
            "Resize", [channels_first(x), np.zeros(0, "f4"), scales], mode="linear" if linear else "nearest"
        )


def fft(d: Draw) -> None:
    shape = d.sized((2, 4, 8), [(4, 256, 256), (64, 64, 64)], [(1, 4, 8192), (1, 8192, 4), (4099, 8, 4)])
    parts = [d.input(shape) for _ in range(1 if d.operator == "RFFT2D" else 2)]
    d.graph.output(*d.graph.fft(*parts))
    signal = (
        array(parts[0]) if len(parts) == 1 else (array(parts[0]) + 1j * array(parts[1])).astype(np.complex64)
    )
    d.peer = lambda: np.fft.rfft2(signal) if len(parts) == 1 else np.fft.fft2(signal)
    if d.size != "small":
        d.expected = [d.peer().real, d.peer().imag]


def window(sizes: list[int], kernel: int, stride: int, dilation: int = 1) -> dict[str, list[int]]:
    """Attributes that pad as TensorFlow's SAME does."""
    totals = [(-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size for size in sizes]
    return {
        "pad": [side for total in totals for side in (total // 2, total - total // 2)],
        "stride": [stride] * len(sizes),
    }


def pool(d: Draw) -> None:
    large = [((1, 112, 112, 64), 3, 2), ((2, 56, 56, 96), 2, 2), ((1, 56, 56, 128), 3, 1)]
    awkward = [
        ((1, 701, 701, 1), 3, 2),
        ((3, 211, 223, 3), 2, 2),
        ((1, 5, 65537, 2), 3, 1),
        ((1, 97, 89, 37), 5, 3),
    ]
    shape, kernel, stride = d.sized(((1, 6, 7, 5), 2, 1), large, awkward)
    x, attributes = d.input(shape), window(shape[1:3], kernel, stride)
    averages = d.operator.startswith("AVG")
    accumulator: dict[str, Any] = {"acc_type": d.types["acc_t"]} if averages else {}
    if d.operator.endswith("ADAPTIVE"):
        operands = [[kernel] * 2, attributes["stride"], attributes["pad"]]
        result = [shape[0], *(-(-size // stride) for size in shape[1:3]), shape[3]]
        d.finish(x, *[0, 0] * averages, *operands, shape=result, **accumulator)
        d.notes.append(f"kernel={kernel} stride={stride}")
    else:
        d.finish(x, kernel=[kernel] * 2, **attributes, **accumulator)
    if d.type == "fp32" or (d.type == "int8" and not averages):
        code = "AveragePool" if averages else "MaxPool"
        pads = onnx_pads(attributes["pad"])
        d.onnx(code, [channels_first(x)], kernel_shape=[kernel] * 2, strides=attributes["stride"], pads=pads)


def weights(d: Draw, type: str, shape: list[int]) -> Tensor:
    """A constant, or in half of the awkward rows an input."""
    if d.size == "awkward" and d.pick(True, False):
        d.notes.append("run-time")
        return d.input(shape, type)
    return d.given(type, d.values(plain(type), shape), constant=True)


def peer_operands(d: Draw, x: Array, w: Array) -> list[Array]:
    """ONNX Runtime's fast integer kernels take unsigned activations."""
    return [x.view(np.uint8) if d.type == "int8" else x, w]


def matmul(d: Draw) -> None:
    large = [(1, 256, 512, 384), (12, 128, 64, 128), (1, 1, 2048, 1024)]
    awkward = [(1, 131, 517, 259), (1, 65537, 7, 5), (1, 3, 65537, 2), (1031, 9, 11, 13), (1, 1021, 509, 1)]
    n, h, c, w = d.sized((2, 5, 7, 6), large, awkward)
    a, second = d.input(d.whole_blocks([n, h, c])), d.types.get("weight_t", d.type)
    n, h, c = a.shape
    b = weights(d, second, [n, c, w] if d.operator == "MATMUL" else [n, w, c])
    d.finish(a, b)
    d.macs = n * h * c * w
    if (
        d.result_type in ("fp16", "bf16") and d.size != "small"
    ):  # the reference model sums in that type, and drifts
        d.expected = [numbers(a) @ (numbers(b) if d.operator == "MATMUL" else numbers(b).swapaxes(1, 2))]
    if second == d.type in ("fp32", "int8"):
        matrices = array(b) if d.operator == "MATMUL" else array(b).swapaxes(1, 2)
        operands = peer_operands(d, array(a), matrices[0] if n == 1 else matrices)
        d.onnx("MatMul" if d.type == "fp32" else "MatMulInteger", operands, len(d.graph.inputs))


# Input shape, output channels (or their multiplier), kernel size, stride, dilation: small, large and awkward.
LAYERS: dict[str, Any] = {
    "CONV2D": (
        ((1, 6, 7, 5), 4, 3, 1, 1),
        [((1, 28, 28, 64), 64, 3, 1, 1), ((1, 28, 28, 128), 256, 1, 1, 1), ((2, 32, 32, 48), 96, 3, 2, 1)],
        [((1, 301, 211, 1), 1, 5, 1, 1), ((1, 3, 65537, 2), 3, 3, 2, 1), ((3, 23, 19, 37), 29, 3, 1, 2)],
    ),
    "CONV3D": (
        ((1, 3, 4, 5, 3), 4, 2, 1, 1),
        [((1, 8, 14, 14, 32), 32, 3, 1, 1), ((1, 16, 16, 16, 32), 64, 2, 2, 1)],
        [
            ((1, 31, 29, 37, 1), 3, 3, 1, 1),
            ((2, 7, 11, 13, 19), 23, 3, 1, 2),
            ((1, 1, 3, 65537, 1), 2, 3, 2, 1),
        ],
    ),
    "DEPTHWISE_CONV2D": (
        ((1, 6, 7, 5), 1, 3, 1, 1),
        [((1, 56, 56, 128), 1, 3, 1, 1), ((1, 112, 112, 64), 1, 3, 2, 1), ((1, 28, 28, 240), 1, 5, 1, 1)],
        [((1, 501, 499, 1), 1, 3, 1, 1), ((1, 149, 151, 3), 2, 3, 1, 2), ((2, 61, 59, 37), 3, 5, 2, 1)],
    ),
    "TRANSPOSE_CONV2D": (
        ((1, 4, 5, 3), 4, 3, 2, 1),
        [((1, 28, 28, 64), 64, 2, 2, 1), ((1, 16, 16, 96), 64, 4, 2, 1)],
        [((1, 149, 151, 1), 1, 3, 2, 1), ((2, 19, 23, 37), 13, 5, 3, 1), ((1, 61, 59, 16), 3, 3, 1, 1)],
    ),
}


def convolution(d: Draw) -> None:
    shape, channels, kernel, stride, dilation = d.sized(*LAYERS[d.operator])
    shape = d.whole_blocks(shape)
    depthwise, transposed = d.operator == "DEPTHWISE_CONV2D", d.operator == "TRANSPOSE_CONV2D"
    x, taps = d.input(shape), [kernel] * (len(shape) - 2)
    w = weights(
        d, d.types["weight_t"], [*taps, shape[-1], channels] if depthwise else [channels, *taps, shape[-1]]
    )
    bias = d.graph.const(
        d.result_type, np.ones(channels * (shape[-1] if depthwise else 1), DTYPES[d.result_type])
    )
    attributes = {"stride": [stride] * 2}
    if not transposed:
        attributes = window(shape[1:-1], kernel, stride, dilation) | {"dilation": [dilation] * len(taps)}
    result = d.finish(x, w, bias, -3 if d.type == "int8" else 0, acc_type=d.types["acc_t"], **attributes)
    d.macs = math.prod((x if transposed else result).shape[:-1]) * math.prod(w.shape)

    if transposed and d.types["weight_t"] == d.type == "fp32":
        filters = np.moveaxis(array(w), -1, 0)
        d.onnx(
            "ConvTranspose", [channels_first(x), filters], len(d.graph.inputs), strides=attributes["stride"]
        )
    elif not transposed and d.types["weight_t"] == d.type in ("fp32", "int8"):
        filters = array(w).reshape(*taps, -1).transpose(2, 0, 1)[:, None] if depthwise else channels_first(w)
        d.onnx(
            "Conv" if d.type == "fp32" else "ConvInteger",
            peer_operands(d, channels_first(x), filters),
            len(d.graph.inputs),
            strides=attributes["stride"],
            dilations=attributes["dilation"],
            pads=onnx_pads(attributes["pad"]),
            group=shape[-1] if depthwise else 1,
        )


def in_two_tensors(drawer: Callable[[Draw], None], operator: str) -> Callable[[Draw], None]:
    """For the draft's operators that take values and scales apart: `operator` is drawn, and then respelt."""

    def draw(d: Draw) -> None:
        name, graph = d.operator, d.graph
        d.operator = operator
        drawer(d)
        op = next(op for op in graph.ops if op.name == operator)
        op.name = d.operator = name
        if operator in ("CONV2D", "MATMUL_T"):
            geometry = [op.attributes[key] for key in ("pad", "stride", "dilation") if key in op.attributes]
            ahead = Graph(graph.tensors)
            op.inputs[-2:] = [ahead.const("shape", values) for values in geometry]
            graph.ops[:0] = ahead.ops
        for scales in (tensor.scales for tensor in list(graph.tensors) if tensor.scales):
            graph.tensors.append(scales)
            if scales.values is not None and scales not in with_scales(graph.inputs):
                graph.ops.insert(0, Op("CONST", [], [scales], {}))
        for tensors in (op.inputs, op.outputs, graph.inputs, graph.outputs):
            tensors[:] = with_scales(tensors)
        for tensor in graph.tensors:
            tensor.scales = None
        op.attributes = {"block_size": BLOCK_SIZE}

    return draw


DRAWERS: dict[str, Callable[[Draw], None]] = {
    **dict.fromkeys(UNARY, unary),
    **dict.fromkeys(BINARY, binary),
    **dict.fromkeys(REDUCTIONS, reduction),
    **dict.fromkeys(LAYERS, convolution),
    **dict.fromkeys(("RESHAPE", "REVERSE", "SLICE", "TRANSPOSE"), layout),
    **dict.fromkeys(("GATHER", "SCATTER", "ROW_GATHER"), indexed),
    **dict.fromkeys(("FFT2D", "RFFT2D"), fft),
    **dict.fromkeys(("AVG_POOL2D", "MAX_POOL2D", "AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"), pool),
    **dict.fromkeys(("MATMUL", "MATMUL_T"), matmul),
    **{f.__name__.upper(): f for f in (select, clamp, table, rescale, concat, pad, tile, resize, cast)},
    "CAST_FROM_BLOCK_SCALED": in_two_tensors(cast, "CAST"),
    "CAST_TO_BLOCK_SCALED": in_two_tensors(cast, "CAST"),
    "CONV2D_BLOCK_SCALED": in_two_tensors(convolution, "CONV2D"),
    "MATMUL_T_BLOCK_SCALED": in_two_tensors(matmul, "MATMUL_T"),
    "RESHAPE_BLOCK_SCALED": in_two_tensors(layout, "RESHAPE"),
    "ROW_GATHER_BLOCK_SCALED": in_two_tensors(indexed, "ROW_GATHER"),
}
