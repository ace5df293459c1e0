"""Captures of what only shaders have: numbered bindings, subgroup sizes and addresses."""

import pytest
from captures import CAPTURE, EXACT, KEPT, of_type, replay
from harness import HALYARD, KERNELS, assert_refused, missing, need_vulkan, run, succeeded


@pytest.fixture(autouse=True)
def with_test_shaders():
    need_vulkan()
    if not (KERNELS / "vulkan_sparse.spv").exists():
        missing("spirv-as, for the Vulkan driver's test shaders")


def record_shader(name, *flags):
    command = [HALYARD, "dispatch", "--device=vulkan", f"--executable={KERNELS}/vulkan_{name}.spv"]
    return succeeded(run(*command, *flags, f"--device_replay_output={CAPTURE}"))


def test_version_1_replays_a_range_for_each_binding_number():
    """Halyard 0.1 recorded this. The kernel uses only binding 1, and was given two ranges."""
    assert EXACT in succeeded(replay(file=KEPT / "numbered_bindings.hycap"))


def test_only_the_used_bindings_are_recorded():
    inputs = ["--input=2xi32=3,4", "--input=7", "--input=7"]
    record_shader("sparse", "--constant=i32=0", *inputs, "--result=2:i32")
    commands = [command for each in of_type("submit") for command in each["commands"]]
    (dispatch,) = (command for command in commands if command["kind"] == "dispatch")
    assert len(dispatch["ranges"]) == 2
    assert EXACT in succeeded(replay())


def test_a_specialisation_keeps_its_64_bits():
    constants = ["--constant=f32=0", "--constant=f64=1", "--constant=i64=0"]
    values = [f"--specialization=1=i64={2**40 + 1}", "--specialization=3=i32=7"]
    record_shader("wide_constants", *constants, *values, "--result=2xf64")
    assert of_type("executable")[0]["specializations"] == [
        {"id": 3, "value": 7, "wide": False},
        {"id": 1, "value": 2**40 + 1, "wide": True},
    ]
    assert EXACT in succeeded(replay())


def test_a_replay_asks_for_the_recorded_subgroup_size():
    size = int(record_shader("subgroups", "--result=2xi32").split()[-1])
    record_shader("subgroups", f"--subgroup_size={size}", "--result=2xi32")
    assert of_type("executable")[0]["launches"][0]["subgroup_size"] == size
    assert EXACT in succeeded(replay())


def test_a_kernel_that_takes_raw_addresses_is_not_replayed():
    """With a first value of 0, the kernel leaves its address alone."""
    record_shader("raw_address", "--constant=i32=0", "--constant=i64=0")
    assert_refused(replay(), 1, "main", "raw device addresses")
    assert of_type("loaded")[0]["raw_address_kernels"] == [0]


def test_loading_such_a_kernel_does_no_harm():
    record_shader("raw_address", "--constant=i32=0", "--constant=i64=0", "--workgroups=0")
    succeeded(replay())
