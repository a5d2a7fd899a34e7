"""tosa-jit compile, on this machine."""

import subprocess

import numpy as np
import pytest

from objects import HOST, STRICT, Application, compile_object, tool, tosa_jit
from random_graphs.compare import Expectation
from random_graphs.generate import generate
from tosa_kit import CANNOT_RUN, ERROR, UNPREDICTABLE, VALID, Graph, files

pytestmark = pytest.mark.usefixtures("tosa_jit")


def absolute(name="x"):
    g = Graph()
    x = g.input("int32", [[-1, 2, -3]])
    x.name = name
    return g.output(g.op("ABS", x))


def lists(outcome):
    assert outcome.status == VALID, outcome.message
    return [y.tolist() for y in outcome.outputs]


@pytest.mark.parametrize("seed", range(1000, 1024))
def test_random_graphs_agree_with_the_reference_model(tmp_path, seed):
    graph = generate(seed)
    application = Application(graph, tmp_path, *["--full-effort"] * (seed % 3 > 0))
    assert Expectation.of(graph).difference(application.run(threads=1 + seed % 2, runs=2)) is None


@pytest.mark.parametrize(("count", "want"), [(0, 1), (10, 1024)])
def test_loops_run(tmp_path, count, want):
    g, condition, body = Graph(), Graph(), Graph()
    for block in (condition, body):
        block.parameter("int32", []), block.parameter("int32", [2])
    condition.output(condition.op("GREATER", condition.inputs[0], 0))
    body.output(body.op("SUB", body.inputs[0], 1), body.op("ADD", body.inputs[1], body.inputs[1]))
    g.output(g.while_loop([g.input("int32", count), g.input("int32", [1, -1])], condition, body)[1])
    assert lists(Application(g, tmp_path).run()) == [[want, -want]]


def test_variables_persist_and_can_be_set(tmp_path):
    g = Graph()
    variable = g.variable("int32", [5, 6])
    total = g.op("ADD", g.op("IDENTITY", variable), g.input("int32", [1, 2]))
    g.write(variable, total)
    application = Application(g.output(total), tmp_path)
    assert lists(application.run(runs=3)) == [[8, 12]]
    assert lists(application.run(0, runs=3)) == [[3, 6]]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_fault_names_the_operator_and_the_first_element(tmp_path, threads):
    g, values = Graph(), np.zeros(100_000)
    values[[7001, 90_000]] = 2**31 - 1
    g.output(g.op("ADD", g.op("ABS", g.input("int32", values)), g.input("int32", [5])))
    outcome = Application(g, tmp_path, "--full-effort").run(threads=threads)
    assert outcome.status == UNPREDICTABLE
    assert outcome.message.startswith("1|7001|2147483647|5|operator 1 (ADD -> t3): ")


def test_custom_operators_call_the_host(tmp_path):
    def chain(*names):
        g = Graph()
        x = g.input("int8", [1, 2, 3])
        for amount, name in enumerate(names, 10):
            y = g.tensor("int8", [3])
            g.add(
                "CUSTOM",
                [x],
                [y],
                operator_name=name,
                domain_name="lab",
                implementation_attrs=bytes([amount]),
            )
            x = y
        return Application(g.output(x), tmp_path).run()

    assert lists(chain("add", "add")) == [[22, 23, 24]]
    refused = chain("add", "other")
    assert refused.status == ERROR
    assert refused.message.startswith("1|-1|")
    assert '"other" of domain "lab"' in refused.message


@pytest.mark.skipif(HOST != "x86_64", reason="it emulates this machine's older relatives")
@pytest.mark.parametrize(
    ("cpu", "emulated", "status"),
    [
        ("x86-64", "qemu64", VALID),
        ("x86-64-v2", "qemu64", CANNOT_RUN),
        ("x86-64-v2", "Nehalem", VALID),
        ("x86-64-v3", "IvyBridge", CANNOT_RUN),
        ("x86-64-v3", "Haswell,-xsave", CANNOT_RUN),
        ("x86-64-v3", "Haswell", VALID),
        ("alderlake", "Haswell", CANNOT_RUN),
        ("x86-64-v4", "Haswell", CANNOT_RUN),
        ("znver4", "Nehalem", CANNOT_RUN),
    ],
)
def test_a_cpu_that_lacks_the_instructions_is_refused(tmp_path, cpu, emulated, status):
    outcome = Application(absolute(), tmp_path, "--cpu", cpu).run(emulate=emulated)
    assert outcome.status == status
    assert status == VALID or outcome.message.endswith(f"needs a CPU like {cpu}")


@pytest.mark.parametrize(("compiler", "standard"), [("gcc", "c99"), ("g++", "c++11")])
def test_two_objects_link_together_and_names_stay_text(tmp_path, compiler, standard):
    name = 'a"); */ ??/\\\n%s\N{SNOWMAN}1'
    compile_object(absolute(name), tmp_path, name="first")
    compile_object(absolute(), tmp_path, name="2nd-net")
    (tmp_path / "main.c").write_text("""#include "first.h"
        #include "2nd-net.h"
        #include <stdio.h>
        static char memory[FIRST_MEMORY_BYTES(1)], other[GRAPH_2ND_NET_MEMORY_BYTES(1)];
        int main(void) {
            const tosa_jit_tensor *x = first_inputs;
            printf("%s %s %d %d %d", x->name, x->type, x->rank, (int)x->dims[1], FIRST_INPUT_0_BYTES);
            return first_run(memory, NULL, NULL, NULL, NULL) != 3 || graph_2nd_net_init(other, 1);
        }""")
    build = [compiler, f"-std={standard}", *STRICT, "-Wl,--fatal-warnings", "main.c", "first.o", "2nd-net.o"]
    subprocess.run(build, cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out").decode() == f"{name} int32 2 3 12"


def test_an_object_exports_three_names_and_needs_no_library(tmp_path):
    compile_object(generate(3), tmp_path, "--name", "net")
    listing = subprocess.check_output([tool("nm"), "-gP", tmp_path / "graph.o"], text=True)
    names = {line.split()[0] for line in listing.splitlines()}
    assert names - {"memcpy", "memmove", "memset"} == {"net_init", "net_run", "net_variable"}
    subprocess.run(["gcc", "-shared", "-Wl,-z,text", "graph.o"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "missing -o"),
        (["-o", "a.o", "--name", "a b"], "not a C identifier"),
        (["-o", "a.o", "--target", "riscv64-linux-gnu"], "cannot compile for"),
        (["-o", "a.o", "--target", "x86_64-pc-windows-msvc"], "cannot write an object for"),
        (["-o", "a.o", "--target", "aarch64-linux-gnu", "--cpu", "znver3"], "unknown CPU"),
        (["-o", "a.o", "--header", "a.o"], "both the object and the header"),
        (["-o", "a.o", "--header", "./a.o"], "both the object and the header"),
        (["-o", "a.o", "--header", "graph.tosa"], "overwrite"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, flags, words):
    (tmp_path / "graph.tosa").write_bytes(files.flatbuffer(absolute()))
    done = tosa_jit("compile", "graph.tosa", *flags, cwd=tmp_path)
    assert done.returncode == CANNOT_RUN
    assert words in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["graph.tosa"]
