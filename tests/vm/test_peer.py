"""IREE's own runtime gives the results that the VM's tests expect, but for the listed cases."""

import subprocess
import sys
from pathlib import Path

import pytest
from numbers_program import all_cases, bits_of, program

DIFFERENCES = {
    # An ordered comparison with NaN is false by definition, but IREE's gives true.
    *(f"cmp.ne.{kind}.o(nan,1.0)" for kind in ("f32", "f64")),
    # These stand for arith.remf, fptosi and fptoui, which round towards zero, unlike IREE's.
    *(f"rem.{kind}(7.5,2.0)" for kind in ("f32", "f64")),
    *(
        f"cast.{source}.{sign}i{width}({value})"
        for source, width in (("f32", 32), ("f32", 64), ("f64", 64))
        for sign, value in (("s", 2.5), ("s", -3.5), ("u", 2.5))
    ),
}


def test_iree_agrees_on_every_number() -> None:
    cases = list(all_cases())
    # The verifier of IREE 3.14 refuses the functions of typed.mlir.in, which this does not call.
    Path("numbers.mlir").write_text(program(cases, typed_kinds=()))
    tools = Path(sys.executable).parent
    flags = ["--compile-mode=vm", "-o", "numbers.vmfb"]
    subprocess.run([tools / "iree-compile", "numbers.mlir", *flags], check=True)
    command = [tools / "iree-run-module", "--module=numbers.vmfb", "--function=all"]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    values = [line.rpartition("=")[2] for line in printed.splitlines() if line.startswith("result")]
    differing = set()
    for case, value in zip(cases, values, strict=True):
        kind = case.types[-1]
        if kind[0] == "f":
            same = float(value) == pytest.approx(case.result, rel=1e-5)
        else:
            same = bits_of(int(value), kind) == bits_of(case.result, kind)
        # C leaves a cast undefined where the result does not fit a signed integer.
        undefined = case.opcode.startswith("cast.f") and not abs(case.operands[0]) < 2**63
        if not same and not undefined:
            differing.add(str(case))
    assert differing == DIFFERENCES
