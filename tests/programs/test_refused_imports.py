"""A program for two devices goes on when one of them refuses to import the other's memory."""

from harness import over_the_cuda_double, succeeded
from programs import call, module, ours


def test_the_work_runs_on_a_copy():
    environment = {**over_the_cuda_double(), "CUDA_DOUBLE_FAIL": "cuMemHostRegister:1:1"}
    flags = [module("cpu_and_cuda"), "--device=local-task", "--device=cuda"]
    printed = succeeded(ours(*flags, *call("round_trip", "4xi32=1,2,3,-4"), env=environment))
    assert printed.endswith("4xi32=4 16 36 64\n")
