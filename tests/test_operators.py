"""Every operator of TOSA 1.0 with every type, against the reference model.

Each is tried with its data as inputs, as constants, and with every operand an input (EXT-DYNAMIC)."""

import re

import numpy as np
import pytest

from random_graphs.compare import Expectation, difference
from random_graphs.elementwise import CASTS
from random_graphs.maker import FP8, INTS, MOVABLE, REALS, Maker, limits
from tosa_kit import FLOATS, VALID, command
from tosa_kit.signatures import ACCUMULATORS, COMPARISONS

SHAPE, ROW = (2, 5, 7, 19), (1, 5, 1, 19)
WINDOWED = ("int8", "int16", *REALS, *FP8)
# The specification allows these errors of over a tenth, so test_accuracy.py and Arm's suite are their real tests.
LOOSE = r"(SIN|COS)-..16|(TANH|RESIZE)-bf16.*|(CAST-....|AVG_POOL2D)-fp8.*"
CASES = {}


def case(names, types):
    """Registers a function of (operands, operator, type) that returns the result."""

    def register(function):
        for name in names.split():
            for type in types:
                CASES[f"{name}-{'-'.join(type) if isinstance(type, tuple) else type}"] = function, name, type
        return function

    return register


class Operands:
    def __init__(self, form):
        self.maker = Maker(1)
        self.maker.floats = "whole"  # so that even narrow sums can be judged closely
        self.graph, self.op = self.maker.graph, self.maker.graph.op
        self.form = form

    def data(self, type, shape=SHAPE, ends=None):
        if type in FLOATS:
            values = self.maker.numpy.uniform(*ends, shape) if ends else self.maker.reals(type, shape, 1)
        else:
            values = self.maker.numpy.integers(*(ends or limits(type)), shape, endpoint=True)
        return self.given(type, values)

    def given(self, type, values):
        return (self.graph.const if self.form == "constants" else self.graph.input)(type, values)

    def setting(self, type, values):
        return (self.graph.input if self.form == "dynamic" else self.graph.const)(type, values)

    def zero_point(self, type, value):
        return self.setting(type, [value if type == "int8" else 0])


@case("IDENTITY", (*MOVABLE, "int4", "int48"))
@case("ABS CLZ", ["int32"])
@case("BITWISE_NOT", INTS)
@case("LOGICAL_NOT", ["bool"])
def unary(o, name, type):
    return o.op(name, o.data(type))


@case("ABS CEIL FLOOR EXP LOG RECIPROCAL RSQRT SIN COS ERF SIGMOID TANH", REALS)
def function(o, name, type):
    return o.op(name, o.data(type, ends=(-2, 3)))


@case("NEGATE", (*INTS, *REALS))
def negate(o, name, type):
    return o.op(name, o.data(type), o.zero_point(type, -7), o.zero_point(type, 20))


@case("CLAMP", ("int8", "int16", *REALS))
def clamp(o, name, type):
    return o.op(name, o.data(type), min_val=-1, max_val=1 if type in REALS else 100)


@case(f"ADD SUB MAXIMUM MINIMUM {' '.join(COMPARISONS)}", ("int32", *REALS))
@case("BITWISE_AND BITWISE_OR BITWISE_XOR", INTS)
@case("LOGICAL_AND LOGICAL_OR LOGICAL_XOR", ["bool"])
def binary(o, name, type):
    ends = ((-3, 3) if name in COMPARISONS else (-(2**30), 2**30 - 1)) if type == "int32" else None
    return o.op(name, o.data(type, (2, 1, 7, 19), ends), o.data(type, ROW, ends))


@case("INTDIV", ["int32"])
@case("POW", REALS)
def power_or_divide(o, name, type):
    left, right = ((0.1, 4), (-2, 2)) if name == "POW" else (None, (-999, -2))
    return o.op(name, o.data(type, ends=left), o.data(type, ROW, right))


@case("LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT ARITHMETIC_RIGHT_SHIFT", INTS)
def shift(o, name, type):
    attributes = {"round": True} if name == "ARITHMETIC_RIGHT_SHIFT" else {}
    return o.op(name, o.data(type), o.data(type, ROW, (0, int(type[3:]) - 1)), **attributes)


