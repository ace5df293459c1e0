"""The guards keep ONNX's own rules: broadcasting, negative indices and names of sizes."""

import halyard
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
graph (float[N] a, float[M] b, int64[N] at, int64[N] by)
    => (float[?] s, float[N] g, float[N] p, int64[N] q) {
  s = Add(a, b)
  [lookup] g = Gather(a, at)
  p = ScatterElements(a, at, g)
  q = Div(at, by)
}"""


def test_what_onnx_allows_runs_and_the_rest_is_refused():
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    main = halyard.load("model.onnx", device="local-task").main
    a, one = np.array([1, 2, 3], np.float32), np.ones(1, np.float32)
    at, by = np.array([-3, 2, 1]), np.array([1, 2, 1])
    expected = [[2, 3, 4], [1, 3, 2], [1, 2, 3], [-3, 1, 1]]
    assert_array_equal(main(a, one, at, by), expected)
    for inputs, message in (
        ((a, a[:2], at, by), "a is 3xf32, b is 2xf32"),
        ((a, one, at[:2], by), 'both the size "N"'),
        ((a, one, at - 1, by), "out of range"),
        ((a, one, at, by - 1), "an integer divisor from by is zero"),
    ):
        with pytest.raises(halyard.Error, match=message):
            main(*inputs)


def test_a_divisor_that_cannot_be_zero_does_not_trap_in_unused_lanes():
    text = """<ir_version: 9, opset_import: ["" : 18]>
    graph (int64[N, 3] a, int64[N, 3] at) => (int64[N, 3] q) <int64[4] powers = {1, 2, 4, 8}> {
      by = Gather(powers, at)
      q = Div(a, by)
    }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    a = np.arange(100, 115).reshape(5, 3)
    assert_array_equal(halyard.load("model.onnx").main(a, a % 4), a >> a % 4)
