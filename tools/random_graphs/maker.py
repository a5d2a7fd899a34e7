"""The state of a random graph in the making, and the choices that every recipe needs."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ml_dtypes
import numpy as np

from tosa_kit import DTYPES, FLOATS, Array, Graph, Tensor
from tosa_kit.graph import Operand, as_array

T = TypeVar("T")
Shape = Sequence[int]

INTS = ("int8", "int16", "int32")
REALS = ("fp32", "fp16", "bf16")
FP8 = ("fp8e4m3", "fp8e5m2")
MOVABLE = ("bool", *INTS, *REALS, *FP8)
BITS = {"int8": 8, "int16": 16, "int32": 32, "int48": 48}
# On both sides of every vector width and register tile.
SIZES = (
    1,
    1,
    2,
    2,
    3,
    3,
    4,
    5,
    6,
    7,
    8,
    8,
    9,
    12,
    15,
    16,
    16,
    17,
    20,
    24,
    31,
    32,
    32,
    33,
    40,
    48,
    63,
    64,
    65,
    96,
    130,
)


def limits(type: str) -> tuple[int, int]:
    if type in BITS:
        return -(1 << BITS[type] - 1), (1 << BITS[type] - 1) - 1
    return (-7, 7) if type == "int4" else (0, 1)


@dataclass
class Spread:
    """What a tensor's values are like. The ends are certain for integers; `typical` is a guess."""

    low: int
    high: int
    typical: float

    @property
    def most(self) -> int:
        return max(-self.low, self.high)


