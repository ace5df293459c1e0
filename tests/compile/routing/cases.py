"""Small models, each with the operations that a device which offers everything should get.

The sizes "b", "l" and "h" are dynamic.
"""

import numpy as np
from onnx import TensorProto

EXPECTED = {}
LOW = float(np.finfo(np.float32).min)


def routes(*operations):
    def register(build):
        EXPECTED[build] = sorted(operations)
        return build

    return register


def linear(g, x, rows, columns):
    return x @ g.weight(rows, columns) + g.weight(columns)


def heads(x, count, width):
    return x.Reshape([0, 0, count, width]).transposed(0, 2, 1, 3)


def attend(q, k, v, adjust=lambda scores: scores):
    return adjust(q @ k.transposed(0, 1, 3, 2)).Softmax(axis=-1) @ v


def qkv(g, length="l"):
    return (g.input("b", 3, length, 8) for _ in range(3))


@routes("matmul (bias, gelu)", "matmul (bias, residual)", "normalization (bias)")
def feed_forward(g):
    x = g.input("b", "l", 24)
    y = linear(g, x, 24, 37)
    y = linear(g, y * ((y / 1.4142135).Erf() + 1.0) * 0.5, 37, 24) + x
    centered = y - y.ReduceMean(axes=[-1])
    deviation = (centered.Pow(2.0).ReduceMean(axes=[-1]) + 1e-5).Sqrt()
    return centered / deviation * g.weight(24) + g.weight(24)


@routes("normalization (uncentered)", "matmul (silu, gate)", "matmul")
def gated(g):
    x = g.input("b", "l", 24)
    x = g.weight(24) * (x * ((x * x).ReduceMean(axes=[-1]) + 1e-6).Sqrt().Reciprocal())
    gate = x @ g.weight(24, 20)
    return gate * gate.Sigmoid() * (x @ g.weight(24, 20))


@routes("normalization")
def normalization_of_dynamic_length(g):
    return g.input(2, 3, "l").InstanceNormalization(g.weight(3), g.weight(3), epsilon=0.1)


@routes("matmul (bias, gelu_tanh)")
def transposed_and_scaled(g):
    y = g.input(19, "l").Gemm(g.weight(33, 19), g.weight(33), transA=1, transB=1, alpha=0.7)
    return y * 0.5 * (((y + y.Pow(3.0) * 0.044715) * 0.7978845608).Tanh() + 1.0)


@routes("matmul (batched, scaled)")
def batches_of_slices(g):
    left = g.input("b", 3, 10, "l").Slice([1], [10], [2], [2]).transposed(0, 1, 3, 2)
    return left @ g.input(3, 5, 7) / 3.0


@routes("matmul (clamp)")
def weight_on_the_left(g):
    return (g.weight(18, 12) @ g.input(12, "l")).Clip(-0.5, 0.25)


@routes("matmul")
def half_weights(g):
    return g.input("l", 20) @ g.weight(20, 17, dtype=np.float16).Cast(to=TensorProto.FLOAT)


@routes("matmul")
def tied_embedding(g, words=45):
    table = g.weight(words, 20)
    return table.Gather(g.input("l", dtype=np.int64)).Gemm(table, transB=1)


@routes("matmul (bias)", "attention (mask)", "matmul (bias)")
def self_attention(g):
    fused = linear(g, g.input("b", "l", 16), 16, 72)
    q, k, v = (heads(fused.Slice([n], [n + 24], [2]), 3, 8) for n in (0, 24, 48))
    mask = g.input("b", 1, 1, "l")
    mixed = attend(q * 0.6, k * 0.6, v, lambda scores: scores / 2.0 + mask)
    return linear(g, mixed.transposed(0, 2, 1, 3).Reshape([0, 0, 24]), 24, 16)


@routes("attention (causal)")
def causal_by_constant(g):
    visible = g.constant(np.tri(7, dtype=bool))
    return attend(*qkv(g, 7), lambda scores: visible.Where(scores, LOW))


@routes("attention (mask)")
def almost_causal(g):
    visible = np.tri(7, dtype=bool)
    visible[5, 2] = False
    return attend(*qkv(g, 7), lambda scores: g.constant(visible).Where(scores, LOW))


