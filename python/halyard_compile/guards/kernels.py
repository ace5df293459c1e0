"""Builds small linalg kernels, and copies the part of a kernel that computes one value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards import ties
from halyard_compile.guards.intervals import loop_of


def generic(
    inputs: Sequence[ir.Value],
    output: ir.Value,
    maps: Sequence[ir.AffineMap],
    compute: Callable[[Sequence[ir.Value]], ir.Value],
) -> ir.Value:
    """The loops after those that index the output are reductions. The last map is the output's."""
    kinds = ["parallel" if n < output.type.rank else "reduction" for n in range(maps[-1].n_dims)]
    iterators = [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
        "iterator_types": ir.ArrayAttr.get(iterators),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(inputs), 1]),
    }
    operands = [*inputs, output]
    kernel = ir.Operation.create("linalg.generic", [output.type], operands, attributes, regions=1)
    types = [each.type.element_type if graph.is_tensor(each) else each.type for each in operands]
    block = kernel.regions[0].blocks.append(*types)
    with ir.InsertionPoint(block):
        ir.Operation.create("linalg.yield", operands=[compute(list(block.arguments))])
    return kernel.result


def loops_map(count: int, loops: Sequence[int]) -> ir.AffineMap:
    return ir.AffineMap.get(count, 0, [ir.AffineDimExpr.get(each) for each in loops])


def loop_index(loop: int) -> ir.Value:
    position = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), loop)
    return graph.create("linalg.index", [], ir.IndexType.get(), {"dim": position})


def _loops_in(expression: ir.AffineExpr) -> set[int]:
    if isinstance(expression, ir.AffineBinaryExpr):
        return _loops_in(expression.lhs) | _loops_in(expression.rhs)
    return {expression.position} if isinstance(expression, ir.AffineDimExpr) else set()


def _renumber(expression: ir.AffineExpr, loops: Sequence[int]) -> ir.AffineExpr:
    if isinstance(expression, ir.AffineBinaryExpr):
        parts = _renumber(expression.lhs, loops), _renumber(expression.rhs, loops)
        return type(expression).get(*parts)
    if isinstance(expression, ir.AffineDimExpr):
        return ir.AffineDimExpr.get(loops.index(expression.position))
    return expression


@dataclass
class Part:
    """What some values in a kernel are computed from."""

    kernel: ir.Operation
    operations: list[ir.Operation] = field(default_factory=list)  # in program order
    arguments: list[int] = field(default_factory=list)  # the positions of the kernel's inputs
    loops: list[int] = field(default_factory=list)
    captured: list[ir.Value] = field(default_factory=list)  # from outside the kernel
    can_copy: bool = True  # not if it needs a value that an earlier iteration left

    @staticmethod
    def behind(kernel: ir.Operation, values: Sequence[ir.Value]) -> "Part":
        part, block = Part(kernel), graph.body(kernel)
        maps = ties.indexing_maps(kernel) or []
        inputs = len(maps) - len(kernel.results)
        inside = graph.walk(kernel)
        members, seen, loops = set(inside), set(), set()
        pending = list(values)
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            operation = graph.producer(value)
            if operation is not None and operation in members:
                part.can_copy &= not operation.regions
                loops |= {loop_of(operation)} if operation.name == "linalg.index" else set()
                pending += operation.operands
            elif operation is None and value.owner == block and value.arg_number < inputs:
                part.arguments.append(value.arg_number)
                loops = loops.union(*map(_loops_in, maps[value.arg_number].results))
            elif operation is None and (
                value.owner == block or value.owner.owner.operation in members
            ):
                part.can_copy = False
            else:
                part.captured.append(value)
        part.operations = [each for each in inside if any(x in seen for x in each.results)]
        part.loops = sorted(loops)
        return part

    def inputs(self) -> list[ir.Value]:
        return [self.kernel.operands[each] for each in self.arguments]

    def maps(self) -> list[ir.AffineMap]:
        """Those of the inputs, over only the loops that the part uses."""
        maps = ties.indexing_maps(self.kernel) or []
        results = (
            [_renumber(x, self.loops) for x in maps[each].results] for each in self.arguments
        )
        return [ir.AffineMap.get(len(self.loops), 0, each) for each in results]

    def tensors(self) -> list[ir.Value]:
        """The tensors whose elements it reads."""
        tables = [each.operands[0] for each in self.operations if each.name == "tensor.extract"]
        return [*self.inputs(), *tables]

    def copy(self, arguments: Sequence[ir.Value]) -> Callable[[ir.Value], ir.Value]:
        """Builds the part again at the current insertion point, and gives each value's copy."""
        old = graph.body(self.kernel).arguments
        copies = {old[each]: new for each, new in zip(self.arguments, arguments, strict=False)}
        for operation in self.operations:
            if operation.name == "linalg.index":
                copies[operation.result] = loop_index(self.loops.index(loop_of(operation)))
                continue
            clone = operation.clone()
            for position, operand in enumerate(operation.operands):
                clone.operands[position] = copies.get(operand, operand)
            copies.update(zip(operation.results, clone.results, strict=True))
        return lambda value: copies.get(value, value)
