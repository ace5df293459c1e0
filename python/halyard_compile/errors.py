"""The failures that the compile step reports to its user."""

from typing import Literal, TypeAlias

# The names of the runtime's error codes.
Code: TypeAlias = Literal[
    "invalid_argument",
    "not_found",
    "out_of_range",
    "out_of_memory",
    "unsupported",
    "unavailable",
    "failed_precondition",
    "deadline_exceeded",
    "cancelled",
    "aborted",
    "device_lost",
    "io_error",
    "internal",
]


class CompileError(Exception):
    """The message names the thing, the cause and the remedy, in lower case with no full stop."""

    def __init__(self, message: str, code: Code = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


class UnsupportedError(CompileError):
    """The model is valid, but has an operator, a type or an attribute that cannot be compiled."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "unsupported")
