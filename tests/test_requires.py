"""A failed REQUIRE is reported with its operator, element and values, and the nearest valid case runs."""

import re
from dataclasses import dataclass, field

import numpy as np
import pytest

from tosa_kit import UNPREDICTABLE, VALID, Graph, command

MAX, MIN = 2**31 - 1, -(2**31)
NAN, INF = float("nan"), float("inf")
LENGTH = 101


@dataclass
class Rule:
    """An elementwise operator, with operands that only just pass and operands that fail."""

    name: str
    type: str
    good: tuple
    bad: tuple
    rest: tuple = ()
    attributes: dict = field(default_factory=dict)

    def graph(self, source, bad_at):
        g = Graph()
        columns = [
            source(g, self.type, [bad if i in bad_at else good for i in range(LENGTH)])
            for good, bad in zip(self.good, self.bad, strict=True)
        ]
        return g, g.op(self.name, *columns, *self.rest, **self.attributes)

    def __str__(self):
        return f"{self.name}-{self.type}-{self.bad}"


TO_INT32 = {"type": "int32"}
RULES = [
    Rule("ADD", "int32", (MAX - 7, 7), (MAX - 7, 8)),
    Rule("ADD", "int32", (MIN + 7, -7), (MIN + 7, -8)),
    Rule("SUB", "int32", (-1, MIN), (0, MIN)),
    Rule("SUB", "int32", (MIN + 7, 7), (MIN + 7, 8)),
    Rule("INTDIV", "int32", (77, 1), (77, 0)),
    Rule("INTDIV", "int32", (MIN + 1, -1), (MIN, -1)),
    Rule("MUL", "int32", (MAX, 2), (MAX, 3), (1,)),
    Rule("MUL", "int32", (MIN, 2), (MIN, -2), (1,)),
    Rule("ABS", "int32", (MIN + 1,), (MIN,)),
    Rule("NEGATE", "int32", (MIN + 1,), (MIN,)),
    Rule("RESCALE", "int32", (511,), (512,), (1 << 30, 10), TO_INT32),
    Rule("RESCALE", "int32", (-512,), (-513,), (1 << 30, 10), TO_INT32),
    Rule("RESCALE", "int16", (511,), (512,), (5, 10), {"type": "int8", "rounding_mode": "DOUBLE_ROUND"}),
    Rule("RESCALE", "int48", (MAX,), (MAX + 1,), (1 << 14, 14), {"type": "int32", "scale32": False}),
    Rule("RESCALE", "int48", (MIN,), (MIN - 1,), (1 << 14, 14), {"type": "int16", "scale32": False}),
    Rule("RESCALE", "int32", (MAX - 9,), (MAX - 8,), (1 << 14, 14, 0, 9), {"type": "int8", "scale32": False}),
    *(
        Rule(name, type, (10, good), (10, bad))
        for name in ("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")
        for type, width in (("int8", 8), ("int16", 16), ("int32", 32))
        for good, bad in ((width - 1, width), (0, -1), (0, 53))
    ),
    *(
        Rule("POW", type, good, bad)
        for type in ("fp16", "bf16", "fp32")
        for good, bad in (
            ((2, 2), (-2, 2)),
            ((0, 1), (0, 0)),
            ((0, 3), (0, -3)),
            ((1, 1), (NAN, 1)),
            ((3, 0), (3, INF)),
        )
    ),
]


def assert_reports(outcome, name, element, values):
    assert outcome.status == UNPREDICTABLE, outcome.message
    assert name in outcome.message
    assert re.search(rf"element \[?{element}\b", outcome.message), outcome.message
    numbers = re.findall(r"-?\d+|nan|-?inf", outcome.message.lower())
    assert all(str(value) in numbers for value in values), outcome.message


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_model_draws_the_line_there(rule):
    for bad_at, status in (((), VALID), ((37,), UNPREDICTABLE)):
        g, y = rule.graph(Graph.input, bad_at)
        assert command.reference(g.output(y)).status == status


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("source", [Graph.input, Graph.const])
def test_the_first_failing_element_is_reported(ours, rule, source):
    g, y = rule.graph(source, ())
    assert ours(g.output(y)).status == VALID
    for bad_at in ((37, 38, 90), (LENGTH - 1,)):
        g, y = rule.graph(source, bad_at)
        assert_reports(ours(g.output(y)), rule.name, bad_at[0], rule.bad)


@pytest.mark.parametrize("rule", [RULES[0], RULES[4], RULES[10]], ids=str)
@pytest.mark.parametrize("use", ["sliced away", "reversed", "unused", "reduced"])
def test_no_rewrite_hides_or_moves_a_failure(ours, rule, use):
    g, y = rule.graph(Graph.input, (37,))
    uses = {
        "sliced away": lambda: g.op("SLICE", y, [0], [8]),
        "reversed": lambda: g.op("REVERSE", y, axis=0),
        "unused": lambda: g.op("IDENTITY", g.inputs[0]),
        "reduced": lambda: g.op("REDUCE_MAX", y, axis=0),
    }
    g.output(uses[use]())
    assert command.reference(g).status == UNPREDICTABLE
    assert_reports(ours(g), rule.name, 37, rule.bad)


