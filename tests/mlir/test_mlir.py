"""MLIR text in each of its spellings, and the messages for files that cannot be run."""

import random
import re

import numpy as np
import onnx
import pytest
from mlir_tools import DECIMAL, GENERIC, HERE, HEX, LOCATIONS, arm, mlir_opt, pipe, ports, results
from tosa_tools import tosa_reference_model

from random_graphs.compare import Expectation
from random_graphs.generate import generate
from tosa_kit import CANNOT_RUN, ERROR, UNPREDICTABLE, VALID, Graph, command, files, jit

pytestmark = pytest.mark.usefixtures("tosa_jit")
CONTROL = (HERE / "control.mlir").read_bytes()


def function(body, arguments="%x: tensor<2xi32>", result="tensor<2xi32>"):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}".encode()


def constant(value, type):
    return function(f'%y = "tosa.const"() <{{values = {value} : {type}}}> : () -> {type}', "", type)


def outcome_of(text):
    return jit.run(ports(function("")), file=text)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_in_every_spelling(seed):
    graph = generate(seed)
    expected = Expectation.of(graph)
    newest = arm("tosa-translate", files.flatbuffer(graph), "--deserialize")
    generic = arm("tosa-opt", newest, GENERIC)
    older = generic.replace(b"<{input_unsigned = false}>", b"")  # LLVM 22's cast lacks it
    for text in (newest, generic, mlir_opt(older, LOCATIONS, HEX if seed % 2 else DECIMAL)):
        assert expected.difference(jit.run(graph, file=text)) is None


def control_ports():
    g = Graph()
    g.input("int32", [3, 4])
    g.input("int32", 3)
    return g.output(*(g.tensor("int32", [2]) for _ in range(4)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"# The graph\n\nas it stands:\n```mlir\n" + text + b"```\n",
        lambda text: b"\033[32mtitle\033[0m\n" + text,
        lambda text: text.replace(b"  ", "\N{NO-BREAK SPACE} ".encode()),
        lambda text: re.sub(rb"//.*|\n", b" ", text),
        lambda text: mlir_opt(text, LOCATIONS),
        lambda text: mlir_opt(text, GENERIC, LOCATIONS, HEX),
        lambda text: (
            mlir_opt(text, LOCATIONS, "--mlir-print-local-scope", "--mlir-print-value-users")
            + text[text.index(b"{-#") :]
        ),
    ],
)
def test_control_flow_variables_and_resources(spell):
    with jit.compiled(control_ports(), file=spell(CONTROL)) as context:
        for total in ([13, 14], [16, 8]):
            outcome = context.run()
            assert [x.tolist() for x in outcome.outputs] == [total, [6, 8], [6, 8], [3, 4]], outcome.message


