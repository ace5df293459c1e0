"""Ctrl-C, deletion, fork and exit. Each runs in a child, which must end in silence."""

import pytest
from harness import need_vulkan, succeeded
from support import child

# The helper thread gets the GIL only once the main thread has released it to wait.
INTERRUPTING = """
    sys.setswitchinterval(1000)

    def interrupt(wait):
        about_to_wait = threading.Event()
        def press():
            about_to_wait.wait()
            # A head start, so that the signal mostly finds the wait under way. Earlier is fine too.
            threading.Event().wait(0.02)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=press).start()
        try:
            about_to_wait.set()
            wait()
        except KeyboardInterrupt:
            print("interrupted")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    device, never = halyard.open_device(), halyard.Semaphore()
"""


def test_ctrl_c_interrupts_each_wait():
    script = """
        program = halyard.load(TOUR, device)
        program.loop(FOUR, 1)
        held = program.loop.call_async(FOUR, 1, wait=never.at(1))
        os.mkfifo("pipe")
        stuck = halyard.open_device()
        stuck.queue().host_call(lambda: never.wait(1))
        for wait in [
            lambda: never.wait(1),
            lambda: never.at(1).wait(PATIENCE * 2),
            held.result,
            held.pending_result,
            lambda: program.loop(FOUR, 1),
            lambda: asyncio.run(never.reached(1)),
            lambda: halyard.load("pipe"),
            lambda: stuck.close(None),
        ]:
            interrupt(wait)
        never.signal(1)
        print(np.asarray(program.loop(FOUR, 2)))
    """
    assert succeeded(child(INTERRUPTING, script)) == "interrupted\n" * 8 + "[ 3.  6.  9. 12.]\n"


def test_ctrl_c_interrupts_calls_of_functions_that_were_quick_before():
    script = """
        tour, calls = halyard.load(TOUR, device), halyard.load(CALLS, device)
        for _ in range(20):
            tour.double_until(np.int32(1), 2)
            calls.spin(np.int64([1]), 10)
        interrupt(lambda: tour.double_until(np.int32(0), 2))
        interrupt(lambda: calls.spin(np.int64([1]), 2**62))
    """
    assert succeeded(child(INTERRUPTING, script)) == "interrupted\n" * 2


def test_ctrl_c_interrupts_a_destructor_and_a_quiet_handler_interrupts_nothing():
    script = """
        started = halyard.Semaphore()
        device.queue().host_call(lambda: (started.signal(1), never.wait(1)))
        started.wait(1)
        def drop():
            global device
            del device
            never.wait(1)
        interrupt(drop)
        signal.signal(signal.SIGINT, lambda *_: never.signal(1))
        interrupt(lambda: never.wait(1))
    """
    assert succeeded(child(INTERRUPTING, script)) == "interrupted\n"


@pytest.mark.parametrize("uri", ["local-task", "vulkan"])
def test_any_order_of_deletion(uri):
    if uri == "vulkan":
        need_vulkan()
    script = f"""
        import random
        vulkan = {uri == "vulkan"}
        module = halyard.Module.open(PROGRAMS + "/tour_vulkan.vmfb" if vulkan else TOUR)

        def make():
            device, gate = halyard.open_device({uri!r}), halyard.Semaphore()
            queue, buffer = device.queue(), device.upload(FOUR, mappable=True)
            executable = device.load_executable(KERNELS + ("/saxpy.spv" if vulkan else "/saxpy.so"))
            kernel, out = executable.kernel(), device.allocate(16)
            recorder = device.record().dispatch(kernel, 1, [buffer, buffer, out], [1.0, 4])
            commands = recorder.finish()
            fence = queue.host_call(gc.collect, wait=queue.execute(commands, wait=gate.at(1)))
            program = halyard.load(module, device, debug_sink=lambda *_: None)
            function = program.traced
            result = function(FOUR)
            call = function.call_async(result, wait=gate.at(1))
            views = np.asarray(result), np.from_dlpack(result), np.frombuffer(buffer.map(), "f")
            return dict(locals(), views=None, gate=None, open=gate.at(1)), views

        gc.freeze()
        for seed in range(4 if vulkan else 25):
            objects, views = make()
            for name in random.Random(seed).sample(sorted(objects), len(objects)):
                if name == "open":
                    objects[name].signal()
                del objects[name]
            assert [view[3] for view in views] == [8, 8, 4]
        gc.unfreeze()
        print("done")
    """
    assert succeeded(child(script)) == "done\n"


