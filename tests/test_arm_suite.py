"""The two ways to put tosa-jit under Arm's tools: tools/conformance and tosa_verif_run_tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from arm_suite.cases import Case, judge
from tosa_kit import command

TOOLS = Path(__file__).resolve().parents[1] / "tools"
SCRIPTS = Path(sys.executable).parent


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    arguments = [
        "--filter",
        "^exp$",
        "--target-dtype",
        "fp32",
        "--target-shape",
        "3,37",
        "--test-type",
        "both",
    ]
    subprocess.run(
        [SCRIPTS / "tosa_verif_build_tests", "--tosa-version", "1.0.2", "-o", folder, *arguments], check=True
    )
    return folder


def wrapped_model(folder, afterwards):
    """A command that runs the reference model and then some Python."""
    path = folder / "model"
    path.write_text(
        f"#!{sys.executable}\nimport subprocess, sys, numpy\n"
        f"status = subprocess.call([{str(command.reference_model())!r}, *sys.argv[1:]])\n"
        "result = sys.argv[sys.argv.index('--output_dir') + 1] + '/result-0.npy'\n"
        f"{afterwards}\nsys.exit(status)\n"
    )
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("invalid", "afterwards", "passes"),
    [
        (False, "", True),
        (False, "y = numpy.load(result); y[2, 36] *= 1.00001; numpy.save(result, y)", False),
        (False, "import os; os.remove(result)", False),
        (True, "", True),
        (True, "status = 1", False),
    ],
)
def test_only_the_right_outcome_passes(suite, tmp_path, invalid, afterwards, passes):
    case = next(case for case in map(Case.read, sorted(suite.rglob("desc.json"))) if case.invalid == invalid)
    assert (judge(case, wrapped_model(tmp_path, afterwards), []) is None) == passes


def test_arms_runner_accepts_the_system_under_test(tosa_jit, suite, tmp_path):
    done = subprocess.run(
        [SCRIPTS / "tosa_verif_run_tests", "--sut-module", "tosa_jit_sut", "--recursive", "--test", suite],
        env=os.environ | {"PYTHONPATH": str(TOOLS), "TOSA_JIT": str(tosa_jit)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    invalid = [Case.read(desc).invalid for desc in suite.rglob("desc.json")]
    totals = f"(tosa_jit_sut): {invalid.count(False)} expected_pass, {invalid.count(True)} expected_failure, 0 unexpected"
    assert totals in done.stdout, done.stdout
