"""tosa-jit as a system under test for Arm's tosa_verif_run_tests. See docs/conformance.md."""

import os
import subprocess
from pathlib import Path
from typing import Any

from tosa_tools.runner.tosa_test_runner import TosaTestRunner


class TosaSUTRunner(TosaTestRunner):  # type: ignore[misc]
    """The command is $TOSA_JIT, or else build/tosa-jit. `--sut-module-args tosa_jit_sut:FLAG` passes it a flag."""

    def runTestGraph(self) -> tuple[Any, str]:
        program = os.environ.get("TOSA_JIT", Path(__file__).parents[1] / "build/tosa-jit")
        done = subprocess.run(
            [program, "--test_desc", self.descFile, "--tosa_level", self.args.tosa_level, *self.runnerArgs],
            capture_output=True,
            text=True,
            check=False,
        )
        # Arm's results are numbered as our exit codes are.
        results = self.TosaGraphResult
        return (
            results(done.returncode) if done.returncode in list(results) else results.OTHER_ERROR
        ), done.stderr
