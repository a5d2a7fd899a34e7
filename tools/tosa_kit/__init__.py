"""Builds TOSA graphs, and runs them on tosa-jit and on Arm's reference model. For tests and benchmarks."""

from tosa_kit.graph import DTYPES, FLOATS, Array, Graph, Op, Tensor
from tosa_kit.outcome import CANNOT_RUN, ERROR, UNPREDICTABLE, VALID, Outcome

__all__ = [
    "CANNOT_RUN",
    "DTYPES",
    "ERROR",
    "FLOATS",
    "UNPREDICTABLE",
    "VALID",
    "Array",
    "Graph",
    "Op",
    "Outcome",
    "Tensor",
]
