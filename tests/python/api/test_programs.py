"""Loading programs and calling them."""

import concurrent.futures

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import PATIENCE
from support import FOUR, PROGRAMS, calls, each_device, tour, values


@each_device
def test_results_are_none_one_or_a_tuple(uri):
    program = tour(uri)
    # The first call goes to another thread, and later ones stay on this.
    for _ in range(3):
        doubled, middle, constant = program.several(FOUR)
        assert [*map(values, (doubled, middle, constant))] == [[2, 4, 6, 8], [4, 6], [7, -8, 9]]
    assert values(program.loop(doubled, np.int32(2))) == [6, 12, 18, 24]
    assert program.numbers(-1, 2**40, 3) == (3.0, 2**41, -1)
    assert calls().keep(np.zeros(16384, np.float32)) is None


def test_a_program_comes_from_a_path_bytes_or_a_module():
    path = PROGRAMS / "tour.vmfb"
    for source in str(path), path.read_bytes(), halyard.Module.open(path, "mmap"):
        program = halyard.load(source, "local-sync")
        assert values(program.accumulate(np.int32([1, 2]))) == [1, 2]
        assert values(program["accumulate"](np.int32([1, 2]))) == [3, 6]
    assert program.devices[0].info.driver == "local-sync"
    assert "matmul" in program.functions and "matmul" in dir(program)
    assert program.matmul.signature.startswith("@matmul(%input0: tensor<2x3xf32>)")


def test_buffers_objects_and_odd_types_pass():
    program = tour()
    storage = program.devices[0].allocate(16)
    program.into(FOUR, storage)
    assert storage.read() == (2 * FOUR).tobytes()
    assert program.same_buffer(storage).length == 16 and program.same_buffer(None) is None
    assert values(program.bf16(np.array([1, 2, 3], ml_dtypes.bfloat16))) == [1, 4, 9]
    other = calls()
    assert other.is_first(other.device()) == 1


def test_a_list_goes_in_and_out():
    tensor = halyard.open_device().tensor(FOUR)
    given = halyard.List([1, 2.5, None, tensor, halyard.List([7])])
    one, real, null, same, inner = calls().same_list(given).items()
    assert (one, real, null, values(same), inner.items()) == (1, 2.5, None, FOUR.tolist(), [7])


@pytest.mark.parametrize("file", ["tour.vmfb", "tour_fences.vmfb"])
def test_calls_wait_for_fences_and_chain(file):
    program, gate = halyard.load(PROGRAMS / file), halyard.Semaphore()
    first = program.loop.call_async(FOUR, 1, wait=gate.at(1))
    with pytest.raises(halyard.DeadlineExceededError):
        first.result(0)
    gate.signal(1)
    second = program.loop.call_async(first.pending_result(PATIENCE), 2, wait=first.fence)
    assert values(second.result(PATIENCE)) == values(second.result()) == [6, 12, 18, 24]


def test_threads_share_a_program():
    loop = tour().loop
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda times: values(loop(FOUR, times))[0], range(40), timeout=PATIENCE)
        assert values(loop(FOUR, 1))[0] == 2
        assert list(results) == list(range(1, 41))


@pytest.mark.parametrize(
    ("mistake", "kind", "phrase"),
    [
        (lambda p: p.loop(FOUR), halyard.InvalidArgumentError, "@loop.*takes 2 inputs"),
        (lambda p: p.loop([1.0] * 4, 1), halyard.InvalidArgumentError, "4xf64, but must be 4xf32"),
        (lambda p: p.loop(FOUR, 1.5), halyard.InvalidArgumentError, "input1 must be an int.*1.5"),
        (lambda p: p.loop(FOUR, FOUR), halyard.InvalidArgumentError, "input1 must be an int"),
        (lambda p: p.loop(FOUR, 2**40), halyard.InvalidArgumentError, "does not fit in an i32"),
        (lambda p: p.numbers(1, 2**70, 1), halyard.InvalidArgumentError, "at most 64 bits"),
        (lambda p: p.numbers(1, 1, "x"), halyard.InvalidArgumentError, "input2 must be a real"),
        (lambda p: p.loop({}, 1), TypeError, "array of numbers"),
        (lambda p: p.nothing, AttributeError, "no function .nothing., only dynamic"),
        (lambda p: p["nothing"], halyard.NotFoundError, "no function"),
        (lambda p: halyard.load("missing.vmfb"), halyard.Error, "missing.vmfb"),
        (lambda p: halyard.load(b"junk" * 9), halyard.InvalidArgumentError, "module"),
        (lambda p: tour(lead_device=1), halyard.OutOfRangeError, "the last is 0"),
        (lambda p: tour(debug_sink=False), TypeError, "callable or None"),
        (lambda p: tour(parameters={"w": FOUR}), TypeError, "Parameters.from_arrays"),
    ],
)
def test_a_mistake_is_named(mistake, kind, phrase):
    with pytest.raises(kind, match=phrase):
        mistake(tour())
