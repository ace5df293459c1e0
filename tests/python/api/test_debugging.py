"""Names, scopes, layers and the reports of waits."""

from pathlib import Path

import halyard
import pytest
from harness import BUILD, PATIENCE, need_vulkan
from support import FOUR, child, opened, tour

LAYERS = [BUILD / "tests/layers"]


def test_a_timed_out_wait_explains_itself_by_name():
    gate = halyard.Semaphore()
    gate.set_name("gate")
    program = tour()
    with halyard.open_device() as device:
        device.set_name("cpu")
        done = device.queue().barrier(wait=gate.at(1))
        with pytest.raises(halyard.DeadlineExceededError, match='nobody will signal "gate" to 1'):
            done.wait(0.001)
        assert 'a barrier on queue 0 of "cpu"' in done.explain()
    call = program.loop.call_async(FOUR, 1, wait=gate.at(1))
    with pytest.raises(halyard.DeadlineExceededError, match=r'call \w+\.loop"'):
        call.result(0.001)
    gate.signal(1)
    call.result(PATIENCE)


def test_a_layer_sees_the_work_of_its_block():
    queue = halyard.open_device().queue()
    with halyard.load_layer("tally?file=count", driver_path=LAYERS), halyard.Scope("twice"):
        queue.barrier().wait(PATIENCE)
        queue.barrier().wait(PATIENCE)
    queue.barrier().wait(PATIENCE)
    assert Path("count").read_text() == "2\n"


def test_a_layer_that_cannot_finish_raises():
    layer = halyard.load_layer("tally?file=/dev/full", driver_path=LAYERS)
    with pytest.raises(halyard.IoError, match="No space left"):
        layer.detach()


def test_the_hazards_layer_says_once_that_it_cannot_check_raw_addresses():
    if opened("vulkan").info.properties["bufferDeviceAddress"] != "1":
        pytest.skip("the Vulkan device has no buffer addresses")
    # The grid is empty, so the kernel never follows its null address.
    process = child("""
        device = halyard.open_device("vulkan")
        kernel = device.load_executable(f"{KERNELS}/vulkan_raw_address.spv").kernel()
        grid = device.upload(np.zeros(3, np.uint32))
        with halyard.load_layer("hazards"):
            for _ in range(2):
                device.queue().dispatch_indirect(kernel, grid, [], [1, 0]).wait()
    """)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("kernel main reaches memory through device addresses") == 1


def test_a_hazard_names_a_binding_by_the_shaders_own_number():
    need_vulkan()
    process = child("""
        device = halyard.open_device("vulkan")
        kernel = device.load_executable(f"{KERNELS}/vulkan_high_bindings.spv").kernel()
        words, result = device.upload(np.zeros(4, np.uint32)), device.allocate(4)
        gate = halyard.Semaphore()
        with halyard.load_layer("hazards"):
            both = [
                device.queue().dispatch(kernel, 1, [words, result], wait=gate.at(1)) for _ in "ab"
            ]
            gate.signal(1)
            halyard.Fence(both).wait()
    """)
    assert "found 1 hazard" in process.stderr
    assert process.stderr.count("binding 1000 of kernel main writes bytes [0, 4)") == 2
