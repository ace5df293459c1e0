"""A compiled program that dispatches an operation, on devices with and without it."""

import struct

import pytest
from describing import TEST_DRIVERS, compile_text
from harness import HALYARD, SUCCESS, run, succeeded

MATMUL, F32, DENSE = 1, 1, 1
OPERATION = struct.pack("<22I3f9I", 136, MATMUL, *[F32, DENSE] * 3, *[0] * 14, 1, 0, 0, *[0] * 9)
TABLE = b"HYOP" + struct.pack("<3I", 1, 1, 8) + b"multiply" + OPERATION
VIEWS = [0, 0, 0, 2, 1] * 3 + [0] * 25
CALL = [1, 1, 2, 2, 1, 1, 2, 2, 0, 0, 0, 0, *VIEWS]
FORMAT = '"vulkan-spirv", "halyard-operations-v1"'
READ = '#hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">'
SOURCE = f"""!matrix = tensor<2x2xf32>
hal.executable private @operations {{
  hal.executable.variant public @table target(<{FORMAT}>) objects([#hal.executable.object<{{
      path = "table", data = dense<"0x{TABLE.hex()}"> : vector<{len(TABLE)}xi8>}}>]) {{
    hal.executable.export public @multiply ordinal(0) layout(#hal.pipeline.layout<constants = 52,
        bindings = [#hal.pipeline.binding<storage_buffer, Indirect>, {READ}, {READ}],
        flags = Indirect>) count(%device: !hal.device) -> (index, index, index) {{
      %one = arith.constant 1 : index
      hal.return %one, %one, %one : index, index, index
    }}
  }}
}}
util.func public @main(%a: !matrix, %b: !matrix) -> !matrix {{
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %empty = flow.tensor.empty : !matrix
  %c = flow.dispatch @operations::@table::@multiply({"".join(f"%c{each}, " for each in CALL)}
      %empty, %a, %b) : ({"i32, " * len(CALL)}!matrix, !matrix, !matrix) -> %empty
  util.return %c : !matrix
}}"""
VALUES = ["--input=2x2xf32=1,2,3,4", "--input=2x2xf32=5,6,7,8"]


@pytest.fixture
def program():
    device = '#hal.device.target<"local", [#hal.executable.target<' + FORMAT + ">]>"
    compile_text(
        SOURCE, [f"--iree-hal-target-device={device}", "--iree-hal-link-executables=false"]
    )
    return ["run", "--module=program.vmfb", TEST_DRIVERS, *VALUES]


def test_it_is_profiled_captured_and_replayed_like_any_dispatch(program):
    flags = ["--expected_output=2x2xf32=19,22,43,50", "--profile", "--device_replay_output=a.hycap"]
    for device in ("matrix-chip", "local-task"):
        process = run(HALYARD, *program, f"--device={device}", *flags)
        assert process.stdout.endswith(SUCCESS), process.stderr
        assert " multiply" in process.stderr
        assert "bit for bit" in succeeded(run(HALYARD, "replay", "a.hycap", TEST_DRIVERS))


def test_a_device_without_the_operation_refuses_it_by_name(program):
    softmax_only = "described?offer=4,1,1,1,1"
    for device in ("simulated", "local-task?disable=operations", softmax_only):
        process = run(HALYARD, *program, f"--device={device}")
        assert "does not offer the operation matmul (result f32 dense," in process.stderr
        assert process.returncode == 1
