"""Float functions and conversions against the specification's error bounds: on every 16-bit value, and on a
sweep of fp32. The true values come from the C library, in fp64."""

import math

import numpy as np
import pytest

from random_graphs.bounds import MONOTONE, Format, allowed_error
from random_graphs.compare import runnable_cpus
from random_graphs.maker import FP8, REALS
from tosa_kit import DTYPES, VALID, Graph, jit
from tosa_kit.graph import as_array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FUNCTIONS = {name: MONOTONE[name] for name in ("EXP", "LOG", "RECIPROCAL", "RSQRT", "CEIL", "FLOOR")} | {
    "SIN": np.sin,
    "COS": np.cos,
    "TANH": np.tanh,
    "SIGMOID": lambda x: np.exp(-np.logaddexp(0, -x)),
    "ERF": np.vectorize(math.erf),
}


@pytest.fixture(params=[None, "x86-64", "x86-64-v3"])
def evaluate(request, tosa_jit):
    """Runs one operator: for this CPU, for one without FMA, rounding or fp16 instructions, and for AVX2."""
    cpu = request.param if request.param in runnable_cpus() else None

    def run(name, input_type, *operands, **attributes):
        g = Graph()
        outcome = jit.run(
            g.output(g.op(name, *(g.input(input_type, x) for x in operands), **attributes)), cpu=cpu
        )
        assert outcome.status == VALID, outcome.message
        return outcome.outputs[0].astype(np.float64)

    return run


def sweep(type):
    size = np.dtype(DTYPES[type]).itemsize
    if size < 4:
        return np.arange(1 << 8 * size, dtype=f"u{size}").view(DTYPES[type])
    everywhere = np.arange(0, 1 << 32, 40009, dtype=np.uint32).view(np.float32)
    # Every exponent with the fractions next to a power of two, and where functions turn or saturate.
    powers = (np.arange(512, dtype=np.uint32)[:, None] << 23) + np.arange(-8, 9).astype(np.uint32)
    dense = [np.linspace(-most, most, 50001) for most in (1, 6, 110)]
    return np.concatenate([everywhere, powers.ravel().view(np.float32), *dense], dtype=np.float32)


def assert_conforms(type, got, true, bound, *operands):
    """The specification's acceptance test."""
    f = Format(type)
    bound = np.where((true == 0) | np.isinf(true), np.nan_to_num(bound, nan=0, posinf=0), bound)
    size, ours = np.abs(true), np.where(true < 0, -got, got)
    low, high = (
        np.where(np.abs(end) > f.max, np.copysign(np.inf, end), end) for end in (size - bound, size + bound)
    )
    passes = ((low <= ours) & (ours <= high)) | ((ours == 0) & (low < f.tiny)) | ~np.isfinite(bound)
    wrong = np.flatnonzero(~np.where(np.isnan(true), np.isnan(got), passes))
    assert not len(wrong), [([x[i] for x in operands], got[i], true[i], bound[i]) for i in wrong[:3]]


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(evaluate, name, type):
    x = sweep(type).astype(np.float64)
    true, got = FUNCTIONS[name](x), evaluate(name, type, x)
    assert_conforms(type, got, true, allowed_error(name, type, [x], true), x)
    special = (x == 0) | np.isinf(x)
    np.testing.assert_array_equal(got[special], true[special])
    zeros = special & (true == 0) & (name != "ERF")
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(true[zeros]))


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "POW"])
def test_binary_function(evaluate, name, type):
    rng = np.random.default_rng(1)
    x = sweep(type).astype(np.float64)
    y = np.where(rng.random(x.size) < 0.5, rng.permutation(x), rng.normal(0, 3, x.size))
    y = as_array(type, y).astype(np.float64)
    if name == "POW":
        defined = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y > 0))
        x, y = np.abs(x[defined]), y[defined]
    true = MONOTONE[name](x, y)
    assert_conforms(type, evaluate(name, type, x, y), true, allowed_error(name, type, [x, y], true), x, y)


@pytest.mark.parametrize(
    "types",
    [
        *((a, b) for real in REALS for narrow in FP8 for a, b in ((real, narrow), (narrow, real))),
        *((a, b) for half in ("fp16", "bf16") for a, b in (("fp32", half), (half, "fp32"))),
    ],
    ids="-".join,
)
def test_cast_rounds_to_nearest_even(evaluate, types):
    x = sweep(types[0])
    if types[0] == "fp32":  # add every tie, and its neighbours
        steps = np.sort(sweep(types[1]).astype(np.float32))
        ties = steps[1:] / 2 + steps[:-1] / 2
        x = np.concatenate([x, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    want = as_array(types[1], x.astype(np.float32)).astype(np.float64)
    np.testing.assert_array_equal(evaluate("CAST", types[0], x, type=types[1]), want)


@pytest.mark.parametrize("type", REALS)
def test_cast_from_int32_rounds_once(evaluate, type):
    ties = [
        (1 << high) + (odd << high - bits)
        for high in range(9, 31)
        for bits in (8, 11, 24)
        if bits <= high
        for odd in (1, 3)
    ]
    x = np.outer([1, -1], np.add.outer([*ties, 65520, 2**31 - 2], [-1, 0, 1])).ravel().astype(np.float64)
    bound = allowed_error("ADD", type, [x], x)
    assert_conforms(type, evaluate("CAST", "int32", x, type=type), x, bound, x)
