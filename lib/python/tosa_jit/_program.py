"""Compiling a graph."""

import contextlib
import ctypes as c
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tosa_jit import _native
from tosa_jit._context import Code, Context, Inputs, in_order
from tosa_jit._errors import Diag
from tosa_jit._native import library
from tosa_jit._tensors import Array, Tensor, describe, index_of

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Shapes = Mapping[str, Sequence[int]]


@contextlib.contextmanager
def _loaded(source: Source, shapes: Shapes) -> Iterator[c.c_void_p]:
    diag, graph = Diag(), c.c_void_p()
    if isinstance(source, (str, os.PathLike)):
        diag.check(library.tj_graph_load_file(os.fsencode(source), c.byref(graph), diag.handle))
    else:
        data = source if isinstance(source, bytes) else memoryview(source).tobytes()
        diag.check(library.tj_graph_load_memory(data, len(data), c.byref(graph), diag.handle))
    try:
        for name, dims in shapes.items():
            index = index_of(_declared(graph, _native.INPUT), name)
            shape = _native.Shape(len(dims), tuple(dims[: _native.MAX_RANK]))
            diag.check(library.tj_graph_set_input_shape(graph, index, c.byref(shape), diag.handle))
        yield graph
    finally:
        library.tj_graph_free(graph)


def _infos(graph: c.c_void_p, role: int) -> list[_native.TensorInfo]:
    return [library.tj_graph_tensor(graph, role, i) for i in range(library.tj_graph_count(graph, role))]


def _declared(graph: c.c_void_p, role: int) -> tuple[Tensor, ...]:
    return tuple(map(describe, _infos(graph, role)))


def _is_open(info: _native.TensorInfo) -> bool:
    return -1 in info.shape.dims[: info.shape.rank] or (info.shape.rank == 0 and info.size == 0)


class Program:
    """A compiled graph. Any number of threads may call it at once; each gets a context of its own."""

    def __init__(self, graph: c.c_void_p, options: _native.Options) -> None:
        diag, program = Diag(), c.c_void_p()
        diag.check(library.tj_compile(graph, c.byref(options), c.byref(program), diag.handle))
        self._code = Code(program.value or 0)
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


class OpenProgram(Program):
    """A graph whose inputs have unknown dimensions. Each new set of shapes is compiled once, when first run."""

    def __init__(self, graph: c.c_void_p, source: Source, shapes: Shapes, options: _native.Options) -> None:
        self.inputs, self.outputs, self.variables = (
            _declared(graph, role) for role in (_native.INPUT, _native.OUTPUT, _native.VARIABLE)
        )
        self._open = [i for i, info in enumerate(_infos(graph, _native.INPUT)) if _is_open(info)]
        self._source = Path(source).read_bytes() if isinstance(source, (str, os.PathLike)) else bytes(source)
        self._shapes, self._options = dict(shapes), options
        self._programs: dict[tuple[tuple[int, ...], ...], Program] = {}
        self._lock = threading.Lock()

    def new_context(self) -> Context:
        raise TypeError("a context needs known shapes: give compile() the inputs' `shapes`")

    @property
    def context(self) -> Context:
        return self.new_context()

    def run(self, inputs: Inputs = (), out: Sequence[Array] | None = None) -> list[Array]:
        values = in_order(self.inputs, inputs)
        shapes = {self.inputs[i].name: np.shape(values[i]) for i in self._open}
        key = tuple(shapes.values())
        if key not in self._programs:  # known shapes do not wait while another thread compiles
            with self._lock:
                if key not in self._programs:
                    with _loaded(self._source, self._shapes | shapes) as graph:
                        self._programs[key] = Program(graph, self._options)
        return self._programs[key].run(values, out)


def compile(
    graph: Source,
    *,
    threads: int = 0,
    cpu: str | None = None,
    level: Literal["8k", "none"] = "8k",
    keep_intermediates: bool = False,
    shapes: Shapes | None = None,
    once: bool = False,
    cache: bool = False,
) -> Program:
    """Checks and compiles a graph in any format, given as a path or as the file's bytes.

    `threads` of 0 uses every core. `cpu` is a name of LLVM's. `keep_intermediates` makes every computed
    tensor an output. `shapes` gives inputs the dimensions that the graph leaves open; without them, the
    program is compiled for each new shape that it is called with. `once` compiles sooner and runs slower.
    `cache` keeps compiled programs on disk."""
    if level not in _native.LEVELS:
        raise ValueError(f"level is {level!r}, expected one of {list(_native.LEVELS)}")
    options = _native.Options(
        threads, cpu.encode() if cpu else None, None, _native.LEVELS[level], keep_intermediates, once, cache
    )
    with _loaded(graph, shapes or {}) as loaded:
        if any(map(_is_open, _infos(loaded, _native.INPUT))):
            return OpenProgram(loaded, graph, shapes or {}, options)
        return Program(loaded, options)
