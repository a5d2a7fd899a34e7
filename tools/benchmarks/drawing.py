"""Draws the sweep's one-operator graphs from a seed, each with the same work for NumPy or ONNX Runtime."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from tosa_kit import BLOCK_SIZE, DTYPES, Array, Graph, Tensor, jit, with_scales

# Before the type of a block-scaled tensor's values, and before an integer type that is read as unsigned.
SCALED, UNSIGNED = "bs:", "u:"


def plain(type: str) -> str:
    return type.rpartition(":")[2]


def is_float(type: str) -> bool:
    return plain(type).startswith(("fp", "bf"))


def total_bytes(tensors: Sequence[Tensor]) -> int:
    return sum(math.prod(t.shape) * np.dtype(DTYPES[t.type]).itemsize for t in with_scales(tensors))


def paged(type: str, shape: Sequence[int]) -> Array:
    """Memory of its own that starts a page."""
    return jit.Buffer(Tensor("", type, tuple(shape)), "start").array


@dataclass
class Draw:
    """One row of the sweep under construction. `types` is the operator's row of the specification's type table."""

    operator: str
    types: dict[str, str]
    size: str
    random: np.random.Generator
    graph: Graph = field(default_factory=Graph)
    file: bytes | None = None  # if it is read from one; `graph` then has only the inputs and outputs
    notes: list[str] = field(default_factory=list)
    macs: int = 0
    bytes_read: int = 0
    peer: Callable[[], Any] | None = None
    expected: list[Array] | None = None  # where the reference model would take minutes, or be far out

    @property
    def type(self) -> str:
        return self.types.get("in_t") or self.types["in_out_t"]

    @property
    def result_type(self) -> str:
        return self.types.get("out_t") or self.type

    @property
    def in_blocks(self) -> bool:
        """Whether the last axis must be whole blocks."""
        return any(type.startswith(SCALED) for type in self.types.values())

    @functools.cached_property
    def results(self) -> list[Array]:
        """Both we and NumPy write here, since speed depends on where memory lies."""
        return [paged(t.type, t.shape) for t in with_scales(self.graph.outputs)]

    def whole_blocks(self, shape: Sequence[int]) -> list[int]:
        """Rounds the last axis up if it must, and shortens the longest to make up for that."""
        if not self.in_blocks:
            return list(shape)
        sizes = [*shape[:-1], -(-shape[-1] // BLOCK_SIZE) * BLOCK_SIZE]
        if self.size != "small" and sizes[-1] >= 2 * shape[-1]:
            longest = int(np.argmax(sizes[:-1]))
            sizes[longest] = max(sizes[longest] * shape[-1] // sizes[-1], 7)
        return sizes

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def sized(self, small: Any, large: Sequence[Any], awkward: Sequence[Any]) -> Any:
        return self.pick(*{"small": [small], "large": large, "awkward": awkward}[self.size])

    def values(self, type: str, shape: Sequence[int], low: float | None = None, high: float = 0) -> Array:
        """By default, values that overflow nothing when summed or multiplied."""
        if low is None:
            ranges = {"bool": (0, 2), "int4": (-7, 8), "int8": (-128, 128), "mxint8": (-128, 128)}
            low, high = (-2, 2) if is_float(type) else ranges.get(type, (-2000, 2000))
        return (
            (self.random.random(shape, np.float32) * (high - low) + low)
            .astype(DTYPES[type] if is_float(type) else np.int64)
            .astype(DTYPES[type], copy=False)
        )

    def input(
        self, shape: Sequence[int], type: str = "", low: float | None = None, high: float = 0
    ) -> Tensor:
        type = type or self.type
        return self.given(type, self.values(plain(type), shape, low, high))

    def given(self, type: str, values: Array, constant: bool = False) -> Tensor:
        """An operand that is read in full."""
        self.notes.append("x".join(map(str, values.shape)))
        placed = paged(plain(type), values.shape)
        placed[...] = values
        tensor = (self.graph.const if constant else self.graph.input)(plain(type), placed)
        if type.startswith(SCALED):
            scales = paged("fp8ue8m0", (*values.shape[:-1], values.shape[-1] // BLOCK_SIZE))
            scales[...] = 2.0 ** self.random.integers(-2, 2, scales.shape)
            tensor.scale(scales)
        self.bytes_read += total_bytes([tensor])
        return tensor

    def finish(self, *operands: Any, **attributes: Any) -> Tensor:
        shown = {k: v for k, v in attributes.items() if k not in ("acc_type", "rounding_mode", "shape")}
        self.notes += [f"{key}={value}".replace(" ", "") for key, value in shown.items()]
        result = self.graph.op(self.operator, *operands, type=plain(self.result_type), **attributes)
        self.graph.output(result.scale() if self.result_type.startswith(SCALED) else result)
        return result

    def numpy(self, function: Callable[..., Any]) -> None:
        """The peer is `function` of the graph's inputs and `out`, an array made beforehand."""
        arrays, out = self.graph.input_values(), self.results[0]
        self.peer = lambda: function(*arrays, out=out)

    def numpy_moves(self, function: Callable[..., Any]) -> None:
        """The same for data that is only moved: once for the values, and once for their scales if they have any."""
        values = [t.values for t in self.graph.inputs]
        scales = [(t.scales or t).values for t in self.graph.inputs]
        calls = list(zip((values, scales), self.results, strict=False))
        if len(calls) == 1:
            self.numpy(function)
        else:
            self.peer = lambda: [function(*arrays, out=out) for arrays, out in calls]

    def onnx(self, code: str, operands: Sequence[Array], inputs: int = 1, **attributes: Any) -> None:
        """The peer is one ONNX operator. Operands after the first `inputs` are constants."""
        names = [f"x{i}" if x.size else "" for i, x in enumerate(operands)]
        named = list(zip(names, map(np.ascontiguousarray, operands), strict=True))
        declared = [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in named
        ]
        graph = helper.make_graph(
            [helper.make_node(code, names, ["y"], **attributes)],
            code,
            declared[:inputs],
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(x, n) for n, x in named[inputs:] if n],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        feeds = dict(named[:inputs])
        self.peer = lambda: session.run(None, feeds)

    def any_shape(self) -> list[int]:
        """About half a million elements, unless small."""
        large = [[1, 64, 64, 128], [8, 256, 256], [512, 1024], [2, 56, 56, 96]]
        awkward = [
            [7, 65537],
            [65537, 7],
            [1, 701, 701, 1],
            [3, 211, 223, 3],
            [5, 7, 9, 11, 13, 11],
            [131071, 2, 2],
        ]
        return self.whole_blocks(self.sized([2, 5, 7, 6], large, awkward))

    def axis(self, shape: Sequence[int]) -> int:
        return int(self.pick(*(axis for axis, size in enumerate(shape) if size > 1)))

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + total_bytes(self.graph.outputs)
