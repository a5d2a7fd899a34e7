"""Shapes and types that take a path of their own, against the reference model."""

import numpy as np
import pytest

from random_graphs.compare import difference, runnable_cpus
from random_graphs.shrink import noise
from tosa_kit import DTYPES, Graph, command, jit

pytestmark = pytest.mark.usefixtures("tosa_jit")


def assert_agrees(graph, *results):
    assert difference(graph.output(*results), {}, {"full_effort": True}) is None


def integers(type, shape):
    limits = np.iinfo(DTYPES[type])
    return np.random.default_rng(1).integers(limits.min, limits.max + 1, shape)


@pytest.mark.parametrize("filters", [1, 2])
@pytest.mark.parametrize(("type", "result"), [("int8", "int32"), ("int16", "int48"), ("fp32", "fp32")])
def test_filters_over_a_grey_image(type, result, filters):
    g = Graph()
    x = g.input(type, integers("int8", (2, 9, 37, 1)))
    weights = g.const("fp32" if type == "fp32" else "int8", integers("int8", (filters, 3, 2, 1)))
    zero_points = (5, -3) if type == "int8" else ()
    window = {"pad": [1, 1, 2, 0], "stride": [2, 1], "dilation": [1, 2]}
    assert_agrees(g, g.op("CONV2D", x, weights, g.const(result, [7]), *zero_points, **window))


@pytest.mark.parametrize(("offset", "border"), [(-2, 2), (0, 4), (-3, 1), (-4, 0)])
def test_upsampling_that_repeats_evenly_or_nearly(offset, border):
    g = Graph()
    x = g.op("TRANSPOSE", g.input("int8", integers("int8", (2, 3, 5, 4))), perms=[0, 2, 3, 1])
    assert_agrees(g, g.op("RESIZE", x, [6, 2, 6, 2], [offset] * 2, [border] * 2, mode="NEAREST"))


@pytest.mark.parametrize("shape", [(2, 19, 70), (3, 8, 33), (8, 64, 24)])
def test_transposes_onto_a_short_axis(shape):
    g = Graph()
    assert_agrees(g, g.op("TRANSPOSE", g.input("int16", integers("int16", shape)), perms=[2, 1, 0]))


