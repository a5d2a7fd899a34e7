"""What came of running a graph."""

from dataclasses import dataclass, field

from tosa_kit.graph import Array

VALID, UNPREDICTABLE, ERROR, CANNOT_RUN = range(4)


@dataclass
class Outcome:
    status: int
    outputs: list[Array] = field(default_factory=list)  # empty unless the status is VALID
    message: str = ""
