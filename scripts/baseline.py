"""Compares an installed Halyard with the interfaces in tests/compatibility/frozen, or adds one.

libabigail compares twice. The libraries' symbols show a function that is gone or takes other
parameters. They say nothing of layouts and return types, so a probe that mentions all of those is
compiled with the frozen headers and with today's. That needs no debug build of the libraries, and
the probe cannot see the private types behind the handles. The C structs may grow, which libabigail
cannot allow for, so c_interface.py compares those.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import c_interface

SOURCE = Path(__file__).resolve().parents[1]
FROZEN = SOURCE / "tests/compatibility/frozen"
SUPPRESSIONS = SOURCE / "tests/compatibility/abi.supp"
LIBRARIES = ["libhalyard", "libhalyard_runtime", "libhalyard_mlir_async"]

# For each folder of a baseline, the files that it holds copies of.
COPIES = {
    "include/halyard": ["core/include/halyard/*", "runtime/include/halyard/*"],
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

# A definition at namespace scope, other than a template's.
TYPE = re.compile(
    r"(?<!>\n)^(?:class|struct|enum class) (?:\[\[\w+\]\] )?(?:HALYARD_API )?(\w+)[^;{]*\{", re.M
)
FUNCTION = re.compile(r"([\w:]+)::([^(]+)\((.*)\)[ a-z&]*")
PROBE_START = """
template <class T> struct Returns { T value; };
template <> struct Returns<void> {};
// A type that gains a destructor keeps its layout, but is no longer passed in registers.
template <bool> struct Trivial {};
template <class T> using Passing =
    Trivial<std::is_trivially_destructible_v<T> && std::is_trivially_move_constructible_v<T>>;
template <std::size_t> struct Alignment {};
template <auto> struct Constant {};
void constants(Constant<halyard::whole>, Constant<halyard::no_rank>,
               Constant<halyard::Range::no_slot>, Constant<halyard::Channel::no_color>) {}
void templates(Passing<halyard::List<halyard::Range>>, Passing<halyard::Result<int>>) {}
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def type_probes(baseline: Path) -> Iterator[str]:
    for header in sorted(baseline.glob("include/halyard/*.hpp")):
        # What the libraries see of these two is among the parameters of their functions.
        if header.name not in ("async_detail.hpp", "driver.hpp"):
            for name in TYPE.findall(header.read_text()):
                full = f"halyard::{name}"
                yield f"void type_{name}({full}*, Passing<{full}>, Alignment<alignof({full})>) {{}}"


def function_probes(baseline: Path) -> Iterator[str]:
    symbols = [
        symbol.attrib["name"]
        for file in sorted(baseline.glob("symbols/*.abi"))
        for symbol in ElementTree.parse(file).iterfind("elf-function-symbols/elf-symbol")
        if symbol.attrib["name"].startswith("_Z")
    ]
    signatures = re.sub(r"\[abi:\w+\]", "", output_of("c++filt", *symbols)).splitlines()
    for number, signature in enumerate(sorted(set(signatures))):
        match = FUNCTION.fullmatch(signature)
        if not match:
            sys.exit(f"baseline: cannot make a probe for {signature}")
        scope, name, parameters = match.groups()
        owner = scope.rpartition("::")[2]
        if name in (owner, f"~{owner}") or name.startswith("operator "):
            continue  # the symbol says all there is to say
        callee = f"std::declval<{scope}&>()." if owner[0].isupper() else f"{scope}::"
        probe = re.sub(r"\W", "_", f"{owner}_{name}_{number}")
        returned = f"Returns<Call{number}<{parameters}>>"
        yield (
            f"template <class... A> using Call{number} = "
            f"decltype({callee}{name}(std::declval<A>()...));\n"
            f"void {probe}({', '.join(filter(None, [returned, parameters]))}) {{}}"
        )


def probe_source(baseline: Path) -> str:
    headers = sorted(baseline.glob("include/halyard/*.hpp"))
    includes = [f"#include <halyard/{header.name}>" for header in headers]
    probes = [*type_probes(baseline), *function_probes(baseline)]
    return "\n".join([*includes, PROBE_START, *probes, ""])


