"""Fast paths that random graphs seldom reach, or whose faults random data would seldom show."""

import itertools
import math
import re
import subprocess

import numpy as np
import pytest

from random_graphs.compare import difference, runnable_cpus
from tosa_kit import Graph, files, jit

CPUS = [None, *(cpu for cpu in runnable_cpus() if cpu in ("x86-64", "x86-64-v3"))]


def assert_agrees(graph):
    assert difference(graph, *({"cpu": cpu, "full_effort": True} for cpu in CPUS)) is None


def dump(graph, folder, stage):
    command = [jit.COMMAND, "dump", files.write_case(graph, folder), "--stage", stage]
    return subprocess.check_output(command, text=True)


def rescale_beside_every_step(g, multipliers, shift, zero_point, mode):
    halves = np.arange(-258, 258)[:, None, None] + 0.5
    nudges = np.where(shift > 31, -np.sign(halves) * 2.0 ** (30 - shift), 0) * (mode == "DOUBLE_ROUND")
    steps = np.rint((halves + nudges) * 2.0**shift / multipliers) + np.arange(-1, 2)[:, None]
    room = 2 ** min(int(shift.min()) - 1, 31) - 1
    steps[[0, -1], 0] = [[-room], [room]]
    # The limits tell the compiler the range, as a convolution's weights would.
    x = g.op("MINIMUM", g.op("MAXIMUM", g.input("int32", steps.clip(-room, room)), -room), room)
    factors = g.const("int32", multipliers), g.const("int8", shift)
    y = g.op("RESCALE", x, *factors, 0, zero_point, type="int8", rounding_mode=mode)
    return g.output(y, g.op("CAST", y, type="int16"))


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
@pytest.mark.parametrize("zero_point", [-128, 5])
@pytest.mark.parametrize("shifts", [(14, 26), (27, 34), (32, 40), (41, 45), (44, 53)], ids=str)
def test_rescale_on_both_sides_of_every_step(tosa_jit, mode, zero_point, shifts):
    rng, g = np.random.default_rng(shifts), Graph()
    for extremes in [], [1 << 30, (1 << 30) + 1, (1 << 31) - 1]:
        multipliers = np.append(rng.integers(1 << 30, 1 << 31, 45), extremes).astype(np.int64)
        shift = rng.integers(*shifts, len(multipliers), endpoint=True)
        rescale_beside_every_step(g, multipliers, shift, zero_point, mode)
    assert_agrees(g)


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
@pytest.mark.parametrize("zero_point", [-128, 127])
@pytest.mark.parametrize("shift", [36, 45])
def test_rescale_of_products_that_all_but_touch_a_step(tosa_jit, mode, zero_point, shift):
    """Floats cannot tell on which side the nearest of these lie, and must get the others right."""
    rng, g = np.random.default_rng(shift), Graph()
    steps = (2 * rng.integers(0, 255, 1 << 20) + 1 << shift - 1) - (1 << 30) * (mode == "DOUBLE_ROUND")
    values = steps // rng.integers(9 << 27, 15 << 27, steps.size)
    multipliers = (steps + values // 2) // values
    misses = abs(multipliers * values - steps)
    near, clear = multipliers[misses < 9][:8], multipliers[(misses > 256) & (misses < 300)][:32]
    assert (len(near), len(clear)) == (8, 32)
    for group in *near[:, None], clear:
        rescale_beside_every_step(g, group, np.full(len(group), shift), zero_point, mode)
    assert_agrees(g)


@pytest.mark.parametrize("seed", range(8))
def test_quantized_addition_of_every_pair_of_bytes(tosa_jit, seed):
    rng, g = np.random.default_rng(seed), Graph()
    mode = {"rounding_mode": "DOUBLE_ROUND" if seed & 1 else "SINGLE_ROUND"}

    def rescale(x, shift, zero_points, type):
        multiplier = 1 << 30 if rng.random() < 0.3 else int(rng.integers(1 << 30, 1 << 31))
        return g.op("RESCALE", x, multiplier, shift, *zero_points, type=type, **mode)

    zero_points = rng.choice([-128, -3, 0, 40], 3).tolist()
    a, b = (g.input("int8", values) for values in np.mgrid[-128:128, -128:128])
    terms = rescale(a, 11, (zero_points[0], 0), "int32"), rescale(b, 12, (zero_points[1], 0), "int32")
    assert_agrees(
        g.output(rescale(g.op("SUB" if seed & 2 else "ADD", *terms), 51, (0, zero_points[2]), "int8"))
    )


@pytest.mark.parametrize("type", ["fp32", "int8"])
@pytest.mark.parametrize("weights", [Graph.const, Graph.input])
@pytest.mark.parametrize(
    ("image", "kernel", "columns"),
    [((5, 7, 61), 1, 97), ((6, 6, 200), 1, 130), ((9, 10, 32), 3, 96), ((23, 19, 130), 1, 3)],
    ids=str,
)
def test_wide_and_narrow_layers(tosa_jit, type, weights, image, kernel, columns):
    rng, g = np.random.default_rng(columns), Graph()
    x, w = (rng.uniform(-128, 128, shape) for shape in ((1, *image), (columns, kernel, kernel, image[2])))
    bias = g.const("int32" if type == "int8" else type, rng.uniform(-999, 999, columns))
    zero_points = (-7, 3 * (weights == Graph.input)) if type == "int8" else ()
    y = g.op("CONV2D", g.input(type, x), weights(g, type, w), bias, *zero_points, pad=[kernel // 2] * 4)
    assert_agrees(g.output(y))


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("channel", [7, 43, 63])
def test_a_transformed_convolution_keeps_a_special_value_to_its_windows(run, special, kernel, channel):
    g, x = Graph(), np.ones((1, 9, 9, 64))
    x[0, 4, 5, channel] = special
    weights = g.const("fp32", np.full((96, kernel, kernel, 64), 0.3))
    y = run(g.output(g.op("CONV2D", g.input("fp32", x), weights, g.const("fp32", [0])))).outputs[0]
    want = np.full(y.shape, 64 * 0.3 * kernel**2)
    want[0, 5 - kernel : 5, 6 - kernel : 6] = special
    np.testing.assert_allclose(y, want, rtol=1e-4)


def convolution(g, type, image, kernel, columns, extreme=False, **attributes):
    rng = np.random.default_rng(columns)
    x, w = (rng.uniform(-128, 128, shape) for shape in ((2, *image), (columns, *kernel, image[-1])))
    if extreme:  # whole patches at the ends of the range, in the patterns that the transforms magnify most
        x, w = (np.where(v[..., :1] < 0, -128, 127) + 0 * v for v in (x, w))
        w[..., 8:] = np.sign(w[..., 8:])
    bias = g.const("int32" if type == "int8" else type, rng.uniform(-999, 999, columns))
    zero_points = (-128 if extreme else 9, 0) if type == "int8" else ()
    name = "CONV2D" if len(kernel) == 2 else "CONV3D"
    return g.op(name, g.input(type, x), g.const(type, w), bias, *zero_points, **attributes)


@pytest.mark.parametrize("type", ["fp32", "int8"])
@pytest.mark.parametrize(
    ("image", "kernel", "columns", "attributes"),
    [
        ((14, 18, 64), (3, 3), 64, {}),
        ((11, 8, 50), (3, 3), 70, {}),
        ((4, 6, 34), (3, 3), 33, {"pad": [1, 1, 0, 0]}),
        ((9, 11, 24), (5, 5), 40, {"pad": [2, 2, 2, 2]}),
        ((9, 12, 40), (4, 2), 48, {}),
        ((7, 13, 48), (1, 3), 48, {}),
        ((15, 9, 20), (7, 3), 36, {"dilation": [2, 1]}),
        ((9, 15, 20), (3, 4), 36, {"dilation": [1, 3]}),
        ((17, 13, 32), (3, 3), 40, {"dilation": [2, 3], "pad": [2, 2, 3, 3]}),
        ((25, 29, 24), (3, 2), 32, {"dilation": [4, 6], "pad": [0, 0, 6, 0]}),
        ((1, 131, 64), (1, 3), 64, {"dilation": [1, 16], "pad": [0, 0, 32, 0]}),
        ((21, 19, 3), (7, 7), 32, {"stride": [2, 2], "pad": [3, 3, 3, 3]}),
        ((13, 17, 18), (3, 5), 50, {"stride": [2, 2]}),
        ((12, 9, 5), (6, 6), 64, {"stride": [3, 1]}),
        ((4, 7, 8, 12), (2, 3, 3), 40, {}),
    ],
    ids=str,
)
def test_each_form_of_winograds_method(tosa_jit, type, image, kernel, columns, attributes):
    g = Graph()
    assert_agrees(g.output(convolution(g, type, image, kernel, columns, **attributes)))


@pytest.mark.parametrize("kernel", [(2, 2), (3, 3), (4, 4)], ids=str)
def test_transformed_bytes_at_the_ends_of_their_range(tosa_jit, kernel):
    g = Graph()
    assert_agrees(g.output(convolution(g, "int8", (22, 22, 48), kernel, 64, extreme=True)))


@pytest.mark.parametrize("exponent", [-120, -60, 60, 118])
@pytest.mark.parametrize("kernel", [1, 3])
def test_scaled_products_of_very_large_and_small_inputs(tosa_jit, exponent, kernel):
    rng, g = np.random.default_rng(kernel), Graph()
    x = rng.uniform(-1, 1, (1, 10, 10, 50)) * 2.0**exponent
    x[0, :4] = 0
    w = rng.uniform(-1, 1, (64, kernel, kernel, 50))
    w[5] = 0
    assert_agrees(g.output(g.op("CONV2D", g.input("fp32", x), g.const("fp32", w), g.const("fp32", [0]))))


@pytest.mark.parametrize(
    ("kernel", "channels", "stride"), [(1, 200, 1), (3, 5, 1), (3, 64, 1), (5, 24, 1), (7, 3, 2)], ids=str
)
@pytest.mark.parametrize(("input_bits", "weight_bits"), [(1, 12), (7, 7), (12, 1)])
def test_floats_that_are_whole_numbers_add_up_exactly(run, kernel, channels, stride, input_bits, weight_bits):
    rng, g = np.random.default_rng(channels), Graph()
    x = rng.integers(-(1 << input_bits), 1 << input_bits, (1, 19, 19, channels))
    w = rng.integers(-(1 << weight_bits), 1 << weight_bits, (64, kernel, kernel, channels))
    y = g.op("CONV2D", g.input("fp32", x), g.const("fp32", w / 16), g.const("fp32", [0]), stride=[stride] * 2)
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (kernel, kernel), (0, 1))[::stride, ::stride]
    np.testing.assert_array_equal(
        run(g.output(y)).outputs[0][0], np.einsum("yxcij,nijc->yxn", windows, w) / 16
    )


def test_errors_of_a_large_image_do_not_add_up_past_the_limit_on_bias(tosa_jit):
    rng, g = np.random.default_rng(1), Graph()
    x, w = (rng.uniform(-1, 1, shape).astype("f4") for shape in ((1, 601, 601, 16), (64, 3, 3, 16)))
    y = g.op("CONV2D", g.input("fp32", x), g.const("fp32", w), g.const("fp32", [0]), stride=[2, 2])
    got = jit.run(g.output(y), full_effort=True).outputs[0].sum((0, 1, 2), dtype="f8")
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (3, 3), (0, 1))[::2, ::2]
    want = np.einsum("cij,nijc->n", windows.sum((0, 1), dtype="f8"), w.astype("f8"))
    errors = (got - want) / (np.abs(w).sum((1, 2, 3)) * 2.0**-24)
    # The columns' errors are independent, so this is the deviation of their sum. Arm's limit is to be three.
    assert 3 * np.linalg.norm(errors) < np.sqrt(16 * w[0].size * np.prod(y.shape))


@pytest.mark.parametrize("weights", [Graph.const, Graph.input])
@pytest.mark.parametrize(
    ("image", "kernel"), [((12, 12, 32), 3), ((4, 4, 300), 3), ((3, 5, 2501), 1)], ids=str
)
@pytest.mark.parametrize("extreme", [False, True])
def test_int16_inputs_as_bytes_or_as_halves(tosa_jit, weights, image, kernel, extreme):
    rng, g = np.random.default_rng(image), Graph()
    x, w = rng.integers(-32768, 32768, (2, *image)), rng.integers(-128, 128, (40, kernel, kernel, image[2]))
    if extreme:
        x[0], x[1, ::2], w[0], w[1] = -32768, 32767, -128, 127
    y = g.op(
        "CONV2D", g.input("int16", x), weights(g, "int8", w), g.const("int48", [7]), pad=[kernel // 2] * 4
    )
    assert_agrees(g.output(y))


@pytest.mark.parametrize("unsigned", [False, True])
@pytest.mark.parametrize("least", [-1, 0, 1])
def test_rescale_of_negatives_ahead_of_a_clamp(tosa_jit, unsigned, least):
    g = Graph()
    x, zero_point = g.input("int16", np.arange(-2048, 2048)), -32768 * unsigned
    mode = {"rounding_mode": "DOUBLE_ROUND", "output_unsigned": unsigned}
    y = g.op("RESCALE", x, (1 << 30) + 12345, 32, 0, zero_point, type="int16", **mode)
    assert_agrees(g.output(g.op("CLAMP", y, min_val=least, max_val=32767)))


def test_kernels_that_read_different_parts_of_a_table_do_not_share_their_code(tosa_jit):
    rng, g = np.random.default_rng(0), Graph()
    table = g.const("int16", rng.integers(-9000, 9000, 513))
    for least, most in (1000, 9000), (17000, 30000):
        x = g.op(
            "CLAMP", g.input("int16", rng.integers(-32768, 32767, (2, 512))), min_val=least, max_val=most
        )
        g.output(g.op("TABLE", g.op("SLICE", x, [0, 0], [1, 512]), table))
    assert_agrees(g)


@pytest.mark.parametrize("full_effort", [False, True])
@pytest.mark.parametrize(
    ("image", "kernel"), [((15, 3, 31), 3), ((14, 14, 96), 3), ((44, 36, 72), 1)], ids=str
)
@pytest.mark.parametrize("columns", [12, 20, 72])
def test_the_number_of_threads_changes_no_float(tosa_jit, full_effort, image, kernel, columns):
    g = Graph()
    g.output(convolution(g, "fp32", image, (kernel, kernel), columns, pad=[kernel // 2] * 4))
    one, *others = (jit.run(g, threads=n, full_effort=full_effort).outputs[0] for n in (1, 2, 5))
    assert all(np.array_equal(one, other) for other in others)


def widened(g, x, zero_point):
    return g.op("RESCALE", x, 1 << 30, 30, zero_point, 0, type="int32")


def quantized_layer(g, columns, kernel=1, zero_point=-9):
    sums = convolution(g, "int8", (8, 12, 20), (kernel, kernel), columns, pad=[kernel // 2] * 4)
    multipliers = np.random.default_rng(columns).integers(1 << 30, 1 << 31, columns)
    factors = g.const("int32", multipliers), g.const("int8", [38 + kernel] * columns)
    return g.op("RESCALE", sums, *factors, 0, zero_point, type="int8", rounding_mode="DOUBLE_ROUND")


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("columns", [5, 12, 16, 21, 24, 40, 48, 58, 72, 116])
def test_narrow_rows_with_an_activation_and_a_residual(tosa_jit, kernel, columns):
    rng, g = np.random.default_rng(columns), Graph()
    y = quantized_layer(g, columns, kernel)
    gate = g.op("TABLE", y, g.const("int8", rng.integers(-128, 128, 256)))
    product = g.op("MUL", widened(g, y, -9), widened(g, gate, -128))
    silu = g.op("RESCALE", product, 1234567890, 37, 0, -100, type="int8", rounding_mode="DOUBLE_ROUND")
    other = g.input("int8", rng.integers(-128, 128, y.shape))
    total = g.op("ADD", widened(g, silu, -100), widened(g, other, 3))
    assert_agrees(g.output(g.op("RESCALE", total, 1 << 30, 31, 0, 0, type="int8")))


@pytest.mark.parametrize("zero_point", [-128, 0, 90])
def test_the_mean_of_a_quantized_layer(tosa_jit, zero_point):
    g = Graph()
    y = quantized_layer(g, 32, zero_point=zero_point)
    assert_agrees(g.output(g.op("REDUCE_SUM", widened(g, y, zero_point), axis=1)))


@pytest.mark.parametrize("steep", [None, 1, 255, 256, 300])
def test_a_table_of_words_is_checked_only_where_a_softmax_can_reach(tosa_jit, steep):
    rng, g = np.random.default_rng(0), Graph()
    entries = rng.integers(0, 9000, 513)
    if steep:
        entries[steep : steep + 2] = 32767, -32768
    x = widened(g, g.input("int8", rng.permuted(np.tile(np.arange(-128, 128), (3, 1)), axis=1)), 7)
    below = g.op("RESCALE", g.op("SUB", x, g.op("REDUCE_MAX", x, axis=1)), 1 << 30, 23, 0, 0, type="int16")
    terms = [g.op("TABLE", below, g.const("int16", table)) for table in (entries, entries // 3)]
    exponential = g.op("ADD", g.op("LOGICAL_LEFT_SHIFT", terms[0], 1), terms[1])
    assert_agrees(g.output(exponential, g.op("REDUCE_SUM", exponential, axis=1)))


@pytest.mark.parametrize("type", ["int8", "fp16", "fp32"])
@pytest.mark.parametrize(("pixels", "kernel"), [(1, 1), (12, 1), (12, 3)])
def test_shared_weights_are_kept_once(tosa_jit, tmp_path, type, pixels, kernel):
    def constant_bytes(uses):
        rng, g = np.random.default_rng(0), Graph()
        weights = g.const(type, rng.uniform(-100, 100, (kernel, kernel, 75, 90)))
        bias = g.const("int32" if type == "int8" else type, [0])
        for _ in range(uses):
            x = g.input(type, rng.uniform(-1, 1, (1, pixels, pixels, 75)))
            g.output(
                g.op("CONV2D", x, g.op("TRANSPOSE", weights, perms=[3, 0, 1, 2]), bias, pad=[kernel // 2] * 4)
            )
        return int(re.findall(r"(\d+) bytes of constants", dump(g, tmp_path / str(uses), "optimized"))[0])

    assert constant_bytes(10) < 1.5 * constant_bytes(1)


@pytest.mark.parametrize("type", ["fp32", "int8"])
def test_weights_that_are_shared_in_different_ways(tosa_jit, type):
    rng, g = np.random.default_rng(0), Graph()
    weights = g.const(type, rng.uniform(-100, 100, (48, 3, 3, 48)))
    bias = g.const("int32" if type == "int8" else type, [0])
    views = [weights, g.op("REVERSE", weights, axis=1), g.op("TRANSPOSE", weights, perms=[3, 2, 1, 0])]
    views += [g.op("RESHAPE", weights, shape) for shape in ([48, 1, 9, 48], [48, 9, 1, 48], [72, 2, 3, 48])]
    x = g.input(type, rng.uniform(-100, 100, (1, 11, 11, 48)))
    for w, stride, zero_point in itertools.product(views, (1, 2), (0, 3 * (type == "int8"))):
        pad = [0, w.shape[1] % 2 == 0, 0, 0]
        g.output(g.op("CONV2D", x, w, bias, 0, zero_point, stride=[stride] * 2, pad=[int(p) for p in pad]))
    assert_agrees(g)


@pytest.mark.parametrize("shift", [1, 2, 15, 30, 31, 32, 33, 47, 62, 63])
@pytest.mark.parametrize("type", ["int8", "int32"])
def test_a_shifted_product_rounds_half_up(run, shift, type):
    rng, g = np.random.default_rng(shift), Graph()
    most = min(np.iinfo(type).max, math.isqrt(1 << 31 + shift) - 1)
    a, b = rng.integers(-most, most, (2, 200), endpoint=True).astype(object)
    a[:4], b[:4] = [most, -most, 1, -1], [most, most, *[min(1 << shift - 1, most)] * 2]
    factors = [g.input(type, x.astype(type)) for x in (a, b)]
    factors = [g.op("CAST", x, type="int32") if type == "int8" else x for x in factors]
    got = run(g.output(g.op("MUL", *factors, shift))).outputs[0]
    assert got.tolist() == ((a * b + (1 << shift - 1)) >> shift).tolist()


@pytest.mark.parametrize("columns", [8, 13, 16, 32])
def test_narrow_rows_are_not_scattered_across_the_ends_of_padded_lines(tosa_jit, tmp_path, columns):
    g = Graph()
    sums = convolution(g, "int8", (32, 37, 24), (1, 1), columns)
    y = g.op("RESCALE", sums, 1234567890, 40, 0, 0, type="int8")
    g.output(g.op("PAD", y, [0, 0, 1, 1, 1, 1, 0, 0]))
    assert "llvm.masked.scatter" not in dump(g, tmp_path, "llvm")
    assert_agrees(g)


def bits_among_bytes(g, type, count):
    """A strided constant whose own elements have a far narrower range than its buffer."""
    rng = np.random.default_rng(count)
    values = rng.integers(-100, 100, (1, count, 3))
    values[..., 0] = rng.integers(0, 2, count)
    return g.op("SLICE", g.const(type, values), [0, 0, 0], [1, count, 1])


def bits(g, type, shape):
    return g.op("CLAMP", g.input(type, np.random.default_rng(0).integers(0, 2, shape)), min_val=0, max_val=1)


def test_a_sum_of_few_values_is_rescaled_rightly(tosa_jit):
    g = Graph()
    sums = g.op("MATMUL", bits(g, "int16", (1, 200, 128)), bits_among_bytes(g, "int16", 128))
    multiplier = g.const("int16", [23456])
    assert_agrees(g.output(g.op("RESCALE", sums, multiplier, 14, 0, -100, type="int8", scale32=False)))


def test_a_sum_of_few_values_is_still_checked(tosa_jit):
    g = Graph()
    row = g.op("RESHAPE", bits_among_bytes(g, "int8", 64), [1, 1, 64])
    sums = g.op("MATMUL", row, g.op("TRANSPOSE", bits(g, "int8", (1, 300, 64)), perms=[0, 2, 1]))
    assert_agrees(g.output(g.op("ADD", sums, 2**31 - 5)))


def test_a_long_function_of_a_bool(tosa_jit):
    rng, g = np.random.default_rng(0), Graph()
    y = g.op("CAST", g.op("GREATER", *(g.input("fp32", rng.random(256)) for _ in range(2))), type="int32")
    for i in range(30):
        g.output(y := g.op("BITWISE_XOR", g.op("MUL", y, 1234567 + 2 * i, 0), 77777 + i))
    assert_agrees(g)


def test_a_term_of_a_quantized_addition_that_is_also_a_table(tosa_jit):
    rng, g = np.random.default_rng(0), Graph()
    a, b = (g.input("int8", rng.integers(-128, 128, 256)) for _ in range(2))
    term = g.op("CAST", g.op("CLAMP", a, min_val=-100, max_val=100), type="int32")
    for i in range(4):
        term = g.op("MUL", term, 1234567890 + i, 30)
    g.output(g.op("RESCALE", term, 1 << 30, 30, 0, 0, type="int32"))
    total = g.op("ADD", term, g.op("RESCALE", b, 1 << 30, 24, 0, 0, type="int32"))
    assert_agrees(g.output(g.op("RESCALE", total, 1234567890, 38, 0, 0, type="int8")))
