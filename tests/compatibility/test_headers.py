"""The public headers under each compiler, and what abi.txt and functions.txt pin."""

import functools
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, missing, run, succeeded

INCLUDE = SOURCE / "core/include"
FOLDERS = [INCLUDE, SOURCE / "runtime/include", SOURCE / "capi/include"]
C_HEADERS = sorted(file.name for folder in FOLDERS for file in folder.glob("halyard/*.h"))
PREFIXES = ("hy_", "halyard_")
CLANG = "clang-19"
C = ["-x", "c", "-std=c11"]
CXX = ["-x", "c++", "-std=c++20"]
STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
DIALECTS = {
    "gcc-c11": ["gcc", *C],
    "gcc-c++20": ["gcc", *CXX],
    "clang-c11": [CLANG, *C],
    "clang-c++20": [CLANG, *CXX],
    "clang-c11-aarch64": [CLANG, *C, "--target=aarch64-linux-gnu", "-ffreestanding"],
}
EXPANDED_MACROS = """
static int nothing(const hy_kernel_call* call, const hy_workgroup* group) {
  return HY_HAS(hy_kernel_call, call, constants) && HY_HAS(hy_workgroup, group, worker);
}
HY_EXPORT_KERNELS(HY_KERNEL("one", nothing, 0, 0), HY_KERNEL_WITH_SCRATCH("two", nothing, 0, 0, 8))
"""


def includes(headers):
    return "".join(f"#include <halyard/{header}>\n" for header in headers)


def check_syntax(command, text, *flags):
    if not shutil.which(command[0]):
        missing(command[0])
    return run(
        *command, "-fsyntax-only", *(f"-I{each}" for each in FOLDERS), *flags, "-", input=text
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_c_headers_compile_alone_and_together(dialect):
    texts = [includes([header, header]) for header in C_HEADERS]
    for text in [*texts, includes(C_HEADERS) + EXPANDED_MACROS]:
        succeeded(check_syntax(DIALECTS[dialect], text, *STRICT, "-Wconversion"))


@pytest.mark.parametrize("dialect", ["gcc-c++20", "clang-c++20"])
def test_the_cxx_headers_compile_beside_the_c_headers(dialect):
    headers = sorted(file.name for folder in FOLDERS for file in folder.glob("halyard/*.hpp"))
    text = includes(C_HEADERS + headers if dialect == "gcc-c++20" else headers + C_HEADERS)
    succeeded(check_syntax(DIALECTS[dialect], text, *STRICT, "-Wno-shadow"))


@pytest.mark.parametrize("dialect", ["gcc-c11", "clang-c11"])
def test_the_template_is_strict_c11(dialect):
    template = SOURCE / "plugins/examples/template"
    for file in ("driver.c", "model.c"):
        text = (template / file).read_text()
        flags = [*STRICT, "-Wno-missing-field-initializers", f"-I{template}"]
        succeeded(check_syntax(DIALECTS[dialect], text, *flags))


def pinned():
    """Each line of abi.txt as (name, value, {member: value})."""
    text = re.sub(r"#.*", "", Path(__file__).with_name("abi.txt").read_text())
    for entry in re.split(r"\n(?=\S)", text.strip()):
        head, *members = entry.split()
        name, value = head.split("=")
        yield name, int(value), dict(member.split("=") for member in members)


def layout_claims():
    for name, value, fields in pinned():
        yield f"{name} == {value}" if name.isupper() else f"sizeof({name}) == {value}"
        for field, place in fields.items():
            offset, size = place.split("+")
            yield f"offsetof({name}, {field}) == {offset}"
            yield f"sizeof((({name}*)0)->{field}) == {size}"


def assertions(claims):
    text = (
        includes(C_HEADERS) + "#ifndef __cplusplus\n#define static_assert _Static_assert\n#endif\n"
    )
    return text + "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_layout_is_as_pinned(dialect):
    succeeded(check_syntax(DIALECTS[dialect], assertions(layout_claims())))
    assert check_syntax(DIALECTS[dialect], assertions(["sizeof(hy_span) == 1"])).returncode != 0


@functools.cache
def declarations(*headers):
    dump = check_syntax([CLANG, *C], includes(headers), "-Xclang", "-ast-dump=json")
    return json.loads(succeeded(dump))["inner"]


def declared():
    """The headers' enumerators, and their structs with the names of the fields."""
    found = {}
    for node in declarations(*C_HEADERS):
        inner = node.get("inner", [])
        if node["kind"] == "EnumDecl":
            found |= {each["name"]: [] for each in inner if each["kind"] == "EnumConstantDecl"}
        elif node["kind"] == "RecordDecl" and inner:
            found[node.get("name", "")] = [
                each["name"] for each in inner if each["kind"] == "FieldDecl"
            ]
    return {name: fields for name, fields in found.items() if name.lower().startswith(PREFIXES)}


def test_everything_is_pinned():
    assert {name: list(fields) for name, _, fields in pinned()} == declared()


def test_structs_that_can_grow_end_in_no_padding():
    """It would pass for a field that a later release adds, and hold garbage."""
    growing = [(name, size, fields) for name, size, fields in pinned() if "size" in fields]
    assert growing
    for name, size, fields in growing:
        assert fields["size"] == "0+4", name
        assert sum(map(int, list(fields.values())[-1].split("+"))) == size, name


def lines_of(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def exports(library):
    printed = succeeded(run("nm", "--dynamic", "--defined-only", BUILD / "lib" / library))
    return {line.split()[-1] for line in printed.splitlines()}


def test_the_functions_and_typedefs_of_the_c_api_are_as_pinned():
    found = {
        f"{node['name']}: {node['type']['qualType']}"
        for node in declarations("halyard.h")
        if node["kind"] in ("FunctionDecl", "TypedefDecl") and node["name"].startswith("halyard_")
    }
    assert {line for line in found if ": struct " not in line} == lines_of("functions.txt")


def test_the_c_library_exports_its_functions_and_nothing_else():
    functions = [node for node in declarations("halyard.h") if node["kind"] == "FunctionDecl"]
    assert exports("libhalyard_c.so") == {node["name"] for node in functions}


def test_the_structs_of_the_c_api_are_multiples_of_8_bytes():
    """The library refuses any other `size`."""
    sizes = [size for name, size, _ in pinned() if name.startswith("halyard_")]
    assert sizes and all(size % 8 == 0 for size in sizes)


def test_the_library_for_mlir_keeps_its_functions():
    assert lines_of("mlir_async_exports.txt") <= exports("libhalyard_mlir_async.so")
