"""Imports ONNX models, by writing each node as linalg.

The compiler has a lowering of its own for ONNX, by way of PyTorch's operators. It lacks many
operators, assumes what it does not check about dynamic sizes, and trusts the shapes that a file
declares. This importer takes only the inputs' shapes from the file, and derives all others.
"""

import re
from collections.abc import Sequence

import numpy as np
import onnx
from iree.compiler import ir

from halyard_compile import sizes
from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import files, function, graphs, symbolic, tensors, types
from halyard_compile.importers.onnx.function import Function, quote
from halyard_compile.importers.onnx.nodes import Value
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor
from halyard_compile.importers.onnx.types import Type
from halyard_compile.model import Declared, Model
from halyard_compile.request import Request
from halyard_compile.weights import Weights


def _element_type(info: onnx.ValueInfoProto) -> Type:
    try:
        if (kind := info.type.WhichOneof("value")) != "tensor_type":
            name = str(kind).removesuffix("_type").replace("_", " ")
            raise UnsupportedError(f"the type {name} is not supported, only tensors are")
        dtype = types.from_onnx(info.type.tensor_type.elem_type)
        types.declared(dtype)
    except CompileError as error:
        raise CompileError(f'cannot compile the input "{info.name}": {error}', error.code) from None
    return dtype


def _size_name(dimension: onnx.TensorShapeProto.Dimension) -> str | None:
    """Exporters write "?", "-1" or "None" for sizes that have nothing to do with each other."""
    name: str = dimension.dim_param
    return name if re.search(r"[^\W\d]", name) and name.lower() not in ("none", "unk") else None


def _declare(
    info: onnx.ValueInfoProto, position: int, request: Request
) -> tuple[Declared, list[int | None]]:
    declared = types.declared(_element_type(info))
    if not info.type.tensor_type.HasField("shape"):
        given = request.shapes.get(info.name, request.shapes.get(str(position)))
        if given is None:
            raise UnsupportedError(
                f'the model does not say how many axes its input "{info.name}" has; give its shape'
            )
        return Declared(info.name, declared, (None,) * len(given)), [None] * len(given)
    dimensions = info.type.tensor_type.shape.dim
    shape = [
        x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else None for x in dimensions
    ]
    return Declared(info.name, declared, tuple(map(_size_name, dimensions))), shape


def _argument(
    declared: Declared, dtype: Type, extents: Sequence[int | None], named: dict[str, Size]
) -> Tensor:
    """An input of the function. Axes to which the model gives one name must have one size."""
    writer = function.current()
    name = writer.new_name()
    kind = tensors.tensor_type(extents, dtype)
    shape: list[Size] = []
    for axis, (extent, size_name) in enumerate(zip(extents, declared.size_names, strict=True)):
        if extent is not None:
            shape.append(extent)
            continue
        held = writer.emit(f"tensor.dim {name}, {writer.index(axis)} : {kind}", early=True)
        label = f"axis {axis} of {declared.name}"
        shape.append(symbolic.value(held, label, is_argument=True))
        if size_name:
            first = named.setdefault(size_name, shape[-1])
            function.require_equal(shape[-1], first, f"the sizes called {size_name}")
    return Tensor(dtype, tuple(shape), name)


def _result(name: str, found: Value) -> Tensor:
    try:
        if not isinstance(found, Tensor):
            raise UnsupportedError(
                "the types sequence and optional are not supported, only tensors are"
            )
        types.declared(found.dtype)
    except CompileError as error:
        raise CompileError(f'cannot compile the output "{name}": {error}', error.code) from None
    return found


def _signature_entry(name: str, x: Tensor) -> str:
    attributes = f"iree.abi.name = {quote(name)}"
    if element := types.declared(x.dtype):
        extents = x.type.removesuffix(f"{types.stored(x.dtype)}>")
        attributes += f", iree.abi.encoding = {extents}{element}>"
    return f"{x.type} {{{attributes}}}"


def import_model(request: Request) -> Model:
    source = files.read_model(request.source)
    graph, reader = source.graph, files.TensorReader(request.source)
    stored = {x.name for x in graph.initializer} | {x.values.name for x in graph.sparse_initializer}
    inputs = [info for info in graph.input if info.name not in stored]
    pairs = [_declare(info, position, request) for position, info in enumerate(inputs)]
    declared = [each for each, _ in pairs]
    shapes = sizes.fixed_shapes(request, declared, [shape for _, shape in pairs])

    module = ir.Module.create()
    model = Model(module, Weights(module), declared)
    functions = {(each.domain, each.name, each.overload): each for each in source.functions}
    scope = graphs.Scope(reader, functions, graphs.opsets_of(source.opset_import))
    is_cpu = (request.device.target or request.device.host).backend == "llvm-cpu"
    with (
        function.writing(Function(model.weights, has_float64=is_cpu)) as writer,
        np.errstate(all="ignore"),
    ):
        named: dict[str, Size] = {}
        arguments = [
            _argument(each, _element_type(info), shape, named)
            for info, each, shape in zip(inputs, declared, shapes, strict=True)
        ]
        values = scope.run_graph(graph, *arguments)
        results = [_result(x.name, found) for x, found in zip(graph.output, values, strict=True)]
        writer.node = "the model's outputs"
        names = ", ".join(map(tensors.value, results))
        body = writer.text(f"util.return {names} : {', '.join(x.type for x in results)}")
    takes = (
        f"{x.name}: {_signature_entry(d.name, x)}" for d, x in zip(declared, arguments, strict=True)
    )
    gives = (_signature_entry(info.name, x) for info, x in zip(graph.output, results, strict=True))
    main = f"util.func public @main({', '.join(takes)}) -> ({', '.join(gives)}) {{\n{body}\n}}"
    try:
        text = "\n".join([*map(str, module.body), *writer.globals.values(), main])
        model.replace_module(ir.Module.parse(text))
    except ir.MLIRError as error:
        problem = error.error_diagnostics[0]
        raise CompileError(
            f"the ONNX importer wrote invalid code at {problem.location}: {problem.message[:300]}",
            "internal",
        ) from error
    model.weights.remove_unused()
    model.dependencies += reader.mapped
    return model
