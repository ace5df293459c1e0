"""One program for many callers: names, threads, forks, chains and donations."""

import concurrent.futures

import halyard
import numpy as np
import pytest
from harness import BUILD, PATIENCE
from support import FOUR, PROGRAMS, opened, tour, values

ODD_NAME = "input.1: (a, %b>"
each_build = pytest.mark.parametrize("build", ["", "_fences", "_vulkan"])


def loaded(name, build=""):
    device = opened("vulkan" if build == "_vulkan" else "local-task")
    return halyard.load(PROGRAMS / f"{name}{build}.vmfb", device)


def test_a_signature_is_structured():
    program = loaded("serving")
    (rows,), (shifted,) = program.shift.inputs, program.shift.results
    assert (rows.name, rows.kind, rows.type) == ("rows", "tensor", "tensor<?xf32>")
    assert (rows.dtype, rows.shape, rows.written) == (np.float32, (None,), False)
    assert (shifted.name, shifted.shape) == ("shifted", (None,))
    out = program.add_into.inputs[2]
    assert (out.kind, out.dtype, out.written, out.storage_for) == ("buffer", None, True, 0)
    assert program.stamp.inputs[0].copied


def test_inputs_go_by_name():
    scale, zeros = loaded("serving").scale, np.zeros(4, np.float32)
    assert values(scale(wait=zeros, **{ODD_NAME: FOUR})) == [1, 4, 9, 16]
    assert values(scale(FOUR, wait=FOUR)) == [0, 2, 6, 12]
    reached = halyard.Semaphore(1).at(1)
    call = scale.call_async(*scale.bind(FOUR, wait=zeros), wait=reached)
    assert values(call.result(PATIENCE)) == [1, 4, 9, 16]


@pytest.mark.parametrize(
    ("mistake", "phrase"),
    [
        (lambda p: p.shift(row=FOUR), "no input named 'row'; its inputs are 'rows'"),
        (lambda p: p.shift(FOUR, rows=FOUR), "'rows' was given both by position and by name"),
        (lambda p: p.both(input1=1), "no value was given for 'input0'"),
        (lambda p: p.shift(FOUR, FOUR, rows=FOUR), "given 2 by position"),
        (lambda p: p.scale.call_async(FOUR, wait=FOUR), "`wait` is the fence"),
        (lambda p: tour().numbers.call_async(1, 2, 3).tensors(), "result 0"),
    ],
)
def test_a_wrong_name_is_explained(mistake, phrase):
    with pytest.raises(halyard.InvalidArgumentError, match=phrase):
        mistake(loaded("serving"))


@each_build
def test_threads_share_a_stateless_program(build):
    program = loaded("serving", build)
    assert program.stateless and program.shift.stateless

    def last(length):
        return values(program.shift(np.ones(length, np.float32)))[-1]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(last, range(1, 65), timeout=PATIENCE)) == list(range(1, 65))


@each_build
def test_a_fork_has_its_own_state_and_the_same_weights(build):
    program, ones = loaded("session", build), np.ones(2, np.float32)
    assert not program.stateless and program.weigh.stateless and not program.row.stateless
    program.step.call_async(ones)
    forks = [program.fork() for _ in range(4)]
    for steps, fork in enumerate(forks):
        for _ in range(steps):
            fork.step(ones)
    assert [values(fork.row()) for fork in forks] == [[1, 2], [2, 4], [3, 6], [4, 8]]
    assert (values(program.row()), program.count()) == ([1, 2], 1)
    assert program.devices[0].memory_statistics().used < 1.1 * (1 << 20)


@pytest.mark.parametrize("file", ["weights_cpu", "gathered_cpu"])
def test_a_fork_shares_parameters_but_not_a_variable_that_started_as_one(file):
    model = {
        "layer.0.weight": np.ones((3, 5), np.float32),
        "layer.0.bias": np.zeros(5, np.float32),
        "codes": np.zeros(7, np.int8),
        "table": np.zeros((512, 1024), np.int32),
    }
    rest = {"step": np.ones(5, np.float32), "total": np.zeros(5, np.float32)}
    arrays = halyard.Parameters.from_arrays
    program = halyard.load(
        PROGRAMS / f"{file}.vmfb", parameters={"model": arrays(model), "": arrays(rest)}
    )
    before = program.devices[0].memory_statistics().used
    fork = program.fork()
    assert program.devices[0].memory_statistics().used < before + (1 << 20)
    assert [values(each.main()[1])[0] for each in (program, program, fork)] == [1, 2, 1]


