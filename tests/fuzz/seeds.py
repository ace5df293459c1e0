"""Writes sound inputs for a fuzzer to start from: seeds.py NAME PROGRAM_FOLDER CORPUS_FOLDER."""

import shutil
import sys
from pathlib import Path

import numpy as np

VALUES = ["7", "-1.5e3", "(null)", "&4xf32", "2x2xi32=[[1 2][3 4]]", "3xf16=1,nan,-inf", "bf16=2"]
VALUES += ["2xi1=true false", "2xcf64=1 2 3 4", "0x3xui8=", "2xsi64=-9 0x10", "4xi8=01020304"]


def capture(programs, corpus):
    for file in (Path(__file__).parents[1] / "debugging/replay/version_1").glob("*.hycap"):
        shutil.copy(file, corpus)


def container(programs, corpus):
    for name in ["library", "stripped", "program", "assembled"]:
        shutil.copy(programs / f"vm_{name}.vmfb", corpus)


def verifier(programs, corpus):
    (corpus / "unchanged").write_bytes(bytes(2))


def parameters(programs, corpus):
    sys.path.append(str(Path(__file__).parents[1] / "parameters"))
    import parameter_files as files

    def prepare(writer):
        writer.add_custom_alignment(8)
        writer.add_array("nested", [["a", "bc"], ["d"]])
        writer.add_token_scores([0.5, 1.5])

    arrays = {"a": np.ones((2, 3), np.float32), "b.c": np.arange(5, dtype=np.int8)}
    for suffix in files.SAVERS:
        files.save(corpus / f"plain.{suffix}", arrays)
    files.save_irpa(corpus / "splat.irpa", arrays, {"s": (np.ones(1), 64)})
    files.save_gguf(corpus / "metadata.gguf", arrays, prepare)
    odd = {"scalar": np.array(1.0), "empty": np.ones((0, 2))}
    files.save_safetensors(corpus / "metadata.safetensors", odd, {"format": "np"})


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
