"""Makes cases with Arm's generators."""

import contextlib
import io
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from semver import Version
from tosa_tools.conformance.tosa_verif_conformance_generator import in_version
from tosa_tools.generator import tosa_test_gen, tosa_utils, tosa_verif_build_tests

from tosa_kit import files

# The generator drops float dot products of fewer than 1000 outputs.
SMALL = ["--tensor-dim-range", "3,24", "--max-resize-output-dim", "128"]
# Inputs for each kernel, from the fewest terms that a method is allowed.
LAYERS = {
    "1,1": ["1,13,13,32", "1,9,9,100"],
    "3,3": ["1,15,15,16", "1,15,15,32", "1,11,11,64"],
    "4,2": ["1,14,14,32"],
    "5,5": ["1,15,15,8", "1,13,13,32"],
    "7,7": ["1,25,25,3"],
}
MIXED_PAIRS = 6


@contextlib.contextmanager
def _all_or_nothing(folder: Path) -> Iterator[Path]:
    """An interrupted generation must not be mistaken for a suite."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        yield Path(work)
        Path(work, "cases").rename(folder)


def official(folder: Path, version: str, jobs: int, operators: list[str]) -> None:
    """The official suite, for both profiles and every extension: all of it, or that of some operators."""
    with _all_or_nothing(folder) as work:
        scripts = Path(sys.executable).parent  # the generator calls its neighbours by name
        arguments = ["--tosa-version", version, "--extension", "all", "--output-type", "binary", f"-j{jobs}"]
        arguments += ["--build-directory", str(work / "build"), "--output-directory", str(work / "cases")]
        subprocess.run(
            [
                scripts / "tosa_verif_conformance_generator",
                *arguments,
                "--op",
                *operators,
            ],
            env=os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"},
            check=True,
        )


@contextlib.contextmanager
def _restored(items: list[Any]) -> Iterator[None]:
    """Each run of the generator appends to lists that its class shares."""
    before = list(items)
    yield
    items[:] = before


def _build_tests(arguments: list[str], seed: str) -> None:
    def some_pairs(types: list[Any], repeat: int) -> list[tuple[Any, ...]]:
        """1.1 lets products mix any two of eleven float types, which would make the small suite huge."""
        if "negative" in arguments:
            types = [type for type in types if not tosa_utils.dtypeIsScaled(type)]
        if "^transpose_conv2d$" in arguments:  # the generator has no special mxint8 data for it
            types = [type for type in types if not type.name.endswith("MXINT8")]
        pairs = list(itertools.product(types, repeat=repeat))
        return random.Random(seed).sample(pairs, MIXED_PAIRS)

    generator = tosa_test_gen.TosaTestGen
    with (
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch.object(tosa_test_gen, "product", some_pairs),
        _restored(generator.TYPE_CONV_V110),
        _restored(generator.TYPE_MATMUL_T),
    ):
        if tosa_verif_build_tests.main(arguments):
            raise RuntimeError(f"tosa_verif_build_tests failed on {arguments}")


def _config(version: str) -> dict[str, Any]:
    """Arm's recipes for the suite's operators, less what is not in this version."""

    def current(entries: dict[str, Any]) -> dict[str, Any]:
        return {
            name: e
            for name, e in entries.items()
            if name != "$comment" and in_version(Version.parse(version), e)
        }

    config = current(json.loads(files.tosa_tools_file("conformance/cts-config_v1.0.json").read_text()))
    config = {name: entry | {"generation": current(entry["generation"])} for name, entry in config.items()}
    return {name: entry for name, entry in config.items() if entry["generation"]}


def small(folder: Path, version: str, jobs: int, seed: int) -> None:
    """Small cases of every operator, type, sort of data and ERROR_IF."""
    config = _config(version)
    with _all_or_nothing(folder) as work, ProcessPoolExecutor(jobs) as pool:
        selection = {
            name: {"selection": {"default": _selection(name, entry)}} for name, entry in config.items()
        }
        (work / "selection.json").write_text(json.dumps(selection))
        common = ["--tosa-version", version, "--seed", str(seed), "-o", str(work / "cases"), *SMALL]
        common += ["--test-selection-config", str(work / "selection.json")]
        runs = [
            pool.submit(_build_tests, common + arguments, f"{seed} {name}")
            for name, entry in config.items()
            for arguments in _runs(_arguments(name, entry))
        ]
        for run in runs:
            run.result()


def layers(folder: Path, version: str, jobs: int, seed: int) -> None:
    """Float convolutions of a network's size, which alone reach Winograd's method."""
    # The generator remembers the shapes and kernels of its earlier runs.
    with _all_or_nothing(folder) as work, ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        common = [
            "--tosa-version",
            version,
            "--seed",
            str(seed),
            "-o",
            str(work / "cases"),
            "--filter",
            "^conv2d$",
        ]
        common += ["--max-conv-dilation", "1", "--max-conv-padding", "0", "--tensor-dim-range", "64,100"]
        common += ["--target-dtype", "fp32"]
        runs = [
            pool.submit(_build_tests, [*common, "--target-shape", *shapes, "--conv-kernel", kernel], "")
            for kernel, shapes in LAYERS.items()
        ]
        for run in runs:
            run.result()


def _runs(arguments: list[str]) -> list[list[str]]:
    """The generator can fail when it gives a block-scaled tensor a wrong shape, so invalid cases have none."""
    plain = [word for word in arguments if not word.startswith("bs32")]
    if plain == arguments:
        return [[*arguments, "--test-type", "both"]]
    return [[*arguments, "--test-type", "positive"], [*plain, "--test-type", "negative"]]


def _arguments(operator: str, entry: dict[str, Any]) -> list[str]:
    """The operator's types are those that the suite has."""
    recipes = " ".join(
        " ".join(args) for group in entry["generation"].values() for args in group["generator_args"]
    )
    types = {name for names in re.findall(r"--target-dtype((?: \w+)+)", recipes) for name in names.split()}
    constants = ["--random-const-inputs"] * ("random_const_inputs" in entry.get("support_for", []))
    shapes = ["--tensor-dim-range", "8,40"] * operator.endswith(
        "fft2d"
    )  # sizes are rounded down to powers of 2
    return ["--filter", f"^{operator}$", "--target-dtype", *sorted(types), *constants, *shapes]


def _selection(operator: str, entry: dict[str, Any]) -> dict[str, Any]:
    varied = entry["selection"].get("default", {}).get("permutes", [])
    kinds = [name for name in varied if name in ("out_type", "output_dtype", "acc_type", "rounding_mode")]
    return {"permutes": ["type", *kinds] + ["mode"] * (operator == "resize"), "maximum": 2}
