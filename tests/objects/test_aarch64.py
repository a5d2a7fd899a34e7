"""AArch64 code, run by qemu on an emulated CPU that has no more than the code was compiled for."""

import os

import numpy as np
import pytest

from objects import Application, tosa_jit
from random_graphs.compare import Expectation
from random_graphs.generate import generate
from tosa_kit import CANNOT_RUN, Graph, files

pytestmark = pytest.mark.usefixtures("tosa_jit")

# Ours and qemu's: NEON alone, dotprod, and i8mm.
CPUS = {"generic": "cortex-a53", "cortex-a76": "cortex-a76", "neoverse-n2": "max"}
SEEDS = range(*map(int, os.environ.get("TOSA_JIT_AARCH64_SEEDS", "0 60").split()))


def assert_agrees(graph, folder, cpu, *flags, threads=1):
    application = Application(graph, folder, "--cpu", cpu, *flags, machine="aarch64")
    assert Expectation.of(graph).difference(application.run(threads=threads, emulate=CPUS[cpu])) is None


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs(tmp_path, seed):
    flags = ["--full-effort"] * (seed % 4 > 0)
    assert_agrees(generate(seed), tmp_path, list(CPUS)[seed % 3], *flags, threads=1 + (seed % 5 == 0))


def noise(type, shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(-128, 128, shape) if type == "int8" else rng.normal(size=shape)


def network(type):
    """A first layer, a dense 3x3, a depthwise and a pointwise one, pooling and a classifier."""
    g = Graph()
    x = g.input(type, noise(type, (1, 18, 18, 3)))

    def layer(name, x, shape, channels, **attributes):
        bias = g.const("int32" if type == "int8" else type, noise(type, [channels]))
        y = g.op(
            name, x, g.const(type, noise(type, shape, channels)), bias, -7 * (type == "int8"), **attributes
        )
        if type != "int8":
            return g.op("CLAMP", y, min_val=0, max_val=6)
        y = g.op("RESCALE", y, g.const("int32", [1 << 30]), g.const("int8", [39]), type=type)
        return g.op("TABLE", y, g.const(type, noise(type, [256])))

    x = layer("CONV2D", x, (16, 3, 3, 3), 16, pad=[0, 1, 0, 1], stride=[2, 2])
    x = layer("CONV2D", x, (24, 3, 3, 16), 24, pad=[1] * 4)
    x = layer("DEPTHWISE_CONV2D", x, (3, 3, 24, 1), 24, pad=[1] * 4)
    features = layer("CONV2D", x, (43, 1, 1, 24), 43)
    pooled = g.op("AVG_POOL2D", features, kernel=[9, 9])
    return g.output(features, layer("CONV2D", pooled, (10, 1, 1, 43), 10))


@pytest.mark.parametrize(("type", "cpu"), [*(("int8", cpu) for cpu in CPUS), ("fp32", "generic")])
def test_a_small_network(tmp_path, type, cpu):
    assert_agrees(network(type), tmp_path, cpu, threads=2)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("rows", "depth", "columns"), [(2, 8, 1), (3, 17, 5), (15, 64, 13), (37, 100, 50)])
def test_byte_products_are_exact_at_the_extremes(tmp_path, cpu, rows, depth, columns):
    g = Graph()
    x, weights = noise("int8", (1, rows, depth)), noise("int8", (1, depth, columns), 1)
    x[0, 0], x[0, -1], weights[0, :, -1] = -128, 127, -128
    x, weights = g.input("int8", x), g.const("int8", weights)
    g.output(*(g.op("MATMUL", x, weights, zero_point) for zero_point in (-128, 0, 127)))
    assert_agrees(g, tmp_path, cpu, "--full-effort")


@pytest.mark.parametrize(
    ("cpu", "present", "absent"),
    [
        ("generic", {"tbx"}, {"sdot", "smmla"}),
        ("cortex-a76", {"tbx", "sdot"}, {"smmla"}),
        ("neoverse-n2", {"tbx", "smmla"}, set()),
    ],
)
def test_each_cpu_gets_its_own_instructions(tmp_path, cpu, present, absent):
    (tmp_path / "graph.tosa").write_bytes(files.flatbuffer(network("int8")))
    flags = ["--stage", "asm", "--target", "aarch64-linux-gnu", "--cpu", cpu]
    words = set(tosa_jit("dump", tmp_path / "graph.tosa", *flags).stdout.split())
    assert present <= words
    assert not absent & words


@pytest.mark.parametrize(("cpu", "emulated"), [("cortex-a76", "cortex-a53"), ("neoverse-n2", "cortex-a76")])
def test_a_cpu_that_lacks_the_instructions_is_refused(tmp_path, cpu, emulated):
    g = Graph()
    application = Application(
        g.output(g.op("ABS", g.input("int32", [1]))), tmp_path, "--cpu", cpu, machine="aarch64"
    )
    outcome = application.run(emulate=emulated)
    assert outcome.status == CANNOT_RUN
    assert outcome.message.endswith(f"needs a CPU like {cpu}")
