"""Calls of PyTorch's operators, by family. A case takes the inputs that its parameters name."""

import math

import torch
from torch.nn import functional as f

aten = torch.ops.aten
INF, NAN = math.inf, math.nan


def inputs(n=5):
    """Every input has a first axis of n, or else is listed in FIXED."""
    random = torch.Generator().manual_seed(n)

    def normal(*shape):
        return torch.randn(shape, generator=random)

    def integers(low, high, *shape, dtype=torch.int64):
        return torch.randint(low, high, shape, generator=random, dtype=dtype)

    edges = torch.tensor([NAN, INF, -INF, 0.0, -0.0, 2.5, -3.0, 1.0])
    return {
        "x": normal(n, 8),
        "y": normal(n, 8),
        "cube": normal(n, 4, 6),
        "image": normal(n, 4, 7, 6),
        "i": integers(-9, 9, n, 8),
        "j": integers(1, 4, n, 8, dtype=torch.int32),
        "u": integers(0, 256, n, 8, dtype=torch.uint8),
        "mask": integers(0, 2, n, 8).bool(),
        "half": normal(n, 8).half(),
        "brain": normal(n, 8).bfloat16(),
        "places": integers(0, 4, n, 3),
        "odd": edges,
        "other_odd": edges.roll(3),
        "matrix": normal(8, 8),
        "filters": normal(4, 2, 3, 3),
        "volume": normal(1, 2, 4, 5, 4),
    }


FIXED = {"odd", "other_odd", "matrix", "filters", "volume"}


def each(names, call):
    return torch.stack([call(getattr(torch, name)) for name in names.split()])


def written(x, key, value):
    x = x.clone()
    x[key] = value
    return x


