"""Runs a case through the reference model's command line, which tosa-jit has too."""

import os
import subprocess
import tempfile
from pathlib import Path

from tosa_kit import files
from tosa_kit.graph import Graph, with_scales
from tosa_kit.outcome import VALID, Outcome


def reference_model() -> Path:
    return files.tosa_tools_file("bin/tosa_reference_model")


def run_case(program: Path, desc: Path, output: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    schema = files.tosa_tools_file("bin/tosa.fbs")
    return subprocess.run(
        [program, "--test_desc", desc, "--operator_fbs", schema, "--output_dir", output, *flags],
        # The model starts any gdb that it finds, and has no use for a sanitizer's runtime.
        env=os.environ | {"PATH": "", "LD_PRELOAD": "", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def run(program: Path, graph: Graph, folder: Path, *flags: str, form: str = "tosa") -> Outcome:
    done = run_case(program, files.write_case(graph, folder, form), folder, *flags)
    if done.returncode != VALID:
        return Outcome(done.returncode, message=done.stderr)
    outputs = [
        files.load_npy(folder / f"result-{i}{'' if part is tensor else '_scale'}.npy", part)
        for i, tensor in enumerate(graph.outputs)
        for part in with_scales([tensor])
    ]
    return Outcome(VALID, outputs, done.stderr)


def reference(graph: Graph, *flags: str) -> Outcome:
    """Runs the reference model, which must stop at a failed REQUIRE: it would go on to use a wild index."""
    with tempfile.TemporaryDirectory() as folder:
        return run(reference_model(), graph, Path(folder), "--terminate_early", "--tosa_level=EIGHTK", *flags)
