"""What the command shows of a driver: its versions, its counters and its speed."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, assert_refused, over_the_cuda_double, run, succeeded
from perfetto_trace import Timeline

LIBRARY = f"--driver_path={BUILD / 'plugins/library'}"


def listed(*flags, **options):
    report = json.loads(succeeded(run(HALYARD, "devices", "--json", *flags, **options)))
    return {driver["name"]: driver for driver in report["drivers"]}


def test_the_listing_has_versions_and_counters():
    [device] = listed(LIBRARY)["library"]["devices"]
    assert (device["driver_version"], device["firmware_version"]) == ("0.1.0", "1.0")
    assert {"name": "memory_total", "unit": "bytes", "value": 6 << 30} in device["counters"]
    text = succeeded(run(HALYARD, "devices", LIBRARY))
    assert "firmware     1.0\n" in text and "memory_total = 6 GiB\n" in text


def test_cuda_reports_its_version_and_memory():
    device = listed(env=over_the_cuda_double())["cuda"]["devices"][0]
    assert device["driver_version"].startswith("CUDA 1")
    counters = {each["name"]: each["value"] for each in device["counters"]}
    assert 0 <= counters["memory_used"] < counters["memory_total"] == device["heaps"][0]["capacity"]


@pytest.mark.parametrize(("mood", "cause"), [("crash", "it crashed"), ("hang", "it hung for 3 s")])
def test_a_plugin_that_fails_while_it_is_listed_costs_only_its_own_entry(mood, cause):
    shutil.copy(BUILD / "tests/end_to_end/libhalyard_driver_unlistable.so", ".")
    flags = ["--driver_path=.", *["--timeout=3"] * (mood == "hang")]
    drivers = listed(*flags, env={**os.environ, "MOOD": mood, "VK_DRIVER_FILES": "none"})
    assert cause in drivers["unlistable"]["error"]
    assert drivers["local-task"]["devices"][0]["uri"] == "local-task://0"


def test_bench_with_no_module_measures_the_driver():
    flags = [
        "--device=library?memory_limit=64MiB",
        LIBRARY,
        "--seconds=0.001",
        "--json=figures.json",
    ]
    printed = succeeded(run(HALYARD, "bench", *flags, "--trace=trace.pftrace"))
    figures = json.loads(Path("figures.json").read_text())["figures"]
    assert all(each["value"] > 0 and each["name"] in printed for each in figures)
    names = {each["name"] for each in figures}
    assert {"device to host, 1 MiB", "offer 0: matmul of f32 1x1x512x512"} <= names
    assert "waiters_poll, on the smallest command" in names

    counters = Timeline("trace.pftrace").counters
    totals = [name for name in counters if name.endswith("/memory_total (bytes)")]
    assert totals and all(", driver 0.1.0, firmware 1.0/" in name for name in totals)
    assert set(counters[totals[0]]) == {6 << 30}


@pytest.mark.parametrize("flags", [[], ["--device=local-task", "--input=1xf32"]])
def test_bench_needs_a_module_or_only_a_device(flags):
    assert_refused(run(HALYARD, "bench", *flags), 2, "--module is required")
