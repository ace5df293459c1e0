"""Builds operations on tensors, at the current insertion point and location."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from iree.compiler import ir

from halyard_compile import graph

Extent: TypeAlias = int | ir.Value
DYNAMIC = ir.ShapedType.get_dynamic_size()


@contextmanager
def before(operation: ir.Operation) -> Iterator[None]:
    """New operations go before this one, and name the same node of the source."""
    with ir.InsertionPoint(operation), operation.location:
        yield


def replace(operation: ir.Operation, value: ir.Value) -> None:
    """Puts a value in the place of an operation's only result, and erases what is then unused."""
    if value.type != operation.result.type:
        with before(operation):
            value = graph.create("tensor.cast", [value], operation.result.type)
    operation.result.replace_all_uses_with(value)
    graph.erase_if_unused(operation)


def parse(text: str, operands: Sequence[ir.Value]) -> ir.Value:
    """Builds one operation from its text, in which the operands are %v0, %v1 and so on.

    Only the parser gives a named linalg operation its body.
    """
    arguments = ", ".join(f"%v{place}: {each.type}" for place, each in enumerate(operands))
    module = ir.Module.parse(f"func.func @f({arguments}) {{ %result = {text}\n return }}")
    block = graph.body(graph.children(module.body)[0])
    built = graph.children(block)[0].clone().operation
    for each in (built, *graph.walk(built)):
        each.location = ir.Location.current
    for argument, operand in zip(block.arguments, operands, strict=True):
        for use in list(argument.uses):
            if use.owner.operation == built:
                built.operands[use.operand_number] = operand
    return built.result


def _ins_and_outs(inputs: Sequence[ir.Value], output: ir.Value) -> str:
    names = ", ".join(f"%v{place}" for place in range(len(inputs)))
    ins = f"ins({names} : {', '.join(str(each.type) for each in inputs)})" if inputs else ""
    return f"{ins} outs(%v{len(inputs)} : {output.type})"


def named(
    name: str, inputs: Sequence[ir.Value], output: ir.Value, attributes: str = ""
) -> ir.Value:
    text = f"linalg.{name} {attributes} {_ins_and_outs(inputs, output)} -> {output.type}"
    return parse(text, [*inputs, output])


def map_text(loops: int, results: Sequence[str]) -> str:
    return (
        f"affine_map<({', '.join(f'd{loop}' for loop in range(loops))}) -> ({', '.join(results)})>"
    )


def maps_of(operation: ir.Operation) -> list[list[str]]:
    """For each operand of a linalg operation, the index along each of its axes, such as "d0"."""
    maps = ir.ArrayAttr(operation.attributes["indexing_maps"])
    return [[str(result) for result in ir.AffineMapAttr(each).value.results] for each in maps]


def identity(rank: int) -> list[str]:
    return [f"d{axis}" for axis in range(rank)]


def is_elementwise(operation: ir.Operation) -> bool:
    """Whether it is a linalg.generic with one result, and one loop for each axis of that."""
    return (
        operation.name == "linalg.generic"
        and len(operation.results) == 1
        and "reduction" not in str(operation.attributes["iterator_types"])
        and maps_of(operation)[-1] == identity(len(operation.attributes["iterator_types"]))
    )


def elementwise(
    inputs: Sequence[tuple[ir.Value, Sequence[str]]], output: ir.Value, body: str = ""
) -> ir.Value:
    """The body makes %out from %in0, %in1 and so on: each input's element at its indices.

    With no body, the result is the first input's element.
    """
    rank, element = output.type.rank, output.type.element_type
    sources = [source for source, _ in inputs]
    maps = [map_text(rank, indices) for indices in (*(each for _, each in inputs), identity(rank))]
    loops = ", ".join(['"parallel"'] * rank)
    arguments = "".join(f"%in{n}: {each.type.element_type}, " for n, each in enumerate(sources))
    text = (
        f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{loops}]}}"
        f" {_ins_and_outs(sources, output)} {{ ^bb0({arguments}%unused: {element}): {body}\n"
        f" linalg.yield {'%out' if body else '%in0'} : {element} }} -> {output.type}"
    )
    return parse(text, [*sources, output])


