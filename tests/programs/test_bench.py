"""`halyard bench`. Nothing here depends on how long a call takes."""

import json
from pathlib import Path

import pytest
from harness import HALYARD, SANITIZED, SUCCESS, assert_refused, files_here, run, succeeded
from programs import DEVICES, call, module, tour_on


def bench(*flags):
    return run(HALYARD, "bench", *flags, "--json=times.json")


def report_of(*flags):
    succeeded(bench(*flags))
    return json.loads(Path("times.json").read_text())


def test_the_report():
    flags = [module("library"), "--input=4xf32=1", "--expected_output=4xf32=2"]
    printed = succeeded(bench(*flags, "--calls=200"))
    report = json.loads(Path("times.json").read_text())
    assert (report["version"], report["function"], report["calls"]) == (1, "twice", 200)
    assert 0 < report["median_us"] <= report["p90_us"] <= report["p99_us"] <= report["max_us"]
    # The mean lies between half the median and the slowest call.
    assert report["median_us"] / 2 <= 1e6 / report["calls_per_second"] <= report["max_us"] * 1.001
    assert report["mean_cpu_us"] > 0
    assert report["peak_memory_bytes"] > report["peak_buffer_bytes"] >= 32
    assert SUCCESS in printed and f"median       {report['median_us']:.2f} us" in printed


def test_it_goes_on_for_the_time_given():
    report = report_of(module("library"), "--input=4xf32=1", "--seconds=0.05")
    assert report["calls"] / report["calls_per_second"] >= 0.0499


def test_a_wrong_result_is_not_timed():
    process = bench(module("library"), "--input=4xf32=1", "--expected_output=4xf32=3")
    assert process.returncode == 1
    assert "[FAILED]" in process.stdout and "median" not in process.stdout
    assert files_here() == []


@pytest.mark.parametrize("flag", ["--calls=0", "--seconds=0", "--seconds=inf"])
def test_bad_counts(flag):
    assert_refused(bench(module("library"), flag), 2, flag.partition("=")[0])


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds freed memory back")
@pytest.mark.parametrize(
    ("device", "function"),
    [
        *((device, "cube") for device in DEVICES),
        ("local-task", "accumulate"),
        ("fences", "accumulate"),
        ("local-task", "dynamic"),
    ],
)
def test_memory_is_flat_over_ten_thousand_calls(device, function):
    inputs = {"cube": ["4x4xf32=1"], "accumulate": ["2xi32=1"], "dynamic": ["2x4xf32=1"] * 2}
    program = [module("tour_fences")] if device == "fences" else tour_on(device)
    few, many = (
        report_of(*program, *call(function, *inputs[function]), f"--calls={calls}")
        for calls in (500, 10_500)
    )
    assert many["peak_buffer_bytes"] <= 2 * few["peak_buffer_bytes"]
    assert many["peak_memory_bytes"] - few["peak_memory_bytes"] < 1 << 20
