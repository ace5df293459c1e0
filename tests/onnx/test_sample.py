"""A few of ONNX's node tests, which must pass with both runtimes. `./dev onnx` runs them all."""

import node_cases
import node_tests
import pytest
from harness import HALYARD, need_vulkan

# Each case, and the module of ONNX that defines it.
SAMPLE = {
    "test_add_int8": "add",
    "test_basic_conv_with_padding": "conv",
    "test_concat_3d_axis_1": "concat",
    "test_gather_0": "gather",
    "test_greater_bcast": "greater",
    "test_matmul_3d": "matmul",
    "test_reshape_negative_dim": "reshape",
    "test_softmax_axis_1": "softmax",
    "test_split_equal_parts_2d": "split",
    "test_transpose_default": "transpose",
    "test_where_long_example": "where",
    "test_xor3d": "xor",
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("onnx")


@pytest.fixture(scope="module")
def cases(cache):
    generated = {case.name: case for case in node_cases.generate(SAMPLE.values())}
    return [node_cases.save(generated[name], cache / "cases") for name in SAMPLE]


@pytest.mark.parametrize("device", ["local-task", "vulkan"])
def test_the_sample_passes_with_both(device, cases, cache):
    if device == "vulkan":
        need_vulkan()
    results = node_tests.compare(HALYARD, device, cases, cache)
    assert list(results) == [(case, None, None) for case in cases]


def test_a_wrong_result_fails_the_run(cases, cache, tmp_path, capsys):
    wrong = tmp_path / "halyard"
    wrong.write_text(f'#!/bin/bash\nexec "{HALYARD}" "${{@/input_1.bin/input_0.bin}}"\n')
    wrong.chmod(0o755)
    assert not node_tests.report(wrong, "local-task", [cases[0], cases[1]], cache)
    assert "test_add_int8 FAILS ONLY WITH HALYARD: Arrays are not equal" in capsys.readouterr().out
