"""Compiles a graph ahead of time, links it with driver.c and runs it, under qemu if need be."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tosa_kit import DTYPES, VALID, Outcome, files, jit

HOST = os.uname().machine
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def tosa_jit(*arguments, **options):
    return subprocess.run([jit.COMMAND, *arguments], capture_output=True, text=True, check=False, **options)


def compile_object(graph, folder, *flags, name="graph"):
    (folder / "graph.tosa").write_bytes(files.flatbuffer(graph))
    done = tosa_jit("compile", "graph.tosa", "-o", f"{name}.o", "--header", f"{name}.h", *flags, cwd=folder)
    assert done.returncode == VALID, done.stderr


class Application:
    def __init__(self, graph, folder, *flags, machine=HOST):
        self.graph, self.machine, self.path = graph, machine, folder / "driver"
        compile_object(graph, folder, *flags, *([f"--target={machine}-linux-gnu"] if machine != HOST else []))
        driver = Path(__file__).with_name("driver.c")
        compiler = tool(f"{machine}-linux-gnu-gcc")
        subprocess.run([compiler, *STRICT, "-I.", driver, "graph.o", "-o", "driver"], cwd=folder, check=True)

    def run(self, *arguments, threads=1, runs=1, emulate=None):
        """`emulate` is qemu's name for a CPU."""
        libraries = ["-L", f"/usr/{self.machine}-linux-gnu"] if self.machine != HOST else []
        emulator = [tool(f"qemu-{self.machine}"), "-cpu", emulate, *libraries] if emulate else []
        done = subprocess.run(
            [*emulator, self.path, *map(str, (threads, runs, *arguments))],
            input=b"".join(values.tobytes() for values in self.graph.input_values()),
            capture_output=True,
            check=False,
            cwd=self.path.parent,
            env=os.environ | {"LD_PRELOAD": ""},  # with a sanitizer's runtime, qemu takes all memory
        )
        if done.returncode != VALID:
            return Outcome(
                done.returncode, message=done.stderr.decode().splitlines()[-1] if done.stderr else ""
            )
        outputs, rest = [], done.stdout
        for t in self.graph.outputs:
            outputs.append(np.frombuffer(rest, DTYPES[t.type], int(np.prod(t.shape))).reshape(t.shape))
            rest = rest[outputs[-1].nbytes :]
        return Outcome(VALID, outputs)
