"""Writes sound inputs for a fuzzer to start from: seeds.py NAME PROGRAM_FOLDER CORPUS_FOLDER."""

import shutil
import sys
from pathlib import Path

import numpy as np

VALUES = ["7", "-1.5e3", "(null)", "&4xf32", "2x2xi32=[[1 2][3 4]]", "3xf16=1,nan,-inf", "bf16=2"]
VALUES += ["2xi1=true false", "2xcf64=1 2 3 4", "0x3xui8=", "2xsi64=-9 0x10", "4xi8=01020304"]


def container(programs, corpus):
    for name in ["library", "stripped", "program", "assembled"]:
        shutil.copy(programs / f"vm_{name}.vmfb", corpus)


def verifier(programs, corpus):
    (corpus / "unchanged").write_bytes(bytes(2))


def tensors(programs, corpus):
    for index, value in enumerate(VALUES):
        (corpus / f"value_{index}").write_text(value)
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "i1", ">u2", "?", "<c8"]):
        array = np.arange(12).reshape(2, 3, 2).astype(dtype)
        with (corpus / f"arrays_{index}").open("wb") as file:
            for version, each in enumerate([array, array.T, np.array(array[0, 0, 0])], 1):
                np.lib.format.write_array(file, each, version=(version, 0))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
