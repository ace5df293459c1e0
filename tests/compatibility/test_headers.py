"""The public headers under each compiler, and the layout that abi.txt pins."""

import functools
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import SOURCE, missing, run, succeeded

INCLUDE = SOURCE / "core/include"
FOLDERS = [INCLUDE, SOURCE / "runtime/include"]
C_HEADERS = sorted(file.name for folder in FOLDERS for file in folder.glob("halyard/*.h"))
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
def test_the_cxx_headers_compile(dialect):
    headers = sorted(file.name for folder in FOLDERS for file in folder.glob("halyard/*.hpp"))
    succeeded(check_syntax(DIALECTS[dialect], includes(headers), *STRICT, "-Wno-shadow"))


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
def declared():
    """The headers' enumerators, and their structs with the names of the fields."""
    dump = check_syntax([CLANG, *C], includes(C_HEADERS), "-Xclang", "-ast-dump=json")
    found = {}
    for node in json.loads(succeeded(dump))["inner"]:
        inner = node.get("inner", [])
        if node["kind"] == "EnumDecl":
            found |= {each["name"]: [] for each in inner if each["kind"] == "EnumConstantDecl"}
        elif node["kind"] == "RecordDecl" and inner:
            found[node.get("name", "")] = [
                each["name"] for each in inner if each["kind"] == "FieldDecl"
            ]
    return {name: fields for name, fields in found.items() if name.lower().startswith("hy_")}


def test_everything_is_pinned():
    assert {name: list(fields) for name, _, fields in pinned()} == declared()


def test_structs_that_can_grow_end_in_no_padding():
    """It would pass for a field that a later release adds, and hold garbage."""
    growing = [(name, size, fields) for name, size, fields in pinned() if "size" in fields]
    assert growing
    for name, size, fields in growing:
        assert fields["size"] == "0+4", name
        assert sum(map(int, list(fields.values())[-1].split("+"))) == size, name
