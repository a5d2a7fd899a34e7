"""The network benchmark: tosa-jit and its peers take turns on each network."""

import dataclasses
import json
import statistics
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from . import entrants, machine, report
from .cases import read_desc, verify
from .catalog import Network
from .prepare import prepare
from .report import US, Row, Timing
from .workspace import StepFailed, Workspace, progress


def case_of(work: Workspace, network: Network) -> Path:
    case = work.folder / "networks" / network.name
    if not case.exists():
        progress(f"preparing {network.name}")
        prepare(work, network, case)
    return case


def prepare_all(work: Workspace, options: Namespace) -> int:
    for network in options.networks:
        case = case_of(work, network)
        for peer in options.runtimes:
            if peer in entrants.MODELS:
                with suppress(StepFailed):  # the report says why a peer has no time
                    entrants.best_model(work, case, peer)
    return 0


def measure(work: Workspace, network: Network, threads: int, options: Namespace) -> Row:
    case = case_of(work, network)
    row = Row(network.name, network.dtype, read_desc(case)["macs"], threads)
    running = {}
    with ExitStack() as stack:
        for name in options.runtimes:
            try:
                if name == US:
                    verify(work, case, "--threads", str(threads))
                running[name] = entrants.start(work, case, name, threads)
                stack.callback(running[name].close)
            except StepFailed as failure:
                row.failures[name] = str(failure)
        for name, medians in entrants.take_turns(running, options.rounds, options.seconds).items():
            row.timings[name] = Timing(
                statistics.median(medians), min(medians), max(medians), running[name].peak_mb
            )
    return row


def benchmark(work: Workspace, options: Namespace) -> int:
    prepare_all(work, options)
    ceilings, rows = machine.measure_ceilings(work), []
    for network in options.networks:
        for threads in options.threads:
            rows.append(measure(work, network, threads, options))
            times = ", ".join(f"{name} {timing.ms:.3g}" for name, timing in rows[-1].timings.items())
            progress(f"{network.name}, threads {threads}, ms: {times}")
    text = report.markdown(rows, options.runtimes, ceilings)
    print(text)
    (options.output / "networks.md").write_text(text)
    (options.output / "networks.json").write_text(
        json.dumps([dataclasses.asdict(row) for row in rows], indent=1)
    )
    if any(row.speedup for row in rows):
        report.draw_chart(rows, options.output / "networks.svg")
    return int(any(US in row.failures for row in rows))
