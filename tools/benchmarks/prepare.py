"""Makes a network's case folder, and in its peers/ folder the same network in every peer's format."""

import importlib
import json
import math
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.tools import flatbuffer_utils
from onnxruntime import quantization

from . import variants
from .cases import Array, read_arrays, read_desc, record_reference, write_desc
from .catalog import Network
from .onnx_to_tflite import TYPES, attributes, convert, static_shapes, tflite_input
from .workspace import Workspace, run


def save_inputs(case: Path, inputs: list[Array]) -> None:
    for i, array in enumerate(inputs):
        np.save(case / f"input-{i}.npy", array)


def describe_graph(work: Workspace, case: Path) -> None:
    """Writes desc.json for model.tosa, with the names that Arm's translator finds in it."""
    text = run(work.arm_tool("tosa-translate"), "--deserialize", case / "model.tosa")
    signature = next(line for line in text.splitlines() if "func.func" in line)
    write_desc(case, *(re.findall(r'tensor_name = "([^"]*)"', side) for side in signature.split("->")))


def case_from_tflite(work: Workspace, model: Path, inputs: list[Array], case: Path) -> None:
    """Arm's converter and translator disagree on MLIR's text, so the graph passes between them as bytecode."""
    case.mkdir(exist_ok=True)
    converter, bytecode = work.program("peers", "tosa-converter-for-tflite"), case / "model.mlirbc"
    run(converter, model, "--text", "-o", case / "model.mlir")
    run(converter, model, "--bytecode", "-o", bytecode)
    run(
        work.arm_tool("tosa-opt"),
        "--tosa-attach-target=specification_version=1.0 profiles=pro_int,pro_fp extensions=int16,doubleround",
        f"--tosa-serialize=tosa-flatbuffer-filename={case / 'model.tosa'}",
        *(bytecode, "-o", "/dev/null"),
    )
    bytecode.unlink()
    save_inputs(case, inputs)
    describe_graph(work, case)


def add_tflite(peers: Path, inputs: list[Array], int8_weights: bool = False) -> list[Array]:
    """Converts model.onnx, and returns the new model's inputs."""
    convert(peers / "model.onnx", inputs, peers / "model.tflite", int8_weights)
    inputs = [tflite_input(x) for x in inputs]
    np.savez(peers / "tflite-inputs.npz", *inputs)
    return inputs


def build_layers(work: Workspace, network: Network, case: Path, peers: Path) -> list[Array]:
    """Runs the shared layer builder, which writes TOSA 0.80 and ONNX. Returns the TFLite model's inputs."""
    sys.path.append(str(work.shared / "networks"))
    script = importlib.import_module("make_networks")
    script.write(
        case.parent, case.name, script.NETWORKS.get(network.name) or getattr(variants, network.source)
    )
    (case / "model.onnx").replace(peers / "model.onnx")
    inputs = [np.load(case / "input-onnx.npy")]
    (case / "input-onnx.npy").unlink()
    (case / "input.npy").replace(case / "input-0.npy")
    np.savez(peers / "onnx-inputs.npz", *inputs)
    return add_tflite(peers, inputs)


def from_script(work: Workspace, network: Network, case: Path, peers: Path) -> None:
    inputs = build_layers(work, network, case, peers)
    desc = read_desc(case)
    write_desc(case, desc["ifm_name"], desc["ofm_name"])
    for i, array in enumerate(np.load(work.shared / f"networks/expected/{network.name}.npz").values()):
        np.save(case / f"expected-{i}.npy", array)
    # Neither IREE nor today's reference model reads TOSA 0.80.
    case_from_tflite(work, peers / "model.tflite", inputs, peers / "tosa-1.0")


def from_variant(work: Workspace, network: Network, case: Path, peers: Path) -> None:
    case_from_tflite(work, peers / "model.tflite", build_layers(work, network, case, peers), case)
    record_reference(work, case)


def read_trained(path: Path) -> Any:
    """With a batch size of 1."""
    model = flatbuffer_utils.read_model(str(path))
    for tensor in model.subgraphs[0].tensors:
        tensor.shapeSignature = None
    for buffer in model.buffers:
        if buffer.data is not None and not len(buffer.data):  # written back, it would count as a constant
            buffer.data = None
    return model


def widen_weights(model: Any) -> None:
    """A float model's int8 weights make LiteRT round its activations to int8 too, where TOSA computes in fp32."""
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == TYPES["int8"]:
            buffer = model.buffers[tensor.buffer]
            buffer.data = (buffer.data.view("i1") * tensor.quantization.scale).view("u1")
            tensor.type, tensor.quantization = TYPES["float32"], None


def unsign_activations(path: Path) -> None:
    """On x86, ONNX Runtime has its fast integer kernels for uint8 activations only."""
    model = onnx.load(path)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type.endswith("uantizeLinear") and node.input[0] not in constants:
            zero = unsigned(onnx.numpy_helper.to_array(constants[node.input[2]]))
            node.input[2] = f"{node.output[0]}/zero"
            graph.initializer.append(onnx.numpy_helper.from_array(zero, node.input[2]))
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    del graph.value_info[:]
    onnx.save(model, path)


