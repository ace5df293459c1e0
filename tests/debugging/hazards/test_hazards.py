"""The hazards layer, on programs with planted races and on the same programs repaired."""

import itertools
import os
import random
import re

import pytest
from harness import (
    BUILD,
    KERNELS,
    SANITIZED,
    assert_refused,
    dispatch,
    missing,
    need_vulkan,
    run,
    succeeded,
)

UNORDERED = 'no semaphore orders two accesses to buffer "x"'
FILL = "fill writes bytes [0, 1024): operation"
COPY = "copy reads bytes [0, 1024): operation"
READ_BACK = (UNORDERED, FILL, "Buffer::read reads bytes [16, 24): the host")
NOT_ALLOCATED = (
    'a use of buffer "x" is not ordered after its allocation',
    "allocation: operation",
    "fill writes bytes [0, 64): operation",
)

# How the three lines of each scenario's report begin.
REPORTS = {
    **dict.fromkeys(["wait", "query", "value", "descriptor", "close", "callback"], READ_BACK),
    **dict.fromkeys(
        ["write_read", "early_value", "host_signal", "long_ago", "two_devices"],
        (UNORDERED, FILL, COPY),
    ),
    "write_write": (UNORDERED, "fill writes bytes [0, 64)", "fill writes bytes [60, 68)"),
    "neighbours": (UNORDERED, "fill writes bytes [0, 64)", "fill writes bytes [60, 64)"),
    "second_reader": (UNORDERED, COPY, FILL),
    "upload_in_flight": (UNORDERED, COPY, "mapping writes bytes [0, 1024): the host"),
    "host_call": (UNORDERED, "Buffer::write writes bytes [0, 4): the host call that is", COPY),
    "kernels": (UNORDERED, "binding 2 of kernel add writes", "binding 1 of kernel add reads"),
    "atomics": (UNORDERED, "binding 0 of kernel count writes", COPY),
    "indirect_grid": (UNORDERED, FILL, "grid of kernel add reads bytes [16, 28)"),
    "barrier": (
        'no barrier orders two accesses to buffer "x"',
        "fill writes bytes [256, 264): command 2 of operation",
        "copy reads bytes [260, 268): command 3 of operation",
    ),
    "loose": ("no barrier orders", "binding 2 of kernel add", "fill writes bytes [512, 1024)"),
    "before_allocation": NOT_ALLOCATED,
    "held_allocation": NOT_ALLOCATED,
    "early_free": ('a use of buffer "x" is not ordered before its free', "fill", "free: operation"),
    "after_free": ('buffer "x" is used after its free', "free: operation", "fill writes"),
    **dict.fromkeys(
        ["file", "file_closed"],
        (
            'no semaphore orders two accesses to file "x"',
            "file write writes bytes [0, 1024)",
            "file read reads bytes [8, 16)",
        ),
    ),
    "import_dropped": (UNORDERED, "fill writes bytes [0, 8192)", "fill writes bytes [0, 4096)"),
    "imported_twice": (
        'no semaphore orders two accesses to the bytes that buffer "x" and buffer "y" share',
        "fill writes bytes [4096, 4100)",
        "fill writes bytes [0, 4096)",
    ),
}
ON_VULKAN = ["wait", "write_read", "kernels", "barrier", "early_free"]
CASES = [("local-task", name) for name in REPORTS] + [("vulkan", name) for name in ON_VULKAN]


def check(*scenario, device="local-task", kernels="conformance_portable.so", layer="", **options):
    if device == "vulkan":
        need_vulkan()
        kernels = "conformance_add.spv"
    command = BUILD / "bin/halyard_races", device, KERNELS / kernels, *scenario
    return run(*command, env={**os.environ, "HALYARD_LAYERS": f"hazards{layer}"}, **options)


def reports(process):
    found = re.findall(r"error: hazards: (.*)\n  (.*)\n  (.*)\n", process.stderr)
    assert process.returncode == (1 if found else 0), process.stderr
    return found


@pytest.mark.parametrize(("device", "scenario"), CASES)
def test_a_planted_race_is_named_and_its_repair_passes(device, scenario):
    # A barrier's race cannot be hidden, and only one thread may run it under a sanitizer.
    if device == "local-task" and scenario in ("barrier", "loose"):
        device = "local-sync"
    [report] = reports(check(scenario, device=device))
    for line, start in zip(report, REPORTS[scenario], strict=True):
        assert line.replace("kernel main", "kernel add").startswith(start)
    succeeded(check(scenario, "repaired", device=device))


@pytest.mark.parametrize("scenario", ["address_reused", "file_replaced"])
def test_what_takes_the_place_of_something_gone_does_not_race_with_it(scenario):
    succeeded(check(scenario))


