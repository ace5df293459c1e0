"""Runs ONNX's node tests with IREE's runtime and with Halyard, from the same compiled files.

It fails if a case passes with IREE and not with Halyard.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import iree._runtime_libs
import node_cases
import node_programs
import numpy
import onnx
from onnx import numpy_helper

IREE_RUN_MODULE = Path(iree._runtime_libs.__path__[0]) / "iree-run-module"
SECONDS_PER_RUN = 120

# The name in a flag, for each type that NumPy has, and then for those that are saved raw.
NUMPY_ELEMENTS = {
    "BOOL": "i1",
    "FLOAT16": "f16",
    "FLOAT": "f32",
    "DOUBLE": "f64",
    "COMPLEX64": "cf64",
    "COMPLEX128": "cf128",
    **{f"{sign}INT{bits}": f"i{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)},
}
ELEMENTS = {
    **NUMPY_ELEMENTS,
    "BFLOAT16": "bf16",
    "FLOAT8E8M0": "f8E8M0FNU",
    **{f"FLOAT8{kind}": f"f8{kind}" for kind in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ")},
    **{f"{sign}INT{bits}": f"i{bits}" for sign in ("", "U") for bits in (2, 4)},
}


def type_name(tensor):
    return onnx.TensorProto.DataType.Name(tensor.data_type)


def input_flag(tensor, file):
    file.write_bytes(numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data)
    element = ELEMENTS.get(type_name(tensor), type_name(tensor))
    return f"--input={'x'.join([*map(str, tensor.dims), element])}=@{file}"


def read_result(file, expected):
    if file.suffix == ".npy":
        array = numpy.load(file)
        # A program's integers have no sign.
        wanted = onnx.helper.tensor_dtype_to_np_dtype(expected.data_type)
        return array.view(wanted) if array.dtype.kind == "i" else array
    raw = onnx.TensorProto(
        data_type=expected.data_type, dims=expected.dims, raw_data=file.read_bytes()
    )
    return numpy_helper.to_array(raw)


def check_result(file, expected, tolerance):
    """Raises AssertionError, or ValueError for a file of the wrong size."""
    actual, wanted = read_result(file, expected), numpy_helper.to_array(expected)
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), "another type or shape"
    if wanted.dtype.kind in "biu":
        numpy.testing.assert_array_equal(actual, wanted)
    else:
        numpy.testing.assert_allclose(actual.astype(complex), wanted.astype(complex), **tolerance)


def failure(tool, device, module, case):
    """Why the case fails with this command, or None."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        command = [*tool, f"--device={device}", f"--module={module}"]
        command.append(f"--function={node_programs.function_name(case)}")
        for i, tensor in enumerate(node_cases.tensors(case, "input")):
            command.append(input_flag(tensor, scratch / f"input_{i}.bin"))
        outputs = {
            scratch / f"{i}.{'npy' if type_name(tensor) in NUMPY_ELEMENTS else 'bin'}": tensor
            for i, tensor in enumerate(node_cases.tensors(case, "output"))
        }
        command += [f"--output=@{file}" for file in outputs]
        try:
            process = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=SECONDS_PER_RUN
            )
            assert process.returncode == 0, f"status {process.returncode}: {process.stderr}"
            for file, expected in outputs.items():
                check_result(file, expected, node_cases.tolerance(case))
        except (AssertionError, ValueError, subprocess.TimeoutExpired) as error:
            return " ".join(str(error).split())[:400]
    return None


def compare(halyard, device, cases, cache):
    """For each case that compiles, its failure with IREE and with Halyard."""
    lowered = node_programs.lower_all(cases)
    node_programs.compile_all(lowered, device, cache / device)
    for case in lowered:
        module = node_programs.program(case, cache / device)
        if module.exists():
            tools = [IREE_RUN_MODULE], [halyard, "run"]
            yield case, *(failure(tool, device, module, case) for tool in tools)


def report(halyard, device, cases, cache):
    """Prints the cases on which the two differ, and the counts. Returns whether Halyard kept up."""
    counts = Counter()
    for case, theirs, ours in compare(halyard, device, cases, cache):
        counts[theirs is None, ours is None] += 1
        if theirs and not ours:
            print(f"{device}: {case.name} fails only with IREE: {theirs}", flush=True)
        if ours and not theirs:
            print(f"{device}: {case.name} FAILS ONLY WITH HALYARD: {ours}", flush=True)
    print(
        f"{device}: {len(cases)} cases, {counts.total()} compiled, {counts[True, True]} pass with "
        f"both, {counts[False, False]} with neither, {counts[False, True]} only with Halyard, "
        f"{counts[True, False]} only with IREE"
    )
    return counts[True, True] > 0 and counts[True, False] == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halyard", type=Path, required=True, help="the command to test")
    parser.add_argument("--cache", type=Path, required=True, help="keeps cases and programs")
    parser.add_argument("--device", action="append", choices=node_programs.TARGET_FLAGS)
    parser.add_argument("--filter", default="", help="only the cases whose name contains this")
    flags = parser.parse_args()

    cache = flags.cache / f"onnx-{onnx.__version__}-iree-{node_programs.COMPILER_VERSION}"
    chosen = [case for case in node_cases.generate() if flags.filter in case.name]
    cases = sorted(node_cases.save(case, cache / "cases") for case in chosen)
    devices = flags.device or node_programs.TARGET_FLAGS
    kept_up = [report(flags.halyard, device, cases, cache) for device in devices]
    return 0 if all(kept_up) else 1


if __name__ == "__main__":
    sys.exit(main())
