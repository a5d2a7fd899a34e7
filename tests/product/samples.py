"""Small graphs and a way to call the command, for tests of what users touch."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np

from tosa_kit import files, jit
from tosa_kit.graph import Graph

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "docs/examples/edges"
X = np.array([[1, -2, 3], [4, 5, -6]], np.int32)


def call(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 600} | options
    return subprocess.run([jit.COMMAND, *map(str, arguments)], text=True, check=False, **options)


def succeed(*arguments, **options):
    """Returns what the command printed."""
    done = call(*arguments, **options)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def assert_refused(done, *words):
    """Exit code 3, and one line that has all the words."""
    assert done.returncode == 3, done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert [word for word in words if word not in done.stderr] == [], done.stderr


def named(tensor, name):
    tensor.name = name
    return tensor


def identity(type="int32", values=X):
    g = Graph()
    return g.output(named(g.op("IDENTITY", named(g.input(type, values), "x")), "y"))


def difference(left=X, right=10 * X):
    """delta = left - right, and size = |delta|."""
    g = Graph()
    delta = g.op("SUB", named(g.input("int32", left), "left"), named(g.input("int32", right), "right"))
    return g.output(named(delta, "delta"), named(g.op("ABS", delta), "size"))


def overflowing():
    return difference([-(2**31)], [1])


def invalid():
    """Two operators whose results have the wrong shape."""
    g = Graph()
    x = named(g.input("int32", X), "x")
    return g.output(named(g.op("ABS", x, shape=[2, 4]), "y"), named(g.op("CLZ", x, shape=[5, 3]), "z"))


def accumulator():
    """Adds x to the variable `total`, which starts at [10, 20], and returns the sum as y."""
    g = Graph()
    total = named(g.variable("fp32", [10, 20]), "total")
    y = g.op("ADD", g.op("IDENTITY", total), named(g.input("fp32", [1, 2]), "x"))
    g.write(total, y)
    return g.output(named(y, "y"))


def endless():
    condition, body, g = Graph(), Graph(), Graph()
    condition.output(condition.op("IDENTITY", condition.parameter("bool", [1])))
    body.output(body.op("IDENTITY", body.parameter("bool", [1])))
    return g.output(*g.while_loop([g.input("bool", [True])], condition, body))


def write_case(graph, folder, expected=(), **fields):
    """Writes a case with both forms of the graph. `fields` go into desc.json."""
    desc = files.write_case(graph, folder)
    (folder / "test.json").write_text(files.json_text(graph))
    if expected:
        fields["expected_result_file"] = [f"Conformance-{i}.npy" for i in range(len(expected))]
        for name, array in zip(fields["expected_result_file"], expected, strict=True):
            np.save(folder / name, array)
    desc.write_text(json.dumps(json.loads(desc.read_text()) | fields))
    return folder


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
