"""Resize and GridSample. Coordinates are float32, as in ONNX Runtime."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import (
    elements,
    layout,
    maths,
    symbolic,
    tensors,
    types,
)
from halyard_compile.importers.onnx.algebra import reduce
from halyard_compile.importers.onnx.elements import (
    Element,
    clamp,
    constant,
    is_nan,
    maximum,
    minimum,
    where,
)
from halyard_compile.importers.onnx.function import (
    require,
    require_at_most,
)
from halyard_compile.importers.onnx.layout import (
    apply,
    combine,
    convert,
    moved,
    replaced,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import (
    MICROSOFT,
    Node,
    Results,
    fixed,
    lowers,
    normal_axis,
)
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read
from halyard_compile.importers.onnx.types import (
    FLOAT32,
    INT32,
    INT64,
)

_TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
_ROUNDINGS: Mapping[str, maths.Unary] = {
    "round_prefer_floor": lambda x: maths.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: maths.floor(x + 0.5),
    "floor": maths.floor,
    "ceil": maths.ceil,
}
_RADIUS = {"linear": 1, "cubic": 2}


def _real(size: Size) -> Element:
    return constant(size, FLOAT32)


def _whole(x: Element) -> Element:
    """A float with no fraction as an integer, whatever its size."""
    return where(is_nan(x), 2.0**30, clamp(x, -(2.0**30), 2.0**30)).cast(INT32).cast(INT64)


def _weight(mode: str, distance: Element, a: float) -> Element:
    """The share of a sample at that distance. `a` is the cubic's coefficient."""
    x = abs(distance)
    if mode == "linear":
        return maximum(1 - x, 0)
    near, far = (x * (a + 2) - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a
    return where(x <= 1, near, where(x < 2, far, 0))


@dataclass(frozen=True)
class _Axis:
    """How one axis is resized. The tensors are scalars."""

    index: int
    old: Size
    new: Size
    scale: Tensor
    start: Tensor
    end: Tensor
    transform: str

    def source(self, position: Element) -> Element:
        """The coordinate in the input."""
        x, scale, last = position.cast(FLOAT32), read(self.scale, []), _real(self.old - 1)
        is_single, gaps = constant(self.new).equals(1), _real(self.new - 1)
        match self.transform:
            case "asymmetric":
                return x / scale
            case "tf_half_pixel_for_nn":
                return (x + 0.5) / scale
            case "align_corners":
                return where(is_single, 0, x * last / gaps)
            case "tf_crop_and_resize":
                start, end = read(self.start, []), read(self.end, [])
                return where(
                    is_single,
                    (start + end) * last * 0.5,
                    start * last + x * (end - start) * last / gaps,
                )
        centred = (x + 0.5) / scale - 0.5
        if self.transform == "half_pixel_symmetric":
            return centred + _real(self.old) * 0.5 * (1 - _real(self.new) / (scale * self.old))
        return where(is_single, 0, centred) if self.transform == "pytorch_half_pixel" else centred


def _scaled(size: Size, scale: Tensor, offset: float = 0) -> Size:
    """The size times the scale, plus the offset, rounded down."""
    if scale.numbers is not None and not offset and not isinstance(size, int):
        numerator, denominator = float(scale.numbers.item()).as_integer_ratio()
        if denominator <= 256:
            return size * numerator // denominator
    return tensors.integer(combine(lambda s: _whole(maths.floor(s * size + offset)), scale))


def _ratio(new: Size, old: Size) -> Tensor:
    return generate((), lambda _: _real(new) / old)


def _scalars(x: Tensor) -> list[Tensor]:
    if x.pieces:
        return [item for piece in x.pieces for item in _scalars(piece)]
    return [
        convert(layout.pick(x, 0, n), FLOAT32)
        for n in range(fixed(x.shape[0], "the count of scales"))
    ]


def _resized_axes(node: Node, transform: str) -> list[_Axis]:
    x, is_old = node[0], node.operator == "Upsample" or node.opset < 11
    axes = [normal_axis(axis, x.rank) for axis in node.integers("axes", range(x.rank))]
    olds = [x.shape[axis] for axis in axes]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    given = node.optional(1 if is_old else 2)
    if news := node.sizes(3):
        scales = [_ratio(new, old) for new, old in zip(news, olds, strict=True)]
        if policy != "stretch":
            choose = minimum if policy == "not_larger" else maximum
            scales = [combine(lambda *each: functools.reduce(choose, each), *scales)] * len(axes)
            news = [_scaled(old, scales[0], 0.5) for old in olds]
    else:
        scales = _scalars(given or tensors.from_array(np.array(node.reals("scales"), FLOAT32)))
        news = [_scaled(old, scale) for old, scale in zip(olds, scales, strict=True)]
    is_cropped = transform == "tf_crop_and_resize"
    node.ignore(1)
    ends = _scalars(node[1]) if is_cropped else [tensors.scalar(0, FLOAT32)] * (2 * len(axes))
    result = []
    for n, (axis, old, new, scale) in enumerate(zip(axes, olds, news, scales, strict=True)):
        require_at_most(0, new, "a size is negative")
        require(symbolic.at_most(symbolic.minimum(new, 1), old), "an empty axis cannot be resized")
        is_unscaled = (
            scale.numbers == 1
            if scale.numbers is not None
            else bool(node.optional(3)) and policy == "stretch"
        )
        if is_cropped or not (is_unscaled and symbolic.is_same(old, new)):
            result.append(
                _Axis(
                    axis, old, symbolic.resolve(new), scale, ends[n], ends[n + len(axes)], transform
                )
            )
    return result


def _interpolate(node: Node, x: Tensor, axis: _Axis, mode: str) -> Tensor:
    radius, is_smoothed = _RADIUS[mode], node.flag("antialias")
    coefficient, excludes = node.real("cubic_coeff_a", -0.75), node.flag("exclude_outside")
    # Against aliasing, the filter widens by as much as the axis shrinks.
    narrowing = (
        apply(lambda s: minimum(s, 1), axis.scale) if is_smoothed else tensors.scalar(1, FLOAT32)
    )
    reach = symbolic.maximum(
        tensors.integer(combine(lambda s: _whole(maths.ceil(radius / s)), narrowing)), 1
    )

    def tap(at: list[Element]) -> Element:
        return _whole(maths.floor(axis.source(at[1]))) + at[0] + (1 - reach)

    def share(at: list[Element]) -> Element:
        distance = (tap(at).cast(FLOAT32) - axis.source(at[1])) * read(narrowing, [])
        weight = _weight(mode, distance, coefficient)
        return where(elements.is_between(tap(at), axis.old), weight, 0) if excludes else weight

    table = 2 * reach, axis.new
    taps = generate(table, lambda at: clamp(tap(at), 0, axis.old - 1).cast(INT32))
    shares = generate(table, share)
    if excludes or is_smoothed:
        shares = apply(
            lambda a, b: a / where(b.equals(0), 1, b), shares, reduce(shares, [0], "add")
        )
    shape, shares = replaced(x.shape, axis.index, axis.new), convert(shares, x.dtype)

    def term(at: list[Element], where_from: Tensor, weights: Tensor, row: list[Element]) -> Element:
        key = [*row, at[axis.index]]
        return read(x, moved(at, axis.index, read(where_from, key).cast(INT64))) * read(
            weights, key
        )

    if isinstance(reach, int) and reach <= 2:
        rows = [(layout.pick(taps, 0, n), layout.pick(shares, 0, n)) for n in range(2 * reach)]
        return generate(
            shape,
            lambda at: functools.reduce(Element.__add__, (term(at, *row, []) for row in rows)),
        )
    terms = generate((*shape, 2 * reach), lambda at: term(at[:-1], taps, shares, at[-1:]))
    return reduce(terms, [x.rank], "add", keep=False)


def _nearest(x: Tensor, axes: Sequence[_Axis], rounding: maths.Unary | None) -> Tensor:
    def table(axis: _Axis) -> Tensor:
        def index(at: list[Element]) -> Element:
            source = axis.source(at[0])
            # Before operator set 11, the rounding depends on whether the axis grows.
            shrinks = read(axis.scale, []) < 1
            whole = (
                rounding(source)
                if rounding
                else where(shrinks, maths.ceil(source), maths.floor(source))
            )
            return clamp(_whole(whole), 0, axis.old - 1)

        return generate([axis.new], index)

    tables = {axis.index: table(axis) for axis in axes}
    shape = [tables[n].shape[0] if n in tables else size for n, size in enumerate(x.shape)]
    return generate(
        shape,
        lambda at: read(x, [read(tables[n], [i]) if n in tables else i for n, i in enumerate(at)]),
    )


@lowers("Resize", "Upsample")
def _resize(node: Node) -> Results:
    x, is_old = node[0], node.operator == "Upsample" or node.opset < 11
    mode = node.choice("mode", "nearest", "linear", "bilinear", "cubic").removeprefix("bi")
    transform = (
        "asymmetric" if is_old else node.choice("coordinate_transformation_mode", *_TRANSFORMS)
    )
    rounding = _ROUNDINGS[node.choice("nearest_mode", *_ROUNDINGS)]
    outside = node.real("extrapolation_value", 0)
    node.ignore("antialias", "cubic_coeff_a", "exclude_outside")
    if not (axes := _resized_axes(node, transform)):
        return x
    if mode == "nearest":
        result = _nearest(x, axes, None if is_old else rounding)
    elif types.is_float(x.dtype):
        result = widen(x)
        for axis in axes:
            result = _interpolate(node, result, axis, mode)
    else:
        raise UnsupportedError(f'the mode "{mode}" does not support the type {x.dtype}')
    if transform != "tf_crop_and_resize":
        return convert(result, x.dtype)

    def cropped(at: list[Element]) -> Element:
        item = read(result, at)
        for axis in axes:
            source = axis.source(at[axis.index])
            item = where((source < 0) | (source > axis.old - 1), outside, item)
        return item.cast(x.dtype)

    return generate(result.shape, cropped)


def _reflected(x: Element, low: Element, high: Element) -> Element:
    span = high - low
    phase = abs(x - low)
    phase = phase - maths.floor(phase / (span * 2)) * (span * 2)
    return where(span > 0, low + minimum(phase, span * 2 - phase), low)


@lowers("GridSample")
@lowers("GridSample", domain=MICROSOFT)
def _grid_sample(node: Node) -> Results:
    x, aligns = widen(node[0]), node.flag("align_corners")
    mode = node.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic").removeprefix(
        "bi"
    )
    padding, extents = node.choice("padding_mode", "zeros", "border", "reflection"), x.shape[2:]
    if not types.is_float(x.dtype):
        raise UnsupportedError(f"it does not support the type {x.dtype}")
    grid = with_shape(
        convert(node[1], x.dtype), (x.shape[0], *node[1].shape[1:-1], len(extents)), "the grid"
    )
    for extent in extents:
        require_at_most(1, extent, "its input is empty")

    def bounded(at: Element, extent: Size) -> Element:
        last = constant(extent - 1, x.dtype)
        if padding == "reflection":
            margin = constant(0 if aligns else 0.5, x.dtype)
            at = _reflected(at, -margin, last + margin)
        return at if padding == "zeros" else clamp(at, 0, last)

    def taps(coordinate: Element, extent: Size) -> list[tuple[Element, Element]]:
        size = constant(extent, x.dtype)
        at = (coordinate + 1) / 2 * (size - 1) if aligns else ((coordinate + 1) * size - 1) / 2
        at = at if mode == "cubic" else bounded(at, extent)
        if mode == "nearest":
            return [(_whole(maths.round_even(at)), constant(1, x.dtype))]
        places = [maths.floor(at) + n for n in range(1 - _RADIUS[mode], 1 + _RADIUS[mode])]
        return [
            (_whole(bounded(place, extent)), _weight(mode, place - at, -0.75)) for place in places
        ]

    coordinates = [layout.pick(grid, grid.rank - 1, n) for n in reversed(range(len(extents)))]

    def sample(at: list[Element]) -> Element:
        each = [
            taps(read(c, [at[0], *at[2:]]), n) for c, n in zip(coordinates, extents, strict=True)
        ]
        total = zero = constant(0, x.dtype)
        for corner in itertools.product(*each):
            item = layout.read_or(x, [*at[:2], *(index for index, _ in corner)], zero)
            total = total + functools.reduce(
                Element.__mul__, (weight for _, weight in corner), item
            )
        return total.cast(node[0].dtype)

    return generate((*x.shape[:2], *grid.shape[1:-1]), sample)
