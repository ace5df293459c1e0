"""What a guarded program does with sizes and indices that are good, and with ones that are not."""

import functools
import sys
from pathlib import Path

import halyard
import numpy as np
import pytest
from harness import HALYARD, device_uris, missing, run, succeeded
from numpy.testing import assert_array_equal

HERE = Path(__file__).parent
TABLE = np.arange(10, dtype=np.float32).reshape(5, 2)


@functools.cache
def load(name, device):
    if device == "vulkan" and "vulkan://0" not in device_uris():
        missing("the Vulkan driver and a Vulkan device")
    return halyard.load(HERE / name, device=device, check=False)


@pytest.fixture(params=["local-task", "vulkan"])
def device(request):
    return request.param


@pytest.fixture
def program(device):
    return load("guarded.mlir", device).fork()


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("name", "good", "expected", "bad", "message"),
    [
        (
            "add",
            [(3,), (3,)],
            [2, 2, 2],
            [(3,), (2,)],
            'axis 0 of b must equal axis 0 of a, for the operands of node "sum";'
            " a is 3xf32, b is 2xf32",
        ),
        ("multiply", [(2, 3), (3, 2)], 3, [(2, 3), (4, 2)], "axis 0 of input1 must equal axis 1"),
        ("join", [(1, 3), (1, 3)], 1, [(1, 3), (1, 4)], "input0 is 1x3xf32, input1 is 1x4xf32"),
        ("pairs", [(6,)], 1, [(5,)], "the new shape of .* cannot fit axis 0 of input0"),
        ("four", [(4,)], 1, [(3,)], "input0 is 3xf32"),
        ("sliced_positions", [(4,)], [2, 3, 4, 5], [(5,)], "axis 0 of input0 must be at most 4"),
        ("counted_positions", [(4,)], [1, 2, 3, 4], [(5,)], "axis 0 of input0 must be at most 4"),
        ("window", [(3,)], [6], [(2,)], "axis 0 of input0 must be at least 3, for the window"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(program, name, good, expected, bad, message):
    with pytest.raises(halyard.Error, match=message):
        program[name](*(ones(*shape) for shape in bad))
    assert_array_equal(program[name](*(ones(*shape) for shape in good)), expected)


def test_a_branch_that_is_not_taken_ties_nothing(program):
    assert_array_equal(program.maybe_add(0, ones(3), ones(2)), ones(3))
    with pytest.raises(halyard.InvalidArgumentError, match="must equal"):
        program.maybe_add(1, ones(3), ones(2))


@pytest.mark.parametrize("bad", [5, -1, 2**32 + 1, -(2**63)])
def test_an_index_out_of_range_is_an_error(program, bad):
    message = 'an index from ids is out of range for a size of 5, in node "lookup"'
    with pytest.raises(halyard.OutOfRangeError, match=message):
        program.embed(TABLE, np.array([0, bad, 4]))
    with pytest.raises(halyard.OutOfRangeError, match=message):
        program.embed.call_async(TABLE, np.array([1] * 1000 + [bad])).result()
    assert_array_equal(program.embed.call_async(TABLE, np.array([4, 0])).result(), TABLE[[4, 0]])


def test_an_index_that_is_not_read_is_no_error(program):
    ids = np.full((200, 100), -7, np.int32)
    ids[199, 99] = 4
    assert np.asarray(program.pick(ones(5), ids)).sum() == 1
    ids[199, 99] = 5
    with pytest.raises(halyard.OutOfRangeError):
        program.pick(ones(5), ids)


def test_integer_division_never_traps(program):
    least = np.array([-(2**31), 7], np.int32)
    assert_array_equal(program.divide(least, np.array([-1, -2], np.int32)), [-(2**31), -3])
    with pytest.raises(halyard.InvalidArgumentError, match='from input1 is zero, in node "quot'):
        program.divide(least, np.array([1, 0], np.int32))


def test_a_refused_call_changes_no_state(program):
    program.put(np.array([[0, 3], [1, 3]]), ones(2))
    program.put_at(0, 2 * ones(1, 2))
    for at in ([[0, 2], [0, 4]], [[2, 0], [1, 1]]):
        with pytest.raises(halyard.OutOfRangeError, match='node "append"'):
            program.put(np.array(at), ones(2))
    for position in (3, -1, 2**63 - 1):
        with pytest.raises(halyard.OutOfRangeError, match="position must be at"):
            program.put_at(position, ones(1, 2))
    cache, calls = program.state()
    assert_array_equal(cache, [[2, 2, 0, 1], [0, 0, 0, 1]])
    assert_array_equal(calls, [2])


def test_stablehlo_clamps_and_drops(device):
    program, at = load("clamped.mlir", device), np.array([[-3], [2], [4]], np.int32)
    assert_array_equal(program.gather(TABLE[:4], at), TABLE[[0, 2, 3]])
    assert_array_equal(
        program.scatter(0 * ones(4, 2), at, TABLE[:3]), [[0, 0], [0, 0], [2, 3], [0, 0]]
    )
    assert_array_equal(program.update(0 * ones(4), np.array(9, np.int32), ones(2)), [0, 0, 1, 1])


def test_a_portable_program_is_guarded_in_irees_runtime():
    peer = Path(sys.executable).with_name("iree-run-module")
    if not peer.exists():
        missing("IREE's runtime")
    assert (
        run(HALYARD, "compile", HERE / "guarded.mlir", "--portable", "-o", "p.vmfb").returncode == 0
    )
    embed = [peer, "--module=p.vmfb", "--function=embed", "--input=5x2xf32=7"]
    assert "1x2xf32=[7 7]" in succeeded(run(*embed, "--input=1xi64=4"))
    refused = run(*embed, "--input=1xi64=5")
    assert refused.returncode > 0 and "an index from ids is out of range" in refused.stderr
