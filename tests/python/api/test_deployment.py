"""Parameters, native modules, executable plugins and several devices."""

import halyard
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from harness import BUILD, need_vulkan
from support import FOUR, PROGRAMS, values

WEIGHTS = PROGRAMS / "python_weights.vmfb"
MODEL = {"scale": FOUR, "spare": np.array([[1, 2]], ml_dtypes.bfloat16)}


@pytest.fixture
def file():
    safetensors.numpy.save_file(MODEL, "model.safetensors")
    return "model.safetensors"


@pytest.mark.parametrize("mode", ["file", "preload", "mmap"])
def test_a_file_of_parameters_is_a_mapping(file, mode):
    parameters = halyard.Parameters.open(file, mode)
    assert (parameters.format, sorted(parameters)) == ("safetensors", sorted(MODEL))
    spare = parameters["spare"]
    assert (spare.name, spare.type, spare.shape, spare.size) == ("spare", "BF16", (1, 2), 4)
    for name, array in MODEL.items():
        np.testing.assert_array_equal(np.asarray(parameters[name]), array, strict=True)
    assert parameters.get("scales") is None and "scales" not in parameters
    with pytest.raises(halyard.NotFoundError, match=r"scales.*scale"):
        parameters["scales"]


def test_a_program_takes_parameters_from_files_and_arrays(file):
    arrays = halyard.Parameters.from_arrays({"scale": FOUR.astype(">f4")})
    for given in file, [halyard.Parameters.open(file)], arrays:
        assert values(halyard.load(WEIGHTS, parameters={"model": given}).main(FOUR)) == [
            1,
            4,
            9,
            16,
        ]
    with pytest.raises(halyard.NotFoundError, match="model"):
        halyard.load(WEIGHTS, parameters=arrays)


def test_progress_is_reported_and_can_end_a_load(file):
    reports = []
    halyard.load(WEIGHTS, parameters={"model": file}, progress=lambda *each: reports.append(each))
    assert reports[-1] == (16, 16)
    with pytest.raises(ZeroDivisionError):
        halyard.load(WEIGHTS, parameters={"model": file}, progress=lambda done, total: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        halyard.Parameters.open(file, "preload", progress=lambda done, total: 1 / 0)


def test_a_native_module_and_an_executable_plugin():
    module = halyard.Module.open_native(BUILD / "plugins/sample_module.so", options={"first": "7"})
    program = halyard.load(PROGRAMS / "uses_module.vmfb", dependencies=[module])
    assert program.tickets() == (7, 8)
    assert values(program.sorted_distances(np.float32([3, -1, 2]))) == [1, 2, 3]
    by_path = str(BUILD / "plugins/sample_module.so")
    assert halyard.load(PROGRAMS / "uses_module.vmfb", dependencies=by_path).tickets() == (1, 2)

    plugins = BUILD / "plugins/sample_imports.so"
    program = halyard.load(PROGRAMS / "uses_imports.vmfb", executable_plugins=plugins)
    [reverse_bits] = program.functions.values()
    assert values(reverse_bits(np.int32([1 << 30, 0]))) == [2, 0]


@pytest.mark.parametrize("lead", [None, 1])
def test_a_program_runs_on_two_devices(lead):
    need_vulkan()
    devices = [halyard.open_device(), "vulkan"]
    program = halyard.load(PROGRAMS / "cpu_and_vulkan.vmfb", devices, lead_device=lead)
    assert [device.info.driver for device in program.devices] == ["local-task", "vulkan"]
    assert values(program.round_trip(np.int32(FOUR))) == [4, 16, 36, 64]
