"""The GPU kit, unpacked from its archive and run from an empty folder with no environment."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import (
    BUILD,
    SOURCE,
    cuda_double_folder,
    missing,
    need_examples,
    need_vulkan,
    run,
    succeeded,
)

GLIBC = re.compile(r"ld-linux.*|linux-vdso.*|lib(c|dl|m|pthread|resolv|rt)\.so\.\d+")
ICDS = Path("/usr/share/vulkan/icd.d")
LAVAPIPE = [*ICDS.glob(f"lvp_icd.{os.uname().machine}.json"), *ICDS.glob("lvp_icd.json")]
SHORT = ["--conform_filter=TestKernels.*:*.PassConstantsBitForBit", "--bench_filter=and wait"]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    need_examples()
    need_vulkan()
    if not shutil.which("patchelf") or not LAVAPIPE:
        missing("patchelf and lavapipe")
    if not (BUILD / "programs/kit_cuda.vmfb").exists():
        missing("IREE's compiler")
    folder = tmp_path_factory.mktemp("packed")
    succeeded(run(SOURCE / "scripts/gpu_kit/pack.sh", BUILD, folder))
    return folder


@pytest.fixture(scope="module")
def kit(packed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved here")
    succeeded(run("tar", "-xzf", packed / "halyard-gpu-kit.tar.gz", "-C", folder))
    return folder / "halyard-gpu-kit"


class Machine:
    """GPU drivers as a container mounts them. They hide any that this machine has."""

    def __init__(self, folder):
        self.root = folder / "drivers"
        self.environment = {"XDG_DATA_DIRS": "/none", "XDG_CONFIG_DIRS": "/none"}
        for part in ("bin", "lib64", "share/vulkan/icd.d"):
            (self.root / part).mkdir(parents=True)
        (self.root / "lib64/libcuda.so.1").touch()
        self.set_nvidia_smi("exit 9")

    def set_nvidia_smi(self, script):
        program = self.root / "bin/nvidia-smi"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    def add_lavapipe(self):
        shutil.copy(LAVAPIPE[0], self.root / "share/vulkan/icd.d")

    def add_cuda_double(self):
        shutil.copy(cuda_double_folder() / "libcuda.so.1", self.root / "lib64")
        for major in (12, 13):
            (self.root / f"lib64/libcublas.so.{major}").symlink_to("libcuda.so.1")

    def run(self, kit, *flags, **environment):
        """The exit status and the report."""
        flags = [f"--driver_root={self.root}", *flags]
        process = run(kit / "run", *flags, env={**self.environment, **environment})
        assert process.stderr == ""
        assert process.stdout == Path("gpu-report/report.txt").read_text()
        return process.returncode, process.stdout


@pytest.fixture
def machine(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


def assert_lines(report, *patterns):
    for pattern in patterns:
        assert re.search(f"^{pattern}$", report, re.MULTILINE), f"no {pattern!r} in:\n{report}"


def linked_libraries(file):
    listing = succeeded(run("/usr/bin/ldd", file, env={}))
    assert "not found" not in listing
    return {Path(path).resolve() for path in re.findall(r"=> (.*) \(0x", listing)}


def foreign(libraries, kit):
    return {
        library
        for library in libraries
        if kit not in library.parents and not GLIBC.fullmatch(library.name)
    }


def loaded_libraries(logs, kit):
    """What the kit's programs loaded, from the dynamic linker's log of each process."""
    libraries = set()
    for log in logs.iterdir():
        # A log starts with the programs that came before an exec.
        text = log.read_text()
        start = text.find(f"needed by {kit}/bin/")
        if start >= 0:
            libraries |= set(re.findall(r"calling init: (.*)", text[start:]))
    # The core loads a CPU kernel from its bytes, through a descriptor.
    return {Path(library).resolve() for library in libraries if not library.startswith("/proc/")}


def changed_copy(kit, folder):
    return shutil.copytree(kit, folder / "kit", symlinks=True)


def test_the_archive_holds_the_tree_and_is_small(packed):
    with tarfile.open(packed / "halyard-gpu-kit.tar.gz") as archive:
        members = archive.getmembers()
    assert sum(member.size for member in members) < 60 << 20
    names = {member.name for member in members} | {"halyard-gpu-kit.tar.gz"}
    assert names == {str(path.relative_to(packed)) for path in packed.rglob("*")}
    assert not [name for name in names if "libcuda.so" in name or name.endswith(".py")]
    assert not [member for member in members if "/" in member.linkname]


def test_its_files_link_only_the_kit_and_glibc(kit):
    files = [*kit.glob("bin/*"), *kit.rglob("*.so"), *kit.glob("lib/bundled/*")]
    assert kit / "bin/halyard" in files
    for file in files:
        assert not foreign(linked_libraries(file), kit), file


def test_a_whole_run_over_the_double_and_lavapipe(kit, machine, tmp_path_factory):
    machine.add_cuda_double()
    machine.add_lavapipe()
    logs = tmp_path_factory.mktemp("logs")
    status, report = machine.run(kit, *SHORT, LD_DEBUG="files", LD_DEBUG_OUTPUT=logs / "log")
    assert status == 0, report
    assert_lines(
        report,
        "cuda +.*: A TEST DOUBLE, not a GPU",
        r"cuda kernel +passed on .*CUDA \d+\.\d+.*",
        "cuda program +passed",
        r"cuda conform +.*\b[1-9]\d* passed.*",
        r"cuda copy +0 of 1000 rounds were wrong on queue [1-9]",
        "cuda bench +targets: 0 met, 0 missed, 1 skipped",
        "vulkan +llvmpipe.*: SOFTWARE, not a GPU.*",
        r"vulkan kernel +passed on llvmpipe.*Mesa \d+\..*",
        "vulkan program +passed",
        "vulkan f16 +passed for the target llvmpipe",
        "vulkan copy +0 of 1000 rounds were wrong on queue 0, .*",
        r"vulkan conform +.*\b[1-9]\d* passed.*",
        "vulkan bench +targets: (1 met, 0|0 met, 1) missed, 0 skipped",
        "cuda://0 +correct +not timed .*",
        "vulkan://0 +correct .* GFLOP/s .*",
        r"No GPU was tested\.",
        "Passed, .*",
    )
    assert [path.name for path in Path().iterdir()] == ["gpu-report"]
    for driver in ("cuda", "vulkan"):
        assert json.loads(Path(f"gpu-report/conform-{driver}.json").read_text())["passed"] > 0
        assert len(json.loads(Path(f"gpu-report/bench-{driver}.json").read_text())) == 1

    loaded = loaded_libraries(logs, kit)
    bundled = {path.resolve() for path in kit.glob("lib/bundled/*")}
    assert bundled <= loaded
    (lavapipe,) = (library for library in loaded if library.name == "libvulkan_lvp.so")
    double = machine.root / "lib64/libcuda.so.1"
    of_drivers = {lavapipe, double} | linked_libraries(lavapipe) | linked_libraries(double)
    assert foreign(loaded, kit) <= of_drivers


def test_with_no_device_nothing_runs_and_that_is_a_failure(kit, machine):
    status, report = machine.run(kit)
    assert status == 1
    assert_lines(report, "cuda +ABSENT: .+", "vulkan +ABSENT: .+", r"FAILED: nothing ran\.")


def test_an_absent_device_fails_the_run_only_if_it_is_expected(kit, machine):
    machine.add_lavapipe()
    status, report = machine.run(kit, "--step=kernel")
    assert status == 0
    assert_lines(report, "cuda +ABSENT: .+", "vulkan kernel +passed.*")

    expected = "cuda +FAILED: a device is expected, and is absent: .+"
    status, report = machine.run(kit, "--step=kernel", "--driver=cuda", "--driver=vulkan")
    assert status == 1
    assert_lines(report, expected, "vulkan kernel +passed.*")

    machine.set_nvidia_smi("echo 'A made-up card, 580.1'")
    status, report = machine.run(kit, "--step=kernel")
    assert status == 1
    assert_lines(report, expected, "nvidia-smi +A made-up card, driver 580.1")


def test_the_summary_names_a_card_and_wants_a_case_to_pass(kit, machine, tmp_path):
    kit = changed_copy(kit, tmp_path)
    listing = "cuda: GPUs\n  file: plugin\n  cuda://0: A made-up card\n    kind    discrete\n\n"
    (kit / "bin/halyard").write_text(f"#!/bin/sh\necho '{listing}0 passed, 0 failed, 9 skipped'\n")
    status, report = machine.run(kit, "--step=conform")
    assert status == 1
    assert_lines(
        report,
        r"Hardware: cuda on A made-up card\.",
        "vulkan +ABSENT: the kit was built without this driver",
        "cuda conform +FAILED: no case passed: .*",
    )


def test_a_card_gets_a_million_rounds_of_copies(kit, machine, tmp_path):
    kit = changed_copy(kit, tmp_path)
    listing = "cuda: GPUs\n  file: plugin\n  cuda://0: A made-up card\n    kind    discrete\n"
    (kit / "bin/halyard").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (kit / "bin/halyard_copy_soak").write_text('#!/bin/sh\necho "6 of $2 on $1"\nexit 1\n')
    status, report = machine.run(kit, "--step=copy")
    assert status == 1
    assert_lines(report, "cuda copy +FAILED: exit status 1: 6 of 1000000 on cuda")
    assert_lines(machine.run(kit, "--step=copy", "--copy_rounds=7")[1], ".*: 6 of 7 on cuda")


def test_the_f16_step_says_when_it_lacks_the_target_and_notices_a_wrong_product(
    kit, machine, tmp_path
):
    machine.add_lavapipe()
    kit = changed_copy(kit, tmp_path)
    program = (kit / "programs/kit_f16_llvmpipe.vmfb").rename(tmp_path / "own.vmfb")
    _, report = machine.run(kit, "--step=f16")
    assert_lines(
        report, "Halyard advises .*--iree-vulkan-target=llvmpipe.*", "vulkan f16 +NOT RUN: .*"
    )

    status, report = machine.run(kit, "--step=f16", f"--f16_program={program}")
    assert status == 0
    assert_lines(report, "vulkan f16 +passed from .*own.vmfb")

    shutil.copy(kit / "programs/kit_f16_left.npy", kit / "programs/kit_f16_right.npy")
    status, report = machine.run(kit, "--step=f16", f"--f16_program={program}")
    assert status == 1
    assert_lines(report, "vulkan f16 +FAILED: exit status 1: .+does not match.+")


def test_a_step_that_fails_or_hangs_fails_the_run_and_the_rest_go_on(kit, machine, tmp_path):
    machine.add_lavapipe()
    kit = changed_copy(kit, tmp_path)
    (kit / "kernels/saxpy.spv").write_text("not a shader")
    (kit / "bin/halyard_bench").write_text("#!/bin/sh\nexec sleep 1000\n")
    flags = kit / "programs/program.flags"
    flags.write_text(flags.read_text().replace("--input=10", "--input=11"))
    status, report = machine.run(kit, "--step=kernel", "--step=program", "--step=demo")
    assert status == 1
    assert_lines(report, "vulkan kernel +FAILED: exit status 1: .+", "demo +passed")
    assert_lines(report, "vulkan program +FAILED: exit status 1: .+does not match.+")

    # What comes before the step may use up so short a limit, which is a failure too.
    status, report = machine.run(kit, "--step=bench", "--time_limit=3")
    assert status == 1
    assert_lines(report, "(devices|vulkan bench) +FAILED: .* --time_limit")


def test_the_machines_libraries_win_where_they_are_newer_and_spares_fill_gaps(
    kit, machine, tmp_path
):
    machine.add_lavapipe()
    kit = changed_copy(kit, tmp_path)
    link = kit / "lib/bundled/libstdc++.so.6"
    older = link.resolve().rename(link.with_name("libstdc++.so.6.0.9"))
    older.write_bytes(b"")  # so that loading it would fail
    link.unlink()
    link.symlink_to(older.name)
    (kit / "lib/spare/libonly_in_the_kit.so.1").touch()
    status, report = machine.run(kit, "--step=kernel")
    assert status == 0, report
    chosen = re.findall(r"^For the GPU's driver: (.*)", report, re.MULTILINE)
    assert [Path(path).name.split(".")[0] for path in chosen] == [
        "libgcc_s",
        "libonly_in_the_kit",
        "libstdc++",
    ]


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [
        ("--driver=metal", "no driver 'metal'"),
        ("--step=", "not of the form"),
        ("--time-limit=1e3", "not a whole number"),
        ("--copy_rounds=0", "not a whole number"),
        ("--f16_program=none.vmfb", "no file 'none.vmfb'"),
        ("--fast=1", "no flag '--fast'"),
    ],
)
def test_a_wrong_call_is_refused_and_writes_nothing(kit, flag, phrase):
    process = run(kit / "run", flag, env={})
    assert process.returncode == 2 and phrase in process.stderr
    assert not list(Path().iterdir())
