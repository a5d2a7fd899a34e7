"""The programs that print and translate MLIR, and graphs that stand for a file's inputs and outputs."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tosa_kit import VALID, Graph, files, jit

HERE = Path(__file__).parent
CONVERTER = Path(sys.executable).with_name("tosa-converter-for-tflite")
GENERIC, LOCATIONS = "--mlir-print-op-generic", "--mlir-print-debuginfo"
HEX, DECIMAL = (f"--mlir-print-elementsattrs-with-hex-if-larger={n}" for n in (1, -1))
TYPES = {"i1": "bool", "f8E4M3FN": "fp8e4m3", "f8E5M2": "fp8e5m2", "f16": "fp16", "f32": "fp32"}


def pipe(data, program, *flags):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *flags], input=data, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def mlir_opt(text, *flags):
    return pipe(text, "mlir-opt-22", *flags)


def through_file(data, program, *flags):
    """Arm's tools print warnings on stdout, and its converter can lose part of a long write to a pipe."""
    with tempfile.TemporaryDirectory() as folder:
        pipe(data, program, *flags, "-o", Path(folder, "output"))
        return Path(folder, "output").read_bytes()


def arm(name, data, *flags):
    return through_file(data, files.tosa_tools_file(f"bin/{name}"), *flags)


def ports(text, batch=1):
    """A graph with no operators, and the function's inputs and outputs. The inputs hold small whole numbers."""
    signature = re.sub(r'"[^"]*"', "", re.search(rb"func\.func.*", text)[0].decode())
    graph, random = Graph(), np.random.default_rng(1)
    for side, part in enumerate(signature.split("->")):
        for dims, element in re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", part):
            shape = [batch if size == "?" else int(size) for size in dims.split("x")[:-1]]
            type = TYPES.get(element, element.replace("i", "int"))
            if side:
                graph.output(graph.tensor(type, shape))
            else:
                graph.input(type, random.integers(0, 2 if type == "bool" else 8, shape))
    return graph


def results(graph, text):
    outcome = jit.run(graph, file=text)
    assert outcome.status == VALID, outcome.message
    return outcome.outputs
