"""Levels, the flags that shorten or lengthen a run, a vendor's own cases, and the web page."""

import json
import os
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, KERNELS, SANITIZED, assert_refused, run, succeeded
from running import AFTER, BEFORE, THREE, VICTIM, conform, ending, reported

LIBRARY = ["--device=library", f"--driver_path={BUILD / 'plugins/library'}"]


def on_library(*flags, **options):
    return run(HALYARD, "conform", *LIBRARY, *flags, **options)


def test_a_level_needs_all_its_cases_and_the_levels_below():
    process = on_library("--level=operations", "--require=operations", "--json=report.json")
    assert process.returncode == 1 and ", 0 failed, " in process.stdout
    assert "the level operations is required, but it rests on transfers" in process.stderr
    assert re.search(r"^level transfers: not reached: \d+ cases did not run$", process.stdout, re.M)
    assert "level kernels: not claimed\n" in process.stdout
    assert {case["level"] for case in reported().values()} == {"operations"}


def test_a_level_that_is_not_claimed_is_neither_run_nor_reached():
    process = on_library(f"--filter={VICTIM}")
    assert process.returncode == 1 and "claims the level of no chosen case" in process.stdout
    process = on_library(f"--filter={BEFORE}", "--require=kernels")
    assert process.returncode == 1 and "the device does not claim it" in process.stderr


def test_a_required_case_that_is_skipped_keeps_its_level_from_being_reached():
    environment = {**os.environ, "HALYARD_PYTHON": "/absent/python"}
    process = on_library("--level=models", "--json=report.json", env=environment)
    assert "level models: not reached: Models." in process.stdout
    assert "needs the compiler" in process.stdout
    assert json.loads(Path("report.json").read_text())["levels_reached"] == []


def test_stress_cases_run_only_when_asked_for():
    case = "--filter=StressLeaks.NoneFromLargeReadsAndWrites"
    assert_refused(on_library(case), 2, "only with --stress")
    assert "Stress" not in succeeded(on_library("--list"))
    assert "StressLeaks" in succeeded(on_library("--list", "--stress"))
    assert_refused(on_library("--require=all"), 2, "transfers, operations, kernels, models")


def test_fail_fast_stops_at_the_first_failure():
    process = conform(THREE, "--fail_fast", "--json=report.json", mood="log")
    assert ending(process) == (1, "1 passed, 1 failed, 0 skipped")
    assert AFTER not in reported()


@pytest.mark.skipif(SANITIZED, reason="a sanitizer prints its own stack")
def test_a_crash_shows_a_stack():
    printed = conform(f"--filter={VICTIM}", mood="abort").stdout
    assert re.search(r"#\d+ load_executable\b.*moody", printed), printed


def test_a_board_that_keeps_a_second_client_waiting_is_diagnosed():
    if SANITIZED:
        pytest.skip("it waits 20 s, which one build need do")
    process = conform(THREE, "--timeout=1", mood="one_at_a_time")
    assert process.returncode == 1 and "HY_DEVICE_ONE_CLIENT" in process.stdout


def test_the_json_names_what_was_tested():
    succeeded(on_library(f"--filter={BEFORE}", "--json=report.json"))
    report = json.loads(Path("report.json").read_text())
    assert f"halyard {report['halyard_version']}\n" == succeeded(run(HALYARD, "--version"))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", report["date"])
    assert (report["filter"], report["driver_version"]) == (BEFORE, "0.1.0")
    assert report["device_name"] == "a model of a fixed-function chip"
    assert re.fullmatch("xxh128:[0-9a-f]{32}", report["driver_hash"])
    succeeded(conform(f"--filter={BEFORE}", "--json=other.json"))
    assert json.loads(Path("other.json").read_text())["driver_hash"] != report["driver_hash"]


def test_a_vendors_text_stays_text_in_the_page():
    assert conform(THREE, "--html=report.html", mood="hostile_name").returncode == 1
    attributes, texts = set(), []

    class Page(HTMLParser):
        def handle_starttag(self, tag, given):
            attributes.update(name for name, _ in given)

        def handle_data(self, data):
            texts.append(data)

    Page().feed(Path("report.html").read_text(encoding="utf-8"))
    assert not attributes & {"a", "href", "src"}
    # In the title, the heading, the failure and the driver's version.
    assert sum('<b a="1">&amp; ]]>' in text for text in texts) == 4


def test_a_vendors_own_cases_run_beside_their_files():
    Path("own cases").mkdir()
    shutil.copy(KERNELS / "conformance_portable.so", "own cases/kernels.so")
    flags = "--executable=kernels.so\n--entry=affine\n--workgroups=2\n--result=2xi32=1,2\n"
    flags += "--constant=i32=10\n--constant=i32=5\n"
    for name, last in {"right": "15,25", "wrong-sum": "15,26", "unchecked": None}.items():
        expected = f"--expected_output=2xi32={last}\n" if last else ""
        Path(f"own cases/{name}.flags").write_text(flags + expected)
    process = conform("--cases=own cases", "--rule=kernels-own", "--json=report.json")
    assert ending(process) == (1, "1 passed, 2 failed, 0 skipped")
    assert "26" in reported()["Vendor.wrong_sum"]["seen"]
    assert "--expected_output" in reported()["Vendor.unchecked"]["expected"]