def test_the_spelling_of_llvm_19():
    g = Graph()
    x = g.input("int8", np.random.default_rng(1).integers(-128, 128, (1, 4, 4, 2)))
    f = g.input("fp32", [[-4, 2, -3], [1, 0.5, 8]])
    conv = g.op("CONV2D", x, g.const("int8", [[[[1, -2]]], [[[3, 4]]]]), g.const("int32", [10, -20]), -3, 1)
    factors = g.const("int32", [1 << 30, 1500000000]), g.const("int8", [32, 33])
    q = g.op("RESCALE", conv, *factors, 0, 5, type="int8", rounding_mode="DOUBLE_ROUND")
    pool = g.op("AVG_POOL2D", g.op("CLAMP", q, min_val=-90, max_val=100), 5, -1, kernel=[2, 2], stride=[2, 2])
    layer = g.const("int8", np.full((3, 1, 1, 8), 2)), g.const("int32", [1, 2, 3])
    fc = g.op("RESHAPE", g.op("CONV2D", g.op("RESHAPE", pool, [1, 1, 1, 8]), *layer, -1), [1, 3])
    g.output(g.op("INTDIV", g.op("MUL", fc, fc, 2), 7))
    rows = g.op("RESHAPE", pool, [1, 2, 4])
    g.output(g.op("MATMUL", rows, g.op("NEGATE", g.op("TRANSPOSE", rows, perms=[0, 2, 1]), 2, -4), 3, -6))
    large = g.op("RESIZE", pool, [2, 1, 2, 1], [0, 0], [1, 1], mode="NEAREST")
    g.output(g.op("PAD", large, [0, 0, 1, 2, 3, 0, 0, 0], -7))
    joined = g.op("REDUCE_PRODUCT", g.op("CLAMP", f, min_val=-1.5, max_val=np.inf), axis=0)
    g.output(g.op("PAD", g.op("TILE", g.op("SLICE", joined, [0, 1], [1, 2]), [3, 2]), [1, 0, 0, 2], 2.5))
    layer = g.const("int8", np.full((1, 3, 3, 2), 3)), g.const("int32", [1])
    g.output(g.op("TRANSPOSE_CONV2D", pool, *layer, -1, stride=[2, 2]))
    g.output(
        g.op("RESCALE", g.const("int8", [-128, 127]), 1 << 30, 30, 0, -128, type="int8", output_unsigned=True)
    )
    got = results(g, (HERE / "llvm19.mlir").read_bytes())
    assert [x.tolist() for x in got] == [x.tolist() for x in command.reference(g).outputs]


def test_the_spelling_of_llvm_14():
    text = b"""!row = type tensor<1x2xi8>
    "builtin.module"() ({ "func.func"() ({ ^bb0(%x: !row):
      %0 = "tosa.negate"(%x) {quantization_info = {input_zp = 1 : i32, output_zp = 5 : i32}} : (!row) -> !row
      %1 = "tosa.tile"(%0) {multiples = [2 : i64, 1]} : (!row) -> tensor<2x2xi8>
      "func.return"(%1) : (tensor<2x2xi8>) -> ()
    }) {function_type = (!row) -> tensor<2x2xi8>, sym_name = "f"} : () -> () }) : () -> ()"""
    g = Graph()
    g.input("int8", [[10, -20]])
    assert results(g.output(g.tensor("int8", [2, 2])), text)[0].tolist() == [[-4, 26]] * 2


def test_unsigned_tensors_keep_their_bits_in_1_0():
    text = function(
        """%m = "tosa.const"() <{values = dense<1073741824> : tensor<1xi32>}> : () -> tensor<1xi32>
        %s = "tosa.const"() <{values = dense<30> : tensor<1xi8>}> : () -> tensor<1xi8>
        %zi = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
        %zo = "tosa.const"() <{values = dense<0> : tensor<1xi16>}> : () -> tensor<1xi16>
        %r = tosa.reverse %x {axis = 0 : i32} : (tensor<2xui8>) -> tensor<2xui8>
        %y = tosa.rescale %r, %m, %s, %zi, %zo {scale32 = true, rounding_mode = "SINGLE_ROUND", per_channel = false}
          : (tensor<2xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi16>) -> tensor<2xi16>""",
        "%x: tensor<2xui8>",
        "tensor<2xi16>",
    )
    g = Graph()
    g.input("int8", [200, 7])
    assert results(g.output(g.tensor("int16", [2])), text)[0].tolist() == [7, 200]


def test_block_scaled_constants():
    scaled = "tensor<2x32x!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN%s>>"
    rows = ", ".join(
        f"[{', '.join(f'{x} : f8E4M3FN' for x in row * 16)}]" for row in ([1.5, -2.0], [6.0, 0.5])
    )
    text = function(
        f"""%c = tosa.const values(dense<{scaled % ", {0.5, 4.0}"} : [{rows}]>) : () -> {scaled % ""}
        %y = tosa.cast %c input_unsigned(false) : ({scaled % ""}) -> tensor<2x32xf32>""",
        "",
        "tensor<2x32xf32>",
    )
    assert results(ports(text), text)[0].tolist() == [[0.75, -1] * 16, [24, 2] * 16]
    # The translator writes eight bytes for each value, so its file holds other numbers: ask the model which.
    translated = arm("tosa-translate", text, "--serialize")
    (want,), _ = tosa_reference_model.run(translated, [])
    for file in (translated, arm("tosa-translate", translated, "--deserialize")):
        assert results(ports(text), file)[0].tolist() == want.tolist()


