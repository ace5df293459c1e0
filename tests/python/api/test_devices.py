"""Devices, buffers, kernels, command buffers and files."""

import dataclasses
import json
import os
import pickle
import select
import shutil
from pathlib import Path

import halyard
import numpy as np
import pytest
from harness import BUILD, HALYARD, PATIENCE, kernel_file, run, succeeded
from support import FOUR, each_device, opened


def floats(buffer):
    return np.frombuffer(buffer.read(), np.float32).tolist()


def saxpy(device):
    return device.load_executable(kernel_file(device.info.driver, "saxpy")).kernel()


def test_descriptions_agree_with_the_command():
    listed = json.loads(succeeded(run(HALYARD, "devices", "--json")))["drivers"]
    drivers = halyard.list_drivers()
    assert [each.name for each in drivers] == [each["name"] for each in listed]
    for driver, expected in zip(drivers, listed, strict=True):
        for device, shown in zip(driver.devices, expected["devices"], strict=True):
            fields = json.loads(json.dumps(dataclasses.asdict(device)))
            for name in ("uri", "name", "uuid", "kind", "formats", "limits"):
                assert fields[name] == shown[name], name


def test_a_vendors_driver_is_found(monkeypatch):
    shutil.copy(BUILD / "plugins/template/libhalyard_driver_template.so", ".")
    with pytest.raises(halyard.NotFoundError, match="no driver 'template'"):
        halyard.open_device("template")
    assert halyard.open_device("template", driver_path=[Path.cwd()]).info.driver == "template"
    monkeypatch.setenv("HALYARD_DRIVER_PATH", str(Path.cwd()))
    assert "template" in [driver.name for driver in halyard.list_drivers()]


@each_device
def test_a_kernel_runs(uri):
    with opened(uri) as device:
        x, out = device.upload(FOUR), device.allocate(16)
        gate, done = device.create_semaphore(), device.create_semaphore(4)
        fence = device.queue().dispatch(
            saxpy(device), 1, [x, x, out], [np.float32(2.5), 4], wait=gate.at(1), signal=done.at(5)
        )
        assert not fence.query()
        gate.signal(1)
        done.wait(5, PATIENCE)
        assert floats(out) == [3.5, 7, 10.5, 14]
    with pytest.raises(halyard.FailedPreconditionError, match="closed"):
        device.allocate(1)


@each_device
def test_a_command_buffer_runs_on_two_tables(uri):
    device = opened(uri)
    x, grid = device.allocate(16), device.upload(np.ones(3, np.uint32))
    out = halyard.Range.of_slot(0, 0, 16)
    recorder = device.record().update(x, FOUR).fill(out, 1.0).barrier()
    commands = recorder.dispatch_indirect(saxpy(device), grid, [x, x, out], [2.0, 2]).finish()
    assert commands.slot_count == 1
    for buffer in device.allocate(16), device.allocate(16):
        device.queue().execute(commands, [buffer]).wait(PATIENCE)
        assert floats(buffer) == [3, 6, 1, 1]


@each_device
def test_transfers_and_files(uri):
    device = opened(uri)
    queue = device.queue()
    buffer, ready = queue.allocate(8)
    ready = queue.fill(buffer, np.uint16(0x4241), wait=ready)
    ready = queue.update(buffer.range(1, 2), b"xy", wait=ready)
    ready = queue.copy(buffer.range(0, 3), buffer.range(5), wait=ready)
    ready = queue.write(buffer, halyard.File.open("bytes", "create"), 0, wait=ready)
    queue.free(buffer, wait=ready).wait(PATIENCE)
    assert Path("bytes").read_bytes() == b"AxyBAAxy"

    target, memory = device.allocate(3), bytearray(3)
    with Path("bytes").open("rb") as opened_file:
        file = halyard.File.from_descriptor(opened_file.fileno())
    ready = queue.read(file, 1, target)
    queue.write(target, halyard.File.from_memory(memory), 0, wait=ready).wait(PATIENCE)
    assert (file.size(), memory) == (8, b"xyB")


def test_kernels_take_a_grid_and_constants():
    device = halyard.open_device()
    executable = device.load_executable(kernel_file("local-task", "command_test").read_bytes())
    assert [kernel.name for kernel in executable.kernels] == ["copy", "copy_three", "arguments"]
    words = device.tensor(np.zeros(6, np.uint32))
    kernel = executable.kernel("arguments")
    device.queue().dispatch(kernel, (2, 3), [words], [-1, np.int64(7), 1.0]).wait(PATIENCE)
    assert np.asarray(words).tolist() == [2, 3, 1, 2**32 - 1, 7, 0x3F800000]


