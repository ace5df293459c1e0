"""Lowers the nodes of a traced graph in order, with its branches and loops."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from iree.compiler import ir

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.torch import lowering
from halyard_compile.importers.torch.lowering import movement, wheel_importer
from halyard_compile.importers.torch.lowering.builder import (
    Builder,
    Tensor,
    Type,
    element_at,
    product,
)
from halyard_compile.importers.torch.lowering.elements import Element

aten = torch.ops.aten
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def formula_of(number: Any) -> sympy.Expr:
    return number.node.expr if isinstance(number, _NUMBERS) else sympy.sympify(number)


def type_of(example: Any) -> Any:
    if isinstance(example, list | tuple):
        return [type_of(each) for each in example]
    return None if example is None else Type([formula_of(n) for n in example.shape], example.dtype)


def _location(node: torch.fx.Node) -> ir.Location:
    if (origin := node.meta.get("origin")) is None:
        return ir.Location.current
    line = ir.Location.file(origin.file, origin.line, 0) if origin.file else None
    return ir.Location.name(str(origin), line)


def _unsupported(node: torch.fx.Node, cause: str) -> UnsupportedError:
    return UnsupportedError(f"cannot compile the {node.meta.get('origin', node.target)}: {cause}")


class GraphLowering:
    def __init__(self, b: Builder, conditions: Sequence[sympy.Expr]) -> None:
        self.b = b
        self.conditions = list(conditions)  # those that name a number which is not known yet
        # A function in place of a value gives it when it is first needed.
        self.values: dict[torch.fx.Node, Any] = {}

    def check_conditions(self) -> None:
        known = [each for each in self.conditions if self.b.sizes.knows(each)]
        self.conditions = [each for each in self.conditions if not self.b.sizes.knows(each)]
        for condition in known:
            self.b.sizes.require(condition)

    def argument(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self.argument(each) for each in given]
        if not isinstance(given, torch.fx.Node):
            return given
        if isinstance(example := given.meta.get("val"), (*_NUMBERS, int, float)):
            formula = formula_of(example)
            if formula.free_symbols:
                return formula
            if formula.is_Boolean:
                return bool(formula)
            return int(formula) if formula.is_Integer else float(formula)
        if callable(self.values[given]):
            self.values[given] = self.values[given]()
        return self.values[given]

    def run(self, graph: torch.fx.Graph) -> list[Any]:
        """The placeholders must have their values."""
        for node in graph.nodes:
            if node.op == "call_function":
                try:
                    with _location(node):
                        self.values[node] = self._call(node)
                except NotImplementedError as error:
                    raise _unsupported(node, str(error)) from error
        results = self.argument(graph.output_node().args[0])
        return results if isinstance(results, list) else [results]

    def _call(self, node: torch.fx.Node) -> Any:
        target, example = node.target, node.meta.get("val")
        if target is aten._local_scalar_dense.default:
            return self._read_number(node)
        if target is operator.getitem and not isinstance(example, _NUMBERS):
            return self.argument(node.args[0])[node.args[1]]
        if example is None or isinstance(example, (*_NUMBERS, int, float)):
            return None  # A number is computed from its formula, where it is used.
        out = type_of(example)
        if isinstance(out, Type) and out.is_empty:
            return self.b.empty(out)
        special: dict[Any, Callable[[torch.fx.Node, Any], Any]] = {
            aten.as_strided.default: self._as_strided,
            torch.ops.higher_order.cond: self._branch,
            torch.ops.higher_order.while_loop: self._loop,
        }
        result = special.get(target, self._operator)(node, out)
        if isinstance(out, Type):
            return self.b.with_shape(result, out.shape)
        return [self.b.with_shape(x, kind.shape) for x, kind in zip(result, out, strict=True)]

    def _operator(self, node: torch.fx.Node, out: Any) -> Any:
        target = node.target
        if not isinstance(target, torch._ops.OpOverload):
            raise NotImplementedError("the compiler does not have it")
        if torch.Tag.nondeterministic_seeded in target.tags:
            raise NotImplementedError(
                "it draws random numbers; call eval() on the model, or give them as an input"
            )
        arguments = [
            node.args[i] if i < len(node.args) else node.kwargs.get(each.name, each.default_value)
            for i, each in enumerate(target._schema.arguments)
        ]
        if (lower := lowering.find(target)) is not None:
            return lower(self.b, out, *self.argument(arguments))
        if not wheel_importer.knows(target):
            name, origin = str(target).removesuffix(".default"), node.meta.get("origin")
            part = "it" if origin is None or origin.operator == name else f"its part {name}"
            raise NotImplementedError(f"the compiler does not have {part}")
        outs = [out] if isinstance(out, Type) else out
        results = wheel_importer.call(self.b, target, self.argument(arguments), outs)
        return results[0] if isinstance(out, Type) else results

    def _read_number(self, node: torch.fx.Node) -> None:
        x, example = self.argument(node.args[0]), node.meta["val"]
        if not isinstance(example, _NUMBERS):
            return
        # The trace may since have found that the number equals another.
        written, found = example.node._expr, example.node.expr
        element = element_at(x, [Element.of(0, None)] * x.rank)
        for symbol in written.free_symbols:
            self.b.sizes.bind_read(symbol, element.to(None if symbol.is_integer else torch.float64))
        if written != found and self.b.sizes.knows(found):
            self.b.sizes.require(sympy.Eq(written, found, evaluate=False))
        self.check_conditions()

    def _as_strided(self, node: torch.fx.Node, out: Type) -> Any:
        """Its strides are about the memory under every view that leads to its operand."""
        base = node.args[0]
        while base.target is operator.getitem or getattr(base.target, "is_view", False):
            if base.target is operator.getitem and not getattr(base.args[0].target, "is_view", 0):
                break
            base = base.args[0]
        example, view = base.meta["val"], node.meta["val"]
        order = example.dim_order()
        if not example.permute(order).is_contiguous():
            raise NotImplementedError("its operand has gaps in memory")
        ordered = self.b.transpose(self.argument(base), order)
        memory = self.b.reshape(ordered, [product(ordered.shape)])
        strides = [formula_of(each) for each in view.stride()]
        return movement.strided_view(
            self.b, out, memory, strides, formula_of(view.storage_offset())
        )

    def _run_inner(self, body: torch.fx.Node, operands: Sequence[Any]) -> list[Any]:
        graph = getattr(body.graph.owning_module, body.target).graph
        self.values.update(zip(graph.find_nodes(op="placeholder"), operands, strict=True))
        with self.b.sizes.branch():
            return self.run(graph)

    def _truth(self, given: Any) -> ir.Value:
        if isinstance(given, Tensor):
            return element_at(given, [Element.of(0, None)] * given.rank).to(torch.bool).value
        return self.b.scalar(given, torch.bool).value

    def _yield(self, results: Sequence[Any], outs: Sequence[Type]) -> None:
        pairs = zip(results, outs, strict=True)
        values = [self.b.with_shape(x, out.shape).value for x, out in pairs]
        ir.Operation.create("scf.yield", [], values)

    def _branch(self, node: torch.fx.Node, outs: Sequence[Type]) -> list[Tensor]:
        condition, *bodies, operands = node.args
        given = self.argument(operands)
        if not all(self.b.sizes.knows(n) for out in outs for n in out.shape):
            raise NotImplementedError("its branches give tensors of different sizes")
        truth = self._truth(self.argument(condition))
        made = ir.Operation.create("scf.if", [out.mlir for out in outs], [truth], regions=2)
        for region, body in zip(made.regions, bodies, strict=True):
            with ir.InsertionPoint(region.blocks.append()):
                self._yield(self._run_inner(body, given), outs)
        return [Tensor(out.shape, out.dtype, x) for out, x in zip(outs, made.results, strict=True)]

    def _loop(self, node: torch.fx.Node, outs: Sequence[Type]) -> list[Tensor]:
        test, body, carried, others = node.args
        starts, given = self.argument(carried), self.argument(others)
        types = [out.mlir for out in outs]

        def tensors(values: Sequence[ir.Value]) -> list[Tensor]:
            return [Tensor(out.shape, out.dtype, x) for out, x in zip(outs, values, strict=True)]

        made = ir.Operation.create("scf.while", types, [each.value for each in starts], regions=2)
        before, after = (region.blocks.append(*types) for region in made.regions)
        with ir.InsertionPoint(before):
            [goes_on] = self._run_inner(test, tensors(before.arguments) + given)
            ir.Operation.create("scf.condition", [], [self._truth(goes_on), *before.arguments])
        with ir.InsertionPoint(after):
            self._yield(self._run_inner(body, tensors(after.arguments) + given), outs)
        return tensors(made.results)
