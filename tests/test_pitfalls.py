"""What other TOSA implementations have got wrong, each with its whole kind.

The expected values follow from the specification, and the `run` fixture confirms them on the reference model."""

import numpy as np
import pytest

from tosa_kit import DTYPES, ERROR, UNPREDICTABLE, VALID, Graph, command

NAN, INF = float("nan"), float("inf")
REALS = ["fp16", "bf16", "fp32"]
REPEATS = 23  # of a short example, so that each value meets every lane and a vector tail


@pytest.fixture(params=["input", "const"])
def source(request):
    """Whether the data arrive at run time, or can be folded."""
    return getattr(Graph, request.param)


def result(run, graph, tensor):
    outcome = run(graph.output(tensor))
    assert outcome.status == VALID, outcome.message
    return outcome.outputs[0].astype(np.float64).ravel().tolist()


def elementwise(run, source, name, input_type, columns, *operands, **attributes):
    g = Graph()
    tensors = [source(g, input_type, list(column) * REPEATS) for column in columns]
    values = result(run, g, g.op(name, *tensors, *operands, **attributes))
    np.testing.assert_array_equal(values, values[: len(columns[0])] * REPEATS)
    return values[: len(columns[0])]


@pytest.mark.parametrize(
    ("types", "side", "zero_points", "values", "want"),
    [
        (("int8", "int8"), "input", (128, 0), [0, 128, 255], [-128, 0, 127]),
        (("int8", "int16"), "input", (255, 0), [0, 127, 255], [-255, -128, 0]),
        (("int16", "int16"), "input", (32768, 0), [0, 32768, 65535], [-32768, 0, 32767]),
        (("int16", "int8"), "input", (0, -128), [0, 255, 65535], [-128, 127, 127]),
        # Unsigned results are shown as the signed values of the same bits.
        (("int8", "int8"), "output", (0, 128), [-128, 0, 127], [0, -128, -1]),
        (("int16", "int8"), "output", (0, 3), [-4, 124, 300], [0, 127, -1]),
        (("int16", "int16"), "output", (0, 32768), [-32768, 0, 32767], [0, -32768, -1]),
        (("int8", "int16"), "output", (0, 0), [-128, -1, 127], [0, 0, 127]),
    ],
)
def test_unsigned_rescale_zero_extends_data_and_zero_point(
    run, source, types, side, zero_points, values, want
):
    attributes = {"type": types[1], f"{side}_unsigned": True}
    assert (
        elementwise(run, source, "RESCALE", types[0], [values], 1 << 30, 30, *zero_points, **attributes)
        == want
    )


@pytest.mark.parametrize(
    ("mode", "shift", "values", "want"),
    [
        ("SINGLE_ROUND", 31, [-5, -3, -1, 1, 3, 1000], [-2, -1, 0, 1, 2, 127]),
        ("DOUBLE_ROUND", 31, [-5, -3, -1, 1, 3, -1000], [-2, -1, 0, 1, 2, -128]),
        ("SINGLE_ROUND", 32, [-6, -2, -1, 1, 2, 5], [-1, 0, 0, 0, 1, 1]),
        ("DOUBLE_ROUND", 32, [-6, -2, -1, 1, 2, 5], [-2, -1, 0, 1, 1, 2]),
    ],
)
def test_rescale_rounds_ties_by_its_mode(run, source, mode, shift, values, want):
    assert (
        elementwise(
            run, source, "RESCALE", "int32", [values], 1 << 30, shift, type="int8", rounding_mode=mode
        )
        == want
    )


@pytest.mark.parametrize("type", ["int8", "int16", *REALS])
@pytest.mark.parametrize("mode", ["BILINEAR", "NEAREST"])
@pytest.mark.parametrize("along", ["x", "y"])
def test_resize_floors_negative_positions(run, source, type, mode, along):
    g = Graph()
    if along == "x":
        y = g.op("RESIZE", source(g, type, [[[[0], [100]]]]), [1, 1, 4, 2], [0, -1], [0, 1], mode=mode)
    else:
        y = g.op("RESIZE", source(g, type, [[[[0]], [[100]]]]), [4, 2, 1, 1], [-1, 0], [1, 0], mode=mode)
    bilinear = [0, 25, 75, 100] if type in REALS else [0, 100, 300, 400]
    assert result(run, g, y) == (bilinear if mode == "BILINEAR" else [0, 0, 100, 100])


