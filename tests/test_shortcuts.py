"""Shapes and types that take a path of their own, against the reference model."""

import numpy as np
import pytest

from random_graphs.compare import difference
from random_graphs.shrink import noise
from tosa_kit import DTYPES, Graph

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
