"""The sizes of a function's inputs: those that the user fixes, and those that the source names."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from iree.compiler import ir

from halyard_compile import graph, sizes
from halyard_compile.guards.checks import Checks
from halyard_compile.guards.expressions import Size
from halyard_compile.guards.shapes import Shapes
from halyard_compile.model import Declared, Model
from halyard_compile.request import Request
from halyard_compile.weights import symbol_of

# Exporters write these for a size that they have no name for.
_NO_NAMES = ("?", "*", "-1", "None", "unk", "unknown", "dynamic", "Dynamic")


def declared_inputs(model: Model, function: ir.Operation) -> list[Declared]:
    count = len(graph.body(function).arguments)
    if symbol_of(function) == "main" and len(model.inputs) == count:
        return model.inputs
    names = (graph.declared(function, "arg_attrs", n).get("iree.abi.name") for n in range(count))
    return [Declared(f"input{n}" if x is None else x.value) for n, x in enumerate(names)]


def _declare_type(function: ir.Operation, key: str, index: int, kind: ir.Type) -> None:
    old = ir.TypeAttr(function.attributes["function_type"]).value
    types = {"arg_attrs": list(old.inputs), "res_attrs": list(old.results)}
    types[key][index] = kind
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types.values()))
    if (encoding := graph.declared(function, key, index).get("iree.abi.encoding")) is not None:
        fixed = ir.RankedTensorType.get(kind.shape, encoding.value.element_type)
        graph.set_declared(function, key, index, "iree.abi.encoding", ir.TypeAttr.get(fixed))


def fix(model: Model, request: Request) -> None:
    """Gives the inputs the user's extents, in each function that has an input of that name."""
    functions = {x: declared_inputs(model, x) for x in graph.functions(model.module, public=True)}
    every_name = {each.name for inputs in functions.values() for each in inputs}
    for function, inputs in functions.items():
        arguments, names = list(graph.body(function).arguments), {each.name for each in inputs}
        own = {key: x for key, x in request.shapes.items() if key in names or key not in every_name}
        before = [graph.shape(each) if graph.is_tensor(each) else [] for each in arguments]
        after = sizes.fixed_shapes(replace(request, shapes=own), inputs, before)
        for index, argument in enumerate(arguments):
            if after[index] != before[index]:
                old = argument.type
                argument.set_type(graph.tensor_type(after[index], old.element_type))
                with ir.InsertionPoint.at_block_begin(graph.body(function)):
                    cast = graph.create("tensor.cast", [argument], old)
                argument.replace_all_uses_except(cast, cast.owner.operation)
                _declare_type(function, "arg_attrs", index, argument.type)


def fix_results(function: ir.Operation, shapes: Shapes) -> None:
    """Declares each extent of a result that has turned out to be constant."""
    ending = graph.children(graph.body(function))[-1]
    if len(function.regions[0].blocks) > 1 or not ending.name.endswith(".return"):
        return
    for index, result in enumerate(list(ending.operands)):
        shape = [x.constant for x in shapes.shape(result)] if graph.is_tensor(result) else None
        if shape is not None and shape != graph.shape(result):
            kind = graph.tensor_type(shape, result.type.element_type)
            with ir.InsertionPoint(ending):
                ending.operands[index] = graph.create("tensor.cast", [result], kind)
            _declare_type(function, "res_attrs", index, kind)


def _evaluate(node: ast.expr, named: Mapping[str, Size]) -> Size | None:
    match node:
        case ast.Constant(int(number)):
            return Size(number)
        case ast.Name(name):
            return named.get(name)
        case ast.BinOp(left_node, ast.Add() | ast.Sub() | ast.Mult() as sign, right_node):
            left, right = _evaluate(left_node, named), _evaluate(right_node, named)
            if left is not None and right is not None:
                results = {ast.Add: left + right, ast.Sub: left - right, ast.Mult: left * right}
                return results[type(sign)]
    return None


def tie_names(
    host: Checks,
    function: ir.Operation,
    inputs: Sequence[Declared],
    ranges: Mapping[str, tuple[int, int | None]],
) -> None:
    """Axes with one name must be equal, and within that name's range."""
    facts = host.facts

    def require(condition: Size, reason: str) -> None:
        host.require(
            facts.simplify(condition),
            lambda rule, axes: f"{rule or (axes or 'a fixed size') + ' is wrong'}, since {reason}",
        )

    named: dict[str, Size] = {}
    for argument, declared in zip(graph.body(function).arguments, inputs, strict=True):
        shape = host.shapes.shape(argument) if graph.is_tensor(argument) else []
        for name, size in zip(declared.size_names, shape, strict=False):
            if name and name not in _NO_NAMES:
                same = facts.equal(named.setdefault(name, size), size)
                require(same, f'the model gives both the size "{name}"')
    # In ONNX, a name such as "past + 1" is only a name, and models break what it seems to say.
    limited = {name: size for name, size in named.items() if name in ranges}
    for name, size in named.items():
        if name in ranges:
            low, high = ranges[name]
            reason = f'the model was exported with that limit on "{name}"'
            require(facts.at_most(Size(low), size), reason)
            if high is not None:
                require(facts.at_most(size, Size(high)), reason)
            continue
        with suppress(SyntaxError):
            if limited and (value := _evaluate(ast.parse(name, mode="eval").body, limited)):
                require(facts.equal(size, value), f'the model gives it the size "{name}"')
