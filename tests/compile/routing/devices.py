"""Compiles for local-task as if it offered less than it does, and runs the result on it."""

import os
import re
import subprocess
from dataclasses import replace
from functools import cache

from halyard_compile import description, step
from halyard_compile.request import Request


@cache
def local_task():
    command = [
        f"{os.environ['HALYARD_TEST_BUILD']}/bin/halyard",
        "devices",
        "--describe=local-task",
    ]
    return description.from_json(subprocess.run(command, capture_output=True, check=True).stdout)


def only_matmul(layouts, variants=(), **limits):
    """A device with a matrix multiply of f32 that has no ending."""
    operand = {"types": ["f32"], "layouts": layouts}
    operands = dict.fromkeys(("result", "input", "weight"), operand)
    offer = {"kind": "matmul", "operands": operands, "variants": variants, **limits}
    return replace(local_task(), operations=[offer])


def compile_for(device, source, **options):
    """Returns the program's path and the explanation."""
    output = source.with_suffix(".vmfb")
    request = Request(source, output, device, source.parent, check=False, **options)
    outcome = step.compile_model(request)
    assert "routed" in outcome.recipe, "\n".join(outcome.explanation)
    return output, outcome.explanation


def operations(explanation, name=""):
    """The routed operations whose node's name matches, each without its shape."""
    pattern = rf".*{name}.*: (\w+) giving \S+( \(.*\))? runs as an operation of .*"
    found = (re.fullmatch(pattern, line) for line in explanation)
    return sorted(each[1] + (each[2] or "") for each in found if each)