@pytest.mark.parametrize(
    ("value", "type", "want"),
    [
        ("dense<[255, -128, 0x10]>", "3xi8", [-1, -128, 16]),
        ('dense<"0x0D03">', "10xi1", [1, 0, 1, 1, 0, 0, 0, 0, 1, 1]),
        ('dense<"0x010001">', "3xi1", [1, 0, 1]),
        ("dense<true>", "3xi1", [1, 1, 1]),
        ('dense<"0x0F0207">', "3xi4", [-1, 2, 7]),
        ('dense<"0xFEFFFFFFFFFF">', "2xi48", [-2, -2]),
        ("dense<[[-128, 127, -0], [255, 007,-1]]>", "2x3xi8", [[-128, 127, 0], [-1, 7, -1]]),
        ("dense<[999999999, -999999999, 1000000000, 0x10]>", "4xi32", [999999999, -999999999, 10**9, 16]),
        ('dense<"0x0000c03f">', "3xf32", [1.5] * 3),
        ("dense<[0xFF800000, -1.25e+01, 1.0E-45]>", "3xf32", [-np.inf, -12.5, 2.0**-149]),
        ("dense<[1.003910e+00, 0x7F80]>", "2xbf16", [1.0078125, np.inf]),
        ("dense<4.480000e+02>", "f8E4M3FN", 448),
        ("dense<[[-9223372036854775808], [9223372036854775807]]>", "2x1xi64", [[-(2**63)], [2**63 - 1]]),
    ],
)
def test_constants(value, type, want):
    text = constant(value, f"tensor<{type}>")
    assert results(ports(text), text)[0].tolist() == want


