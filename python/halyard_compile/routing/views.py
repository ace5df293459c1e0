"""Says where the elements of a transposed, reshaped, broadcast or sliced tensor really are."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from halyard_compile.routing.polynomials import Size, divide, estimate, product

Root = TypeVar("Root", covariant=True)
Other = TypeVar("Other")

# An extent and a stride.
Factor: TypeAlias = tuple[Size, Size]
# An axis's index is a number with one digit for each factor, the most significant first. So an axis
# that merges a batch with heads that lie far apart has two factors. One of extent 1 has none.
Axis: TypeAlias = tuple[Factor, ...]


def merge(factors: Iterable[Factor]) -> Axis:
    """The axis with as few factors as possible."""
    merged: list[Factor] = []
    for extent, stride in factors:
        if extent == 1:
            continue
        if merged and merged[-1][1] == extent * stride:
            extent = merged.pop()[0] * extent
        merged.append((extent, stride))
    return tuple(merged)


def extent_of(axis: Axis) -> Size:
    return product(extent for extent, _ in axis)


def repeated(extent: Size) -> Axis:
    """An axis along which the elements are the same."""
    return merge([(extent, 0)])


def varies(axis: Axis) -> bool:
    return any(stride != 0 for _, stride in axis)


def stride_of(axis: Axis) -> Size:
    """The stride of an axis with no more than one factor."""
    assert len(axis) <= 1
    return axis[0][1] if axis else 0


class View(NamedTuple, Generic[Root]):
    """A tensor whose elements are those of the root, counted in row-major order."""

    root: Root
    axes: tuple[Axis, ...]
    offset: Size = 0

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(map(extent_of, self.axes))

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def is_strided(self) -> bool:
        """Whether each axis has one stride, as a hy_view needs."""
        return all(len(axis) <= 1 for axis in self.axes)

    @property
    def is_row_major(self) -> bool:
        return self.offset == 0 and [stride for _, stride in merge(self.factors)] in ([], [1])

    def on(self, root: Other) -> "View[Other]":
        return View(root, self.axes, self.offset)

    def with_axes(self, axes: Iterable[Axis]) -> "View[Root]":
        return View(self.root, tuple(axes), self.offset)

    def permute(self, order: Iterable[int]) -> "View[Root]":
        return self.with_axes(self.axes[axis] for axis in order)

    def group(self, *groups: Iterable[int]) -> "View[Root]":
        """Makes one axis of each group of axes. An axis in no group stays at index 0."""
        return self.with_axes(
            merge(factor for axis in group for factor in self.axes[axis]) for group in groups
        )

    def reshape(self, shape: Sequence[Size]) -> "View[Root] | None":
        return compose(dense(None, shape), self) if product(shape) == product(self.shape) else None


def dense(root: Other, shape: Sequence[Size]) -> View[Other]:
    axes: list[Axis] = []
    stride: Size = 1
    for extent in reversed(shape):
        axes.append(merge([(extent, stride)]))
        stride = stride * extent
    return View(root, tuple(reversed(axes)))


def split_offset(offset: Size, places: Sequence[Size]) -> list[Size] | None:
    """The digits of an offset. All but the first are fixed numbers that are not negative."""
    digits: list[Size] = []
    for place in places:
        if isinstance(offset, int) and isinstance(place, int) and place > 0:
            digit: Size = offset // place
        else:
            digit = divide(offset, place) or 0
        if digits and not (isinstance(digit, int) and digit >= 0):
            return None
        digits.append(digit)
        offset = offset - digit * place
    return digits


def compose(outer: View[Any], inner: View[Other]) -> View[Other] | None:
    """The outer view of a tensor that is itself the inner view, if strides can describe that."""
    digits = merge(inner.factors) or ((1, 0),)
    places = [stride_of(axis) or 1 for axis in dense(None, [n for n, _ in digits]).axes]
    if (reach := split_offset(outer.offset, places)) is None:
        return None
    offset = inner.offset + sum(n * stride for n, (_, stride) in zip(reach, digits, strict=True))

    def follow(extent: Size, stride: Size) -> list[Factor]:
        assert reach is not None
        if stride == 0:
            return [(extent, 0)]
        quotients = ((index, divide(stride, place)) for index, place in enumerate(places))
        index, step = next((index, step) for index, step in quotients if step is not None)
        higher: list[Factor] = []
        if index > 0 and (room := divide(digits[index][0], step)) not in (None, 1):
            assert room is not None
            if (above := divide(extent, room)) not in (None, 1):
                assert above is not None
                higher, extent = follow(above, places[index - 1]), room
        reach[index] = reach[index] + step * (extent - 1)
        return [*higher, (extent, step * digits[index][1])]

    axes = tuple(merge(part for each in axis for part in follow(*each)) for axis in outer.axes)
    # The strides hold only if no digit can carry into the one before it.
    for (extent, _), highest in zip(digits[1:], reach[1:], strict=True):
        if not isinstance(slack := extent - 1 - highest, int) or slack < 0:
            return None
    return View(inner.root, axes, offset)


def storage_order(factors: Sequence[Factor]) -> list[int]:
    """The positions of the factors that vary, from the largest stride to the smallest."""
    varying = [index for index, (_, stride) in enumerate(factors) if stride != 0]
    return sorted(varying, key=lambda index: -estimate(factors[index][1]))


def invert(view: View[Any], root_shape: Sequence[Size], tensor: Other) -> View[Other] | None:
    """The root, flattened, as a view of the tensor, if the view has each element exactly once."""
    factors = view.factors
    order = storage_order(factors)
    count = product(root_shape)
    if view.offset != 0 or len(order) != len(factors):
        return None
    if merge(factors[index] for index in order) != merge([(count, 1)]):
        return None
    return dense(tensor, [extent for extent, _ in factors]).group(order)


def split_alike(axes: Sequence[Axis]) -> list[tuple[Size, list[Size]]] | None:
    """Factors that suit several axes of one extent: each with its extent and its strides."""
    pending = [list(axis) for axis in axes]
    found: list[tuple[Size, list[Size]]] = []
    while all(pending):
        extent = min((each[-1][0] for each in pending), key=estimate)
        found.append((extent, [each[-1][1] for each in pending]))
        for each in pending:
            whole, stride = each.pop()
            if (rest := divide(whole, extent)) is None:
                return None
            each.extend(merge([(rest, stride * extent)]))
    return None if any(pending) else found[::-1]


def layout_of(view: View[Any], offered: Sequence[str]) -> str | None:
    """The strongest promise that the view keeps, of those offered."""
    if not view.is_strided:
        return None
    keeps = {
        "dense": view.is_row_major,
        "rows": all(stride == 1 for _, stride in view.axes[3]),
        "columns": all(stride == 1 for _, stride in view.axes[2]),
        "strided": True,
    }
    return next((layout for layout, holds in keeps.items() if holds and layout in offered), None)
