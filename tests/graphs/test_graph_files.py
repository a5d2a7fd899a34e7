"""Reading graph files: both spellings, as people save them, and broken in every way."""

import ctypes
import json
import random
import re
import struct

import numpy as np
import pytest
from trees import block, graph, op, tensor, unary

from tosa_kit import Graph, files, jit

SCHEMA = files.tosa_tools_file("bin/tosa.fbs").read_text()
CLAMP_INT8 = {"min_val": [251], "max_val": [9], "nan_mode": "PROPAGATE"}


def sample():
    tensors = [
        tensor("x", "INT8", [2, 3]),
        tensor("w", "INT8", [1, 3], np.int8([1, -2, 100])),
        tensor("both", "INT8", [3, 3]),
        tensor("y", "INT8", [3, 3]),
    ]
    ops = [
        op("CONCAT", "x w", "both", axis=0) | {"attribute_type": "ConcatAttribute"},
        op("CLAMP", "both", "y", **CLAMP_INT8) | {"attribute_type": "ClampAttribute"},
    ]
    tree = graph("1.0", block(tensors, ops))
    tree["regions"][0]["blocks"][0]["operators"][0]["attribute_type"] = "ConstAttribute"
    return tree


TEXT = json.dumps(sample(), indent=2)
PARSED = """TOSA 1.0

block main(x: int8[2, 3])
    0  w: int8[1, 3] = CONST([1, -2, 100])
    1  both: int8[3, 3] = CONCAT(x, w) axis=0
    2  y: int8[3, 3] = CLAMP(both) min=-5 max=9 nan_mode=PROPAGATE
       return y
"""
SAVED = {
    "plain": TEXT,
    "minified": json.dumps(sample(), separators=(",", ":")),
    "keys reordered": json.dumps(sample(), sort_keys=True),
    "bare keys": re.sub(r'"(\w+)":', r"\1:", TEXT),
    "bare enums": re.sub(r'"([A-Z]\w+)"', r"\1", TEXT),
    "enums as numbers": TEXT.replace('"INT8"', "3")
    .replace('"CLAMP"', "11")
    .replace('"ClampAttribute"', "11"),
    "defaults left out": re.sub(r'"axis": 0|"inputs": \[\],|"attribute": \{\},', "", TEXT),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title": "cases/the {first} graph.json\n\n" + TEXT,
    "line numbers": "".join(f"{n}\n" for n in range(1, 99)) + TEXT,
    "comments": "/* {\n*/" + TEXT.replace("[\n", "[ // see ] below\n").replace(",\n", ", /* , */\n"),
    "trailing commas": re.sub(r"(\S)(\n *[]}])", r"\1,\2", TEXT),
    "no-break spaces": TEXT.replace("  ", "\N{NO-BREAK SPACE} "),
    "printed by Python": str(sample()),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(disk, form):
    assert disk.parsed(SAVED[form]) == PARSED


def test_flatbuffer_is_the_same_graph(disk):
    binary = disk.flatbuffer(sample(), SCHEMA)
    assert disk.parsed(binary) == PARSED
    assert disk.parsed(binary[:4] + bytes(4) + binary[8:]) == PARSED, "the identifier is optional"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"axis"', '"axes"', r'operators\[1\].attribute: unknown field "axes"; expected axis'),
        ('"tensors"', '"tensor"', 'unknown field "tensor"'),
        ('"axis": 0', '"axis": 0, "axis": 1', '"axis" is given twice'),
        ('"axis": 0', '"axis": 0.5', "attribute.axis: expected an integer"),
        ('"axis": 0', '"axis": 2147483648', "attribute.axis: expected an integer"),
        ('"axis": 0', '"axis" 0', f"line {TEXT[: TEXT.index('axis')].count(chr(10)) + 1}: malformed"),
        ('"CLAMP"', '"CLIP"', 'operator "CLIP" is unknown'),
        ('"CLAMP"', "200", "operator number 200 is unknown"),
        ('"ClampAttribute"', '"TableAttribute"', "CLAMP is given the attributes of TABLE"),
        ("254", "256", r"data\[1\]: expected an integer from 0 to 255"),
        ("254", "-2", r"data\[1\]: expected an integer from 0 to 255"),
        ('"name": "both"', '"name": "x"', "already has a tensor named x"),
        ('"_major": 1', '"_major": 2', r"TOSA 2\.0\.0 is not supported"),
        ('"_major": 1,\n    "_minor": 0', '"_major": 0, "_minor": 90', r"TOSA 0\.90\.0 is not supported"),
        ('"regions"', '"compatibility": {"features": 4096}, "regions"', "feature bit 12 is unknown"),
        (
            '"regions"',
            '"compatibility": {"min_reader_version": {"_major": 2099}}, "regions"',
            "reader of 2099",
        ),
    ],
)
def test_a_fault_in_the_text_is_named(disk, old, new, message):
    assert old in TEXT
    disk.assert_fails(TEXT.replace(old, new, 1), 3, message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"hello\n", "not a TOSA graph"),
        (bytes(64), "not a TOSA graph"),
        ("{}", "not a TOSA graph"),
        (TEXT[:300], "cut short"),
        (TEXT + "\n" + TEXT, "more text follows"),
        (TEXT.encode("utf-16"), "UTF-16"),
        (TEXT.replace("{", "\033[1;39m{\033[0m"), "colour codes"),
        ('{"version": ' + "[" * 100_000, "line 1"),
    ],
    ids=range(9),
)
def test_other_files_are_refused(disk, content, message):
    disk.assert_fails(content, 3, message)