def convert(source: ir.Value, operation: str, element: ir.Type) -> ir.Value:
    """Applies a conversion, such as "arith.extf", to each element."""
    body = f"%out = {operation} %in0 : {source.type.element_type} to {element}"
    output = graph.empty(graph.extents(source), element)
    return elementwise([(source, identity(source.type.rank))], output, body)


def zeros(extents: Sequence[Extent], element: ir.Type) -> ir.Value:
    return named("fill", [graph.constant(0, element)], graph.empty(extents, element))


def is_zeros(value: ir.Value) -> bool:
    fill = graph.producer(value, "linalg.fill")
    return graph.constant_of(fill.operands[0] if fill else value) == 0


def plus(value: ir.Value, other: ir.Value) -> ir.Value:
    """The sum of two tensors of one shape, with no work if the second is known to be zeros."""
    if is_zeros(other):
        return value
    element = value.type.element_type
    kind = {ir.IntegerType: "arith.addi", ir.ComplexType: "complex.add"}.get(
        type(element), "arith.addf"
    )
    body = f"%out = {kind} %in0, %in1 : {element}"
    same = identity(value.type.rank)
    return elementwise(
        [(value, same), (other, same)], graph.empty(graph.extents(value), element), body
    )


def permuted_empty(like: ir.Value, order: Sequence[int]) -> ir.Value:
    extents = graph.extents(like)
    return graph.empty([extents[axis] for axis in order], like.type.element_type)


def transpose(source: ir.Value, order: Sequence[int]) -> ir.Value:
    output = permuted_empty(source, order)
    text = f"linalg.transpose {_ins_and_outs([source], output)} permutation = {list(order)}"
    return parse(text, [source, output])


def _groups(leading: int, rank: int) -> ir.Attribute:
    return ir.Attribute.parse(str([list(range(leading)), list(range(leading, rank))]))


def as_matrix(source: ir.Value, column_axes: int = 1) -> ir.Value:
    """Joins that many of the last axes into columns, and the others into rows."""
    shape = graph.shape(source)
    if len(shape) == 2:
        return source
    groups = shape[:-column_axes], shape[-column_axes:]
    joined = [None if None in group else math.prod(n or 0 for n in group) for group in groups]
    kind = graph.tensor_type(joined, source.type.element_type)
    attributes = {"reassociation": _groups(len(groups[0]), len(shape))}
    return graph.create("tensor.collapse_shape", [source], kind, attributes)


def from_matrix(matrix: ir.Value, extents: Sequence[Extent]) -> ir.Value:
    """Undoes `as_matrix`."""
    if len(extents) == 2:
        return matrix
    static = [each if isinstance(each, int) else DYNAMIC for each in extents]
    return graph.create(
        "tensor.expand_shape",
        [matrix, *(each for each in extents if not isinstance(each, int))],
        ir.RankedTensorType.get(static, matrix.type.element_type),
        {
            "reassociation": _groups(len(extents) - 1, len(extents)),
            "static_output_shape": ir.DenseI64ArrayAttr.get(static),
        },
    )


def arithmetic(name: str, left: ir.Value, right: ir.Value | int) -> ir.Value:
    other = graph.constant(right, left.type) if isinstance(right, int) else right
    return graph.create(f"arith.{name}", [left, other], left.type)


def keep_in_memory(value: ir.Value) -> None:
    """Stops the compiler from fusing the operation that gives a tensor with those that use it."""
    uses = [(use.owner, use.operand_number) for use in value.uses]
    with value.owner.location, ir.InsertionPoint.after(value.owner):
        sizes = [each for each in graph.extents(value) if not isinstance(each, int)]
        kept = graph.create("util.optimization_barrier", [value], value.type)
        if sizes:
            # The compiler cannot see a size through the barrier.
            kept = graph.create("flow.tensor.tie_shape", [kept, *sizes], value.type)
    for user, place in uses:
        user.operands[place] = kept
