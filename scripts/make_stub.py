"""Writes the stub of halyard._native, which must be importable, to the file that is named."""

import importlib
import re
import sys
from pathlib import Path

HEADING = "# Written by scripts/make_stub.py, from the compiled module.\n"


def main() -> None:
    module = importlib.import_module("halyard._native")
    # Tensor's members that are written in Python reach the stub through its base class.
    for name in importlib.import_module("halyard._tensor").members():
        delattr(module.Tensor, name)
    # Imported by name, since it has no types of its own.
    generator = importlib.import_module("nanobind.stubgen").StubGen(module, include_private=True)
    generator.put(module)
    # nanobind leaves out two annotations that a strict checker wants.
    stub = re.sub(r"os\.PathLike(?!\[)", "os.PathLike[str]", generator.get())
    stub = stub.replace("*args)", "*args: object)")
    Path(sys.argv[1]).write_text(HEADING + stub, encoding="utf-8")


if __name__ == "__main__":
    main()