def test_a_newer_attribute_field_is_not_ignored(disk):
    schema = SCHEMA.replace("table ConcatAttribute {", "table ConcatAttribute { old_axis: int32;")
    tree = sample()
    tree["regions"][0]["blocks"][0]["operators"][1]["attribute"]["axis"] = 1
    disk.assert_fails(
        disk.flatbuffer(tree, schema), 3, r"operators\[1\].attribute: field number 1 is unknown"
    )


def test_data_after_the_flatbuffer(disk):
    """Past 2 GB, in a sparse file."""
    g = Graph()
    constant = g.const("int32", [7, -8])
    constant.stored_at = (2**31 + 16, 8)
    path = disk.write(files.flatbuffer(g.output(constant)))
    disk.assert_fails(path.read_bytes(), 3, "past the end of the file")
    with path.open("r+b") as file:
        file.seek(constant.stored_at[0])
        file.write(constant.values.tobytes())
    disk.write = lambda _: path
    assert "CONST([7, -8])" in disk.parsed(None)


def test_shared_parts_cannot_expand_without_end(disk):
    """Every region is one table, and so is every one of its blocks' 50,000 inputs."""
    count = 50_000
    head = struct.pack("<I4s4HiI", 16, b"TOSA", 8, 8, 0, 4, 8, 4)
    region = struct.pack("<4HiI", 8, 8, 0, 4, 8, 4) + struct.pack("<II", 1, 16)
    inner = struct.pack("<6HiI", 12, 8, 0, 0, 0, 4, 12, 4)

    def repeated(skip):
        return struct.pack(f"<{count + 1}I", count, *(4 * (count - i) + skip for i in range(count)))

    binary = head + repeated(8) + region + inner + repeated(0) + struct.pack("<I", 1) + b"x\0\0\0"
    disk.assert_fails(binary, 3, "shared parts expand")


def status_of(library, content):
    loaded = ctypes.c_void_p()
    status = library.tj_graph_load_memory(content, ctypes.c_size_t(len(content)), ctypes.byref(loaded), None)
    status = status or library.tj_graph_check(loaded, 0, None)
    library.tj_graph_free(loaded)
    return status


def test_every_truncation_is_refused_and_damage_is_survived(disk):
    library = ctypes.CDLL(str(jit.LIBRARY))
    rng = random.Random(1)
    for whole in (disk.flatbuffer(sample(), SCHEMA), TEXT.encode()):
        assert status_of(library, whole) == 0
        assert {status_of(library, whole[:size]) for size in range(len(whole.rstrip(b"\0")))} == {3}
        statuses = set()
        for _ in range(2000):
            damaged = bytearray(whole)
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
            statuses.add(status_of(library, bytes(damaged)))
        assert {2, 3} <= statuses <= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("version", "type", "stored", "values"),
    [
        ("1.0", "INT4", [0x97, 0x0F], "7, -7, -1"),
        ("1.0", "INT48", [1, 0, 0, 0, 0, 0x80] + [0xFF] * 6 + [2] + [0] * 5, "-140737488355327, -1, 2"),
        ("1.0", "BF16", [0x80, 0x3F, 0x00, 0xC0, 0, 0, 0, 0], "1, -2, 0"),
        ("0.80", "BF16", np.float32([1, -2, 0.5]).view(np.uint8), "1, -2, 0.5"),
        ("1.1", "FP4E2M1", [0xF1, 0x02], "0.5, -6, 1"),
        ("1.1", "FP6E2M3", [0b11_001000, 0b0001_1111, 0], "1, -7.5, 0.125"),
    ],
)
def test_packed_constants(disk, version, type, stored, values):
    tree = graph(version, block([tensor("y", type, [3], np.uint8(stored))], [], inputs=""))
    assert f"CONST([{values}])" in disk.parsed(tree)


OLD_SCHEMA = """
table Version { _major: int; _minor: int = %d; _patch: int; _draft: bool; }
table Clamp { min_int: int; max_int: int; min_fp: %s; max_fp: %s; }
union Attribute { Clamp = 10 }
table Tensor { name: string; shape: [int]; type: uint; }
table Op { op: uint; attribute: Attribute; inputs: [string]; outputs: [string]; }
table Block { name: string; operators: [Op]; tensors: [Tensor]; inputs: [string]; outputs: [string]; }
table Region { name: string; blocks: [Block]; }
table Graph { version: Version; %s; }
root_type Graph;
"""


@pytest.mark.parametrize(
    ("version", "type", "name"), [("0.40", 8, "fp32"), ("0.50", 10, "fp16"), ("0.60", 8, "fp32")]
)
def test_old_flatbuffers_hold_no_version(disk, version, type, name):
    boxed = version == "0.60"
    low, high = (list(np.float32(v).tobytes()) if boxed else v for v in (-1.5, 6))
    tree = unary(version, 10, type, [4], min_fp=low, max_fp=high)
    (tree["regions"][0] if boxed else tree)["blocks"][0]["operators"][0]["attribute_type"] = "Clamp"
    real, root = ("[ubyte]", "regions: [Region]") if boxed else ("float", "blocks: [Block]")
    parsed = disk.parsed(disk.flatbuffer(tree, OLD_SCHEMA % (int(version[2:]), real, real, root)))
    assert parsed.startswith(f"TOSA {version}\n")
    assert f"y: {name}[4] = CLAMP(x) min=-1.5 max=6" in parsed


@pytest.mark.parametrize(("draft", "release"), [("0.41", "0.50"), ("0.51", "0.60")])
def test_a_draft_is_read_as_its_release(disk, draft, release):
    assert disk.report(unary(draft, "ABS", "FLOAT", [1]))["version"] == release