@pytest.mark.parametrize(
    ("addend", "status"),
    [(MAX - 127, VALID), (MAX - 126, UNPREDICTABLE), (MIN + 128, VALID), (MIN + 127, UNPREDICTABLE)],
)
def test_a_check_is_proved_away_only_if_it_cannot_fail(run, addend, status):
    g = Graph()
    wide = g.op("CAST", g.input("int8", range(-128, 128)), type="int32")
    assert run(g.output(g.op("ADD", wide, addend))).status == status


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("terms", "status"),
    [
        ([MAX, -1, 1], VALID),
        ([MAX, 1, -1], UNPREDICTABLE),
        ([MIN, -1, 1], UNPREDICTABLE),
        ([MAX, -MAX] * 20, VALID),
    ],
)
def test_every_prefix_of_a_sum_must_fit(run, axis, terms, status):
    g = Graph()
    rows = np.zeros((19, len(terms) + 30))
    rows[11, 30:] = terms
    assert (
        run(g.output(g.op("REDUCE_SUM", g.input("int32", rows if axis else rows.T), axis=axis))).status
        == status
    )


@pytest.mark.parametrize(("value", "status"), [(-129, VALID), (0, UNPREDICTABLE), (128, VALID)])
def test_only_the_table_slopes_in_use_must_fit(run, value, status):
    g = Graph()
    table = np.zeros(513)
    table[256:258] = -20000, 20000
    assert (
        run(g.output(g.op("TABLE", g.input("int16", [500] * 37 + [value]), g.const("int16", table)))).status
        == status
    )


@pytest.mark.parametrize("name", ["GATHER", "SCATTER"])
@pytest.mark.parametrize("index", [-1, 50, MAX, MIN, 1 << 29])
@pytest.mark.parametrize("source", [Graph.input, Graph.const])
def test_a_wild_index_is_reported_and_not_followed(ours, name, index, source):
    g = Graph()
    operands = [g.input("int32", np.zeros((1, 50, 1))), source(g, "int32", [[*range(37), index, 40]])]
    g.output(
        g.op(name, *operands, *[g.input("int32", np.ones((1, 39, 1))) for _ in range(name == "SCATTER")])
    )
    assert command.reference(g).status == UNPREDICTABLE
    outcome = ours(g)
    assert_reports(outcome, name, r"(0, )?37", [index])


@pytest.mark.parametrize(
    ("indices", "status"), [([[0, 1, 2], [2, 1, 0]], VALID), ([[0, 1, 2], [3, 1, 3]], UNPREDICTABLE)]
)
def test_scatter_may_not_repeat_an_index_within_a_batch(run, indices, status):
    g = Graph()
    y = g.op(
        "SCATTER",
        g.input("int8", np.zeros((2, 4, 5))),
        g.input("int32", indices),
        g.input("int8", np.ones((2, 3, 5))),
    )
    assert run(g.output(y)).status == status


@pytest.mark.parametrize("source", [Graph.input, Graph.const])
@pytest.mark.parametrize("scale32", [True, False])
@pytest.mark.parametrize(
    ("multiplier", "shift", "status"),
    [
        (0, 2, VALID),
        (1, 62, VALID),
        (-1, 20, UNPREDICTABLE),
        (1, 1, UNPREDICTABLE),
        (1, 63, UNPREDICTABLE),
        (1, -128, UNPREDICTABLE),
    ],
)
def test_rescale_checks_each_multiplier_and_shift(run, source, scale32, multiplier, shift, status):
    g = Graph()
    multipliers = source(g, "int32" if scale32 else "int16", [1] * 18 + [multiplier])
    shifts = source(g, "int8", [20] * 18 + [shift])
    y = g.op("RESCALE", g.input("int8", np.ones((3, 19))), multipliers, shifts, type="int8", scale32=scale32)
    assert run(g.output(y)).status == status


def average(g, excess):
    side = 256 + excess
    return g.op("AVG_POOL2D", g.input("int16", np.full((1, side, side, 1), -32768)), kernel=[side, side])


def bias(g, excess):
    return g.op(
        "CONV2D", g.input("int8", [[[[2]]]]), g.const("int8", [[[[3]]]]), g.const("int32", [MAX - 6 + excess])
    )


def dot_product(g, excess):
    terms = np.full((1, 1, 33025 + excess), 127)
    return g.op("MATMUL", g.input("int8", terms), g.input("int8", terms.mT), -128, -128)


def cast(g, excess):
    return g.op("CAST", g.input("fp32", [NAN if excess else INF]), type="int32")


@pytest.mark.parametrize(
    ("make", "want"), [(average, -32768), (bias, MAX), (dot_product, 33025 * 255**2), (cast, MAX)]
)
def test_rules_that_the_model_does_not_check(ours, make, want):
    g, past = Graph(), Graph()
    g.output(make(g, 0))
    past.output(make(past, 1))
    assert [y.item() for run in (ours, command.reference) for y in run(g).outputs] == [want, want]
    outcome = ours(past)
    assert outcome.status == UNPREDICTABLE
    assert past.ops[-1].name in outcome.message
