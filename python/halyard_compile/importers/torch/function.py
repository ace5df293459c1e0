"""Builds the function "main" from a trace, with its weights, its state and its checks."""

import functools
from collections.abc import Mapping

import numpy as np
import sympy
import torch
from iree.compiler import ir
from torch.utils._sympy.functions import FloorDiv

from halyard_compile import graph
from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.torch import batch_norms
from halyard_compile.importers.torch.archive import to_array
from halyard_compile.importers.torch.batch_norms import Constant
from halyard_compile.importers.torch.interface import Interface, Operand
from halyard_compile.importers.torch.lowering import pointwise
from halyard_compile.importers.torch.lowering.builder import Builder, Tensor, Type
from halyard_compile.importers.torch.lowering.elements import Element, element_type
from halyard_compile.importers.torch.lowering.nodes import GraphLowering, type_of
from halyard_compile.importers.torch.lowering.sizes import Sizes
from halyard_compile.importers.torch.tracing import Trace
from halyard_compile.request import Array
from halyard_compile.weights import SMALLEST_WEIGHT, Weights, bytes_of, tensor_type


def _type_of_array(array: Array) -> Type:
    return Type([sympy.Integer(n) for n in array.shape], getattr(torch, array.dtype.name))


class Main:
    """Its results are the model's, and then the new value of each input that the model changes."""

    def __init__(self, interface: Interface, trace: Trace, names: Mapping[str, str]) -> None:
        self._interface, self._trace = interface, trace
        self.module = ir.Module.create()
        self.weights = Weights(self.module)
        self.input_types = [self._input_type(each) for each in interface.inputs]
        self.results: list[tuple[str, torch.dtype]] = []
        self._symbols: dict[int, str] = {}  # of the weights, by the identity of their arrays

        with ir.InsertionPoint(self.module.body):
            name = {"sym_name": ir.StringAttr.get("main")}
            function = ir.Operation.create("func.func", attributes=name, regions=1)
        block = function.regions[0].blocks.append(*self.input_types)
        with ir.InsertionPoint(block):
            end_of_sizes = graph.constant(0).owner
            self._b = Builder(Sizes(ir.InsertionPoint(end_of_sizes)))
            for symbol, traced in trace.symbols.items():
                self._b.sizes.names[traced] = sympy.Symbol(names.get(symbol.name, symbol.name))
            values = self._build(list(block.arguments))
            ir.Operation.create("func.return", [], values)
        kind = ir.FunctionType.get(self.input_types, [each.type for each in values])
        function.attributes["function_type"] = ir.TypeAttr.get(kind)
        # A dynamic size is never broadcast, even when it is 1.
        function.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get()

    def _sizes_of(self, operand: Operand) -> list[sympy.Expr]:
        return [size.xreplace(self._trace.symbols) for size in operand.sizes]

    def _input_type(self, operand: Operand) -> ir.Type:
        if operand.dtype is None:
            return element_type(torch.int64)
        return Type(operand.sizes, operand.dtype).mlir

    def _bind_sizes(self, arguments: list[ir.Value]) -> None:
        """A later stage checks the extents that are plain names, with their ranges and ties."""
        sizes = self._b.sizes
        measured = []  # each dynamic size, its value, and whether a later stage checks it
        for operand, argument in zip(self._interface.inputs, arguments, strict=True):
            for axis, size in enumerate(self._sizes_of(operand)):
                if operand.dtype is None:
                    measured.append((size, Element(argument, torch.int64).to(None), False))
                elif not size.is_Integer:
                    extent = Element(graph.extent(argument, axis), None)
                    measured.append((size, extent, size.is_Symbol))
        measured.sort(key=lambda each: (not each[2], sympy.count_ops(each[0])))
        checked_later = {size for size, _, is_checked in measured if is_checked}
        for size, value, is_checked in measured:
            unknown = [each for each in size.free_symbols if not sizes.knows(each)]
            if unknown == [size]:
                sizes.bind_input(size, value)
            elif not is_checked:
                given = sympy.Dummy("the given size", integer=True)
                sizes.bind_input(given, value)
                if len(unknown) == 1 and size.diff(unknown[0]).is_Integer:
                    step, rest = size.diff(unknown[0]), size.subs(unknown[0], 0)
                    sizes.bind_input(unknown[0], sizes.value(FloorDiv(given - rest, step)))
                elif unknown:
                    raise UnsupportedError(f"no input gives the sizes in {size}")
                sizes.names[given] = sympy.Symbol("a size")
                sizes.require(sympy.Eq(given, size))
        for symbol, (low, high) in self._interface.ranges.items():
            traced = self._trace.symbols[symbol]
            if traced not in checked_later:
                for relation, limit in ((sympy.Ge, low), (sympy.Le, high)):
                    if limit is not None:
                        sizes.require(relation(traced, limit, evaluate=False))
            sizes.assume_range(traced, low, high)

    def _constant(self, constant: Constant) -> Tensor:
        array, kind = constant.array, _type_of_array(constant.array)
        if kind.is_empty:
            return self._b.empty(kind)
        if kind.dtype == torch.bool:
            stored = Constant(constant.name, array.view(np.uint8))
            return self._b.convert(self._constant(stored), torch.bool)
        if kind.dtype.is_complex:
            parts = Constant(constant.name, np.stack([array.real, array.imag], -1))
            joined: Tensor = pointwise.view_as_complex(self._b, kind, self._constant(parts))
            return joined
        if array.size < SMALLEST_WEIGHT:
            data = bytes_of(constant.make() if constant.make else array).tobytes().hex()
            value = ir.Attribute.parse(f'dense<"0x{data}"> : {kind.mlir}')
            return self._b.create("arith.constant", [], kind, value=value)
        if constant.make is not None:
            symbol = self.weights.add_lazy(constant.name, array.shape, array.dtype, constant.make)
        elif (symbol := self._symbols.get(id(array), "")) == "":
            symbol = self._symbols[id(array)] = self.weights.add(constant.name, array)
        return Tensor(kind.shape, kind.dtype, self.weights.load(symbol))

    def _define_state(self, operand: Operand, symbol: str) -> Tensor:
        """Defines a global for a weight that the model changes, and loads it."""
        assert operand.array is not None
        kind, reference = _type_of_array(operand.array), ir.FlatSymbolRefAttr.get(symbol)
        attributes = {
            "sym_name": ir.StringAttr.get(symbol),
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(tensor_type(operand.array)),
            "is_mutable": ir.UnitAttr.get(),
        }
        # The compiler converts a store only after the global that it names.
        with ir.InsertionPoint.at_block_begin(self.module.body):
            ir.Operation.create("util.global", attributes=attributes)
        with ir.InsertionPoint(self.module.body):
            signature = {"function_type": ir.TypeAttr.get(ir.FunctionType.get([], []))}
            initializer = ir.Operation.create("util.initializer", attributes=signature, regions=1)
        with ir.InsertionPoint(initializer.regions[0].blocks.append()):
            if bytes_of(operand.array).any():
                first = self._constant(Constant(operand.name, operand.array))
            else:
                first = self._b.full(kind, 0)
            ir.Operation.create("util.global.store", [], [first.value], {"global": reference})
            ir.Operation.create("util.return")
        return self._b.create("util.global.load", [], kind, **{"global": reference})

    def _as_tensor(self, result: object) -> Tensor:
        if isinstance(result, Tensor):
            return result
        number = sympy.sympify(result)
        is_bool = number.is_Boolean or number.is_Relational
        is_bool = is_bool and not number.is_Symbol
        dtype = torch.bool if is_bool else torch.int64 if number.is_integer else torch.float64
        value = self._b.scalar(number, dtype).value
        return self._b.create("tensor.from_elements", [value], Type([], dtype))

    def _build(self, arguments: list[ir.Value]) -> list[ir.Value]:
        interface, trace, traced = self._interface, self._trace, self._trace.module.graph
        with self._b.sizes.start:
            self._bind_sizes(arguments)
        conditions = [each.xreplace(trace.symbols) for each in interface.conditions]
        lowering = GraphLowering(self._b, conditions + trace.conditions)
        lowering.check_conditions()

        states = {each.key: f"state.{i}" for i, each in enumerate(trace.changed)}
        constants, remaining = {}, iter(arguments)
        for operand, node in zip(
            interface.operands, traced.find_nodes(op="placeholder"), strict=True
        ):
            if operand.array is None:
                argument = next(remaining)
                if operand.dtype is not None:
                    given = Tensor(self._sizes_of(operand), operand.dtype, argument)
                    shape = type_of(node.meta["val"]).shape
                    lowering.values[node] = self._b.with_shape(given, shape)
            elif operand.key in states:
                lowering.values[node] = self._define_state(operand, states[operand.key])
            else:
                constants[node] = Constant(operand.name, operand.array)
        for module in trace.module.modules():
            for node in module.graph.find_nodes(op="get_attr"):
                if torch.is_tensor(value := getattr(module, node.target)):
                    constants[node] = Constant("constant", to_array(value))
        batch_norms.fold(traced, constants)
        for node, constant in constants.items():
            lowering.values[node] = functools.partial(self._constant, constant)

        outputs = [self._as_tensor(each) for each in lowering.run(traced)]
        results = list(zip(trace.result_names, outputs, strict=False))
        for operand, value in zip(trace.changed, outputs[len(results) :], strict=True):
            if operand.array is None:
                results.append((operand.name, value))
            else:
                reference = {"global": ir.FlatSymbolRefAttr.get(states[operand.key])}
                ir.Operation.create("util.global.store", [], [value.value], reference)
        self.results = [(name, value.dtype) for name, value in results]
        return [value.value for _, value in results]
