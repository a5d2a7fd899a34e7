"""The operator sweep: every operator and type at a small, a large and an awkward shape, on one thread."""

import functools
import itertools
import json
import re
import resource
import tempfile
import time
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from tosa_kit import VALID, Array, Graph, command, jit, with_scales

from . import machine, type_rows
from .drawing import Draw, is_float, paged
from .operators import ARITHMETIC_BOUND, DRAWERS
from .tables import figure, table
from .workspace import StepFailed, Workspace, progress, run

# Of the greatest magnitude. This only guards the timings: the tests hold floats to the specification.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.1, "bf16": 0.1, "fp8e4m3": 0.13, "fp8e5m2": 0.26}
TYPE_FIELDS = ("in_t", "in_out_t", "weight_t", "out_t", "acc_t", "index_t")
TURNS, TURN_SECONDS = 3, 0.004


@dataclass
class Row:
    """Times are in microseconds."""

    version: str
    operator: str
    types: str
    size: str
    shape: str
    ours: float
    limit: float | None
    peer: float | None
    reference: float | None

    @property
    def of_limit(self) -> float | None:
        return self.limit and self.limit / self.ours

    @property
    def over_peer(self) -> float | None:
        return self.peer and self.peer / self.ours

    @property
    def score(self) -> float:
        """1 or more meets the targets: half the limit and the peer's speed, or with no limit 1.5x the peer."""
        goals = [(self.of_limit, 0.5), (self.over_peer, 1 if self.limit else 1.5)]
        return min((value / goal for value, goal in goals if value), default=float("inf"))

    def cells(self) -> list[str]:
        measures = [
            figure(self.ours),
            f"{self.of_limit:.0%}" if self.of_limit else "-",
            figure(self.over_peer, "x"),
        ]
        names = [self.version, self.operator, self.types, self.size, self.shape]
        return [*names, *measures, figure(self.reference)]


def best_time(call: Callable[[], Any]) -> float:
    """Microseconds of the fastest run, which other work on the machine disturbs least."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < TURN_SECONDS and len(times) < 100):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def in_turns(*calls: Callable[[], Any] | None) -> list[float]:
    """The best time of each, or 0. Taking turns shares out the machine's slow moments.

    The first round does not count: whoever goes first in it finds the caches as filling the buffers left them."""
    turns = [[best_time(call) if call else 0 for call in calls] for _ in range(1 + TURNS)]
    return [min(times) for times in zip(*turns[1:], strict=True)]


def copying(draw: Draw) -> Callable[[], Any] | None:
    """A copy that reads and writes as many bytes in all as the row does, unless the row has no such limit."""
    if draw.operator in ARITHMETIC_BOUND or draw.size == "small":
        return None
    source, target = (paged("int8", [draw.bytes_moved // 2]) for _ in range(2))
    return functools.partial(np.copyto, target, source)


def type_names(types: dict[str, str]) -> str:
    return " ".join(types[field] for field in TYPE_FIELDS if field in types)


def chosen(options: Namespace, label: str) -> bool:
    return any(fnmatch(label, f"{pattern} *") for pattern in options.operators)


def draws(work: Workspace, options: Namespace) -> Iterator[Draw]:
    """Each row has its own generator, so that it is drawn alike whichever others are chosen."""
    released = type_rows.released(work.shared)
    rows = [(False, name, types) for name in DRAWERS for types in released.get(name, [])]
    for draft, name, types in rows + [(True, *row) for row in type_rows.drafted(released)]:
        for size in options.sizes:
            if chosen(options, label := f"{name} {type_names(types)} {size}"):
                random = np.random.default_rng([options.seed, zlib.crc32(label.encode())])
                draw = Draw(name, types, size, random, Graph(draft=draft))
                DRAWERS[name](draw)
                yield draw


def first_graphs(work: Workspace, options: Namespace) -> Iterator[Draw]:
    """The valid cases in shared/first-graphs, as their files have them. They count as large."""
    for path in sorted(work.shared.glob("first-graphs/*/desc.json")):
        case, folder = json.loads(path.read_text()), path.parent
        if case["expected_failure"]:
            continue
        file = folder / case["tosa_file"]
        report = json.loads(run(work.tosa_jit, "check", "--json", file))
        (x,), (y,) = report["inputs"], report["outputs"]
        name, types = re.split(r"_\d+x", folder.name)[0].upper(), {"in_t": x["type"], "out_t": y["type"]}
        if "large" in options.sizes and chosen(options, f"{name} {type_names(types)} large"):
            draw = Draw(name, types, "large", np.random.default_rng(), file=file.read_bytes())
            draw.given(x["type"], np.load(folder / case["ifm_file"][0]))
            draw.notes.append("first-graphs")
            draw.graph.output(draw.graph.tensor(y["type"].removeprefix("u"), y["shape"]))
            draw.expected = [np.load(folder / case["expected_result_file"][0]).astype(draw.results[0].dtype)]
            yield draw


def time_reference(draw: Draw, ours: list[Array]) -> float:
    """The processor time of the reference model's whole process. Its outputs must agree with ours."""
    with tempfile.TemporaryDirectory() as folder:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        outcome = command.run(command.reference_model(), draw.graph, Path(folder))
        elapsed = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start) * 1e6
    if outcome.status != VALID:
        raise StepFailed(f"the reference model refuses it: {outcome.message.strip()[-200:]}")
    compare(draw, ours, outcome.outputs)
    return elapsed


