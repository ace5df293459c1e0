"""The messages between Halyard's runtime and the compile step.

The process gets a socket as descriptor 3, the lock of its work folder as descriptor 4, and that
folder's path as its argument. Its standard output and error go to LOG_FILE in that folder. A
message is a JSON object on one line. The runtime sends one request, and the step then sends:

    {"stage": TEXT}                            any number of times, to show progress
    {"trial": TRIAL}                           any number of times; runner.py has the answer
    {"outcome": ...} or {"failure": FAILURE}   once, at the end

service.py reads the request and writes the outcome. A FAILURE is {"code": NAME, "message": TEXT}. A
path, a flag or a name may be any bytes, so each of its bytes travels as one character.

An old Python must get far enough to say that it is too old, so this module uses no new syntax.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

VERSION = 1
SOCKET, LOCK = 3, 4
LOG_FILE = "printed.log"


def encode_path(path: str | os.PathLike[str]) -> str:
    return os.fsencode(path).decode("latin-1")


def decode_path(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


def decode_name(text: str) -> str:
    return text.encode("latin-1").decode(errors="surrogateescape")


def readable(text: str) -> str:
    """The text as valid Unicode, for people."""
    return text.encode(errors="backslashreplace").decode()


class Channel:
    def __init__(self) -> None:
        os.set_inheritable(SOCKET, False)
        os.set_inheritable(LOCK, False)
        self._reader = os.fdopen(SOCKET, "rb", closefd=False)

    def receive(self) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(self._reader.readline())
        return message

    def send(self, message: Mapping[str, Any]) -> None:
        with os.fdopen(SOCKET, "wb", closefd=False) as writer:
            writer.write(json.dumps(message).encode() + b"\n")

    def fail(self, message: str, code: str) -> None:
        self.send({"failure": {"code": code, "message": readable(message)}})
