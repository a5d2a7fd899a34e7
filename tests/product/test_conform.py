"""tosa-jit conform must pass what is right, and nothing else."""

import os
import pty
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import samples
from samples import X, assert_refused, call, identity, snapshot, succeed, write_case

from tosa_kit import files
from tosa_kit.graph import Graph

pytestmark = pytest.mark.usefixtures("tosa_jit")


def totals(done):
    """The exit code, then how many passed, failed and were skipped."""
    return done.returncode, *map(
        int, re.search(r"(\d+) passed, (\d+) failed, (\d+) skipped", done.stdout).groups()
    )


def passes(folder, graph, *expected):
    outcome = totals(call("conform", write_case(graph, folder, expected)))
    assert outcome in [(0, 1, 0, 0), (1, 0, 1, 0)]
    return outcome[0] == 0


def test_a_mixed_suite_is_reported_case_by_case(tmp_path):
    suite = tmp_path / "suite"
    write_case(identity(), suite / "identity/right", [X])
    write_case(identity(), suite / 'identity/wrong <"&\x1b>', [X + (X == 5)])
    write_case(identity(), suite / "identity/unjudged")
    write_case(samples.invalid(), suite / "abs/error", expected_failure=True)
    write_case(samples.invalid(), suite / "abs/surprise", expected_return_code=0)
    write_case(samples.overflowing(), suite / "sub/not_an_error", expected_failure=True)
    write_case(samples.endless(), suite / "while/endless")
    before = snapshot(suite)
    done = call("conform", suite, "--junit", tmp_path / "junit.xml", "--timeout", 3)
    assert totals(done) == (1, 2, 4, 1)
    for fact in "y[1, 1] is 5, expected 6", "exit code is 1, expected 2", "timed out", "no expected result":
        assert fact in done.stdout
    assert re.search(r"1 +1 +1  identity\n", done.stdout)
    assert ("\x1b" in done.stdout, done.stderr) == (False, "")
    assert snapshot(suite) == before
    report = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [len(report.findall(f".//{tag}")) for tag in ("testcase", "failure", "skipped")] == [7, 4, 1]
    assert any('wrong <"&' in case.get("name") for case in report.iter("testcase"))


def test_nothing_judged_is_no_success(tmp_path):
    assert call("conform", tmp_path).returncode == 1
    assert call("conform", tmp_path / "absent").returncode == 1
    assert totals(call("conform", write_case(identity(), tmp_path))) == (1, 0, 0, 1)


def test_the_report_cannot_replace_a_file_of_the_suite(tmp_path):
    write_case(identity(), tmp_path, [X])
    assert_refused(call("conform", tmp_path, "--junit", tmp_path / "x.npy"), "overwrite")


def test_each_form_of_the_graph_is_really_run(tmp_path):
    write_case(identity(), tmp_path, [X])
    (tmp_path / "test.json").write_text(files.json_text(samples.invalid()))
    outcomes = [
        totals(call("conform", tmp_path, "--form", form)) for form in ("named", "tosa", "json", "both")
    ]
    assert outcomes == [(0, 1, 0, 0), (0, 1, 0, 0), (1, 0, 1, 0), (1, 1, 1, 0)]


def test_shards_cover_each_case_once(tmp_path):
    for i in range(5):
        write_case(identity(), tmp_path / f"case{i}")
    shown = "".join(call("conform", tmp_path, "--shard", f"{part}/3").stdout for part in (1, 2, 3))
    assert sorted(re.findall(r"SKIP .*case(\d)", shown)) == list("01234")
    assert_refused(call("conform", tmp_path, "--shard", "4/3"), "4/3")


def test_a_terminal_sees_progress(tmp_path):
    write_case(samples.endless(), tmp_path)
    ours, theirs = pty.openpty()
    call("conform", tmp_path, "--timeout", 0.3, stderr=theirs)
    os.close(theirs)
    assert b"1 of 1, 1 failed" in os.read(ours, 1000)
    os.close(ours)


def test_integers_wrap_and_axes_of_one_do_not_count(tmp_path):
    assert passes(tmp_path, identity("int8"), (X + 256).reshape(1, 2, 1, 3))
    assert not passes(tmp_path, identity("int8"), X.reshape(3, 2))


@pytest.mark.parametrize(
    ("type", "t", "least_normal"),
    [("fp32", 1e-4, 2.0**-126), ("fp16", 2e-2, 2.0**-14), ("bf16", 4e-2, 2.0**-126)],
)
def test_floats_agree_within_their_tolerance(tmp_path, type, t, least_normal):
    graph = identity(type, [1, 0, np.inf, np.nan])
    near = np.array([1 / (1 + 0.99 * t), least_normal, np.inf, np.nan])
    assert passes(tmp_path, graph, near)
    for i, far in enumerate([1 / (1 + 1.01 * t), 2 * least_normal, -np.inf, 0]):
        assert not passes(tmp_path, graph, np.where(np.arange(4) == i, far, near))


@pytest.mark.parametrize(
    ("operator", "attributes", "x", "y", "slack"),
    [("REDUCE_SUM", {"axis": 1}, 1000, 1000, 0.1), ("TANH", {}, 1000, 1, 1e-6)],
)
def test_sums_and_tanh_get_slack_near_zero(tmp_path, operator, attributes, x, y, slack):
    g = Graph()
    g.output(g.op(operator, g.input("fp32", [[x], [0]]), **attributes))
    assert passes(tmp_path, g, np.array([y, 0.9 * slack]))
    assert not passes(tmp_path, g, np.array([y, 1.1 * slack]))


def test_every_output_is_compared(tmp_path):
    assert not passes(tmp_path, samples.difference(), -9 * X, 9 * X)
    assert "1 passed" in succeed("conform", write_case(samples.difference(), tmp_path, [-9 * X, abs(9 * X)]))
