"""The operator sweep: every operator and type at a small, a large and an awkward shape, on one thread."""

import functools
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

from tosa_kit import FLOATS, VALID, Array, command, jit

from . import machine
from .drawing import Draw
from .operators import ARITHMETIC_BOUND, DRAWERS
from .tables import figure, table
from .workspace import StepFailed, Workspace, progress

# Of the greatest magnitude. This only guards the timings: the tests hold floats to the specification.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.1, "bf16": 0.1, "fp8e4m3": 0.13, "fp8e5m2": 0.26}
TYPE_FIELDS = ("in_t", "in_out_t", "weight_t", "out_t", "acc_t")


@dataclass
class Row:
    """Times are in microseconds."""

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
        return [self.operator, self.types, self.size, self.shape, *measures, figure(self.reference)]


def best_time(run: Callable[[], Any], seconds: float = 0.01) -> float:
    """Microseconds of the fastest run, which other work on the machine disturbs least."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < seconds and len(times) < 200):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


@functools.cache
def copy_rate(log2_bytes: int) -> float:
    """Bytes read and written in a microsecond by a copy that moves about this much, and so uses the same caches."""
    source, target = np.ones((2, 1 << log2_bytes - 1), np.uint8)
    return (1 << log2_bytes) / best_time(lambda: np.copyto(target, source), 0.05)


def limit(draw: Draw, ceilings: machine.Ceilings) -> float | None:
    if draw.operator in ARITHMETIC_BOUND or draw.size == "small":
        return None
    multiplying = draw.macs / (ceilings.gmacs(draw.type.replace("int", "i")) * 1e3)
    return max(multiplying, draw.bytes_moved / copy_rate(draw.bytes_moved.bit_length()))


def type_names(types: dict[str, str]) -> str:
    return " ".join(types[field] for field in TYPE_FIELDS if field in types)


def draws(work: Workspace, options: Namespace) -> Iterator[Draw]:
    """Each row has its own generator, so that it is drawn alike whichever others are chosen."""
    operators = json.loads((work.shared / "tosa/op-types.json").read_text())["operators"]
    for name, drawer in DRAWERS.items():
        for row in operators[name]["rows"]:
            types = {
                key: re.sub(r"^i", "int", str(value).removesuffix("_t"))
                for key, value in row["types"].items()
            }
            for size in options.sizes:
                label = f"{name} {type_names(types)} {size}"
                if any(fnmatch(label, f"{pattern} *") for pattern in options.operators):
                    draw = Draw(
                        name, types, size, np.random.default_rng([options.seed, zlib.crc32(label.encode())])
                    )
                    drawer(draw)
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
    for tensor, got, want in zip(draw.graph.outputs, ours, expected, strict=True):
        if tensor.type in FLOATS:
            got, want = got.astype("f8"), want.astype("f8")
            tolerance = TOLERANCES[tensor.type] * np.abs(want[np.isfinite(want)]).max(initial=0)
            same = np.allclose(got, want, rtol=0, atol=tolerance, equal_nan=True)
        else:
            same = np.array_equal(got, want)
        if not same:
            raise StepFailed("the result is wrong")


def measure(draw: Draw, ceilings: machine.Ceilings, reference: bool) -> Row:
    with jit.compiled(draw.graph, threads=1) as context:
        outcome = context.run()
        if outcome.status != VALID:
            raise StepFailed(outcome.message)
        if draw.expected:
            compare(draw, outcome.outputs, draw.expected)
        model = time_reference(draw, outcome.outputs) if reference and not draw.expected else None
        ours = best_time(context.bound())
    with np.errstate(all="ignore"):
        peer = best_time(draw.peer) if draw.peer else None
    shape = " ".join(draw.notes)
    return Row(
        draw.operator, type_names(draw.types), draw.size, shape, ours, limit(draw, ceilings), peer, model
    )


def summary(rows: list[Row], size: str) -> list[str]:
    def share(passes: list[bool]) -> str:
        return f"{sum(passes)} of {len(passes)}" if passes else "-"

    rows = [row for row in rows if row.size == size]
    return [
        size,
        share([row.of_limit >= 0.5 for row in rows if row.of_limit]),
        share([row.over_peer >= 1 for row in rows if row.over_peer]),
        share([row.over_peer >= 1.5 for row in rows if row.over_peer and row.operator in ARITHMETIC_BOUND]),
    ]


def benchmark(work: Workspace, options: Namespace) -> int:
    jit.LIBRARY = work.tosa_jit.with_name(jit.LIBRARY.name)
    ceilings, rows, failures = machine.measure_ceilings(work), [], []
    for draw in draws(work, options):
        try:
            rows.append(measure(draw, ceilings, "reference" in options.runtimes))
        except StepFailed as failure:
            failures.append(f"- {draw.operator} {type_names(draw.types)} {' '.join(draw.notes)}: {failure}\n")
            progress(failures[-1].strip())
    rows.sort(key=lambda row: (row.size == "small", row.score))
    totals = ["shapes", "at half the limit", "as fast as the peer", "bound by arithmetic, at 1.5x the peer"]
    header = [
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
        table(totals, [summary(rows, size) for size in options.sizes]),
        *(["Failed:\n\n" + "".join(failures)] if failures else []),
        table(header, [row.cells() for row in rows], text_columns=4),
    ]
    print("\n".join(parts))
    (options.output / "sweep.md").write_text("\n".join(parts))
    return int(bool(failures))