def compare(draw: Draw, ours: list[Array], expected: list[Array]) -> None:
    for tensor, got, want in zip(with_scales(draw.graph.outputs), ours, expected, strict=True):
        if is_float(tensor.type):
            got, want = got.astype("f8"), want.astype("f8")
            tolerance = TOLERANCES.get(tensor.type, 0) * np.abs(want[np.isfinite(want)]).max(initial=0)
            same = np.allclose(got, want, rtol=0, atol=tolerance, equal_nan=True)
        else:
            same = np.array_equal(got, want)
        if not same:
            raise StepFailed("the result is wrong")


def measure(draw: Draw, ceilings: machine.Ceilings, reference: bool) -> Row:
    with jit.compiled(draw.graph, file=draw.file, threads=1) as context:
        outcome = context.run()
        if outcome.status != VALID:
            raise StepFailed(outcome.message)
        if draw.expected:
            compare(draw, outcome.outputs, draw.expected)
        model = time_reference(draw, outcome.outputs) if reference and not draw.expected else None
        with np.errstate(all="ignore"):
            call = context.bound(draw.graph.input_values(), draw.results)
            ours, peer, copy = in_turns(call, draw.peer, copying(draw))
    multiplying = draw.macs / (ceilings.gmacs(draw.type.replace("int", "i")) * 1e3)
    names = ("1.1" if draw.graph.draft else "1.0", draw.operator, type_names(draw.types), draw.size)
    return Row(
        *names, " ".join(draw.notes), ours, max(copy, multiplying) if copy else None, peer or None, model
    )


def summary(rows: list[Row], version: str, size: str) -> list[str]:
    def share(passes: list[bool]) -> str:
        return f"{sum(passes)} of {len(passes)}" if passes else "-"

    rows = [row for row in rows if (row.version, row.size) == (version, size)]
    return [
        version,
        size,
        share([row.of_limit >= 0.5 for row in rows if row.of_limit]),
        share([row.over_peer >= 1 for row in rows if row.over_peer]),
        share([row.over_peer >= 1.5 for row in rows if row.over_peer and row.operator in ARITHMETIC_BOUND]),
    ]


def benchmark(work: Workspace, options: Namespace) -> int:
    jit.LIBRARY = work.tosa_jit.with_name(jit.LIBRARY.name)
    ceilings, rows, failures = machine.measure_ceilings(work), [], []
    for draw in itertools.chain(draws(work, options), first_graphs(work, options)):
        try:
            rows.append(measure(draw, ceilings, "reference" in options.runtimes))
        except StepFailed as failure:
            failures.append(f"- {draw.operator} {type_names(draw.types)} {' '.join(draw.notes)}: {failure}\n")
            progress(failures[-1].strip())
    rows.sort(key=lambda row: (row.size == "small", row.score))
    totals = [
        "TOSA",
        "shapes",
        "at half the limit",
        "as fast as the peer",
        "bound by arithmetic, at 1.5x the peer",
    ]
    header = [
        "TOSA",
        "operator",
        "types",
        "size",
        "shape",
        "µs",
        "of the limit",
        "over the peer",
        "reference model, µs",
    ]
    parts = [
        f"{machine.describe()}. One core's ceiling is {ceilings}. Seed {options.seed}.\n",
        table(
            totals, [summary(rows, v, size) for v in ("1.0", "1.1") for size in options.sizes], text_columns=2
        ),
        *(["Failed:\n\n" + "".join(failures)] if failures else []),
        table(header, [row.cells() for row in rows], text_columns=5),
    ]
    print("\n".join(parts))
    (options.output / "sweep.md").write_text("\n".join(parts))
    return int(bool(failures))
