"""Programs for two devices. IREE's runtime takes those for two CPUs, and NumPy judges the rest."""

import re

import numpy as np
import pytest
from harness import (
    BUILD,
    HALYARD,
    assert_refused,
    need_vulkan,
    over_the_cuda_double,
    run,
    succeeded,
)
from programs import call, module, ours, peer

# Neither of these can bind a buffer of another device, and the host cannot map the second's.
ISOLATED_CPU = "local-task?disable=host_import"
ISOLATED_VULKAN = "vulkan?force_staging=1&force_non_coherent=1&disable=host_import"

PAIRS = [
    ("two_cpus", "local-task", "local-sync"),
    ("two_cpus", "local-task", "template"),
    ("two_cpus", ISOLATED_CPU, ISOLATED_CPU),
    ("two_cpus_direct", ISOLATED_CPU, "template"),
    ("cpu_and_vulkan", "local-task", "vulkan"),
    ("cpu_and_vulkan", "local-task", "vulkan?force_staging=1"),
    ("cpu_and_vulkan", ISOLATED_CPU, ISOLATED_VULKAN),
    ("cpu_and_cuda", "local-task", "cuda"),
]

FUNCTIONS = {
    "round_trip": lambda x: [4 * x * x],
    "side_by_side": lambda x: [2 * x, x * x],
    "halves": lambda x: [np.concatenate([2 * x, x * x])],
    "accumulate": lambda x: [np.array([100, 200, 300, 400]) + x],
}
ROW = "4xi32=1,2,3,-4"


def run_on(program, first, second, *flags, subcommand="run"):
    if second.startswith("vulkan"):
        need_vulkan()
    devices = [f"--device={first}", f"--device={second}"]
    return run(
        *(HALYARD, subcommand, module(program), *devices, *flags),
        f"--driver_path={BUILD / 'plugins/template'}",
        env=over_the_cuda_double() if second == "cuda" else None,
    )


def check_against_numpy(pair, function, x, *flags):
    np.save("x", x)
    wanted = FUNCTIONS[function](x)
    outputs = [f"--output=@{index}.npy" for index in range(len(wanted))]
    succeeded(run_on(*pair, *call(function, "@x.npy"), *outputs, *flags))
    for index, array in enumerate(wanted):
        np.testing.assert_array_equal(np.load(f"{index}.npy"), array)


@pytest.mark.parametrize("lead", [[], ["--device_lead_allocator=1"]], ids=["first", "second"])
@pytest.mark.parametrize("pair", PAIRS, ids=" ".join)
def test_results_are_those_of_numpy(pair, lead):
    for function in FUNCTIONS:
        check_against_numpy(pair, function, np.array([1, 2, 3, -4], np.int32), *lead)


@pytest.mark.parametrize("lead", [0, 1])
def test_large_tensors_are_copied_in_pieces(lead):
    x = np.random.default_rng(2).integers(-999, 999, 2_500_001, np.int32)
    pair = ("cpu_and_vulkan", ISOLATED_CPU, ISOLATED_VULKAN)
    check_against_numpy(pair, "side_by_side", x, f"--device_lead_allocator={lead}")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_two_cpus_print_what_iree_prints(function):
    flags = [module("two_cpus"), "--device=local-task", *call(function, ROW)]
    flags += ["--device_lead_allocator=1", "--task_topology_group_count=1"]
    assert succeeded(ours("--device=local-task", *flags)) == peer(*flags).stdout


@pytest.mark.parametrize("lead", [0, 1])
def test_the_lead_is_chosen_for_shared_memory(lead):
    flags = [module("direct"), "--device=local-task", f"--device_lead_allocator={lead}"]
    printed = succeeded(ours("--device=local-task", *flags, *call("select")))
    assert printed == peer(*flags, *call("select")).stdout and f"i64={lead}" in printed


def test_every_kind_of_transfer_reaches_a_buffer_of_the_lead():
    for flags in (
        call("transfers", "16xi8=0"),
        call("indirect", "4xi32=0,3,1,1", "4xi32=1"),
        call("through_a_file", "4xi32=1,2,3,4"),
    ):
        process = run_on("direct", ISOLATED_CPU, "local-task", "--device_lead_allocator=1", *flags)
        assert succeeded(process) == succeeded(ours(module("direct"), *flags))


@pytest.mark.parametrize("lead", [0, 1])
def test_the_lead_holds_the_inputs_and_both_results(lead):
    size = 1 << 20
    flags = [*call("side_by_side", f"{size // 4}xi32=3"), "--output=", "--output="]
    flags += [f"--device_lead_allocator={lead}", "--print_statistics"]
    process = run_on("two_cpus", "local-task", "local-task", *flags)
    peaks = [int(peak) for peak in re.findall(r"(\d+) bytes at the peak", process.stderr)]
    assert peaks[lead] >= 3 * size > peaks[1 - lead]


@pytest.mark.parametrize(
    ("index", "phrase"),
    [("2", "lead device 2 is out of range: with 2 devices, the highest index is 1"), ("-1", "-1")],
)
def test_a_lead_out_of_range_is_named(index, phrase):
    process = run_on("two_cpus", "local-task", "local-task", f"--device_lead_allocator={index}")
    assert_refused(process, 2, "--device_lead_allocator", phrase)


def test_copies_go_back_to_the_pool():
    def peaks(calls):
        flags = [*call("round_trip", ROW), f"--calls={calls}", "--print_statistics"]
        process = run_on("two_cpus", ISOLATED_CPU, ISOLATED_CPU, *flags, subcommand="bench")
        assert process.stderr.count(", 0 live") == 2
        return sum(int(peak) for peak in re.findall(r"(\d+) bytes at the peak", process.stderr))

    assert peaks(200) <= 4 * peaks(1)
