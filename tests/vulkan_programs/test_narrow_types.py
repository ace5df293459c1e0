"""Types of fewer than 32 bits, compiled for a target that lacks them."""

import halyard
import numpy as np
import pytest
from programs import HERE, advised_flags, compile_program, has, integers, load, refusal_of

F32, F16 = integers((7, 7), np.float32), integers((7, 7), np.float16)
FIVE, WIDE = integers((5, 5), np.float32), integers((8, 64), np.float16)
A, B = (integers(20, np.int8, seed, 128) for seed in (1, 2))
SHORTS, LONGS = integers(20, np.int16, limit=2**15), integers(20, np.int64, limit=2**31)
BYTES, FLOATS = integers(1024, np.int8, limit=128), integers(1024, np.float32)
BYTE_ROWS = BYTES[:128].reshape(2, 64)
TABLE, ROWS = np.arange(20, dtype=np.float16), np.int32([3, 0, 7, 1])
OVERRUN = "would reach byte"

# For each function that the compiler gets wrong: its inputs, its results, and the refusal's words.
WRONG = {
    "half_sum": ([np.float16([1, 2, 3, 4])], [[2, 4, 6, 8]], "uses f16"),
    "half_operand": ([F16], [F16], "uses f16"),
    "half_slice": ([WIDE], [WIDE[:, :32]], OVERRUN),
    "half_result": ([F32], [F32 @ F32], OVERRUN),
    "half_among_results": ([FIVE, F16], [FIVE @ FIVE, FIVE * FIVE], "uses f16"),
    "half_weight": ([FIVE], [FIVE @ FIVE + np.eye(5)], OVERRUN),
    "half_intermediate": ([F32], [2 * F32 @ F32 + F32], OVERRUN),
    "half_table": ([TABLE, ROWS], [ROWS], "uses f16"),
    "byte_vectors": ([BYTES], [BYTES * BYTES], "uses i8"),
    "brain_vectors": ([FLOATS], [FLOATS], "uses bf16"),
    "truth_vectors": ([FLOATS], [FLOATS < 0], "uses i1"),
    "byte_overflow": ([A, B], [np.maximum(A + B, B)], "uses i8"),
    "short_shift": ([SHORTS], [SHORTS.view(np.uint16) >> 2], "uses i16"),
}
RIGHT = {
    "byte_arithmetic": ([A, B], [(np.fmod(np.maximum(A, B), 7) * A).astype(int) ** 2]),
    "byte_reduction": ([BYTE_ROWS], [BYTE_ROWS.max(1)]),
    "brain_elements": ([FLOATS[:20]], [FLOATS[:20]]),
    "long_product": ([LONGS], [LONGS * LONGS]),
    "passes_f16_along": ([F16, F32], [F16, 2 * F32]),
}


def check(program, name, inputs, expected):
    results = program[name](*inputs)
    for result, wanted in zip(results if len(expected) > 1 else [results], expected, strict=True):
        np.testing.assert_array_equal(result, wanted, name)


@pytest.fixture(scope="module", params=["narrow_types", "narrow_types_stripped"])
def program(request, device):
    return load(request.param, device)


@pytest.mark.parametrize("name", WRONG)
def test_a_function_that_would_be_wrong_is_refused(program, name):
    inputs, _, words = WRONG[name]
    assert words in refusal_of(program[name], *inputs)


@pytest.mark.parametrize("name", RIGHT)
def test_the_other_functions_of_the_file_run(program, name):
    check(program, name, *RIGHT[name])


def test_the_advised_flags_give_right_results(device, tmp_path):
    message = refusal_of(load("narrow_types", device).half_weight, FIVE)
    source, output = HERE / "narrow_types.mlir", tmp_path / "advised.vmfb"
    if has(device, "shaderFloat16"):
        program = halyard.load(compile_program(source, advised_flags(message), output), device)
        for name, (inputs, expected, *_) in (WRONG | RIGHT).items():
            check(program, name, inputs, expected)
    else:
        promote = "--iree-input-promote-f16-to-f32"
        assert "lacks shaderFloat16" in message and promote in message
        flags = ["--iree-hal-target-device=vulkan", promote]
        program = halyard.load(compile_program(source, flags, output), device)
        for name in "half_weight", "half_intermediate":
            check(program, name, *WRONG[name][:2])