def compile_probe(source: Path, headers: Path, library: Path) -> bool:
    compiler = os.environ.get("CXX", "g++")
    flags = ["-std=c++20", "-g", "-femit-class-debug-always", "-fno-access-control", "-w"]
    flags += ["-shared", "-fPIC", f"-I{headers}"]
    return subprocess.run([compiler, *flags, source, "-o", library], check=False).returncode == 0


def only_adds(old: Path, new: Path) -> bool:
    flags = ["--no-default-suppression", "--no-added-syms", "--no-architecture"]
    command: list[str | Path] = ["abidiff", *flags, "--suppressions", SUPPRESSIONS]
    result = subprocess.run([*command, old, new], stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        print(f"{new.name}:\n{result.stdout}", flush=True)
    return result.returncode == 0


def keeps_symbols(baseline: Path, libraries: Path) -> bool:
    pairs = [(baseline / f"symbols/{name}.abi", libraries / f"{name}.so") for name in LIBRARIES]
    broken = [new for old, new in pairs if not only_adds(old, new)]
    return not broken


def keeps_types(baseline: Path, headers: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source, old, new = (Path(folder, name) for name in ("probe.cpp", "frozen.so", "types.so"))
        source.write_text(probe_source(baseline))
        return (
            compile_probe(source, baseline / "include", old)
            and compile_probe(source, headers, new)
            and only_adds(old, new)
        )


def keeps_c_interface(baseline: Path, headers: Path) -> bool:
    lost = c_interface.facts(baseline / "include") - c_interface.facts(headers)
    for fact in sorted(lost):
        print(f"no longer true: {fact}", flush=True)
    return not lost


def check(libraries: Path, headers: Path) -> None:
    baselines = sorted(folder.parent for folder in FROZEN.glob("*/symbols"))
    if not baselines:
        sys.exit(f"baseline: there is none in {FROZEN}")
    for baseline in baselines:
        kept = {
            "symbols": keeps_symbols(baseline, libraries),
            "C++ types": keeps_types(baseline, headers),
            "C interface": keeps_c_interface(baseline, headers),
        }
        if broken := ", ".join(part for part, is_kept in kept.items() if not is_kept):
            sys.exit(
                f"baseline: this breaks programs that were built for {baseline.name} ({broken}); "
                "see 'Changing an interface' in docs/contributing.md"
            )
        print(f"baseline: the interface of {baseline.name} is kept")


def freeze(libraries: Path) -> None:
    # The file's name ends in the version, as libhalyard.so.0.1.0 does.
    major, minor, _ = (libraries / "libhalyard.so").resolve(strict=True).name.split(".")[-3:]
    baseline = FROZEN / f"{major}.{minor}"
    if (baseline / "symbols").exists():
        sys.exit(f"baseline: {major}.{minor} is frozen already; raise the project's version first")
    for name in [*COPIES, "symbols"]:
        (baseline / name).mkdir(parents=True)
    for name, patterns in COPIES.items():
        for pattern in patterns:
            files = list(SOURCE.glob(pattern))
            if not files:
                sys.exit(f"baseline: no file matches {pattern}")
            for file in files:
                shutil.copy(file, baseline / name)
    for name in LIBRARIES:
        flags = ["--no-corpus-path", "--no-architecture", "--no-elf-needed"]
        symbols = output_of("abidw", *flags, libraries / f"{name}.so")
        (baseline / f"symbols/{name}.abi").write_text(symbols)
    print(f"baseline: wrote {baseline.relative_to(SOURCE)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "freeze"])
    parser.add_argument("prefix", type=Path, help="where a release build is installed")
    arguments = parser.parse_args()
    library = next(arguments.prefix.glob("lib*/**/libhalyard.so"), None)
    if not library:
        sys.exit(f"baseline: there is no libhalyard.so under {arguments.prefix}")
    if arguments.action == "freeze":
        freeze(library.parent)
    check(library.parent, arguments.prefix / "include")


if __name__ == "__main__":
    main()
