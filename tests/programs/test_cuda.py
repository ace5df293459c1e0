"""The GPU kit's program over the double of libcuda, which interprets its PTX."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import SOURCE, SUCCESS, over_the_cuda_double, succeeded
from programs import PROGRAMS, call, module, ours


def over_the_double(*flags):
    environment = {**over_the_cuda_double(), "CUDA_DOUBLE_RECORD": "launches.txt"}
    return succeeded(ours("--device=cuda", module("kit_cuda"), *flags, env=environment))


def test_the_kits_expected_outputs_are_met():
    assert over_the_double(f"--flagfile={SOURCE}/scripts/gpu_kit/program.flags").endswith(SUCCESS)


@pytest.mark.parametrize("rows", [1, 1000])
def test_each_launch_has_the_block_and_parameters_that_its_ptx_declares(rows):
    values = np.random.default_rng(1).integers(-1000, 1000, (rows, 4), dtype=np.int32)
    np.save("in.npy", values)
    offset = 0x01020304
    inputs = call("main", "@in.npy", "4xi32=1,-2,3,1000", str(offset))
    over_the_double(*inputs, "--output=@0.npy", "--output=@1.npy")
    weighted = values * [1, -2, 3, 1000] + offset
    np.testing.assert_array_equal(np.load("0.npy"), weighted)
    np.testing.assert_array_equal(np.load("1.npy"), weighted - values)

    text = (PROGRAMS / "kit_cuda.vmfb").read_bytes().decode("latin-1")
    entries = re.findall(r"\.entry (\w+)\((.*?)\)\s*\.(?:max|req)ntid ([\d, ]+)", text, re.DOTALL)
    launches = [line.split() for line in Path("launches.txt").read_text().splitlines()]
    assert len(launches) == 2
    for entry, launch in zip(entries, launches, strict=True):
        name, declared, threads = entry
        launched, _, block, shared, parameters = launch
        assert (launched, block, shared) == (name, threads.replace(" ", ""), "0")
        pointer_bytes = 8 * declared.count(".u64")
        constants = np.frombuffer(bytes.fromhex(parameters), np.uint32, offset=pointer_bytes)
        assert len(constants) == declared.count(".b32")
        assert rows in constants
        assert (offset in constants) == (launch is launches[0])
