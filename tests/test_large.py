"""Files, tensors and indices past 2^31. The data are mostly untouched pages, which cost nothing."""

import numpy as np
import pytest

from tosa_kit import UNPREDICTABLE, VALID, Graph, command, files, jit

LEVEL_NONE = 1
ROWS, COLUMNS = 2**15 + 1, 2**16  # a little over 2^31 elements


@pytest.mark.parametrize("offset", [2**31 + 8, 2**32 + 3])
def test_a_constant_stored_far_into_the_file(tosa_jit, tmp_path, offset):
    g, values = Graph(), np.arange(-500, 500, dtype=np.int32)
    constant = g.const("int32", values)
    constant.stored_at = offset, values.nbytes
    desc = files.write_case(g.output(g.op("ADD", g.input("int32", [7]), constant)), tmp_path)
    with (tmp_path / "test.tosa").open("r+b") as file:
        file.seek(offset)
        file.write(values.tobytes())
    done = command.run_case(tosa_jit, desc, tmp_path)
    assert done.returncode == VALID, done.stderr
    assert np.load(tmp_path / "result-0.npy").tolist() == (values + 7).tolist()


def run_on_huge_input(g, marks, **options):
    """The first input is zero but for `marks`."""
    huge = jit.Buffer(g.inputs[0], "end", fill=False)
    for index, value in marks.items():
        huge.array[index] = value
    with jit.compiled(g, guard_pages=True, **options) as context:
        return context.run_on([huge, *(jit.Buffer(t, "end", t.values) for t in g.inputs[1:])])


def test_indexing_past_2_to_the_31(tosa_jit):
    g = Graph()
    x = g.parameter("int8", (1, ROWS, COLUMNS))
    corner = g.op("SLICE", x, [0, ROWS - 1, COLUMNS - 2], [1, 1, 2])
    row = g.op("GATHER", x, g.input("int32", [[ROWS - 1]]))
    g.output(corner, row, g.op("REDUCE_MAX", x, axis=2), g.op("REDUCE_MIN", x, axis=1))
    outcome = run_on_huge_input(g, {(0, -1, -1): 5, (0, -1, 3): -6, (0, 9, 9): 7}, level=LEVEL_NONE)
    assert outcome.status == VALID, outcome.message
    found = [{int(i): int(y.flat[i]) for i in np.flatnonzero(y)} for y in outcome.outputs]
    assert found == [{1: 5}, {3: -6, COLUMNS - 1: 5}, {9: 7, ROWS - 1: 5}, {3: -6}]


def test_a_failing_element_past_2_to_the_31_is_named(tosa_jit):
    g = Graph()
    x = g.parameter("int8", (ROWS, COLUMNS))
    g.output(g.op("REDUCE_MAX", g.op("LOGICAL_LEFT_SHIFT", x, x), axis=1))
    outcome = run_on_huge_input(g, {(-1, 77): 99}, level=LEVEL_NONE)
    assert outcome.status == UNPREDICTABLE
    assert f"{ROWS - 1}, 77" in outcome.message or str(2**31 + 77) in outcome.message


def test_level_8k_refuses_such_a_tensor(tosa_jit):
    g = Graph()
    g.output(g.op("REDUCE_MAX", g.parameter("int8", (ROWS, COLUMNS)), axis=1))
    assert run_on_huge_input(g, {}).status == UNPREDICTABLE
