"""A few of ONNX's node tests, through the runner with which `./dev onnx` runs them all."""

import copy

import node_cases
import node_tests
from harness import HALYARD

# Each case, the module of ONNX that defines it, and its verdict.
SAMPLE = {
    "test_basic_conv_with_padding": ("conv", "passed"),
    "test_det_2d": ("det", "refused"),
    "test_matmulinteger": ("matmulinteger", "passed"),
    "test_reshape_negative_dim": ("reshape", "passed"),
}


def test_each_verdict_is_reached_and_only_good_ones_are_kept(tmp_path, capsys):
    generated = {case.name: case for case in node_cases.generate(x for x, _ in SAMPLE.values())}
    wrong = copy.copy(generated["test_matmulinteger"])
    inputs, (result,) = node_cases.arrays(wrong)
    wrong.name, wrong.data_sets = "off_by_one", [(inputs, [result + 1])]
    cases = [wrong, *(generated[name] for name in SAMPLE)]
    expected = {"off_by_one": "wrong", **{name: verdict for name, (_, verdict) in SAMPLE.items()}}
    for _ in range(2):
        records = node_tests.run(HALYARD, "local-task", cases, tmp_path)
        assert {name: record["verdict"] for name, record in records.items()} == expected
        assert "off_by_one WRONG: Arrays are not equal" in capsys.readouterr().out
