"""The Vulkan driver as a plain CMake build makes it, on the system's headers and SPIRV-Tools."""

import os
import re
import struct
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CMAKE,
    HALYARD,
    KERNELS,
    SOURCE,
    assert_refused,
    missing,
    need_vulkan,
    run,
    succeeded,
)

OP_SOURCE, OP_EXTENSION, OP_CAPABILITY = 3, 10, 17
SLANG, COOPERATIVE_MATRIX = 11, 6022
HEADER_WORDS = 5
SAXPY = [
    *("--workgroups=1", "--constant=f32=2", "--constant=i32=3"),
    *("--input=3xf32=1,2,3", "--input=3xf32=10,20,30", "--result=3xf32"),
]


@pytest.fixture(scope="module")
def plain_build(tmp_path_factory):
    """The driver's file, and what CMake printed."""
    need_vulkan()
    folder = tmp_path_factory.mktemp("plain")
    flags = ["-GNinja", "-DCMAKE_BUILD_TYPE=None", "-DHALYARD_WERROR=ON"]
    environment = {**os.environ, "CMAKE_PREFIX_PATH": "", "VULKAN_SDK": ""}
    printed = succeeded(run(CMAKE, "-S", SOURCE, "-B", folder, *flags, env=environment))
    succeeded(run(CMAKE, "--build", folder, "--target", "halyard_driver_vulkan"))
    return folder / "lib/libhalyard_driver_vulkan.so", printed


def system_version(package):
    return tuple(map(int, succeeded(run("pkg-config", "--modversion", package)).split(".")))


def need_old_libraries():
    if system_version("vulkan") >= (1, 3, 255) and system_version("SPIRV-Tools") >= (2023, 4):
        pytest.skip("needs a system whose Vulkan libraries predate cooperative matrices")


def instruction(opcode, *operands):
    return [(len(operands) + 1) << 16 | opcode, *operands]


def dispatch_changed_saxpy(driver, opcode, change, **options):
    """`change` gets the first instruction with the opcode, and returns what replaces it."""
    data = (KERNELS / "saxpy.spv").read_bytes()
    words = list(struct.unpack(f"{len(data) // 4}I", data))
    start = HEADER_WORDS
    while words[start] & 0xFFFF != opcode:
        start += words[start] >> 16
    end = start + (words[start] >> 16)
    words[start:end] = change(words[start:end])
    Path("changed.spv").write_bytes(struct.pack(f"{len(words)}I", *words))
    flags = [f"--driver_path={driver}", "--device=vulkan", "--executable=changed.spv", *SAXPY]
    return run(HALYARD, "dispatch", *flags, **options)


def test_one_line_says_what_old_libraries_cost(plain_build):
    need_old_libraries()
    (line,) = (line for line in plain_build[1].splitlines() if "vulkan" in line.lower())
    assert "cooperative matrices is off, because it needs " in line
    assert "(found " in line and "CMAKE_PREFIX_PATH" in line


def test_it_passes_the_cases_of_kernels(plain_build):
    driver, _ = plain_build
    flags = ["--device=vulkan?validation=1", "--filter=Executables.*:*Dispatches.*-*/*"]
    printed = succeeded(run(HALYARD, "conform", f"--driver_path={driver}", *flags))
    assert f"from {driver}\n" in printed
    assert re.search(r"^[1-9]\d+ passed, 0 failed", printed, re.MULTILINE)


def test_it_runs_a_shader_in_a_language_that_is_newer_than_its_validator(plain_build):
    process = dispatch_changed_saxpy(
        plain_build[0], OP_SOURCE, lambda _: instruction(OP_SOURCE, SLANG, 1)
    )
    assert "12 24 36" in succeeded(process)


def test_it_blames_neither_the_shader_nor_the_device_for_cooperative_matrices(plain_build):
    need_old_libraries()
    settings = os.environ["HALYARD_TEST_CURRENT_LAVAPIPE"]
    if not settings:
        missing("a current lavapipe, which has cooperative matrices")
    environment = os.environ | dict(setting.split("=", 1) for setting in settings.split("|"))
    name = struct.unpack("7I", b"SPV_KHR_cooperative_matrix\0\0")
    added = instruction(OP_CAPABILITY, COOPERATIVE_MATRIX) + instruction(OP_EXTENSION, *name)
    process = dispatch_changed_saxpy(
        plain_build[0], OP_CAPABILITY, lambda first: first + added, env=environment
    )
    assert_refused(process, 1, "this build of Halyard", "too old")
    assert re.search("CooperativeMatrixKHR|SPV_KHR_cooperative_matrix", process.stderr)
    assert "invalid" not in process.stderr


def test_the_installed_driver_needs_nothing_from_the_build_folders(prefix):
    need_vulkan()
    (driver,) = prefix.glob("lib*/libhalyard_driver_vulkan.so")
    dynamic_section = succeeded(run("readelf", "--dynamic", driver))
    libraries = succeeded(run("/usr/bin/ldd", driver, env={}))
    assert "not found" not in libraries
    for folder in (BUILD, SOURCE / "build"):
        assert f"{folder}/" not in dynamic_section + libraries
