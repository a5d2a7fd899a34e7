"""A TOSA 1.x graph under construction. It checks nothing, so invalid graphs are as easy as valid ones.

g = Graph()
x = g.input("int8", [[1, 2, 3], [4, 5, 6]])  # an input carries the values to run it with
y = g.op("PAD", x, [0, 0, 1, 1], -128)  # a list is a shape value, a number a constant of one element
g.output(g.op("REDUCE_MAX", y, axis=1))  # result types and shapes are inferred
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tosa_kit import signatures

Array = NDArray[Any]

# How each element type is held, here as in tosa-jit's buffers.
DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    "int4": np.int8,
    "int8": np.int8,
    "int16": np.int16,
    "int32": np.int32,
    "int48": np.int64,
    "int64": np.int64,
    "shape": np.int64,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "fp8e4m3": ml_dtypes.float8_e4m3fn,
    "fp8e5m2": ml_dtypes.float8_e5m2,
    "fp6e2m3": ml_dtypes.float6_e2m3fn,
    "fp6e3m2": ml_dtypes.float6_e3m2fn,
    "fp4e2m1": ml_dtypes.float4_e2m1fn,
    "fp8ue8m0": ml_dtypes.float8_e8m0fnu,
    "mxint8": np.int8,
}
BLOCK_SIZE = 32
FLOATS = ("fp16", "bf16", "fp32", "fp8e4m3", "fp8e5m2")


def as_array(type: str, values: ArrayLike) -> Array:
    """Integers wrap to the type, and floats round to it."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values).astype(DTYPES[type], order="C", copy=False)


@dataclass(eq=False)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    values: Array | None = None  # of an input, a constant or a variable
    variable: bool = False
    unranked: bool = False  # the file leaves its shape to be inferred
    stored_at: tuple[int, int] | None = None  # offset and size of a constant kept outside the flatbuffer
    scales: "Tensor | None" = None  # of a block-scaled tensor, whose `type` is that of its values

    def scale(self, scales: Array | None = None) -> "Tensor":
        """Makes it block-scaled."""
        shape = (*self.shape[:-1], self.shape[-1] // BLOCK_SIZE)
        self.scales = Tensor(f"{self.name}_scale", "fp8ue8m0", shape, scales)
        return self


def with_scales(tensors: Sequence[Tensor]) -> list[Tensor]:
    """One for each buffer or file."""
    return [part for tensor in tensors for part in (tensor, tensor.scales) if part]


@dataclass(eq=False)
class Op:
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attributes: dict[str, Any]  # by their names in the schema; a sub-graph is a Graph


Operand = Tensor | Sequence[int] | float


@dataclass(eq=False)
class Graph:
    """The main graph, or a sub-graph of COND_IF or WHILE_LOOP."""

    tensors: list[Tensor] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    draft: bool = False  # it is labelled as the 1.1 draft, not as 1.0

    def tensor(self, type: str, shape: Sequence[int], values: Array | None = None) -> Tensor:
        self.tensors.append(Tensor(f"t{len(self.tensors)}", type, tuple(map(int, shape)), values))
        return self.tensors[-1]

    def input(self, type: str, values: ArrayLike) -> Tensor:
        array = as_array(type, values)
        self.inputs.append(self.tensor(type, array.shape, array))
        return self.inputs[-1]

    def parameter(self, type: str, shape: Sequence[int]) -> Tensor:
        """An input without values, as a sub-graph has."""
        self.inputs.append(self.tensor(type, shape))
        return self.inputs[-1]

    def const(self, type: str, values: ArrayLike) -> Tensor:
        array = as_array(type, values)
        tensor = self.tensor(type, array.shape, array)
        self.add("CONST_SHAPE" if type == "shape" else "CONST", [], [tensor])
        return tensor

    def variable(self, type: str, values: ArrayLike) -> Tensor:
        """Any operator may read it."""
        array = as_array(type, values)
        tensor = self.tensor(type, array.shape, array)
        tensor.variable = True
        return tensor

    def write(self, variable: Tensor, value: Tensor) -> None:
        self.add("IDENTITY", [value], [variable])

    def output(self, *tensors: Tensor) -> "Graph":
        self.outputs += tensors
        return self

    def add(self, name: str, inputs: list[Tensor], outputs: list[Tensor], **attributes: Any) -> None:
        """Adds an operator exactly as given."""
        self.ops.append(Op(name, inputs, outputs, attributes))

    def op(
        self,
        name: str,
        *operands: Operand,
        type: str | None = None,
        shape: Sequence[int] | None = None,
        **attributes: Any,
    ) -> Tensor:
        """Adds an operator with one result. Zero points, MUL's shift and PAD's value are 0 if left out.

        CAST and RESCALE need the result's `type`. signatures.py has the attributes' defaults."""
        inputs = self._operands(name, operands, type, attributes)
        attributes = signatures.default_attributes(name, inputs) | attributes
        type = type or signatures.result_type(name, inputs, attributes)
        result = self.tensor(
            type, signatures.result_shape(name, inputs, attributes) if shape is None else shape
        )
        self.add(name, inputs, [result], **attributes)
        return result

    def fft(self, *inputs: Tensor, **attributes: Any) -> list[Tensor]:
        """RFFT2D of one input, FFT2D of two."""
        n, h, w = inputs[0].shape
        real = len(inputs) == 1
        results = [self.tensor("fp32", (n, h, w // 2 + 1 if real else w)) for _ in range(2)]
        self.add("RFFT2D" if real else "FFT2D", list(inputs), results, **attributes)
        return results

    def cond_if(
        self, condition: Tensor, inputs: list[Tensor], then: "Graph", otherwise: "Graph"
    ) -> list[Tensor]:
        results = [self.tensor(t.type, t.shape) for t in then.outputs]
        self.add("COND_IF", [condition, *inputs], results, then_graph=then, else_graph=otherwise)
        return results

    def while_loop(self, inputs: list[Tensor], condition: "Graph", body: "Graph") -> list[Tensor]:
        results = [self.tensor(t.type, t.shape) for t in inputs]
        self.add("WHILE_LOOP", inputs, results, cond_graph=condition, body_graph=body)
        return results

    def input_values(self) -> list[Array]:
        inputs = with_scales(self.inputs)
        return [np.zeros(t.shape, DTYPES[t.type]) if t.values is None else t.values for t in inputs]

    def _operands(
        self, name: str, given: Sequence[Operand], result_type: str | None, attributes: dict[str, Any]
    ) -> list[Tensor]:
        tensors = [x for x in given if isinstance(x, Tensor)]
        scalars = signatures.scalar_operands(name, tensors, result_type, attributes)
        inputs = []
        for i, x in enumerate([*given, *(0 for position in scalars if position >= len(given))]):
            if isinstance(x, Tensor):
                inputs.append(x)
            elif isinstance(x, Sequence):
                inputs.append(self.const("shape", x))
            elif i in scalars:
                inputs.append(self.const(scalars[i], [x]))
            else:  # an operand to broadcast
                inputs.append(self.const(tensors[-1].type, np.full((1,) * len(tensors[-1].shape), x)))
        return inputs