@pytest.mark.parametrize("scale", [[2, 32, 2, 32], [2, 32, 2, 30], [2, 30, 2, 32]])
def test_resize_refuses_a_sixteenfold_reduction(ours, scale):
    g = Graph()
    x = g.input("int8", np.zeros((1, 16, 16, 1)))
    g.output(g.op("RESIZE", x, scale, [15, 15], [-15, -15], mode="NEAREST"))
    outcome = ours(g)
    assert outcome.status == command.reference(g).status == ERROR
    assert "ScaleDLargerMax" in outcome.message
    assert "16" in outcome.message


@pytest.mark.parametrize("value", [60000, -60000])
def test_average_pool_sums_in_its_accumulator(run, source, value):
    g = Graph()
    y = g.op("AVG_POOL2D", source(g, "fp16", np.full((1, 2, 2, 37), value)), kernel=[2, 2], acc_type="fp32")
    assert result(run, g, y) == [value] * 37


def test_convolution_sums_in_its_accumulator(run, source):
    g = Graph()
    x = source(g, "fp16", np.tile([60000, 60000, -60000], (1, 3, 5, 1)))
    y = g.op("CONV2D", x, g.const("fp16", np.ones((9, 1, 1, 3))), g.const("fp16", [0]), acc_type="fp32")
    assert result(run, g, y) == [60000] * 135


@pytest.mark.parametrize(
    ("type", "zero_points", "values", "want"),
    [
        ("int16", (0, 0), [-32768, -32767, 32767], [32767, 32767, -32767]),
        ("int8", (0, 0), [-128, -127, 127], [127, 127, -127]),
        ("int8", (127, 127), [-128, 126, 127], [127, 127, 127]),
        ("int8", (-128, -100), [-128, -100, 127], [-100, -128, -128]),
    ],
)
def test_negate_saturates(run, source, type, zero_points, values, want):
    assert elementwise(run, source, "NEGATE", type, [values], *zero_points) == want


@pytest.mark.parametrize(
    ("shift", "a", "b", "want"),
    [
        (1, [3, -3, 1, -1, 5], [1, 1, 1, 1, -1], [2, -1, 1, 0, -2]),
        (31, [1 << 30, -(1 << 30), 2**31 - 1], [1, 1, 2**31 - 1], [1, 0, 2**31 - 2]),
        (62, [-(1 << 31), 1 << 30, -(1 << 31)], [-(1 << 31), 1 << 30, 1 << 30], [1, 0, 0]),
        (0, [1 << 30, 65537, -(1 << 31)], [4, 65537, -1], [0, 131073, -(1 << 31)]),
    ],
)
def test_multiply_rounds_alike_when_folded(run, source, shift, a, b, want):
    assert elementwise(run, source, "MUL", "int32", [a, b], shift) == want


@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("integer", ["int8", "int16", "int32"])
def test_cast_to_integer_saturates_and_rounds_to_even(run, source, real, integer):
    low, high = np.iinfo(DTYPES[integer]).min, np.iinfo(DTYPES[integer]).max
    values = [32768, 65504, -65504, 2.5, 3.5, -2.5, -0.5, 127.5, -128.5, 2.0**31, -(2.0**31), 3e38, INF, -INF]
    want = np.clip(np.rint(Graph().const(real, values).values.astype(np.float64)), low, high).tolist()
    assert elementwise(run, source, "CAST", real, [values], type=integer) == want


@pytest.mark.parametrize("type", [*REALS, "fp8e4m3", "fp8e5m2"])
@pytest.mark.parametrize(
    ("mode", "values", "want"),
    [
        ("PROPAGATE", [1, NAN, NAN], 1),
        ("PROPAGATE", [NAN, 5, NAN], 0),
        ("PROPAGATE", [9] * 35 + [NAN] * 3, 35),
        ("PROPAGATE", [-1] * 18 + [-0.0] + [0.0] * 20, 18),
        ("IGNORE", [NAN, -448, NAN], 1),
        ("IGNORE", [NAN] * 37, 0),
        ("IGNORE", [NAN] * 17 + [2, 1] * 20, 17),
    ],
)
def test_argmax_takes_the_first_of_the_greatest(run, type, mode, values, want):
    g = Graph()
    rows = g.op("ARGMAX", g.input(type, [values] * 3), axis=1, nan_mode=mode)
    columns = g.op("ARGMAX", g.input(type, np.transpose([values] * 19)), axis=0, nan_mode=mode)
    folded = g.op("ARGMAX", g.const(type, [values]), axis=1, nan_mode=mode)
    assert result(run, g, g.op("CONCAT", rows, columns, folded, axis=0)) == [want] * 23


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN", "MAX_POOL2D"])
@pytest.mark.parametrize("mode", ["PROPAGATE", "IGNORE"])
def test_ignoring_nan_leaves_it_only_where_all_are(run, type, name, mode):
    g = Graph()
    x = g.input(type, np.reshape([[NAN] * 19, [NAN] * 18 + [-INF], [3] * 18 + [NAN]], (1, 3, 19, 1)))
    y = g.op(name, x, nan_mode=mode, **({"kernel": [1, 19]} if name == "MAX_POOL2D" else {"axis": 2}))
    np.testing.assert_array_equal(result(run, g, y), [NAN, -INF, 3] if mode == "IGNORE" else [NAN] * 3)


