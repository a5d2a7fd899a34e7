"""What docs/limits.md promises: past a limit comes a refusal, and below it nothing blows up."""

import numpy as np
import pytest
from bombs import (
    SANITIZED,
    Extreme,
    branch,
    call_capped,
    chain,
    deep_captures,
    flagged,
    nesting_in_steps,
    single,
    tiled,
)
from trees import block, graph, op, tensor, unary

from tosa_kit import Graph, files

BIG, LONG = 2**31 - 1, "n" * 1_000_000
MLIR = "func.func @main() -> tensor<1xi8> {{\n{}\n}}"


def many_outputs(count, shape):
    tensors = [tensor("x", "INT8", shape), *(tensor(f"y{i}", "INT8", shape) for i in range(count))]
    ops = [op("IDENTITY", "x", f"y{i}") for i in range(count)]
    return graph("1.0", block(tensors, ops, outputs=" ".join(f"y{i}" for i in range(count))))


def unlike_kernels(count, depth):
    """Each output needs a long kernel of its own."""
    g = Graph()
    for i in range(count):
        x = y = g.parameter("int32", [101 + i])
        for _ in range(depth):
            y = g.op("INTDIV", y, x)
        g.output(y)
    return files.flatbuffer(g)


def faulty_after(key, count):
    """Only a count that is taken before the parse can be what refuses this."""
    return '{"regions": [{"blocks": [{"' + key + '": [' + "{}," * count + "{} {}]}]}]}"


def long_block_name(ops):
    return graph("0.60", flagged("main", [branch(LONG)]), flagged("leaf", []), flagged(LONG, ops))


def long_name_in_every_fault(count):
    inner = block([tensor(LONG, "INT8", [])], [], LONG, "", "leaf")
    return graph("0.60", flagged("main", [branch("leaf")] * count), inner)


def wide_concat(count):
    tensors = [tensor("x", "INT32", [2]), tensor("a", "INT32", [2]), tensor("y", "INT32", [2 * count])]
    return graph("0.80", block(tensors, [op("ABS", "x", "a"), op("CONCAT", "a " * count, "y")]))


def many_reads_of_a_variable(count):
    variable = tensor("v", "INT32", [1], np.int32([1]), variable=True)
    return graph("1.0", block([variable], [op("CUSTOM", "v " * count, "")], "", ""))


def splat(size):
    type = f"tensor<{size}xi8>"
    return MLIR.format(
        f'%y = "tosa.const"() <{{values = dense<1> : {type}}}> : () -> {type}\nreturn %y : {type}'
    )