class Maker:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numpy = np.random.default_rng(seed)
        self.graph = Graph()
        self.pool: list[Tensor] = []  # what later operators may use
        self.spread: dict[Tensor, Spread] = {}
        self.room = self.weighted(
            {300: 8, 3000: 10, 20000: 2, 80000: 0.25, 250000: 0.03}
        )  # elements in a tensor, roughly
        self.floats = self.weighted({"real": 5, "whole": 4, "special": 1})
        self.reckless = self.chance(0.3)  # some REQUIREs may fail
        self.dynamic = self.chance(0.1)  # some compile-time constants are inputs instead
        self.depth = 0  # of the sub-graph being made

    def chance(self, p: float) -> bool:
        return self.random.random() < p

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def weighted(self, weights: dict[T, float]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def dares(self) -> bool:
        return self.reckless and self.chance(0.3)

    def size(self, most: int) -> int:
        return self.pick(*(size for size in SIZES if size <= max(most, 1)))

    def shape(self, rank: int) -> list[int]:
        shape: list[int] = []
        for _ in range(rank):
            shape.insert(0, self.size(self.room // math.prod(shape) >> (rank - len(shape) - 1)))
        if rank == 1 and self.chance(0.5):
            shape[0] = self.between(1, self.room)
        if self.chance(0.3):
            self.random.shuffle(shape)
        return shape

    def factors(self, count: int, rank: int) -> list[int]:
        """A random shape of `count` elements."""
        shape, prime = [1] * rank, 2
        while count > 1:
            prime = count if prime * prime > count else prime
            while count % prime == 0:
                shape[self.random.randrange(rank)] *= prime
                count //= prime
            prime += 1
        return shape

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        values = self.numpy.integers(low, high, shape, endpoint=True)
        edges = np.clip([low, low, high, high, low + 1, high - 1, -1, 0, 1], low, high)
        share = self.weighted({0.0: 3, 0.1: 5, 1.0: 1})
        if self.chance(0.03):  # the worst case for an accumulator
            return np.full(shape, self.pick(low, high))
        return np.where(self.numpy.random(shape) < share, self.numpy.choice(edges, shape), values)

    def reals(self, type: str, shape: Shape, typical: float) -> Array:
        if self.floats == "whole":
            return as_array(type, self.numpy.integers(-3, 4, shape) * 2.0 ** round(math.log2(typical / 2)))
        values = self.numpy.standard_normal(shape) * typical
        if self.floats == "special" and self.chance(0.5):
            info = ml_dtypes.finfo(DTYPES[type])
            special = [
                np.nan,
                np.inf,
                -np.inf,
                0.0,
                -0.0,
                float(info.max),
                -float(info.max),
                float(info.tiny),
                0.5,
            ]
            values = np.where(self.numpy.random(shape) < 0.1, self.numpy.choice(special, shape), values)
        return as_array(type, values)

    def given(self, type: str, values: Any, constant: float = 0.5, typical: float = 1) -> Tensor:
        """A constant, with that chance, or else an input."""
        tensor = (self.graph.const if self.depth or self.chance(constant) else self.graph.input)(type, values)
        assert tensor.values is not None
        if type in FLOATS:
            self.spread[tensor] = Spread(0, 0, typical)
        else:
            low, high = int(tensor.values.min()), int(tensor.values.max())
            self.spread[tensor] = Spread(low, high, max(-low, high, 2) / 2)
        return tensor

    def fresh(
        self,
        type: str,
        shape: Shape,
        ends: tuple[int, int] | None = None,
        constant: float = 0.5,
        typical: float = 1,
    ) -> Tensor:
        """New random data. Some are stored otherwise and then rearranged, as exporters leave weights."""
        if ends is None and type == "int32":
            most = 1 << self.pick(3, 8, 15, 20, 30, 31)
            ends = self.pick(-most, -most, 0), most - 1

        def data(stored: Shape) -> Tensor:
            if type in FLOATS:
                return self.given(type, self.reals(type, stored, typical), constant, typical)
            return self.given(type, self.integers(stored, *(ends or limits(type))), constant)

        plain = type not in MOVABLE or not shape or self.chance(0.85)
        return data(shape) if plain else self._rearranged(data, list(shape))

    def _rearranged(self, data: Callable[[Shape], Tensor], shape: list[int]) -> Tensor:
        rank = len(shape)
        axis = self.random.randrange(rank)

        def resized(size: int) -> Tensor:
            return data([*shape[:axis], size, *shape[axis + 1 :]])

        match self.pick("TRANSPOSE", "TRANSPOSE", "SLICE", "REVERSE", "TILE", "CONCAT", "RESHAPE"):
            case "TRANSPOSE":
                perms = self.random.sample(range(rank), rank)
                return self.moved(
                    "TRANSPOSE", data([shape[perms.index(i)] for i in range(rank)]), perms=perms
                )
            case "SLICE":
                start = [self.between(0, 2) * (i == axis) for i in range(rank)]
                return self.moved("SLICE", resized(shape[axis] + 2), start, shape)
            case "REVERSE":
                return self.moved("REVERSE", data(shape), axis=axis)
            case "TILE":
                part, times = self.factors(shape[axis], 2)
                return self.moved("TILE", resized(part), [times if i == axis else 1 for i in range(rank)])
            case "CONCAT" if shape[axis] > 1:
                first = self.between(1, shape[axis] - 1)
                parts = resized(first), resized(shape[axis] - first)
                return self.moved("CONCAT", *parts, of=parts, axis=axis)
        stored = data(self.factors(math.prod(shape), 2))
        return self.reshaped(self.moved("TRANSPOSE", stored, perms=[1, 0]), shape)

    def setting(self, type: str, values: Any) -> Tensor:
        """An operand that must be constant but for EXT-DYNAMIC."""
        return self.given(type, values, 0.5 if self.dynamic else 1)

    def zero_point(self, type: str) -> Tensor:
        if type != "int8":
            return self.given(type, [0], 0.8 if self.dynamic else 1)
        return self.setting(
            type, [self.pick(0, 0, -128, -128, 127, self.between(-128, 127), self.between(-9, 9))]
        )

    def partner(self, x: Tensor, type: str | None = None, ends: tuple[int, int] | None = None) -> Tensor:
        """A tensor that broadcasts with x: an earlier one if possible, perhaps rearranged, or a new one."""
        type = type or x.type
        known = [t for t in self.pool if t.type == type and (ends is None or self._within(t, ends))]
        fitting = [t for t in known if self._broadcasts(t, x)]
        if fitting and self.chance(0.55 if fitting != [x] else 0.15):
            return self.pick(*fitting)
        alike = [t for t in known if t.shape != x.shape and math.prod(t.shape) == math.prod(x.shape)]
        if alike and self.chance(0.5):
            return self.reshaped(self.pick(*alike), x.shape)
        last = len(x.shape) - 1
        shape = self.pick(
            list(x.shape),
            [1] * len(x.shape),
            [size if i == last else 1 for i, size in enumerate(x.shape)],
            [self.pick(1, size) for size in x.shape],
        )
        if 1 in x.shape and math.prod(x.shape) * 4 < self.room and self.chance(0.3):
            shape[x.shape.index(1)] = self.size(self.room // math.prod(x.shape))
        return self.fresh(type, shape, ends, 0.65)

    def _within(self, t: Tensor, ends: tuple[int, int]) -> bool:
        return ends[0] <= self.spread[t].low and self.spread[t].high <= ends[1]

    def _broadcasts(self, a: Tensor, b: Tensor) -> bool:
        if len(a.shape) != len(b.shape) or any(
            1 not in (i, j) and i != j for i, j in zip(a.shape, b.shape, strict=True)
        ):
            return False
        return math.prod(map(max, a.shape, b.shape)) <= max(self.room, math.prod(b.shape))

    def op(
        self,
        name: str,
        *operands: Operand,
        ends: Sequence[int] | None = None,
        typical: float | None = None,
        **attributes: Any,
    ) -> Tensor:
        """Adds an operator. Unless told, its result may be any value of its type."""
        result = self.graph.op(name, *operands, **attributes)
        low, high = limits(result.type)
        if ends is not None:
            low, high = min(max(low, min(ends)), high), max(min(high, max(ends)), low)
        return self.offer(result, Spread(low, high, typical or max(-low, high, 2) / 2))

    def offer(self, tensor: Tensor, spread: Spread) -> Tensor:
        self.spread[tensor] = spread
        self.pool.append(tensor)
        return tensor

    def moved(self, name: str, *operands: Operand, of: Sequence[Tensor] = (), **attributes: Any) -> Tensor:
        """Adds an operator whose results are values `of` those tensors, or else of its first operand."""
        spreads = [self.spread[t] for t in of or operands[:1] if isinstance(t, Tensor)]
        ends = [end for s in spreads for end in (s.low, s.high)]
        return self.op(name, *operands, ends=ends, typical=max(s.typical for s in spreads), **attributes)

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        return self.moved("RESHAPE", x, list(shape))

    def with_rank(self, x: Tensor, rank: int) -> Tensor:
        if len(x.shape) == rank:
            return x
        if len(x.shape) > rank:
            return self.reshaped(x, [math.prod(x.shape[: 1 - rank]), *x.shape[1 - rank :]])
        if len(x.shape) < 2 or self.chance(0.3):
            return self.reshaped(x, self.factors(math.prod(x.shape), rank))
        return self.reshaped(x, [1] * (rank - len(x.shape)) + list(x.shape))

    def bounded(self, x: Tensor, most: int) -> Tensor:
        """x, or something made of it, with magnitudes of at most `most`."""
        s = self.spread[x]
        if s.most <= most:
            return x
        if most > 1 and self.chance(0.5):
            shift = min(s.most.bit_length() - most.bit_length() + 1, BITS[x.type] - 1)
            ends = s.low >> shift, s.high >> shift
            return self.op(
                "ARITHMETIC_RIGHT_SHIFT", x, shift, ends=ends, typical=s.typical / 2**shift, round=False
            )
        ends = max(min(s.low, most), -most), min(max(s.high, -most), most)
        if x.type != "int32":
            return self.op("CLAMP", x, ends=ends, min_val=-most, max_val=most)
        return self.op(
            "MINIMUM", self.op("MAXIMUM", x, -most), most, ends=ends, typical=min(s.typical, most + 1)
        )

    def nan_mode(self) -> str:
        return self.pick("PROPAGATE", "IGNORE")
