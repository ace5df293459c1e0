"""Captures that are cut short, damaged, from another release, or cannot be made."""

import fcntl
import json
import os
import resource
import signal
from pathlib import Path

import pytest
from captures import (
    CAPTURE,
    EXACT,
    FILE_HEADER,
    KEPT,
    RECORD_HEADER,
    insert_before_end,
    of_type,
    program,
    record,
    records,
    replay,
)
from harness import assert_refused, files_here, succeeded

LAYER = f"record?file={CAPTURE}"


def test_a_capture_includes_the_submission_that_crashed():
    wrong = "simulated?bug=crashes_with_no_bindings"
    crashed = program("crash", device=wrong, layer=LAYER).returncode
    assert crashed != 0
    again = replay()
    assert again.returncode == crashed
    assert 'operation 2 (dispatch "nothing") was running' in again.stderr
    elsewhere = replay("--device=local-task")
    assert elsewhere.returncode == 0 and "cut short" in elsewhere.stderr
    assert "replayed 2 operations" in elsewhere.stdout and EXACT in elsewhere.stdout


def test_a_killed_program_leaves_the_earlier_capture_too():
    record("indirect")
    earlier = CAPTURE.read_bytes()
    assert program("killed", layer=LAYER).returncode == -signal.SIGKILL
    assert CAPTURE.read_bytes() == earlier
    process = replay(file=f"{CAPTURE}.1")
    assert EXACT in process.stdout and "cut short" in process.stderr


def test_a_killed_program_leaves_all_that_it_did():
    assert program("killed", layer=LAYER).returncode == -signal.SIGKILL
    process = replay()
    assert process.returncode == 0 and EXACT in process.stdout
    assert "cut short" in process.stderr and "1 operation had not started" in process.stderr
    assert json.loads(replay("--dump=json").stdout)["cut_short"]


def test_a_whole_capture_of_a_hang_names_the_unfinished_work():
    assert program("hung", LAYER).returncode == 3
    for process in (replay(), replay("--dump")):
        assert process.returncode == 0 and "cut short" not in process.stderr
        assert "operation 1 (host_call) was running; 1 operation had not started" in process.stderr


def spread_of_records():
    """The bytes of the kept capture, and the start and end of one record of each type."""
    data = (KEPT / "transfers.hycap").read_bytes()
    found = records(file=KEPT / "transfers.hycap")
    ends = [each["position"] for each in found[1:]] + [len(data)]
    spans = {each["record"]: (each["position"], end) for each, end in zip(found, ends, strict=True)}
    return data, spans.values()


def test_a_cut_anywhere_replays_up_to_the_last_whole_record():
    data, spans = spread_of_records()
    for start, end in spans:
        CAPTURE.write_bytes(data[: end - 1])
        process = replay()
        assert process.returncode == 0, process.stderr
        assert f"cut short, and its last whole record ends at byte {start}" in process.stderr


def test_damage_is_named_before_anything_runs():
    data, spans = spread_of_records()
    for start, end in spans:
        # A length that grows must not pass for a cut.
        for at in (start + 6, end - 1):
            CAPTURE.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
            assert_refused(replay(), 1, f"the record at byte {start} is damaged", "checksum")


def test_a_dump_shows_what_precedes_damage():
    data, _ = spread_of_records()
    CAPTURE.write_bytes(data + b"more")
    process = replay("--dump=json")
    document = json.loads(process.stdout)
    assert process.returncode == 1 and document["records"][-1]["record"] == "end"
    assert "follows the end" in document["error"] and "follows the end" in process.stderr


def test_a_missing_record_is_damage():
    data, spans = spread_of_records()
    start, end = list(spans)[3]
    CAPTURE.write_bytes(data[:start] + data[end:])
    assert_refused(replay(), 1, f"byte {start} is damaged")


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        (b"", "it is empty"),
        (b"\x93NUMPY and so on", "not a Halyard capture"),
        (b"HYCAPT\r\n\x01", "cut short inside its header"),
        (b"HYCAPT\r\n\x03\0\0\0", "format version 3, but this Halyard reads up to 2"),
        (b"HYCAPT\r\n\x01\0\0\x40", "or its header is damaged"),
    ],
)
def test_what_is_no_capture_of_this_release(contents, phrase):
    CAPTURE.write_bytes(contents)
    assert_refused(replay(), 1, str(CAPTURE), phrase)


def test_what_is_no_regular_file():
    os.mkfifo("pipe")
    for path in ("pipe", ".", "/dev/zero"):
        assert_refused(replay(file=path), 1, "not a regular file")
    assert_refused(replay(file="absent"), 1, "absent: No such file")