@pytest.mark.parametrize(("x", "w"), [(32767, 127), (-32768, -128), (-32768, 127)])
@pytest.mark.parametrize("name", ["CONV2D", "CONV3D", "TRANSPOSE_CONV2D", "DEPTHWISE_CONV2D"])
def test_int16_convolution_sums_in_48_bits(run, source, name, x, w):
    g = Graph()
    shape = {"CONV3D": (1, 1, 1, 1, 1024), "DEPTHWISE_CONV2D": (1, 32, 32, 1)}.get(name, (1, 1, 1, 1024))
    weights = source(g, "int8", np.full((32, 32, 1, 1) if name == "DEPTHWISE_CONV2D" else shape, w))
    total = g.op(name, g.input("int16", np.full(shape, x)), weights, g.const("int48", [0]))
    outcome = run(g.output(total, g.op("RESCALE", total, 16384, 32, type="int16", scale32=False)))
    assert [y.item() for y in outcome.outputs] == [1024 * x * w, (1024 * x * w * 16384 + 2**31) >> 32]


def test_int16_matmul_sums_pairs_past_32_bits(run, source):
    g = Graph()
    y = g.op(
        "MATMUL",
        g.input("int16", np.full((1, 3, 64), -32768)),
        source(g, "int16", np.full((1, 64, 19), -32768)),
    )
    assert result(run, g, y) == [2**36] * 57


@pytest.mark.parametrize(("x", "zero_point", "w"), [(127, -128, 127), (127, -128, -128), (-128, 127, -128)])
def test_int8_convolution_does_not_saturate_pairs(run, source, x, zero_point, w):
    g = Graph()
    data, weights = g.input("int8", np.full((1, 6, 6, 32), x)), source(g, "int8", np.full((17, 3, 3, 32), w))
    y = g.op("CONV2D", data, weights, g.const("int32", [0]), zero_point)
    assert result(run, g, y) == [288 * (x - zero_point) * w] * (16 * 17)


@pytest.mark.parametrize(
    "types", [("int64", "int64"), ("int32", "int48"), ("fp32", "fp32"), ("bool", "int8")]
)
def test_rescale_of_other_types_is_an_error(ours, types):
    g = Graph()
    outcome = ours(g.output(g.op("RESCALE", g.input(types[0], [1]), 1 << 30, 30, type=types[1])))
    assert outcome.status == ERROR
    assert "Type]" in outcome.message


@pytest.mark.parametrize("type", [*REALS, "int8", "int16"])
def test_only_int32_multiply_may_shift(ours, type):
    g = Graph()
    x = g.input(type, [1, 2])
    outcome = ours(g.output(g.op("MUL", x, x, 1)))
    assert outcome.status == UNPREDICTABLE
    assert "shift" in outcome.message
    assert "0" in outcome.message


def test_any_byte_but_zero_is_true(ours):
    g, raw = Graph(), np.uint8([0, 1, 2, 128, 255] * REPEATS)
    x, yes = g.input("bool", raw.view(bool)), g.input("bool", np.uint8([4]).view(bool))
    truths = [
        g.op("LOGICAL_AND", x, yes),
        g.op("LOGICAL_NOT", g.op("LOGICAL_XOR", x, yes)),
        g.op("CAST", x, type="int8"),
    ]
    truths += [g.op("SELECT", x, g.const("int8", [1]), g.const("int8", [0]))]
    truths += [g.op("REDUCE_ALL", g.op("TILE", g.op("RESHAPE", x, [raw.size, 1]), [1, 2]), axis=1)]
    assert [y.tobytes() for y in ours(g.output(*truths)).outputs] == [(raw != 0).tobytes()] * 5
