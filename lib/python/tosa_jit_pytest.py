"""`pytest --tosa-jit` gives tosa-jit to tests that import Arm's reference model.

Every pytest run imports this, so it lies outside the package and loads nothing unless asked."""

import importlib
import importlib.util
import sys

import pytest

_MODULES = ("tosa_reference_model", "tosa_tools.tosa_reference_model")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tosa-jit", action="store_true", help="run tosa_reference_model's graphs on tosa-jit")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This comes before any conftest.py can import the real model."""
    if not early_config.known_args_namespace.tosa_jit:
        return
    ours = importlib.import_module("tosa_jit.reference_model")
    sys.modules.update(dict.fromkeys(_MODULES, ours))
    if importlib.util.find_spec("tosa_tools"):
        vars(importlib.import_module("tosa_tools"))["tosa_reference_model"] = ours
