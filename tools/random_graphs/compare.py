"""Compares tosa-jit with the reference model, and with itself."""

import dataclasses
import functools
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from random_graphs.bounds import distance, error_bounds
from tosa_kit import FLOATS, UNPREDICTABLE, VALID, Array, Graph, Outcome, command, jit

# Each --cpu, with a flag in /proc/cpuinfo that shows that this machine can run its code.
CPUS = {
    "x86-64": "sse2",
    "x86-64-v2": "sse4_2",
    "x86-64-v3": "avx2",
    "alderlake": "avx_vnni",
    "x86-64-v4": "avx512bw",
    "cascadelake": "avx512_vnni",
}
Variant = dict[str, Any]  # arguments of jit.run


@functools.cache
def runnable_cpus() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return [cpu for cpu, flag in CPUS.items() if flag in flags]


def choose_variants(seed: int) -> list[Variant]:
    """One way to compile and run, and sometimes a second that differs in one respect."""
    rng = random.Random(f"variants {seed}")
    cpus = runnable_cpus()
    options: dict[str, list[Any]] = {
        "cpu": [None, None, *cpus, *(cpu for cpu in cpus if cpu == "x86-64-v3")],
        "full_effort": [True, True, False],
        "once": [False, True],
        "threads": [1, 1, 2, 3],
        "no_fusion": [False] * 15 + [True],
        "place": ["end", "end", "start", "unaligned"],
    }
    first = {name: rng.choice(values) for name, values in options.items()}
    if rng.random() < 0.85:
        return [first]
    name = rng.choice(["threads", "no_fusion", "cpu" if cpus else "full_effort"])
    return [first, first | {name: rng.choice([value for value in options[name] if value != first[name]])}]


@dataclass
class Expectation:
    """The reference model's outcome, and how far from it each output element may be."""

    outcome: Outcome
    bounds: list[Array] = field(default_factory=list)
    may_cast_nan: bool = False  # which is unpredictable, though the model does not say so

    @staticmethod
    def of(graph: Graph) -> "Expectation":
        computed = [t for op in graph.ops if op.inputs for t in op.outputs if t.type in FLOATS]
        wanted = list(dict.fromkeys(graph.outputs + computed))
        outcome = command.reference(dataclasses.replace(graph, outputs=wanted))
        if outcome.status != VALID:
            return Expectation(outcome)
        values = dict(zip(wanted, outcome.outputs, strict=True))
        bounds = error_bounds(graph, values)
        return Expectation(
            Outcome(VALID, [values[t] for t in graph.outputs]),
            [np.broadcast_to(bounds.get(t, 0.0), t.shape) for t in graph.outputs],
            any(
                np.isnan(_numbers(values.get(x, x.values))).any() or np.isinf(bounds.get(x, 0)).any()
                for op in graph.ops
                if op.name == "CAST"
                and (x := op.inputs[0]).type in FLOATS
                and op.outputs[0].type not in FLOATS
            ),
        )

    def difference(self, got: Outcome) -> str | None:
        want = self.outcome
        if self.may_cast_nan and got.status == UNPREDICTABLE:
            return None
        if got.status != want.status:
            return f"status {got.status}, not {want.status}: {(got.message or want.message).strip()[-300:]}"
        for i, (ours, theirs, bound) in enumerate(zip(got.outputs, want.outputs, self.bounds, strict=True)):
            wrong = np.argwhere(distance(_numbers(ours), _numbers(theirs)) > bound)
            if len(wrong):
                at = tuple(wrong[0].tolist())
                return (
                    f"output {i}{list(at)} is {ours[at]}, not {theirs[at]} within {bound[at]:.3g}; "
                    f"{len(wrong)} of {ours.size} differ"
                )
        return None

    def judged(self) -> float:
        """The share of output elements whose bound is within a tenth of their tensor's mean magnitude."""
        shares = [
            np.mean(bound <= 0.1 * np.mean(np.nan_to_num(np.abs(_numbers(values)), posinf=0)))
            for values, bound in zip(self.outcome.outputs, self.bounds, strict=True)
        ]
        return float(np.mean(shares)) if shares else 1


def _numbers(array: Any) -> Array:
    """A bool that is neither 0 nor 1 must show."""
    with np.errstate(invalid="ignore"):
        return np.array(array.view(np.uint8) if array.dtype == bool else array, np.float64)


def _run_after_other_data(graph: Graph, place: str = "end", **options: Any) -> Outcome:
    """A first run on the inputs' complements leaves the working memory dirty, and may well be unpredictable."""
    with jit.compiled(
        graph, guard_pages=place != "unaligned", guard_starts=place == "start", **options
    ) as context:
        if not any(op.name == "WHILE_LOOP" for op in graph.ops):
            complements = [
                (~v.reshape(-1).view(np.uint8)).view(v.dtype).reshape(v.shape) for v in graph.input_values()
            ]
            context.run(complements, place)
        return context.run(place=place)


def difference(graph: Graph, *variants: Variant, expected: Expectation | None = None) -> str | None:
    """Says what is wrong, if anything is."""
    expected = expected or Expectation.of(graph)
    outcomes = [_run_after_other_data(graph, **variant) for variant in variants]
    for outcome in outcomes:
        if fault := expected.difference(outcome):
            return fault
    if len(variants) == 2 and variants[0] | {"threads": 0} == variants[1] | {"threads": 0}:
        a, b = ([o.message, *(output.tobytes() for output in o.outputs)] for o in outcomes)
        if a != b:
            return f"the outcome depends on the number of threads: {a[0]!r}, {b[0]!r}"
    return None
