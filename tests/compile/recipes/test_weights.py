"""Weights in a file of their own."""

import tracemalloc

import halyard
import ml_dtypes
import networks
import numpy as np
import pytest
from halyard_compile.weights import Weights
from iree.compiler import ir
from safetensors.numpy import save_file
from stepping import Runner, assert_close, compile_text, described

NAME = "couche é/1"
USERS = r"""
util.global private @w = #flow.parameter.named<"model"::"couche \C3\A9/1"> : tensor<2x3xf16>
func.func @main(%x: tensor<2x3xf16>) -> tensor<2x3xf16> {
  %w = util.global.load @w : tensor<2x3xf16>
  %y = arith.addf %x, %w : tensor<2x3xf16>
  return %y : tensor<2x3xf16>
}"""
WEIGHT = np.arange(6, dtype=np.float16).reshape(2, 3)


@pytest.fixture(scope="module")
def users_program(tmp_path_factory):
    device = described("local-task", kind="other")
    outcome, path = compile_text(tmp_path_factory.mktemp("users"), USERS, device, Runner())
    assert outcome.checked, "seeded weights stand in for the user's"
    return path


def load(program, folder, weight, change=lambda parameters: parameters):
    save_file({NAME: weight}, folder / "w.safetensors")
    parameters = change(halyard.Parameters.open(folder / "w.safetensors"))
    return halyard.load(program, parameters={"model": parameters})


def test_the_right_file_is_taken(users_program, tmp_path):
    assert_close(load(users_program, tmp_path, WEIGHT)["main"](WEIGHT), 2 * WEIGHT)


@pytest.mark.parametrize(
    ("weight", "stored"),
    [
        (WEIGHT.astype(ml_dtypes.bfloat16), r"BF16 \[2, 3\]"),
        (WEIGHT.astype(np.int16), r"I16 \[2, 3\]"),
        (WEIGHT.T.copy(), r"F16 \[3, 2\]"),
        (WEIGHT.ravel(), r"F16 \[6\]"),
    ],
)
def test_a_file_of_the_right_length_is_refused(users_program, tmp_path, weight, stored):
    with pytest.raises(halyard.Error, match=rf"is {stored} in .*compiled for f16 \[2, 3\]"):
        load(users_program, tmp_path, weight)
    load(users_program, tmp_path, weight, halyard.Parameters.unchecked)


def test_a_newer_record_is_refused(users_program, tmp_path):
    newer = tmp_path / "newer.vmfb"
    newer.write_bytes(users_program.read_bytes().replace(b'{"version":1', b'{"version":2'))
    with pytest.raises(halyard.Error, match="record of weights has version 2"):
        load(newer, tmp_path, WEIGHT)


def test_a_weights_file_is_checked_and_runs(tmp_path):
    network, file = networks.dense(depth=480), tmp_path / "weights.safetensors"
    device, text = described("local-task", kind="other"), networks.module({"main": network})
    outcome, path = compile_text(tmp_path, text, device, Runner(), weights_file=file)
    assert outcome.checked and path.stat().st_size < 480 * 70 * 4 < file.stat().st_size
    program = halyard.load(path, parameters={"": file})
    assert_close(program["main"](*network.inputs), network.expected)


def test_changed_weights_are_made_one_at_a_time(tmp_path):
    size, path = 1 << 20, tmp_path / "module.mlirbc"
    with ir.Context(), ir.Location.unknown(), path.open("wb") as file:
        weights = Weights(ir.Module.create())
        for value in range(1, 21):
            weights.add_lazy(
                "w", [size], np.int8, lambda value=value: np.full(size, value, np.int8)
            )
        tracemalloc.start()
        weights.write_module(file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * size
    assert (np.bincount(np.fromfile(path, np.uint8))[1:21] >= size).all()
