"""Compares the C headers with each release's in tests/compatibility/frozen, or adds a release.

It reads only sources, so nothing has to be built.
"""

import argparse
import re
import shutil
import sys
from pathlib import Path

import c_interface

SOURCE = Path(__file__).resolve().parents[1]
FROZEN = "tests/compatibility/frozen"

# For each folder of a baseline, the files that it holds copies of.
COPIES = {
    "include/halyard": ["*/include/halyard/*.h"],
    "plugins": [
        "examples/kernels/saxpy.c",
        "plugins/examples/sample_imports/*.c",
        "plugins/examples/sample_module/*.c",
        "plugins/examples/template/*.[ch]",
        "tests/layers/tally_layer.c",
    ],
    "programs": [
        "examples/programs/scale.mlir",
        "plugins/examples/sample_imports/*.mlir",
        "plugins/examples/sample_module/*.mlir",
    ],
}


def check(source: Path) -> None:
    baselines = sorted(folder.parent for folder in source.glob(f"{FROZEN}/*/include"))
    if not baselines:
        sys.exit(f"baseline: there is none in {source / FROZEN}")
    today = c_interface.facts(sorted(source.glob("*/include")))
    for baseline in baselines:
        if lost := c_interface.facts([baseline / "include"]) - today:
            print(*(f"no longer true: {fact}" for fact in sorted(lost)), sep="\n", flush=True)
            sys.exit(
                f"baseline: this breaks binaries that were built for {baseline.name}; "
                "see 'Changing an interface' in docs/contributing.md"
            )
        print(f"baseline: the C interfaces of {baseline.name} are kept")


def freeze(source: Path) -> None:
    project = (source / "CMakeLists.txt").read_text()
    (version,) = re.findall(r"^project\(Halyard VERSION (\d+\.\d+)", project, re.M)
    baseline = source / FROZEN / version
    if (baseline / "include").exists():
        sys.exit(f"baseline: {version} is frozen already; raise the project's version first")
    copies = []
    for folder, patterns in COPIES.items():
        for pattern in patterns:
            files = list(source.glob(pattern))
            if not files:
                sys.exit(f"baseline: no file matches {pattern}")
            copies += [(file, baseline / folder) for file in files]
    for file, target in copies:
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    print(f"baseline: wrote {baseline.relative_to(source)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "freeze"])
    parser.add_argument("--source", type=Path, default=SOURCE, help="the root of a source tree")
    arguments = parser.parse_args()
    check(arguments.source)
    if arguments.action == "freeze":
        freeze(arguments.source)


if __name__ == "__main__":
    main()
