"""Fixtures for every Python test. $TOSA_JIT names the command to test; the default is build/tosa-jit."""

import functools
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tools"))

from tosa_kit import command, jit


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything, so a skip there is a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The command caches by default, which must not reach the user's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def existing(path):
    if not path.exists():
        pytest.skip(f"{path} does not exist")
    return path


@pytest.fixture(scope="session")
def tosa_jit():
    """The path of the command. The shared library lies beside it."""
    return existing(jit.COMMAND)


@pytest.fixture(scope="session")
def shared():
    """The folder of conformance cases and models that is kept beside the project."""
    return existing(ROOT.parent / "shared")


@pytest.fixture(params=["quick", "full_effort"])
def ours(request, tosa_jit):
    """Runs a graph on tosa-jit, once on each of its two compile paths."""
    return functools.partial(jit.run, full_effort=request.param == "full_effort")


@pytest.fixture(params=["reference", "quick", "full_effort"])
def run(request):
    """As `ours`, and on the reference model too, which confirms what a test expects."""
    if request.param == "reference":
        return command.reference
    request.getfixturevalue("tosa_jit")
    return functools.partial(jit.run, full_effort=request.param == "full_effort")
