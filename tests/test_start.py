"""LLVM is started only for a graph that is worth compiling, since starting it takes longer than checking."""

import subprocess
import sys

import numpy as np
import pytest

from tosa_kit import Graph, files, jit
from tosa_kit.outcome import ERROR, VALID

# LLVM knows no target until it is started. Each case needs a process that has not done so yet.
PROBE = """
import ctypes as c, sys
lib, graph, program = c.CDLL(sys.argv[1]), c.c_void_p(), c.c_void_p()
assert lib.tj_graph_load_file(sys.argv[2].encode(), c.byref(graph), None) == 0
if sys.argv[3] == "check":
    status = lib.tj_graph_check(graph, 0, None)
else:
    status = lib.tj_compile(graph, None, c.byref(program), None)
lib.LLVMGetFirstTarget.restype = c.c_void_p
print(status, lib.LLVMGetFirstTarget() is not None)
"""


@pytest.mark.parametrize(
    ("action", "status", "starts"),
    [("check", VALID, False), ("check", ERROR, False), ("compile", ERROR, False), ("compile", VALID, True)],
)
def test_llvm_starts_only_to_compile_a_valid_graph(tosa_jit, tmp_path, action, status, starts):
    g = Graph()
    result = g.op("ABS", g.input("fp32", np.ones(4)), shape=(4,) if status == VALID else (5,))
    path = tmp_path / "test.tosa"
    path.write_bytes(files.flatbuffer(g.output(result)))
    output = subprocess.check_output([sys.executable, "-c", PROBE, jit.LIBRARY, path, action], text=True)
    assert output.split() == [str(status), str(starts)]
