"""tools/conformance: runs Arm's conformance suite on tosa-jit. See docs/conformance.md."""

import argparse
import os
import random
import re
import shutil
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from arm_suite import generate
from arm_suite.cases import Case, judge, prepare
from tosa_kit import jit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/conformance", description=__doc__)
    add = parser.add_argument
    add("operators", nargs="*", metavar="OPERATOR", help="run only these, such as conv2d rescale")
    add(
        "--suite", type=Path, help="a folder of cases; generated if it does not exist (default: under build/)"
    )
    add("--tosa-version", default="1.0.2", help="of the cases to generate (default: %(default)s)")
    add("--small", action="store_true", help="generate small cases of every kind, not the official suite")
    add("--layers", action="store_true", help="generate float convolutions of a network's size instead")
    add("--sample", type=int, metavar="N", help="run N cases of each operator, type and sort of data")
    add("--seed", type=int, default=1, help="for --small, --layers and --sample")
    add("-k", "--match", default="", metavar="REGEX", help="run only the cases whose names match")
    add("--failed", action="store_true", help="run only what failed last time")
    add("--prepare", action="store_true", help="only compute and keep the reference model's results")
    add("--discard", action="store_true", help="delete the reference model's results once they are used")
    add("--show", type=int, default=3, metavar="N", help="failures to list for an operator (default: 3)")
    add(
        "--command",
        type=Path,
        default=jit.COMMAND,
        help="what to test (default: $TOSA_JIT or build/tosa-jit)",
    )
    add("--flag", action="append", default=[], help="for the command, such as --flag=--cpu=x86-64-v3")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    return parser.parse_args()


def find_suite(args: argparse.Namespace, work: Path) -> Path:
    kind = "small" if args.small else "layers" if args.layers else None
    name = f"{args.tosa_version}-{kind}-{args.seed}" if kind else args.tosa_version
    suite = Path(args.suite or work / name).absolute()
    if not suite.exists():
        print(f"Generating {suite}", flush=True)
        if kind:
            (generate.small if args.small else generate.layers)(
                suite, args.tosa_version, args.jobs, args.seed
            )
        else:
            # A folder of the default name must hold every operator.
            generate.official(suite, args.tosa_version, args.jobs, args.operators if args.suite else [])
    return suite


def choose_cases(args: argparse.Namespace, paths: list[Path]) -> list[Case]:
    cases = [Case.read(path) for path in paths if re.search(args.match, path.parent.name)]
    if args.operators:
        cases = [case for case in cases if case.operator in map(str.lower, args.operators)]
    if args.sample is None:
        return cases
    kinds = defaultdict(list)
    for case in random.Random(args.seed).sample(cases, len(cases)):
        kinds[case.operator, case.kind].append(case)
    return sorted(
        (case for alike in kinds.values() for case in alike[: args.sample]), key=lambda case: case.folder
    )


def run_case(args: argparse.Namespace, case: Case) -> str | None:
    fault = prepare(case) if args.prepare else judge(case, args.command, ["--no-cache", *args.flag])
    if args.discard and case.reference.exists():
        shutil.rmtree(case.reference)
    return fault


def run_cases(args: argparse.Namespace, cases: list[Case]) -> list[Case]:
    """Lists failures as they come, and returns them."""
    failed = []
    counts: Counter[str] = Counter()
    pool = ThreadPoolExecutor(args.jobs)
    try:
        faults = pool.map(lambda case: run_case(args, case), cases)
        for done, (case, fault) in enumerate(zip(cases, faults, strict=True)):
            if sys.stderr.isatty():
                print(f"{done}/{len(cases)}", end="\r", file=sys.stderr)
            if fault:
                failed.append(case)
                counts[case.operator] += 1
                if counts[case.operator] <= args.show:
                    print(f"FAIL {case.folder}\n     {fault}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    totals = Counter(case.operator for case in cases)
    for operator, count in sorted(counts.items()):
        print(f"{operator}: {count} of {totals[operator]} failed")
    verb = "are prepared" if args.prepare else "pass"
    print(f"{len(cases) - len(failed)} of {len(cases)} cases of {len(totals)} operators {verb}")
    return failed


def main() -> int:
    args = parse_arguments()
    if not args.prepare and not args.command.is_file():
        sys.exit(f"{args.command} does not exist: build it first")
    args.command = args.command.absolute()
    work = jit.COMMAND.parent / "conformance"
    work.mkdir(parents=True, exist_ok=True)
    last_failures = work / "failed.txt"
    if args.failed:
        paths = (
            [Path(line) for line in last_failures.read_text().splitlines()] if last_failures.exists() else []
        )
    else:
        paths = sorted(find_suite(args, work).rglob("desc.json"))
    cases = choose_cases(args, paths)
    failed = run_cases(args, cases)
    last_failures.write_text("".join(f"{case.desc}\n" for case in failed))
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
