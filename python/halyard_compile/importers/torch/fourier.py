"""Decomposes Fourier transforms into matrix multiplies, which suit audio's short ones."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten

# The matrix grows with the square of the length.
_LONGEST = 4096


def _transform(
    parts: tuple[Tensor, Tensor | None], axis: int, n: Any, count: Any, sign: int
) -> Any:
    """The first `count` terms of a transform of length n, as real and imaginary parts."""
    if not statically_known_true(n <= _LONGEST):
        raise NotImplementedError(f"a Fourier transform may have at most {_LONGEST} elements")
    real, imaginary = (each if each is None else each.movedim(axis, -1) for each in parts)
    assert real is not None
    turns = torch.arange(real.shape[-1]).unsqueeze(1) * torch.arange(count) % n
    angles = turns.to(real.dtype) * (sign * 2 * math.pi / n)
    cosines, sines = angles.cos(), angles.sin()
    result = [real @ cosines, real @ sines]
    if imaginary is not None:
        result = [result[0] - imaginary @ sines, result[1] + imaginary @ cosines]
    return tuple(each.movedim(-1, axis) for each in result)


def _scale(x: Tensor, lengths: Sequence[Any], normalization: int) -> Tensor:
    return x / math.prod(lengths) ** (normalization / 2) if normalization else x


def _finish(parts: Any, x: Tensor, axes: Sequence[int], normalization: int) -> Tensor:
    lengths = [x.shape[axis] for axis in axes]
    return torch.view_as_complex(_scale(torch.stack(parts, -1), lengths, normalization))


def _from_real(x: Tensor, dim: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    parts = (x, None)
    for axis in reversed(dim):
        n = x.shape[axis]
        parts = _transform(parts, axis, n, n // 2 + 1 if onesided and axis == dim[-1] else n, -1)
    return _finish(parts, x, dim, normalization)


def _from_complex(x: Tensor, dim: Sequence[int], normalization: int, forward: bool) -> Tensor:
    parts = torch.view_as_real(x).unbind(-1)
    for axis in dim:
        parts = _transform(parts, axis, x.shape[axis], x.shape[axis], -1 if forward else 1)
    return _finish(parts, x, dim, normalization)


def _to_real(x: Tensor, dim: Sequence[int], normalization: int, last_dim_size: Any) -> Tensor:
    *others, last = dim
    n = last_dim_size
    parts = torch.view_as_real(x.narrow(last, 0, n // 2 + 1)).unbind(-1)
    for axis in others:
        parts = _transform(parts, axis, x.shape[axis], x.shape[axis], 1)
    # Every term but the first and the middle one stands for its conjugate too.
    terms = torch.arange(n // 2 + 1)
    counts = torch.where(terms * 2 % n == 0, 1, 2)[(..., *[None] * (x.dim() - last - 1))]
    result = _transform((parts[0] * counts, parts[1] * counts), last, n, n, 1)[0]
    return _scale(result, [*(x.shape[axis] for axis in others), n], normalization)


DECOMPOSITIONS = {
    aten._fft_r2c.default: _from_real,
    aten._fft_c2c.default: _from_complex,
    aten._fft_c2r.default: _to_real,
}
