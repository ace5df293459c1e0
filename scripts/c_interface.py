"""Lists what compiled plugins rely on in the C headers, as Clang reads them."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path


def clang(headers: Path, *flags: str) -> str:
    source = "".join(f"#include <halyard/{file.name}>\n" for file in headers.glob("halyard/*.h"))
    command = ["clang-19", "-xc", "-std=c11", f"-I{headers}", *flags, "-"]
    return subprocess.check_output(command, input=source, text=True)


def macros(headers: Path) -> list[str]:
    """Those without parameters. The others' results are among the frozen plugins."""
    return re.findall(r"^#define HY_\w+ .*", clang(headers, "-dM", "-E"), re.M)


def names(headers: Path) -> Iterator[str]:
    for node in json.loads(clang(headers, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        if node.get("name", "").lower().startswith(("hy_", "halyard_")) and "type" in node:
            yield f"{node['name']} is {node['type']['qualType']}"
        for each in node.get("inner", []):
            if each["kind"] == "EnumConstantDecl":
                value = each["inner"][0]
                while "value" not in value:
                    value = value["inner"][0]
                yield f"{each['name']} is {value['value']}"


def layouts(headers: Path) -> Iterator[str]:
    dump = clang(headers, "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for record in re.sub(r"\((anonymous|unnamed) .*?\)", "", dump).split("*** Dumping")[1:]:
        (_, name), *fields, (_, extent) = re.findall(r"(\d*) \| +(.*)", record)
        if re.fullmatch(r"\w+ hy_\w+", name):
            for offset, field in fields:
                if not field.endswith(" reserved"):
                    yield f"{name} has {field} at {offset}"
            if fields[0] != ("0", "uint32_t size"):
                yield f"{name} is {extent}"


def facts(headers: Path) -> set[str]:
    """An addition to the headers only adds to these."""
    return {*macros(headers), *names(headers), *layouts(headers)}
