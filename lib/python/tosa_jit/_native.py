"""tosa_jit.h, spelled for ctypes, which releases the GIL during every call."""

import ctypes as c
import os
from pathlib import Path
from typing import Any

MAX_RANK = 32
INPUT, OUTPUT, VARIABLE = range(3)
LEVELS = {"8k": 0, "none": 1}


class Message(c.Structure):
    _fields_ = (
        ("status", c.c_int),
        ("text", c.c_char_p),
        ("rule", c.c_char_p),
        ("op_index", c.c_int64),
        ("op_name", c.c_char_p),
        ("tensor", c.c_char_p),
        ("location", c.c_char_p),
    )


class Shape(c.Structure):
    _fields_ = (("rank", c.c_int), ("dims", c.c_int64 * MAX_RANK))


class TensorInfo(c.Structure):
    _fields_ = (("name", c.c_char_p), ("type", c.c_int), ("shape", Shape), ("size", c.c_size_t))


class Options(c.Structure):
    _fields_ = (
        ("threads", c.c_int),
        ("cpu", c.c_char_p),
        ("target", c.c_char_p),
        ("level", c.c_int),
        ("keep_intermediates", c.c_bool),
        ("once", c.c_bool),
        ("cache", c.c_bool),
        ("defaults", c.c_char * 256),  # room for the fields that Python leaves at zero
    )


class CustomCall(c.Structure):
    _fields_ = (
        ("domain", c.c_char_p),
        ("name", c.c_char_p),
        ("attributes", c.c_void_p),
        ("attributes_size", c.c_size_t),
        ("input_count", c.c_size_t),
        ("output_count", c.c_size_t),
        ("input_info", c.POINTER(TensorInfo)),
        ("output_info", c.POINTER(TensorInfo)),
        ("inputs", c.POINTER(c.c_void_p)),
        ("outputs", c.POINTER(c.c_void_p)),
    )


CustomFunction = c.CFUNCTYPE(c.c_int, c.POINTER(CustomCall), c.c_void_p)

_status, _pointer, _text, _size = c.c_int, c.c_void_p, c.c_char_p, c.c_size_t

# Each function's result, then its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "tj_version": (_text,),
    "tj_type_name": (_text, c.c_int),
    "tj_diag_new": (_pointer,),
    "tj_diag_free": (None, _pointer),
    "tj_diag_clear": (None, _pointer),
    "tj_diag_count": (_size, _pointer),
    "tj_diag_message": (c.POINTER(Message), _pointer, _size),
    "tj_graph_load_file": (_status, _text, _pointer, _pointer),
    "tj_graph_load_memory": (_status, _text, _size, _pointer, _pointer),
    "tj_graph_free": (None, _pointer),
    "tj_graph_count": (_size, _pointer, c.c_int),
    "tj_graph_tensor": (TensorInfo, _pointer, c.c_int, _size),
    "tj_graph_set_input_shape": (_status, _pointer, _size, _pointer, _pointer),
    "tj_compile": (_status, _pointer, _pointer, _pointer, _pointer),
    "tj_program_free": (None, _pointer),
    "tj_program_count": (_size, _pointer, c.c_int),
    "tj_program_tensor": (TensorInfo, _pointer, c.c_int, _size),
    "tj_context_new": (_status, _pointer, _pointer, _pointer),
    "tj_context_free": (None, _pointer),
    "tj_context_cancel": (None, _pointer),
    "tj_context_set_custom": (None, _pointer, _text, _text, CustomFunction, _pointer),
    "tj_run": (_status, _pointer, _pointer, _pointer, _pointer),
    "tj_variable_get": (_status, _pointer, _size, _pointer, _pointer),
    "tj_variable_set": (_status, _pointer, _size, _pointer, _pointer),
    "tj_variables_reset": (None, _pointer),
}


def _load() -> c.CDLL:
    loaded = c.CDLL(os.environ.get("TOSA_JIT_LIBRARY") or str(Path(__file__).with_name("libtosa_jit.so")))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
