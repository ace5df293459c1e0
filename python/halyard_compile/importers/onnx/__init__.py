"""Imports ONNX models."""

import onnx
import onnx.version_converter
from iree.compiler import ir
from iree.compiler.extras import onnx_importer

from halyard_compile import compiler, signature
from halyard_compile.model import Declared, Model
from halyard_compile.request import Request
from halyard_compile.weights import SMALLEST_WEIGHT, Weights

_LOWEST_OPSET = 17


class _Importer(onnx_importer.NodeImporter):  # type: ignore[misc]
    """Keeps large initialisers outside the module."""

    __slots__ = ()
    weights: Weights

    def import_initializer(
        self, initializer: onnx.TensorProto, extern_name: str | None = None
    ) -> ir.Value:
        array = onnx.numpy_helper.to_array(initializer)
        if array.size < SMALLEST_WEIGHT:
            return super().import_initializer(initializer, extern_name)
        name = extern_name or initializer.name
        symbol = self.weights.add(name, array)
        with ir.InsertionPoint(self._b), ir.Location.name(name):
            self._nv_map[name] = ir.Operation.create(
                "torch_c.from_builtin_tensor",
                results=[self._cc.tensor_proto_to_type(initializer)],
                operands=[self.weights.load(symbol)],
            ).result
        return self._nv_map[name]


def _lowered_type(kind: ir.Type) -> ir.Type:
    shape, element = str(kind).removeprefix("!torch.vtensor<[").removesuffix(">").split("],")
    element = element.replace("si", "i").replace("ui", "i")
    return ir.Type.parse(f"tensor<{'x'.join(filter(None, [*shape.split(','), element]))}>")


def import_model(request: Request) -> Model:
    source = onnx.load(request.source)
    if source.opset_import[0].version < _LOWEST_OPSET:
        source = onnx.version_converter.convert_version(source, _LOWEST_OPSET)
    source = onnx.shape_inference.infer_shapes(source, data_prop=True)
    source.graph.name = "main"
    info = onnx_importer.ModelInfo(source)
    module = info.create_module(context=ir.Context.current)
    importer = _Importer.define_function(info.main_graph, module.operation)
    importer.__class__ = _Importer
    _Importer.weights = Weights(module)
    importer.import_all()
    types = [_lowered_type(argument.type) for argument in importer._b.arguments]
    inputs = [Declared(name) for name in info.main_graph.input_map]
    model = Model(module, importer.weights, inputs)
    model.replace_module(compiler.lower(module, "onnx", request.folder))
    results = [Declared(name) for name in info.main_graph.output_map]
    signature.declare_main(model.module, types, inputs, results)
    return model
