"""Arm's tosa_verif_build_tests, going on past each case that it fails to make.

Every case has its own random numbers, so the rest are unchanged. Usage: LIST_OF_FAILURES ARGUMENT...
"""

import logging
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest import mock

from tosa_tools.generator import tosa_verif_build_tests
from tosa_tools.generator.tosa_test_gen import TosaTestGen


def main(failures: Path, arguments: list[str]) -> int:
    serialize = TosaTestGen.serializeTest

    def attempt(generator: TosaTestGen, test: Any) -> bool:
        try:
            if serialize(generator, test):
                return True
            reason = "it does not break the rule that it should"
        except Exception as error:  # noqa: BLE001 - it raises all sorts
            reason = repr(error)
        shutil.rmtree(Path(generator.basePath, generator.testPath))
        with failures.open("a") as out:
            print(f"{test.name()}: {reason}", file=out)
        return True

    logging.disable(logging.ERROR)  # the caller gives up at the word
    with mock.patch.object(TosaTestGen, "serializeTest", attempt):
        return int(tosa_verif_build_tests.main(arguments))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
