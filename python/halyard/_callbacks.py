"""Keeps a program's callbacks where the garbage collector can see them."""

import atexit
import functools
import gc
import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable

from halyard._errors import AbortedError, Error, summarize
from halyard._native import Fence

_serials = itertools.count(1)


class Outcome:
    """Receives the exception with which a callback stops one call."""

    exception: BaseException | None = None


class Callbacks:
    """The callbacks of one program, and the exceptions of theirs that no caller has had yet.

    The compiled half holds only a weak reference to it. So a callback may refer to its program.
    Several threads, and the collector, may settle at once, so each step of that can be repeated.
    """

    def __init__(self) -> None:
        self._functions: dict[str, Callable[..., object]] = {}
        self._raised: dict[str, BaseException] = {}
        self._calls: OrderedDict[int, tuple[Fence, Outcome]] = OrderedDict()

    def add(self, name: str, function: Callable[..., object] | None) -> Callable[..., None] | None:
        """What the compiled half is to call in the function's place."""
        if function is None:
            return None
        if not callable(function):
            raise TypeError(f"{name} must be callable or None, not {type(function).__name__}")
        self._functions[name] = function
        return functools.partial(_relay, weakref.ref(self), name)

    def follow(self, done: Fence) -> Outcome:
        """Keeps the callbacks until a call has ended, even if its program goes."""
        self.settle()
        serial, outcome = next(_serials), Outcome()
        self._calls[serial] = done, outcome
        _in_flight[serial] = self
        return outcome

    def settle(self) -> None:
        """Forgets the calls that have ended, oldest first, as a failure travels to later ones."""
        while oldest := self._oldest():
            serial, (done, outcome) = oldest
            try:
                if not done.query():
                    return
            except Error as error:
                self._hand_over(error, outcome)
            self._calls.pop(serial, None)
            _in_flight.pop(serial, None)

    def claim(self, error: Error, outcome: Outcome | None = None) -> BaseException:
        """The exception of a callback, if one caused this error, or else the error itself."""
        self.settle()
        outcome = outcome or Outcome()
        self._hand_over(error, outcome)
        return error if outcome.exception is None else outcome.exception

    def _oldest(self) -> tuple[int, tuple[Fence, Outcome]] | None:
        while True:
            try:
                return next(iter(self._calls.items()), None)
            except RuntimeError:
                continue  # another thread changed it

    def _hand_over(self, error: Error, outcome: Outcome) -> None:
        # The program's call stack follows the first line.
        cause = error.cause.partition("\n")[0]
        if (exception := self._raised.get(cause)) is not None:
            outcome.exception = exception
            self._raised.pop(cause, None)


_in_flight: dict[int, Callbacks] = {}


def _settle_all(phase: str, info: dict[str, int]) -> None:
    """For the calls whose results nobody asks for."""
    if phase == "start" and info["generation"] == 2:
        for callbacks in set(_in_flight.values()):
            callbacks.settle()


gc.callbacks.append(_settle_all)
atexit.register(gc.callbacks.remove, _settle_all)
atexit.register(_in_flight.clear)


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
