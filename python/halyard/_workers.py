"""Finishes file writes and layers in a worker of multiprocessing, which runs no exit handlers."""

import importlib
import os
import sys
import threading

from halyard import _native
from halyard._errors import is_failure

_watched_process: int | None = None


def watch() -> None:
    """Called once this process has something to finish. It does nothing outside a worker."""
    global _watched_process
    multiprocessing = sys.modules.get("multiprocessing")
    if _watched_process == os.getpid() or not multiprocessing:
        return
    if multiprocessing.parent_process() is None:
        return
    _watched_process = os.getpid()
    _native.finish_at_sigterm()
    # The lowest priority runs last.
    finalize = importlib.import_module("multiprocessing.util").Finalize
    finalize(None, _finish_after_threads, exitpriority=-sys.maxsize)


def _finish_after_threads() -> None:
    """Some versions of Python run this before they print the traceback and join the threads."""
    has_failed = is_failure(sys.exception())
    if has_failed:
        _native.tell_layers_of_failure()
    if threading.main_thread().is_alive():
        threading.Thread(target=_join_and_finish, args=[has_failed], daemon=False).start()
    else:
        _finish(has_failed)


def _join_and_finish(has_failed: bool) -> None:
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    _finish(has_failed)


def _finish(has_failed: bool) -> None:
    if not _native.finish_process() and not has_failed:
        # The worker has chosen its exit status by now, and nothing else can change it.
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(1)