@case("MUL", (*INTS, *REALS))
def multiply(o, name, type):
    return o.op(name, o.data(type), o.data(type, ROW), o.setting("int8", [33 if type == "int32" else 0]))


@case("TABLE", ["int8", "int16"])
def table(o, name, type):
    entries = np.arange(256) * 77 if type == "int8" else np.arange(513) * 7777 % 30000 - 15000
    return o.op(name, o.data(type), o.setting(type, entries))


@case("SELECT", ("bool", *INTS, *REALS))
def select(o, name, type):
    return o.op(name, o.data("bool", (2, 1, 7, 19)), o.data(type), o.data(type, ROW))


@case(
    "CAST",
    sorted({(source, target) for source, targets in CASTS.items() for target in targets if target != source}),
)
def cast(o, name, types):
    return o.op(name, o.data(types[0], ends=(-120, 120) if set(types) & set(FLOATS) else None), type=types[1])


@case(
    "RESCALE", [(a, b, mode) for a in INTS for b in INTS for mode in ("SINGLE_ROUND", "DOUBLE_ROUND", "16")]
)
@case("RESCALE", [("int48", b, "16") for b in INTS])
def rescale(o, name, types):
    source, target, mode = types
    bits, width = (15 if mode == "16" else 31), int(source[3:])
    multipliers = o.setting(f"int{bits + 1}", o.maker.numpy.integers(1 << bits - 1, 1 << bits, 19))
    shifts = o.setting("int8", np.arange(19) % 3 + max(bits + width - int(target[3:]) + 1, 10))
    operands = o.data(source), multipliers, shifts, o.zero_point(source, 9), o.zero_point(target, -3)
    return o.op(
        name, *operands, type=target, **({"scale32": False} if mode == "16" else {"rounding_mode": mode})
    )


@case("REDUCE_ALL REDUCE_ANY", ["bool"])
@case("REDUCE_MAX REDUCE_MIN", (*INTS, *REALS))
@case("REDUCE_SUM", ("int32", *REALS))
@case("REDUCE_PRODUCT", REALS)
@case("ARGMAX", WINDOWED)
def reduce(o, name, type):
    ends = {"int32": (-(2**26), 2**26)}.get(type, (0.5, 1.5) if name == "REDUCE_PRODUCT" else None)
    return [o.op(name, o.data(type, shape, ends), axis=1) for shape in ((2, 3, 37), (37, 3))]


@case("CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE", MOVABLE)
def layout(o, name, type):
    x = o.data(type)
    return {
        "CONCAT": lambda: o.op(name, x, o.data(type, (2, 5, 7, 3)), x, axis=3),
        "PAD": lambda: o.op(name, x, [0, 1, 2, 0, 0, 0, 3, 1], o.setting(type, [3])),
        "RESHAPE": lambda: o.op(name, x, [19, 70]),
        "REVERSE": lambda: o.op(name, x, axis=3),
        "SLICE": lambda: o.op(name, x, [1, 0, 2, 1], [1, 5, 4, 17]),
        "TILE": lambda: o.op(name, x, [1, 2, 1, 3]),
        "TRANSPOSE": lambda: o.op(name, x, perms=[2, 3, 0, 1]),
    }[name]()


@case("GATHER SCATTER", MOVABLE[1:])
def indexed(o, name, type):
    operands = [o.data(type, (2, 7, 19)), o.given("int32", [[6, 0, 3], [1, 6, 2]])]
    return o.op(name, *operands, *([o.data(type, (2, 3, 19))] if name == "SCATTER" else []))


@case("RESIZE", [(type, mode) for type in ("int8", "int16", *REALS) for mode in ("NEAREST", "BILINEAR")])
def resize(o, name, types):
    return o.op(name, o.data(types[0]), [4, 2, 3, 2], [-1, 0], [1, 0], mode=types[1])


@case("MAX_POOL2D", WINDOWED)
def max_pool(o, name, type):
    return o.op(name, o.data(type), kernel=[3, 2], stride=[2, 1], pad=[1, 1, 0, 1])


