"""Whole processes: the time to a first result, and how time and memory grow with a graph."""

import json
import os
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tosa_kit import Graph, command, files

from . import entrants, machine
from .catalog import NETWORKS
from .tables import figure, table
from .workspace import TOOLS, StepFailed, Workspace, run

NETWORK = "tfl_mobilenet_v2_i8"


def milliseconds(action: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def comparison(what: str, ours: float, peer: str, theirs: float | None) -> list[str]:
    return [what, peer, figure(ours), figure(theirs), figure(theirs and theirs / ours, "x")]


def chain(length: int) -> Graph:
    """Operators that cannot all fuse: each matrix product needs the whole of the last."""
    g = Graph()
    x, weights = g.input("fp32", np.ones((1, 8, 8))), g.const("fp32", np.eye(8)[None])
    zero = g.const("fp32", [0])
    for _ in range(length // 2):
        x = g.op("TANH", g.op("MATMUL", x, weights, zero, zero))
    return g.output(x)


def fan(length: int) -> Graph:
    """Many values alive at once: branches from one input, summed in pairs."""
    g = Graph()
    x = g.input("fp32", np.ones((16, 16)))
    branches = [g.op("REVERSE", x, axis=i % 2) for i in range(length // 2)]
    for i in range(0, length - 2, 2):
        branches.append(g.op("ADD", branches[i], branches[i + 1]))
    return g.output(branches[-1])


def elementwise_run(length: int) -> Graph:
    g = Graph()
    x, y = (g.input("fp32", np.ones((16, 16))) for _ in range(2))
    for i in range(length):
        x = g.op(("ADD", "MAXIMUM", "SUB", "MINIMUM")[i % 4], x, y)
    return g.output(x)


def weights(megabytes: int) -> Graph:
    """Dense layers of 1 MB each, all different."""
    g, random = Graph(), np.random.default_rng(1)
    x = g.input("fp32", np.ones((1, 4, 500)))
    for _ in range(megabytes):
        x = g.op("MATMUL", x, g.const("fp32", random.random((1, 500, 500), np.float32) / 250))
    return g.output(x)


def prepared(work: Workspace, network: str) -> Path:
    choice = ("--networks", network, "--runtimes", "onnxruntime")
    run(sys.executable, TOOLS / "bench", "prepare", *choice, "--work", work.folder, "--shared", work.shared)
    return work.folder / "networks" / network


def uncached_rows(work: Workspace, scratch: Path, runs: int) -> Iterator[list[str]]:
    case = prepared(work, NETWORK)
    cold = milliseconds(lambda: run(work.tosa_jit, "run", case, "-o", scratch, "--no-cache"), runs)
    model = milliseconds(lambda: work.run_reference(case, scratch, len(os.sched_getaffinity(0))), runs)
    yield comparison(f"{NETWORK}, no cache", cold, "reference model", model)
    compiler = entrants.compile_iree(work, case, "plain", scratch / "model.vmfb")
    yield comparison(f"{NETWORK}, no cache", cold, "IREE's compiler", compiler)


def first_session_ms(work: Workspace, case: Path, runs: int) -> float | None:
    """None if ONNX Runtime fails, or gets the network wrong as it may without VNNI."""
    try:
        model = entrants.best_model(work, case, "onnxruntime")
    except StepFailed:
        return None
    sessions = []
    for _ in range(runs):
        worker = entrants.Peer("onnxruntime", model, len(os.sched_getaffinity(0)))
        worker.close()
        sessions.append(worker.first_ms)
    return float(statistics.median(sessions))


def cached_row(work: Workspace, network: str, scratch: Path, runs: int) -> list[str]:
    case = prepared(work, network)
    theirs = first_session_ms(work, case, runs)
    run(work.tosa_jit, "run", case)
    cached = milliseconds(lambda: run(work.tosa_jit, "run", case, "-o", scratch), runs)
    return comparison(f"{network}, cached", cached, "ONNX Runtime", theirs)


def operator_rows(work: Workspace, case: Path, runs: int) -> Iterator[list[str]]:
    model = milliseconds(lambda: work.run_reference(case, case), runs)
    for what, arguments in [
        ("no cache", ["run", "--no-cache"]),
        ("cached", ["run"]),
        ("checked only", ["check"]),
    ]:
        ours = milliseconds(lambda arguments=arguments: run(work.tosa_jit, *arguments, case), runs)  # type: ignore[misc]
        yield comparison(f"One operator, {what}", ours, "reference model", model)


def suite_rows(work: Workspace, suite: Path, scratch: Path) -> Iterator[list[str]]:
    cases = sorted(suite.rglob("desc.json"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        program = command.reference_model()
        model = milliseconds(
            lambda: list(pool.map(lambda desc: command.run_case(program, desc, scratch), cases)), 1
        )
    cold = milliseconds(lambda: run(work.tosa_jit, "conform", suite, "--no-cache"), 1)
    yield comparison(f"conform, {len(cases)} cases, no cache", cold, "reference model", model)
    run(work.tosa_jit, "conform", suite)
    cached = milliseconds(lambda: run(work.tosa_jit, "conform", suite), 1)
    yield comparison(f"conform, {len(cases)} cases, cached", cached, "reference model", model)


def publish(options: Namespace, *parts: str) -> int:
    text = "\n".join([f"{machine.describe()}.\n", *parts])
    print(text)
    (options.output / f"{options.benchmark}.md").write_text(text)
    return 0


def first_result(work: Workspace, options: Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        tiny = files.write_case(elementwise_run(1), scratch / "tiny").parent
        rows = list(uncached_rows(work, scratch, options.rounds))
        cached = [NETWORK, *(network.name for network in NETWORKS if network.origin == "script")]
        rows += [cached_row(work, network, scratch, options.rounds) for network in cached]
        rows += operator_rows(work, tiny, 10 * options.rounds)
        rows += suite_rows(work, options.suite, scratch) if options.suite else []
        call = json.loads(run(work.tosa_jit, "bench", tiny, "--json"))["median_ms"]
    header = ["first result", "peer", "tosa-jit, ms", "peer, ms", "speed-up"]
    return publish(
        options, table(header, rows, 2), f"A call of `tj_run` on that operator takes {call * 1e6:.0f} ns.\n"
    )


def cost(work: Workspace, graph: Graph, form: str, *arguments: str) -> tuple[float, float, float]:
    """Seconds and peak megabytes of the command, and the megabytes of the graph's file."""
    with tempfile.TemporaryDirectory() as folder:
        case = files.write_case(graph, Path(folder), form).parent
        start = time.perf_counter()
        _, peak = entrants.measure_process(work.tosa_jit, *arguments, case)
        return time.perf_counter() - start, peak, (case / f"test.{form}").stat().st_size / 1e6


def growth(work: Workspace, options: Namespace) -> int:
    rows = []
    for what, make, size in [
        ("chain, operators", chain, 2000),
        ("fan, operators", fan, 2000),
        ("elementwise run, operators", elementwise_run, 2000),
        ("weights, MB", weights, 100),
    ]:
        small, large = (cost(work, make(n), "tosa", "run", "--no-cache") for n in (size, 10 * size))
        steps = [
            f"{figure(a)} → {figure(b)} ({b / a:.1f}x)" for a, b in zip(small[:2], large[:2], strict=True)
        ]
        rows.append([what, f"{size} → {10 * size}", *steps])
    loads = []
    for form, title in [("json", "JSON"), ("tosa", "flatbuffer")]:
        seconds, peak, megabytes = cost(work, weights(25), form, "check")
        loads.append([title, figure(megabytes), figure(megabytes / seconds), figure(peak)])
    return publish(
        options,
        table(["`run --no-cache`", "size", "seconds", "peak MB"], rows),
        table(["`check`", "file, MB", "MB/s", "peak MB"], loads),
    )