@routes("attention (zero_empty_rows, mask)")
def rows_with_no_keys(g):
    q, k, v = qkv(g)
    visible = g.input("b", 1, "l", 1, dtype=bool).And(g.input("b", 1, 1, "l", dtype=bool))
    weights = visible.Where(q @ k.transposed(0, 1, 3, 2), -np.inf).Softmax(axis=-1)
    return weights.IsNaN().Where(0.0, weights) @ v


@routes("attention (grouped)")
def grouped_heads(g):
    k, v = (
        g.input(2, 2, 1, 11, 8).Expand([2, 2, 3, 11, 8]).Reshape([2, 6, 11, 8]) for _ in range(2)
    )
    return attend(g.input(2, 5, 6, 8).transposed(0, 2, 1, 3), k, v)


@routes("matmul (batched)", "softmax", "matmul (batched)")
def mask_that_is_not_low_enough(g):
    visible = g.input("b", 1, "l", 1, dtype=bool)
    return attend(*qkv(g), lambda scores: visible.Where(scores, -10.0))


@routes("matmul (batched)", "softmax", "matmul (batched)")
def softmax_over_queries(g):
    q, k, v = qkv(g)
    return (q @ k.transposed(0, 1, 3, 2)).Softmax(axis=2) @ v


@routes(
    "convolution (bias, clamp)",
    "max_pool",
    "convolution (depthwise, hard_swish)",
    "convolution (grouped, bias, residual, clamp)",
    "convolution (bias)",
)
def convolutions(g):
    x = g.input("b", 3, 17, 14).Conv(g.weight(12, 3, 3, 2), pads=[1, 0, 2, 1], strides=[2, 1])
    variance = np.linspace(0.5, 2, 12, dtype=np.float32)
    x = x.BatchNormalization(g.weight(12), g.weight(12), g.weight(12), variance).Relu()
    x = x.MaxPool(kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2])
    y = x.Conv(g.weight(12, 1, 3, 3), group=12, pads=[2, 1, 2, 1], dilations=[2, 1])
    y = y * y.HardSigmoid(alpha=1 / 6, beta=0.5)
    y = y.Conv(g.weight(12, 4, 3, 3), g.weight(12), group=3, pads=[1, 1, 1, 1])
    return (y + x.Conv(g.weight(12, 12, 1, 1), g.weight(12))).Clip(0.0, 6.0)


@routes("convolution", "convolution", "convolution")
def channels_last_between(g):
    x = g.input("b", 4, "h", 6).Conv(g.weight(10, 4, 1, 1))
    y = x.Slice([2], [7], [1]).Conv(g.weight(6, 5, 3, 3), pads=[1, 1, 1, 1]).Tanh()
    return x.Concat(y * g.weight(6, 1, 1), axis=1).LeakyRelu().Conv(g.weight(5, 16, 2, 2))


@routes("convolution (bias)")
def one_dimension(g):
    return g.input("b", 5, 21).Conv(g.weight(7, 5, 4), g.weight(7), pads=[3, 0], strides=[3])


@routes("convolution")
def padding_with_ones(g):
    padded = g.input(2, 4, 6, 6).Pad([0, 0, 1, 1, 0, 0, 1, 1], 1.0)
    return padded.Conv(g.weight(5, 4, 3, 3))


@routes("matmul (bias)")
def value_needed_before_activation(g):
    y = linear(g, g.input("l", 12), 12, 9)
    return y, y.Relu()


@routes("matmul")
def almost_gelu(g):
    y = g.input("l", 12) @ g.weight(12, 9)
    return y * ((y / 1.41).Erf() + 1.0) * 0.5


@routes("matmul (clamp)")
def addition_after_activation(g):
    return (g.input("l", 12) @ g.weight(12, 9)).Relu() + g.weight(9)


@routes("matmul")
def subtraction_from_bias(g):
    return g.weight(9) - g.input("l", 12) @ g.weight(12, 9)


@routes()
def variance_along_other_axis(g):
    x = g.input(12, 12)
    return x / ((x * x).ReduceMean(axes=[0]).transposed(1, 0) + 1e-5).Sqrt()


@routes()
def sum_in_place_of_mean(g):
    x = g.input(12, 12)
    return x / ((x * x).ReduceSum([-1]) + 1e-5).Sqrt()


@routes()
def too_small(g):
    return g.input(2, 3) @ g.weight(3, 4)