@case("AVG_POOL2D", [*((type,) for type in WINDOWED), ("fp16", "fp16")])
def average_pool(o, name, types):
    operands = o.data(types[0]), o.zero_point(types[0], -100), o.zero_point(types[0], 5)
    accumulator = {"acc_type": types[1]} if types[1:] else {}
    return o.op(name, *operands, kernel=[3, 2], stride=[2, 1], pad=[1, 1, 0, 1], **accumulator)


@case("MATMUL", [*((type, ACCUMULATORS.get(type, "fp32")) for type in WINDOWED), ("fp16", "fp16")])
def matmul(o, name, types):
    type = types[0]
    operands = (
        o.data(type, (2, 7, 11)),
        o.data(type, (2, 11, 19)),
        o.zero_point(type, 5),
        o.zero_point(type, -128),
    )
    return o.op(name, *operands, type=types[1])


CONVOLVED = [(type, "int8" if type == "int16" else type, ACCUMULATORS.get(type, "fp32")) for type in WINDOWED]


@case(
    "CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D", [*CONVOLVED, ("int8", "int4", "int32"), ("fp16",) * 3]
)
def convolution(o, name, types):
    type, weight_type, accumulator = types
    window = {"pad": [1, 1, 0, 2], "stride": [2, 1], "dilation": [1, 2]}
    shape, weight_shape, attributes = {
        "CONV2D": ((2, 5, 7, 3), (18, 3, 2, 3), window),
        "CONV3D": ((1, 3, 4, 5, 3), (18, 2, 1, 2, 3), {"pad": [1, 0, 0, 1, 1, 1], "stride": [1, 2, 1]}),
        "DEPTHWISE_CONV2D": ((2, 5, 7, 9), (3, 2, 9, 2), window),
        "TRANSPOSE_CONV2D": ((2, 3, 4, 3), (18, 3, 2, 3), {"out_pad": [-1, 1, 0, -1], "stride": [2, 3]}),
    }[name]
    bias = o.data(ACCUMULATORS.get(type, type), [18], None if type in FLOATS else (-9999, 9999))
    operands = o.data(type, shape), o.data(weight_type, weight_shape), bias
    return o.op(
        name,
        *operands,
        o.zero_point(type, -128),
        o.zero_point(weight_type, 3),
        acc_type=accumulator,
        **attributes,
    )


@case("RFFT2D", ["fp32"])
@case("FFT2D", [("fp32", "forward"), ("fp32", "inverse")])
def transform(o, name, types):
    if name == "RFFT2D":
        return o.graph.fft(o.data("fp32", (3, 8, 32)))
    return o.graph.fft(o.data("fp32", (3, 16, 4)), o.data("fp32", (3, 16, 4)), inverse=types[1] == "inverse")


def build(name, form):
    function, operator, type = CASES[name]
    operands = Operands(form)
    results = function(operands, operator, type)
    return operands.graph.output(*(results if isinstance(results, list) else [results]))


@pytest.mark.parametrize("name", CASES)
def test_operator(tosa_jit, name):
    inputs, constants, dynamic = (build(name, form) for form in ("inputs", "constants", "dynamic"))
    expected = Expectation.of(inputs)
    assert expected.outcome.status == VALID, expected.outcome.message
    assert expected.judged() > 0.5 or re.fullmatch(LOOSE, name)
    assert difference(inputs, {"full_effort": True}, expected=expected) is None
    assert difference(constants, {"place": "start"}, expected=expected) is None
    assert difference(dynamic, {"place": "unaligned"}, expected=expected) is None


@pytest.mark.parametrize("form", ["tosa", "json"])
@pytest.mark.parametrize("type", [*MOVABLE, "int4", "int48"])
def test_every_type_passes_through_the_files_of_the_command_line(tosa_jit, tmp_path, type, form):
    operands = Operands("inputs")
    g, x = operands.graph, operands.data(type, (3, 5))
    outcome = command.run(
        tosa_jit, g.output(g.op("IDENTITY", x), g.const(type, x.values)), tmp_path, form=form
    )
    assert [y.tobytes() for y in outcome.outputs] == [x.values.tobytes()] * 2, outcome.message
