"""The `halyard` command, which is a program inside the package."""

import os
import signal
import sys
from pathlib import Path

from halyard import _drivers


def main() -> None:
    program = Path(__file__).parent / "bin" / "halyard"
    # Python ignores these two, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    # This environment is the one in which pip puts the compiler.
    os.environ["HALYARD_PYTHON"] = os.environ.get("HALYARD_PYTHON") or sys.executable
    os.environ["HALYARD_DRIVER_PATH"] = ":".join(map(str, _drivers.with_installed([])))
    os.execv(program, ["halyard", *sys.argv[1:]])


if __name__ == "__main__":
    main()
