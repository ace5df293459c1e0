"""The cache, the check's trials, routed operations and an accelerator, from the command."""

import numpy as np
import onnx
import pytest
from harness import BUILD, HALYARD, SUCCESS, run, succeeded


@pytest.mark.parametrize("device", ["local-task", "matrix-chip"])
def test_a_model_is_compiled_once_and_called_many_times(device, monkeypatch):
    monkeypatch.setenv("HALYARD_CACHE_DIR", "cache")
    random = np.random.default_rng(1)
    x, weight = (random.standard_normal((rows, 64), np.float32) / 8 for rows in (200, 64))
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        layers (float[N, 64] x) => (float[N, 64] y) {
          a = MatMul(x, w) b = Abs(a) c = MatMul(b, w) y = MatMul(c, w) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, "model.onnx")
    np.save("x.npy", x)
    np.save("y.npy", abs(x @ weight) @ weight @ weight)
    flags = [f"--device={device}", f"--driver_path={BUILD / 'tests/drivers'}"]
    flags += ["--module=model.onnx", "--input=@x.npy", "--expected_output=@y.npy"]
    assert SUCCESS in succeeded(run(HALYARD, "run", *flags))
    again = run(HALYARD, "bench", *flags, "--seconds=0.1", "--explain")
    assert again.returncode == 0 and "from the cache" in again.stderr, again.stderr
    assert again.stderr.count("runs as an operation") == 3
