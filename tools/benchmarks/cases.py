"""Case folders: a graph with its desc.json, inputs and the reference model's outputs."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .workspace import StepFailed, Workspace, run

Array = NDArray[Any]
TOLERANCES = {"float32": 1e-4, "float16": 2e-2}  # of the greatest magnitude, over a whole network


def read_desc(case: Path) -> dict[str, Any]:
    desc: dict[str, Any] = json.loads((case / "desc.json").read_text())
    return desc


def read_arrays(case: Path, field: str) -> list[Array]:
    return [np.load(case / name) for name in read_desc(case)[field]]


def write_desc(case: Path, inputs: list[str], outputs: list[str]) -> None:
    desc = {
        "tosa_file": "model.tosa",
        "ifm_name": inputs,
        "ifm_file": [f"input-{i}.npy" for i in range(len(inputs))],
        "ofm_name": outputs,
        "ofm_file": [f"output-{i}.npy" for i in range(len(outputs))],
        "expected_result_file": [f"expected-{i}.npy" for i in range(len(outputs))],
        "expected_return_code": 0,
    }
    (case / "desc.json").write_text(json.dumps(desc, indent=2))


def record_reference(work: Workspace, case: Path) -> None:
    work.run_reference(case, case)
    desc = read_desc(case)
    for output, expected in zip(desc["ofm_file"], desc["expected_result_file"], strict=True):
        (case / output).replace(case / expected)


def verify(work: Workspace, case: Path, *options: str) -> None:
    """Fails unless tosa-jit gives the reference model's outputs: integers exactly, floats within TOLERANCES."""
    with tempfile.TemporaryDirectory() as scratch:
        run(work.tosa_jit, "run", case, "--optimize", "-o", scratch, *options)  # the code that is timed
        for name, want in zip(
            read_desc(case)["ofm_file"], read_arrays(case, "expected_result_file"), strict=True
        ):
            got = np.load(Path(scratch) / name)
            if got.shape != want.shape:
                raise StepFailed(f"{name} has shape {got.shape}, not {want.shape}")
            error = np.abs(got.astype("f8") - want).max()
            if not error <= TOLERANCES.get(got.dtype.name, 0) * np.abs(want.astype("f8")).max():
                raise StepFailed(f"{name} differs from the reference model's by up to {error:g}")
