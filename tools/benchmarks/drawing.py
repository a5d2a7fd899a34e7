"""Draws the sweep's one-operator graphs from a seed, each with the same work for NumPy or ONNX Runtime."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from tosa_kit import DTYPES, FLOATS, Array, Graph, Tensor


@dataclass
class Draw:
    """One row of the sweep under construction. `types` is the operator's row of the specification's type table."""

    operator: str
    types: dict[str, str]
    size: str
    random: np.random.Generator
    graph: Graph = field(default_factory=Graph)
    notes: list[str] = field(default_factory=list)
    macs: int = 0
    bytes_read: int | None = None  # if the operator does not read all of its inputs
    peer: Callable[[], Any] | None = None
    expected: list[Array] | None = None  # where the reference model would take minutes

    @property
    def type(self) -> str:
        return self.types.get("in_t") or self.types["in_out_t"]

    @property
    def result_type(self) -> str:
        return self.types.get("out_t") or self.type

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def sized(self, small: Any, large: Sequence[Any], awkward: Sequence[Any]) -> Any:
        return self.pick(*{"small": [small], "large": large, "awkward": awkward}[self.size])

    def values(self, type: str, shape: Sequence[int], low: float | None = None, high: float = 0) -> Array:
        """By default, values that overflow nothing when summed or multiplied."""
        if low is None:
            low, high = {"bool": (0, 2), "int4": (-7, 8), "int8": (-128, 128)}.get(type, (-2000, 2000))
            low, high = (-2, 2) if type in FLOATS else (low, high)
        return (
            (self.random.random(shape, np.float32) * (high - low) + low)
            .astype(DTYPES[type] if type in FLOATS else np.int64)
            .astype(DTYPES[type], copy=False)
        )

    def input(
        self, shape: Sequence[int], type: str = "", low: float | None = None, high: float = 0
    ) -> Tensor:
        self.notes.append("x".join(map(str, shape)))
        return self.graph.input(type or self.type, self.values(type or self.type, shape, low, high))

    def finish(self, *operands: Any, **attributes: Any) -> Tensor:
        shown = {k: v for k, v in attributes.items() if k not in ("acc_type", "rounding_mode")}
        self.notes += [f"{key}={value}".replace(" ", "") for key, value in shown.items()]
        result = self.graph.op(self.operator, *operands, type=self.result_type, **attributes)
        self.graph.output(result)
        return result

    def numpy(self, function: Callable[..., Any]) -> None:
        """The peer is `function` of the graph's inputs and `out`, an array made beforehand."""
        result = self.graph.outputs[0]
        arrays, out = self.graph.input_values(), np.zeros(result.shape, DTYPES[result.type])
        self.peer = lambda: function(*arrays, out=out)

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
        return list(self.sized([2, 5, 7, 6], large, awkward))

    def axis(self, shape: Sequence[int]) -> int:
        return int(self.pick(*(axis for axis, size in enumerate(shape) if size > 1)))

    @property
    def bytes_moved(self) -> int:
        def total(tensors: list[Tensor]) -> int:
            return sum(math.prod(t.shape) * np.dtype(DTYPES[t.type]).itemsize for t in tensors)

        return (total(self.graph.inputs) if self.bytes_read is None else self.bytes_read) + total(
            self.graph.outputs
        )
