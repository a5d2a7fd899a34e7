"""A quick run of the random graphs, and checks that its judge and its shrinker work."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from random_graphs import shrink
from random_graphs.compare import Expectation
from random_graphs.generate import generate
from tosa_kit import UNPREDICTABLE, VALID, Graph, Outcome, files

TOOLS = Path(__file__).resolve().parents[1] / "tools"


def test_no_difference_on_the_first_seeds(tosa_jit):
    arguments = [sys.executable, "-m", "random_graphs", "0", "400", "--shrink", "--stop-after", "3"]
    done = subprocess.run(
        arguments, env=os.environ | {"PYTHONPATH": str(TOOLS)}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_seed_always_gives_the_same_graph():
    assert all(files.flatbuffer(generate(seed)) == files.flatbuffer(generate(seed)) for seed in range(50))


@pytest.mark.parametrize(
    ("factor", "passes"), [(1, True), (1 + 2**-21, True), (1.001, False), (np.nan, False)]
)
def test_the_judge_allows_rounding_and_no_more(factor, passes):
    g = Graph()
    x = g.op(
        "MATMUL",
        g.input("fp32", shrink.noise("fp32", (1, 5, 9), 0, 1)),
        g.const("fp32", shrink.noise("fp32", (1, 9, 7), 0, 1)),
    )
    powers = g.op("EXP", x)
    expected = Expectation.of(
        g.output(g.op("MUL", powers, g.op("RECIPROCAL", g.op("REDUCE_SUM", powers, axis=2))))
    )
    result = expected.outcome.outputs[0].copy()
    result[0, 4, 6] *= factor
    assert (expected.difference(Outcome(VALID, [result])) is None) == passes
    assert expected.difference(Outcome(UNPREDICTABLE)) is not None


def test_the_shrinker_writes_a_small_test_that_still_fails():
    def fails(graph, _):
        return any(op.name == "TRANSPOSE" and op.outputs[0].type == "int8" for op in graph.ops)

    graph = next(g for g in map(generate, range(999)) if len(g.ops) > 20 and fails(g, []))
    found = []
    source = shrink.shrink(graph, [{"threads": 2}], fails)
    exec(  # noqa: S102
        f"if True:\n{source}",
        {"Graph": Graph, "noise": shrink.noise, "difference": lambda g, _: found.append(g)},
    )
    assert [op.name for op in found[0].ops] == ["TRANSPOSE"]