def test_a_forked_child_gets_errors_and_can_start_afresh():
    script = """
        import contextlib, pathlib, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        device, gate, loop = halyard.open_device(), halyard.Semaphore(), asyncio.new_event_loop()
        program, bridge = halyard.load(TOUR, device), halyard.LoopBridge(loop)
        result = program.loop(FOUR, 1)
        call = program.loop.call_async(FOUR, 2, wait=gate.at(1))
        future = bridge.on_semaphore(gate, 1, "parent")
        # As in support/fork.hpp: under AddressSanitizer, no other thread may be running.
        while "libasan" in os.environ.get("LD_PRELOAD", ""):
            threads = pathlib.Path("/proc/self/task").glob("*/stat")
            with contextlib.suppress(OSError):  # a thread has just ended
                if sum(") R " in thread.read_text() for thread in threads) == 1:
                    break
        if os.fork() == 0:
            for use in [
                lambda: device.allocate(4),
                lambda: gate.wait(1),
                lambda: program.loop(result, 1),
                lambda: program.numbers(1, 2, 3),
                call.result,
                lambda: bridge.on_semaphore(halyard.Semaphore(), 1, None),
            ]:
                try:
                    use()
                except halyard.FailedPreconditionError as error:
                    print("forked" in str(error))
            bridge.stop()
            del device, program, call, result
            print(np.asarray(asyncio.run(halyard.load(TOUR).loop.call_async(FOUR, 3))))
            sys.exit()
        print(os.wait()[1])
        gate.signal(1)
        print(loop.run_until_complete(future), np.asarray(call.result()))
        loop.close()
    """
    expected = "True\n" * 6 + "[ 4.  8. 12. 16.]\n0\nparent [ 3.  6.  9. 12.]\n"
    assert succeeded(child(script)) == expected


EXITS = {
    "work that waits for ever": """
        device, never = halyard.open_device(), halyard.Semaphore()
        array = halyard.aligned_empty(64, "f")
        device.queue().fill(device.import_host_memory(array), 0, wait=never.at(1))
        device.queue().host_call(print, wait=never.at(1))
        program = halyard.load(TOUR, device, debug_sink=lambda *_: program)
        call = program.traced.call_async(FOUR, wait=never.at(1))
        loop = asyncio.new_event_loop()
        future = halyard.LoopBridge(loop).on_semaphore(never, 1, program)
    """,
    "sinks that keep firing": """
        program = halyard.load(TOUR, debug_sink=lambda key, tensors: repr(tensors))
        for _ in range(2000):
            program.traced.call_async(FOUR)
    """,
    "calls on vulkan": """
        program = halyard.load(PROGRAMS + "/tour_vulkan.vmfb", "vulkan")
        for _ in range(50):
            program.loop.call_async(FOUR, 10)
    """,
    # What such threads hold is never freed, so these two run as a user's program does.
    "a callback that never returns": """
        halyard._native.report_leaks(False)
        started = halyard.Semaphore()
        def forever(*_):
            started.signal(1)
            while True:
                pass
        call = halyard.load(TOUR, debug_sink=forever).traced.call_async(FOUR)
        started.wait(1)
    """,
    "daemon threads": """
        halyard._native.report_leaks(False)
        program, started = halyard.load(TOUR, debug_sink=lambda *_: None), threading.Barrier(4)
        def repeat(step):
            started.wait()
            while True:
                step()
        for step in [
            lambda: program.traced(FOUR[::-1]),
            lambda: halyard.open_device().queue().barrier().wait(),
            lambda: halyard.Semaphore().wait(1),
        ]:
            threading.Thread(target=repeat, args=[step], daemon=True).start()
        started.wait()
        program.traced(FOUR)
    """,
}


@pytest.mark.parametrize("name", EXITS)
def test_exit_with(name):
    if "vulkan" in name:
        need_vulkan()
    process = child(EXITS[name], "sys.exit(3)")
    assert (process.returncode, process.stdout, process.stderr) == (3, "", "")


def test_a_real_leak_would_be_reported():
    script = """
        import ctypes
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(halyard.Semaphore()))
    """
    assert "leaked 1 instances" in child(script).stderr
