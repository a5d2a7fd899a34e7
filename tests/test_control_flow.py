"""COND_IF, WHILE_LOOP and variables."""

import numpy as np
import pytest

from tosa_kit import ERROR, UNPREDICTABLE, VALID, Graph, command, jit


def outputs(outcome):
    assert outcome.status == VALID, outcome.message
    return [y.tolist() for y in outcome.outputs]


def branch(name, operand, shape=(3,)):
    g = Graph()
    x = g.parameter("int32", shape)
    x.name = "x"
    return g.output(g.op(name, x, operand))


@pytest.mark.parametrize("source", [Graph.input, Graph.const])
@pytest.mark.parametrize(
    ("condition", "want"), [(True, [11, 12, 13]), (False, [-9, -8, -7]), ([[True]], [11, 12, 13])]
)
def test_names_are_local_to_a_block(run, source, condition, want):
    g = Graph()
    x = g.input("int32", [1, 2, 3])
    x.name = "x"
    g.output(*g.cond_if(source(g, "bool", condition), [x], branch("ADD", 10), branch("SUB", 10)))
    assert outputs(run(g)) == [want]


@pytest.mark.parametrize("source", [Graph.input, Graph.const])
@pytest.mark.parametrize(("condition", "status"), [(True, VALID), (False, UNPREDICTABLE)])
def test_only_the_branch_that_runs_can_fail(run, source, condition, status):
    g, failing = Graph(), Graph()
    x = failing.parameter("int32", [3])
    failing.output(failing.op("ADD", x, failing.op("INTDIV", failing.const("int32", [1, 1, 1]), 0)))
    g.output(
        *g.cond_if(source(g, "bool", condition), [g.input("int32", [1, 2, 3])], branch("ADD", 1), failing)
    )
    assert run(g).status == status


@pytest.mark.parametrize(("condition", "want"), [(True, [[1.5, 2], [7, 8]]), (False, [[7, 8], [1.5, 2]])])
def test_a_branch_may_return_its_input_or_a_constant(run, condition, want):
    g, branches = Graph(), [Graph(), Graph()]
    for b, order in zip(branches, (1, -1), strict=True):
        b.output(*[b.parameter("fp32", [2]), b.const("fp32", [7, 8])][::order])
    assert (
        outputs(run(g.output(*g.cond_if(g.input("bool", condition), [g.input("fp32", [1.5, 2])], *branches))))
        == want
    )


def counted_loop(g, count, state, step):
    condition, body = Graph(), Graph()
    for sub_graph in (condition, body):
        for t in (count, *state):
            sub_graph.parameter(t.type, t.shape)
    condition.output(condition.op("GREATER", condition.inputs[0], 0))
    body.output(body.op("SUB", body.inputs[0], 1), *step(body, *body.inputs[1:]))
    return g.while_loop([count, *state], condition, body)[1:]


def fibonacci(count):
    g = Graph()
    state = [g.input("int32", [0] * 19), g.const("int32", [1] * 19)]
    return g.output(
        *counted_loop(g, g.input("int32", count), state, lambda body, a, b: (b, body.op("ADD", a, b)))
    )


@pytest.mark.parametrize(
    ("count", "want"), [(0, (0, 1)), (1, (1, 1)), (10, (55, 89)), (45, (1134903170, 1836311903))]
)
def test_a_loop_replaces_its_whole_state_at_once(run, count, want):
    assert outputs(run(fibonacci(count))) == [[value] * 19 for value in want]


def test_a_late_iteration_can_overflow(run):
    assert run(fibonacci(46)).status == UNPREDICTABLE


@pytest.mark.parametrize("type", ["int8", "fp16", "fp32"])
def test_a_loop_may_rearrange_its_state(run, type):
    g, values = Graph(), np.arange(81).reshape(9, 9)

    def turn(body, x):
        return [body.op("REVERSE", body.op("TRANSPOSE", x, perms=[1, 0]), axis=0)]

    g.output(*counted_loop(g, g.input("int32", 3), [g.input(type, values)], turn))
    assert outputs(run(g)) == [np.rot90(values, 3).tolist()]


def test_loops_nest(run):
    g = Graph()

    def inner(body, x):
        return counted_loop(body, body.inputs[0], [x], lambda innermost, y: [innermost.op("ADD", y, 1)])

    g.output(*counted_loop(g, g.input("int32", 5), [g.input("int32", [0, 100])], inner))
    assert outputs(run(g)) == [[15, 115]]


@pytest.mark.parametrize(("depth", "status"), [(6, VALID), (7, ERROR)])
def test_level_8k_limits_nesting(ours, depth, status):
    g = branch("ADD", 1)
    for _ in range(depth):
        inner, g = g, Graph()
        g.output(*g.cond_if(g.const("bool", True), [g.parameter("int32", [3])], inner, branch("SUB", 1)))
    assert ours(g).status == status


def counter(type, shape):
    g = Graph()
    variable = g.variable(type, np.zeros(shape))
    old = g.op("IDENTITY", variable)
    wide = g.op("CAST", old, type="int32") if type == "int8" else old
    new = g.op("ADD", wide, g.input(wide.type, np.ones(shape)))
    new = g.op("CAST", new, type=type) if type == "int8" else new
    g.write(variable, new)
    return g.output(new, old), variable


@pytest.mark.parametrize("type", ["int32", "int8", "fp16", "fp32"])
@pytest.mark.parametrize("shape", [(1,), (3, 37)])
def test_a_variable_keeps_its_value_between_runs(tosa_jit, type, shape):
    with jit.compiled(counter(type, shape)[0], guard_pages=True) as context:
        for count in (1, 2, 3):
            assert outputs(context.run()) == [np.full(shape, value).tolist() for value in (count, count - 1)]


@pytest.mark.parametrize("program", ["reference", "tosa-jit"])
def test_a_variable_is_kept_in_its_file_between_commands(request, tmp_path, program):
    path = command.reference_model() if program == "reference" else request.getfixturevalue("tosa_jit")
    g, variable = counter("int32", (1,))
    flags = ["--variable_name", variable.name, "--variable_file", "state.npy"]
    for count in (1, 2, 3):
        outcome = command.run(
            path, g, tmp_path, *flags, f"--initialize_variable_tensor_from_numpy={int(count > 1)}"
        )
        assert outputs(outcome)[0] == np.load(tmp_path / "state.npy").tolist() == [count]


def test_a_variable_may_be_rearranged_in_place(tosa_jit):
    g, values = Graph(), np.arange(400).reshape(20, 20)
    variable = g.variable("fp32", values)
    turned = g.op("REVERSE", g.op("TRANSPOSE", variable, perms=[1, 0]), axis=0)
    g.write(variable, turned)
    with jit.compiled(g.output(turned), full_effort=True) as context:
        for count in (1, 2, 3):
            assert outputs(context.run()) == [np.rot90(values, count).tolist()]
