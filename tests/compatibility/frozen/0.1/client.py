"""An application that was written for 0.1.

It runs in a folder that holds the frozen plugins and programs, compiled.
"""

import asyncio
from pathlib import Path

import halyard
import numpy as np

PATIENCE = 120
NAMES = """
AbortedError Buffer Call CancelledError Channel Collective CommandBuffer CommandRecorder
DeadlineExceededError Device DeviceInfo DeviceLostError DriverInfo Error Executable
FailedPreconditionError Fence FenceDescriptor File Function HeapInfo InternalError
InvalidArgumentError IoError Kernel Launch Layer Limits List LoopBridge Mapping MemoryStatistics
Module NotFoundError NpySink Opaque OutOfMemoryError OutOfRangeError Parameter Parameters Program
Queue QueueInfo QueueStatistics Range Scope Semaphore Tensor UnavailableError UnsupportedError
aligned_empty list_drivers load load_layer open_channel open_device open_devices print_trace
set_log_level
"""


def floats_of(buffer):
    return np.frombuffer(buffer.read(), np.float32).tolist()


def error_of(function, *arguments):
    try:
        function(*arguments)
    except halyard.Error as error:
        return error
    raise AssertionError(f"{function} raised nothing")


def descriptions(device):
    for name in NAMES.split():
        assert name in halyard.__all__ and hasattr(halyard, name), name
    info = device.info
    assert info.driver == "local-task" and info.queues[0].dispatch and info.heaps[0].mappable
    assert info.limits.max_bindings >= 3
    (driver,) = [each for each in halyard.list_drivers() if each.name == "local-task"]
    assert driver.devices[0].uuid == info.uuid


def errors(device):
    unknown = error_of(halyard.open_device, "no-such-driver")
    assert isinstance(unknown, halyard.NotFoundError) and isinstance(unknown, LookupError)
    gate = device.create_semaphore(0)
    late = error_of(lambda: gate.wait(1, timeout=0))
    assert isinstance(late, halyard.DeadlineExceededError) and isinstance(late, TimeoutError)
    gate.fail("given up")
    assert error_of(gate.at(1).wait, PATIENCE).cause == "given up"


def queues(device):
    queue = device.queue()
    saxpy = device.load_executable("saxpy.so").kernel("main")
    assert (saxpy.binding_count, saxpy.constant_count) == (3, 2)
    x, out = device.upload(np.float32([1, 2, 3, 4])), device.allocate(16, mappable=True)

    gate = halyard.Semaphore(initial=0)
    y, allocated = queue.allocate(16, wait=gate.at(1))
    filled = queue.fill(y, np.float32(10), wait=allocated)
    ran = queue.dispatch(saxpy, 1, [x, y, out], constants=[2.0, 4], wait=[filled])
    freed = queue.free(y, wait=queue.copy(x.range(12), out.range(0, length=4), wait=ran))
    assert not freed.query()
    gate.signal(1)
    freed.wait(timeout=PATIENCE)
    assert floats_of(out) == [4, 14, 16, 18]
    assert device.memory_statistics().used >= 32

    slot = halyard.Range.of_slot(0, 0, 16)
    recorder = device.record().update(slot, np.ones(4, np.float32)).barrier()
    commands = recorder.dispatch(saxpy, (1, 1, 1), [x, slot, out], [3.0, 4]).finish()
    with halyard.Scope("commands"):
        queue.execute(commands, binding_table=[device.allocate(16)]).wait(PATIENCE)
    assert floats_of(out) == [4, 7, 10, 13]

    queue.write(out, halyard.File.open("client.bin", mode="create"), 0).wait(PATIENCE)
    assert np.fromfile("client.bin", np.float32).tolist() == [4, 7, 10, 13]


def channels(device):
    channel = halyard.open_channel(device, name="client", timeout=PATIENCE)
    assert (channel.rank, channel.count) == (0, 1)
    send, receive = device.upload(np.float32([1, 2])), device.upload(np.float32([9, 9]))
    total = halyard.Collective.all_reduce("sum", "f32", send=send, receive=receive)
    device.queue().collective(channel, total).wait(PATIENCE)
    assert floats_of(receive) == [1, 2]


def plugins(_):
    with (
        halyard.load_layer("tally?file=tally.txt", driver_path=["."]),
        halyard.open_device("template", driver_path=["."]) as device,
    ):
        buffer = device.allocate(8)
        device.queue().fill(buffer, np.float32(5)).wait(PATIENCE)
    assert Path("tally.txt").read_text() == "1\n"


def programs(device):
    scale = halyard.load("scale.vmfb", device=device)["scale"]
    rows = halyard.aligned_empty((1, 3), np.float32)
    tensor = device.tensor(rows, copy=False)
    rows[:] = 1, 2, 3
    result = scale(tensor)
    assert result.shape == (1, 3) and result.dtype == np.float32
    assert np.from_dlpack(result).tolist() == [[1, 20, 300]]

    async def call_twice():
        calls = asyncio.gather(*(scale.call_async(rows * n) for n in (1, 2)))
        results = await asyncio.wait_for(calls, PATIENCE)
        gate = device.create_semaphore()
        with halyard.LoopBridge(asyncio.get_running_loop()) as bridge:
            future = bridge.on_semaphore(gate, 1, "there")
            await device.queue().barrier(signal=gate.at(1))
            assert await future == "there"
        return [np.asarray(each).item(2) for each in results]

    assert asyncio.run(call_twice()) == [300, 600]

    native = halyard.Module.open_native("./sample_module.so", options={"first": "7"})
    program = halyard.load(halyard.Module.open("uses_module.vmfb"), device, dependencies=[native])
    assert program["tickets"]() == (7, 8)
    weights = halyard.Parameters.from_arrays({"bias": np.float32([1, 2])})
    assert list(weights) == ["bias"] and weights["bias"].size == 8


with halyard.open_device("local-task") as opened:
    for part in (descriptions, errors, queues, channels, plugins, programs):
        part(opened)
print("all results are right")
