"""The 1.1 draft and open shapes, where Arm's generator does not reach: it makes one operator at a time."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from trees import block, graph, op, shape_value, tensor

from tosa_kit import jit

SCALED = {"scale_type": "FP8UE8M0", "block_shape": "BLOCK_SHAPE_32"}


def flatten():
    """[?, ?, 2] becomes [a * b, 2] by way of shape operators, and is summed over its rows."""
    tensors = [
        tensor("x", "INT32", [-1, -1, 2]),
        *(shape_value(name, 1) for name in ("a", "b", "rows")),
        shape_value("two", [2]),
        shape_value("new", 2),
        tensor("flat", "INT32", [], is_unranked=True),
        tensor("y", "INT32", [-1, -1]),
    ]
    ops = [
        op("DIM", "x", "a", axis=0),
        op("DIM", "x", "b", axis=1),
        op("MUL_SHAPE", "a b", "rows"),
        op("CONCAT_SHAPE", "rows two", "new"),
        op("RESHAPE", "x new", "flat"),
        op("REDUCE_SUM", "flat", "y", axis=1),
    ]
    return graph("1.1", block(tensors, ops))


@pytest.mark.parametrize("shape", [(1, 1, 2), (3, 5, 2)])
def test_shapes_come_from_the_input_files(disk, shape):
    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    assert disk.run(flatten(), x=x)["y"].tolist() == x.reshape(-1, 2).sum(1, keepdims=True).tolist()


def test_shapes_come_from_the_flag(disk):
    for argument in ("x=8x3x2", "8x3x2"):
        assert disk.report(flatten(), "--shape", argument)["outputs"][0]["shape"] == [24, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "shape of input x is open; give its file, or --shape x="),
        (["--shape", "x=8x3x4"], r"input x is \[\?, \?, 2\], and cannot be \[8, 3, 4\]"),
        (["--shape", "x=0x3x2"], "cannot be"),
        (["--shape", "z=8x3x2"], "no input named 'z'"),
        (["--shape", "x=8xx3"], "not of the form"),
    ],
)
def test_wrong_shapes(disk, flags, message):
    disk.assert_fails(flatten(), 3, message, *flags)


def test_python_compiles_each_shape_once(disk):
    script = f"""
import numpy as np, tosa_jit
program = tosa_jit.compile({str(disk.write(flatten()))!r})
for batch in (1, 3, 1, 3):
    assert program(np.ones((batch, 2, 2), np.int32)).tolist() == [[2]] * 2 * batch
assert len(program._programs) == 2
fixed = tosa_jit.compile({str(disk.write(flatten()))!r}, shapes={{"x": (4, 1, 2)}})
assert fixed.outputs[0].shape == (4, 1)
"""
    package = Path(__file__).parents[2] / "lib/python"
    environment = os.environ | {"PYTHONPATH": str(package), "TOSA_JIT_LIBRARY": str(jit.LIBRARY)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_open_shapes_pass_through_control_flow(disk):
    def open_block(name, operator):
        return block([tensor(n, "INT32", [-1]) for n in "xy"], [op(operator, "x", "y")], name=name)

    main = open_block("main", "ABS")
    main["tensors"].append(tensor("c", "BOOL", []))
    main |= {"operators": [op("COND_IF", "c x", "y", then_graph="a", else_graph="b")], "inputs": ["c", "x"]}
    tree = graph("1.0", main, open_block("a", "ABS"), open_block("b", "CLZ"))
    assert disk.run(tree, c=np.bool_(True), x=np.int32([-1, 2, -3]))["y"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "a", "b", "message"),
    [
        ("DIV_FLOOR_SHAPE", 1, 0, "1 is divided by 0"),
        ("MOD_SHAPE", -1, 2, "-1 is divided by 2"),
        ("ADD_SHAPE", 2**31 - 1, 1, "does not fit a shape"),
        ("EXP2_SHAPE", 31, None, "2 to the power 31"),
        ("LOG2_CEIL_SHAPE", 0, None, "an entry is 0"),
    ],
)
def test_shape_arithmetic_is_checked(disk, name, a, b, message):
    tensors = [shape_value("a", [a]), shape_value("b", [b or 0]), shape_value("y", 1)]
    tree = graph("1.1", block(tensors, [op(name, "a" if b is None else "a b", "y")], inputs="", outputs=""))
    disk.assert_fails(tree, 1, message)


def test_block_scaled_tensors_keep_their_scales(disk):
    """Quantized, sliced, passed through a branch, and restored. Each block's values fit fp4e2m1 exactly."""
    x = np.float32([1, -3, 0.5, 6] * 8) * np.float32([2**-20, 1, 2**30])[:, None]

    def scaled(name, size):
        return tensor(name, "FP4E2M1", [size], **SCALED)

    branch = block([scaled("x", 64), scaled("y", 64)], [op("REVERSE", "x", "y")], name="branch")
    tensors = [tensor("x", "FP32", [96]), scaled("all", 96), scaled("part", 64), scaled("turned", 64)]
    tensors += [shape_value("start", [32]), shape_value("size", [64]), tensor("y", "FP32", [64])]
    ops = [
        op("CAST", "x", "all"),
        op("SLICE", "all start size", "part"),
        op("COND_IF", "c part", "turned", then_graph="branch", else_graph="branch"),
        op("CAST", "turned", "y"),
    ]
    main = block([*tensors, tensor("c", "BOOL", [], np.bool_(True))], ops, outputs="y part")
    results = disk.run(graph("1.1", main, branch), x=x.ravel())
    assert results["y"].tolist() == x[1:].ravel()[::-1].tolist()
    assert results["part_scale"].view(np.uint8).tolist() == [127, 157]
    assert results["part"].tolist() == [0xD2, 0x71] * 16
