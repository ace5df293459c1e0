"""What an exported program takes and gives: its inputs, weights, results and limits on sizes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.torch import expressions
from halyard_compile.importers.torch.archive import Archive, Json, dtype_of, to_array
from halyard_compile.request import Array

_WEIGHT_KINDS = ("parameter", "buffer", "tensor_constant")


@dataclass
class Operand:
    """A tensor or a dynamic integer that the graph starts from."""

    key: str  # its name in the graph
    name: str
    dtype: torch.dtype | None  # None for an integer
    sizes: list[sympy.Expr]  # a tensor's extents, or the integer's value
    order: list[int]  # of the axes in memory, from the outermost, which decides what is a view
    array: Array | None = None  # for a weight


@dataclass
class Interface:
    operands: list[Operand] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)  # the inputs that the export fixed
    # For each output of the graph, a result's name or the operand that it replaces.
    outputs: list[str | Operand] = field(default_factory=list)
    hints: dict[sympy.Symbol, int] = field(default_factory=dict)  # each size at the export
    ranges: dict[sympy.Symbol, tuple[int | None, int | None]] = field(default_factory=dict)
    conditions: list[sympy.Expr] = field(default_factory=list)  # which the export assumed
    examples: list[Array] = field(default_factory=list)

    @property
    def inputs(self) -> list[Operand]:
        return [each for each in self.operands if each.array is None]


def only_item(union: Json) -> tuple[str, Json]:
    """The file writes a union as a dictionary of one item."""
    [(kind, value)] = union.items()
    return kind, value


def _keys(tree: Json, fields: Json) -> Sequence[Any]:
    """The key of each child of a container, or else its position."""
    context, count = tree["context"], len(tree["children_spec"])
    if tree["type"] == "collections.namedtuple" and context in fields:
        return list(fields[context]["field_names"])
    try:
        keys = json.loads(context)
    except (TypeError, ValueError):
        return range(count)
    if isinstance(keys, list) and keys and isinstance(keys[0], list):
        keys = keys[0]  # A dataclass lists its fields, and then those that are None.
    return keys if isinstance(keys, list) and len(keys) == count else range(count)


def _leaves(tree: Json, fields: Json, *path: Any) -> Iterator[str]:
    """The name of each leaf of nested containers, such as "past.0"."""
    if tree["type"] is None:
        yield ".".join(map(str, path))
    for key, child in zip(_keys(tree, fields), tree["children_spec"], strict=True):
        yield from _leaves(child, fields, *path, key)


def _input_names(signature: Json, fields: Json) -> Iterator[str]:
    positional, named = json.loads(signature["in_spec"])[1]["children_spec"]
    names = signature.get("forward_arg_names") or []
    for index, child in enumerate(positional["children_spec"]):
        yield from _leaves(child, fields, names[index] if index < len(names) else f"input{index}")
    yield from _leaves(named, fields)


def _result_names(signature: Json, fields: Json) -> Iterator[str]:
    for name in _leaves(json.loads(signature["out_spec"])[1], fields):
        yield name if name and not name[0].isdigit() else f"output{name or 0}"


def _meanings(interface: Interface) -> dict[str, sympy.Expr]:
    """The sizes that a condition can name."""
    meanings = {}
    for operand in interface.inputs:
        for axis, size in enumerate(operand.sizes):
            ending = "" if operand.dtype is None else f".size()[{axis}]"
            for path in (operand.key, f"kwargs.{operand.name}", operand.name):
                meanings[expressions.plain_name(path + ending)] = size
    return meanings


class _Reader:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.interface = Interface()
        self.graph = archive.program["graph_module"]["graph"]
        self.hinted: list[sympy.Expr] = []

    def size(self, size: Json) -> sympy.Expr:
        if "as_int" in size:
            return sympy.Integer(size["as_int"])
        formula = expressions.size_of(size["as_expr"]["expr_str"])
        if hint := size["as_expr"].get("hint"):
            self.hinted.append(formula - hint["as_int"])
        return formula

    def tensor(self, key: str, name: str, array: Array | None = None) -> Operand:
        meta = self.graph["tensor_values"][key]
        if meta["layout"] != torch._export.serde.schema.Layout.Strided:
            raise UnsupportedError(f"{name} is a sparse tensor, and Halyard takes only dense ones")
        strides = [
            each["as_int"] if "as_int" in each else (each["as_expr"]["hint"] or {}).get("as_int", 0)
            for each in meta["strides"]
        ]
        order = list(range(len(strides)))
        if 0 not in strides:
            order.sort(key=lambda axis: -strides[axis])
        sizes = [self.size(each) for each in meta["sizes"]]
        return Operand(key, name, dtype_of(meta["dtype"]), sizes, order, array)

    def user_input(self, argument: Json, name: str) -> Operand | None:
        kind, value = only_item(argument)
        if kind == "as_tensor":
            return self.tensor(value["name"], name)
        if kind == "as_sym_int":
            number = self.size(self.graph["sym_int_values"][value["as_name"]])
            return Operand(value["as_name"], name, None, [number], [])
        if kind in ("as_none", "as_int", "as_float", "as_bool", "as_string"):
            return None
        raise UnsupportedError(f"the input {name} is neither a tensor nor an integer")

    def read_inputs(self, specs: Json, leaves: list[str]) -> None:
        given = self.archive.examples()
        examples = given if given is not None and len(given) == len(leaves) else None
        remaining = enumerate(leaves)
        for kind, spec in map(only_item, specs):
            if kind in _WEIGHT_KINDS:
                name = spec[f"{kind}_name"]
                weight = self.tensor(spec["arg"]["name"], name, self.archive.weight(name))
                self.interface.operands.append(weight)
            elif kind == "constant_input":
                next(remaining)
                form, value = only_item(spec["value"])
                self.interface.constants[spec["name"]] = None if form == "as_none" else value
            elif kind == "user_input":
                index, name = next(remaining)
                if (operand := self.user_input(spec["arg"], name)) is not None:
                    self.interface.operands.append(operand)
                    if examples is not None:
                        self.interface.examples.append(to_array(torch.as_tensor(examples[index])))
            else:
                raise UnsupportedError(
                    "the model takes a TorchScript object or has side effects, such as printing"
                )

    def read_outputs(self, specs: Json, names: Iterator[str]) -> None:
        weights = {each.name: each for each in self.interface.operands if each.array is not None}
        inputs = {each.key: each for each in self.interface.inputs}
        for kind, spec in map(only_item, specs):
            if kind == "user_output":
                self.interface.outputs.append(next(names))
            elif kind in ("buffer_mutation", "parameter_mutation"):
                self.interface.outputs.append(weights[spec[kind.replace("mutation", "name")]])
            elif kind == "user_input_mutation":
                self.interface.outputs.append(inputs[spec["user_input_name"]])
            else:
                raise UnsupportedError("the model computes gradients; export it for inference")

    def read_limits(self) -> None:
        program, interface = self.archive.program, self.interface
        for formula in sorted(self.hinted, key=sympy.count_ops):
            unknown = formula.subs(interface.hints)
            if len(unknown.free_symbols) == 1 and unknown.is_polynomial():
                [symbol] = unknown.free_symbols
                interface.hints[symbol] = int(max(sympy.solve(unknown, symbol)))
        for operand in sorted(interface.inputs, key=lambda each: each.dtype is not None):
            for symbol in set().union(*(size.free_symbols for size in operand.sizes)):
                limits = program["range_constraints"].get(symbol.name, {})
                low, high = limits.get("min_val"), limits.get("max_val")
                # PyTorch traces as if each size were at least 2, and then allows smaller ones.
                if operand.dtype is not None and (low or 0) <= 2:
                    low = 1
                elif operand.dtype is None and low in (1, 2):
                    low = 0
                interface.ranges[symbol] = (low, high)
        meanings = _meanings(interface)
        for text in program.get("guards_code", []):
            # The others are about an input's place in memory, which a call does not keep.
            if ".stride()" not in text and ".storage_offset()" not in text:
                interface.conditions.append(expressions.evaluate(text, meanings))


def read(archive: Archive) -> Interface:
    module = archive.program["graph_module"]
    signature = module["module_call_graph"][0]["signature"]
    fields = module.get("treespec_namedtuple_fields", {})
    reader = _Reader(archive)
    reader.read_inputs(module["signature"]["input_specs"], list(_input_names(signature, fields)))
    reader.read_outputs(module["signature"]["output_specs"], _result_names(signature, fields))
    reader.read_limits()
    return reader.interface
