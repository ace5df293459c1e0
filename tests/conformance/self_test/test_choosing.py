"""Which cases there are, which of them run, and on which kernels."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, KERNELS, SOURCE, assert_refused, run, succeeded
from running import BEFORE, THREE, VICTIM, conform, ending, reported


def listed(*flags):
    """The rule of each case."""
    lines = succeeded(run(HALYARD, "conform", "--list", *flags)).splitlines()
    return dict(line.split() for line in lines)


def page(name):
    return (SOURCE / "docs" / name).read_text(encoding="utf-8")


def test_every_rule_has_a_case_and_every_case_a_rule():
    rules = re.findall(r"^\| `(\S+)` \|", page("rules.md"), re.MULTILINE)
    # Only --cases brings those of kernels-own.
    assert sorted(rules) == sorted({*listed("--stress").values(), "kernels-own"})


def test_every_test_in_the_program_is_a_case_and_the_docs_count_them():
    suite = BUILD / "bin/halyard_conformance"
    # With no filter, the program leaves out the slow tier.
    listing = succeeded(run(suite, "--gtest_list_tests", "--gtest_filter=*.*"))
    tests = re.findall(r"^  \w+$", listing, re.MULTILINE)
    assert len(tests) == len([name for name in listed("--stress") if "/" not in name]) >= 250
    assert f"{len(tests)} cases" in page("conformance.md")


def test_every_rule_that_the_core_names_is_stated():
    sources = "".join(path.read_text(encoding="utf-8") for path in SOURCE.glob("core/**/*pp"))
    named = set(re.findall(r'broken_rule\(\s*"([a-z-]+)"', sources))
    assert named and named <= set(listed().values())


def test_each_ability_is_run_on_and_off():
    def switched_off(uri):
        names = listed(f"--device={uri}")
        assert all(name.partition("/")[0] in names for name in names)
        return {name.partition("/without_")[2] for name in names if "/without_" in name}

    abilities = switched_off("local-task")
    assert abilities >= {"semaphore", "fence", "host_import"}
    assert switched_off("local-task://?disable=fence") == abilities - {"fence"}

    conform("--filter=Pairs.AForeignBuffer*", "--json=report.json", mood="bad_import")
    outcomes = {name.partition("/")[2]: case["outcome"] for name, case in reported().items()}
    assert outcomes == {"": "failed", "twin": "failed", "without_host_import": "passed"}


def test_filters_and_rules_narrow_the_list():
    everything = listed()
    assert listed("--filter=Pool.*:Fil?s.*-*Large*:*Pipe*") == {
        name: rule
        for name, rule in everything.items()
        if name.startswith(("Pool.", "Files.")) and "Large" not in name and "Pipe" not in name
    }
    assert listed("--filter=-Pool.*").keys() == {n for n in everything if not n.startswith("Pool.")}
    both = {"fill-exact", "host-call"}
    assert set(listed(*(f"--rule={rule}" for rule in both)).values()) == both


def test_each_repetition_takes_the_next_seed():
    succeeded(conform(f"--filter={BEFORE}", "--repeat=3", "--seed=7", "--json=report.json"))
    cases = json.loads(Path("report.json").read_bytes())["cases"]
    assert [case["seed"] for case in cases] == [7, 8, 9]


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [
        (f"--filter={BEFORE}:Nothing.*", '"Nothing.*" matches no case'),
        ("--filter=-*", "no case"),
        ("--filter=-Typo*:*/without_wings", '"Typo*" matches no case'),
        ("--rule=be-nice", "be-nice"),
        ("--repeat=0", "--repeat"),
        ("--repeat=1000000", "limit"),
        ("--jobs=257", "1 to 256"),
        ("--seed=-1", "--seed"),
        ("--timeout=0", "seconds"),
        ("--timeout=nan", "seconds"),
        ("--timeout=5s", "seconds"),
        ("--kernels=absent", "not a folder"),
    ],
)
def test_a_wrong_flag_is_refused(flag, phrase):
    assert_refused(conform(flag), 2, phrase)


def test_a_device_must_be_named():
    assert_refused(run(HALYARD, "conform"), 2, "--device")


def test_a_device_with_no_kernels_gets_skips_and_cannot_pass():
    process = conform(f"{THREE}:TestKernels.*:RandomGraphs.OfEvery*Model", mood="own_format")
    assert ending(process) == (1, "2 passed, 1 failed, 2 skipped")
    assert "skipped 2: needs the test kernels as moody-code, given with --kernels" in process.stdout


def test_a_run_that_only_skips_fails():
    process = conform(f"--filter={VICTIM}-*/without_wings", mood="own_format")
    assert ending(process) == (1, "0 passed, 0 failed, 1 skipped")


def test_a_gap_in_a_vendors_kernels_is_a_failure_unless_the_kernel_is_optional():
    flags = [f"--filter={VICTIM}:FailingKernels.One*Dependents", "--kernels=."]
    process = conform(*flags, mood="own_format")
    assert ending(process) == (1, "0 passed, 1 failed, 1 skipped")
    assert "needs the kernel `fail`" in process.stdout


def test_a_driver_that_frees_nothing_is_caught():
    assert ending(conform("--rule=free-releases")) == (0, "1 passed, 0 failed, 0 skipped")
    assert "it grew with each" in conform("--rule=free-releases", mood="hoard").stdout


def test_a_vendors_kernels_are_found_by_format():
    flags = [f"--filter=TestKernels.*:{VICTIM}:Pairs.FeedEachOther*", "--kernels=."]
    process = conform(*flags, mood="own_format")
    assert process.returncode == 1
    assert "add.FORMAT or all.FORMAT in ., where FORMAT is moody-code" in process.stdout

    shutil.copy(KERNELS / "conformance_portable.so", "all.moody-code")
    assert ending(conform(*flags, mood="own_format")) == (0, "4 passed, 0 failed, 0 skipped")

    Path("add.moody-code").write_text("a file of its own comes first")
    assert "add.moody-code" in conform(*flags, mood="own_format").stdout


def test_an_installed_tree_works_after_it_is_moved():
    cmake = os.environ["HALYARD_TEST_CMAKE"]
    succeeded(run(cmake, "--install", BUILD, "--prefix", Path("first").resolve()))
    prefix = Path("first").rename("moved here").resolve()
    flags = ["--device=local-task", "--filter=TestKernels.*:HostKernels.HaveThe*"]
    command = [prefix / "bin/halyard", "conform", *flags]
    bare = {name: value for name, value in os.environ.items() if name != "PATH"}
    assert ending(run(*command, env=bare)) == (0, "2 passed, 0 failed, 0 skipped")

    shutil.rmtree(next(prefix.glob("**/halyard/kernels")))
    assert run(*command).returncode == 1
    (prefix / "bin/halyard_conformance").unlink()
    assert_refused(run(*command), 1, "halyard_conformance is missing")
