"""Checks that each C or C++ source includes only what its folder may use.

Usage: check_includes.py [ROOT]

It prints a line for each include that the table forbids, and for each source in a folder that the
table does not list. An include that names no file of the project is taken for an outside library's
header, or for a generated file. docs/architecture.md gives the reasons for the table.
"""

import os
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# The layers of the core, from the bottom. Each may use those before it.
CORE_LAYERS = [
    "core/base",
    "core/hooks",
    "core/threads",
    "core/async",
    "core/sync",
    "core/io",
    "core/backend",
    "core/memory",
    "core/commands",
    "core/schedule",
    "core/allocation",
    "core/transfers",
    "core/channels",
    "core/device",
    "core/diagnostics",
    "core/loading",
    "core/api",
]

PLUGIN_HEADERS = [
    *(f"core/include/halyard/{name}" for name in ("collectives.h", "driver.h", "driver.hpp")),
    *(f"core/include/halyard/{name}" for name in ("kernel.h", "layer.h", "operations.h")),
    "core/include/halyard/operations_reference.h",
    *(f"core/include/halyard/firmware/{name}.h" for name in ("address_space", "elf", "library")),
    *(f"runtime/include/halyard/{name}" for name in ("executable_plugin.h", "module.h")),
]
CPP_API = ["core/include", "runtime/include"]
FRONT_END = [*CPP_API, "capi/include", "support", "formats"]
TEST = [*FRONT_END, "tests"]

# What the files in each folder may include, besides the files of that same entry. A file belongs to
# the entry with the longest path. In a key, "*" makes an entry for each folder in that place.
MAY_USE: dict[str, list[str]] = {
    "core/include": [],
    "support": ["core/include"],
    **{
        layer: ["core/include", "support", *CORE_LAYERS[:index]]
        for index, layer in enumerate(CORE_LAYERS)
    },
    "drivers/*": PLUGIN_HEADERS,
    "formats": [*CPP_API, "support"],
    "plugins/examples/*": PLUGIN_HEADERS,
    "plugins/layers/*": [*PLUGIN_HEADERS, "formats", "plugins/layers/common"],
    "plugins/providers/*": PLUGIN_HEADERS,
    "runtime/include": ["core/include"],
    "runtime": [*CPP_API, "support", "formats"],
    "capi/include": [],
    "capi": [*CPP_API, "capi/include", "support"],
    "tools": FRONT_END,
    "python": FRONT_END,
    "pjrt": FRONT_END,
    "scripts": CPP_API,
    # An example shows what an installed Halyard offers. The demo is a front end in its own right.
    "examples": [*CPP_API, "capi/include"],
    "examples/demo": FRONT_END,
    # A benchmark times the link of an example driver without the driver.
    "benchmarks": [*FRONT_END, "plugins/examples/riscv"],
    "tests": TEST,
    # These test private parts.
    "tests/conformance": [*TEST, "tools/conform"],
    "tests/core/unit": [*TEST, *CORE_LAYERS],
    "tests/executables": [*TEST, "runtime"],
    "tests/fuzz": [*TEST, "runtime"],
    "tests/gpu": [*TEST, "examples/kernels"],
    "tests/operations": [*TEST, "drivers/local-task"],
    "tests/programs": [*TEST, "runtime"],
    "tests/vm": [*TEST, "runtime"],
}

SOURCE_SUFFIXES = {".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".inc"}
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.MULTILINE)


def find_sources(root: Path) -> list[str]:
    """Lists the sources under the root, but not those in hidden folders or in what is built."""
    sources: list[str] = []
    for folder, subfolders, names in os.walk(root):
        if Path(folder) != root and {"CMakeCache.txt", "pyvenv.cfg"} & set(names):
            subfolders.clear()
            continue
        skipped = {"build", "dist", "shared"} if Path(folder) == root else set()
        subfolders[:] = [name for name in subfolders if name[0] != "." and name not in skipped]
        paths = (Path(folder, name).relative_to(root) for name in names)
        sources += [path.as_posix() for path in paths if path.suffix in SOURCE_SUFFIXES]
    return sorted(sources)


def is_within(path: str, place: str) -> bool:
    return path == place or path.startswith(place + "/")


def entry_of(path: str) -> tuple[str, list[str]] | None:
    """Returns the folder of the table that holds the file, and what that folder may use."""
    for folder in PurePosixPath(path).parents:
        for key in (str(folder), str(folder.parent / "*")):
            if key in MAY_USE:
                return str(folder), MAY_USE[key]
    return None


def may_include(source: str, target: str) -> bool:
    source_entry, target_entry = entry_of(source), entry_of(target)
    if source_entry is None or target_entry is None:
        return False
    folder, allowed = source_entry
    return folder == target_entry[0] or any(is_within(target, place) for place in allowed)


def resolve(source: str, name: str, quoted: bool, by_name: dict[str, list[str]]) -> list[str]:
    """Returns the project's files that an include can mean, whatever the include path is."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), name))
    same_name = by_name.get(posixpath.basename(name), [])
    if quoted and beside in same_name:
        return [beside]
    tail = re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
    # A system header such as <error.h> must not be taken for a file of the same name.
    if not quoted and "/" not in tail and tail.endswith(".h"):
        return []
    found = [path for path in same_name if f"/{path}".endswith(f"/{tail}")]
    # Only a test has the tests' own headers, such as their copies of old ones, on its path.
    of_product = [path for path in found if not is_within(path, "tests")]
    return found if is_within(source, "tests") or not of_product else of_product


def find_problems(root: Path) -> Iterator[str]:
    sources = find_sources(root)
    by_name: dict[str, list[str]] = {}
    for source in sources:
        by_name.setdefault(posixpath.basename(source), []).append(source)

    for source in sources:
        entry = entry_of(source)
        if entry is None:
            yield f"{source}: its folder is not in the table of scripts/check_includes.py"
            continue
        text = (root / source).read_text(encoding="utf-8", errors="replace")
        for include in INCLUDE.finditer(text):
            targets = resolve(source, include[2], include[1] == '"', by_name)
            if targets and not any(may_include(source, target) for target in targets):
                line = text.count("\n", 0, include.start()) + 1
                yield f"{source}:{line}: {entry[0]} may not include {targets[0]}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    problems = list(find_problems(root))
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
