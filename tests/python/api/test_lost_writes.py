"""A file write ends, or the process says that it did not. Each test runs in a child."""

import os
from pathlib import Path

import pytest
from harness import SANITIZED, succeeded
from support import FOUR, child

WRITING = """
    import time
    device, gate = halyard.open_device(), halyard.Semaphore()

    def write(name="out", on=None, **order):
        on = on or device
        return on.queue().write(on.upload(FOUR), halyard.File.open(name, "create"), 0, **order)
"""


def assert_lost(process, *phrases, status=1):
    assert process.returncode == status, process.stderr
    assert process.stderr.startswith("halyard: the write to out at offset 0 was not done: ")
    for phrase in phrases:
        assert phrase in process.stderr


FINISHING = {
    # The sleep outlasts the time after which an idle process gives up.
    "behind a slow callback": "write(wait=device.queue().host_call(lambda: time.sleep(1.5)))",
    "behind a callback that signals": """
        write(wait=gate.at(1), signal=[])
        device.queue().host_call(lambda: (time.sleep(0.2), gate.signal(1)))
    """,
    "behind calls": """
        program = halyard.load(TOUR, device, debug_sink=lambda *_: time.sleep(0.1))
        write(wait=[program.traced.call_async(FOUR).fence for _ in range(3)])
    """,
    "on a device that is dropped": """
        write(wait=device.queue().host_call(lambda: time.sleep(0.2)))
        del device
        os._exit(0)
    """,
}


@pytest.mark.parametrize("name", FINISHING)
def test_a_write_finishes(name):
    succeeded(child(WRITING, FINISHING[name]))
    assert Path("out").read_bytes() == FOUR.tobytes()


def test_a_write_that_can_never_start_is_reported_and_the_others_finish():
    script = """
        write(wait=gate.at(1))
        write("other", wait=device.queue().host_call(lambda: time.sleep(0.2)))
        write("late", wait=halyard.load(TOUR).loop.call_async(FOUR, 1, wait=gate.at(1)).fence)
        device.queue().host_call(lambda: gate.wait(1))
        halyard._native.report_leaks(False)
    """
    assert_lost(child(WRITING, script), "the write to late")
    assert Path("other").read_bytes() == FOUR.tobytes()


def test_a_dropped_devices_write_is_reported_and_a_failing_status_stays():
    script = "write(wait=gate.at(1))\ndel device\n"
    assert_lost(child(WRITING, script), "closed before the work could start")
    assert_lost(child(WRITING, script, "sys.exit(3)"), status=3)


def test_a_failure_is_reported_unless_the_application_has_met_it():
    script = "done = write(wait=device.queue().host_call(lambda: 1 / 0))\n"
    assert_lost(child(WRITING, script), "ZeroDivisionError")
    meeting = """
        try:
            device.queue().barrier(wait=done).wait()
        except halyard.AbortedError:
            write(wait=gate.at(1))
            gate.fail("no longer wanted")
    """
    succeeded(child(WRITING, script, meeting))


def test_closing_raises_for_a_write_that_it_cancels():
    script = """
        for _ in range(2):
            try:
                with halyard.open_device() as other:
                    write(on=other, wait=gate.at(1))
                    device.close()
            except halyard.CancelledError as error:
                print("the write to out" in str(error))
    """
    assert succeeded(child(WRITING, script)) == "True\nTrue\n"


def test_ctrl_c_ends_the_wait():
    script = """
        halyard._native.report_leaks(False)
        def interrupt(_, frame):
            # The exit's wait has no frame. Only one press counts, to let the exit go on.
            if frame is None:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                raise KeyboardInterrupt
        def press():
            while True:
                time.sleep(0.05)
                os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, interrupt)
        write(wait=device.queue().host_call(press))
    """
    process = child(WRITING, script)
    assert process.returncode == 1 and "the write to out" in process.stderr
    assert "waiting for file writes" not in process.stderr


WORKERS = """
    import multiprocessing, time
    def work(wait_for_ever=False):
        global device
        device = halyard.open_device()
        queue, file = device.queue(), halyard.File.open("out", "create")
        queue.fill(device.allocate(4), 0).wait()
        slow = queue.host_call(lambda: time.sleep(0.2))
        wait = halyard.Semaphore().at(1) if wait_for_ever else slow
        queue.write(device.upload(FOUR), file, 0, wait=wait)
    context = multiprocessing.get_context("fork")
"""

ENDINGS = {
    "a process": "worker = context.Process(target=work)\nworker.start()\nworker.join()",
    "a pool that is closed": "pool = context.Pool(1)\npool.apply(work)\npool.close()\npool.join()",
    "a pool that is terminated": "with context.Pool(1) as pool:\n    pool.apply(work)",
    "a process that is terminated": """
        ready = context.Event()
        worker = context.Process(target=lambda: (work(), ready.set(), time.sleep(PATIENCE)))
        worker.start()
        ready.wait()
        worker.terminate()
        worker.join()
        assert worker.exitcode == -signal.SIGTERM
    """,
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_worker_finishes_its_writes_and_its_trace(name):
    environment = {**os.environ, "HALYARD_LAYERS": "trace?file=trace&profile=true"}
    process = child(WORKERS, ENDINGS[name], env=environment)
    # The layer prints its profile only when it is detached.
    assert process.returncode == 0 and "fill" in process.stdout + process.stderr
    assert Path("out").read_bytes() == FOUR.tobytes() and b"fill" in Path("trace").read_bytes()


def test_a_worker_fails_if_it_loses_a_write():
    script = """
        worker = context.Process(target=work, args=[True])
        worker.start()
        worker.join()
        sys.exit(worker.exitcode)
    """
    assert_lost(child(WORKERS, script), "nobody will signal")


def test_a_forked_child_does_not_answer_for_its_parents_writes():
    if SANITIZED:
        pytest.skip("a sanitizer's own locks may be held across a fork with other threads running")
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        write(wait=gate.at(1))
        if os.fork() == 0:
            sys.exit()
        print(os.wait()[1])
        gate.signal(1)
    """
    assert succeeded(child(WRITING, script)) == "0\n"
    assert Path("out").read_bytes() == FOUR.tobytes()
