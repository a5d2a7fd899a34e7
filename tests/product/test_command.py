"""run, check, dump and bench, and how the command treats its user's files."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import samples
from samples import EXAMPLE, X, assert_refused, call, named, snapshot, succeed, write_case

from tosa_kit.graph import Graph

pytestmark = pytest.mark.usefixtures("tosa_jit")


@pytest.fixture
def case(tmp_path):
    return write_case(samples.difference(), tmp_path / "a cáse", [-9 * X, abs(9 * X)])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


def test_run_summarises_each_output(case):
    assert succeed("run", case).splitlines() == [
        "delta: int32 [2, 3] = -9 18 -27 -36 -45 54",
        "size: int32 [2, 3] = 9 18 27 36 45 54",
    ]
    assert "... min 0, max 90, mean 41.25" in " ".join(succeed("run", EXAMPLE).split())


def test_a_case_is_known_by_content_and_names_its_output_files(case, out):
    succeed("run", (case / "desc.json").rename(case / "anything.txt"), "-o", out)
    assert sorted(os.listdir(out)) == ["result-0.npy", "result-1.npy"]
    assert np.array_equal(np.load(out / "result-0.npy"), -9 * X)


@pytest.mark.parametrize(
    "inputs",
    [["left.npy", "right.npy"], ["right=right.npy", "left=left.npy"], ["right.npy", "left=left.npy"]],
)
def test_inputs_go_by_name_and_then_by_order(case, out, inputs):
    succeed("run", "test.tosa", *(f"-i{item}" for item in inputs), "-o", out, cwd=case)
    assert np.array_equal(np.load(out / "delta.npy"), -9 * X)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-i", "left.npy"], ["right (int32 [2, 3])"]),
        (["-i", "rihgt=right.npy"], ["rihgt", "did you mean right?"]),
        (["-i", "q=right.npy"], ["left, right"]),
        (["-i", "left=left.npy", "-i", "left=right.npy"], ["twice"]),
        (["-i", "left.npy"] * 3, ["2 inputs"]),
        (["-i", "left.npy", "-i", "absent.npy"], ["absent.npy", "No such file"]),
        (["--thread", "2"], ["did you mean --threads?"]),
        (["--threads", "two"], ["two"]),
        (["--threads"], ["needs a value"]),
        (["--level", "9k"], ["8k|none"]),
        (["--timeout", "0"], ["above 0"]),
        (["test.json"], ["unexpected argument"]),
    ],
)
def test_wrong_usage_gets_one_line(case, out, arguments, words):
    assert_refused(call("run", "test.tosa", "-o", out, *arguments, cwd=case), *words)
    assert not out.parent.exists()


@pytest.mark.parametrize("name", ["run", "check", "dump", "bench", "conform", "--test_desc="])
def test_help_has_examples(name):
    assert "Examples:\n  tosa-jit " in succeed(name, "--help")
    assert name in succeed("--help").split()


def test_a_mistyped_command_gets_a_suggestion():
    assert_refused(call("chekc", "x"), "did you mean check?")


def test_random_inputs_are_announced_and_follow_the_seed(case):
    first, again, other = (call("run", case / "test.tosa", "--seed", seed) for seed in (1, 1, 2))
    assert first.returncode == 0
    assert "random" in first.stderr
    assert first.stdout == again.stdout != other.stdout


@pytest.mark.parametrize("form", ["test.tosa", "test.json"])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "text", "json", "npy"])
def test_a_bad_graph_file_gets_one_line_and_no_output(case, out, form, damage):
    whole = (case / form).read_bytes()
    contents = {
        "empty": b"",
        "truncated": whole[: len(whole) // 2],
        "text": b"hello\n",
        "json": b'{"a": 1}',
        "npy": (case / "left.npy").read_bytes(),
    }
    if damage != "missing":
        (case / "bad").write_bytes(contents[damage])
    assert_refused(call("run", case / "bad", "-o", out), "bad: error: ")
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("graph", "code", "label"), [(samples.overflowing, 1, "unpredictable"), (samples.invalid, 2, "error")]
)
def test_a_verdict_is_the_exit_code_and_leaves_no_output(tmp_path, out, graph, code, label):
    done = call("run", write_case(graph(), tmp_path), "-o", out)
    assert done.returncode == code
    assert f"test.tosa: {label}: operator 0 (" in done.stderr
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"ofm_file": ["fine.npy", "left.npy"]}, ["overwrite", "left.npy"]),
        ({"ofm_file": ["fine.npy", "./Conformance-0.npy"]}, ["overwrite", "Conformance-0.npy"]),
        ({"ofm_file": ["fine.npy", "test.tosa"]}, ["overwrite"]),
        ({"ofm_file": ["fine.npy", "link.npy"]}, ["overwrite", "right.npy"]),
        ({"ofm_file": ["fine.npy", "../escaped.npy"]}, ["leave its folder"]),
        ({"ofm_file": ["fine.npy", "up/escaped.npy"]}, ["leave its folder"]),
        ({"ofm_file": ["fine.npy", "device.npy"]}, ["leave its folder"]),
        ({"ifm_file": ["left.npy", "pipe"]}, ["a device or a pipe"]),
        ({"tosa_file": "pipe"}, ["a device or a pipe"]),
        ({"ofm_file": ["same.npy", "same.npy"]}, ["both delta and size"]),
        ({"ofm_file": ["one.npy"]}, ["ofm_name lists 2 but ofm_file lists 1"]),
        ({"ofm_name": ["delta", "sise"]}, ["did you mean size?"]),
        ({"expected_retrun_code": 0}, ["expected_retrun_code", "did you mean expected_return_code?"]),
    ],
)
@pytest.mark.parametrize("way", [["run", ".", "-o", "."], ["--test_desc", "desc.json"]])
def test_a_descriptor_cannot_make_it_write_where_it_should_not(tmp_path, fields, words, way):
    case = write_case(samples.difference(), tmp_path / "case", [X, X], **fields)
    (case / "link.npy").symlink_to("right.npy")
    (case / "up").symlink_to("..")
    (case / "device.npy").symlink_to(os.devnull)
    os.mkfifo(case / "pipe")
    before = snapshot(tmp_path)
    assert_refused(call(*way, cwd=case), *words)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_descriptor_may_be_saved_untidily(case, newline):
    text = json.dumps(json.loads((case / "desc.json").read_text()) | {"my_note": 1}, indent=1, sort_keys=True)
    clean = succeed("run", case)
    (case / "desc.json").write_text("\ufeff```json\n" + text[:-2] + ", // last\n}\n```\n", newline=newline)
    assert succeed("run", case) == clean


def test_names_stay_text(tmp_path, out):
    names = ["../up", "a/b", "a%2Fb", "\x1b[31m", '"<&>', "é", "n" * 300 + "1", "n" * 300 + "2"]
    g = Graph()
    x = g.input("int32", [0])
    g.output(*(named(g.op("ADD", x, i), name) for i, name in enumerate(names)))
    case = write_case(g, tmp_path / "case")
    shown = succeed("run", case / "test.tosa", "-i", case / "t0.npy", "-o", out)
    assert "\x1b" not in shown
    assert os.listdir(out.parent) == ["out"]
    assert sorted(np.load(path)[0] for path in out.iterdir()) == list(range(len(names)))
    assert np.load(out / "é.npy")[0] == 5
    report = json.loads(succeed("check", case, "--json"))
    assert report["outputs"][4]["name"] == '"<&>'


def test_a_full_disk_is_an_error_that_leaves_the_old_files(tmp_path, out):
    g = Graph()
    g.output(named(g.op("ABS", g.input("int32", X)), "small"), g.op("ABS", g.input("int32", np.arange(9999))))
    case = write_case(g, tmp_path / "case")
    out.mkdir(parents=True)
    (out / "result-0.npy").write_text("old")
    before = snapshot(out)
    done = call(
        "run", case, "-o", out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    )
    assert_refused(done, "result-1.npy", "cannot write")
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["run", "check", "dump", "conform"])
def test_output_that_does_not_arrive_is_an_error(case, name):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, os.fdopen(writer, "w") as closed:
        for stream in full, closed:
            assert_refused(call(name, case, stdout=stream), "standard output")


def test_an_endless_loop_yields_to_timeout(tmp_path, out):
    assert_refused(
        call("run", write_case(samples.endless(), tmp_path), "--timeout", 0.3, "-o", out), "timed out"
    )
    assert not out.parent.exists()


@pytest.mark.parametrize("name", ["run", "conform"])
def test_an_endless_loop_yields_to_ctrl_c(tosa_jit, tmp_path, name):
    arguments = [tosa_jit, name, write_case(samples.endless(), tmp_path), "--timeout", "60"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while len(os.listdir(f"/proc/{process.pid}/task")) < 2:  # until it watches for signals
            time.sleep(0.01)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert process.returncode == 3


@pytest.mark.parametrize(
    "flags",
    [
        "--no-fusion",
        "--full-effort",
        "--guard-pages=end",
        "--guard-pages=start",
        "--unaligned",
        "--threads=2",
    ],
)
def test_testing_options_keep_the_result(flags):
    assert "1 passed, 0 failed" in succeed("conform", EXAMPLE, flags)


def test_intermediates_hold_every_tensor(out):
    succeed("run", EXAMPLE, "--dump-intermediates", out)
    graph = json.loads((EXAMPLE / "graph.json").read_text())
    assert {path.stem for path in out.iterdir()} == {
        t["name"] for t in graph["regions"][0]["blocks"][0]["tensors"]
    }
    assert np.load(out / "gradient.npy")[0, :, 1, 0].tolist() == [300, 400, 400, 300]
    assert np.load(out / "quarter.npy")[0, :, 1, 0].tolist() == [75, 100, 100, 75]
    assert "9 agree, 0 differ" in succeed("run", EXAMPLE, "--compare", out)


def test_compare_names_the_first_operator_that_differs(out):
    succeed("run", EXAMPLE, "--dump-intermediates", out)
    for name in "edges", "quarter":
        theirs = np.load(out / f"{name}.npy")
        theirs[0, 2, 1, 0] -= 3
        np.save(out / f"{name}.npy", theirs)
    done = call("run", EXAMPLE, "--compare", out)
    assert done.returncode == 1
    assert "operator 6 (RESCALE): quarter[0, 2, 1, 0] is 100, expected 97 (off by 3)" in done.stdout
    assert_refused(call("run", EXAMPLE, "--compare", out.parent), "no file")


def test_check_describes_a_valid_graph():
    shown = " ".join(succeed("check", EXAMPLE).split())
    for fact in (
        "valid TOSA 1.0",
        "input image: int8 [1, 6, 6, 1]",
        "8: 5 CONST, 1 CLAMP, 1 CONV2D",
        "level 8k, PRO-INT",
    ):
        assert fact in shown
    report = json.loads(succeed("check", EXAMPLE, "--json"))
    assert report["outputs"] == [{"name": "edges", "type": "int8", "shape": [1, 4, 4, 1]}]
    assert report["operators"] == {"CONST": 5, "CONV2D": 1, "RESCALE": 1, "CLAMP": 1}


def test_check_lists_every_error(tmp_path):
    done = call("check", write_case(samples.invalid(), tmp_path), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"]) == (2, "error")
    assert [(d["operator"], d["operator_index"], d["tensor"]) for d in report["diagnostics"]] == [
        ("ABS", 0, "y"),
        ("CLZ", 1, "z"),
    ]
    assert json.loads(call("check", tmp_path / "absent", "--json").stdout)["exit_code"] == 3


@pytest.mark.parametrize("stage", ["llvm", "llvm-opt"])
def test_dump_gives_ir_that_llvm_accepts(stage):
    listing = succeed("dump", EXAMPLE, "--stage", stage, "--full-effort")
    assembler = Path(os.environ.get("TOSA_JIT_LLVM_BIN", "/usr/lib/llvm-22/bin"), "llvm-as")
    subprocess.run([assembler, "--disable-output"], input=listing, text=True, check=True)
    assert any(line.startswith("define") and "conv2d" in line.lower() for line in listing.splitlines())
    assert " x i32>" in listing


def test_bench_reports_times_kernels_and_a_trace(tmp_path):
    trace = tmp_path / "trace.json"
    report = json.loads(
        succeed("bench", EXAMPLE, "--json", "--profile", "--runs=7", "--threads=1", "--trace", trace)
    )
    assert (report["threads"], report["runs"]) == (1, 7)
    assert report["compile_ms"] > 0
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert sum(kernel["macs"] for kernel in report["kernels"]) == 4 * 4 * 3 * 3
    events = json.loads(trace.read_text())["traceEvents"]
    assert [event["name"] for event in events] == [kernel["name"] for kernel in report["kernels"]]
    assert "GMAC/s" in succeed("bench", EXAMPLE, "--profile", "--runs=1")
