"""`halyard dispatch` on the shaders that people write first."""

import pytest
from harness import HALYARD, KERNELS, SUCCESS, assert_refused, missing, need_vulkan, run, succeeded

WIDE_CONSTANTS = ["--constant=f32=0.25", "--constant=f64=1.5", "--constant=i64=-8589934592"]


def shader(name, *flags):
    need_vulkan()
    path = KERNELS / f"vulkan_{name}.spv"
    if not path.exists():
        missing("spirv-as, for the Vulkan driver's test shaders")
    return run(HALYARD, "dispatch", "--device=vulkan?validation=1", f"--executable={path}", *flags)


def test_a_shader_updates_its_buffer_in_place():
    flags = ["--constant=i32=5", "--result=2xi32=1,2", "--expected_output=2xi32=6,2"]
    assert succeeded(shader("add", *flags)) == SUCCESS


def test_bindings_go_by_set_and_then_by_number():
    flags = ["--input=1", "--input=2", "--input=3", "--result=i32"]
    assert succeeded(shader("sets", *flags)).endswith("\ni32=321\n")


def test_a_result_may_come_before_an_unused_binding():
    flags = ["--input=2xi32=3,4", "--input=(null)", "--input=(null)", "--result=2:i32"]
    assert succeeded(shader("sparse", "--constant=i32=0", *flags)).endswith("\ni32=7\n")


def test_a_shader_from_an_unknown_language_runs():
    flags = ["--result=4xi32", "--expected_output=4xi32=30,20,10,0"]
    assert shader("annotated", *flags).stdout == SUCCESS


def test_constants_of_64_bits():
    flags = ["--specialization=0=f64=4", "--specialization=1=i64=1099511627776", "--result=2xf64"]
    flags += ["--expected_output=2xf64=6.25,1090921693184", "--equality_mode=exact"]
    assert succeeded(shader("wide_constants", *WIDE_CONSTANTS, *flags)) == SUCCESS


def test_a_constant_of_64_bits_may_be_given_as_its_words():
    words = ["f32=0.25", "i32=0", "i32=0", "i32=0x3ff80000", "i32=3", "i32=0"]
    flags = [f"--constant={word}" for word in words]
    printed = succeeded(shader("wide_constants", *flags, "--result=2xf64"))
    assert printed.endswith("\n2xf64=1.75 3\n")


@pytest.mark.parametrize(
    ("constants", "phrase"),
    [
        (
            ["f64=1", "f64=1", "i64=1"],
            "constant 0 of the kernel 'main' is f32, but was given as f64",
        ),
        (
            ["f32=1", "f32=1", "i64=1"],
            "constant 1 of the kernel 'main' is f64, but was given as f32",
        ),
        (["f32=1", "i64=1", "i64=1"], "is f64, but was given as i64"),
        (["f32=1", "f64=1", "i32=1"], "constant 2 of the kernel 'main' is i64 or ui64"),
        (["f32=1"] * 6, "constant 2 of the kernel 'main' is f64, but was given as f32"),
    ],
)
def test_a_constant_of_the_wrong_width_is_refused(constants, phrase):
    flags = [f"--constant={each}" for each in constants]
    assert_refused(shader("wide_constants", *flags, "--result=2xf64"), 1, phrase)


def test_a_constant_of_the_wrong_kind_is_refused_unless_it_is_raw_bits():
    process = shader("add", "--constant=f32=3", "--result=2xi32")
    assert_refused(process, 1, "is i32 or ui32, but was given as f32")
    rest = [*WIDE_CONSTANTS[1:], "--result=2xf64"]
    process = shader("wide_constants", "--constant=i32=3", *rest)
    assert_refused(process, 1, "is f32, but was given as i32", "hexadecimal")
    printed = succeeded(shader("wide_constants", "--constant=ui32=0x3e800000", *rest))
    assert "\n2xf64=1.75 " in printed


def test_a_shader_with_no_device_is_told_which_to_give(tmp_path):
    path = tmp_path / "shader.spv"
    path.write_bytes(bytes.fromhex("03022307") + bytes(60))
    assert_refused(run(HALYARD, "dispatch", f"--executable={path}"), 1, "--device=vulkan")


def test_a_specialisation_of_the_wrong_width_is_refused():
    process = shader(
        "wide_constants", *WIDE_CONSTANTS, "--specialization=0=f32=4", "--result=2xf64"
    )
    assert_refused(process, 1, "constant 0 has 64 bits, but was given a value of 32")


def test_a_subgroup_size_is_kept_or_refused():
    size = succeeded(shader("subgroups", "--result=2xi32")).split()[-1]
    asked = shader("subgroups", f"--subgroup_size={size}", "--result=2xi32")
    assert succeeded(asked).endswith(f"\n2xi32={size} {size}\n")
    refused = shader("subgroups", "--subgroup_size=256", "--result=2xi32")
    assert_refused(refused, 1, "needs subgroups of 256 invocations", size)
