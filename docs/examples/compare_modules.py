"""Runs case folders through Arm's Python module and through tosa-jit's, and compares outputs and times."""

import json
import sys
import timeit
from pathlib import Path

import numpy as np
from tosa_tools import tosa_reference_model as arm

from tosa_jit import reference_model as ours


def compare(case: Path) -> str:
    desc = json.loads((case / "desc.json").read_text())
    graph, inputs = (case / desc["tosa_file"]).read_bytes(), [np.load(case / f) for f in desc["ifm_file"]]
    results = []

    def best_ms(module, repeat: int) -> float:
        return 1e3 * min(
            timeit.repeat(lambda: results.append(module.run(graph, inputs)), number=1, repeat=repeat)
        )

    arm_ms, first_ms, later_ms = best_ms(arm, 2), best_ms(ours, 1), best_ms(ours, 5)
    assert all(status.name == "TOSA_VALID" for _, status in results)
    pairs = zip(results[0][0], results[-1][0], strict=True)
    error = max(
        np.abs(got.astype(float) - want).max() / np.abs(want.astype(float)).max() for want, got in pairs
    )
    return f"| {case.name} | {arm_ms:.0f} | {first_ms:.0f} | {later_ms:.1f} | {error:.1g} |"


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print(compare(Path(folder)), flush=True)
