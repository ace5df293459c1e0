"""Compares the plugin's declarations of the PJRT C API with XLA's own header.

HALYARD_TEST_PJRT_HEADER is the path of pjrt_c_api.h, which ./dev check jax takes from a wheel.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

PLUGIN = Path(__file__).resolve().parents[2] / "pjrt"
DECLARATIONS = (PLUGIN / "api/declarations.hpp").read_text()
TYPES = (PLUGIN / "graph/types.cpp").read_text()

PREAMBLE = """
namespace c = halyard::pjrt::c;
#define SAME(ours, theirs) static_assert(size_t(ours) == size_t(theirs), #ours " is wrong");
#define FIELD(type, name)                                    \\
  SAME(offsetof(c::type, name), offsetof(PJRT_##type, name)) \\
  SAME(sizeof(c::type::name), sizeof(PJRT_##type::name))
#define SLOTS_FROM(offset) (((offset) - offsetof(c::Api, functions)) / sizeof(void*))
SAME(offsetof(c::Api, functions), offsetof(PJRT_Api, PJRT_Error_Destroy))
SAME(c::slot_count, SLOTS_FROM(PJRT_Api_STRUCT_SIZE))
SAME(c::minor_version, PJRT_API_MINOR)
"""


@pytest.fixture(scope="module")
def header():
    path = os.environ.get("HALYARD_TEST_PJRT_HEADER")
    if not path:
        pytest.skip("HALYARD_TEST_PJRT_HEADER does not give the path of pjrt_c_api.h")
    return Path(path).resolve(strict=True)


def compile_text(text, *flags):
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-xc++", *flags, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def field_names(body):
    for member in re.sub(r"union\s*\{|\}", "", body).split(";"):
        if member.strip() and not member.strip().startswith("static"):
            function_pointer = re.search(r"\(\*(\w+)", member)
            yield function_pointer[1] if function_pointer else re.findall(r"\w+", member)[-1]


def layout_claims(declarations):
    # With its macros expanded, the file is plain structs and enums.
    expanded = compile_text(re.sub(r"#include.*", "", declarations), "-E", "-P").stdout
    structs = re.findall(r"struct (\w+) \{((?:[^{}]|\{[^{}]*\})*)\}", expanded)
    assert len(structs) == len(re.findall(r"struct\s+\w+\s*\{", expanded)) > 0
    for name, body in structs:
        yield f"static_assert(sizeof(c::{name}) <= sizeof(PJRT_{name}));"
        for field in field_names(body):
            if (name, field) != ("Api", "functions"):  # XLA gives each slot a name
                yield f"FIELD({name}, {field})"
        if name.endswith("_Args"):
            function = name.removesuffix("_Args")
            yield f"SAME(c::{name}::slot, SLOTS_FROM(offsetof(PJRT_Api, PJRT_{function})))"
    for body in re.findall(r"enum \w+ \{(.*?)\}", expanded, re.DOTALL):
        for name in re.findall(r"[A-Za-z]\w*", body):
            yield f"SAME(c::{name}, PJRT_{name})"


def xla_name(name):
    """Takes MLIR's name of a type, or JAX's."""
    irregular = {"i1": "PRED", "complex<f32>": "C64", "complex<f64>": "C128"}
    for prefix, letter in (("float", "F"), ("uint", "U"), ("int", "S"), ("ui", "U"), ("i", "S")):
        if name.startswith(prefix) and name not in irregular:
            return letter + name.removeprefix(prefix).replace("_", "").upper()
    return irregular.get(name, name.upper())


def type_codes(types):
    """Those of the supported types, and of the types that are refused by name."""
    rows = re.findall(r'\{"([^"]+)",\s*(?:Category::\w+,\s*\d+,\s*)?(\d+),', types)
    assert len(rows) == types.count('{"')
    return {xla_name(name): code for name, code in rows}


def judge(header, declarations=DECLARATIONS, types=TYPES):
    lines = [f'#include "{header}"', declarations, PREAMBLE, *layout_claims(declarations)]
    for name, code in type_codes(types).items():
        claim = f"PJRT_Buffer_Type_{name} == {code}"
        lines.append(f'static_assert({claim}, "the code of {name} is wrong");')
    return compile_text("\n".join(lines), "-fsyntax-only", "-w")


def test_the_declarations_match_the_header(header):
    verdict = judge(header)
    assert verdict.returncode == 0, verdict.stderr


def test_every_type_is_supported_or_refused_by_name(header):
    names = set(re.findall(r"^\s*PJRT_Buffer_Type_(\w+),", header.read_text(), re.MULTILINE))
    assert names - {"INVALID", "TOKEN"} == set(type_codes(TYPES))


@pytest.mark.parametrize(
    ("right", "wrong", "blamed"),
    [
        ("int replica; int partition;", "int partition; int replica;", "replica)"),
        ("bool is_ready;", "int is_ready;", "Event_IsReady_Args::is_ready)"),
        ("PJRT_CALL(8, Event_Await", "PJRT_CALL(9, Event_Await", "Event_Await_Args::slot"),
        ("Error_Code_ABORTED = 10", "Error_Code_ABORTED = 6", "Error_Code_ABORTED"),
        ("slot_count = ", "slot_count = 1 + ", "slot_count"),
        ('"bf16", Category::real, 16, 13', '"bf16", Category::real, 16, 10', "BF16"),
        ('"float8_e3m4", 27', '"float8_e3m4", 26', "F8E3M4"),
    ],
)
def test_a_wrong_claim_fails(header, right, wrong, blamed):
    verdict = judge(header, DECLARATIONS.replace(right, wrong), TYPES.replace(right, wrong))
    assert verdict.returncode != 0
    assert f"{blamed} is wrong" in verdict.stderr
