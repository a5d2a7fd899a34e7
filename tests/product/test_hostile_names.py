"""Whatever a name holds, it stays text in all that we write."""

import json
import re
from xml.etree import ElementTree

import pytest
from samples import call, named, write_case

from tosa_kit import Graph, files

NAMES = [
    b"\x1b]0;title\x07\r\nINJECTED",
    b'"]; INJECTED [label="\\',
    b"]]></testcase><INJECTED a='&amp;",
    b"%n%s{0}{1}{",
    b"\xff\xc0\x80\xed\xa0\x80\xef\xbf\xbe\xc2\x9b",
]


@pytest.fixture(params=NAMES, ids=["terminal", "dot", "xml", "formats", "bytes"])
def case(request, tmp_path, tosa_jit):
    """The name is in every tensor and block, and a run fails inside a block."""
    mark = "@" * len(request.param)
    then, otherwise, g = Graph(), Graph(), Graph()
    for branch in then, otherwise:
        branch.output(named(branch.op("ABS", named(branch.parameter("int32", [1]), mark + "a")), mark + "b"))
    x = named(g.input("int32", [-(2**31)]), mark + "x")
    g.output(named(g.cond_if(g.input("bool", True), [x], then, otherwise)[0], mark + "y"))
    folder = write_case(
        g, tmp_path / "suite" / request.param.replace(b"/", b"").decode(errors="surrogateescape")
    )
    (folder / "test.json").unlink()
    tree = re.sub(r"block(\d)", mark + r"\1", files.json_text(g)).encode()
    escaped = json.dumps(request.param.decode(errors="surrogateescape"), ensure_ascii=False)[1:-1]
    escaped = escaped.encode(errors="surrogateescape")
    (folder / "test.tosa").write_bytes(tree.replace(mark.encode(), escaped))
    desc = folder / "desc.json"
    desc.write_bytes(re.sub(mark.encode() + rb'(?=[xy]")', lambda _: escaped, desc.read_bytes()))
    return folder


def shown(status, *arguments):
    """All that the command printed, which must be UTF-8 with no control characters but line ends."""
    done = call(*arguments)
    assert done.returncode == status, done.stderr
    text = done.stdout + done.stderr
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]|^INJECTED", text, re.MULTILINE), text
    return done.stdout


@pytest.mark.parametrize("stage", ["parsed", "optimized", "asm"])
def test_in_a_dump(case, stage):
    shown(0, "dump", case, "--stage", stage)


def test_in_llvm_ir(case):
    outside_quotes = re.sub(r'"[^"]*"', "", shown(0, "dump", case))
    assert not re.search('INJECTED|%n%s|"', outside_quotes)


def test_in_dot(case):
    outside_quotes = re.sub(r'"(\\.|[^"\\])*"', "", shown(0, "dump", case, "--stage", "dot"))
    assert not re.search('INJECTED|"', outside_quotes)


def test_in_messages(case):
    shown(1, "run", case)
    shown(3, "run", case, "-i", "nothing=x.npy")
    shown(0, "check", case)


def test_in_json(case, tmp_path):
    assert json.loads(shown(0, "check", case, "--json"))["outputs"][0]["name"].endswith("y")
    trace = tmp_path / "trace.json"
    assert json.loads(shown(0, "bench", case / "test.tosa", "--json", "--trace", trace, "--runs=1"))[
        "threads"
    ]
    assert json.loads(trace.read_text())


def test_in_junit(case, tmp_path):
    shown(1, "conform", case.parent, "--junit", tmp_path / "junit.xml")
    tags = [element.tag for element in ElementTree.parse(tmp_path / "junit.xml").iter()]
    assert tags == ["testsuites", "testsuite", "testcase", "failure"]