POINTWISE = {
    "roundings": lambda odd: each("ceil floor round trunc sign neg abs", lambda op: op(odd)),
    "circular": lambda x: each("sin cos tan asin acos atan", lambda op: op(x.tanh() * 0.9)),
    "hyperbolic": lambda x: each("sinh cosh asinh erf erfc expm1 exp2", lambda op: op(x)),
    "logarithms": lambda x: each("log log2 log10 log1p acosh rsqrt", lambda op: op(x.abs() + 1)),
    "exp_edges": lambda odd: each("exp tanh sigmoid relu sqrt log erf", lambda op: op(odd)),
    "activations": lambda x: torch.stack(
        [g(3 * x) for g in (f.gelu, f.silu, f.mish, f.elu, f.hardswish, f.softplus, f.leaky_relu)]
    ),
    "gelu_tanh": lambda x: f.gelu(x, approximate="tanh"),
    "gated": lambda x: (f.glu(x), f.prelu(x, x[0]), f.logsigmoid(x), f.hardsigmoid(x)),
    "extremes": lambda odd, other_odd: each(
        "maximum minimum fmax fmin copysign", lambda op: op(odd, other_odd)
    ),
    "comparisons": lambda odd, other_odd: each("eq ne lt le gt ge", lambda op: op(odd, other_odd)),
    "tests": lambda odd: each("isnan isinf isfinite signbit logical_not", lambda op: op(odd)),
    "clamps": lambda odd, x, y: (odd.clamp(-1, 2), x.clamp(min=y), torch.nan_to_num(odd)),
    "integer_division": lambda i, j: (i // j, i % -j, i.fmod(j), i.div(j, rounding_mode="trunc")),
    "float_division": lambda x, y: (x // y, x % y, x.fmod(y), torch.atan2(x, y)),
    "powers": lambda x, i, j: (x**3, x**-2, x**j, 2**x, x.abs() ** 1.5, i**j, i**2),
    "promotion": lambda x, i, j, mask: (i / j, i * 0.5, mask + mask, mask * x, i > 1.5, j.sin()),
    "unsigned": lambda u, i: (u / 255, u > 127, u * i, u // 3, u + u, u >> 1, u.maximum(u.flip(1))),
    "bits": lambda i, j, mask: (
        i & 5,
        i | j,
        i ^ j,
        ~i,
        i << j,
        i >> j,
        ~mask,
        mask.logical_and(i),
    ),
    "conversions": lambda x, half: ((9 * x).long(), x.bool(), x.bfloat16(), half.bfloat16()),
    "half_precision": lambda half, brain: (half * 0.1, brain.sigmoid(), half + brain, brain > 0.3),
    "scaled": lambda x, y: (x.add(y, alpha=2), 1 - x, x.lerp(y, 0.3), x.addcmul(y, y, value=2)),
    "selection": lambda x, i, mask: (torch.where(mask, x, i), x.masked_fill(mask, -INF), x.tril(1)),
    "complex": lambda x, y: torch.view_as_real(
        torch.view_as_complex(x.reshape(-1, 4, 2)) * torch.polar(y[:, :4].abs(), y[:, 4:])
    ),
}

MOVEMENT = {
    "reshapes": lambda cube: (cube.reshape(-1, 3), cube.flatten().view(2, -1), cube[:, None].mT),
    "slices": lambda cube: (cube[1:, ::2, -3:], cube[-1], cube[:, 2, 1:-1:2], cube.chunk(3, 2)[1]),
    "joins": lambda x, i: (torch.cat([x, i, x[:0]]), torch.stack(x.unbind(1)[:2], 1)),
    "repeats": lambda x: (x.repeat(2, 1, 2), x[:, :1].expand(2, -1, 3), x.repeat_interleave(2, 1)),
    "turns": lambda cube: (cube.flip(0, 2), cube.roll(2, 2), cube.permute(2, 0, 1)),
    "pads": lambda cube: (
        f.pad(cube, (1, -2, 0, 1), value=2),
        *(f.pad(cube, (2, 1), mode) for mode in ("reflect", "replicate", "circular")),
    ),
    "windows": lambda cube: (cube.unfold(2, 3, 2), cube.diagonal(1, 1, 2), cube[0].diag_embed()),
    "strided": lambda matrix: (matrix + 1)[1:].as_strided((3, 4), (5, 2)),
    "creation": lambda x: (
        torch.arange(x.shape[0]) * x.shape[0],
        torch.arange(1, 2, 0.3),
        torch.linspace(0, 1, 7) / math.sqrt(2),
        torch.eye(3) + x.new_ones(3),
        torch.tensor([1, 2]) + torch.full_like(x[0, :2], 3),
    ),
    "slice_writes": lambda x, y: (written(x, (..., slice(1, 7, 2)), y[:, :3]), written(x, 0, 2)),
    "diagonal_write": lambda matrix: matrix.diagonal_scatter(matrix[0, 1:], 1),
    "shuffles": lambda image: (f.pixel_shuffle(image, 2), f.channel_shuffle(image, 2)),
}

INDEXING = {
    "reads": lambda cube, places: (
        cube[:, places],
        cube[:, places[0] - 4, places[-1]],
        cube[places[0] * 0, :, places[-1]],
        cube.index_select(2, places[0]),
    ),
    "gathers": lambda x, matrix, places: (x.gather(1, places), f.embedding(places, matrix)),
    "one_hot": lambda places: f.one_hot(places, 4),
    "writes": lambda cube, x: (
        written(cube, (slice(None), torch.tensor([-1, 1])), x[0, :6]),
        cube.index_copy(2, torch.tensor([4, 0]), cube[..., :2]),
    ),
    "sums": lambda x, y, matrix, places: (
        x.scatter_add(1, places, y),
        matrix.index_put((places,), x[0], accumulate=True),
        matrix.index_add(1, places[0], matrix[:, :3]),
    ),
    "scatters": lambda x, y, places: (
        x.scatter(1, places, 2.0),
        x.scatter_reduce(1, places, y, "amax", include_self=False),
        x.scatter_reduce(1, places, y, "mean"),
    ),
    "masks": lambda x, y, mask: (written(x, mask, 1.5), x.masked_scatter(mask, y)),
    "data_sizes": lambda x, y, mask: (mask.nonzero(), x[mask] * 2, written(x, mask, y[mask])),
    "searches": lambda x, matrix: (
        torch.bucketize(x, torch.tensor([-1.0, 0, 1])),
        torch.searchsorted(matrix[0].sort().values, x),
    ),
    "bags": lambda matrix, places: f.embedding_bag(places, matrix, mode="mean"),
}

REDUCTIONS = {
    "sums": lambda cube, mask, u: (
        cube.sum((0, 2)),
        cube.mean(),
        mask.sum(1),
        u.sum(),
        cube.prod(1),
    ),
    "extremes": lambda x, u: (x.amax(0), x.min(), *u.max(1), x.argmin(), *x.aminmax(dim=1)),
    "nan_and_ties": lambda odd, j: (odd.max(), odd.flip(0).argmax(), j.argmax(1), j.argmin(0)),
    "truth": lambda x, mask: (mask.any(0), mask.all(1, True), (x > 9).any()),
    "moments": lambda x: (x.var(1), x.std(1, correction=0), x.norm(dim=0), x.logsumexp(1)),
    "softmaxes": lambda x, half: (x.softmax(0), (x * 50).log_softmax(1), half.softmax(1)),
    "scans": lambda x, mask: (x.cumsum(1), mask.cumsum(0), x.cumprod(1)),
    "sorts": lambda odd, j: (
        *odd.sort(stable=True),
        j.argsort(dim=0, descending=True, stable=True),
    ),
    "top": lambda x: (*x.topk(3), *x.topk(2, largest=False)),
    "distances": lambda x, y: (torch.cdist(x, y, 1), f.cosine_similarity(x, y), f.normalize(x)),
    "loss": lambda x, places: f.cross_entropy(x, places[:, 0]),
}

LAYERS = {
    "products": lambda x, cube, matrix, i: (
        f.linear(x[None], matrix, matrix[0]),
        torch.addmm(x, x, matrix, beta=2, alpha=3),
        torch.einsum("nab,ncb->nac", cube, cube),
        x @ matrix[0],
        i @ i.T,
    ),
    "half_products": lambda half, brain: (half @ half.T, f.linear(brain, brain)),
    "convolution": lambda image, filters: f.conv2d(
        image, filters, filters[:, 0, 0, 0], (2, 1), (1, 2), (1, 2), groups=2
    ),
    "depthwise_1d": lambda cube, filters: f.conv1d(cube, filters[:, :1, 0], padding=1, groups=4),
    "transposed": lambda image, filters: f.conv_transpose2d(
        image, filters, None, 2, (1, 3), (1, 0), groups=2
    ),
    "convolution_3d": lambda volume: f.conv3d(volume, volume[:, :, :2, :2, :2], padding=1),
    "max_pools": lambda image: (
        f.max_pool2d(image, 3, 2, 1),
        *f.max_pool2d(image, 2, ceil_mode=True, return_indices=True),
    ),
    "average_pools": lambda image, volume: (
        f.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
        f.avg_pool2d(image, 3, 1, 1, count_include_pad=False),
        f.adaptive_avg_pool2d(image, (3, 2)),
        f.avg_pool3d(volume, 2),
    ),
    "norms": lambda image, x: (
        f.layer_norm(image, (7, 6)),
        f.group_norm(image, 2, x[0, :4], x[0, 4:]),
        f.batch_norm(image, x[0, :4], x[0, 4:].abs()),
        f.instance_norm(image),
        f.rms_norm(x, (8,), x[0]),
    ),
    "attention": lambda image, x: (
        f.scaled_dot_product_attention(image, image[:, :2], image[:, 2:], enable_gqa=True),
        f.scaled_dot_product_attention(image[:, :, :3], image, image, is_causal=True, scale=0.3),
        f.scaled_dot_product_attention(image, image, image, x[0, :7, None] > 0),
    ),
    "resizing": lambda image: (
        f.interpolate(image, scale_factor=2),
        f.interpolate(image, (5, 9), mode="bilinear"),
        f.interpolate(image, (9, 4), mode="bicubic", align_corners=True),
    ),
    "sampling": lambda image: f.grid_sample(image, image[..., :2], align_corners=False),
    "patches": lambda image: f.fold(f.unfold(image, 3, 1, 1, 2), (7, 6), 3, 1, 1, 2),
    "fourier": lambda x: (torch.fft.rfft(x).abs(), torch.fft.irfft(torch.fft.rfft(x) * 2)),
}

FAMILIES = {
    "pointwise": POINTWISE,
    "movement": MOVEMENT,
    "indexing": INDEXING,
    "reductions": REDUCTIONS,
    "layers": LAYERS,
}