def test_a_call_that_does_not_wait_for_its_input_is_named(monkeypatch):
    tour = BUILD / "programs/tour.vmfb"
    if not tour.exists():
        missing("iree-compile")
    [report] = reports(check("program", kernels=tour))
    assert report[0] == UNORDERED and report[1].startswith(FILL)
    assert re.match(r"binding \d of kernel matmul\S* uses", report[2])
    succeeded(check("program", "repaired", kernels=tour))

    monkeypatch.setenv("HALYARD_LOG", "info")
    remark = "dispatches were checked only in part"
    assert f"1 of 1 {remark}" in check("program", "repaired", kernels=tour).stderr
    assert remark not in check("kernels", "repaired").stderr


def test_a_kernel_that_declares_nothing_writes_what_was_never_written():
    [report] = reports(check("undeclared_output", kernels="command_test.so"))
    assert report[1].startswith("binding 1 of kernel copy writes")
    assert report[2].startswith("binding 0 of kernel copy uses")
    succeeded(check("undeclared_output", "repaired", kernels="command_test.so"))


def test_other_undeclared_bindings_give_a_warning_unless_it_is_strict():
    doubted = check("undeclared_input", kernels="command_test.so")
    assert not reports(doubted)
    assert "kernel copy does not say whether it writes binding 0" in doubted.stderr
    [report] = reports(check("undeclared_input", kernels="command_test.so", layer="?strict=true"))
    assert report[0] == UNORDERED


def test_names_stay_text():
    [report] = reports(check("hostile_name"))
    assert report[0].endswith(r'buffer "a\"\n\x1b[2J\xff%s{}"')
    assert report[2].endswith(r', in "b\r\x9b"')


def test_it_logs_a_few_and_counts_all():
    process = check("many", layer="?limit=3")
    assert len(reports(process)) == 3
    assert "found 99 hazards, and showed the first 3" in process.stderr


def test_it_says_when_there_is_too_much_unordered_work():
    process = check("crowd")
    assert not reports(process)
    assert "more than 1024 operations were unordered at once" in process.stderr


def random_graph(seed):
    """Copies, each with its source, its target and the copies that it follows directly."""
    choose = random.Random(seed)
    graph = {}
    for number in range(60):
        length = choose.randint(1, 48)
        ranges = [(name, choose.randint(0, 200), length) for name in choose.sample("abcdefgh", 2)]
        earlier = list(graph)[-8:]
        graph[f"c{number}"] = (*ranges, choose.sample(earlier, min(len(earlier), seed % 4 + 1)))
    return graph


def races_of(graph):
    """Each buffer and pair of copies that race on it, by comparing all pairs."""
    before = {}
    for name, (_, _, waits) in graph.items():
        before[name] = set(waits).union(*(before[wait] for wait in waits))
    races = set()
    for first, second in itertools.combinations(graph, 2):
        for one, other in [(0, 1), (1, 0), (1, 1)] if first not in before[second] else []:
            (buffer, start, length), (same, later, more) = graph[first][one], graph[second][other]
            if buffer == same and start < later + more and later < start + length:
                races.add((buffer, frozenset([first, second])))
    return races


def test_random_graphs_agree_with_comparing_all_pairs():
    racy = clean = 0
    for seed in range(24):
        graph = random_graph(seed)
        lines = [
            " ".join(map(str, [name, *source, *target, *waits]))
            for name, (source, target, waits) in graph.items()
        ]
        random.Random(seed).shuffle(lines)
        process = check("graph", device="local-sync", layer="?limit=9999", input="\n".join(lines))
        names = [re.findall(r'"(\w+)"', " ".join(report)) for report in reports(process)]
        found = {(buffer, frozenset(pair)) for buffer, *pair in names}
        expected = races_of(graph)
        assert found <= expected, seed
        # A write hides older accesses from later ones, and a pair is reported only once.
        pairs = {pair for _, pair in found}
        buffers = {buffer for buffer, _ in expected}
        assert {buffer for buffer, pair in expected if pair in pairs} == buffers, seed
        racy += len(buffers)
        clean += 8 - len(buffers)
    assert racy > 30 and clean > 30


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own heap")
def test_memory_does_not_grow_with_the_run():
    early, late = map(int, succeeded(check("long")).split())
    assert late < early + (1 << 18)


def test_the_flag_passes_a_correct_job():
    assert "1 2" in succeeded(dispatch("--check_hazards", "--input=2xi32=1,2", "--result=2xi32"))


def test_a_wrong_option_is_refused():
    assert_refused(dispatch("--layer=hazards?strict=maybe"), 2, "strict")
