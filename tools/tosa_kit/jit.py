"""Runs a graph through the shared library, with the testing options and with every buffer between guard pages."""

import ctypes as c
import functools
import math
import mmap
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tosa_kit import files
from tosa_kit.graph import DTYPES, Array, Graph, Tensor, with_scales
from tosa_kit.outcome import VALID, Outcome

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TOSA_JIT", ROOT / "build/tosa-jit")).absolute()
LIBRARY = COMMAND.with_name("libtosa_jit.so")
FILL = 0xA5


def _option_fields() -> list[tuple[str, Any]]:
    """Read from the header, so that a new option cannot shift the others unnoticed."""
    header = (ROOT / "include/tosa_jit.h").read_text()
    body = re.sub(r"(?s)/\*.*?\*/", "", header.split("struct tj_options {")[1].split("} tj_options")[0])
    types = {"int": c.c_int, "tj_level": c.c_int, "bool": c.c_bool, "const char *": c.c_char_p}
    return [(name, types[type.strip()]) for type, name in re.findall(r"([^;]+?)(\w+);", body)]


class Options(c.Structure):
    __slots__ = ()  # a misspelt option is an error
    _fields_ = _option_fields()


@functools.cache
def _library() -> c.CDLL:
    library = c.CDLL(str(LIBRARY))
    library.tj_diag_new.restype = c.c_void_p
    library.tj_diag_text.restype = c.c_char_p
    return library


class Buffer:
    """A tensor between two inaccessible pages: against the "end" one, against the "start" one, or "unaligned"."""

    def __init__(self, tensor: Tensor, place: str, values: Array | None = None, fill: bool = True) -> None:
        size = math.prod(tensor.shape) * np.dtype(DTYPES[tensor.type]).itemsize
        page = mmap.PAGESIZE
        room = (size // page + 1) * page
        self._pages = np.frombuffer(mmap.mmap(-1, room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
        start = page + {"end": room - size, "start": 0, "unaligned": 1}[place]
        if fill:
            self._pages[page:-page] = FILL
        self._margins = self._pages[page:start], self._pages[start + size : -page]
        self.array: Array = self._pages[start : start + size].view(DTYPES[tensor.type]).reshape(tensor.shape)
        self._protect(0, page, 0)
        self._protect(page + room, page, 0)
        if values is not None:
            self.array[...] = values
            self._protect(page, room, mmap.PROT_READ)

    def _protect(self, offset: int, size: int, access: int) -> None:
        if _libc().mprotect(c.c_void_p(self._pages.ctypes.data + offset), c.c_size_t(size), access):
            raise OSError("mprotect failed")

    def result(self) -> Array:
        assert all((margin == FILL).all() for margin in self._margins), "a write just outside an output"
        return self.array


@functools.cache
def _libc() -> c.CDLL:
    return c.CDLL(None)


def _pointers(arrays: Sequence[Array]) -> Any:
    return (c.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Context:
    """A compiled graph, or the reason why there is none."""

    def __init__(self, graph: Graph, data: bytes, options: Options, cleanup: ExitStack) -> None:
        lib = _library()
        self._graph = graph
        self._diag = c.c_void_p(lib.tj_diag_new())
        self._context, loaded, program = c.c_void_p(), c.c_void_p(), c.c_void_p()
        cleanup.callback(lib.tj_diag_free, self._diag)
        cleanup.callback(lib.tj_graph_free, loaded)
        cleanup.callback(lib.tj_program_free, program)
        cleanup.callback(lib.tj_context_free, self._context)
        self._status = (
            lib.tj_graph_load_memory(data, c.c_size_t(len(data)), c.byref(loaded), self._diag)
            or lib.tj_compile(loaded, c.byref(options), c.byref(program), self._diag)
            or lib.tj_context_new(program, c.byref(self._context), self._diag)
        )

    def run(self, values: Sequence[Array] | None = None, place: str = "end") -> Outcome:
        values = self._graph.input_values() if values is None else values
        return self.run_on(
            [Buffer(t, place, v) for t, v in zip(with_scales(self._graph.inputs), values, strict=True)], place
        )

    def run_on(self, inputs: list[Buffer], place: str = "end") -> Outcome:
        lib, graph = _library(), self._graph
        if self._status != VALID:
            return Outcome(self._status, message=lib.tj_diag_text(self._diag).decode())
        outputs = [Buffer(t, place) for t in with_scales(graph.outputs)]
        lib.tj_diag_clear(self._diag)
        pointers = (_pointers([b.array for b in buffers]) for buffers in (inputs, outputs))
        status = lib.tj_run(self._context, *pointers, self._diag)
        results = [b.result() for b in outputs]
        return Outcome(status, results if status == VALID else [], lib.tj_diag_text(self._diag).decode())

    def bound(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Callable[[], Any]:
        """A bare call of tj_run, for timing. It does not keep the arrays alive."""
        return functools.partial(
            _library().tj_run, self._context, _pointers(inputs), _pointers(outputs), None
        )


@contextmanager
def compiled(
    graph: Graph, cpu: str | None = None, file: bytes | None = None, **options: int
) -> Iterator[Context]:
    """`options` are fields of tj_options. Given a `file` to load, `graph` supplies only inputs and outputs."""
    data = files.flatbuffer(graph) if file is None else file
    with ExitStack() as cleanup:
        yield Context(graph, data, Options(cpu=cpu.encode() if cpu else None, **options), cleanup)


def run(graph: Graph, place: str = "end", **options: Any) -> Outcome:
    """Compiles and runs once. The library's own buffers are guarded on the same side as ours."""
    with compiled(
        graph, guard_pages=place != "unaligned", guard_starts=place == "start", **options
    ) as context:
        return context.run(place=place)


def check(file: bytes) -> int:
    """The status of loading and checking a file, without compiling it."""
    lib, graph = _library(), c.c_void_p()
    status = lib.tj_graph_load_memory(file, c.c_size_t(len(file)), c.byref(graph), None)
    status = status or lib.tj_graph_check(graph, 0, None)
    lib.tj_graph_free(graph)
    return int(status)
