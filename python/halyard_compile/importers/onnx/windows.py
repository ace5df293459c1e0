"""The sliding windows of convolutions and pools."""

from collections.abc import Sequence
from dataclasses import dataclass

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import layout, symbolic
from halyard_compile.importers.onnx.elements import Element
from halyard_compile.importers.onnx.function import require_at_most
from halyard_compile.importers.onnx.nodes import Node
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read


@dataclass(frozen=True)
class Window:
    """How a window moves along one axis."""

    size: Size
    stride: int = 1
    dilation: int = 1
    before: Size = 0
    after: Size = 0
    count: Size = 1  # of its places
    may_overhang: bool = False  # whether the last place can reach past the padding

    @property
    def span(self) -> Size:
        return (self.size - 1) * self.dilation + 1

    def position(self, place: Element, tap: Element | int) -> Element:
        """On the padded axis."""
        return place * self.stride + tap * self.dilation


def declared(node: Node, sizes: Sequence[Size]) -> list[Window]:
    """The windows as the node's attributes give them, apart from auto_pad."""
    rank = len(sizes)
    strides, dilations = (
        node.integers(name, []) or [1] * rank for name in ("strides", "dilations")
    )
    pads = node.integers("pads", []) or [0] * (2 * rank)
    if rank == 0 or (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank):
        raise CompileError(f"its strides, dilations or pads do not fit {rank} spatial axes")
    if min(*strides, *dilations, *(n for n in sizes if isinstance(n, int))) < 1 or min(pads) < 0:
        raise CompileError(
            "its kernel, strides and dilations must be positive, and its pads not negative"
        )
    return list(map(Window, sizes, strides, dilations, pads[:rank], pads[rank:]))


def padding_mode(node: Node) -> str:
    return node.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")


def place(
    node: Node, extents: Sequence[Size], sizes: Sequence[Size], *, ceil: bool = False
) -> list[Window]:
    """The node's windows on axes of those extents."""
    mode, result = padding_mode(node), []
    for extent, window in zip(extents, declared(node, sizes), strict=True):
        stride, before, after = window.stride, window.before, window.after
        if mode.startswith("SAME"):
            count = symbolic.ceil_divide(extent, stride)
            padding = symbolic.maximum((count - 1) * stride + window.span - extent, 0)
            before = padding // 2 if mode == "SAME_UPPER" else padding - padding // 2
            after = padding - before
        else:
            before, after = (0, 0) if mode == "VALID" else (before, after)
            room = extent + before + after - window.span
            count = room // stride + 1
            if ceil:
                # A last window that would start in the padding is left out.
                count = symbolic.ceil_divide(room, stride) + 1
                count -= symbolic.at_most(extent + before, (count - 1) * stride)
        require_at_most(1, count, "its input is smaller than its window")
        result.append(
            Window(
                window.size, stride, window.dilation, before, after, symbolic.resolve(count), ceil
            )
        )
    return result


def padded(x: Tensor, windows: Sequence[Window], number: float = 0) -> Tensor:
    """The tensor with as much padding as the windows reach."""
    after = [
        w.after
        if symbolic.is_at_most((w.count - 1) * w.stride + w.span, extent + w.before + w.after)
        or not w.may_overhang
        else w.after + w.stride - 1
        for extent, w in zip(x.shape[2:], windows, strict=True)
    ]
    x = layout.pad(x, [0, 0, *(w.before for w in windows)], [0, 0, *after], number)
    # The compiler fails on an axis with one window that stops short of its end.
    used = [w.span if w.count == 1 else n for n, w in zip(x.shape[2:], windows, strict=True)]
    if used == list(x.shape[2:]):
        return x
    return generate((*x.shape[:2], *used), lambda at: read(x, at))


def patches(x: Tensor, windows: Sequence[Window]) -> Tensor:
    """From a padded tensor, one of the shape [batch, channels, taps..., places...]."""
    rank = len(windows)
    return generate(
        (*x.shape[:2], *(w.size for w in windows), *(w.count for w in windows)),
        lambda at: read(x, [*at[:2], *map(Window.position, windows, at[2 + rank :], at[2:])]),
    )


def attributes(windows: Sequence[Window]) -> str:
    """Those of a named operation of linalg."""
    kind = f"vector<{len(windows)}xi64>"
    dilations, strides = [w.dilation for w in windows], [w.stride for w in windows]
    return f"{{dilations = dense<{dilations}> : {kind}, strides = dense<{strides}> : {kind}}}"
