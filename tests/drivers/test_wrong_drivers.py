"""Proof that the conformance suite bites: it catches each wrong driver, under the right rule."""

import json
import os
import re
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUILD = Path(os.environ["HALYARD_TEST_BUILD"])
DEVICES = {
    "plain": "simulated?ring=64",
    "tiny_ring": "simulated?ring=1",
    "non_coherent": "simulated?non_coherent=1",
    "extended": "simulated?host_import=1&prepared=1&timestamps=1&abort=1&workers=2",
    "timeline": "simulated-timeline?queues=3",
}

Wrong = namedtuple("Wrong", "bug device end rule case")
ROWS = (HERE / "wrong_drivers.txt").read_text().splitlines()
WRONG_DRIVERS = [Wrong(*row.split()) for row in ROWS if row and not row.startswith("#")]


def conform(folder, device, cases, *flags):
    """The process, and its report of each case."""
    report = folder / "report.json"
    command = [BUILD / "bin/halyard", "conform", f"--driver_path={BUILD / 'tests/drivers'}"]
    command += [f"--device={device}", f"--filter={':'.join(cases)}", f"--json={report}", *flags]
    process = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=240, check=False
    )
    assert report.exists(), (process.stdout, process.stderr)
    return process, json.loads(report.read_text())["cases"]


@pytest.mark.parametrize("wrong", WRONG_DRIVERS, ids=lambda wrong: wrong.bug)
def test_a_wrong_driver_is_caught(wrong, tmp_path):
    # Only those that have to wait get a short timeout, so slowness cannot pass for a catch.
    flags = {"late": ["--timeout=6"], "hangs": ["--timeout=2"]}.get(wrong.end, [])
    device = f"{DEVICES[wrong.device]}&bug={wrong.bug}"
    process, [case] = conform(tmp_path, device, [wrong.case], *flags)
    assert (process.returncode, case["outcome"]) == (1, "failed"), process.stdout
    assert f"rule: {wrong.rule}: " in process.stdout
    assert ("it hung" in case["seen"]) == (wrong.end == "hangs"), process.stdout
    assert ("killed by signal" in case["seen"]) == (wrong.end == "crashes"), process.stdout


@pytest.mark.parametrize("device", DEVICES)
def test_the_same_cases_pass_without_the_bugs(device, tmp_path):
    names = {wrong.case for wrong in WRONG_DRIVERS if wrong.device == device}
    process, cases = conform(tmp_path, DEVICES[device], names)
    assert process.returncode == 0, process.stdout
    assert {case["name"] for case in cases if case["outcome"] == "passed"} == names


@pytest.mark.parametrize(("wrong", "phrase"), [(1, "where the reference has"), (2, "byte")])
def test_a_wrong_operation_is_caught(wrong, phrase, tmp_path):
    case = "Operations.MatmulsMatchTheReference"
    process, [report] = conform(tmp_path, f"matrix-chip?wrong={wrong}", [case])
    assert (process.returncode, report["outcome"]) == (1, "failed"), process.stdout
    assert "rule: operation-result: " in process.stdout and phrase in process.stdout


def test_every_bug_in_the_driver_has_one_row():
    source = "".join(file.read_text() for file in HERE.glob("simulated/*.cpp"))
    written = set(re.findall(r'has_bug\("(\w+)"\)', source))
    assert sorted(wrong.bug for wrong in WRONG_DRIVERS) == sorted(written)