@pytest.mark.parametrize(
    ("number", "payload", "phrase"),
    [
        (999, b"", "needs a newer Halyard: it has the unknown type 999"),
        (13, bytes([2, 77]), "needs a newer Halyard: its field 'kind' has the unknown value 77"),
        (14, bytes([50]), "damaged: there is no operation 50"),
        (2, bytes([9, 1]), "damaged: its field 'release' runs past its end"),
        (14, b"\xff" * 11, "no whole number of 64 bits"),
        (5, bytes([7]), "it makes semaphore 7, but the next is 2"),
    ],
)
def test_a_record_with_a_good_checksum_is_still_checked(number, payload, phrase):
    record("indirect")
    insert_before_end(number, payload)
    assert_refused(replay(), 1, phrase)


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + leb128(number >> 7)


def nested(fields: bytes) -> bytes:
    return leb128(len(fields)) + fields


def insert_content(content: bytes) -> bytes:
    """Gives the piece that stands for it."""
    position = CAPTURE.stat().st_size - RECORD_HEADER
    insert_before_end(1, content)
    return nested(leb128(len(content)) + leb128(0) + leb128(position))


@pytest.mark.parametrize(
    ("mebibytes", "phrase"),
    [(4095, "but the limit is 268435456"), (5, "'commands' takes it past the limit of 4194304")],
)
def test_a_small_capture_cannot_ask_for_a_huge_list_of_commands(mebibytes, phrase):
    record("indirect")
    pieces = insert_content(leb128(mebibytes << 20)) + insert_content(bytes(1 << 20)) * mebibytes
    insert_before_end(9, leb128(1) + leb128(1 + mebibytes) + pieces)
    assert_refused(replay(), 1, phrase)


def test_nested_lists_share_the_limit_on_elements():
    record("indirect")
    # A command with one word, and then one whose words would just fit if they were alone.
    words = (1 << 22) - 2
    start = bytes([0, 0]) + leb128(words)
    commands = leb128(2) + nested(bytes([0, 0, 1, 0])) + leb128(len(start) + words) + start
    pieces = insert_content(commands) + insert_content(bytes(1 << 20)) * 4
    insert_before_end(9, leb128(1) + leb128(5) + pieces)
    assert_refused(replay(), 1, "'words' takes it past the limit")


def test_a_later_release_may_add_records_and_fields():
    record("indirect")
    insert_before_end(999, b"anything", flags=1)
    insert_before_end(2, b"\x01x" + b"a field that comes later")
    assert EXACT in succeeded(replay())


@pytest.mark.parametrize("name", ["transfers", "bytecode_kernel"])
def test_version_1_stays_readable(name):
    """These files are never made again. Their kernels are bytecode, which any processor runs."""
    assert EXACT in succeeded(replay(file=KEPT / f"{name}.hycap"))
    assert records(file=KEPT / f"{name}.hycap")[0]["position"] == FILE_HEADER


def assert_only_the_capture_failed(process, phrase):
    assert process.stdout == succeeded(program("calls", "200"))
    assert process.returncode == 1 and phrase in process.stderr
    assert process.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("path", "phrase"),
    [("/dev/full", "No space left"), ("absent/file", "No such file"), (".", "Is a directory")],
)
def test_a_capture_that_cannot_be_made(path, phrase):
    assert_only_the_capture_failed(program("calls", "200", layer=f"record?file={path}"), phrase)


def test_a_pipe_is_refused():
    process = program("calls", "200", layer="record?file=/dev/stdout")
    assert_only_the_capture_failed(process, "needs a file")


def test_a_disk_that_fills_leaves_a_capture_that_was_cut_short():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert_only_the_capture_failed(
        program("calls", "200", layer=LAYER, preexec_fn=limit), "File too large"
    )
    process = replay()
    assert process.returncode == 0 and EXACT in process.stdout and "cut short" in process.stderr


def test_two_processes_do_not_share_a_file():
    CAPTURE.write_text("in use")
    with CAPTURE.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert_only_the_capture_failed(program("calls", "200", layer=LAYER), "{pid}")
    assert CAPTURE.read_text() == "in use"
    CAPTURE.unlink()
    for _ in range(2):
        succeeded(program("indirect", layer="record?file={pid}.hycap"))
    assert [Path(name).stem.isdigit() for name in files_here()] == [True, True]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("file_policy=fail", "file=PATH is required"),
        ("file=a&file_policy=all", "one of: reference, capture-ranges, capture-all, fail"),
        ("file=a&file_validation=none", "one of: identity, digest"),
    ],
)
def test_a_wrong_option(options, phrase):
    process = program("indirect", layer=f"record?{options}")
    assert process.returncode == 1 and phrase in process.stderr and not files_here()


def test_a_refused_operation_is_marked_and_not_replayed():
    record("refusal")
    assert [each["refused"] for each in of_type("complete")] == [True, False]
    assert "complete operation 1: refused with" in succeeded(replay("--dump"))
    replayed = succeeded(replay())
    assert "replayed 1 operation " in replayed and EXACT in replayed


def test_a_load_that_never_returned_is_tried_again():
    record("indirect")
    (loaded,) = (each for each in records() if each["record"] == "loaded")
    os.truncate(CAPTURE, loaded["position"])
    process = replay("--layer=faults?load=1")
    assert "executable 1 had not loaded" in process.stderr and "not reached" not in process.stderr
