"""Buffers, queues and tensors know their device, and keep it open."""

import copy
import dataclasses
import gc
import json
import pickle

import halyard
import numpy as np
import pytest
from harness import HALYARD, run
from support import FOUR, PROGRAMS, each_device, opened, values


@each_device
def test_each_object_names_its_device(uri):
    device, other = opened(uri), opened(uri)
    later, ready = device.queue().allocate(16)
    ready.wait()
    tensor = device.tensor(FOUR)
    for each in (device.allocate(4), later, device.queue(), tensor, tensor.range.buffer):
        assert each.device == device
        assert each.device != other
        assert {device: "own", other: "other"}[each.device] == "own"
    assert device != device.info.uri
    assert [device.queue(index).index for index in (0, 1)] == [0, 1]


@each_device
def test_the_device_of_a_buffer_is_still_open_after_its_own_name_is_gone(uri):
    buffer = opened(uri).allocate(4)
    gc.collect()
    buffer.device.queue().fill(buffer, 7).wait()
    assert np.frombuffer(buffer.read(), np.uint32).tolist() == [7]


def test_a_result_and_its_copy_are_on_the_lead_device():
    first, lead = halyard.open_devices(["local-task", "local-sync"])
    program = halyard.load(PROGRAMS / "python_scale.vmfb", [first, lead], lead_device=1)
    result = program.scale(np.float32([[1, 2, 3]]))
    assert result.device == lead
    assert copy.copy(result).device == lead

    del first, lead, program
    gc.collect()
    result[0, 0] = 5
    assert result.device.info.driver == "local-sync"
    assert values(result) == [[5, 20, 300]]


def test_can_bind_agrees_with_what_a_queue_takes():
    cpu = halyard.open_device("local-task")
    plain = halyard.open_device("local-sync?disable=host_import")
    buffer = cpu.allocate(4)
    assert cpu.can_bind(buffer) and cpu.can_bind(buffer.range(0, 4))
    assert cpu.can_bind(plain.tensor(FOUR))
    assert not cpu.can_bind(halyard.Range.of_slot(0))

    assert not plain.can_bind(buffer)
    with pytest.raises(halyard.UnsupportedError, match="belongs to another device"):
        plain.queue().fill(buffer, 0)


@each_device
def test_a_description_has_the_properties_that_the_command_lists(uri):
    info = opened(uri).info
    drivers = json.loads(run(HALYARD, "devices", "--json").stdout)["drivers"]
    listed = [device for driver in drivers for device in driver["devices"]]
    [same] = [device for device in listed if device["uri"] == info.uri]
    assert same["properties"].items() <= info.properties.items()
    if uri == "vulkan":
        assert int(info.properties["subgroupSize"]) > 0
    assert info.waiters_run_work == same["waiters_run_work"] == (uri != "vulkan")
    assert pickle.loads(pickle.dumps(info)) == info
    assert hash(dataclasses.replace(info)) == hash(info)
