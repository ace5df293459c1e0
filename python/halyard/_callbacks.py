"""Keeps a program's callbacks where the garbage collector can see them."""

import functools
import itertools
import weakref
from collections.abc import Callable

from halyard._errors import AbortedError, Error, summarize

_serials = itertools.count(1)


class Callbacks:
    """The callbacks of one program, and the exceptions of theirs that no caller has had yet.

    The compiled half holds only a weak reference to it. So a callback may refer to its program.
    """

    def __init__(self) -> None:
        self._functions: dict[str, Callable[..., object]] = {}
        self._raised: dict[str, BaseException] = {}

    def add(self, name: str, function: Callable[..., object] | None) -> Callable[..., None] | None:
        """What the compiled half is to call in the function's place."""
        if function is None:
            return None
        if not callable(function):
            raise TypeError(f"{name} must be callable or None, not {type(function).__name__}")
        self._functions[name] = function
        return functools.partial(_relay, weakref.ref(self), name)

    def claim(self, error: Error) -> BaseException:
        """The exception of a callback, if one caused this error, or else the error itself."""
        # The program's call stack follows the first line.
        return self._raised.pop(error.cause.partition("\n")[0], error)


def _relay(reference: weakref.ref[Callbacks], name: str, *arguments: object) -> None:
    callbacks = reference()
    if callbacks is None:
        return
    try:
        callbacks._functions[name](*arguments)
    except BaseException as exception:
        # Only text travels through a failed call, and the serial makes this one's unique.
        cause = f"{name} raised {summarize(exception)!r} (exception {next(_serials)})"
        callbacks._raised[cause] = exception
        raise AbortedError(cause) from None
