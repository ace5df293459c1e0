"""Weights that are not what the program was compiled for."""

import json

import ml_dtypes
import numpy as np
import pytest
from harness import HALYARD, assert_refused, run, succeeded
from iree.runtime import ParameterIndex  # type: ignore[import-untyped]
from parameter_files import SAVERS, save
from test_loading import EXPECTED, MODEL, MODES, assert_fails, assert_gives, ours, weights

WIDE = MODEL | {"layer.0.bias": MODEL["layer.0.bias"].astype(np.float64)}
HALVES = {"weight": np.float16([1, 2, 3, 4]), "table": np.arange(6).astype(ml_dtypes.bfloat16)}
SHARDS = {name: np.arange(8, dtype=np.float32) for name in ("whole", "shared", "late")}


@pytest.mark.parametrize("program", ["weights", "gathered"])
@pytest.mark.parametrize(("suffix", "mode"), list(zip(SAVERS, ["mmap", *MODES], strict=True)))
def test_a_wider_type_is_refused(program, suffix, mode):
    stored = "" if suffix == "irpa" else " (F64 [5])"
    assert_fails(
        [*ours(program), *weights(suffix, WIDE), f"--parameter_mode={mode}"],
        f'"layer.0.bias" of the scope "model": it has 40 bytes{stored}, but the program reads 20',
    )


def test_the_start_of_a_longer_parameter_can_be_asked_for():
    model, state = weights(model=MODEL | {"layer.0.bias": np.tile(MODEL["layer.0.bias"], 2)})
    assert_fails([*ours("weights"), model, state], "(F32 [10])", "--unchecked_parameters")
    assert_gives([*ours("weights"), model.replace("--", "--unchecked_"), state], EXPECTED)


def with_file(program, arrays, *flags):
    return [*ours(program), f"--parameters={save('p.safetensors', arrays)}", *flags]


def test_parts_that_a_program_chose_are_read():
    assert_gives(with_file("shards", SHARDS, "--function=sum"), [np.float32([8, 11, 14, 17])])
    assert_gives(with_file("shards", SHARDS, "--function=late"), [SHARDS["late"][:4]])


def test_parts_that_end_early_are_refused():
    arrays = SHARDS | {"whole": np.arange(8.0)}
    assert_fails(with_file("shards", arrays, "--function=sum"), "64 bytes (F64 [8])", "reads 32")


def test_a_type_that_no_name_shows_is_accepted():
    assert_gives(with_file("halves", HALVES, "--input=4xi32=5,4,3,2"), [np.float32([5, 8, 9, 8])])


def test_a_table_with_the_length_of_an_operand_of_another_type_is_accepted():
    arrays = {"order": np.int32([3, 0, 2, 1])}
    assert_gives(with_file("lookup", arrays, "--input=4xf32=5,6,7,8"), [np.float32([8, 5, 7, 6])])


def test_the_types_that_turbine_records_are_used():
    def archive(metadata, weight=HALVES["weight"]):
        index = ParameterIndex()
        index.add_buffer("table", HALVES["table"].view(np.uint8))
        index.add_buffer("weight", weight, metadata=metadata)
        index.create_archive_file("p.irpa")
        return [*ours("halves"), "--parameters=p.irpa", "--input=4xi32=1"]

    def record(dtype, shape):
        return "PYTORCH:" + json.dumps({"dtype": dtype, "shape": shape, "dtype_desc": {"a": 2}})

    wide = archive(record("float32", [2, 2]), np.ones(4, np.float32))
    assert_fails(wide, "(F32 [2, 2])", "reads 8 bytes")
    assert "weight: F32 [2, 2]" in succeeded(run(HALYARD, "inspect", "p.irpa"))
    for harmless in (record("float16", [4]), record("bfloat16", [9]), "PYTORCH:{", "other"):
        assert_gives(archive(harmless), [np.float32([1, 2, 3, 4])])


def test_a_checked_load_is_recorded_and_has_no_hazard():
    assert_gives(
        [*ours("weights"), *weights(), "--device_replay_output=c", "--check_hazards"], EXPECTED
    )
    assert "matches the capture" in succeeded(run(HALYARD, "replay", "c"))


def test_no_output_goes_over_weights_or_their_shards():
    flags = weights("json")
    for victim in ("model.json", "model-1-of-2.safetensors"):
        process = run(*ours("weights"), *flags, f"--device_replay_output={victim}")
        assert_refused(process, 2, f"would write over {victim}, which --parameters names")
    assert_gives([*ours("weights"), *flags], EXPECTED)
