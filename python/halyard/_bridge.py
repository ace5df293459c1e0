"""Fences as asyncio futures."""

import asyncio
import contextlib
import functools
import itertools
import os
import weakref
from collections.abc import Callable
from typing import Any, Self, TypeVar

from halyard import _native
from halyard._errors import FailedPreconditionError

T = TypeVar("T")

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)


class LoopBridge:
    """Resolves futures of one loop when semaphores of any devices reach their values.

    The loop watches one descriptor for it, and keeps it until stop() or until the loop closes.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop or asyncio.get_running_loop()
        self._forks = _forks
        self._tokens = itertools.count()
        self._waits: dict[int, tuple[asyncio.Future[Any], Any, Callable[[Any], None]]] = {}
        self._notifier: _native.Notifier | None = _native.Notifier()
        self._loop.add_reader(self._usable_notifier().fileno(), self._wake)

    def on_semaphore(
        self, semaphore: _native.Semaphore, payload: int, value: T
    ) -> asyncio.Future[T]:
        """A future that gives `value` once the semaphore is at `payload`, or raises its failure."""
        return self.on_fence(semaphore.at(payload), value)

    def on_fence(self, fence: _native.Fence, value: T) -> asyncio.Future[T]:
        """A future that gives `value` once the fence is reached, or raises its failure."""
        notifier = self._usable_notifier()
        future: asyncio.Future[T] = self._loop.create_future()
        token = next(self._tokens)
        notifier.watch(fence, token)
        forget = functools.partial(self._forget, token)
        future.add_done_callback(forget)
        self._waits[token] = future, value, forget
        return future

    @property
    def pending(self) -> int:
        """How many waits it holds."""
        return len(self._waits)

    def stop(self) -> None:
        """Cancels the pending futures, and refuses new waits. Any thread may call it."""
        if self._forks != _forks:
            # The descriptors are the parent's too, and removing the reader would deafen its loop.
            return
        if self._loop.is_running() and asyncio._get_running_loop() is not self._loop:
            self._loop.call_soon_threadsafe(self.stop)
            return
        notifier, self._notifier = self._notifier, None
        if notifier is not None and not self._loop.is_closed():
            self._loop.remove_reader(notifier.fileno())
        waits, self._waits = self._waits, {}
        for future, _, forget in waits.values():
            future.remove_done_callback(forget)
            # A closed loop refuses to run the future's callbacks.
            with contextlib.suppress(RuntimeError):
                future.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _usable_notifier(self) -> _native.Notifier:
        if self._notifier is None:
            raise FailedPreconditionError("the bridge has been stopped")
        if self._loop.is_closed():
            raise FailedPreconditionError("the bridge's loop is closed")
        if self._forks != _forks:
            raise FailedPreconditionError(
                "the loop was in use before the process forked, so the child must make its own"
            )
        return self._notifier

    def _forget(self, token: int, _: object) -> None:
        if self._waits.pop(token, None) and self._notifier is not None:
            self._notifier.cancel(token)

    def _wake(self) -> None:
        if self._notifier is None or self._forks != _forks:
            return
        for token, failure in self._notifier.take():
            future, value, forget = self._waits.pop(token)
            if future.done():
                continue
            future.remove_done_callback(forget)
            if failure is None:
                future.set_result(value)
            else:
                future.set_exception(failure)


# A bridge holds its loop, so the loop's id is not reused while the entry lasts.
_bridges: weakref.WeakValueDictionary[int, LoopBridge] = weakref.WeakValueDictionary()


async def reached(fence: _native.Fence) -> None:
    if fence.query():
        return
    loop = asyncio.get_running_loop()
    bridge = _bridges.get(id(loop))
    if bridge is None:
        bridge = _bridges[id(loop)] = LoopBridge(loop)
    await bridge.on_fence(fence, None)
