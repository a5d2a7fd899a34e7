"""Small files that ask for a great deal, and a way to call the command on them with little to spare."""

import math
import os
import random
import resource
import subprocess

import numpy as np
from trees import block, graph, op, tensor

from tosa_kit import Graph, files, jit

SANITIZED = "LD_PRELOAD" in os.environ  # a sanitizer reserves terabytes, and is slow
SIZES = [1, 1, 1, 2, 3, 3, 16, 17, 64, 8191, 8192, 2**16, 2**20 + 1, 2**28, 2**30, 2**31 - 1]


def call_capped(*arguments, memory=1 << 30, threads=1):
    """With 1 GB of address space, and enough processor time for anything but a blow-up."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (300 if SANITIZED else 20,) * 2)
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (memory,) * 2)

    words = [jit.COMMAND, *arguments, "--level=none", f"--threads={threads}", "--no-cache"]
    return subprocess.run(words, preexec_fn=cap, capture_output=True, text=True, check=False)


def tiled(g, type, shape):
    """A constant of any size in a few bytes."""
    seed = [2 if size % 2 == 0 else 1 for size in shape]
    values = np.arange(math.prod(seed)).reshape(seed) + 1
    return g.op("TILE", g.const(type, values), [size // part for size, part in zip(shape, seed, strict=True)])


def single(name, operands, **attributes):
    """One operator on operands(graph), as a flatbuffer."""
    g = Graph()
    return files.flatbuffer(g.output(g.op(name, *operands(g), **attributes)))


def chain(count, name, type="INT32", version="1.0", data=None, shape=(2,)):
    tensors = [tensor("t0", type, shape, data), *(tensor(f"t{i + 1}", type, shape) for i in range(count))]
    ops = [op(name, f"t{i}", f"t{i + 1}") for i in range(count)]
    return graph(version, block(tensors, ops, "t0" if data is None else "", f"t{count}"))


def branch(then, otherwise="leaf"):
    return op("COND_IF", "x x", "", then_branch=then, else_branch=otherwise)


def flagged(name, ops, tensors=(), inputs="x"):
    return block([tensor("x", "BOOL", []), *tensors], ops, inputs, "", name)


def nesting_in_steps(depth):
    """The main block runs ever longer tails of one chain of blocks, so that no first visit is deep."""
    blocks = [flagged(f"b{i}", [branch(f"b{i - 1}" if i else "leaf")]) for i in range(depth)]
    main = flagged("main", [branch(f"b{i}") for i in range(199, depth, 200)])
    return graph("0.60", main, flagged("leaf", []), *blocks)


def deep_captures(count, depth=250):
    """The innermost block reads many tensors of the outermost."""
    names = [f"t{i}" for i in range(count)]
    reader = flagged("b0", [op("CUSTOM", " ".join(names), "")])
    blocks = [flagged(f"b{i + 1}", [branch(f"b{i}")]) for i in range(depth)]
    tensors = [tensor(name, "BOOL", []) for name in names]
    main = flagged("main", [branch(f"b{depth}")], tensors, " ".join(["x", *names]))
    return graph("0.60", main, flagged("leaf", []), reader, *blocks)


class Extreme(random.Random):
    """Valid operators whose sizes and attributes come from both ends of their range."""

    def __init__(self, seed):
        super().__init__(seed)
        self.g, self.type = Graph(), self.choice(["int8", "int8", "fp32", "fp16"])

    def size(self):
        return self.choice(SIZES if self.random() < 0.4 else SIZES[:8])

    def sizes(self, count):
        return [self.size() for _ in range(count)]

    def operand(self, shape, type=None, constant=0.2):
        type = type or self.type
        return tiled(self.g, type, shape) if self.random() < constant else self.g.parameter(type, shape)

    def slide(self, kernel, dilated):
        """Input sizes and attributes for which the windows come out even."""
        sizes, a = [], {"pad": [], "stride": self.sizes(len(kernel))}
        dilation = self.sizes(len(kernel)) if dilated else [1] * len(kernel)
        for taps, stride, step in zip(kernel, a["stride"], dilation, strict=True):
            span = (self.size() - 1) * stride + (taps - 1) * step + 1
            for _ in range(2):
                a["pad"].append(
                    min(self.choice([0, self.size(), span]), span - 1, span if dilated else taps - 1)
                )
                span -= a["pad"][-1]
            sizes.append(span)
        return sizes, a | ({"dilation": dilation} if dilated else {})

    def window(self):
        name = self.choice(
            ["CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "AVG_POOL2D", "MAX_POOL2D"]
        )
        kernel, (images, channels, columns) = self.sizes(3 if name == "CONV3D" else 2), self.sizes(3)
        sizes, a = self.slide(kernel, "POOL" not in name)
        if name == "TRANSPOSE_CONV2D":
            pads = [self.choice([0, self.size(), 1 - taps]) for taps in kernel for _ in range(2)]
            sizes, a = self.sizes(2), {"out_pad": pads, "stride": a["stride"]}
        x = self.operand([images, *sizes, channels])
        if "POOL" in name:
            return self.g.op(name, x, kernel=kernel, **a)
        shape = [*kernel, channels, columns] if "DEPTHWISE" in name else [columns, *kernel, channels]
        bias = self.g.const("int32" if self.type == "int8" else self.type, [1])
        return self.g.op(name, x, self.operand(shape, constant=0.5), bias, **a)

    def other(self):
        g, (n, h, w, c), axis = self.g, self.sizes(4), self.randrange(3)
        x = self.operand([n, h, w])
        if self.random() < 0.3:
            x = g.op("TRANSPOSE", x, perms=self.sample(range(3), 3))
            n, h, w = x.shape
        recipes = [
            lambda: g.op("MATMUL", x, self.operand([n, w, c], constant=0.5)),
            lambda: g.op("PAD", x, [size - 1 for size in self.sizes(6)], self.choice([0, 1])),
            lambda: g.op("TILE", x, self.sizes(3)),
            lambda: g.op("CONCAT", x, self.operand(x.shape), axis=axis),
            lambda: g.op(self.choice(["REDUCE_MAX", "ARGMAX"]), x, axis=axis),
            lambda: g.op("REDUCE_SUM", g.op("CAST", x, type="int32"), axis=axis),
            lambda: g.op("REVERSE", x, axis=axis),
            lambda: g.op("GATHER", x, self.operand([n, c], "int32")),
            lambda: g.op(
                "SCATTER", x, self.operand([n, min(c, h)], "int32"), self.operand([n, min(c, h), w])
            ),
            lambda: g.fft(self.operand([n, 1 << h.bit_length() - 1, 1 << w.bit_length() - 1], "fp32"))[0],
        ]
        return self.choice(recipes)()

    def flatbuffer(self):
        """Tries until all the numbers fit the file."""
        while True:
            self.g = Graph()
            self.g.output(self.choice([self.window, self.other])())
            numbers = [n for t in self.g.tensors for n in t.shape] + self.g.ops[-1].attributes.get("pad", [])
            if max(numbers) < 2**31 and min(self.g.outputs[0].shape) > 0:
                return files.flatbuffer(self.g)