def test_a_native_module_with_state_is_not_forked():
    module = BUILD / "plugins/sample_module.so"
    program = halyard.load(PROGRAMS / "uses_module.vmfb", dependencies=module)
    assert not program.tickets.stateless
    with pytest.raises(halyard.UnsupportedError, match=r"native module \w+ has state"):
        program.fork()


@each_build
def test_a_chain_is_made_before_it_runs(build):
    program, gate = loaded("serving", build), halyard.Semaphore()
    x = program.shift.call_async(FOUR, wait=gate.at(1)).tensors()
    for _ in range(9):
        x = program.shift.call_async(rows=x).tensors()
    scaled = program.scale.call_async(x, FOUR).tensors()
    other = halyard.open_device("local-sync")
    moved = scaled.to(other)
    assert (moved.shape, moved.dtype, moved.device) == ((4,), np.float32, other)
    assert x.device == program.devices[0] and not x.fence.query()
    gate.signal(1)
    assert x.shape == (4,) and values(x) == [1, 12, 23, 34]
    assert values(moved) == [0, 22, 66, 132]


def test_a_call_as_an_input_is_pointed_to_its_tensors():
    shift = loaded("serving").shift
    call = shift.call_async(FOUR)
    with pytest.raises(TypeError, match=r"pass call\.tensors\(\)"):
        shift(call)
    assert values(shift(call.tensors())) == [1, 4, 7, 10]


def test_a_failure_reaches_whoever_reads_the_end_of_a_chain():
    shift, gate = loaded("serving").shift, halyard.Semaphore()
    x = shift.call_async(shift.call_async(FOUR, wait=gate.at(1)).tensors()).tensors()
    gate.fail(halyard.IoError("the input never came"))
    for use in values, shift, len:
        with pytest.raises(halyard.IoError, match="never came"):
            use(x)
    assert "never came" in repr(x)


def test_a_donated_tensor_cannot_be_used_again():
    program = loaded("serving")
    x = program.shift(FOUR)
    address = np.asarray(x).ctypes.data
    assert (x.nbytes, x[1]) == (16, 3)
    y = program.stamp(x.donate(), np.float32([8, 9]))
    assert values(y) == [8, 9, 5, 7] and np.asarray(y).ctypes.data == address
    for use in values, program.shift, lambda tensor: tensor.range:
        with pytest.raises(halyard.FailedPreconditionError, match="was donated"):
            use(x)


def test_a_donation_changes_no_array():
    program = loaded("serving")
    result = program.shift(FOUR)
    view = np.asarray(result)
    array = halyard.aligned_empty(4, np.float32)
    array[:] = FOUR
    for tensor in result, program.devices[0].tensor(array, copy=False):
        assert values(program.stamp(tensor.donate(), np.float32([8, 9])))[:2] == [8, 9]
    assert view.tolist() == [1, 3, 5, 7] and array.tolist() == [1, 2, 3, 4]


def stamp_donated(program, tensor):
    assert values(program.stamp(tensor.donate(), np.float32([8, 9])))[:2] == [8, 9]


def test_a_donation_changes_no_array_over_the_same_result():
    program = loaded("serving")
    call = program.shift.call_async(FOUR)
    view = np.asarray(call.result(PATIENCE))
    stamp_donated(program, call.tensors())
    assert view.tolist() == [1, 3, 5, 7]


def test_a_donation_changes_nothing_that_waiting_work_will_read():
    program, gate = loaded("serving"), halyard.Semaphore()
    device = program.devices[0]
    reshaped, queued, target = (device.tensor(FOUR) for _ in range(3))
    view = halyard.Tensor(reshaped, np.float32, [2])
    reader = program.shift.call_async(view, wait=gate.at(1))
    del view
    copied = device.queue().copy(queued, target, wait=gate.at(1))
    stamp_donated(program, reshaped)
    stamp_donated(program, queued)
    gate.signal(1)
    copied.wait(PATIENCE)
    assert values(reader.result(PATIENCE)) == [1, 3] and values(target) == [1, 2, 3, 4]


def test_a_queue_waits_for_a_pending_tensor_in_place_of_the_host():
    program, gate = loaded("serving", "_fences"), halyard.Semaphore()
    device = program.devices[0]
    zeros, target = (device.tensor(np.zeros(4, np.float32)) for _ in range(2))
    pending = program.scale.call_async(FOUR, zeros, wait=gate.at(1)).tensors()
    copied = device.queue().copy(pending, target)
    assert not copied.query()
    gate.signal(1)
    copied.wait(PATIENCE)
    assert values(target) == [1, 4, 9, 16]
