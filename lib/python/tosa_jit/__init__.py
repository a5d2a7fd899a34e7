"""Compiles Arm TOSA graphs for this CPU, and runs them on NumPy arrays.

program = tosa_jit.compile("model.tosa")
scores = program(image)
"""

from tosa_jit._context import Context
from tosa_jit._errors import CannotRunError, Diagnostic, Error, InvalidGraphError, UnpredictableError
from tosa_jit._native import library as _library
from tosa_jit._program import Program, compile
from tosa_jit._tensors import Tensor

__version__: str = _library.tj_version().decode()
__all__ = [
    "CannotRunError",
    "Context",
    "Diagnostic",
    "Error",
    "InvalidGraphError",
    "Program",
    "Tensor",
    "UnpredictableError",
    "compile",
]
