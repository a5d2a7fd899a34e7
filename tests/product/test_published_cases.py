"""The cases kept beside the project: the first five graphs, Arm's suites of 0.x, and full-size networks."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from samples import call, succeed

pytestmark = pytest.mark.usefixtures("tosa_jit")


def first_graph(shared, pattern):
    (case,) = (shared / "first-graphs").glob(pattern)
    return case


@pytest.mark.parametrize("form", ["test.json", "as-pasted.txt"])
@pytest.mark.parametrize("pattern", ["depthwise*", "rescale*"])
def test_first_graphs_that_are_valid(shared, tmp_path, pattern, form):
    case = first_graph(shared, pattern)
    succeed("run", case / form, "-i", case / "input-0.npy", "-o", tmp_path)
    got, want = np.load(tmp_path / "result-0.npy"), np.load(case / "Conformance-result-0.npy")
    assert got.dtype == want.dtype
    assert np.array_equal(got, want)


@pytest.mark.parametrize("form", ["test.json", "as-pasted.txt"])
@pytest.mark.parametrize(
    ("rule", "operator", "value"),
    [
        ("ConvOutputShapeNonInteger", "CONV3D", "stride 2"),
        ("WeightZeroPointNotZero", "CONV3D", "fp16"),
        ("WrongInputType", "GATHER", "int48"),
    ],
)
def test_first_graphs_that_are_errors(shared, rule, operator, value, form):
    done = call("run", first_graph(shared, f"*{rule}*") / form)
    assert done.returncode == 2
    assert re.search(rf"{form}: error: operator \d+ \({operator} -> .*{value}.*\[{rule}\]", done.stderr), (
        done.stderr
    )


@pytest.mark.parametrize("suite", ["0.40", "0.50", "0.60", "0.70", "0.80", "1.0-examples"])
def test_conformance(shared, tmp_path, suite):
    subprocess.run(["tar", "-xf", shared / f"conformance/{suite}.tar.xz", "-C", tmp_path], check=True)
    forms = ["json", "tosa"] if suite[0] == "0" else ["tosa"]
    runs = len(list(tmp_path.rglob("desc.json"))) * len(forms)
    shown = succeed("conform", tmp_path, "--form", "both" if len(forms) == 2 else "tosa")
    assert f"\n{runs} passed, 0 failed, 0 skipped" in shown


@pytest.mark.parametrize(
    "name",
    [f"{net}_{type}" for net in ("mobilenet_v2", "resnet18", "resnet50") for type in ("i8", "f32")]
    + ["encoder_f32"],
)
def test_networks(shared, tmp_path, name):
    subprocess.run([sys.executable, "-B", shared / "networks/make_networks.py", tmp_path, name], check=True)
    expected = np.load(shared / f"networks/expected/{name}.npz")
    assert len(expected) == len(json.loads((tmp_path / name / "desc.json").read_text())["ofm_file"])
    for threads in 1, 2:
        succeed("run", tmp_path / name, "--threads", threads, "-o", tmp_path)
        for output, want in expected.items():
            tolerance = 1e-4 * np.abs(want).max() if name.endswith("f32") else 0
            np.testing.assert_allclose(
                np.load(tmp_path / f"{output}.npy"), want, rtol=0, atol=tolerance, strict=True
            )
