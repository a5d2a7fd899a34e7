"""Builds TOSA graphs, and runs them on tosa-jit and on Arm's reference model. For tests and benchmarks."""

from tosa_kit.graph import BLOCK_SIZE, DTYPES, FLOATS, Array, Graph, Op, Tensor, with_scales
from tosa_kit.outcome import CANNOT_RUN, ERROR, UNPREDICTABLE, VALID, Outcome

__all__ = [
    "BLOCK_SIZE",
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
    "with_scales",
]
