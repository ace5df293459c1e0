"""Saving a device's description, and reading one that is sound, foreign or damaged."""

import json
from pathlib import Path

import pytest
from describing import TEST_DRIVERS, described, pretend, text_of
from halyard_compile.description import from_json
from halyard_compile.errors import CompileError
from harness import HALYARD, assert_refused, run, succeeded


def refusal(text):
    with pytest.raises(CompileError) as caught:
        from_json(text)
    return str(caught.value)


def test_a_saved_description_is_what_is_printed():
    succeeded(run(HALYARD, "devices", "--describe=local-task", "--output=my cpu.json"))
    assert Path("my cpu.json").read_text() == text_of("local-task?workers=3")
    device = from_json(Path("my cpu.json").read_bytes())
    assert device.kind == "cpu" and device.target.settings == device.host.settings


def test_a_failure_to_describe_keeps_the_old_file():
    Path("old.json").write_text("old")
    assert_refused(run(HALYARD, "devices", "--describe=absent", "--output=old.json"), 1, "absent")
    assert_refused(run(HALYARD, "devices", "--output=old.json"), 2, "--describe")
    assert Path("old.json").read_text() == "old"


def test_the_listing_shows_targets_and_offers():
    text = succeeded(run(HALYARD, "devices", TEST_DRIVERS))
    assert all(flag in text for flag in described("local-task").target.flags)
    assert "operations   matmul (result f32 dense|rows, input f32 dense|rows, weight" in text
    drivers = json.loads(succeeded(run(HALYARD, "devices", "--json", TEST_DRIVERS)))["drivers"]
    [chip] = next(each for each in drivers if each["name"] == "matrix-chip")["devices"]
    assert chip["target"] is None and chip["operations"][0]["kind"] == "matmul"


def test_a_device_with_only_operations_has_offers_and_no_target():
    chip = described("matrix-chip?plain=1&panels=8&max_extent=512")
    dense = {"types": ["f32"], "layouts": ["dense"]}
    weight = {"types": ["f32"], "layouts": ["dense", "panels"]}
    assert chip.target is None
    assert chip.formats == ("halyard-operations-v1",)
    assert chip.operations == (
        {
            "kind": "matmul",
            "operands": {"result": dense, "input": dense, "weight": weight},
            "activations": [],
            "variants": [],
            "panel_width": 8,
            "panel_depth": 1,
            "max_extent": 512,
        },
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_an_editors_encoding_and_line_ends_change_nothing(encoding):
    text = text_of("local-task")
    assert from_json(text.replace("\n", "\r\n").encode(encoding)) == from_json(text)
    assert from_json("\ufeff" + text) == from_json(text)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "it is empty"),
        ('{"version": 1, "name": "cut', "not JSON"),
        (b"\x08\x07\x12\xff\xfe onnx", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "not the description of a device"),
        ('{"version": 3, "lockfile": true}', "not the description of a device"),
        ('{"version": "0.2.0", "drivers": []}', "lists all devices"),
        ('{"version": 2, "target": null}', "has version 2, but this Halyard reads version 1"),
    ],
    ids=range(8),
)
def test_a_foreign_file_gets_one_sentence(text, phrase):
    assert phrase in refusal(text) and "\n" not in refusal(text)


def test_each_member_that_is_needed_is_checked():
    sound = json.loads(text_of("matrix-chip"))
    for key in sound.keys() - {"version", "target"}:
        assert f"{key} is missing" in refusal(json.dumps({**sound, key: 1.5}))
    for key in sound["operations"][0]:
        offer = {**sound["operations"][0], key: None}
        assert f"operations[0].{key}" in refusal(json.dumps({**sound, "operations": [offer]}))
    assert from_json(json.dumps({**sound, "later": 1})) == from_json(json.dumps(sound))


def test_a_file_cannot_give_the_compiler_other_flags():
    changed = json.loads(text_of("local-task"))
    changed["target"]["flags"].append("--iree-llvmcpu-embedded-linker-path=./mine")
    assert "is not a flag that names a target" in refusal(json.dumps(changed))


@pytest.mark.parametrize(
    ("uri", "phrase"),
    [
        ("described?format=acme-bin", "takes acme-bin: its driver names no target"),
        ("described?backend=acme", 'its back end is "acme"'),
        ("described?backend=llvm-cpu", "lacks the setting triple"),
        (pretend({"architecture": 'a", x'}, backend="vulkan-spirv"), "only letters, digits"),
        (pretend({"compute_capability_major": 5}, backend="cuda"), "needs 6.0 or later"),
    ],
)
def test_a_device_that_cannot_be_compiled_for_says_why(uri, phrase):
    assert phrase in refusal(text_of(uri))
