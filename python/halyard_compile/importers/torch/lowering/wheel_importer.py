"""Hands one operator to the wheel's FxImporter, whose torch dialect the compiler lowers."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from iree.compiler import ir
from iree.compiler.extras import fx_importer

from halyard_compile import graph
from halyard_compile.importers.torch.lowering.builder import Builder, Tensor, Type


class _NodeImporter(fx_importer.GraphNodeImporter):  # type: ignore[misc]
    """Takes the types of results from the node, which has no example values."""

    __slots__ = ()

    def _unpack_node_result_types(self, node: torch.fx.Node, schema: Any) -> list[ir.Type]:
        return list(node.meta["types"])


def _torch_type(kind: Type) -> ir.Type:
    extents = ",".join(str(n) if n.is_Integer else "?" for n in kind.shape)
    element = fx_importer.TORCH_DTYPE_TO_MLIR_TYPE_ASM[kind.dtype]
    return ir.Type.parse(f"!torch.vtensor<[{extents}],{element}>")


def knows(operator: Any) -> bool:
    name = f"torch.{operator}".removesuffix(".default")
    ir.Context.current.dialects["torch"]  # loads it
    return bool(ir.Context.current.is_registered_operation(name))


def call(
    b: Builder, operator: Any, arguments: Sequence[Any], results: Sequence[Type]
) -> list[Tensor]:
    context = ir.Context.current
    owner = fx_importer.FxImporter(context=context)
    importer = _NodeImporter(owner, context, owner._cc, ir.InsertionPoint.current.block)
    scratch = torch.fx.Graph()

    def bound(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [bound(each) for each in argument]
        if isinstance(argument, Tensor):
            name, value, kind = "builtin_tensor", argument.value, _torch_type(argument)
        elif isinstance(argument, sympy.Basic):
            name, value = "i64", b.scalar(argument, torch.int64).value
            kind = ir.Type.parse("!torch.int")
            if not argument.is_integer:
                raise NotImplementedError("it takes a number that depends on the inputs")
        else:
            return argument
        node = scratch.placeholder("operand")
        importer.bind_node_value(node, graph.create(f"torch_c.from_{name}", [value], kind))
        return node

    node = scratch.call_function(operator, tuple(map(bound, arguments)))
    node.meta["types"] = [_torch_type(each) for each in results]
    importer._import_torch_op_overload(ir.Location.current, node)
    return [
        b.create("torch_c.to_builtin_tensor", [importer.resolve_node_value(node, index)], kind)
        for index, kind in enumerate(results)
    ]
