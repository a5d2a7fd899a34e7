"""The benchmark's work folder: Python environments, Arm's tools and scratch files. Standard library only."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent
ROOT = TOOLS.parent

# These packages pin conflicting versions of NumPy and flatbuffers, so each group has its own environment.
ENVIRONMENTS = {
    "peers": [
        "ai-edge-litert",
        "iree-base-compiler",
        "iree-base-runtime",
        "matplotlib",
        "onnx",
        "onnxruntime",
        "openvino",
        "tosa-converter-for-tflite",
    ],
    "tosa": ["tosa-tools==2026.11.0", "onnx", "onnxruntime"],
    "export": ["executorch", "tosa-tools==2026.11.0", "timm", "transformers", "onnx", "onnxscript"],
    "tensorflow": ["tf2onnx", "tensorflow-cpu"],
}


class StepFailed(Exception):
    """A tool failed; the message is the end of what it printed."""


def run(*command: str | Path, env: dict[str, str] | None = None, timeout: float | None = None) -> str:
    """Runs a command that can import this package, and returns what it wrote to stdout."""
    env = {**os.environ, "PYTHONPATH": str(TOOLS), "PYTHONDONTWRITEBYTECODE": "1", **(env or {})}
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, check=False, capture_output=True, text=True, errors="replace", env=env, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise StepFailed(f"{name}: no answer in {timeout} s") from None
    if done.returncode:
        lines = (done.stderr.strip() or done.stdout).splitlines()[-6:]
        raise StepFailed(
            "\n".join([f"{name} exited with {done.returncode}", *(line[:300] for line in lines)])
        )
    return done.stdout


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Workspace:
    folder: Path
    shared: Path
    tosa_jit: Path

    def environment(self, name: str) -> Path:
        """Installs the named environment on first use."""
        venv = self.folder / "venvs" / name
        stamp = venv / "installed"
        if not stamp.exists():
            progress(f"installing {' '.join(ENVIRONMENTS[name])} in {venv}")
            run(sys.executable, "-m", "venv", venv)
            run(venv / "bin/pip", "install", *ENVIRONMENTS[name])
            stamp.touch()
        return venv

    def program(self, environment: str, name: str = "python") -> Path:
        return self.environment(environment) / "bin" / name

    def arm_tool(self, name: str) -> Path:
        """The native program, without the Python launcher that would be timed with it."""
        return next(self.environment("tosa").glob(f"lib/*/site-packages/tosa_tools/bin/{name}"))

    def run_reference(self, case: Path, output: Path, threads: int = 1, timeout: float | None = None) -> None:
        # The empty PATH stops the model from starting gdb when it aborts.
        run(
            self.arm_tool("tosa_reference_model"),
            *("--test_desc", case / "desc.json", "--output_dir", output, "--tosa_level", "NONE"),
            env={"PATH": "", "OMP_NUM_THREADS": str(threads)},
            timeout=timeout,
        )
