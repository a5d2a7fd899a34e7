"""Makes a failing graph small, and prints it as a test."""

import copy
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from random_graphs.compare import Expectation, Variant
from random_graphs.generate import pruned
from tosa_kit import FLOATS, Array, Graph, Op, Tensor
from tosa_kit.graph import as_array

LONGEST_LITERAL = 24


def noise(type: str, shape: tuple[int, ...], low: float, high: float) -> Array:
    """Stands for data that would be too long to write out."""
    values = np.random.default_rng(shape).uniform(low, high + (type not in FLOATS), shape)
    return as_array(type, values if type in FLOATS else np.floor(values))


def _noise_like(t: Tensor) -> tuple[str, tuple[int, ...], float, float]:
    assert t.values is not None
    if t.type not in FLOATS:
        return t.type, t.shape, int(t.values.min()), int(t.values.max())
    most = 2.0 ** np.ceil(np.log2(np.nan_to_num(np.abs(t.values.astype(np.float64)), posinf=0).max() or 1))
    return t.type, t.shape, -float(most) * bool((t.values < 0).any()), float(most)


def _changed(graph: Graph, tensor: Tensor, values: Array, cut: Op | None = None) -> Graph:
    """A copy in which the tensor has these values: as an input, if the operator that made it is cut."""
    graph, tensor, cut = copy.deepcopy((graph, tensor, cut))
    tensor.values = values
    if cut:
        graph.ops.remove(cut)
        graph.inputs.append(tensor)
    return pruned(graph, keep_dead=True)


def _simpler(graph: Graph) -> Iterator[Graph]:
    """The boldest changes first."""
    ops = [op for op in graph.ops if op.inputs]
    for op in ops:
        upstream = pruned(dataclasses.replace(graph, outputs=op.outputs))
        if len(upstream.ops) < len(graph.ops):
            yield upstream
    for output in graph.outputs if len(graph.outputs) > 1 else []:
        fewer = dataclasses.replace(graph, outputs=[t for t in graph.outputs if t is not output])
        yield from (pruned(fewer), fewer)
    for op in reversed(ops):
        if len(op.outputs) == 1 and op.outputs[0] not in graph.outputs:
            upstream = pruned(dataclasses.replace(graph, outputs=op.outputs))
            for values in Expectation.of(upstream).outcome.outputs:
                cut = _changed(graph, op.outputs[0], values, op)
                yield from (pruned(cut), cut)


def shrink(graph: Graph, variants: list[Variant], fails: Callable[[Graph, list[Variant]], bool]) -> str:
    """The statements of a small test that fails as the graph does."""
    variants = next(([variant] for variant in variants if fails(graph, [variant])), variants)
    while smaller := next((g for g in _simpler(graph) if fails(g, variants)), None):
        graph = smaller
    for name in [name for name in variants[0] if len(variants) == 1]:
        plainer = [{key: value for key, value in variants[0].items() if key != name}]
        variants = plainer if fails(graph, plainer) else variants
    noises = {}
    for name in [t.name for t in graph.tensors if t.values is not None and t.values.size > LONGEST_LITERAL]:
        tensor = next(t for t in graph.tensors if t.name == name)
        noisy = _changed(graph, tensor, noise(*_noise_like(tensor)))
        if fails(noisy, variants):
            graph, noises[name] = noisy, f"noise{_noise_like(tensor)}"
    lines = [
        *_statements(graph, "g", noises),
        f"assert difference(g, {', '.join(map(str, variants))}) is None",
    ]
    return "\n".join(f"    {line}" for line in lines)


def _statements(graph: Graph, g: str, noises: dict[str, str]) -> Iterator[str]:
    prefix = "" if g == "g" else f"{g}_"

    def data(t: Tensor) -> str:
        assert t.values is not None
        return noises.get(t.name) or str(t.values.astype(float if t.type in FLOATS else int).tolist())

    def names(tensors: list[Tensor]) -> str:
        return ", ".join(data(t) if t.type == "shape" else prefix + t.name for t in tensors)

    yield f"{g} = Graph()"
    for t in graph.inputs:
        call = f"parameter({t.type!r}, {t.shape})" if t.values is None else f"input({t.type!r}, {data(t)})"
        yield f"{names([t])} = {g}.{call}"
    for op in graph.ops:
        result, attributes = op.outputs[0], ""
        for key, value in op.attributes.items():
            if isinstance(value, Graph):
                yield from _statements(value, f"{prefix}{result.name}_{key}", {})
            attributes += (
                f", {key}={prefix}{result.name}_{key}" if isinstance(value, Graph) else f", {key}={value!r}"
            )
        if op.name == "CONST":
            yield f"{names(op.outputs)} = {g}.const({result.type!r}, {data(result)})"
        elif op.name in ("COND_IF", "WHILE_LOOP", "FFT2D", "RFFT2D"):
            yield from (f"{names([t])} = {g}.tensor({t.type!r}, {t.shape})" for t in op.outputs)
            yield f"{g}.add({op.name!r}, [{names(op.inputs)}], [{names(op.outputs)}]{attributes})"
        elif op.inputs:
            call = f"op({op.name!r}, {names(op.inputs)}, type={result.type!r}{attributes})"
            yield f"{names(op.outputs)} = {g}.{call}  # {list(result.shape)}"
    yield f"{g}.output({names(graph.outputs)})"
