"""The runtimes as the benchmark drives them. Each takes turns, and only one uses the CPU at a time."""

import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from .cases import read_arrays
from .workspace import TOOLS, StepFailed, Workspace, progress, run

LEAST_CORRELATION = 0.8  # an int8 transformer reaches 0.87, a wrongly converted network about 0
MODELS = {
    "litert": ["*.tflite"],
    "onnxruntime": ["*.onnx"],
    "openvino": ["*.onnx", "*.tflite"],
    "iree": ["*.vmfb"],
}
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]
IREE_BUILDS = {"plain": [], "tiled": ["--iree-opt-data-tiling", "--iree-llvmcpu-enable-ukernels=all"]}


def current_case(case: Path) -> Path:
    """The network in a TOSA version that today's tools read."""
    return case / "peers/tosa-1.0" if (case / "peers/tosa-1.0").exists() else case


def measure_process(*command: str | Path) -> tuple[str, float]:
    """A command's output and peak megabytes. GNU time measures it, as a child of ours would inherit our peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        output = run("time", "-f", "%M", "-o", report.name, *command)
        return output, int(report.read()) / 1024


class Entrant:
    peak_mb: float | None = None

    def turn(self, seconds: float) -> list[float]:
        """Milliseconds of the runs made in about that long."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class TosaJit(Entrant):
    def __init__(self, work: Workspace, case: Path, threads: int) -> None:
        self.command: list[str | Path] = [work.tosa_jit, "bench", case, "--json", "--threads", str(threads)]

    def turn(self, seconds: float) -> list[float]:
        output, peak = measure_process(*self.command, "--seconds", str(seconds))
        self.peak_mb = max(peak, self.peak_mb or 0)
        return [json.loads(output)["median_ms"]]


class Reference(Entrant):
    """Arm's reference model has no timer, so this is its whole process. It is slow enough to time just once."""

    def __init__(self, work: Workspace, case: Path, threads: int) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            work.run_reference(current_case(case), Path(scratch), threads)
            self.ms = (time.perf_counter() - start) * 1e3

    def turn(self, seconds: float) -> list[float]:
        return [self.ms]


class Peer(Entrant):
    """A worker process, stopped between its turns because idle thread pools spin."""

    def __init__(self, peer: str, model: Path, threads: int) -> None:
        inputs = model.parent / f"{model.suffix[1:]}-inputs.npz"
        expected = model.parent / "expected.npy"
        if peer == "iree":  # it runs the TOSA graph, where the others run what that was exported from
            expected = model.parent.parent / "expected-0.npy"
        self.process = subprocess.Popen(
            [sys.executable, "-B", "-m", "benchmarks.worker", peer, model, inputs, expected, str(threads)],
            cwd=TOOLS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        first = self.answer()
        self.first_ms, self.peak_mb = first["first_ms"], first["peak_mb"]
        if not first["correlation"] >= LEAST_CORRELATION:
            self.close()
            raise StepFailed(f"its output's correlation with the expected one is {first['correlation']:.2f}")

    def answer(self) -> Any:
        assert self.process.stdout
        complaint = ""
        for line in self.process.stdout:
            if line.startswith(('{"', "[")) and line.endswith(("}\n", "]\n")):
                self.process.send_signal(signal.SIGSTOP)
                return json.loads(line)
            complaint = line.strip() or complaint
        raise StepFailed(f"exited with {self.process.wait()}: {complaint[:200]}")

    def turn(self, seconds: float) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(seconds, file=self.process.stdin, flush=True)
        return list(self.answer())

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def compile_iree(work: Workspace, case: Path, build: str, target: Path) -> float:
    """Returns the compiler's time in milliseconds."""
    with tempfile.NamedTemporaryFile(suffix=".mlir") as text:
        run(
            work.arm_tool("tosa-translate"),
            "--deserialize",
            current_case(case) / "model.tosa",
            "-o",
            text.name,
        )
        start = time.perf_counter()
        run(
            work.program("peers", "iree-compile"),
            text.name,
            *IREE_FLAGS,
            *IREE_BUILDS[build],
            "-o",
            target,
            timeout=900,
        )
        return (time.perf_counter() - start) * 1e3


def try_models(work: Workspace, case: Path, peer: str) -> dict[str, float | str]:
    """For each file that the peer could run, its best time or why it failed."""
    peers = case / "peers"
    trials: dict[str, float | str] = {}
    if peer == "iree":
        np.savez(peers / "vmfb-inputs.npz", *read_arrays(current_case(case), "ifm_file"))
        for build in IREE_BUILDS:
            try:
                compile_iree(work, case, build, peers / f"{build}.vmfb")
            except StepFailed as failure:
                trials[f"{build}.vmfb"] = str(failure)
    for model in (path for pattern in MODELS[peer] for path in sorted(peers.glob(pattern))):
        try:
            worker = Peer(peer, model, 1)
            trials[model.name] = min(worker.turn(0.5))
            worker.close()
        except StepFailed as failure:
            trials.setdefault(model.name, str(failure))
    return trials


def best_model(work: Workspace, case: Path, peer: str) -> Path:
    """The file that the peer runs fastest, found on first use and noted in peers/PEER.json."""
    note = case / f"peers/{peer}.json"
    if not note.exists():
        progress(f"preparing {case.name} for {peer}")
        note.write_text(json.dumps(try_models(work, case, peer), indent=2))
    trials = json.loads(note.read_text())
    times = {name: ms for name, ms in trials.items() if not isinstance(ms, str)}
    if not times:
        raise StepFailed(
            "; ".join(f"{name}: {why}" for name, why in trials.items()) or "no model in its format"
        )
    return case / "peers" / str(min(times, key=times.__getitem__))


def start(work: Workspace, case: Path, name: str, threads: int) -> Entrant:
    if name in MODELS:
        return Peer(name, best_model(work, case, name), threads)
    return {"tosa-jit": TosaJit, "reference": Reference}[name](work, case, threads)


def take_turns(entrants: dict[str, Entrant], rounds: int, seconds: float) -> dict[str, list[float]]:
    """Each entrant's median in each round. Taking turns spreads the machine's slow moments over all of them."""
    medians: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, entrant in entrants.items():
            medians[name].append(statistics.median(entrant.turn(seconds)))
    return medians
