"""Files that real exporters wrote, against the reference model, which gets them through Arm's translator."""

import importlib
import re
import tarfile

import numpy as np
import pytest
from mlir_tools import CONVERTER, GENERIC, LOCATIONS, arm, mlir_opt, pipe, ports, results, through_file

from tosa_kit import DTYPES, FLOATS, VALID, command, files, jit

pytestmark = pytest.mark.usefixtures("tosa_jit")
MODELS = [
    "ad01_int8",
    "kws_ref_model",
    "kws_ref_model_float32",
    "mobilenet_v2_quantized_1x3x224x224",
    "pretrainedResnet",
    "pretrainedResnet_quant",
    "vww_96_float",
    "vww_96_int8",
]


def reference(graph, text, folder):
    """The translator reads another LLVM's text only in generic form, and only a function named main."""
    for kind, tensors in [("Input", graph.inputs), ("Output", graph.outputs)]:
        for i, tensor in enumerate(tensors):
            tensor.name = f"Tosa{kind}_{i}"
    desc = files.write_case(graph, folder)
    generic = mlir_opt(re.sub(rb"func @\w+", b"func @main", text), GENERIC)
    (folder / "test.tosa").write_bytes(arm("tosa-translate", generic, "--serialize"))
    done = command.run_case(command.reference_model(), desc, folder)
    assert done.returncode == VALID, done.stderr
    return [np.load(folder / f"result-{i}.npy").view(DTYPES[t.type]) for i, t in enumerate(graph.outputs)]


def assert_agree(graph, got, want):
    for tensor, ours, theirs in zip(graph.outputs, got, want, strict=True):
        ours, theirs = ours.astype("f8"), theirs.astype("f8").reshape(ours.shape)
        tolerance = 1e-4 * np.abs(theirs).max() if tensor.type in FLOATS else 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def converted(shared, name):
    return through_file((shared / f"models/{name}.tflite").read_bytes(), CONVERTER, "--text")


def with_batch(text, batch):
    """The reference model needs every size written out."""
    return text.replace(b"<?x", b"<%dx" % batch).replace(b"dense<[-1, ", b"dense<[%d, " % batch)


def test_the_collected_graphs(shared, tmp_path, subtests):
    with tarfile.open(shared / "mlir/graphs.tar.xz") as archive:
        texts = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    assert len(texts) >= 118
    for name, text in texts.items():
        with subtests.test(name):
            graph = ports(text)
            if "softmax" in name:  # on inputs that are all alike, its last shift fails a REQUIRE
                graph.inputs[0].values *= 16
            want = reference(graph, text, tmp_path)
            for spelling in (text, mlir_opt(text, GENERIC, LOCATIONS)):
                assert_agree(graph, results(graph, spelling), want)


@pytest.mark.parametrize("name", MODELS)
def test_converted_models(shared, tosa_jit, tmp_path, name):
    text = converted(shared, name)
    for spelling in (text, mlir_opt(text, GENERIC, LOCATIONS)):
        assert_runs(tosa_jit, text, spelling, 1, tmp_path)


def with_open_batch(text):
    """For MobileNetV2, which was exported with a batch of 1. Its 1x3x3 tensors are weights."""
    text = re.sub(rb"<1x(?!3x3x|(1x)*[if])", b"<?x", text)
    return text.replace(b"dense<[1, 1000]>", b"dense<[-1, 1000]>")


@pytest.mark.parametrize("name", ["vww_96_int8", "mobilenet_v2_quantized_1x3x224x224"])
def test_one_mobilenet_file_runs_at_any_batch_size(shared, tosa_jit, tmp_path, monkeypatch, name):
    text = converted(shared, name)
    text = text if b"<?x" in text else with_open_batch(text)
    monkeypatch.setenv("TOSA_JIT_LIBRARY", str(jit.LIBRARY))
    monkeypatch.syspath_prepend(jit.ROOT / "lib/python")
    program = importlib.import_module("tosa_jit").compile(text)
    for batch in (1, 3, 8):
        x, want = assert_runs(tosa_jit, text, text, batch, tmp_path)
        assert len(np.unique(want.reshape(batch, -1), axis=0)) > batch // 2, "the rows must differ"
        from_c = pipe(x.tobytes(), tosa_jit.parent / "tests/any_batch", tmp_path / "model.mlir", str(batch))
        assert from_c == want.tobytes()
        np.testing.assert_array_equal(program(x), want.reshape(batch, -1), strict=True)


def assert_runs(tosa_jit, text, spelling, batch, folder):
    """Through the command. Returns the input and the reference model's output."""
    graph = ports(text, batch)
    (x,) = graph.inputs
    x.values[...] = np.random.default_rng(batch).uniform(
        *((0, 1) if x.type in FLOATS else (-128, 128)), x.shape
    )
    for row in range(1, batch):  # waves, since all noise looks alike to a trained network
        speeds = np.random.default_rng(row).uniform(0, 0.3, 3)
        x.values[row] = 127 * np.sin(np.tensordot(speeds, np.indices(x.shape[1:]), 1))
    want = reference(graph, with_batch(text, batch), folder)
    (folder / "model.mlir").write_bytes(spelling)
    pipe(b"", tosa_jit, "run", folder / "model.mlir", "-i", folder / f"{x.name}.npy", "-o", folder / "ours")
    assert_agree(graph, [np.load(path) for path in (folder / "ours").iterdir()], want)
    return x.values, want[0]
