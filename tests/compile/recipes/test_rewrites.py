"""Each rewrite gives NumPy's results. All the networks share one compilation for each device."""

import functools
from dataclasses import replace

import halyard
import networks
import numpy as np
import pytest
from halyard_compile import compiler, routing
from stepping import assert_close, compile_text, described, need_vulkan

NETWORKS = {
    "convolutional": networks.convolutional(2),
    "dynamic_batch": networks.convolutional("?"),
    "sound": networks.sound(),
    "language": networks.language(),
    "dense": networks.dense(),
    "one_row": networks.dense(rows=1),
    "signed": networks.bytes_multiplied(np.int8),
    "unsigned": networks.bytes_multiplied(np.uint8),
    "masked": networks.masked(),
    "returned_constant": networks.returned_constant(),
    "many_workgroups": networks.many_workgroups(),
    "pool_gradient": networks.pool_gradient(),
    "sorted_input": networks.sorted_input(),
    "column_sum": networks.column_sum(),
}


@pytest.fixture(scope="module", params=["local-task", "vulkan"])
def program(request, tmp_path_factory):
    if request.param == "vulkan":
        need_vulkan()
    folder = tmp_path_factory.mktemp("rewrites")
    outcome, path = compile_text(folder, networks.module(NETWORKS), described(request.param))
    assert outcome.recipe == "fast", outcome.explanation
    return halyard.load(path, device=request.param)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_results_are_right_and_the_inputs_unchanged(program, name):
    network = NETWORKS[name]
    tensors = [program.devices[0].tensor(each) for each in network.inputs]
    assert_close(program[name](*tensors), network.expected)
    for tensor, array in zip(tensors, network.inputs, strict=True):
        assert np.array_equal(np.asarray(tensor), array)


def test_writing_to_a_returned_constant_leaves_the_program_alone(program):
    first = np.asarray(program["returned_constant"]())
    if first.flags.writeable:
        first[:] = 0
    assert_close(program["returned_constant"](), NETWORKS["returned_constant"].expected)


@functools.cache
def large_table():
    return networks.language(words=9001, width=64)


def test_a_table_with_two_uses_is_held_once(tmp_path):
    text = networks.module({"main": large_table()})
    _, path = compile_text(tmp_path, text, described("local-task"))
    assert path.stat().st_size < 1.1 * 9001 * 64 * 4
    program = halyard.load(path)
    assert program.devices[0].memory_statistics().peak_used < 1 << 20
    assert_close(program["main"](*large_table().inputs), large_table().expected)


def test_a_weight_over_the_binding_limit_is_split(tmp_path, monkeypatch):
    largest = []
    run = compiler.run

    def watched(module, *arguments):
        types = [
            each.attributes["type"].value
            for each in module.body
            if each.OPERATION_NAME == "util.global"
        ]
        largest.append(max(np.prod(each.shape) * 4 for each in types) if types else 0)
        run(module, *arguments)

    need_vulkan()
    monkeypatch.setattr(compiler, "run", watched)
    device = described("vulkan")
    device = replace(device, limits={**device.limits, "max_binding_length": 1 << 20})
    _, path = compile_text(tmp_path, networks.module({"main": large_table()}), device)
    assert 0 < largest[-1] <= 1 << 20
    result = halyard.load(path, device="vulkan")["main"](*large_table().inputs)
    assert_close(result, large_table().expected)


def test_a_model_that_defeats_routing_is_compiled_without_it(tmp_path, monkeypatch):
    monkeypatch.setattr(routing, "apply", lambda model, request: {}["absent"])
    dense = NETWORKS["dense"]
    text, device = networks.module({"dense": dense}), described("local-task")
    outcome, path = compile_text(tmp_path, text, device, portable=False)
    assert "routing failed: KeyError('absent')" in outcome.notes[0]
    assert_close(halyard.load(path)["main"](*dense.inputs), dense.expected)
