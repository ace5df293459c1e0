"""The process that Halyard's runtime starts. protocol.py says what it is given.

It forks at once. The child does the work, and the parent only supervises, so it can stop the work
and remove the files even while the child is stuck in native code or after the child has crashed.
"""

import os
import select
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

from halyard_compile import protocol

_OLDEST_PYTHON = (3, 11)


def _work(channel: protocol.Channel, folder: Path) -> None:
    if sys.version_info < _OLDEST_PYTHON:
        channel.fail(
            f"{sys.executable} is Python {sys.version.split()[0]}, but compiling needs 3.11 or"
            " later; set HALYARD_PYTHON to a newer one",
            "unavailable",
        )
        return
    from halyard_compile import service

    service.serve(channel, folder)


def _describe_ending(status: int, folder: Path) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code == -signal.SIGKILL:
        return "the compile step was killed, perhaps because the machine ran out of memory"
    how = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
    printed = (folder / protocol.LOG_FILE).read_bytes()[-1000:].decode(errors="replace").strip()
    return f"the compile step {how}" + (f":\n{printed}" if printed else "")


def _supervise(channel: protocol.Channel, folder: Path, worker: int, alive: int) -> None:
    """`alive` is a pipe that closes when the worker ends."""
    # These usually reach the runtime's process as well, whose end is this one's cue.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    events = select.poll()
    events.register(protocol.SOCKET, select.POLLRDHUP)
    events.register(alive, select.POLLIN)
    events.poll()
    with suppress(ProcessLookupError):
        os.killpg(worker, signal.SIGKILL)
    if status := os.waitpid(worker, 0)[1]:
        with suppress(OSError):
            channel.fail(_describe_ending(status, folder), "internal")
    # The runtime takes the results from the folder, and then closes the socket.
    events.unregister(alive)
    events.poll()
    # A killed compiler may still complete one call that makes a file.
    for _ in range(3):
        shutil.rmtree(folder, ignore_errors=True)
    Path(f"{folder}.lock").unlink(missing_ok=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("only Halyard starts this package; use `halyard compile`")
    folder = Path(sys.argv[1])
    channel = protocol.Channel()
    alive, held_by_worker = os.pipe()
    worker = os.fork()
    # Both set the group, so that it exists whichever runs first.
    with suppress(OSError):
        os.setpgid(worker, worker)
    if worker == 0:
        _work(channel, folder)
    else:
        os.close(held_by_worker)
        _supervise(channel, folder, worker, alive)
    # Freeing a large model's objects one by one would only keep the user waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
