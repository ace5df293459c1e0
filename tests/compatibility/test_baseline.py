"""The check of the interface finds each kind of break, and lets an addition pass."""

import shutil
import sys

import pytest
from harness import BUILD, CMAKE, SOURCE, missing, run, succeeded

SCRIPT = SOURCE / "scripts/baseline.py"

# The header, what to replace in it and with what, and what the report then names.
BREAKS = {
    "a new field": ("commands.hpp", "  uint32_t z = 1;", "  uint32_t z = 1, w = 1;", "uint32_t w"),
    "a return type": ("fence.hpp", "  int fd() const;", "  long fd() const;", "FenceDescriptor_fd"),
    "a destructor": ("base.hpp", "  Deadline() = default;", "Deadline();~Deadline();", "Deadline"),
    "a constant": ("channel.hpp", "no_color = -1", "no_color = -2", "Constant<-1>"),
    "a C field": (
        "driver.h",
        "  uint64_t capacity;",
        "  int64_t capacity;",
        "uint64_t capacity at 8",
    ),
    "a C macro": ("layer.h", "HY_NO_WORKER UINT32_MAX", "HY_NO_WORKER 0", "HY_NO_WORKER"),
    "a C enumerator": ("module.h", "HY_MAP_WRITE = 2", "HY_MAP_WRITE = 4", "HY_MAP_WRITE is 2"),
    "a fixed C struct": ("driver.h", "} hy_memory;", "int more; } hy_memory;", "hy_memory is"),
}
ADDITIONS = [
    ("fence.hpp", "  bool cancel() const;", "  bool cancel() const; bool added() const;"),
    ("layer.h", "} hy_layer;", "void (*added)(void); } hy_layer;"),
    ("layer.h", "HY_ACCESS_WRITE = 2", "HY_ACCESS_WRITE = 2, HY_ACCESS_ADDED = 4"),
]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not shutil.which("abidiff"):
        missing("abidiff")
    folder = tmp_path_factory.mktemp("installed")
    succeeded(run(CMAKE, "--install", BUILD, "--prefix", folder))
    return folder


@pytest.fixture(scope="module")
def report(prefix):
    """One run with every change, since each run compiles the headers twice."""
    for name, old, new, *_ in [*BREAKS.values(), *ADDITIONS]:
        header = prefix / "include/halyard" / name
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new))
    (library,) = prefix.glob("lib*/**/libhalyard_mlir_async.so")
    source = "void mlirAsyncRuntimeAddRef(void) {}"
    succeeded(run("gcc", "-shared", "-xc", "-", "-o", library.resolve(), input=source))
    process = run(sys.executable, SCRIPT, "check", prefix)
    assert process.returncode == 1 and "(symbols, C++ types, C interface)" in process.stderr, (
        process.stderr
    )
    return process.stdout


@pytest.mark.parametrize("kind", BREAKS)
def test_a_change_to_a_header_is_reported(report, kind):
    assert BREAKS[kind][3] in report


def test_a_missing_function_is_reported(report):
    assert "mlirAsyncRuntimeDropRef" in report and "mlirAsyncRuntimeAddRef" not in report


@pytest.mark.parametrize("name", ["Subscription", "struct hy_layer ", "HY_ACCESS"])
def test_an_addition_is_no_break(report, name):
    assert name not in report
