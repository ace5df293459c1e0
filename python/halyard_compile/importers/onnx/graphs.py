"""Goes through a graph's nodes, with its subgraphs and the functions that it calls."""

import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import function, log_softmax, operators, tensors
from halyard_compile.importers.onnx.files import TensorReader
from halyard_compile.importers.onnx.nodes import Node, Value
from halyard_compile.importers.onnx.tensors import Tensor

# A later set may change what an operator means, so only ONNX's own definition is used for it.
NEWEST_OPSET = 29
DEEPEST_NESTING = 48


class NodeError(CompileError):
    """A failure whose message already names its node."""


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in imports}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _needs(node: onnx.NodeProto) -> list[str]:
    """The names that a node reads, with those that its subgraphs do."""
    names = list(node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            graph = attribute.g
            own = {each.name for each in (*graph.input, *graph.initializer)}
            own.update(name for inner in graph.node for name in inner.output)
            read = [name for inner in graph.node for name in _needs(inner)]
            names += [x for x in (*read, *(each.name for each in graph.output)) if x not in own]
    return names


def _schedule(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that the outputs need, in the file's order unless that is not a valid one."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    sources: dict[int, list[int]] = {}
    pending = [producers[name] for name in outputs if name in producers]
    while pending:
        if (index := pending.pop()) not in sources:
            sources[index] = [producers[name] for name in _needs(nodes[index]) if name in producers]
            pending += sources[index]
    order, seen = [], set()
    stack = [(index, False) for index in sorted(sources, reverse=True)]
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            order.append(nodes[index])
        elif index not in seen:
            seen.add(index)
            stack += [(index, True), *((source, False) for source in sources[index])]
    return order


@functools.cache
def _schema(domain: str, operator: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(operator, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _type_of(found: Value) -> onnx.TypeProto:
    if not isinstance(found, Tensor):
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in found.shape]
    return onnx.helper.make_tensor_type_proto(
        onnx.helper.np_dtype_to_tensor_dtype(found.dtype), shape
    )


@dataclass(frozen=True)
class Scope:
    """What the nodes of one graph or function can refer to."""

    reader: TensorReader
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    opsets: Mapping[str, int]
    # An initialiser is read when a node first needs it.
    values: ChainMap[str, Value | Callable[[], Value]] = field(default_factory=ChainMap)
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # of the caller
    caller: str | None = None  # the node that ONNX's own definition stands for
    depth: int = 0

    def look_up(self, name: str) -> Value:
        if not name:
            return None
        if name not in self.values:
            raise CompileError(f'the model uses the value "{name}" before anything gives it')
        found = self.values[name]
        found = found() if callable(found) else found
        return tensors.refresh(found) if isinstance(found, Tensor) else found

    def run_graph(self, graph: onnx.GraphProto, *inputs: Value) -> list[Value]:
        def read(tensor: Any) -> Tensor:
            if isinstance(tensor, onnx.SparseTensorProto):
                return tensors.from_array(self.reader.read_sparse(tensor), label=tensor.values.name)
            return tensors.from_array(self.reader.read(tensor), label=tensor.name)

        stored = [(each.name, each) for each in graph.initializer]
        stored += [(each.values.name, each) for each in graph.sparse_initializer]
        values = self.values.new_child()
        for name, tensor in stored:
            values[name] = functools.cache(functools.partial(read, tensor))
        names = [each.name for each in graph.input]
        if len(names) != len(inputs):
            names = [name for name in names if name not in values.maps[0]]
        if len(names) != len(inputs):
            raise CompileError(f"its graph takes {len(names)} inputs, but is given {len(inputs)}")
        values.update(zip(names, inputs, strict=True))
        return replace(self, values=values)._run(graph.node, [each.name for each in graph.output])

    def _run(self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[Value]:
        if self.depth >= DEEPEST_NESTING:
            raise UnsupportedError(f"graphs and functions nest more than {DEEPEST_NESTING} deep")
        scope, writer = replace(self, depth=self.depth + 1), function.current()
        outer = writer.node
        try:
            for node in _schedule(log_softmax.fuse(nodes, self.opsets.get("", 1)), outputs):
                name = " ".join((node.name or next(filter(None, node.output))).split())
                writer.node = self.caller or f"{node.op_type} node {name}"
                results = scope._run_named(node, writer.node)
                self.values.update(zip(node.output, results, strict=False))
        finally:
            writer.node = outer
        return [self.look_up(name) for name in outputs]

    def _run_named(self, node: onnx.NodeProto, label: str) -> Sequence[Value]:
        try:
            return self._run_node(node)
        except NodeError:
            raise
        except CompileError as error:
            step = f" (in its {node.op_type} step)" if self.caller else ""
            raise NodeError(f"cannot compile the {label}{step}: {error}", error.code) from error
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            # Each lowering takes for granted the ranks and lengths that ONNX demands.
            raise NodeError(
                f"cannot compile the {label}: its inputs or attributes do not fit the operator"
                f" ({error})"
            ) from error

    def _run_node(self, proto: onnx.NodeProto) -> Sequence[Value]:
        domain, operator = _domain(proto.domain), proto.op_type
        inputs = [self.look_up(name) for name in proto.input]
        attributes = {
            each.name: self.attributes[each.ref_attr_name] if each.ref_attr_name else each
            for each in proto.attribute
            if not each.ref_attr_name or each.ref_attr_name in self.attributes
        }
        if local := self.functions.get((domain, operator, proto.overload)):
            defaults = {each.name: each for each in local.attribute_proto}
            return self._call(local, inputs, {**defaults, **attributes}, self.caller)
        opset = self.opsets.get(domain, 1)
        schema = _schema(domain, operator, opset)

        def expand() -> list[Value]:
            node.ignore(*attributes, *range(len(inputs)))
            return self._expand(proto, schema, inputs, attributes)

        node = Node(operator, opset, inputs, proto.output, attributes, self._decode, expand)
        lowering = operators.find(domain, operator)
        if lowering is None or (schema and schema.since_version > NEWEST_OPSET):
            return expand()
        results = lowering(node)
        results = [results] if isinstance(results, Tensor) else results
        for name in attributes.keys() - node.used - {"consumed_inputs"}:
            raise UnsupportedError(f"its attribute {name} is not supported")
        for position, found in enumerate(inputs):
            if found is not None and position not in node.used:
                raise UnsupportedError(f"its input {position} is not supported")
        if any(proto.output[len(results) :]):
            raise UnsupportedError(f"only {len(results)} of its outputs are supported")
        return results

    def _decode(self, attribute: onnx.AttributeProto) -> Any:
        match attribute.type:
            case onnx.AttributeProto.GRAPH:
                return functools.partial(self.run_graph, attribute.g)
            case onnx.AttributeProto.TENSOR:
                return tensors.from_array(self.reader.read(attribute.t))
            case onnx.AttributeProto.SPARSE_TENSOR:
                return tensors.from_array(self.reader.read_sparse(attribute.sparse_tensor))
            case onnx.AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
            case onnx.AttributeProto.STRINGS:
                return [each.decode(errors="replace") for each in attribute.strings]
        return onnx.helper.get_attribute_value(attribute)

    def _call(
        self,
        body: onnx.FunctionProto,
        inputs: Sequence[Value],
        attributes: Mapping[str, onnx.AttributeProto],
        caller: str | None,
    ) -> list[Value]:
        values = ChainMap[str, Value | Callable[[], Value]](dict.fromkeys(body.input))
        values.update(zip(body.input, inputs, strict=False))
        opsets = {**self.opsets, **opsets_of(body.opset_import)}
        scope = replace(self, opsets=opsets, values=values, attributes=attributes, caller=caller)
        given = {*body.input, *(name for node in body.node for name in node.output)}
        return scope._run(body.node, [name if name in given else "" for name in body.output])

    def _expand(
        self,
        proto: onnx.NodeProto,
        schema: Any,
        inputs: Sequence[Value],
        attributes: Mapping[str, onnx.AttributeProto],
    ) -> list[Value]:
        """Imports the definition that ONNX gives an operator in terms of others."""
        name = ".".join(filter(None, [_domain(proto.domain), proto.op_type]))
        if schema is None or not (schema.has_function or schema.has_context_dependent_function):
            raise UnsupportedError(f"the operator {name} is not supported")
        if unknown := sorted(attributes.keys() - schema.attributes.keys()):
            raise UnsupportedError(f"its attribute {unknown[0]} is not supported")
        if schema.has_context_dependent_function:
            call = onnx.helper.make_node(
                proto.op_type, proto.input, proto.output, domain=proto.domain
            )
            for key, attribute in attributes.items():
                call.attribute.append(attribute)
                call.attribute[-1].name = key
            text = schema.get_context_dependent_function_with_opset_version(
                max(schema.context_dependent_function_opset_versions),
                call.SerializeToString(),
                [_type_of(found).SerializeToString() for found in inputs],
            )
        else:
            text = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        body = onnx.FunctionProto.FromString(text)
        if not body.node:
            raise UnsupportedError(f"the operator {name} is not supported with these inputs")
        each = schema.attributes.items()
        defaults = {key: item.default_value for key, item in each if item.default_value.type}
        return self._call(body, inputs, {**defaults, **attributes}, function.current().node)
