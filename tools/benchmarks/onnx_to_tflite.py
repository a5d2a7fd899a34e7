"""Rewrites the benchmark's ONNX models as TFLite models, as TensorFlow's converter would have written them.

Images become NHWC, activations fuse into their layers, and quantise-dequantise pairs become int8 tensors.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tfl
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Quantization = tuple[Array, Array, int]  # scales, zero points, axis
TYPES = {"float32": tfl.TensorType.FLOAT32, "int32": tfl.TensorType.INT32, "int8": tfl.TensorType.INT8}
TO_NHWC, TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


def signed(array: Array) -> Array:
    return (array.astype("i2") - 128).astype("i1") if array.dtype == "u1" else array


def tflite_input(array: Array) -> Array:
    """An ONNX model's input as the converted model takes it."""
    return signed(np.ascontiguousarray(array.transpose(TO_NHWC)) if array.ndim == 4 else array)


def static_shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    """The shape of each value, with an unknown batch size taken as 1."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    shapes = {v.name: [d.dim_value or 1 for d in v.type.tensor_type.shape.dim] for v in values}
    return shapes | {t.name: list(t.dims) for t in graph.initializer}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


class Writer:
    """Builds a TFLite model from tensors and operators."""

    def __init__(self) -> None:
        self.graph = tfl.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model = tfl.ModelT(version=3, subgraphs=[self.graph], buffers=[tfl.BufferT()], operatorCodes=[])
        self.codes: list[str] = []

    def tensor(self, shape: list[int], quantization: Quantization | None = None, dtype: str = "") -> int:
        index = len(self.graph.tensors)
        tensor = tfl.TensorT(
            shape=shape, type=TYPES[dtype or ("int8" if quantization else "float32")], name=f"t{index}"
        )
        if quantization:
            scale, zero, axis = quantization
            zero = np.broadcast_to(signed(zero).ravel(), scale.size).astype("i8")
            tensor.quantization = tfl.QuantizationParametersT(
                scale=scale.ravel(), zeroPoint=zero, quantizedDimension=axis if scale.size > 1 else 0
            )
        self.graph.tensors.append(tensor)
        return index

    def constant(self, array: Array, quantization: Quantization | None = None) -> int:
        array = array.astype("i4") if array.dtype == "i8" else array
        index = self.tensor(list(array.shape), quantization, array.dtype.name)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(tfl.BufferT(data=np.frombuffer(array.tobytes(), "u1")))
        return index

    def shape(self, x: int) -> list[int]:
        return list(self.graph.tensors[x].shape)

    def like(self, x: int, shape: list[int]) -> int:
        """A new tensor with the type and quantisation of x."""
        index = self.tensor(shape)
        new, old = self.graph.tensors[index], self.graph.tensors[x]
        new.type, new.quantization = old.type, old.quantization
        return index

    def op(self, code: str, inputs: list[int], output: int, options: str = "", **fields: Any) -> int:
        if code not in self.codes:
            number = getattr(tfl.BuiltinOperator, code)
            self.codes.append(code)
            self.model.operatorCodes.append(
                tfl.OperatorCodeT(deprecatedBuiltinCode=min(number, 127), builtinCode=number)
            )
        operator = tfl.OperatorT(opcodeIndex=self.codes.index(code), inputs=inputs, outputs=[output])
        if options:
            operator.builtinOptionsType = getattr(tfl.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(tfl, f"{options}OptionsT")(**fields)
        self.graph.operators.append(operator)
        return output

    def reshape(self, x: int, shape: list[int]) -> int:
        return self.op("RESHAPE", [x, self.constant(np.array(shape))], self.like(x, shape))

    def transpose(self, x: int, order: list[int]) -> int:
        shape = self.shape(x)
        moved = [axis for axis in order if shape[axis] > 1]
        result = [shape[axis] for axis in order]
        if moved == sorted(moved):
            return self.reshape(x, result)
        return self.op("TRANSPOSE", [x, self.constant(np.array(order))], self.like(x, result))

    def binary(self, code: str, a: int, b: int) -> int:
        shape = list(np.broadcast_shapes(self.shape(a), self.shape(b)))
        return self.op(code.upper(), [a, b], self.tensor(shape), code)


class Converter(Writer):
    """A method for each ONNX operator, named after it."""

    def __init__(self, model: onnx.ModelProto, int8_weights: bool) -> None:
        super().__init__()
        self.int8_weights = int8_weights
        self.shapes = static_shapes(model)
        self.arrays = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self.scales: dict[str, Quantization] = {}  # of quantised constants
        self.plain: dict[str, int] = {}  # values held in ONNX's axis order
        self.images: dict[str, int] = {}  # values held as NHWC
        self.users: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        self.absorbed: set[str] = set()
        for node in model.graph.node:
            for name in node.input:
                self.users[name].append(node)

    def value(self, name: str) -> int:
        if name not in self.plain:
            held = self.images.get(name)
            self.plain[name] = (
                self.constant(self.arrays[name]) if held is None else self.transpose(held, TO_NCHW)
            )
        return self.plain[name]

    def image(self, name: str) -> int:
        if name not in self.images:
            self.images[name] = self.transpose(self.value(name), TO_NHWC)
        return self.images[name]

    def weights(self, name: str, order: list[int]) -> int:
        quantization = self.scales.get(name)
        if quantization:
            quantization = (*quantization[:2], order.index(quantization[2] % len(order)))
        return self.constant(self.arrays[name].transpose(order), quantization)

    def quantization(self, node: onnx.NodeProto) -> Quantization:
        return self.arrays[node.input[1]], self.arrays[node.input[2]], attributes(node).get("axis", 0)

    def absorb(self, name: str, *kinds: str) -> onnx.NodeProto | None:
        """The value's only user, if it is of one of these kinds; that node is then not converted by itself."""
        if len(self.users[name]) != 1 or self.users[name][0].op_type not in kinds:
            return None
        self.absorbed.add(self.users[name][0].output[0])
        return self.users[name][0]

    def layer_output(self, name: str, nhwc: bool, fuses: bool = True) -> tuple[int, int]:
        """The output of a layer, after the activation and quantisation that follow it; and that activation."""
        shape, activation = self.shapes[name], tfl.ActivationFunctionType.NONE
        if fuses and (clip := self.absorb(name, "Relu", "Clip")):
            name = clip.output[0]
            activation = getattr(tfl.ActivationFunctionType, "RELU" if clip.op_type == "Relu" else "RELU6")
        if quantize := self.absorb(name, "QuantizeLinear"):
            name = quantize.output[0]
        index = self.tensor(
            [shape[i] for i in TO_NHWC] if nhwc else shape, quantize and self.quantization(quantize)
        )
        (self.images if nhwc else self.plain)[name] = index
        return index, activation

    def window(self, node: onnx.NodeProto, kernel: list[int]) -> tuple[int, dict[str, Any]]:
        """The input and the options of a sliding window. Padding other than TensorFlow's SAME needs a PAD."""
        x, strides = self.image(node.input[0]), attributes(node).get("strides", [1, 1])
        top, left, bottom, right = attributes(node).get("pads", [0] * 4)
        n, h, w, c = self.shape(x)
        same = [
            max((-(-size // s) - 1) * s + k - size, 0)
            for size, k, s in zip((h, w), kernel, strides, strict=True)
        ]
        is_same = [top, left, top + bottom, left + right] == [same[0] // 2, same[1] // 2, *same]
        if not is_same and top + left + bottom + right:
            pads = self.constant(np.array([[0, 0], [top, bottom], [left, right], [0, 0]]))
            x = self.op("PAD", [x, pads], self.like(x, [n, h + top + bottom, w + left + right, c]), "Pad")
        padding = tfl.Padding.SAME if is_same else tfl.Padding.VALID
        return x, {"padding": padding, "strideH": strides[0], "strideW": strides[1]}

    def on_quantizelinear(self, node: onnx.NodeProto) -> None:
        held = self.images if node.input[0] in self.images else self.plain
        x = held[node.input[0]]
        if not self.graph.tensors[x].quantization:
            x = self.op("QUANTIZE", [x], self.tensor(self.shape(x), self.quantization(node)))
        held[node.output[0]] = x

    def on_dequantizelinear(self, node: onnx.NodeProto) -> None:
        source, result = node.input[0], node.output[0]
        if source in self.arrays:
            zero = self.arrays[node.input[2]] if len(node.input) > 2 else np.zeros(1, "i1")
            self.arrays[result] = self.arrays[source]
            self.scales[result] = self.arrays[node.input[1]], zero, attributes(node).get("axis", 0)
        else:
            held = self.images if source in self.images else self.plain
            held[result] = held[source]

    def on_conv(self, node: onnx.NodeProto) -> None:
        x, options = self.window(node, list(self.arrays[node.input[1]].shape[2:]))
        output, options["fusedActivationFunction"] = self.layer_output(node.output[0], True)
        bias = self.weights(node.input[2], [0])
        if attributes(node).get("group", 1) > 1:
            inputs = [x, self.weights(node.input[1], [1, 2, 3, 0]), bias]
            self.op("DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", depthMultiplier=1, **options)
        else:
            self.op("CONV_2D", [x, self.weights(node.input[1], TO_NHWC), bias], output, "Conv2D", **options)

    def on_maxpool(self, node: onnx.NodeProto) -> None:
        height, width = attributes(node)["kernel_shape"]
        x, options = self.window(node, [height, width])  # zero padding is harmless after a ReLU
        output = self.images[node.output[0]] = self.like(x, [self.shapes[node.output[0]][i] for i in TO_NHWC])
        self.op("MAX_POOL_2D", [x], output, "Pool2D", filterHeight=height, filterWidth=width, **options)

    def on_globalaveragepool(self, node: onnx.NodeProto) -> None:
        output, _ = self.layer_output(node.output[0], True, fuses=False)
        self.op(
            "MEAN",
            [self.image(node.input[0]), self.constant(np.array([1, 2]))],
            output,
            "Reducer",
            keepDims=True,
        )

    def on_add(self, node: onnx.NodeProto) -> None:
        nhwc = any(name in self.images for name in node.input)
        inputs = [self.image(name) if nhwc else self.value(name) for name in node.input]
        output, activation = self.layer_output(node.output[0], nhwc)
        self.op(node.op_type.upper(), inputs, output, node.op_type, fusedActivationFunction=activation)

    on_mul = on_add

    def dense(self, x: str, weights: str, order: list[int], bias: str | None, result: str) -> None:
        if self.int8_weights:
            matrix = self.arrays[weights].transpose(order)
            steps = np.abs(matrix).max(axis=1) / np.float32(127)
            packed = self.constant(
                np.rint(matrix / steps[:, None]).astype("i1"), (steps, np.zeros(1, "i1"), 0)
            )
        else:
            packed = self.weights(weights, order)
        inputs = [self.value(x), packed, self.weights(bias, [0]) if bias else -1]
        output, activation = self.layer_output(result, False)
        self.op(
            "FULLY_CONNECTED",
            inputs,
            output,
            "FullyConnected",
            keepNumDims=True,
            fusedActivationFunction=activation,
        )

    def on_gemm(self, node: onnx.NodeProto) -> None:
        order = [0, 1] if attributes(node).get("transB") else [1, 0]
        self.dense(node.input[0], node.input[1], order, next(iter(node.input[2:]), None), node.output[0])

    def on_matmul(self, node: onnx.NodeProto) -> None:
        (a, b), result = node.input, node.output[0]
        if b not in self.arrays:
            self.op(
                "BATCH_MATMUL",
                [self.value(a), self.value(b)],
                self.layer_output(result, False)[0],
                "BatchMatMul",
            )
        elif add := self.absorb(result, "Add"):
            self.dense(a, b, [1, 0], next(name for name in add.input if name != result), add.output[0])
        else:
            self.dense(a, b, [1, 0], None, result)

    def on_layernormalization(self, node: onnx.NodeProto) -> None:
        x, gain, bias = (self.value(name) for name in node.input)
        shape = self.shape(x)
        row, axis = [*shape[:-1], 1], self.constant(np.array([len(shape) - 1]))
        centred = self.binary(
            "Sub", x, self.op("MEAN", [x, axis], self.tensor(row), "Reducer", keepDims=True)
        )
        squares = self.binary("Mul", centred, centred)
        variance = self.op("MEAN", [squares, axis], self.tensor(row), "Reducer", keepDims=True)
        epsilon = self.constant(np.array([attributes(node).get("epsilon", 1e-5)], "f4"))
        inverse = self.op("RSQRT", [self.binary("Add", variance, epsilon)], self.tensor(row))
        scaled = self.binary("Mul", self.binary("Mul", centred, inverse), gain)
        self.plain[node.output[0]] = self.binary("Add", scaled, bias)

    def on_softmax(self, node: onnx.NodeProto) -> None:
        self.op(
            "SOFTMAX",
            [self.value(node.input[0])],
            self.layer_output(node.output[0], False)[0],
            "Softmax",
            beta=1.0,
        )

    def on_gelu(self, node: onnx.NodeProto) -> None:
        self.op("GELU", [self.value(node.input[0])], self.layer_output(node.output[0], False)[0], "Gelu")

    def on_reshape(self, node: onnx.NodeProto) -> None:
        self.plain[node.output[0]] = self.reshape(self.value(node.input[0]), self.shapes[node.output[0]])

    on_squeeze = on_reshape

    def on_transpose(self, node: onnx.NodeProto) -> None:
        self.plain[node.output[0]] = self.transpose(self.value(node.input[0]), attributes(node)["perm"])

    def on_gather(self, node: onnx.NodeProto) -> None:
        inputs, axis = [self.value(name) for name in node.input], attributes(node).get("axis", 0)
        self.op("GATHER", inputs, self.layer_output(node.output[0], False)[0], "Gather", axis=axis)

    def on_concat(self, node: onnx.NodeProto) -> None:
        inputs, axis = [self.value(name) for name in node.input], attributes(node)["axis"]
        self.op(
            "CONCATENATION", inputs, self.layer_output(node.output[0], False)[0], "Concatenation", axis=axis
        )

    def cut(self, source: str, axis: int, first: int, result: str) -> None:
        shape = self.shapes[result]
        if source in self.arrays:
            self.arrays[result] = self.arrays[source].take(range(first, first + shape[axis]), axis)
            return
        x, start = self.value(source), np.zeros(len(shape), "i4")
        start[axis] = first
        inputs = [x, self.constant(start), self.constant(np.array(shape))]
        self.plain[result] = self.op("SLICE", inputs, self.like(x, shape))

    def on_slice(self, node: onnx.NodeProto) -> None:
        first, _, axis = (self.arrays[name].item() for name in node.input[1:4])
        self.cut(node.input[0], axis, first, node.output[0])


def convert(source: Path, inputs: list[Array], target: Path, int8_weights: bool = False) -> None:
    """int8_weights gives a float model's dense layers LiteRT's dynamic-range quantisation."""
    model = onnx.load(source)
    converter = Converter(model, int8_weights)
    for declared, array in zip(model.graph.input, map(tflite_input, inputs), strict=True):
        quantization = (
            converter.quantization(converter.users[declared.name][0]) if array.dtype == "i1" else None
        )
        index = converter.tensor(list(array.shape), quantization, array.dtype.name)
        (converter.images if array.ndim == 4 else converter.plain)[declared.name] = index
        converter.graph.inputs.append(index)
    for node in model.graph.node:
        if node.output[0] not in converter.absorbed:
            getattr(converter, f"on_{node.op_type.lower()}")(node)
    converter.graph.outputs = [
        (converter.plain | converter.images)[output.name] for output in model.graph.output
    ]
    flatbuffer_utils.write_model(converter.model, str(target))
