"""The library's diagnostics as exceptions."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass

from tosa_jit._native import Message, decoded, library


@dataclass(frozen=True)
class Diagnostic:
    """One thing that is wrong. `text` is a line that says all of the rest."""

    text: str
    rule: str | None = None
    operator: str | None = None
    operator_index: int | None = None
    tensor: str | None = None
    location: str | None = None


class Error(Exception):
    """A graph could not be compiled or run. `exit_code` is what the command would give."""

    exit_code = 3

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(diagnostic.text for diagnostic in self.diagnostics)


class UnpredictableError(Error):
    """A REQUIRE or LEVEL_CHECK failed."""

    exit_code = 1


class InvalidGraphError(Error):
    """An ERROR_IF is true."""

    exit_code = 2


class CannotRunError(Error):
    """The file is unreadable or unsupported, a limit was passed, or the run was cancelled."""


def _diagnostic(message: Message) -> Diagnostic:
    rule, operator, tensor, location = (
        None if text is None else decoded(text)
        for text in (message.rule, message.op_name, message.tensor, message.location)
    )
    index = message.op_index if message.op_index >= 0 else None
    return Diagnostic(decoded(message.text), rule, operator, index, tensor, location)


class Diag:
    """A tj_diag."""

    def __init__(self) -> None:
        self.handle: int = library.tj_diag_new()
        weakref.finalize(self, library.tj_diag_free, self.handle).atexit = False

    def error(self, status: int) -> Error:
        """Takes the messages out."""
        count = library.tj_diag_count(self.handle)
        messages = [_diagnostic(library.tj_diag_message(self.handle, i).contents) for i in range(count)]
        library.tj_diag_clear(self.handle)
        return (UnpredictableError, InvalidGraphError, CannotRunError)[status - 1](messages)

    def check(self, status: int) -> None:
        if status:
            raise self.error(status)
