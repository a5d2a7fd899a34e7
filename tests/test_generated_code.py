"""Generated code calls nothing but memcpy, memmove and memset, so it needs no particular libgcc or libm."""

import re
import subprocess

import numpy as np
import pytest

from random_graphs.elementwise import CASTS
from random_graphs.maker import REALS
from tosa_kit import Graph, files

FUNCTIONS = "CEIL FLOOR EXP LOG RECIPROCAL RSQRT SIN COS ERF SIGMOID TANH ABS NEGATE"


def tempting_graph(length):
    """What a compiler would hand to a library: conversions, functions, fused multiplies and wide integers."""
    g = Graph()
    data = {type: g.input(type, np.ones(length)) for type in (*CASTS, "int48")}
    for source, targets in CASTS.items():
        g.output(*(g.op("CAST", data[source], type=target) for target in sorted(set(targets) - {source})))
    for x in (data[type] for type in REALS):
        g.output(*(g.op(name, x) for name in FUNCTIONS.split()))
        g.output(*(g.op(name, x, g.op("REVERSE", x, axis=0)) for name in ("POW", "MAXIMUM", "MINIMUM")))
        g.output(g.op("MATMUL", g.op("RESHAPE", x, [1, length, 1]), g.op("RESHAPE", x, [1, 1, length])))
    x = data["int32"]
    g.output(g.op("INTDIV", x, g.op("CLZ", x)), g.op("MUL", x, x, 40), g.op("PAD", x, [999, 999]))
    g.output(g.op("RESCALE", data["int48"], 12345, 40, type="int16", scale32=False))
    return g.output(*g.fft(g.input("fp32", np.ones((1, 4, 8)))))


def imports(assembly):
    used = re.findall(r"^\s+(?:call|callq|jmp|jmpq|bl|b)\s+\*?([A-Za-z_][\w.$]*)", assembly, re.MULTILINE)
    used += re.findall(r"(?:\$|:got:)([A-Za-z_][\w.]*)|([A-Za-z_][\w.]*)@(?:GOT|PLT)", assembly)
    names = {"".join(name) for name in used}
    return names - set(re.findall(r"^([\w.$]+):", assembly, re.MULTILINE))


def test_an_import_would_be_seen():
    assembly = (
        "own:\n\tcallq\texpf@PLT\n\tmovabsq\t$__truncsfbf2, %rax\n\tjmp\town\n\tjmp\t.LBB0_1\n\tbl\tfmaf\n"
    )
    assert imports(assembly) == {"expf", "__truncsfbf2", "fmaf"}


@pytest.mark.parametrize(
    ("cpu", "length"), [("x86-64", 1), ("x86-64", 5), ("x86-64-v3", 9), ("sapphirerapids", 17)]
)
def test_only_memory_functions_are_imported(tosa_jit, tmp_path, cpu, length):
    path = tmp_path / "graph.tosa"
    path.write_bytes(files.flatbuffer(tempting_graph(length)))
    arguments = [tosa_jit, "dump", path, "--stage", "asm", "--cpu", cpu]
    assembly = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert "retq" in assembly
    assert imports(assembly) <= {"memcpy", "memmove", "memset"}
