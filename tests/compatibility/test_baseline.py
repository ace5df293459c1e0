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
}
ADDITION = ("fence.hpp", "  bool cancel() const;", "  bool cancel() const; bool added() const;")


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
    for name, old, new, *_ in [*BREAKS.values(), ADDITION]:
        header = prefix / "include/halyard" / name
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new))
    (library,) = prefix.glob("lib*/**/libhalyard_mlir_async.so")
    source = "void mlirAsyncRuntimeAddRef(void) {}"
    succeeded(run("gcc", "-shared", "-xc", "-", "-o", library.resolve(), input=source))
    process = run(sys.executable, SCRIPT, "check", prefix)
    assert process.returncode == 1 and "this breaks programs" in process.stderr, process.stderr
    return process.stdout


@pytest.mark.parametrize("kind", BREAKS)
def test_a_change_to_a_header_is_reported(report, kind):
    assert BREAKS[kind][3] in report


def test_a_missing_function_is_reported(report):
    assert "mlirAsyncRuntimeDropRef" in report and "mlirAsyncRuntimeAddRef" not in report


def test_a_new_member_function_is_no_break(report):
    assert "Subscription" not in report
