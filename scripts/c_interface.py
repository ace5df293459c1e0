"""Lists what compiled plugins and applications rely on in the C headers, as Clang reads them."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

Folders = Sequence[Path]


def clang(headers: Folders, *flags: str) -> str:
    names = sorted(file.name for folder in headers for file in folder.glob("halyard/*.h"))
    source = "".join(f"#include <halyard/{name}>\n" for name in names)
    command = ["clang-19", "-xc", "-std=c11", *(f"-I{folder}" for folder in headers), *flags, "-"]
    return subprocess.check_output(command, input=source, text=True)


def macros(headers: Folders) -> list[str]:
    """Those without parameters. The others' results are among the frozen plugins."""
    return re.findall(r"^#define HY_\w+ .*", clang(headers, "-dM", "-E"), re.M)


def names(headers: Folders) -> Iterator[str]:
    for node in json.loads(clang(headers, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        if node.get("name", "").lower().startswith(("hy_", "halyard_")) and "type" in node:
            yield f"{node['name']} is {node['type']['qualType']}"
        for each in node.get("inner", []):
            if each["kind"] == "EnumConstantDecl":
                value = each["inner"][0]
                while "value" not in value:
                    value = value["inner"][0]
                yield f"{each['name']} is {value['value']}"


def layouts(headers: Folders) -> Iterator[str]:
    dump = clang(headers, "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for record in re.sub(r"\((anonymous|unnamed) .*?\)", "", dump).split("*** Dumping")[1:]:
        (_, name), *fields, (_, extent) = re.findall(r"(\d*) \| +(.*)", record)
        if re.fullmatch(r"\w+ (hy|halyard)_\w+", name):
            for offset, field in fields:
                # A later release may give a reserved field a name and a meaning.
                if not re.search(r" reserved\d*$", field):
                    yield f"{name} has {field} at {offset}"
            if fields[0] != ("0", "uint32_t size"):
                yield f"{name} is {extent}"


def facts(headers: Folders) -> set[str]:
    """An addition to the headers only adds to these."""
    return {*macros(headers), *names(headers), *layouts(headers)}
