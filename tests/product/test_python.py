"""The Python package, as its wheel installs it. With $TOSA_JIT_LIBRARY set, the source tree is tested instead."""

import gc
import importlib
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import samples
from samples import EXAMPLE, ROOT, X, code_blocks, identity
from tosa_tools import tosa_reference_model as arm

from tosa_kit.files import flatbuffer
from tosa_kit.graph import Graph


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The folder that holds the package."""
    if "TOSA_JIT_LIBRARY" in os.environ:
        return ROOT / "lib/python"
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, ROOT], check=True
    )
    return folder


@pytest.fixture(scope="session")
def tj(site):
    sys.path.insert(0, str(site))
    importlib.import_module("tosa_jit.reference_model")
    return sys.modules["tosa_jit"]


@pytest.fixture
def build(tj):
    return lambda graph, **options: tj.compile(flatbuffer(graph), **options)


def python(site, *arguments, cwd):
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )


def test_the_wheel_has_the_command_and_hides_its_llvm(site, tmp_path):
    if "TOSA_JIT_LIBRARY" in os.environ:
        pytest.skip("no wheel was built")
    assert "1 passed" in subprocess.check_output(
        [site / "bin/tosa-jit", "conform", EXAMPLE], cwd=tmp_path, text=True
    )
    symbols = subprocess.check_output(["nm", "-Dj", site / "tosa_jit/libtosa_jit.so"], text=True)
    assert "tj_run" in symbols
    assert "llvm" not in symbols.lower()


def test_the_manual_s_examples_run(site):
    done = python(site, "-c", "\n".join(code_blocks("docs/python.md", "python")), cwd=ROOT)
    assert done.returncode == 0, done.stderr


def test_inputs_go_by_order_or_name(build):
    program = build(samples.difference())
    assert [str(tensor) for tensor in program.outputs] == ["delta (int32 [2, 3])", "size (int32 [2, 3])"]
    for delta, size in (
        program(X, 3 * X),
        program(right=3 * X, left=X),
        program.run({"left": X, "right": 3 * X}),
    ):
        assert np.array_equal(delta, -2 * X)
        assert np.array_equal(size, abs(2 * X))


def test_arrays_of_any_layout_give_the_same(build):
    program = build(identity())
    read_only = np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)
    for x in X.tolist(), X.astype(">i8"), np.asfortranarray(X), X[::-1].copy()[::-1], read_only:
        assert np.array_equal(program(x), X)
    assert build(identity("fp32", 0))(0.1) == np.float32(0.1)


@pytest.mark.parametrize(
    ("type", "inputs", "error", "words"),
    [
        ("int8", [X * 30], ValueError, r"150, at \[1, 1\]"),
        ("fp32", [X / 10], ValueError, "0.1"),
        ("fp16", [(X * 1e5).tolist()], ValueError, "100000"),
        ("int32", [X.T], ValueError, r"\[3, 2\]"),
        ("int32", [X.astype("f4")], TypeError, "float32"),
        ("bf16", [X.astype("f2")], TypeError, "float16"),
        ("int32", [X, X], TypeError, "2 inputs"),
        ("int32", X, TypeError, "ndarray"),
        ("int32", {"z": X}, KeyError, "z"),
    ],
)
def test_inputs_that_do_not_fit_are_named(build, type, inputs, error, words):
    with pytest.raises(error, match=words):
        build(identity(type)).run(inputs)


def test_outputs_may_be_the_caller_s(build):
    program, out = build(identity()), np.zeros_like(X)
    assert program.run([X], out=[out])[0] is out
    assert np.array_equal(out, X)
    for wrong in out, out.T, out.astype("i1"):
        with pytest.raises(ValueError, match="the array for y"):
            program.run([out], out=[wrong])


def test_exceptions_carry_the_diagnostics(tj, build, tmp_path):
    with pytest.raises(tj.InvalidGraphError) as caught:
        build(samples.invalid())
    error = pickle.loads(pickle.dumps(caught.value))
    assert [(d.operator, d.operator_index, d.tensor) for d in error.diagnostics] == [
        ("ABS", 0, "y"),
        ("CLZ", 1, "z"),
    ]
    program = build(samples.overflowing())
    with pytest.raises(tj.UnpredictableError, match="SUB"):
        program([-(2**31)], [1])
    assert program([5], [1])[0] == 4
    with pytest.raises(tj.CannotRunError, match="No such file"):
        tj.compile(tmp_path / "absent")


def test_intermediates_on_request(tj):
    program = tj.compile(EXAMPLE / "graph.json", keep_intermediates=True)
    assert {"edges", "gradient", "quarter"} <= {tensor.name for tensor in program.outputs}


def test_each_context_has_its_own_variables_and_outlives_its_program(build):
    program = build(samples.accumulator())
    first, second = program.new_context(), program.new_context()
    del program
    gc.collect()
    assert [first.run([[1, 2]])[0].tolist() for _ in range(2)] == [[11, 22], [12, 24]]
    second.set_variable("total", [0, 5])
    assert second.run([[1, 2]])[0].tolist() == [1, 7]
    first.reset_variables()
    assert first.get_variable("total").tolist() == [10, 20]


def test_threads_share_a_program(build):
    program = build(samples.difference())
    with ThreadPoolExecutor(8) as pool:
        deltas = list(pool.map(lambda i: program(X, X * i)[0], range(500)))
    assert all(np.array_equal(delta, X - X * i) for i, delta in enumerate(deltas))


def test_another_thread_can_cancel_since_the_gil_is_free(tj, build):
    context = build(samples.endless()).new_context()
    threading.Timer(0.1, context.cancel).start()
    with pytest.raises(tj.CannotRunError, match="cancel"):
        context.run([[True]])


def test_custom_operators_see_the_caller_s_own_memory(tj, build):
    g = Graph()
    y = g.tensor("int32", X.shape)
    g.add(
        "CUSTOM",
        [g.input("int32", X)],
        [y],
        domain_name="lab",
        operator_name="scale",
        implementation_attrs=b"\3",
    )
    program = build(g.output(y))
    with pytest.raises(tj.Error, match="scale"):
        program(X)

    def scale(inputs, outputs, attributes):
        assert np.shares_memory(inputs[0], X)
        outputs[0][...] = inputs[0] * attributes[0]

    program.context.set_custom("lab", "scale", scale)
    assert np.array_equal(program(X), 3 * X)
    program.context.set_custom("lab", "scale", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        program(X)


def test_a_forked_child_runs_and_compiles(build):
    big = np.arange(1 << 21, dtype=np.int32)
    program = build(samples.difference(big, big), threads=2)
    program(big, big)
    if (child := os.fork()) == 0:
        right = False
        try:
            right = np.array_equal(program(big, 2 * big)[1], big) and build(identity("int8", 0))(3) == 3
        finally:
            os._exit(not right)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "type", ["bool", "int8", "int16", "int32", "fp16", "bf16", "fp32", "fp8e4m3", "fp8e5m2"]
)
def test_reference_model_has_arm_s_array_conventions(tj, type):
    graph = identity(type)
    (x,) = graph.input_values()
    permuted_bits = x.view(f"u{x.itemsize}").T
    (want,), (got,) = (
        module.run(flatbuffer(graph), [permuted_bits])[0] for module in (arm, tj.reference_model)
    )
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def test_reference_model_has_arm_s_outcomes(tj):
    def outcome(module, graph, inputs=None):
        try:
            outputs, status = module.run(flatbuffer(graph), inputs or graph.input_values(), verbosity="NONE")
        except ValueError as error:
            return str(error)[:14]
        return status.name, status == module.GraphStatus.TOSA_VALID and [a.tolist() for a in outputs]

    stateful = [(samples.accumulator(),)] * 2
    for case in *stateful, (samples.overflowing(),), (samples.invalid(),), (identity(), [X[0]]):
        assert outcome(tj.reference_model, *case) == outcome(arm, *case)


def test_reference_model_compiles_a_graph_once(tj, monkeypatch):
    graph = flatbuffer(identity("int16", [1, 2, 3]))
    tj.reference_model.run(graph, [np.zeros(3, np.int16)])
    monkeypatch.setattr(tj.reference_model, "compile", None)
    assert tj.reference_model.run(bytearray(graph), [np.ones(3, np.int16)])[0][0].tolist() == [1, 1, 1]


def test_the_pytest_option_replaces_arm_s_module(site, tmp_path):
    (tmp_path / "conftest.py").write_text("import tosa_reference_model\n")
    (tmp_path / "test_it.py").write_text(
        "import tosa_reference_model as old\n"
        "from tosa_tools import tosa_reference_model as new\n"
        "def test_it():\n"
        "    assert old.__name__ == new.__name__ == 'tosa_jit.reference_model'\n"
    )
    plugin = ["-p", "tosa_jit_pytest"] if "TOSA_JIT_LIBRARY" in os.environ else []
    assert python(site, "-m", "pytest", *plugin, "--tosa-jit", cwd=tmp_path).returncode == 0
    assert python(site, "-m", "pytest", *plugin, cwd=tmp_path).returncode == 1
