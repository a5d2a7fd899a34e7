"""Makes a graph from a seed, by applying recipes at random."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from random_graphs import elementwise as e
from random_graphs import layout, windows
from random_graphs.maker import FP8, INTS, MOVABLE, REALS, Maker, Spread, limits
from tosa_kit import Graph, Tensor

Recipe = Callable[[Maker, Tensor], Tensor]
NARROW = ("int8", "int16")
WINDOWED = (*NARROW, *REALS, *FP8)


@contextmanager
def _sub_graph(m: Maker, operands: list[Tensor]) -> Iterator[Graph]:
    """Recipes add to a sub-graph for a while. Its parameters may hold any values."""
    outer = m.graph, m.pool
    m.graph, m.pool, m.depth = Graph(), [], m.depth + 1
    for t in operands:
        m.offer(m.graph.parameter(t.type, t.shape), Spread(*limits(t.type), m.spread[t].typical))
    yield m.graph
    m.graph, m.pool, m.depth = *outer, m.depth - 1


def _body(m: Maker, x: Tensor) -> Tensor:
    """A few operators, and a result with the type and shape of x."""
    y = _grow(m, x, m.between(0, 3))
    alike = [t for t in m.pool if (t.type, t.shape) == (x.type, x.shape)]
    if y not in alike and y.type == x.type and y.shape and m.chance(0.7):
        flat = m.reshaped(y, [math.prod(y.shape)])
        repeated = m.moved("TILE", flat, [math.prod(x.shape) // flat.shape[0] + 1])
        return m.reshaped(m.moved("SLICE", repeated, [0], [math.prod(x.shape)]), x.shape)
    return alike[-1]


def _results(m: Maker, results: list[Tensor]) -> list[Tensor]:
    return [m.offer(t, Spread(*limits(t.type), max(limits(t.type)[1] / 2, 1))) for t in results]


def _carried(m: Maker, x: Tensor) -> list[Tensor]:
    return [x, m.pick(*(t for t in m.pool if t.type in INTS), x)][: m.between(1, 2)]


def cond_if(m: Maker, x: Tensor) -> Tensor:
    operands, branches = _carried(m, x), []
    for _ in range(2):
        with _sub_graph(m, operands) as branch:
            branches.append(branch.output(*(_body(m, t) for t in branch.inputs)))
    return _results(m, m.graph.cond_if(m.fresh("bool", m.pick([], [1]), constant=0.2), operands, *branches))[
        0
    ]


def while_loop(m: Maker, x: Tensor) -> Tensor:
    operands = [m.given("int32", m.between(0, 3)), *_carried(m, x)]
    with _sub_graph(m, operands) as condition:
        condition.output(m.op("GREATER", condition.inputs[0], 0))
    with _sub_graph(m, operands) as body:
        counter, *state = body.inputs
        results = [_body(m, t) for t in state]
        swap = len({(t.type, t.shape) for t in state}) == 1 and m.chance(0.5)
        body.output(body.op("SUB", counter, 1), *(results[::-1] if swap else results))
    return _results(m, m.graph.while_loop(operands, condition, body))[1]


# Each recipe, the types that it takes, and its weight.
RECIPES: list[tuple[Recipe, tuple[str, ...], float]] = [
    (layout.identity, (*MOVABLE, "int48"), 0.5),
    (layout.reshape, MOVABLE, 4),
    (layout.transpose, MOVABLE, 5),
    (layout.reverse, MOVABLE, 1.5),
    (layout.slice_, MOVABLE, 3),
    (layout.tile, MOVABLE, 1.5),
    (layout.pad, MOVABLE, 3),
    (layout.concat, MOVABLE, 3),
    (layout.gather, MOVABLE[1:], 1),
    (layout.scatter, MOVABLE[1:], 0.7),
    (layout.resize, (*NARROW, *REALS), 1),
    (layout.reduce, ("bool", *INTS, *REALS), 3),
    (layout.argmax, WINDOWED, 1),
    (layout.softmax, REALS, 1.5),
    (layout.layer_norm, REALS, 1),
    (layout.integer_row, ("int32",), 1.5),
    (layout.byte_row, ("int8",), 1.5),
    (layout.fft, ("fp32",), 0.4),
    (e.add, ("int32",), 6),
    (e.add_to_the_brink, INTS, 2),
    (e.multiply, INTS, 3),
    (e.divide, ("int32",), 1.5),
    (e.extreme, ("int32", *REALS), 2),
    (e.change_sign, (*INTS, *REALS), 2),
    (e.bitwise, INTS, 2),
    (e.shift, INTS, 2),
    (e.clamp, (*NARROW, *REALS), 2),
    (e.table, NARROW, 2),
    (e.compare, ("int32", *REALS), 2),
    (e.select, ("bool", *INTS, *REALS), 1.5),
    (e.logical, ("bool",), 8),
    (e.cast, MOVABLE, 4),
    (e.cast, ("bool", *FP8), 8),
    (e.rescale, (*INTS, "int48"), 5),
    (e.quantized_add, NARROW, 3),
    (e.activation, ("int8",), 2),
    (e.arithmetic, REALS, 9),
    (e.function, REALS, 4),
    (windows.conv, WINDOWED, 5),
    (windows.layer, (*NARROW, *REALS), 0.7),
    (windows.depthwise, WINDOWED, 2),
    (windows.transpose_conv, WINDOWED, 0.7),
    (windows.matmul, WINDOWED, 3),
    (windows.block, (*NARROW, *REALS), 0.7),
    (windows.pool, WINDOWED, 2),
    (cond_if, INTS, 0.6),
    (while_loop, INTS, 0.6),
]
NETWORK = (
    windows.conv,
    windows.layer,
    windows.block,
    windows.depthwise,
    windows.pool,
    e.quantized_add,
    e.activation,
    e.arithmetic,
)


def _grow(m: Maker, x: Tensor, steps: int, favoured: tuple[Recipe, ...] = ()) -> Tensor:
    """Mostly a chain from x, with branches from earlier tensors."""
    for _ in range(steps):
        x = x if m.chance(0.75) else m.pick(*m.pool)
        if math.prod(x.shape) > 4 * m.room and x.type != "int48":
            x = layout.slice_(m, x)
            continue
        weights: dict[Recipe, float] = {}
        for recipe, types, weight in RECIPES:
            if x.type in types and (m.depth < 2 or recipe not in (cond_if, while_loop)):
                weights[recipe] = weight * (6 if recipe in favoured else 1)
        x = m.weighted(weights)(m, x)
    return x


def _image(m: Maker) -> list[int]:
    channels = m.pick(m.size(m.room // 8), m.pick(1, 3, 4, 16, 16, 24, 32))
    width = m.size(min(m.room // channels // 2, 40))
    height = m.size(min(m.room // channels // width, 33))
    return [m.pick(1, 1, 1, 2), height, width, channels]


def generate(seed: int) -> Graph:
    m = Maker(seed)
    type = m.weighted(
        {"int8": 12, "fp32": 8, "int32": 3, "int16": 2, "fp16": 1.2, "bf16": 1, "bool": 0.4}
        | dict.fromkeys(FP8, 0.25)
    )
    network = type in WINDOWED and m.chance(0.45)
    shape = _image(m) if network else m.shape(m.weighted({0: 0.2, 1: 1, 2: 3, 3: 4, 4: 4, 5: 1, 6: 0.4}))
    x = m.fresh(type, shape, constant=0.06)
    m.pool.append(x)
    most_steps = 4 if network else 60 if m.room < 1000 and m.chance(0.03) else 7
    last = _grow(m, x, m.between(2, most_steps), NETWORK if network else ())
    graph = m.graph
    used = {t for op in graph.ops for t in op.inputs}
    if not graph.ops or x not in used:
        last = layout.identity(m, x)
    # Besides the last result: most loose ends, some shared tensors, and now and then an input or a constant.
    graph.output(last, *(t for t in m.pool if t is not last and m.chance(0.07 if t in used else 0.85)))
    return pruned(graph, keep_dead=True)


def pruned(graph: Graph, keep_dead: bool = False) -> Graph:
    """Without the inputs and constants that nothing reads, nor, unless kept, such operators."""
    live, ops = set(graph.outputs), []
    for op in reversed(graph.ops):
        if live.intersection(op.outputs) or (keep_dead and op.inputs):
            live.update(op.inputs, op.outputs)
            ops.append(op)
    return Graph(
        [t for t in graph.tensors if t in live],
        ops[::-1],
        [t for t in graph.inputs if t in live],
        graph.outputs,
    )
