"""Awaiting fences, semaphores and calls."""

import asyncio
import gc
import os
import random
import threading
import weakref
from pathlib import Path

import halyard
import pytest
import uvloop
from harness import PATIENCE
from support import FOUR, opened, tour, values


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def loop(request):
    loop, complaints = request.param(), []
    loop.set_exception_handler(lambda _, context: complaints.append(context))
    yield loop
    loop.close()
    assert not complaints


def finish(loop, awaitable):
    return loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE))


def test_gather_takes_fences_semaphores_and_calls(loop):
    async def main():
        gate, queue, program = halyard.Semaphore(), opened("vulkan").queue(), tour()
        everything = asyncio.gather(
            queue.barrier(wait=gate.at(1)),
            gate.reached(1),
            program.loop.call_async(FOUR, 1, wait=gate.at(1)),
            asyncio.create_task(program.loop.call_async(FOUR, 2)),
        )
        await asyncio.sleep(0)
        assert not everything.done()
        threading.Thread(target=gate.signal, args=[1]).start()
        return await everything

    fence, reached, first, second = finish(loop, main())
    assert (fence, reached, values(first)[0], values(second)[0]) == (None, None, 2, 3)


def test_a_wait_that_times_out_is_forgotten_and_the_call_goes_on(loop):
    async def main():
        gate = halyard.Semaphore()
        call = tour().loop.call_async(FOUR, 1, wait=gate.at(1))
        for awaitable in gate.at(1), gate.reached(1), call:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(awaitable, 0.001)
        assert halyard._bridge._bridges[id(loop)].pending == 0
        gate.signal(1)
        again = await asyncio.gather(asyncio.wait_for(call, PATIENCE), asyncio.create_task(call))
        assert [*map(values, again)] == [[2, 4, 6, 8]] * 2
        return await call

    assert values(finish(loop, main())) == [2, 4, 6, 8]


def test_a_failure_is_raised_with_its_cause(loop):
    gate, bridge = halyard.Semaphore(1), halyard.LoopBridge(loop)
    early = bridge.on_semaphore(gate, 2, None)
    loop.call_soon(gate.fail, halyard.DeviceLostError("it fell off the bus"))
    for make in lambda: gate.reached(2), lambda: early, lambda: bridge.on_semaphore(gate, 2, None):
        with pytest.raises(halyard.DeviceLostError, match="it fell off the bus"):
            finish(loop, make())
    assert finish(loop, bridge.on_semaphore(gate, 1, "reached before")) == "reached before"


def test_one_bridge_serves_any_devices_and_stop_cancels_the_rest(loop):
    devices = [opened("local-task"), opened("vulkan")]
    semaphores = [device.create_semaphore(0) for device in devices]
    threads, bridge = threading.active_count(), halyard.LoopBridge(loop)
    futures = [bridge.on_semaphore(each, 1, each) for each in semaphores]
    late = bridge.on_semaphore(semaphores[0], 2, None)
    for device, semaphore in zip(devices, semaphores, strict=True):
        device.queue().barrier(signal=semaphore.at(1))
    assert finish(loop, asyncio.gather(*futures)) == semaphores
    assert threading.active_count() == threads and not late.done()
    bridge.stop()
    bridge.stop()
    assert late.cancelled() and bridge.pending == 0
    with pytest.raises(halyard.FailedPreconditionError, match="stopped"):
        bridge.on_semaphore(semaphores[0], 1, None)


def test_another_thread_may_stop_a_bridge(loop):
    bridge = halyard.LoopBridge(loop)
    future = bridge.on_semaphore(halyard.Semaphore(), 1, None)
    loop.call_soon(threading.Thread(target=bridge.stop).start)
    finish(loop, asyncio.wait([future]))
    assert future.cancelled()


def test_signals_race_with_cancellations(loop):
    count, chance = 2000, random.Random(1)
    semaphore, bridge = halyard.Semaphore(), halyard.LoopBridge(loop)
    futures = [bridge.on_semaphore(semaphore, number, number) for number in range(1, count + 1)]

    async def main():
        thread = threading.Thread(target=lambda: [*map(semaphore.signal, range(1, count + 1))])
        thread.start()
        for future in chance.sample(futures, count // 2):
            future.cancel()
            await asyncio.sleep(0)
        await asyncio.wait(futures)
        thread.join()

    finish(loop, main())
    assert all(each.cancelled() or each.result() == i for i, each in enumerate(futures, 1))
    assert bridge.pending == 0


def test_a_loop_may_close_with_waits_pending(loop):
    semaphore, bridge = halyard.Semaphore(), halyard.LoopBridge(loop)
    first, second = (bridge.on_semaphore(semaphore, payload, None) for payload in (1, 2))
    second.add_done_callback(print)
    loop.close()
    semaphore.signal(1)
    with pytest.raises(halyard.FailedPreconditionError, match="closed"):
        bridge.on_semaphore(semaphore, 3, None)
    bridge.stop()
    assert first.cancelled() and second.cancelled()


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_a_finished_loop_leaves_nothing_behind(run):
    loops = weakref.WeakSet()

    async def main():
        loops.add(asyncio.get_running_loop())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(halyard.Semaphore().reached(1), 0.001)

    def descriptors_after(runs):
        for _ in range(runs):
            run(main())
        gc.collect()
        return len(list(Path(f"/proc/{os.getpid()}/fd").iterdir()))

    before = descriptors_after(1)
    assert descriptors_after(5) <= before and not loops
