"""--executable_plugin, with the same binaries in iree-run-module."""

import os
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, HALYARD, SOURCE, assert_refused, run, succeeded

PEER = [Path(sys.executable).parent / "iree-run-module", "--device=local-task"]
OURS = [HALYARD, "run"]
SAMPLE = BUILD / "plugins/sample_imports.so"
MOODY = BUILD / "tests/extending/moody_plugin.so"
OTHER_MACHINE = 243  # RISC-V


def reverse(command, *plugins, words="2xi32=1073741824,0", mood=""):
    flags = [f"--executable_plugin={each}" for each in plugins]
    flags += [f"--module={BUILD / 'programs/uses_imports.vmfb'}", f"--input={words}"]
    return run(*command, *flags, env={**os.environ, "MOOD": mood})


def fat(*members, version=1):
    """A FatELF file of (machine, bytes) pairs."""
    head = struct.pack("<IHBx", 0x1F0E70FA, version, len(members))
    body = b""
    for machine, image in members:
        head += struct.pack("<H4BxxQQ", machine, 0, 0, 2, 1, 4096 + len(body), len(image))
        body += image + bytes(-len(image) % 4096)
    return head.ljust(4096, b"\0") + body


def machine_of(image):
    return struct.unpack_from("<H", image, 18)[0]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The sample in each form. The build's own may have a sanitizer, which the peer cannot load."""
    folder = tmp_path_factory.mktemp("plugins")
    source = SOURCE / "plugins/examples/sample_imports/sample_imports.c"
    command = ["cc", "-O1", "-shared", "-fPIC", "-I", SOURCE / "runtime/include", source, "-o"]
    succeeded(run(*command, folder / "system.so"))
    alone = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-Wl,--hash-style=sysv,-z,now"]
    succeeded(run(*command, folder / "alone.so", *alone))
    image = (folder / "alone.so").read_bytes()
    (folder / "thin.sos").write_bytes(image)
    (folder / "fat.sos").write_bytes(fat((OTHER_MACHINE, b"other"), (machine_of(image), image)))
    return folder


@pytest.mark.parametrize(
    "name", ["{}/system.so", "embedded:{}/alone.so", "{}/thin.sos", "{}/fat.sos"]
)
def test_one_binary_serves_both_runtimes(builds, name):
    words = np.random.default_rng(1).integers(-(2**31), 2**31, 1000, dtype=np.int32)
    np.save("words.npy", words)
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    expected = np.packbits(bits, bitorder="big").view(">i4")
    for number, command in enumerate([OURS, PEER]):
        command = [*command, f"--output=@{number}.npy"]
        succeeded(reverse(command, name.format(builds), words="@words.npy"))
        np.testing.assert_array_equal(np.load(f"{number}.npy"), expected)


@pytest.mark.parametrize("device", ["local-sync", "template"])
def test_other_devices_that_run_kernels_on_the_host(device):
    command = [*OURS, f"--device={device}", f"--driver_path={BUILD / 'plugins/template'}"]
    assert "2xi32=2 0" in succeeded(reverse(command, SAMPLE))


def test_the_last_plugin_that_knows_an_import_provides_it():
    assert "2xi32=2 0" in succeeded(reverse(OURS, MOODY, SAMPLE))
    assert "2xi32=1073741825 1" in succeeded(reverse(OURS, SAMPLE, MOODY))
    assert "2xi32=2 0" in succeeded(reverse(OURS, SAMPLE, MOODY, mood="ignorant"))


def test_a_plugin_is_unloaded_once():
    assert reverse(OURS, MOODY, mood="talkative").stderr == "unloaded\n"


@pytest.mark.parametrize(
    ("mood", "phrase"),
    [
        ("declining", "it declines version 1"),
        ("newer", "it has version 2 of the interface, but Halyard has version 1"),
        ("status_objects", "its errors are objects of IREE's runtime"),
        ("incomplete", "its table lacks load or resolve"),
        ("failing_load", "its load function failed with status code 14"),
    ],
)
def test_a_plugin_that_does_not_load(mood, phrase):
    assert_refused(reverse(OURS, MOODY, mood=mood), 1, f"executable plugin {MOODY}: {phrase}")


@pytest.mark.parametrize(
    ("mood", "phrase"),
    [
        ("ignorant", "import 'bit_reverse', which no executable plugin provides"),
        ("failing_resolve", f"{MOODY}: its resolve function failed with status code 13"),
        ("failing_import", "returned 3 in workgroup"),
    ],
    ids=["ignorant", "resolve", "import"],
)
def test_a_plugin_that_fails_the_program(mood, phrase):
    process = reverse(OURS, MOODY, mood=mood)
    assert process.returncode == 1 and phrase in process.stderr, process.stderr


def test_files_that_are_no_plugin():
    image = SAMPLE.read_bytes()
    whole = fat((machine_of(image), image))
    cases = [
        (b"", "not a shared object"),
        (image[:5000], "truncated"),
        (whole[:5], "FatELF file is truncated"),
        (whole[:20], "FatELF file is truncated"),
        (whole[:5000], "FatELF file is truncated"),
        (fat((machine_of(image), image), version=2), "FatELF file has version 2"),
        (fat((OTHER_MACHINE, image)), "nothing for this processor"),
        ((BUILD / "plugins/sample_module.so").read_bytes(), "does not export iree_hal_executable"),
    ]
    assert_refused(reverse(OURS, "a.sos"), 1, "executable plugin a.sos: No such file")
    for content, phrase in cases:
        Path("a.sos").write_bytes(content)
        assert_refused(reverse(OURS, "a.sos"), 1, "executable plugin a.sos", phrase)
