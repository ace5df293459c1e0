"""Builds the IR that reshapes, copies and computes tensors whose sizes are polynomials."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from iree.compiler import ir
from iree.compiler._mlir_libs._mlirDialectsLinalg import fill_builtin_region

from halyard_compile import graph
from halyard_compile.routing.nodes import Tensor
from halyard_compile.routing.polynomials import Size, divide, product
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.views import View, split_offset, storage_order

# A tensor, and the loop that indexes each of its axes.
Indexed: TypeAlias = tuple[Tensor, Sequence[int]]


def segments(*groups: Sequence[object]) -> dict[str, ir.Attribute]:
    return {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(each) for each in groups])}


def element_of(tensor: Tensor) -> ir.Type:
    return tensor.value.type.element_type


def scalar(name: str, *operands: ir.Value) -> ir.Value:
    """Builds an operation whose result has the type of its last operand."""
    return graph.create(name, operands, operands[-1].type)


def loop_index(loop: int) -> ir.Value:
    number = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), loop)
    return graph.create("linalg.index", [], ir.IndexType.get(), {"dim": number})


def _type(shape: Sequence[Size], element: ir.Type) -> ir.Type:
    return graph.tensor_type([n if isinstance(n, int) else None for n in shape], element)


def _groups(fine: Sequence[Size], coarse: Sequence[Size]) -> list[list[int]] | None:
    """The runs of fine axes that make each coarse axis."""
    groups: list[list[int]] = []
    axes = iter(range(len(fine)))
    for extent in coarse:
        groups.append([])
        while not groups[-1] or product(fine[axis] for axis in groups[-1]) != extent:
            if (axis := next(axes, None)) is None:
                return None
            groups[-1].append(axis)
    if groups:
        groups[-1] += axes
    return groups


class Builder:
    """Each method builds at the current insertion point."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes

    def _mixed(self, sizes: Sequence[Size]) -> tuple[ir.Attribute, list[ir.Value]]:
        dynamic = ir.ShapedType.get_dynamic_size()
        fixed = ir.DenseI64ArrayAttr.get([n if isinstance(n, int) else dynamic for n in sizes])
        return fixed, [self.shapes.value(n) for n in sizes if not isinstance(n, int)]

    def dynamic_extents(self, tensor: Tensor) -> list[ir.Value]:
        pairs = zip(tensor.shape, graph.shape(tensor.value), strict=True)
        return [self.shapes.value(size) for size, fixed in pairs if fixed is None]

    def empty(self, shape: Sequence[Size], element: ir.Type, name: str = "tensor.empty") -> Tensor:
        return Tensor(
            graph.create(name, self._mixed(shape)[1], _type(shape, element)), tuple(shape)
        )

    def filled(self, shape: Sequence[Size], number: float, element: ir.Type) -> Tensor:
        empty = self.empty(shape, element).value
        operands = [graph.constant(number, element), empty]
        fill = ir.Operation.create(
            "linalg.fill", [empty.type], operands, segments([0], [0]), regions=1
        )
        fill_builtin_region(fill)
        return Tensor(fill.result, tuple(shape))

    def cast(self, value: ir.Value, kind: ir.Type) -> ir.Value:
        return value if value.type == kind else graph.create("tensor.cast", [value], kind)

    def reshape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        shape, element = tuple(shape), element_of(tensor)
        kind = _type(shape, element)
        if shape == tensor.shape:
            return Tensor(self.cast(tensor.value, kind), shape)
        # The compiler fuses kernels across the reshapes of the tensor dialect, which is of no use
        # after a dispatch, and is unreliable if an axis is split into several dynamic ones.
        fine, coarse = sorted((tensor.shape, shape), key=len, reverse=True)
        groups = _groups(fine, coarse) if len(fine) > len(coarse) else None
        is_dispatched = graph.producer(tensor.value, "flow.dispatch") is not None
        if groups is not None and not is_dispatched:
            source = self.cast(tensor.value, _type(tensor.shape, element))
            attributes = {"reassociation": ir.Attribute.parse(str(groups))}
            if coarse == shape:
                value = graph.create("tensor.collapse_shape", [source], kind, attributes)
                return Tensor(value, shape)
            if all(sum(not isinstance(fine[axis], int) for axis in each) < 2 for each in groups):
                attributes["static_output_shape"], sizes = self._mixed(shape)
                value = graph.create("tensor.expand_shape", [source, *sizes], kind, attributes)
                return Tensor(value, shape)
        lists = [[tensor.value], self.dynamic_extents(tensor), self._mixed(shape)[1]]
        operands = [value for each in lists for value in each]
        return Tensor(graph.create("flow.tensor.reshape", operands, kind, segments(*lists)), shape)

    def slice(
        self, tensor: Tensor, starts: Sequence[Size], shape: Sequence[Size], steps: Sequence[Size]
    ) -> Tensor:
        if tuple(shape) == tensor.shape:
            return tensor
        kind = _type(shape, element_of(tensor))
        value = self._on_slice("tensor.extract_slice", [tensor], kind, starts, shape, steps)
        return Tensor(value, tuple(shape))

    def insert(self, part: Tensor, whole: Tensor, starts: Sequence[Size]) -> ir.Value:
        steps, kind = [1] * len(starts), whole.value.type
        return self._on_slice("tensor.insert_slice", [part, whole], kind, starts, part.shape, steps)

    def _on_slice(
        self, operation: str, tensors: Sequence[Tensor], kind: ir.Type, *box: Sequence[Size]
    ) -> ir.Value:
        attributes, lists = {}, [[tensor.value] for tensor in tensors]
        for name, sizes in zip(("offsets", "sizes", "strides"), box, strict=True):
            attributes[f"static_{name}"], values = self._mixed(sizes)
            lists.append(values)
        operands = [value for each in lists for value in each]
        return graph.create(operation, operands, kind, attributes | segments(*lists))

    def pad(
        self, tensor: Tensor, low: Sequence[int], shape: Sequence[Size], number: float
    ) -> Tensor:
        high = [whole - part - n for whole, part, n in zip(shape, tensor.shape, low, strict=True)]
        fixed, values = self._mixed(high)
        attributes = {"static_low": self._mixed(low)[0], "static_high": fixed}
        filler = graph.constant(number, element_of(tensor))
        pad = ir.Operation.create(
            "tensor.pad",
            [_type(shape, element_of(tensor))],
            [tensor.value, *values],
            attributes | segments([0], [], values),
            regions=1,
        )
        with ir.InsertionPoint(pad.regions[0].blocks.append(*[ir.IndexType.get()] * len(shape))):
            ir.Operation.create("tensor.yield", [], [filler])
        return Tensor(pad.result, tuple(shape))

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        attributes = {"dim": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axis)}
        kind = _type(shape, element_of(parts[0]))
        values = [part.value for part in parts]
        return Tensor(graph.create("tensor.concat", values, kind, attributes), tuple(shape))

    def loops(
        self, inputs: Sequence[Indexed], output: Indexed, body: Callable[..., ir.Value]
    ) -> Tensor:
        """A linalg.generic. The body takes an element of each input, and then the output's."""
        operands = [*inputs, output]
        count = 1 + max((loop for _, loops in operands for loop in loops), default=-1)
        maps = [
            ir.AffineMapAttr.get(ir.AffineMap.get(count, 0, list(map(ir.AffineDimExpr.get, loops))))
            for _, loops in operands
        ]
        kinds = ["parallel" if loop in output[1] else "reduction" for loop in range(count)]
        attributes = {
            "indexing_maps": ir.ArrayAttr.get(maps),
            "iterator_types": ir.ArrayAttr.get(
                [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
            ),
        }
        generic = ir.Operation.create(
            "linalg.generic",
            [output[0].value.type],
            [tensor.value for tensor, _ in operands],
            attributes | segments(inputs, [output]),
            regions=1,
        )
        block = generic.regions[0].blocks.append(*(element_of(tensor) for tensor, _ in operands))
        with ir.InsertionPoint(block):
            ir.Operation.create("linalg.yield", [], [body(*block.arguments)])
        return Tensor(generic.result, output[0].shape)

    def map(
        self,
        inputs: Sequence[Indexed],
        shape: Sequence[Size],
        element: ir.Type,
        body: Callable[..., ir.Value],
    ) -> Tensor:
        """Computes each element of a new tensor from one element of each input."""
        output = (self.empty(shape, element), range(len(shape)))
        return self.loops(inputs, output, lambda *elements: body(*elements[:-1]))

    def position(self, view: View[object], loops: Sequence[int]) -> ir.Value:
        """In the body of a loop nest, an element's index in the root. Each axis has its loop."""
        total = self.shapes.value(view.offset)
        for axis, loop in zip(view.axes, loops, strict=True):
            rest = loop_index(loop) if axis else total
            for count, (extent, stride) in reversed(list(enumerate(axis))):
                digit, size = rest, self.shapes.value(extent)
                if count > 0:
                    digit, rest = (
                        scalar("arith.remui", rest, size),
                        scalar("arith.divui", rest, size),
                    )
                total = scalar(
                    "arith.addi", total, scalar("arith.muli", digit, self.shapes.value(stride))
                )
        return total

    def copy(self, view: View[Tensor]) -> Tensor:
        """A tensor with the view's elements. Nothing is copied if they are already in order."""
        if view.is_row_major and product(view.shape) == product(view.root.shape):
            return self.reshape(view.root, view.shape)
        factors = view.factors
        shape, element = [extent for extent, _ in factors], element_of(view.root)
        order = storage_order(factors)
        if (box := self._box(view, order)) is None:
            flat = self.reshape(view.root, [product(view.root.shape)]).value
            split = view.with_axes((factor,) for factor in factors)

            def gather() -> ir.Value:
                position = self.position(split, range(len(shape)))
                return graph.create("tensor.extract", [flat, position], element)

            box = self.map([], shape, element, gather)
        elif order != list(range(len(factors))):
            box = self.map([(box, order)], shape, element, lambda value: value)
        return self.reshape(box, view.shape)

    def _box(self, view: View[Tensor], order: Sequence[int]) -> Tensor | None:
        """The view's elements in the order of the root, if they are a slice of some shape of it."""
        factors = [view.factors[index] for index in order]
        if not factors:
            return None
        extents = [extent for extent, _ in factors]
        places = [stride for _, stride in factors[:-1]] + [1]
        wholes = [product(view.root.shape), *places[:-1]]
        shape = [n for pair in zip(wholes, places, strict=True) if (n := divide(*pair)) is not None]
        starts = split_offset(view.offset, places)
        if len(shape) < len(places) or starts is None:
            return None
        steps = [1] * (len(places) - 1) + [factors[-1][1]]
        for start, extent, step, whole in list(zip(starts, extents, steps, shape, strict=True))[1:]:
            if self.shapes.bounds(whole - 1 - start - (extent - 1) * step)[0] < 0:
                return None
        return self.slice(self.reshape(view.root, shape), starts, extents, steps)