@pytest.mark.parametrize("nan_mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize("type", ["fp16", "bf16", "fp8e4m3", "fp8e5m2"])
def test_maxima_of_narrow_floats_with_nans_of_both_signs(type, nan_mode):
    values = noise(type, (1, 7, 9, 35), 0, 1)
    specials = np.array([np.nan, -np.nan, -np.inf, np.inf, -448]).astype(DTYPES[type])
    values.reshape(-1)[::11] = np.resize(specials, values.reshape(-1)[::11].size)
    values[..., 3], values[..., 4] = specials[1], specials[4]
    g = Graph()
    x = g.input(type, values)
    results = [g.op("MAX_POOL2D", x, kernel=[2, 3], pad=[1, 0, 1, 1], nan_mode=nan_mode)]
    names = ["ARGMAX"] if type.startswith("fp8") else ["ARGMAX", "REDUCE_MAX", "REDUCE_MIN"]
    assert_agrees(
        g, *results, *(g.op(name, x, axis=axis, nan_mode=nan_mode) for name in names for axis in (1, 3))
    )


@pytest.mark.parametrize("least", [-32768, 0, 30000])
def test_an_int16_table_over_all_or_part_of_its_range(least):
    g = Graph()
    x = g.op("CLAMP", g.input("int16", np.arange(-32768, 32768, 37)), min_val=least, max_val=32767)
    assert_agrees(g, g.op("TABLE", x, g.const("int16", integers("int16", 513) // 2)))


@pytest.mark.parametrize("type", ["int8", "int16", "fp32"])
@pytest.mark.parametrize("shape", [(64, 128), (96, 512), (67, 131)])
def test_transposes_of_whole_and_broken_tiles(type, shape):
    g = Graph()
    assert_agrees(g, g.op("TRANSPOSE", g.input(type, integers("int16", shape)), perms=[1, 0]))


@pytest.mark.parametrize("cpu", [None, *runnable_cpus()[:1]])  # some CPUs' own code avoids memcpy
@pytest.mark.parametrize("length", [45, 4095, 4097, 70001])
def test_copies_of_long_runs(length, cpu):
    g = Graph()
    x = g.input("int16", integers("int16", (3, length)))
    moved = g.op("REVERSE", x, axis=0), g.op("TILE", x, [1, 2]), g.op("PAD", x, [1, 0, 2, 3], 7)
    g.output(*moved, g.op("CONCAT", x, x, axis=1), g.op("SLICE", x, [1, 1], [2, length - 1]))
    assert difference(g, {"cpu": cpu}, {"cpu": cpu, "full_effort": True}) is None


@pytest.mark.parametrize("type", ["int8", "int16", "fp16", "bf16", "fp32", "fp8e4m3"])
@pytest.mark.parametrize(
    ("kernel", "stride", "pad"),
    [([3, 3], [1, 1], [1, 1, 1, 1]), ([3, 3], [2, 2], [0, 2, 2, 0]), ([2, 5], [1, 2], [1, 0, 4, 2])],
    ids=str,
)
def test_windows_that_read_an_input_where_it_lies(type, kernel, stride, pad):
    g, integer = Graph(), type.startswith("int")
    shape, window = (2, 5, 19, 37), {"stride": stride, "pad": pad}
    x = g.input(type, integers(type, shape) if integer else noise(type, shape, 0, 1))
    weights = g.const(
        "int8" if integer else type, integers("int8", (*kernel, 37, 1)) / (1 if integer else 64)
    )
    zero_points = (-9, 4) if type == "int8" else ()
    bias = g.const({"int8": "int32", "int16": "int48", "fp8e4m3": "fp16"}.get(type, type), [3])
    assert_agrees(
        g,
        g.op("MAX_POOL2D", x, kernel=kernel, **window),
        g.op("AVG_POOL2D", x, *zero_points, kernel=kernel, **window),
        g.op("DEPTHWISE_CONV2D", x, weights, bias, *zero_points[:1], **window),
        g.op("DEPTHWISE_CONV2D", x, weights, bias, *zero_points, dilation=[2, 2], **window),
    )


@pytest.mark.parametrize("count", [2, 3, 6, 10, 14, 31, 50])
def test_integer_averages_at_ties_and_beside_them(count):
    sums = np.concatenate([np.arange(-999, 999), *(end * count + np.arange(999) for end in (-32768, 32000))])
    sums = sums[sums <= 32767 * count]
    g = Graph()
    x = g.input("int16", ((sums + np.arange(count)[:, None]) // count)[None, None])
    assert_agrees(g, g.op("AVG_POOL2D", x, kernel=[1, count]))


@pytest.mark.parametrize("nan_mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize("type", ["int8", "int16", "fp16", "fp32", "fp8e4m3"])
@pytest.mark.parametrize("shape", [(9, 96), (200, 70), (3, 33000)], ids=str)
def test_the_first_of_many_extremes(type, shape, nan_mode):
    rng, g = np.random.default_rng(2), Graph(draft=True)
    values = rng.choice([-1.0, -0.0, 0.0, 1.0], shape)
    for rare in (5, -5, *([np.nan, -np.nan] if type.startswith("fp") else [])):
        values[rng.random(shape) < 0.7 / shape[1]] = rare
    x = g.input(type, values)
    # A row of this is not one stride, so its boxes are counted in two digits.
    halves = g.op("RESHAPE", g.op("REVERSE", g.op("RESHAPE", x, [shape[0], 2, shape[1] // 2]), axis=1), shape)
    ways = [(name, *way) for name in ("ARGMAX", "ARGMIN") for way in ((x, 0), (x, 1), (halves, 1))]
    assert_agrees(g, *(g.op(name, y, axis=axis, nan_mode=nan_mode, type="int32") for name, y, axis in ways))


@pytest.mark.parametrize("type", ["int8", "int16"])
def test_a_function_of_one_byte(type):
    g = Graph()
    x = g.input("int8", np.arange(-128, 131))
    assert_agrees(g, g.op("RESCALE", x, 1518500250, 31 if type == "int8" else 24, 5, type=type))


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
def test_every_int16_rescaled_by_channel(mode):
    rng, g = np.random.default_rng(3), Graph()
    x = g.input("int16", np.repeat(np.arange(-32768, 32768)[:, None], 22, 1))
    factors = g.const("int32", rng.integers(1 << 30, 1 << 31, 22)), g.const("int8", np.arange(24, 46))
    assert_agrees(g, g.op("RESCALE", x, *factors, type="int16", rounding_mode=mode))


@pytest.mark.parametrize("type", ["fp8e4m3", "fp8e5m2", "fp6e2m3", "fp6e3m2", "fp4e2m1", "mxint8"])
@pytest.mark.parametrize("cpu", [None, "x86-64"])
def test_block_scaling_there_and_back(type, cpu):
    """Enough blocks that sixteen are done at once. Their values have few bits, so many are ties."""
    g = Graph(draft=True)
    x = g.input("fp32", integers("int8", (1 << 13, 32)) * 2.0 ** (integers("int16", (1 << 13, 32)) % 11))
    g.output(g.op("CAST", g.op("CAST", x, type=type).scale(), type="fp32"))
    outcome = jit.run(g, cpu=cpu if cpu in runnable_cpus() else None)
    np.testing.assert_array_equal(outcome.outputs[0], command.reference(g).outputs[0])


@pytest.mark.parametrize("type", ["int8", "int16", "fp16", "bf16", "fp8e5m2"])
@pytest.mark.parametrize("rows", [1, 3])
def test_few_rows_by_weights_that_stay_short(type, rows):
    g, shapes = Graph(), ((1, rows, 40), (1, 40, 70))
    a, b = (integers(type, s) if type.startswith("int") else noise(type, s, 0, 1) for s in shapes)
    assert_agrees(g, g.op("MATMUL", g.input(type, a), g.const(type, b)))


@pytest.mark.parametrize("weights", [Graph.const, Graph.input])
@pytest.mark.parametrize("type", ["int8", "fp16"])
def test_products_of_few_columns(type, weights):
    g = Graph()

    def operand(source, *shape):
        return source(g, type, integers("int8", shape) / (1 if type == "int8" else 64))

    zero_points = (5, -3) if type == "int8" else ()
    bias = g.const("int32" if type == "int8" else type, [7])
    volume, image = operand(Graph.input, 2, 3, 4, 21, 1), operand(Graph.input, 1, 5, 39, 2)
    keys = g.op("TRANSPOSE", operand(weights, 3, 50, 45), perms=[0, 2, 1])
    assert_agrees(
        g,
        g.op("CONV3D", volume, operand(weights, 3, 2, 3, 3, 1), bias, *zero_points, pad=[1, 0, 1, 1, 2, 0]),
        g.op("CONV2D", image, operand(weights, 4, 3, 3, 2), bias, *zero_points, stride=[1, 2]),
        g.op("TRANSPOSE_CONV2D", image, operand(weights, 1, 4, 3, 2), bias, *zero_points, stride=[2, 2]),
        g.op("MATMUL", operand(Graph.input, 2, 5, 131), operand(weights, 2, 131, 2), *zero_points),
        g.op("MATMUL", operand(Graph.input, 1, 9, 200), operand(weights, 1, 200, 1), *zero_points),
        g.op("MATMUL", operand(Graph.input, 3, 1, 45), keys, *zero_points),
    )


@pytest.mark.parametrize("type", ["int8", "int16", "fp32"])
@pytest.mark.parametrize("channels", [1, 3, 7])
def test_short_runs_with_gaps_between_them(type, channels):
    g = Graph()
    x = g.input(type, integers("int8", (1031, channels)))
    assert_agrees(g, g.op("PAD", x, [0, 1, 2, 1], 9), g.op("CONCAT", x, x, axis=1), g.op("TILE", x, [1, 3]))


@pytest.mark.parametrize("bits", [20, 52, 53, 54, 62])
def test_division_of_int64_on_both_sides_of_what_a_double_holds(bits):
    rng, g = np.random.default_rng(bits), Graph(draft=True)
    b = (rng.integers(1, 1 << 62, 999) >> rng.integers(0, 62, 999) | 1) * rng.choice([-1, 1], 999)
    a = rng.integers(-(1 << bits), 1 << bits, 999)
    a = a - np.fmod(a, b) + rng.integers(-1, 2, 999)
    quotient = jit.run(g.output(g.op("INTDIV", g.input("int64", a), g.input("int64", b)))).outputs[0]
    np.testing.assert_array_equal(quotient, (a - np.fmod(a, b)) // b)


def test_a_uint32_becomes_the_nearest_float():
    rng, g = np.random.default_rng(4), Graph(draft=True)
    ties = (rng.integers(1 << 23, 1 << 24, 333) << 8) + 128
    values = np.concatenate([ties - 1, ties, ties + 1, [0, 1, (1 << 32) - 1]]).astype(np.uint32)
    y = g.op("CAST", g.input("int32", values.view(np.int32)), type="fp32", input_unsigned=True)
    np.testing.assert_array_equal(jit.run(g.output(y)).outputs[0], values.astype(np.float32))
