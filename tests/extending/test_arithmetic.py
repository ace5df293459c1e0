"""Programs give the numbers that MLIR defines, whatever runs them."""

import numpy as np
import pytest
from harness import BUILD, HALYARD, run, succeeded


def call(program, function, *flags):
    module = BUILD / f"programs/arithmetic_{program}.vmfb"
    return succeeded(run(HALYARD, "run", f"--module={module}", f"--function={function}", *flags))


@pytest.mark.parametrize("program", ["inline", "inline_vmvx"])
def test_an_inline_program_keeps_denormals(program):
    tiny = np.array([1e-40, 1], np.float32)
    np.save("x.npy", tiny)
    call(program, "twice", "--input=@x.npy", "--output=@y.npy")
    assert np.load("y.npy").tobytes() == (tiny + tiny).tobytes() and np.load("y.npy")[0] > 0


@pytest.mark.parametrize("program", ["inline", "inline_vmvx"])
def test_remainders_and_casts_round_towards_zero(program):
    printed = call(program, "cut", "--input=2xf32=5.75,-5.75", "--input=2xf32=3")
    assert "2xf32=2.75 -2.75" in printed and "2xi32=5 -5" in printed


def test_scalars_on_the_host_do_too():
    printed = call("inline", "cut_scalar", "--input=5.75", "--input=3")
    assert [line.rpartition("=")[2] for line in printed.splitlines()[1:]] == ["2.75", "5", "5", "6"]
