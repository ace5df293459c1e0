"""Routed StableHLO and linalg beside NumPy."""

from pathlib import Path

import devices
import halyard
import numpy as np
import pytest
from halyard_compile import compiler


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    text = Path(__file__).with_name("kinds.mlir").read_text()
    if compiler.VERSION < (3, 14):
        text = text.replace("attention <", "attention {").replace(">]>", ">]}")
    source = tmp_path_factory.mktemp("mlir") / "kinds.mlir"
    source.write_text(text)
    path, explanation = devices.compile_for(devices.local_task(), source)
    return halyard.load(path, "local-task"), explanation


def normal(*shapes):
    random = np.random.default_rng(3)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def check(compiled, name, inputs, expected, tolerance=1e-5):
    result = np.asarray(compiled[0][name](*inputs))
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


def softmax(scores, visible):
    powers = np.exp(scores) * visible
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30)


def test_finds_each_operation(compiled):
    assert devices.operations(compiled[1]) == [
        "attention (causal)",
        "attention (zero_empty_rows, mask)",
        "convolution (bias, clamp)",
        "convolution (depthwise)",
        "matmul",
        "matmul (residual)",
    ]


def test_convolution_with_channels_last(compiled):
    x, w, b = inputs = normal((2, 7, 5, 3), (3, 3, 3, 6), 6)
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    y = np.maximum(np.einsum("nhwcij,ijcf->nhwf", windows, w) + b, 0)
    check(compiled, "convolution", inputs, y.reshape(2, 2, 1, 6, 6).sum(3))


def test_attention_by_einsum(compiled):
    q, k, v = inputs = normal(*[(2, 5, 3, 8)] * 3)
    weights = softmax(np.einsum("blhd,bshd->bhls", q, k), np.tri(5))
    check(compiled, "attention", inputs, np.einsum("bhls,bshd->blhd", weights, v))


def test_product_of_halves(compiled):
    a, b = (each.astype(np.float16) for each in normal((5, 8), (8, 7)))
    check(compiled, "half", [a, b], a.astype(np.float32) @ b, 2e-3)


def test_fused_attention_with_hidden_row(compiled):
    q, k, noise = normal((2, 4, 8), (2, 9, 8), (2, 4, 9))
    visible = noise > 0
    visible[1, 2] = False
    check(compiled, "fused", [q, k, visible], softmax(q @ k.mT / 4, visible) @ k)


@pytest.mark.parametrize("rows", [0, 5])
def test_product_in_loop(compiled, rows):
    x, w = normal((rows, 9), (9, 9))
    x[:1, 3] = np.nan
    expected = x
    for _ in range(3):
        expected = np.fmax(expected @ w + x, 0)
    check(compiled, "loop", [x, w], expected, 1e-4)