REFUSED = {
    "operators": (lambda: graph("1.0", block([], [{"op": "ABS"}] * 250_001)), 3, "250000 operators"),
    "tensors": (lambda: graph("1.0", block([], [], " ".join(map(str, range(500_001))))), 3, "500000 tensors"),
    "blocks": (lambda: graph("1.0", *({"name": str(i)} for i in range(100_001))), 3, "100000 blocks"),
    "rank": (lambda: unary("1.0", "ABS", "FP32", [1] * 33), 3, "limit is 32"),
    "json values": (lambda: '{"regions": [' + "1," * (1 << 25) + "1,1]}", 3, "values, which is the limit"),
    "json operators": (lambda: faulty_after("operators", 250_000), 3, "250000 operators"),
    "json tensors": (lambda: faulty_after("tensors", 500_000), 3, "500000 tensors"),
    "json blocks": (lambda: faulty_after("blocks", 100_000), 3, "100000 blocks"),
    "json nesting": (lambda: '{"regions": ' + "[" * 1_000_000 + "]" * 1_000_000 + "}", 3, "nest"),
    "mlir nesting": (lambda: MLIR.format('"tosa.cond_if"() ({' * 100_000), 3, "nest"),
    "mlir splat": (lambda: splat(BIG), 3, "which is the limit"),
    "mlir arguments": (lambda: "func.func @main(" + "a," * 10_000_000 + "a)", 3, "limit"),
    "variable reads": (lambda: many_reads_of_a_variable(2_000_000), 3, "250000 operators"),
    "nesting in steps": (lambda: nesting_in_steps(9000), 2, "nest more than 256"),
    "captures": (lambda: deep_captures(100_000), 3, "operands"),
    "size that overflows": (lambda: unary("0.60", "ABS", "FP32", [BIG] * 4), 3, "limit"),
    "tensor": (lambda: unary("1.0", "ABS", "FP32", [BIG, 1024]), 3, "1 TiB"),
    "more than the machine has": (lambda: many_outputs(1000, [2**19, 2**19]), 3, "a run needs"),
    "padded constant": (
        lambda: single("PAD", lambda g: [g.const("int8", [1, 2]), [0, 2**29], 1]),
        3,
        "limit",
    ),
    "tiled weights": (
        lambda: single(
            "MATMUL", lambda g: [g.parameter("int8", [1, 1, 2**14]), tiled(g, "int8", [1, 2**14, 2**15])]
        ),
        3,
        "limit",
    ),
    "divisors": (
        lambda: single(
            "AVG_POOL2D", lambda g: [g.parameter("int8", [1, 2**14, 2**13, 1])], kernel=[2, 2], pad=[1, 0] * 2
        ),
        3,
        "limit",
    ),
    "kernels": (lambda: chain(150_000, "ERF", "BF16"), 3, "limit"),
    "long block name": (lambda: long_block_name([op("ABS", "z", "y")] * 20_000), 2, "19000 more"),
    "long tensor name": (lambda: long_name_in_every_fault(20_000), 2, "more"),
}
ACCEPTED = {
    "long chain": lambda: chain(100_000, "BITWISE_NOT"),
    "wide concat": lambda: wide_concat(20_000),
    "deepest nesting": lambda: nesting_in_steps(255),
    "many outputs": lambda: many_outputs(20_000, [1]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit(disk, name):
    if SANITIZED and name in ("kernels", "mlir arguments"):
        pytest.skip("only the cap puts this graph past its limit")
    make, status, words = REFUSED[name]
    done = call_capped("run", disk.write(make()))
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr[:2000]
    assert len(done.stderr) < 5_000_000


@pytest.mark.parametrize("name", ACCEPTED)
def test_within_the_limits(disk, name):
    done = call_capped("run", disk.write(ACCEPTED[name]()))
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.skipif(SANITIZED, reason="only the cap puts this graph past its limit")
@pytest.mark.parametrize("command", [["run"], ["dump", "--stage=asm"], ["compile", "-o", "graph.o"]])
def test_code_that_llvm_has_no_room_for(disk, monkeypatch, command):
    monkeypatch.chdir(disk.folder)
    done = call_capped(command[0], disk.write(unlike_kernels(300, 40)), *command[1:], memory=300 << 20)
    assert (done.returncode, "generating code for 300 kernels" in done.stderr) == (3, True), done.stderr


def test_many_threads_leave_llvm_room(disk):
    g = Graph()
    for i in range(200):
        g.output(g.op("ERF", g.parameter("fp32", [9000 + i])))
    done = call_capped("run", disk.write(files.flatbuffer(g)), threads=128)
    assert done.returncode == 0, done.stderr


def test_constants_that_are_too_costly_to_fold_are_computed_in_the_run(disk):
    data = np.arange(1 << 16, dtype=np.int32)
    path = disk.write(chain(2001, "BITWISE_NOT", data=data, shape=data.shape))
    done = call_capped("run", path, "-o", disk.folder / "results")
    assert done.returncode == 0, done.stderr
    assert np.array_equal(np.load(disk.folder / "results/t2001.npy"), ~data)


@pytest.mark.parametrize("seed", range(60))
def test_extreme_sizes_compile_or_are_refused(disk, seed):
    done = call_capped("dump", disk.write(Extreme(seed).flatbuffer()), "--stage=asm")
    assert done.returncode == 0 or (done.returncode == 3 and "LLVM" not in done.stderr), done.stderr
