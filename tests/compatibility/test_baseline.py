"""Today's C headers keep every release's, and the check of that finds each kind of break."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import SOURCE, missing, run, succeeded

SCRIPT = SOURCE / "scripts/baseline.py"
FROZEN = "tests/compatibility/frozen"

# The header, what to replace in it and with what, and what the report then names.
BREAKS = {
    "a field's type": ("driver.h", "uint64_t capacity;", "int64_t capacity;", "capacity at 8"),
    "a field before the end": (
        "driver.h",
        "  uint32_t copy_alignment;",
        "  uint32_t early, copy_alignment;",
        "copy_alignment at 128",
    ),
    "a macro": ("layer.h", "HY_NO_WORKER UINT32_MAX", "HY_NO_WORKER 0", "HY_NO_WORKER"),
    "an enumerator": ("module.h", "HY_MAP_WRITE = 2", "HY_MAP_WRITE = 4", "HY_MAP_WRITE is 2"),
    "a fixed struct": ("driver.h", "} hy_memory;", "int more; } hy_memory;", "hy_memory is"),
}
ADDITIONS = [
    ("layer.h", "} hy_layer;", "void (*added)(void); } hy_layer;"),
    ("layer.h", "HY_ACCESS_WRITE = 2", "HY_ACCESS_WRITE = 2, HY_ACCESS_ADDED = 4"),
    ("driver.h", "uint32_t reserved;", "uint32_t named_at_last;"),
]


def baseline(action, source):
    if not shutil.which("clang-19"):
        missing("clang-19")
    return run(sys.executable, "-B", SCRIPT, action, f"--source={source}")


@pytest.fixture
def tree():
    """A copy of what the script reads."""
    patterns = ["*/include", "plugins/examples", "examples", "tests/layers", FROZEN]
    for folder in (folder for pattern in patterns for folder in SOURCE.glob(pattern)):
        shutil.copytree(folder, folder.relative_to(SOURCE))
    Path("CMakeLists.txt").write_text("project(Halyard VERSION 99.7.1)\n")
    return Path.cwd()


def edit(tree, name, old, new):
    (header,) = tree.glob(f"*/include/halyard/{name}")
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))


def test_todays_headers_keep_every_release():
    assert "the C interfaces of 0.1 are kept" in succeeded(baseline("check", SOURCE))


@pytest.mark.parametrize("kind", BREAKS)
def test_a_break_is_reported(tree, kind):
    *change, named = BREAKS[kind]
    edit(tree, *change)
    process = baseline("check", tree)
    assert process.returncode == 1 and "built for 0.1" in process.stderr
    assert named in process.stdout


def test_an_addition_is_no_break(tree):
    for addition in ADDITIONS:
        edit(tree, *addition)
    succeeded(baseline("check", tree))


def test_a_frozen_c_api_may_not_change_a_function_or_a_struct(tree):
    succeeded(baseline("freeze", tree))
    edit(tree, "halyard.h", "halyard_semaphore_create(uint64_t", "halyard_semaphore_create(int")
    edit(tree, "halyard.h", "} halyard_range;", "int more; } halyard_range;")
    process = baseline("check", tree)
    assert process.returncode == 1 and "built for 99.7" in process.stderr
    assert "halyard_semaphore_create is" in process.stdout and "halyard_range is" in process.stdout


def test_a_release_is_frozen_once_and_holds_only_c_headers(tree):
    succeeded(baseline("freeze", tree))
    headers = list(tree.glob(f"{FROZEN}/99.7/include/halyard/*"))
    assert {header.suffix for header in headers} == {".h"}
    assert (tree / FROZEN / "99.7/plugins/driver.c").exists()
    again = baseline("freeze", tree)
    assert again.returncode == 1 and "frozen already" in again.stderr
