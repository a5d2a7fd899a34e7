"""Running a compiled graph."""

import ctypes as c
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tosa_jit import _native
from tosa_jit._errors import Diag
from tosa_jit._native import library
from tosa_jit._tensors import Array, Tensor, address, conform, describe, index_of, view

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike]
# Takes the operator's inputs, the outputs to fill, and its implementation_attrs.
Custom = Callable[[list[Array], list[Array], bytes], None]


class Code:
    """A tj_program."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        weakref.finalize(self, library.tj_program_free, handle).atexit = False
        self.inputs, self.outputs, self.variables = (
            tuple(
                describe(library.tj_program_tensor(handle, role, i))
                for i in range(library.tj_program_count(handle, role))
            )
            for role in (_native.INPUT, _native.OUTPUT, _native.VARIABLE)
        )


def in_order(tensors: Sequence[Tensor], values: Inputs) -> Sequence[ArrayLike]:
    """One value for each of the tensors."""
    if not isinstance(values, (list, tuple)):
        if not isinstance(values, Mapping):
            raise TypeError(f"the inputs must be a list, tuple or mapping, not {type(values).__name__}")
        for name in values:
            index_of(tensors, name)
        values = [values[tensor.name] for tensor in tensors if tensor.name in values]
    if len(values) != len(tensors):
        raise TypeError(f"{len(values)} inputs were given for {', '.join(map(str, tensors)) or 'none'}")
    return values


def _check_outputs(tensors: Sequence[Tensor], outputs: Sequence[Array], inputs: list[Array]) -> None:
    for i, (tensor, array) in enumerate(zip(tensors, outputs, strict=True)):
        dense = array.flags.c_contiguous and array.flags.writeable
        if not dense or (array.shape, array.dtype) != (tensor.shape, tensor.dtype):
            raise ValueError(
                f"the array for {tensor} must be writeable, contiguous, and of that shape and type"
            )
        if any(np.may_share_memory(array, other) for other in (*inputs, *outputs[:i])):
            raise ValueError(f"the array for {tensor} overlaps another")


def _free_context(handle: int, code: Code) -> None:
    """Holds `code` until now, since a program must outlive its contexts."""
    library.tj_context_free(handle)


def _callback(function: Custom, failures: list[BaseException]) -> object:
    def invoke(pointer: "c._Pointer[_native.CustomCall]", _user: int) -> int:
        call = pointer.contents
        try:
            inputs = [view(call.inputs[i], call.input_info[i], False) for i in range(call.input_count)]
            outputs = [view(call.outputs[i], call.output_info[i], True) for i in range(call.output_count)]
            function(inputs, outputs, c.string_at(call.attributes or 0, call.attributes_size))
        except BaseException as failure:  # noqa: BLE001 (it cannot pass through C; run() raises it)
            failures.append(failure)
            return 3
        return 0

    return _native.CustomFunction(invoke)


class Context:
    """One caller's variables, working memory and worker threads. Its calls take turns."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._diag = Diag()
        handle = c.c_void_p()
        self._diag.check(library.tj_context_new(code.handle, c.byref(handle), self._diag.handle))
        self._handle = handle.value or 0
        weakref.finalize(self, _free_context, self._handle, code).atexit = False
        self._lock = threading.Lock()
        self._addresses = (c.c_void_p * (len(code.inputs) + len(code.outputs)))()
        start = c.addressof(self._addresses)
        middle = start + len(code.inputs) * c.sizeof(c.c_void_p)
        self._run_arguments = tuple(map(c.c_void_p, (self._handle, start, middle, self._diag.handle)))
        self._callbacks: list[object] = []
        self._failures: list[BaseException] = []

    def run(self, inputs: Inputs = (), out: Sequence[Array] | None = None) -> list[Array]:
        """Takes the inputs in order or by name. Fills `out` if it is given, and otherwise new arrays."""
        code = self._code
        arrays = list(map(conform, in_order(code.inputs, inputs), code.inputs))
        if out is None:
            outputs = [np.empty(tensor.shape, tensor.dtype) for tensor in code.outputs]
        else:
            _check_outputs(code.outputs, out, arrays)
            outputs = list(out)
        with self._lock:
            for i, array in enumerate(arrays + outputs):
                self._addresses[i] = address(array)
            if status := library.tj_run(*self._run_arguments):
                error = self._diag.error(status)
                raise self._failures.pop() if self._failures else error
        return outputs

    def cancel(self) -> None:
        """Makes the current run, or else the next one, raise CannotRunError. Call it from any thread."""
        library.tj_context_cancel(self._handle)

    def get_variable(self, name: str) -> Array:
        index = index_of(self._code.variables, name)
        array = np.empty(self._code.variables[index].shape, self._code.variables[index].dtype)
        with self._lock:
            self._diag.check(library.tj_variable_get(self._handle, index, address(array), self._diag.handle))
        return array

    def set_variable(self, name: str, value: ArrayLike) -> None:
        index = index_of(self._code.variables, name)
        array = conform(value, self._code.variables[index])
        with self._lock:
            self._diag.check(library.tj_variable_set(self._handle, index, address(array), self._diag.handle))

    def reset_variables(self) -> None:
        with self._lock:
            library.tj_variables_reset(self._handle)

    def set_custom(self, domain: str, name: str, function: Custom) -> None:
        """Has `function` run the CUSTOM operators of that domain and name. Its arrays die when it returns."""
        callback = _callback(function, self._failures)
        with self._lock:
            self._callbacks.append(callback)
            library.tj_context_set_custom(self._handle, domain.encode(), name.encode(), callback, None)
