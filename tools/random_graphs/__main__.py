"""Compares tosa-jit with the reference model on random graphs. See docs/testing.md."""

import argparse
import sys
import time
from collections import Counter
from contextlib import closing

from random_graphs.compare import Expectation, Variant, choose_variants, difference
from random_graphs.generate import generate
from random_graphs.shrink import shrink
from random_graphs.worker import Worker
from tosa_kit import UNPREDICTABLE, VALID, Graph


def check(seed: int) -> str | dict[str, float]:
    """What is wrong with the graph of this seed, or else what it adds to the totals."""
    graph, variants = generate(seed), choose_variants(seed)
    expected = Expectation.of(graph)
    if expected.outcome.status not in (VALID, UNPREDICTABLE):
        return f"the reference model refuses the graph: {expected.outcome.message[-300:]}"
    return difference(graph, *variants, expected=expected) or {
        "operators": sum(bool(op.inputs) for op in graph.ops),
        "compilations": len(variants),
        "unpredictable": expected.outcome.status == UNPREDICTABLE,
        "judged": expected.judged(),
    }


def shrunk_test(seed: int, fault: str, worker: Worker) -> str:
    def fails(graph: Graph, variants: list[Variant]) -> bool:
        """In the same way: with the same status, or a crash, or a wrong value."""
        found = worker.call(difference, graph, *variants)
        return (
            found is not None
            and found[:6] == fault[:6]
            and (not fault.startswith("status") or found[:15] == fault[:15])
        )

    return f"def test_seed_{seed}():\n{shrink(generate(seed), choose_variants(seed), fails)}\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog="random_graphs", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--shrink", action="store_true", help="print each failure as a small test")
    parser.add_argument(
        "--stop-after", type=int, default=20, metavar="N", help="failures (default: %(default)s)"
    )
    args = parser.parse_args()
    totals: Counter[str] = Counter()
    start = time.monotonic()
    with closing(Worker()) as worker:
        for seed in range(args.first, args.first + args.count):
            result = worker.call(check, seed)
            totals.update(graphs=1, failed=isinstance(result, str))
            if not isinstance(result, str):
                totals.update(result)
                continue
            print(f"seed {seed}: {result}", flush=True)
            if args.shrink:
                print(shrunk_test(seed, result, worker), flush=True)
            if totals["failed"] >= args.stop_after:
                break
    judged = totals.pop("judged", 0) / max(totals["graphs"] - totals["failed"], 1)
    counts = ", ".join(f"{int(count)} {name}" for name, count in totals.items())
    print(
        f"seeds {args.first} to {seed}: {counts}, {judged:.1%} of outputs judged, {time.monotonic() - start:.0f} s"
    )
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
