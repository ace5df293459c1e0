"""Kernels that take their buffers through a table of addresses."""

import numpy as np
from programs import (
    OPERATIONS,
    check_runs_or_is_refused_with_cause,
    has,
    integers,
    load,
    path_of,
    refusal_of,
)


def test_they_run_on_a_device_with_addresses_and_64_bit_integers(device):
    lacking = [name for name in ("bufferDeviceAddress", "shaderInt64") if not has(device, name)]
    if lacking:
        assert f"lacks {' and '.join(lacking)}," in refusal_of(load, "addresses", device)
        return
    program = load("addresses", device)
    for name in OPERATIONS:
        check_runs_or_is_refused_with_cause(device, path_of("addresses"), program, name)


def test_a_program_with_both_kinds_takes_the_one_that_the_device_runs(device):
    x = integers(301, np.float32)
    np.testing.assert_array_equal(load("in_place", device).twice(x), 2 * x)


def test_an_input_that_a_kernel_writes_is_protected(device):
    program = load("in_place", device)
    x = program.twice(np.float32([4, 1, 3, 2]))
    assert program.sort(x).tolist() == [2, 4, 6, 8]
    assert x.tolist() == [8, 2, 6, 4]


def test_a_kernel_that_would_overrun_its_buffers_is_refused(device):
    message = refusal_of(load("in_place", device).half_slice, integers((8, 64), np.float16))
    assert "would reach byte" in message and "which has 1024" in message