ABS = "%y = tosa.abs %x : (tensor<2xi32>) -> tensor<2xi32>"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            function("%y = arith.addi %x, %x : tensor<2xi32>"),
            "line 2, column 6: arith.addi is not an operator",
        ),
        (function('%y = "tfl.abs"(%x) : (tensor<2xi32>) -> tensor<2xi32>'), "tfl.abs is not an operator"),
        (function(ABS.replace("abs", "apply_scale")), "line 2, column 1: tosa.apply_scale is not"),
        (function(ABS.replace("%x", "%z")), "line 2, column 15: %z is not defined"),
        (function(ABS + "\n" + ABS), "line 3, column 1: %y is defined twice"),
        (function(ABS.replace("(tensor<2", "(tensor<3")), "%x is int32 [2], and is used as int32 [3]"),
        (function(ABS.replace("abs", "reverse")), "tosa.reverse lacks its attribute axis"),
        (function(ABS.replace(" :", " {nan_mode = KEEP} :")), "KEEP is not a value of nan_mode"),
        (function(ABS, "%x: tensor<2xcomplex<f32>>"), "'complex' is not a type"),
        (function(ABS)[:-1], "the file ends"),
        (function(ABS).replace(b"main", b"a") + function(ABS).replace(b"main", b"b"), "either @a or @b"),
        (b"module {}", "no function"),
        (b"module {" * 9999, "nest more than"),
        (b"!a = !b\n!b = !a\n" + function(ABS, "%x: !a"), "aliases name one another"),
        (constant("dense<[1, 2, 3]>", "tensor<2xi32>"), "has 3 elements, and its type has 2"),
        (constant("dense<256>", "tensor<2xi8>"), "'256' is not a value of int8"),
        (constant('dense<"0x010203">', "tensor<2xi16>"), "has 3 bytes, and its type needs 4"),
        (constant('dense<"0x0g">', "tensor<1xi8>"), "hexadecimal digits"),
        (constant("dense_resource<__elided__>", "tensor<2xi32>"), "without eliding constants"),
        (constant("dense<1>", "tensor<99999x99999x99999xi8>"), "which is the limit"),
        (b"ML\xefR\x0dMLIR22", "convert it with: tosa-opt model.mlirbc -o"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "convert it with: tosa-converter-for-tflite model.tflite --text"),
        (
            onnx.helper.make_model(onnx.GraphProto()).SerializeToString(),
            "torch-mlir-import-onnx model.onnx |",
        ),
        (re.sub(rb"\w+", b"\033[36m\\g<0>\033[0m", CONTROL), "colour codes"),
        (CONTROL.replace(b"tosa.yield", b"\033[36mtosa.yield\033[0m"), "colour codes"),
        (constant("dense<[1, 256, 1]>", "tensor<3xi8>"), "'256' is not a value of int8"),
        (constant("dense<[1, -129, 1]>", "tensor<3xi8>"), "'-129' is not a value of int8"),
        (b"util.func public @main() {\n}", "line 1, column 1: util.func is not an operator"),
        (b"%0 = tosa.abs %x : (tensor<i32>) -> tensor<i32>", "tosa.abs is outside any function"),
        (function("%y = arith.constant dense<1> : tensor<2xi32>"), "write it as tosa.const"),
        (b"fnc.func @a() {\n}\n" + function(""), "fnc.func is not an operator"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_refusals_say_where_and_why(text, message):
    outcome = outcome_of(text)
    assert (outcome.status, message in outcome.message) == (CANNOT_RUN, True), outcome.message


def test_a_broken_rule_has_its_line_and_its_source():
    text = (
        function(ABS.replace("abs", "exp") + " loc(#loc7)")
        + b'\n#loc7 = loc(callsite("net.py":4:9 at "main"))'
    )
    outcome = outcome_of(text)
    assert outcome.status == ERROR
    assert re.search(r'EXP.* at line 2, column 1, from "net.py":4:9: .*\[WrongInputType]', outcome.message)


def test_a_failed_require_has_its_line():
    g = ports(function(ABS))
    g.inputs[0].values[1] = -(2**31)
    outcome = jit.run(g, file=function(ABS))
    assert (outcome.status, "line 2, column 1" in outcome.message) == (UNPREDICTABLE, True)


def test_ports_have_the_exporters_names(tosa_jit, tmp_path):
    np.save(tmp_path / "x.npy", np.array([3, 4], np.int32))
    np.save(tmp_path / "n.npy", np.int32(0))
    inputs = "-i", f"x={tmp_path}/x.npy", "-i", f"arg1={tmp_path}/n.npy"
    pipe(b"", tosa_jit, "run", HERE / "control.mlir", *inputs, "-o", tmp_path / "out")
    written = {path.stem: np.load(path).tolist() for path in (tmp_path / "out").iterdir()}
    assert written == {"result0": [10, 20], "chosen": [3, 4], "result2": [3, 4], "result3": [3, 4]}


@pytest.mark.parametrize("name", ["control.mlir", "llvm19.mlir"])
def test_damaged_files_are_read_or_refused(name):
    text, draw = (HERE / name).read_bytes(), random.Random(1)
    pieces = re.findall(rb"[\w.%#@!]+|\s+|.", text)
    statuses = set()
    for _ in range(1500):
        damaged = list(pieces[: draw.choice([None, None, None, draw.randrange(len(pieces))])]) or [b" "]
        for _ in range(draw.randrange(1, 4)):
            damaged[draw.randrange(len(damaged))] = draw.choice([b"", draw.choice(pieces), draw.randbytes(1)])
        statuses.add(jit.check(b"".join(damaged)))
    assert {VALID, ERROR, CANNOT_RUN} <= statuses <= {VALID, UNPREDICTABLE, ERROR, CANNOT_RUN}
