"""Compiling a graph."""

import ctypes as c
import os
import threading
from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from tosa_jit import _native
from tosa_jit._context import Code, Context, Inputs
from tosa_jit._errors import Diag
from tosa_jit._native import library
from tosa_jit._tensors import Array

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


def _compile(source: Source, options: _native.Options) -> Code:
    diag, graph, program = Diag(), c.c_void_p(), c.c_void_p()
    if isinstance(source, (str, os.PathLike)):
        diag.check(library.tj_graph_load_file(os.fsencode(source), c.byref(graph), diag.handle))
    else:
        data = source if isinstance(source, bytes) else memoryview(source).tobytes()
        diag.check(library.tj_graph_load_memory(data, len(data), c.byref(graph), diag.handle))
    try:
        diag.check(library.tj_compile(graph, c.byref(options), c.byref(program), diag.handle))
    finally:
        library.tj_graph_free(graph)
    return Code(program.value or 0)


class Program:
    """A compiled graph. Any number of threads may call it at once; each gets a context of its own."""

    def __init__(self, source: Source, options: _native.Options) -> None:
        self._code = _compile(source, options)
        self._local = threading.local()
        self.inputs, self.outputs, self.variables = (
            self._code.inputs,
            self._code.outputs,
            self._code.variables,
        )

    def __repr__(self) -> str:
        return f"<tosa_jit.Program {', '.join(map(str, self.inputs))} -> {', '.join(map(str, self.outputs))}>"

    def new_context(self) -> Context:
        return Context(self._code)

    @property
    def context(self) -> Context:
        """The context that this thread's calls use."""
        try:
            context: Context = self._local.context
        except AttributeError:
            context = self._local.context = self.new_context()
        return context

    def run(self, inputs: Inputs = (), out: Sequence[Array] | None = None) -> list[Array]:
        """As Context.run."""
        return self.context.run(inputs, out)

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Array | tuple[Array, ...]:
        """Returns the output, or a tuple if there are several."""
        if inputs and named:
            raise TypeError("give the inputs all in order or all by name")
        outputs = self.run(named or inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def compile(
    graph: Source,
    *,
    threads: int = 0,
    cpu: str | None = None,
    level: Literal["8k", "none"] = "8k",
    keep_intermediates: bool = False,
) -> Program:
    """Checks and compiles a graph in any format, given as a path or as the file's bytes.

    `threads` of 0 uses every core. `cpu` is a name of LLVM's. `keep_intermediates` makes every computed
    tensor an output."""
    if level not in _native.LEVELS:
        raise ValueError(f"level is {level!r}, expected one of {list(_native.LEVELS)}")
    options = _native.Options(
        threads, cpu.encode() if cpu else None, None, _native.LEVELS[level], keep_intermediates
    )
    return Program(graph, options)
