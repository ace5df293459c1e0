"""ONNX files through the real compile step, from the command."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import HALYARD, SUCCESS, need_vulkan, run, succeeded


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HALYARD_CACHE_DIR", str(tmp_path / "cache"))


def save_model(folder, weight):
    """Multiplies its input by a matrix of 16 x 16 that is kept in a file beside it."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        dense (float[batch, 16] x) => (float[batch, 16] y) { y = MatMul(x, w) }""")
    array = np.full((16, 16), weight, np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(array, "w"))
    Path(folder).mkdir()
    onnx.save(model, f"{folder}/m.onnx", save_as_external_data=True, location="w", size_threshold=0)


def explained_run(module, expected, *flags):
    call = "--input=2x16xf32=1", f"--expected_output=2x16xf32={expected}", "--explain"
    process = run(HALYARD, "run", f"--module={module}", *call, *flags)
    assert process.returncode == 0 and SUCCESS in process.stdout, process
    return process.stderr.partition("\n")[0]


def test_models_that_differ_only_in_their_external_weights_keep_their_own_results():
    save_model("one", 1)
    save_model("two", 2)
    assert Path("one/m.onnx").read_bytes() == Path("two/m.onnx").read_bytes()
    assert "cache" not in explained_run("one/m.onnx", 16)
    assert "cache" not in explained_run("two/m.onnx", 32)
    shutil.move("one", "moved")
    assert "from the cache" in explained_run("moved/m.onnx", 16)


def test_a_file_for_vulkan_is_checked_and_runs_with_no_python(monkeypatch):
    need_vulkan()
    save_model("model", 3)
    flags = "--device=vulkan", "--size=batch=2", "-o", "m.vmfb", "--explain"
    assert "checked against the CPU" in succeeded(run(HALYARD, "compile", "model/m.onnx", *flags))
    for folder in "model", "cache":
        shutil.rmtree(folder)
    monkeypatch.setenv("HALYARD_PYTHON", "absent")
    call = "--device=vulkan", "--input=2x16xf32=1", "--expected_output=2x16xf32=48"
    assert SUCCESS in succeeded(run(HALYARD, "run", "--module=m.vmfb", *call))
    assert "tensor<2x16xf32>" in succeeded(run(HALYARD, "inspect", "m.vmfb"))
