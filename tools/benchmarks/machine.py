"""What this machine is, and the most that it can do."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from .workspace import Workspace, run


@dataclass(frozen=True)
class Ceilings:
    """Multiply-adds of one core, in GMAC/s."""

    fp32: float
    int8: float

    def gmacs(self, dtype: str) -> float:
        """A register holds half as many int16 operands as int8, and other floats are multiplied as fp32."""
        return {"i8": self.int8, "i16": self.int8 / 2}.get(dtype, self.fp32)

    def __str__(self) -> str:
        return f"{self.fp32:.0f} GMAC/s in fp32 and {self.int8:.0f} in int8"


def measure_ceilings(work: Workspace) -> Ceilings:
    program = work.folder / "ceiling"
    run(
        "cc",
        "-std=gnu23",
        "-O2",
        "-march=native",
        "-ffp-contract=fast",
        Path(__file__).with_name("ceiling.c"),
        "-o",
        program,
    )
    return Ceilings(**json.loads(run(program)))


def describe() -> str:
    facts = dict(re.findall(r"^(.+?):\s+(.*)$", run("lscpu", env={"LC_ALL": "C"}), re.MULTILINE))
    family = f" (family {facts['CPU family']}, model {facts['Model']})" if "CPU family" in facts else ""
    return f"{facts['Model name']}{family}, {len(os.sched_getaffinity(0))} cores"
