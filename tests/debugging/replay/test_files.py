"""How external files are kept, and how a change to one is noticed."""

import os
import random
import shutil
from pathlib import Path

import pytest
from captures import CAPTURE, EXACT, of_type, program, record, replay
from harness import assert_refused, succeeded

MIB = 1 << 20
WEIGHTS = Path("data/weights")
both_ways_of_reading = pytest.mark.parametrize("scenario", ["file", "mapped_file"])


@pytest.fixture(autouse=True)
def weights(scratch_folder):
    WEIGHTS.parent.mkdir()
    WEIGHTS.write_bytes(random.Random(1).randbytes(4 * MIB))


def flip_byte(offset):
    with WEIGHTS.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


@both_ways_of_reading
def test_a_reference_is_small_and_checked_by_identity(scenario):
    record(scenario, WEIGHTS)
    assert CAPTURE.stat().st_size < MIB / 4
    assert EXACT in succeeded(replay())
    os.utime(WEIGHTS, (0, 0))
    assert_refused(replay(), 1, f"{WEIGHTS} has changed", "modified")
    os.truncate(WEIGHTS, 5)
    assert_refused(replay(), 1, "it had 4194304 bytes, and has 5")
    WEIGHTS.unlink()
    assert_refused(replay(), 1, f"{WEIGHTS}: No such file")
    assert "checked by identity" in succeeded(replay("--dump"))


@both_ways_of_reading
def test_a_digest_allows_a_copy_but_no_change_to_what_was_read(scenario):
    record(scenario, WEIGHTS, more="&file_validation=digest")
    shutil.copytree("data", "elsewhere")
    flip_byte(3 * MIB)
    assert EXACT in succeeded(replay())
    flip_byte(MIB)
    assert_refused(replay(), 1, f"{WEIGHTS} has changed", "another digest")
    assert EXACT in succeeded(replay(f"--relocate={Path('data').resolve()}=elsewhere"))


@pytest.mark.parametrize(
    ("scenario", "policy", "mebibytes"),
    [
        ("file", "capture-ranges", 1.5),
        ("file", "capture-all", 4),
        ("mapped_file", "capture-ranges", 1),
        ("mapped_file", "capture-all", 4),
    ],
)
def test_embedded_bytes_need_no_file_and_are_stored_once(scenario, policy, mebibytes):
    record(scenario, WEIGHTS, more=f"&file_policy={policy}")
    WEIGHTS.unlink()
    assert mebibytes < CAPTURE.stat().st_size / MIB < mebibytes + 0.25
    assert EXACT in succeeded(replay())


@pytest.mark.parametrize("policy", ["reference", "fail"])
def test_the_programs_own_constants_are_no_external_file(policy):
    record("own_constants", more=f"&file_policy={policy}")
    assert not of_type("file")
    assert EXACT in succeeded(replay())


@pytest.mark.parametrize("scenario", ["changed_mapping", "protected_mapping"])
def test_a_private_mapping_that_was_changed_is_embedded(scenario):
    record(scenario, WEIGHTS)
    assert not of_type("file")
    assert EXACT in succeeded(replay())


def test_a_read_through_staging_is_kept_too():
    record("file", WEIGHTS, device="simulated?dma=1")
    assert len(of_type("file")) == 1
    assert EXACT in succeeded(replay())


def test_a_pipe_is_embedded_whatever_the_policy():
    piped = program("file", "/dev/stdin", layer=f"record?file={CAPTURE}", input="weights!" * MIB)
    succeeded(piped)
    assert not of_type("file")
    assert EXACT in succeeded(replay())


@both_ways_of_reading
def test_the_policy_fail_fails_the_capture_and_not_the_program(scenario):
    process = program(scenario, WEIGHTS, layer=f"record?file={CAPTURE}&file_policy=fail")
    assert process.returncode == 1 and process.stdout == succeeded(program(scenario, WEIGHTS))
    assert f"{WEIGHTS}, and the file policy is 'fail'" in process.stderr
