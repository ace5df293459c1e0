"""Long loops, compiled or not, take bounded memory."""

import sys
from pathlib import Path

import halyard
import numpy as np
import pytest
from harness import PATIENCE, run, succeeded
from support import PROGRAMS, opened

MIB = 1 << 20
LOOP = """
func.func @count(%x: tensor<512x512xi32>, %steps: index) -> tensor<512x512xi32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %ones = arith.constant dense<1> : tensor<512x512xi32>
  %last = scf.for %i = %zero to %steps step %one iter_args(%a = %x) -> tensor<512x512xi32> {
    %empty = tensor.empty() : tensor<512x512xi32>
    %turned = linalg.transpose ins(%a : tensor<512x512xi32>) outs(%empty : tensor<512x512xi32>)
                               permutation = [1, 0]
    %next = arith.addi %turned, %ones : tensor<512x512xi32>
    scf.yield %next : tensor<512x512xi32>
  }
  return %last : tensor<512x512xi32>
}
"""
TARGETS = {
    "local-task": [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=generic",
    ],
    "vulkan": ["--iree-hal-target-device=vulkan"],
}


@pytest.mark.parametrize("uri", TARGETS)
def test_a_compiled_loop_keeps_few_of_its_steps(uri, tmp_path):
    device = opened(uri)
    source, compiled = tmp_path / "loop.mlir", tmp_path / "loop.vmfb"
    source.write_text(LOOP)
    compiler = Path(sys.executable).with_name("iree-compile")
    # The compiler is no part of what a sanitizer checks.
    succeeded(run("env", "-u", "LD_PRELOAD", compiler, source, *TARGETS[uri], "-o", compiled))
    start = np.arange(512 * 512, dtype=np.int32).reshape(512, 512)
    result = halyard.load(compiled, device).count(start, 101)
    np.testing.assert_array_equal(np.asarray(result), start.T + 101)
    assert device.memory_statistics().peak_used < 32 * MIB


@pytest.mark.parametrize("uri", ["local-task", "local-task?memory_limit=6MiB"])
def test_chained_calls_keep_few_of_their_results(uri):
    device = opened(uri)
    multiply = halyard.load(PROGRAMS / "tour_fences.vmfb", device).dynamic
    shape = (MIB // 16, 4)
    minus_one = device.tensor(np.full(shape, -1, np.float32))
    x, fence = device.tensor(np.full(shape, 3, np.float32)), None
    for _ in range(201):
        call = multiply.call_async(x, minus_one, wait=fence)
        x, fence = call.pending_result(), call.fence
    np.testing.assert_array_equal(np.asarray(call.result(PATIENCE)), np.full(shape, -3))
    assert device.memory_statistics().peak_used < 32 * MIB
