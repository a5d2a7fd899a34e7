"""The command line of tools/bench. Standard library only, as it starts before any environment exists."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from .catalog import NETWORKS, Network
from .workspace import ROOT, TOOLS, StepFailed, Workspace

RUNTIMES = ["tosa-jit", "litert", "onnxruntime", "openvino", "iree", "reference"]
SIZES = ["large", "awkward", "small"]

# Each benchmark's environment, module and function.
BENCHMARKS = {
    "networks": ("peers", "networks", "benchmark"),
    "prepare": ("peers", "networks", "prepare_all"),
    "sweep": ("tosa", "sweep", "benchmark"),
    "first-result": ("tosa", "latency", "first_result"),
    "growth": ("tosa", "latency", "growth"),
}


def networks(text: str) -> list[Network]:
    chosen = []
    for pattern in text.split(","):
        found = [
            n for n in NETWORKS if pattern == ("extra" if n.extra else "main") or fnmatch(n.name, pattern)
        ]
        if not found:
            raise argparse.ArgumentTypeError(f"no {pattern} among {', '.join(n.name for n in NETWORKS)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def words(text: str) -> list[str]:
    return text.split(",")


def among(choices: list[str]) -> Callable[[str], list[str]]:
    def chosen(text: str) -> list[str]:
        if unknown := set(words(text)) - set(choices):
            raise argparse.ArgumentTypeError(f"no {unknown.pop()} among {', '.join(choices)}")
        return words(text)

    return chosen


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def counts(text: str) -> list[int]:
    return sorted({count(part) for part in text.split(",")})


def folder(text: str) -> Path:
    return Path(text).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description="Times tosa-jit beside other CPU runtimes; docs/performance.md gives the method.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add(
        "benchmark",
        nargs="?",
        choices=BENCHMARKS,
        default="networks",
        help="what to time; prepare only converts",
    )
    add(
        "--networks",
        type=networks,
        default="main,extra",
        help="names or patterns with commas between, main or extra",
    )
    add("--runtimes", type=among(RUNTIMES), default=",".join(RUNTIMES), help="which to time")
    add("--threads", type=counts, default=f"1,{len(os.sched_getaffinity(0))}", help="thread counts")
    add("--rounds", type=count, default=3, help="turns that each runtime takes")
    add("--seconds", type=float, default=0.15, help="length of a turn")
    add(
        "--operators", type=words, default="*", help="for the sweep: patterns such as REDUCE_* or 'CAST fp16'"
    )
    add("--sizes", type=among(SIZES), default=",".join(SIZES), help="for the sweep: kinds of shape")
    add("--seed", type=count, default=1, help="for the sweep: draws other shapes")
    add("--suite", type=folder, help="for first-result: a folder of TOSA 1.0 cases to time conform on")
    add(
        "--work",
        type=folder,
        default=str(ROOT / "build/bench"),
        help="for environments and converted networks",
    )
    add("--output", type=folder, default=str(ROOT / "build/bench"), help="for the tables, JSON and chart")
    add("--shared", type=folder, default=str(ROOT.parent / "shared"), help="holds networks/ and models/")
    add("--tosa-jit", type=folder, default=str(ROOT / "build/tosa-jit"), help="the program under test")
    return parser.parse_args()


def main() -> int:
    options = parse()
    work = Workspace(options.work, options.shared, options.tosa_jit)
    environment, module, function = BENCHMARKS[options.benchmark]
    try:
        if options.benchmark != "prepare" and "tosa-jit" in options.runtimes and not work.tosa_jit.exists():
            raise StepFailed(f"{work.tosa_jit} does not exist: build it first, with tools/run --version")
        venv = work.environment(environment)
        if Path(sys.prefix).resolve() != venv.resolve():
            os.execv(venv / "bin/python", [str(venv / "bin/python"), str(TOOLS / "bench"), *sys.argv[1:]])
        options.output.mkdir(parents=True, exist_ok=True)
        return int(getattr(importlib.import_module(f"benchmarks.{module}"), function)(work, options))
    except (StepFailed, OSError) as failure:
        print(f"tools/bench: {failure}", file=sys.stderr)
        return 1
