"""`halyard inspect`, on the compiler's programs and on files from the formats' own writers."""

import json
import os
import zipfile
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy
from harness import HALYARD, assert_refused, run, succeeded
from programs import IREE_RUN_MODULE, PROGRAMS


def inspect(*arguments, **options):
    return run(HALYARD, "inspect", *arguments, **options)


def report_of(path):
    return json.loads(succeeded(inspect(path, "--json")))


def test_a_program_is_described_with_no_device():
    path = PROGRAMS / "importer.vmfb"
    # Opening any device would fail for want of this layer.
    options = {"env": {**os.environ, "HALYARD_LAYERS": "absent"}}
    lines = succeeded(inspect(path, **options)).splitlines()
    assert lines[:3] == [
        "program module, version 0",
        "functions:",
        "  @main(%input0: tensor<4xf32>) -> (%output0: tensor<4xf32>)",
    ]
    assert {"  hal, version 7 or later", "  library, version 0 or later"} <= set(lines)
    assert lines[-2] == "executables:" and lines[-1].startswith("  embedded-elf-")
    piped = inspect("-", input=path.read_bytes(), text=False)
    assert succeeded(piped).decode().splitlines() == lines


def test_functions_say_whether_they_take_fences():
    plain, fenced = (report_of(PROGRAMS / f"{name}.vmfb") for name in ("tour", "tour_fences"))
    assert [each["name"] for each in plain["functions"]][:2] == ["dynamic", "matmul"]
    assert [{**each, "fences": True} for each in plain["functions"]] == fenced["functions"]
    assert not any(each["fences"] for each in plain["functions"])


@pytest.mark.parametrize(
    ("program", "formats"),
    [
        ("two_cpus", ["embedded-elf"]),
        ("cpu_and_vulkan", ["embedded-elf", "vulkan-spirv"]),
        ("cpu_and_cuda", ["cuda-nvptx", "embedded-elf"]),
        ("two_formats", ["embedded-elf", "vmvx-bytecode"]),
        ("hal_8", []),
    ],
)
def test_executables_are_those_that_the_archive_holds(program, formats):
    path = PROGRAMS / f"{program}.vmfb"
    executables = report_of(path)["executables"]
    assert [each["format"].rpartition("-")[0] for each in executables] == formats
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith((".so", ".fb"))]
    sizes = [each.file_size for each in members if each.filename != "module.fb"]
    assert sum(each["count"] for each in executables) == len(sizes)
    assert sum(each["bytes"] for each in executables) == sum(sizes)


def test_safetensors_entries_and_their_names_stay_text():
    name = 'a "b"\n\x1b[2Jé'
    arrays = {name: np.zeros((2, 3), np.float16), "scalar": np.array(1, np.int64)}
    safetensors.numpy.save_file(arrays, "no_extension")
    assert {each["name"]: each for each in report_of("no_extension")["entries"]} == {
        name: {"name": name, "bytes": 12, "type": "F16", "shape": [2, 3], "splat": None},
        "scalar": {"name": "scalar", "bytes": 8, "type": "I64", "shape": [], "splat": None},
    }
    assert succeeded(inspect("no_extension")).splitlines() == [
        "safetensors file: 20 bytes in 2 parameters",
        "entries:",
        "  scalar: I64 [], 8 bytes",
        '  a "b"\\n\\x1b[2Jé: F16 [2, 3], 12 bytes',
    ]


def test_a_long_list_is_whole():
    names = {f"layer{index}" for index in range(5000)}
    safetensors.numpy.save_file(dict.fromkeys(names, np.zeros(1, np.int8)), "many.safetensors")
    assert {each["name"] for each in report_of("many.safetensors")["entries"]} == names


def test_gguf_entries():
    writer = gguf.GGUFWriter("w.gguf", "test")
    writer.add_tensor("w", np.zeros((2, 8), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert succeeded(inspect("w.gguf")).splitlines()[2:] == ["  w: F32 [2, 8], 64 bytes"]


def test_irpa_entries():
    creator = IREE_RUN_MODULE.with_name("iree-create-parameters")
    made = run(creator, "--splat=ones=8xi16=1", "--data=blank=3xf32", "--output=w.irpa", "--quiet")
    assert made.returncode == 0, made.stderr
    lines = succeeded(inspect("w.irpa")).splitlines()
    assert lines[0] == "irpa file: 28 bytes in 2 parameters"
    assert set(lines[2:]) == {"  ones: 16 bytes, a splat of 01 00", "  blank: 12 bytes"}


def test_bad_files_are_named():
    Path("cut.vmfb").write_bytes((PROGRAMS / "library.vmfb").read_bytes()[:500])
    Path("notes.txt").write_text("neither one nor the other")
    Path("empty.gguf").touch()
    assert_refused(inspect("cut.vmfb"), 1, "cut.vmfb", "cut short")
    assert_refused(inspect("notes.txt"), 1, "notes.txt", "not a compiled program")
    assert_refused(inspect("empty.gguf"), 1, "empty.gguf", "empty")
    assert_refused(inspect("absent"), 1, "absent: No such file")
    assert_refused(inspect(), 2, "FILE")
