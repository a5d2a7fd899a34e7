"""One case of the suite: running it, and judging what comes out."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tosa_kit import ERROR, VALID, command, files

LEVEL = ("--tosa_level", "EIGHTK")


@dataclass
class Case:
    folder: Path
    operator: str
    kind: str  # cases of one kind have the same types and sort of data, or break the same rule
    outputs: dict[str, str]  # file by tensor name
    scales: dict[str, str]  # the name of each block-scaled output's scales
    invalid: bool

    @staticmethod
    def read(desc_path: Path) -> "Case":
        desc = json.loads(desc_path.read_text())
        details, meta = desc["test_details"], desc.get("meta", {})
        data = {
            (t["data_type"], t["generator"]) for t in meta.get("data_gen", {}).get("tensors", {}).values()
        }
        types = [sorted(data), details.get("accumulator_types"), details["output_types"]]
        rules = meta.get("compliance", {}).get("tensors", {})
        return Case(
            folder=desc_path.parent,
            operator=details["operator"].lower(),
            kind=details.get("ERRORIF") or str([types, desc["test_requirements"].get("extensions_required")]),
            outputs=dict(zip(desc["ofm_name"], desc["ofm_file"], strict=True)),
            scales={name: r["scale_tensor_name"] for name, r in rules.items() if "scale_tensor_name" in r},
            invalid=desc["expected_failure"],
        )

    @property
    def desc(self) -> Path:
        return self.folder / "desc.json"

    @property
    def reference(self) -> Path:
        return self.folder / "reference"


def _gist(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("WARNING")]
    return " ".join(lines or text.split())[:300]


def prepare(case: Case) -> str | None:
    """Puts the reference model's fp64 results and bounds in the case's folder, once. Returns any fault."""
    kept = case.reference
    if case.invalid or kept.exists():
        return None
    partial = Path(tempfile.mkdtemp(dir=case.folder))
    done = command.run_case(command.reference_model(), case.desc, partial, "--precise_mode=1", *LEVEL)
    if done.returncode == VALID and not kept.exists():
        partial.rename(kept)
    else:
        shutil.rmtree(partial)
    return None if kept.exists() else f"the reference model exits {done.returncode}: {_gist(done.stderr)}"


def _verify(case: Case, name: str, ours: Path) -> str | None:
    reference = case.reference
    parts = [case.outputs[name]]
    if name in case.scales:
        parts.append(case.outputs.get(case.scales[name], parts[0].replace(".npy", "_scale.npy")))
    bounds = [path for part in parts if (path := reference / f"bounds_{part}").exists()]
    arguments = ["--test_desc", str(case.desc), "--ofm_name", name]
    arguments += ["--imp_result_file", ",".join(str(ours / part) for part in parts)]
    arguments += ["--ref_result_file", ",".join(str(reference / part) for part in parts)]
    arguments += ["--bnd_result_file", ",".join(map(str, bounds))] if bounds else []
    verifier = files.tosa_tools_file("bin/tosa_verify")
    done = subprocess.run(
        [verifier, *arguments], capture_output=True, text=True, env={"PATH": ""}, check=False
    )
    return f"{name}: {_gist(done.stderr + done.stdout)}" if done.returncode else None


def judge(case: Case, program: Path, flags: list[str]) -> str | None:
    """Returns what is wrong, or None if the case passes."""
    with tempfile.TemporaryDirectory() as folder:
        done = command.run_case(program, case.desc, Path(folder), *LEVEL, *flags)
        if done.returncode != (ERROR if case.invalid else VALID):
            return f"exit code {done.returncode}: {_gist(done.stderr)}"
        if case.invalid:
            return None
        faults = (
            _verify(case, name, Path(folder)) for name in case.outputs if name not in case.scales.values()
        )
        return prepare(case) or next(filter(None, faults), None)