def test_host_memory_is_shared():
    device = halyard.open_device()
    array = halyard.aligned_empty(4, np.float32)
    device.queue().fill(device.import_host_memory(array), 7.0).wait(PATIENCE)
    assert array.tolist() == [7] * 4

    shared = device.allocate_shared("memfd", 4096)
    np.frombuffer(shared.map(), np.float32)[:4] = FOUR
    fd, _ = shared.export_memory("memfd")
    device.import_memory("memfd", fd, 4096).read_into(array)
    os.close(fd)
    assert array.tolist() == FOUR.tolist()


def test_semaphores_and_fences():
    first, second = halyard.Semaphore(), halyard.Semaphore(3)
    both = halyard.Fence([first.at(1), second.at(3)])
    descriptor = both.export_descriptor()
    assert not select.select([descriptor], [], [], 0)[0]
    with pytest.raises(TimeoutError, match="from 0 to 1"):
        both.wait(0.06)
    first.signal(1)
    assert first.query() == 1 and both.query() and select.select([descriptor], [], [], PATIENCE)[0]

    first.fail(halyard.DeadlineExceededError("the upstream was late"))
    with pytest.raises(halyard.DeadlineExceededError, match="the upstream was late"):
        halyard.Fence(first.at(2)).wait()
    second.fail(ValueError("bad \ud800"))
    with pytest.raises(halyard.AbortedError, match="ValueError: bad"):
        second.query()


def test_a_host_call_runs_in_order_and_may_fail():
    queue, gate, seen = halyard.open_device().queue(), halyard.Semaphore(), []
    first = queue.host_call(lambda: seen.append(gate.query()), wait=gate.at(1))
    second = queue.host_call(lambda: 1 / 0, wait=first)
    third = queue.barrier(wait=second)
    gate.signal(1)
    with pytest.raises(halyard.AbortedError, match="ZeroDivisionError"):
        third.wait(PATIENCE)
    assert seen == [1]


def test_an_error_has_its_chain_and_its_cause():
    with pytest.raises(halyard.Error) as caught:
        halyard.open_device().load_executable(os.fsdecode(b"missing\xff.so"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert "missing\\xff.so" in str(error) and str(error).endswith(": " + error.cause)


@pytest.mark.parametrize(
    ("mistake", "kind", "phrase"),
    [
        (lambda d, b: b.read(8, 2**60), halyard.OutOfRangeError, "outside a buffer of 16"),
        (lambda d, b: b.read(17), halyard.OutOfRangeError, "outside"),
        (lambda d, b: b.read_into(b"1234"), halyard.InvalidArgumentError, "read-only"),
        (lambda d, b: b.read_into(FOUR.copy()[::2]), ValueError, "C-contiguous"),
        (lambda d, b: b.read_into([0]), ValueError, "no memory to use in place"),
        (lambda d, b: d.upload("text"), TypeError, "array of numbers"),
        (lambda d, b: d.upload(np.array([None])), TypeError, "array of numbers"),
        (lambda d, b: d.allocate(2**60), MemoryError, "bytes|iB"),
        (lambda d, b: d.queue().fill(b, 2**32), ValueError, "does not fit in 32 bits"),
        (lambda d, b: d.queue().fill(b, b"abc"), ValueError, "1, 2, 4 or 8 bytes"),
        (lambda d, b: d.queue().fill(FOUR, 0), TypeError, "a Buffer.*ndarray"),
        (lambda d, b: d.queue().barrier(wait=d.create_semaphore()), TypeError, r"at\(1\)"),
        (lambda d, b: d.queue().dispatch(saxpy(d), -1, []), ValueError, "a grid is"),
        (lambda d, b: d.queue(99).barrier(), halyard.Error, "queue"),
        (lambda d, b: d.record().fill(b.range(99), 0).finish(), halyard.OutOfRangeError, "99"),
        (lambda d, b: d.create_semaphore(2).signal(2), halyard.Error, "2"),
        (lambda d, b: halyard.Fence().wait(float("nan")), ValueError, "not a number"),
        (lambda d, b: halyard.File.open("x", "r"), ValueError, "not one of read, update"),
    ],
)
def test_a_mistake_is_named(mistake, kind, phrase):
    device = halyard.open_device()
    with pytest.raises(kind, match=phrase):
        mistake(device, device.allocate(16))
