"""`halyard devices`, with good plugins and bad ones."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import FLAWED_DRIVERS, HALYARD, assert_refused, dispatch, need_vulkan, run, succeeded

REASONS = {
    "no_symbol": "halyard_driver_entry",
    "other_abi": "99",
    "no_function": "enumerate",
    "no_library": "not a shared object",
}


def drivers(*flags, **options):
    report = json.loads(succeeded(run(HALYARD, "devices", "--json", *flags, **options)))
    return {driver["name"]: driver for driver in report["drivers"]}


@pytest.fixture
def flawed():
    shutil.copytree(FLAWED_DRIVERS, "flawed")
    Path("flawed/libhalyard_driver_no_library.so").write_text("not a shared object")
    return "--driver_path=flawed"


def test_the_debug_log_names_the_file_of_each_plugin(monkeypatch):
    monkeypatch.setenv("HALYARD_LOG", "debug")
    log = dispatch("--input=3xf32=1", "--result=3xf32").stderr
    assert "loading the driver 'local-task' from /" in log
    assert "libhalyard_driver_local-task.so" in log


@pytest.mark.parametrize(("name", "format"), [("local-task", "halyard-cpu"), ("vulkan", "spirv")])
def test_a_device_is_described_in_json_and_in_text(name, format):
    if name == "vulkan":
        need_vulkan()
    driver = drivers()[name]
    device = driver["devices"][0]
    assert driver["error"] is None
    assert device["uri"] == f"{name}://0"
    assert format in device["formats"]
    assert any("mappable" in heap["properties"] for heap in device["heaps"])
    text = succeeded(run(HALYARD, "devices"))
    assert f"{device['uri']}: {device['name']}" in text
    assert " x ".join(map(str, device["limits"]["max_workgroups"])) in text


def test_numa_nodes_hold_the_cpus_that_the_process_may_use():
    cpu = max(os.sched_getaffinity(0))
    process = run(HALYARD, "devices", "--json", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    nodes = json.loads(succeeded(process))["numa_nodes"]
    assert [each for node in nodes for each in node["cpus"]] == [cpu]
    assert sum(node["workers"] for node in nodes) == 1


def test_flawed_plugins_are_listed_with_reasons_and_harm_no_other(flawed):
    found = drivers(flawed)
    text = succeeded(run(HALYARD, "devices", flawed))
    for name, reason in REASONS.items():
        assert reason in found[name]["error"]
        assert f"passed over: {found[name]['error']}" in text
        assert_refused(dispatch(flawed, device=name), 1, name, reason)
    assert found["local-task"]["devices"]
    succeeded(dispatch(flawed, "--input=7", "--result=i32"))


def test_the_environment_is_searched_but_not_the_working_folder():
    assert "other_abi" in drivers(env={**os.environ, "HALYARD_DRIVER_PATH": str(FLAWED_DRIVERS)})
    assert "other_abi" not in drivers(cwd=FLAWED_DRIVERS)


def test_odd_bytes_in_a_path_stay_text():
    folder = os.fsdecode(b'caf\xc3\xa9 "\xff\x1b\n')
    shutil.copytree(FLAWED_DRIVERS, folder)
    flag = f"--driver-path={folder}"
    assert 'café "\ufffd\x1b\n/' in drivers(flag, encoding="utf-8")["other_abi"]["path"]
    assert 'café "\\xff\\x1b\\n/' in succeeded(run(HALYARD, "devices", flag, encoding="utf-8"))


def test_properties_are_listed_and_features_are_only_counted_in_the_text():
    need_vulkan()
    properties = drivers()["vulkan"]["devices"][0]["properties"]
    text = succeeded(run(HALYARD, "devices"))
    features = [name for name, value in properties.items() if value in ("0", "1")]
    assert "shaderFloat64" in features and "shaderFloat64" not in text
    assert f" {len(features)} features with the value 0 or 1" in text
    assert f" subgroupSize = {properties['subgroupSize']}\n" in text
    assert drivers()["local-sync"]["devices"][0]["properties"] == {}
