"""The flags of iree-run-module that are not about one call."""

import re

import pytest
from harness import BUILD, HALYARD, assert_refused, device_uris, run, succeeded
from programs import IREE_RUN_MODULE, module, ours

TWICE = [module("library"), "--input=4xf32=1"]


def test_drivers_are_listed_as_iree_lists_them():
    def names(text):
        return set(re.findall(r"(?m)^( *[\w-]+): .", text))

    mine = names(succeeded(ours("--list_drivers", f"--driver_path={BUILD / 'plugins/template'}")))
    shared = {"      local-task", "      local-sync"}
    assert shared <= names(run(IREE_RUN_MODULE, "--list_drivers").stdout)
    assert shared | {"        template"} <= mine


def test_devices_are_listed_and_nothing_runs():
    assert succeeded(ours("--list_devices", "--module=absent")).split() == device_uris()
    assert succeeded(ours("--list_devices=local-sync")) == "local-sync://0\n"
    assert_refused(ours("--list_devices=absent"), 1, "no driver", "absent")


def test_devices_are_dumped_as_halyard_devices_shows_them():
    everything = succeeded(run(HALYARD, "devices"))
    assert everything.startswith(succeeded(ours("--dump_devices")))
    one = succeeded(ours("--dump_devices=local-sync"))
    assert one in everything and "local-sync://0" in one and "local-task://0" not in one


def test_statistics_follow_the_results():
    process = ours(*TWICE, "--print_statistics")
    assert (process.returncode, process.stdout) == (0, succeeded(ours(*TWICE)))
    assert re.search(r"buffers +[1-9]\d* bytes at the peak, 0 live", process.stderr)
    assert re.search(r"queue 0 +[1-9]\d* submission", process.stderr)


@pytest.mark.parametrize(
    ("devices", "counts"),
    [
        ([], [7]),
        (["local-task://", "local-task://0?memory_limit=1MiB"], [7, 7]),
        (["local-task?workers=3", "local-sync"], [3, 1]),
    ],
)
def test_the_group_count_sets_the_workers(devices, counts):
    flags = [f"--device={uri}" for uri in devices]
    process = ours(*TWICE, *flags, "--task_topology_group_count=7", "--print_statistics=true")
    assert [int(count) for count in re.findall(r"concurrency (\d+)", process.stderr)] == counts


def test_the_defaults_of_a_flag_file_change_nothing():
    flags = ["--trace_execution=false", "--print_statistics=false", "--device_lead_allocator=0"]
    flags += ["--task_topology_group_count=0", "--device_allocator=caching"]
    assert succeeded(ours(*TWICE, *flags)) == succeeded(ours(*TWICE))


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [
        ("--task_topology_group_count=5000", "4096"),
        ("--print_statistics=maybe", "true, false or no value"),
        ("--device_allocator=debug", "one pool"),
        ("--vulkan_validation_layers=true", "validation=1"),
        ("--task-topology-max-group-count=4", "use --task_topology_group_count"),
    ],
)
def test_what_is_refused_says_why(flag, phrase):
    assert_refused(ours(*TWICE, flag), 2, phrase)


def test_each_flag_of_the_peer_is_taken_or_explained():
    pattern = r"(?m)^(?:# | +)?(--\w+)"
    theirs = set(re.findall(pattern, run(IREE_RUN_MODULE, "--help").stdout))
    lacking = theirs - set(re.findall(r"--\w+", succeeded(ours("--help")))) - {"--flagfile"}
    assert len(lacking) > 20
    for flag in lacking:
        assert_refused(ours(f"{flag}=1"), 2, f"{flag} is a flag of IREE's that Halyard lacks")
