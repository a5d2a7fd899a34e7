"""The interface of Arm's tosa_reference_model module: `from tosa_jit import reference_model`."""

import enum
import functools
import logging
import math
from collections.abc import Sequence

import numpy as np

from tosa_jit._errors import Error, UnpredictableError
from tosa_jit._program import Program, compile
from tosa_jit._tensors import Array, Tensor

_REMEMBERED_GRAPHS = 32
_WITHOUT_EFFECT = {
    "inst_id",
    "debug_filename",
    "is_unbuffered",
    "debug_mode",
    "verbosity",
    "dump_intermediates",
    "initialize_variable_tensor_from_numpy",
    "fp_format",
    "tosa_profile",
    "threading_policy",
}


class GraphStatus(enum.IntEnum):
    TOSA_VALID = 0
    TOSA_UNPREDICTABLE = 1
    TOSA_ERROR = 2


class ThreadingPolicy(enum.IntEnum):
    AUTOMATIC = 0
    INHERIT = 1


@functools.lru_cache(maxsize=_REMEMBERED_GRAPHS)
def _compiled(graph: bytes, limited: bool) -> Program:
    return compile(graph, level="8k" if limited else "none")


def _reinterpreted(value: Array, tensor: Tensor) -> Array:
    """The model takes an array's bytes in row-major order, whatever its shape and type."""
    array = np.ascontiguousarray(value)
    if array.nbytes != math.prod(tensor.shape) * tensor.dtype.itemsize:
        raise ValueError(f"Invalid inputs. {tensor} cannot take {array.dtype} {list(array.shape)}")
    return array.reshape(-1).view(np.uint8).view(tensor.dtype).reshape(tensor.shape)


def _evaluate(program: Program, inputs: Sequence[Array]) -> list[Array]:
    if len(inputs) != len(program.inputs):
        raise ValueError(f"Invalid inputs. The graph has {len(program.inputs)}, not {len(inputs)}")
    if program.variables:  # each of the model's runs starts afresh
        program.context.reset_variables()
    return program.run(list(map(_reinterpreted, inputs, program.inputs)))


def run(
    tosa_binary: bytes,
    inputs: Sequence[Array],
    *,
    tosa_level: str = "NONE",
    precise_mode: int = 0,
    bounds_mode: bool = False,
    **options: object,
) -> tuple[list[Array], GraphStatus]:
    """Runs a graph, compiling it unless it is one of the last few. There are no outputs unless it is valid.

    As in the model, a graph that is found invalid before it runs raises ValueError."""
    if unknown := options.keys() - _WITHOUT_EFFECT:
        raise TypeError(f"run() has no option {', '.join(sorted(unknown))}")
    if precise_mode or bounds_mode:
        raise ValueError("precise_mode and bounds_mode compute in fp64, which only Arm's model does")
    if tosa_level not in ("NONE", "EIGHTK"):
        raise ValueError("tosa_level must be NONE or EIGHTK")
    try:
        program = _compiled(bytes(tosa_binary), tosa_level == "EIGHTK")
        return _evaluate(program, inputs), GraphStatus.TOSA_VALID
    except UnpredictableError as error:
        logging.getLogger(__name__).warning("%s", error)
        return [], GraphStatus.TOSA_UNPREDICTABLE
    except Error as error:
        raise ValueError(f"Invalid TOSA graph: {error}") from error
