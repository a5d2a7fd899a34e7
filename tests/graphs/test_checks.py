"""The rules that do not belong to one operator: structure, levels, precedence, and what differs by version."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from trees import block, graph, op, shape_value, tensor, unary


def ints(names, shape=(2,)):
    return [tensor(name, "INT32", shape) for name in names.split()]


def test_the_support_table_is_current(tosa_jit):
    table = subprocess.run([tosa_jit, "operators"], capture_output=True, text=True, check=True).stdout
    page = Path(__file__).parents[2] / "docs/support.md"
    assert page.read_text() == table, "run: build/tosa-jit operators > docs/support.md"


def test_operators_may_be_listed_in_any_order(disk):
    ops = [op("SUB", "b a", "y"), op("ADD", "a a", "b"), op("ABS", "x", "a")]
    assert disk.run(graph("1.0", block(ints("x a b y"), ops)), x=np.int32([-3, 4]))["y"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([op("ADD", "x y", "a"), op("ABS", "a", "y")], "depends on this operator's own result"),
        ([op("ABS", "x", "y"), op("CLZ", "x", "y")], "operator 1 .*y is also written by operator 0"),
        ([op("ABS", "a", "y")], "input a is never written"),
        ([op("ABS", "z", "y")], "input z is not declared"),
        ([op("ABS", "x", "a")], "output y of block main is never written"),
        ([op("ABS", "x", "y"), op("ABS", "y", "x")], "x is an input of the block"),
        ([op("ADD", "x", "y")], r"the number of inputs is 1, expected 2 \[WrongInputList\]"),
        ([op("CONST", "", "y")], "has no data"),
        ([op("WHILE_LOOP", "x", "y", cond_graph="c", body_graph="b")], 'no block named "c"'),
        ([op("WHILE_LOOP", "x", "y", cond_graph="main", body_graph="main")], "block main runs itself"),
    ],
)
def test_structure(disk, ops, message):
    disk.assert_fails(graph("1.0", block(ints("x a y"), ops)), 2, message)


def test_short_constant(disk):
    tree = graph("1.0", block([tensor("y", "INT32", [2], np.int32([1]))], [], inputs=""))
    disk.assert_fails(tree, 2, r"4 bytes too short for int32 \[2\]")


def nested(depth, uses=1):
    """Each block runs the next in both branches of `uses` operators."""
    flag = [tensor("x", "BOOL", [])]
    blocks = []
    for i in range(depth):
        inner = {"then_graph": f"b{i + 1}", "else_graph": f"b{i + 1}"}
        ops = [op("COND_IF", "x x", "", **inner)] * uses
        blocks.append(block(flag, ops, outputs="", name=f"b{i}"))
    return graph("1.0", *blocks, block(flag, [], outputs="", name=f"b{depth}"))


def test_nesting(disk):
    assert disk.verdict(nested(6)) == ["valid"]
    assert disk.verdict(nested(7))[:2] == ["error", "MAX_NESTING"]
    assert disk.report(nested(7), "--level", "none")["level"] == "none"
    disk.assert_fails(nested(5000), 2, "nest more than 256 deep", "--level", "none")


def test_blocks_that_multiply_are_refused(disk):
    disk.assert_fails(nested(6, uses=100), 3, "limit of 250000 operators")


def test_a_block_reads_an_outer_tensor_that_is_listed_later(disk):
    branches = [
        block(ints("y"), [op(name, "late", "y")], inputs="", name=name) for name in ("CLZ", "BITWISE_NOT")
    ]
    ops = [op("COND_IF", "c", "y", then_branch="CLZ", else_branch="BITWISE_NOT"), op("ABS", "x", "late")]
    tree = graph("0.80", block([*ints("x late y"), tensor("c", "BOOL", [])], ops, inputs="x c"), *branches)
    assert disk.run(tree, x=np.int32([-1, 2]), c=np.bool_(False))["y"].tolist() == [-2, -3]


def test_independent_errors_are_all_listed_and_win(disk):
    tensors = [*ints("x y"), tensor("f", "FP32", [2]), *ints("big bigger", [1] * 7), *ints("z", [3])]
    ops = [op("ABS", "big", "bigger"), op("CLZ", "f", "y"), op("ABS", "y", "z")]
    tree = graph("1.0", block(tensors, ops, inputs="x f big"))
    assert disk.verdict(tree)[:4] == ["error", "WrongInputType", "DimensionMismatch", "MAX_RANK"]


def pool(version, kernel, stride):
    attributes = {"kernel": [1, kernel], "stride": [1, stride], "pad": [0] * 4}
    return unary(version, "MAX_POOL2D", "INT8", [1, 1, kernel, 1], result_shape=[1] * 4, **attributes)


def many(count):
    tensors = [*ints("x"), *ints("y", [2 * count])]
    return graph("1.0", block(tensors, [op("CONCAT", "x " * count, "y")]))


@pytest.mark.parametrize(
    ("within", "beyond", "rule"),
    [
        (pool("1.0", 8192, 1), pool("1.0", 8193, 1), "MAX_KERNEL"),
        (pool("0.70", 1, 8192), pool("0.70", 1, 8193), "MAX_STRIDE"),
        (pool("0.60", 8193, 1), pool("0.70", 8193, 1), "MAX_KERNEL"),
        (unary("1.0", "ABS", "FP32", [1] * 6), unary("1.0", "ABS", "FP32", [1] * 7), "MAX_RANK"),
        (unary("1.0", "ABS", "FP32", [2**29 - 1]), unary("1.0", "ABS", "FP32", [2**29]), "MAX_LOG2_SIZE"),
        (many(64), many(65), "MAX_TENSOR_LIST_SIZE"),
    ],
)
def test_levels(disk, within, beyond, rule):
    assert disk.report(within, "--level", "none")["level"] == "8k"
    assert disk.verdict(beyond)[:2] == ["unpredictable", rule]
    assert disk.report(beyond, "--level", "none")["level"] == "none"


def test_sizes_that_make_no_sense(disk):
    disk.assert_fails(unary("1.0", "ABS", "FP32", [2, 0]), 1, "every dimension must be 1 or more")
    disk.assert_fails(
        unary("1.0", "ABS", "FP32", [2**31 - 1] * 6), 3, "limit for a tensor", "--level", "none"
    )
    disk.assert_fails(unary("1.0", "ABS", "FP32", [1] * 33), 3, "the rank is 33")


def convolution(version, biases):
    tensors = [*(tensor(n, "FP32", [2, 1, 1, 2]) for n in "xwy"), tensor("b", "FP32", [biases])]
    geometry = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]}
    return graph(version, block(tensors, [op("CONV2D", "x w b", "y", **geometry)], inputs="x w b"))


def stretched(version):
    return graph(version, block([*ints("x", [1, 2]), *ints("y", [3, 2])], [op("ADD", "x x", "y")]))


def shifted(version):
    return graph(version, block([tensor("x", "INT8", [2]), *ints("y")], [op("MUL", "x x", "y", shift=1)]))


@pytest.mark.parametrize(
    ("make", "old", "before", "new", "after"),
    [
        (lambda v: unary(v, "ARGMAX", "INT8", [1] * 5, "INT32", [1] * 4), "0.60", "error", "0.70", "valid"),
        (lambda v: unary(v, "REDUCE_SUM", "INT32", [1] * 5), "0.70", "error", "0.80", "valid"),
        (
            lambda v: unary(v, "SLICE", "BOOL", [1] * 5, start=[0] * 5, size=[1] * 5),
            "0.50",
            "error",
            "0.60",
            "valid",
        ),
        (
            lambda v: unary(v, "RESHAPE", "BOOL", [4], None, [2, 2], new_shape=[-1, 2]),
            "0.60",
            "error",
            "0.70",
            "valid",
        ),
        (lambda v: unary(v, "IDENTITY", "INT48", [1]), "0.80", "error", "1.0", "valid"),
        (lambda v: unary(v, "ERF", "FP32", [1]), "0.70", "error", "0.80", "valid"),
        (lambda v: unary(v, "CLZ", "INT64", [1]), "1.0", "error", "1.1", "valid"),
        (lambda v: unary(v, "CAST", "BOOL", [1], "FP32"), "1.0", "error", "1.1", "valid"),
        (lambda v: convolution(v, 1), "0.70", "error", "0.80", "valid"),
        (stretched, "0.60", "valid", "0.70", "error"),
        (shifted, "0.60", "error", "0.70", "unpredictable"),
    ],
)
def test_rules_that_changed(disk, make, old, before, new, after):
    assert [disk.verdict(make(version))[0] for version in (old, new)] == [before, after]


def test_old_attributes_are_judged_before_they_are_narrowed(disk):
    disk.assert_fails(unary("0.80", "NEGATE", "INT16", [1], input1_zp=65536), 2, "input1_zp is 65536")
    disk.assert_fails(unary("0.80", "NEGATE", "INT8", [1], output_zp=300), 2, "output_zp holds 300")


def test_messages_list_the_legal_types(disk):
    disk.assert_fails(
        unary("1.0", "CAST", "FP16", [1], "BF16"), 2, "output is bf16, expected int8, .* with input fp16"
    )


def test_needs(disk):
    assert disk.report(unary("1.0", "LOGICAL_NOT", "BOOL", [1]))["needs"] == []
    assert disk.report(unary("1.0", "CAST", "BF16", [1], "FP8E4M3"))["needs"] == [
        "PRO-FP",
        "EXT-BF16",
        "EXT-FP8E4M3",
    ]
    tensors = [tensor("x", "INT16", [1]), tensor("t", "INT16", [513]), *ints("y", [1])]
    table = graph("1.0", block(tensors, [op("TABLE", "x t", "y")], inputs="x t"))
    assert disk.report(table)["needs"] == ["PRO-INT", "EXT-INT16", "EXT-DYNAMIC"]


def test_old_broadcasting(disk):
    assert disk.run(stretched("0.60"), x=np.int32([[1, 2]]))["y"].tolist() == [[2, 4]] * 3


def test_fully_connected(disk):
    w, b, x = np.int8([[1, 2, 3], [-4, 5, -6]]), np.int32([10, -20]), np.int8([[7, -8, 9], [0, 1, 127]])
    tensors = [tensor("x", "INT8", [2, 3]), tensor("w", "INT8", [2, 3], w), tensor("b", "INT32", [2], b)]
    layer = op("FULLY_CONNECTED", "x w b", "y", input_zp=-3, weight_zp=2)
    got = disk.run(graph("0.50", block([*tensors, *ints("y", [2, 2])], [layer])), x=x)["y"]
    assert got.tolist() == ((x.astype(int) + 3) @ (w.astype(int) - 2).T + b).tolist()


def test_old_unsigned_rescale(disk):
    scale = {"multiplier": [2**30], "shift": [30], "scale32": True, "input_zp": 200}
    got = disk.run(unary("0.60", "RESCALE", "UINT8", [3], "INT8", **scale), x=np.int32([0, 200, 255]))["y"]
    assert got.tolist() == [-128, 0, 55]


@pytest.mark.parametrize(("version", "index"), [("0.70", 2), ("0.80", 1)])
def test_argmax_skipped_nan_up_to_070(disk, version, index):
    tree = unary(version, "ARGMAX", "FP32", [3], "INT32", [])
    assert disk.run(tree, x=np.float32([1, np.nan, 2]))["y"] == index


def test_a_shape_must_be_known_at_compile_time(disk):
    tensors = [*ints("x y"), shape_value("s", 1)]
    disk.assert_fails(
        graph("1.0", block(tensors, [op("RESHAPE", "x s", "y")], inputs="x s")), 2, "compile time"
    )


def counter(declaration):
    """y and the variable become the variable plus x."""
    tensors = [*ints("x old y"), tensor("v", "INT32", [2], np.int32([10, 20]), variable=True)]
    ops = [op("VARIABLE_READ", "v", "old"), op("ADD", "old x", "sum"), op("VARIABLE_WRITE", "sum", "v")]
    return graph("1.0", block([*tensors, *ints("sum")], [*declaration, *ops, op("VARIABLE_READ", "v", "y")]))


@pytest.mark.parametrize("declaration", [[], [op("VARIABLE", "", "")], [op("VARIABLE", "", "v")]])
def test_variable_operators_run_in_the_order_listed(disk, declaration):
    assert disk.run(counter(declaration), x=np.int32([1, 2]))["y"].tolist() == [11, 22]


def test_a_variable_keeps_its_shape(disk):
    tensors = [*ints("x", [3]), tensor("v", "INT32", [2], variable=True)]
    tree = graph("1.0", block(tensors, [op("VARIABLE_WRITE", "x", "v")], outputs=""))
    disk.assert_fails(tree, 1, r"x is int32 \[3\], and variable v is int32 \[2\]")