def unsigned(array: Array) -> Array:
    return np.asarray(array.astype("i2") + 128).astype("u1")


def from_keras(work: Workspace, network: Network, case: Path, peers: Path) -> None:
    path = case / "exported.tflite"
    run(work.program("tensorflow"), "-m", "benchmarks.export_keras", network.source, network.dtype, path)
    from_model(work, read_trained(path), case, peers)
    path.unlink()


def from_tflite(work: Workspace, network: Network, case: Path, peers: Path) -> None:
    from_model(work, read_trained(work.shared / f"models/{network.source}.tflite"), case, peers)


def from_model(work: Workspace, model: Any, case: Path, peers: Path) -> None:
    graph = model.subgraphs[0]
    flatbuffer_utils.write_model(model, str(peers / "model.tflite"))
    first, random = graph.tensors[graph.inputs[0]], np.random.default_rng(1)
    int8 = first.type == TYPES["int8"]
    inputs = [random.integers(-128, 128, first.shape, "i1") if int8 else random.random(first.shape, "f4")]
    case_from_tflite(work, peers / "model.tflite", inputs, case)
    record_reference(work, case)
    if not int8:
        widen_weights(model)
        flatbuffer_utils.write_model(model, str(peers / "model.tflite"))
    np.savez(peers / "tflite-inputs.npz", *inputs)
    np.savez(peers / "onnx-inputs.npz", *(map(unsigned, inputs) if int8 else inputs))
    python = work.program("tensorflow")
    run(
        python,
        "-m",
        "tf2onnx.convert",
        "--opset=17",
        "--tflite",
        peers / "model.tflite",
        "--output",
        peers / "model.onnx",
    )
    if int8:
        unsign_activations(peers / "model.onnx")


def quantize_onnx(peers: Path, inputs: list[Array], transformer: bool) -> None:
    """Replaces the float model.onnx with int8 ones, made as ONNX Runtime's manual advises."""
    path = peers / "model.onnx"
    feeds = [{v.name: x for v, x in zip(onnx.load(path).graph.input, inputs, strict=True)}]

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Array] | None:
            return feeds.pop() if feeds else None

    if transformer:
        quantization.quantize_dynamic(
            path, peers / "dynamic.onnx", per_channel=True, op_types_to_quantize=["MatMul"]
        )
    kinds = ["MatMul"] if transformer else None
    quantization.quantize_static(
        path,
        path,
        Calibration(),
        op_types_to_quantize=kinds,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def name_global_pools(path: Path) -> None:
    """PyTorch exports them as ReduceMean, which ONNX Runtime does not quantise."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "ReduceMean":
            node.op_type = "GlobalAveragePool"
            del node.input[1:], node.attribute[:]
    onnx.save(model, path)


def from_torch(work: Workspace, network: Network, case: Path, peers: Path) -> None:
    run(work.program("export"), "-m", "benchmarks.export_torch", network.source, network.dtype, case)
    describe_graph(work, case)
    record_reference(work, case)
    name_global_pools(peers / "model.onnx")
    inputs = list(np.load(peers / "onnx-inputs.npz").values())
    transformer = any(node.op_type == "Softmax" for node in onnx.load(peers / "model.onnx").graph.node)
    if network.dtype != "i8":
        if network.dtype != "f16":  # XNNPACK has no fp16 kernels for x86
            add_tflite(peers, inputs)
    elif transformer:
        add_tflite(peers, inputs, int8_weights=True)
        quantize_onnx(peers, inputs, transformer)
    else:
        quantize_onnx(peers, inputs, transformer)
        add_tflite(peers, inputs)


def count_macs(path: Path) -> int:
    """Multiply-adds of the convolutions and matrix products, done the direct way."""
    model = onnx.load(path)
    shapes, total = static_shapes(model), 0
    for node in model.graph.node:
        if node.op_type in ("Conv", "MatMul", "Gemm"):
            a, b = (shapes[name] for name in node.input[:2])
            depth = (
                math.prod(b[1:]) if node.op_type == "Conv" else a[0 if attributes(node).get("transA") else -1]
            )
            total += depth * math.prod(shapes[node.output[0]])
    return total


def prepare(work: Workspace, network: Network, case: Path) -> None:
    """The folder appears only when it is whole."""
    make = {
        "script": from_script,
        "variant": from_variant,
        "tflite": from_tflite,
        "keras": from_keras,
        "torch": from_torch,
    }[network.origin]
    case.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work.folder) as scratch:
        draft = Path(scratch) / network.name
        peers = draft / "peers"
        peers.mkdir(parents=True)
        make(work, network, draft, peers)
        if not (peers / "expected.npy").exists():
            np.save(peers / "expected.npy", read_arrays(draft, "expected_result_file")[0])
        (draft / "desc.json").write_text(
            json.dumps(read_desc(draft) | {"macs": count_macs(peers / "model.onnx")}, indent=2)
        )
        shutil.move(draft, case)
