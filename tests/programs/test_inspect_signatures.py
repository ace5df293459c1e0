"""The inputs and results that `halyard inspect` shows for each function."""

import json

from harness import HALYARD, run, succeeded
from programs import PROGRAMS


def inspect(program, *flags):
    return succeeded(run(HALYARD, "inspect", PROGRAMS / f"{program}.vmfb", *flags))


def functions_of(program):
    return {each["name"]: each for each in json.loads(inspect(program, "--json"))["functions"]}


def test_json_has_the_name_type_and_shape_of_each_value():
    twice = functions_of("inputs")["twice"]
    vector = {"kind": "tensor", "type": "tensor<?xf32>", "element": "f32", "shape": [None]}
    only_read = {"written": "no", "storage_for": None}
    assert twice["inputs"] == [{"name": "input0", **vector, **only_read}]
    assert twice["results"] == [{"name": "output0", **vector}]


def test_json_says_which_inputs_are_written():
    functions = functions_of("inputs")
    matrix, storage = functions["square_into"]["inputs"]
    assert (matrix["shape"], matrix["written"], matrix["storage_for"]) == ([2, 2], "no", None)
    assert (storage["written"], storage["storage_for"]) == ("yes", 0)
    # The compiled code works in place, but on a copy.
    [sorted_in_place] = functions["sort"]["inputs"]
    assert sorted_in_place["written"] == "no"


def test_the_text_has_a_line_for_each_value():
    lines = inspect("inputs").splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("  @square_into("))
    assert lines[start + 1 : start + 4] == [
        "    input   input0: tensor<2x2xf32>, not written",
        "    input   input1: tensor<2x2xf32>, written, holds result 0",
        "    result  output0: tensor<2x2xf32>",
    ]
