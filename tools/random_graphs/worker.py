"""A process to run graphs in, since a faulty compiler may crash or hang."""

import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

T = TypeVar("T")
# Either limit ends the process. The second is for deadlocks, and generous so that a busy machine is not one.
CPU_SECONDS, SECONDS = 60, 900


def _limited(function: Callable[..., T], *arguments: Any) -> T:
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(SECONDS)
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)


class Worker:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T | str:
        """The function's result, or what stopped it."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        try:
            return self._pool.submit(_limited, function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            return "crash or hang"
        except AssertionError as error:
            return str(error)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None
